/* From ids and directories to paths, and back. */
#include "host/cgroup/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

/* The type of a kernfs file handle, whose 8 bytes are the node's id. */
#define FILEID_KERNFS 0xfe
#define V1_POINT "/sys/fs/cgroup/perf_event"

/* What follows `ancestor` in `path`: "" or "/child". NULL if it lies elsewhere. */
static const char *below(const char *ancestor, const char *path)
{
	size_t length = strcmp(ancestor, "/") ? strlen(ancestor) : 0;

	if (strncmp(path, ancestor, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return strcmp(path + length, "/") ? path + length : "";
}

bool lb_cgroup_contains(const char *ancestor, const char *path)
{
	return below(ancestor, path);
}

/* The name of `path` relative to the mount point, or NULL if the mount does not show it. */
static const char *name_in_mount(const struct lb_cgroup_mount *mount, const char *path)
{
	const char *rest = mount ? below(mount->top, path) : NULL;

	if (!rest || strstr(rest, "/../") || lb_ends_with(rest, "/..") || strstr(rest, "//"))
		return NULL;
	return *rest ? rest + 1 : ".";
}

static int open_in_mount(const struct lb_cgroup_mount *mount, const char *path)
{
	const char *name = name_in_mount(mount, path);

	errno = ENOENT;
	return name ? lb_open_at(mount->fd, name, O_RDONLY | O_DIRECTORY) : -1;
}

static uint64_t inode_in_mount(const struct lb_cgroup_mount *mount, const char *path)
{
	const char *name = name_in_mount(mount, path);
	struct stat status;

	return name && fstatat(mount->fd, name, &status, 0) == 0 ? status.st_ino : 0;
}

int lb_cgroups_open_directory(const struct lb_cgroups *cgroups, const char *controller,
			      const char *path)
{
	return open_in_mount(lb_cgroups_mount(cgroups, controller), path);
}

int lb_cgroups_open_anywhere(const struct lb_cgroups *cgroups, const char *path)
{
	lb_vector_for_each(mount, &cgroups->mounts) {
		int fd = open_in_mount(mount, path);

		if (fd >= 0)
			return fd;
	}
	errno = ENOENT;
	return -1;
}

bool lb_cgroups_can_reach(const struct lb_cgroups *cgroups, const char *path)
{
	lb_vector_for_each(mount, &cgroups->mounts)
		if (name_in_mount(mount, path))
			return true;
	return false;
}

uint64_t lb_cgroups_id_of_path(const struct lb_cgroups *cgroups, const char *path)
{
	if (!cgroups->perf_event_enabled)
		return 0;
	return inode_in_mount(lb_cgroups_mount(cgroups, "perf_event"), path);
}

/* `rest` is what below() gives. */
static bool path_below_top(const struct lb_cgroup_mount *mount, const char *rest, char *path,
			   size_t size)
{
	const char *top = *rest && strcmp(mount->top, "/") == 0 ? "" : mount->top;

	return (size_t)snprintf(path, size, "%s%s", top, rest) < size;
}

/* Checked against the inode, since the kernel's name for a removed directory is not its path. */
static bool path_of_fd(const struct lb_cgroup_mount *mount, int fd, uint64_t inode, char *path,
		       size_t size)
{
	char link[32], directory[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, directory, sizeof(directory) - 1);

	if (length < 0)
		return false;
	directory[length] = '\0';

	const char *rest = below(mount->point, directory);

	return rest && path_below_top(mount, rest, path, size) &&
	       inode_in_mount(mount, path) == inode;
}

static bool path_of_inode(const struct lb_cgroup_mount *mount, uint64_t inode, char *path,
			  size_t size)
{
	union {
		struct file_handle header;
		char bytes[sizeof(struct file_handle) + sizeof(inode)];
	} handle = {.header = {.handle_bytes = sizeof(inode), .handle_type = FILEID_KERNFS}};

	memcpy(handle.bytes + sizeof(struct file_handle), &inode, sizeof(inode));

	LB_AUTOCLOSE int fd =
		open_by_handle_at(mount->fd, &handle.header, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && path_of_fd(mount, fd, inode, path, size);
}

bool lb_cgroups_path_of_id(const struct lb_cgroups *cgroups, uint64_t id, char *path, size_t size)
{
	const struct lb_cgroup_mount *mount = lb_cgroups_mount(cgroups, "perf_event");

	return mount && path_of_inode(mount, id, path, size);
}

/* No file has it, but it is what precedes the tail of a record's path that leads to its id. */
static char *find_kernel_top(const struct lb_cgroup_mount *mount, uint64_t id,
			     const char *kernel_path)
{
	struct stat status;

	for (const char *tail = kernel_path; tail; tail = strchr(tail + 1, '/'))
		if (fstatat(mount->fd, tail + 1, &status, 0) == 0 && status.st_ino == id)
			return lb_watched(strndup(kernel_path, LB_MAX(tail - kernel_path, 1)));
	return NULL;
}

bool lb_cgroups_path_of_record(struct lb_cgroups *cgroups, uint64_t id, const char *kernel_path,
			       char *path, size_t size)
{
	const struct lb_cgroup_mount *mount = lb_cgroups_mount(cgroups, "perf_event");

	if (!cgroups->in_namespace)
		return (size_t)snprintf(path, size, "%s", kernel_path) < size;
	if (mount && !cgroups->kernel_top && *kernel_path == '/')
		cgroups->kernel_top = find_kernel_top(mount, id, kernel_path);

	const char *rest = cgroups->kernel_top ? below(cgroups->kernel_top, kernel_path) : NULL;

	return mount && rest && path_below_top(mount, rest, path, size);
}

static struct lb_error *with_example(const struct lb_cgroups *cgroups, struct lb_error *error)
{
	if (!cgroups->mounts.count)
		return lb_error_hint(error, "no cgroup file system is mounted");
	return lb_error_hint(error, "name a directory under %s", cgroups->mounts.items[0].point);
}

static bool is_on_cgroup_file_system(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 &&
	       (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

struct lb_error *lb_cgroups_path_of_directory(const struct lb_cgroups *cgroups,
					      const char *directory, char *path, size_t size)
{
	LB_AUTOCLOSE int fd = lb_open(directory, O_PATH | O_DIRECTORY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return with_example(cgroups,
				    lb_error_os(errno, "cannot open cgroup %s", directory));
	/* The second way serves a directory that is reached through another mount. */
	lb_vector_for_each(mount, &cgroups->mounts)
		if (mount->device == status.st_dev &&
		    (path_of_fd(mount, fd, status.st_ino, path, size) ||
		     path_of_inode(mount, status.st_ino, path, size)))
			return NULL;
	if (is_on_cgroup_file_system(fd))
		return with_example(cgroups,
				    lb_error_new("cannot find the path of cgroup %s", directory));
	return with_example(
		cgroups, lb_error_new("%s is not a directory of a cgroup file system", directory));
}

/*
 * Version 2 gives its cgroups a perf_event state of their own only when it first recomputes which
 * controllers they have: at a write to the root's cgroup.subtree_control, or when a controller
 * moves to version 1.
 */
static bool controllers_were_applied(const struct lb_cgroups *cgroups,
				     const struct lb_cgroup_mount *unified)
{
	char enabled[8];

	lb_vector_for_each(mount, &cgroups->mounts)
		if (mount->options && !strstr(mount->options, "name="))
			return true;

	/* Below the true root, a cgroup has those controllers that its parent has enabled. */
	bool is_root = faccessat(unified->fd, "cgroup.type", F_OK, 0) < 0;
	const char *file = is_root ? "cgroup.subtree_control" : "cgroup.controllers";

	return lb_read_line(unified->fd, file, enabled, sizeof(enabled)) && *enabled;
}

enum lb_cgroup_ids lb_cgroups_id_state(const struct lb_cgroups *cgroups)
{
	const struct lb_cgroup_mount *mount = lb_cgroups_mount(cgroups, "perf_event");

	if (!cgroups->perf_event_enabled)
		return LB_CGROUP_IDS_DISABLED;
	if (!mount)
		return LB_CGROUP_IDS_UNMOUNTED;
	if (mount->options || controllers_were_applied(cgroups, mount))
		return LB_CGROUP_IDS_WORK;
	return LB_CGROUP_IDS_DORMANT;
}

struct lb_error *lb_cgroups_check_ids(const struct lb_cgroups *cgroups)
{
	const struct lb_cgroup_mount *unified = lb_cgroups_mount(cgroups, NULL);

	switch (lb_cgroups_id_state(cgroups)) {
	case LB_CGROUP_IDS_DISABLED:
		return lb_error_hint(lb_error_new("the kernel has no perf_event controller"),
				     "boot a kernel with CONFIG_CGROUP_PERF, and without "
				     "cgroup_disable=perf_event");
	case LB_CGROUP_IDS_UNMOUNTED:
		return lb_error_hint(lb_error_new("the perf_event controller is not mounted"), "%s",
				     cgroups->mounts.count
					     ? "mkdir -p " V1_POINT
					       " && mount -t cgroup -o perf_event cgroup " V1_POINT
					     : "mount -t cgroup2 cgroup2 /sys/fs/cgroup");
	case LB_CGROUP_IDS_DORMANT:
		return lb_error_hint(lb_error_new("no cgroup controller has been enabled yet"),
				     "echo +pids >%s/cgroup.subtree_control", unified->point);
	default:
		return NULL;
	}
}
