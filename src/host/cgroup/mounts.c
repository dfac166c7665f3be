#include "host/cgroup/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/text.h"
#include "host/namespaces.h"

#define MOUNTINFO_LIMIT (64 * LB_MIB)

bool lb_cgroup_list_has(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list;; at++) {
		if (strncmp(at, word, length) == 0 && (at[length] == ',' || !at[length]))
			return true;
		at = strchr(at, ',');
		if (!at)
			return false;
	}
}

/* mountinfo writes a space, tab, newline or backslash as \ooo. */
static void undo_octal_escapes(char *text)
{
	const char *from = text;

	for (; *from; text++) {
		bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;

		*text = escaped ? (from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from;
		from += escaped ? 4 : 1;
	}
	*text = '\0';
}

struct mount_line {
	char *top, *point, *type, *options;
};

/* "ID PARENT DEVICE TOP POINT FLAGS [TAG...] - TYPE SOURCE OPTIONS" */
static bool split_mount_line(char *line, struct mount_line *fields)
{
	char *tail = strstr(line, " - ");

	if (!tail)
		return false;
	*tail = '\0';
	tail += strlen(" - ");
	for (int i = 0; i < 3; i++)
		strsep(&line, " ");
	fields->top = strsep(&line, " ");
	fields->point = strsep(&line, " ");
	fields->type = strsep(&tail, " ");
	strsep(&tail, " ");
	fields->options = strsep(&tail, " ");
	return fields->top && fields->point && fields->options;
}

static void release_mount(struct lb_cgroup_mount *mount)
{
	free(mount->options);
	free(mount->top);
	free(mount->point);
	lb_close(&mount->fd);
}

static bool same_hierarchy(const struct lb_cgroup_mount *a, const struct lb_cgroup_mount *b)
{
	return a->options && b->options ? strcmp(a->options, b->options) == 0
					: a->options == b->options;
}

/*
 * Keeps one mount of each hierarchy. The others are mostly containers' views of their own
 * subtrees, and holding those open would keep them from being unmounted.
 */
static bool keep_widest(struct lb_cgroups *cgroups, struct lb_cgroup_mount mount)
{
	lb_vector_for_each(known, &cgroups->mounts) {
		if (!same_hierarchy(known, &mount))
			continue;
		if (strlen(mount.top) < strlen(known->top)) {
			release_mount(known);
			*known = mount;
		} else {
			release_mount(&mount);
		}
		return true;
	}
	if (lb_vector_push(&cgroups->mounts, mount))
		return true;
	release_mount(&mount);
	return false;
}

/* False without memory. A mount that is covered or out of our reach is passed over. */
static bool add_mount(struct lb_cgroups *cgroups, const char *root, struct mount_line *line)
{
	bool is_v1 = strcmp(line->type, "cgroup") == 0;
	char point[PATH_MAX];
	struct stat status;

	if (!is_v1 && strcmp(line->type, "cgroup2") != 0)
		return true;
	undo_octal_escapes(line->top);
	undo_octal_escapes(line->point);
	snprintf(point, sizeof(point), "%s%s", strcmp(root, "/") ? root : "", line->point);

	LB_AUTOCLOSE int fd = lb_open(point, O_RDONLY | O_DIRECTORY);

	if (fd < 0 || fstatat(fd, "cgroup.procs", &status, 0) < 0)
		return true;

	struct lb_cgroup_mount mount = {
		.options = is_v1 ? strdup(line->options) : NULL,
		.top = strdup(line->top),
		.point = strdup(point),
		.device = status.st_dev,
		.fd = lb_steal_fd(&fd),
	};

	if (mount.top && mount.point && (mount.options || !is_v1))
		return keep_widest(cgroups, mount);
	release_mount(&mount);
	return false;
}

static struct lb_error *find_mounts(struct lb_cgroups *cgroups, const char *root)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer table = {0};

	if (!lb_read_file(cgroups->root_fd, "proc/self/mountinfo", MOUNTINFO_LIMIT, &table))
		return errno == ENOENT ? NULL : lb_error_os(errno, "cannot read the mount table");

	char *rest = (char *)lb_buffer_text(&table);

	if (table.failed)
		return lb_error_no_memory();
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct mount_line fields;

		if (split_mount_line(line, &fields) && !add_mount(cgroups, root, &fields))
			return lb_error_no_memory();
	}
	return NULL;
}

/* /proc/cgroups has a line "perf_event HIERARCHY CGROUPS ENABLED" if it is compiled in. */
static void find_perf_event(struct lb_cgroups *cgroups)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer table = {0};
	static const char row[] = "\nperf_event\t";

	if (!lb_read_file(cgroups->root_fd, "proc/cgroups", 64 * LB_KIB, &table)) {
		/* A kernel without version 1 may lack the file, but hardly perf_event. */
		cgroups->perf_event_enabled = true;
		return;
	}

	char *at = strstr(lb_buffer_text(&table), row);

	if (!at)
		return;
	cgroups->perf_event_on_v1 = strtol(at + strlen(row), &at, 10) != 0;
	strtol(at, &at, 10);
	cgroups->perf_event_enabled = strtol(at, &at, 10) != 0;
}

static int rank(const struct lb_cgroup_mount *mount)
{
	if (!mount->options)
		return 1;
	if (lb_cgroup_list_has(mount->options, "perf_event"))
		return 0;
	return lb_cgroup_list_has(mount->options, "name=systemd") ? 2 : 3;
}

static int compare_mounts(const void *left, const void *right)
{
	const struct lb_cgroup_mount *a = left, *b = right;

	return rank(a) != rank(b) ? rank(a) - rank(b) : strcmp(a->point, b->point);
}

struct lb_error *lb_cgroups_open(const char *root, struct lb_cgroups **result)
{
	LB_OWNED(lb_cgroups) cgroups = calloc(1, sizeof(*cgroups));
	char real_root[PATH_MAX];
	struct stat space;

	if (!cgroups)
		return lb_error_no_memory();
	cgroups->root_fd = lb_open(root, O_PATH | O_DIRECTORY);
	if (cgroups->root_fd < 0 || !realpath(root, real_root))
		return lb_error_os(errno, "cannot open %s", root);
	LB_TRY(find_mounts(cgroups, real_root));
	find_perf_event(cgroups);
	cgroups->in_namespace = fstatat(cgroups->root_fd, "proc/self/ns/cgroup", &space, 0) == 0 &&
				space.st_ino != LB_INITIAL_CGROUP_NAMESPACE;
	lb_vector_sort(&cgroups->mounts, compare_mounts);
	*result = LB_STEAL(cgroups);
	return NULL;
}

void lb_cgroups_free(struct lb_cgroups *cgroups)
{
	if (!cgroups)
		return;
	lb_vector_for_each(mount, &cgroups->mounts)
		release_mount(mount);
	lb_vector_release(&cgroups->mounts);
	lb_close(&cgroups->root_fd);
	free(cgroups->kernel_top);
	free(cgroups);
}

const struct lb_cgroup_mount *lb_cgroups_mount(const struct lb_cgroups *cgroups,
					       const char *controller)
{
	const struct lb_cgroup_mount *unified = NULL;

	lb_vector_for_each(mount, &cgroups->mounts) {
		if (!mount->options)
			unified = mount;
		else if (controller && lb_cgroup_list_has(mount->options, controller))
			return mount;
	}
	if (controller && cgroups->perf_event_on_v1 && strcmp(controller, "perf_event") == 0)
		return NULL;
	return unified;
}

bool lb_cgroups_on_v1(const struct lb_cgroups *cgroups, const char *controller)
{
	const struct lb_cgroup_mount *mount = lb_cgroups_mount(cgroups, controller);

	return mount && mount->options;
}

enum lb_cgroup_layout lb_cgroups_layout(const struct lb_cgroups *cgroups)
{
	if (!lb_cgroups_mount(cgroups, NULL))
		return cgroups->mounts.count ? LB_CGROUPS_V1 : LB_CGROUPS_NONE;
	return cgroups->mounts.count > 1 ? LB_CGROUPS_HYBRID : LB_CGROUPS_V2;
}
