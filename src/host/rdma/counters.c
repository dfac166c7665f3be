#include "host/rdma/counters.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

#define MAX_PORTS 256

static const char *const port_groups[] = {"counters", "counters_ext", "hw_counters"};

struct reader {
	const struct lb_rdma_guard *guard;
	int device;
	lb_rdma_counters *counters;
};

static int open_directory(int parent, const char *path)
{
	return lb_open_at(parent, path, O_RDONLY | O_DIRECTORY);
}

/* Any directory of the tree may be missing, or go away with its device. */
static bool means_absent(int os_error)
{
	return os_error == ENOENT || os_error == ENOTDIR || os_error == ENODEV;
}

static int compare_names(const void *first, const void *second)
{
	return strverscmp(first, second);
}

static struct lb_error *list_directory(int parent, const char *path, size_t limit,
				       lb_rdma_names *names)
{
	LB_AUTOCLOSE int fd = open_directory(parent, path);
	LB_CLEANUP(lb_closedir) DIR *listing = fd < 0 ? NULL : lb_watched(fdopendir(fd));

	names->count = 0;
	if (!listing)
		return means_absent(errno) ? NULL : lb_error_os(errno, "cannot list %s", path);
	lb_steal_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct lb_rdma_name name;

		if (entry->d_name[0] == '.')
			continue;
		if (names->count == limit)
			return lb_error_new("%s has more than %zu entries", path, limit);
		lb_copy_text(name.text, sizeof(name.text), entry->d_name);
		if (!lb_vector_push(names, name))
			return lb_error_no_memory();
	}
	lb_vector_sort(names, compare_names);
	return NULL;
}

/* strtoull() alone would take "-1", and the front of "4: ACTIVE". */
static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	text += strspn(text, " \t");
	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno && !end[strspn(end, " \t\r\n")];
}

static struct lb_error *read_value(struct reader *reader, int directory,
				   struct lb_rdma_counter *counter, bool is_host_view)
{
	LB_AUTOCLOSE int fd = lb_open_at(directory, counter->name.text, O_RDONLY | O_NOCTTY);
	struct stat file;
	char text[64] = {0};

	if (fd < 0 || fstat(fd, &file) < 0)
		return NULL;
	/* Again, because another file may have taken the name since it was checked. */
	LB_TRY(lb_rdma_guard_file(reader->guard, directory, &file, is_host_view));
	counter->has_value = TEMP_FAILURE_RETRY(read(fd, text, sizeof(text) - 1)) > 0 &&
			     parse_number(text, &counter->value);
	return NULL;
}

static struct lb_error *read_counter(struct reader *reader, int directory,
				     struct lb_rdma_counter *counter, bool is_host_view)
{
	struct stat file = {0};

	if (fstatat(directory, counter->name.text, &file, 0) == 0 && S_ISDIR(file.st_mode))
		return NULL;
	if (S_ISREG(file.st_mode) && file.st_size) {
		LB_TRY(lb_rdma_guard_file(reader->guard, directory, &file, is_host_view));
		LB_TRY(read_value(reader, directory, counter, is_host_view));
	}
	counter->time = lb_now();
	if (reader->counters->count == LB_RDMA_MAX_COUNTERS)
		return lb_error_new("a device has more than %d counters", LB_RDMA_MAX_COUNTERS);
	return lb_vector_push(reader->counters, *counter) ? NULL : lb_error_no_memory();
}

static struct lb_error *read_group(struct reader *reader, const char *parent, uint64_t port,
				   const char *group)
{
	LB_CLEANUP(lb_vector_release) lb_rdma_names names = {0};
	/* The kernel gives ports no counters in another namespace's view of a device. */
	bool is_host_view = port != LB_ABSENT || reader->counters->count;
	char path[2 * sizeof(struct lb_rdma_name)];

	snprintf(path, sizeof(path), "%s/%s", parent, group);

	LB_AUTOCLOSE int directory = open_directory(reader->device, path);

	if (directory < 0)
		return means_absent(errno) ? NULL : lb_error_os(errno, "cannot list %s", path);
	LB_TRY(lb_rdma_guard_directory(reader->guard, directory));
	LB_TRY(list_directory(reader->device, path, LB_RDMA_MAX_COUNTERS, &names));
	lb_vector_for_each(name, &names) {
		struct lb_rdma_counter counter = {port, group, *name};

		/* That one is a setting: how long the kernel caches the others. */
		if (strcmp(name->text, "lifespan") != 0)
			LB_TRY(read_counter(reader, directory, &counter, is_host_view));
	}
	return NULL;
}

static struct lb_error *read_device(struct reader *reader)
{
	LB_CLEANUP(lb_vector_release) lb_rdma_names ports = {0};

	LB_TRY(lb_rdma_guard_directory(reader->guard, reader->device));
	LB_TRY(list_directory(reader->device, "ports", MAX_PORTS, &ports));
	lb_vector_for_each(name, &ports) {
		char path[sizeof("ports/") + sizeof(*name)];
		uint64_t port;

		if (!parse_number(name->text, &port) || port == LB_ABSENT)
			continue;
		snprintf(path, sizeof(path), "ports/%s", name->text);
		for (size_t i = 0; i < LB_COUNT(port_groups); i++)
			LB_TRY(read_group(reader, path, port, port_groups[i]));
	}
	return read_group(reader, ".", LB_ABSENT, "hw_counters");
}

struct lb_error *lb_rdma_read(const struct lb_rdma_tree *tree, const char *device,
			      lb_rdma_counters *counters)
{
	char path[sizeof(tree->path) + sizeof(struct lb_rdma_name)];

	counters->count = 0;
	snprintf(path, sizeof(path), "%s/%s", tree->path, device);

	LB_AUTOCLOSE int directory = open_directory(AT_FDCWD, path);

	if (directory < 0)
		return means_absent(errno) ? NULL : lb_error_os(errno, "cannot list %s", path);

	struct lb_error *error = read_device(&(struct reader){&tree->guard, directory, counters});

	if (error || access(path, F_OK) < 0)
		counters->count = 0;
	lb_vector_sort(counters, lb_rdma_counter_compare);
	return lb_error_prefix(error, "%s", device);
}

int lb_rdma_counter_compare(const void *first, const void *second)
{
	const struct lb_rdma_counter *a = first, *b = second;

	/* Adding one takes LB_ABSENT round to zero. */
	return LB_COMPARE(a->port + 1, b->port + 1)
		       ?: strcmp(a->group, b->group) ?: compare_names(&a->name, &b->name);
}

struct lb_error *lb_rdma_list(const struct lb_rdma_tree *tree, lb_rdma_names *devices)
{
	return list_directory(AT_FDCWD, tree->path, LB_RDMA_MAX_DEVICES, devices);
}

struct lb_error *lb_rdma_check(const struct lb_rdma_tree *tree)
{
	char path[sizeof(tree->path)];

	/* The nearest directory that exists speaks for those that would be under it. */
	lb_copy_text(path, sizeof(path), tree->path);
	for (int level = 0; level < 3; level++) {
		LB_AUTOCLOSE int directory = lb_open(path, O_PATH | O_DIRECTORY);

		if (directory >= 0)
			return lb_rdma_guard_directory(&tree->guard, directory);
		path[lb_base_name(path) - path - 1] = '\0';
	}
	return NULL;
}

struct lb_error *lb_rdma_tree_init(struct lb_rdma_tree *tree, const char *sysfs)
{
	LB_AUTOCLOSE int root = sysfs ? open_directory(AT_FDCWD, sysfs) : -1;

	if (sysfs && root < 0)
		return lb_error_os(errno, "cannot use %s in place of /sys", sysfs);
	if (snprintf(tree->path, sizeof(tree->path), "%s/class/infiniband", sysfs ?: "/sys") >=
	    (int)sizeof(tree->path))
		return lb_error_os(ENAMETOOLONG, "cannot use that directory in place of /sys");
	tree->guard = lb_rdma_guard_here();
	return NULL;
}
