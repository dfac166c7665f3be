#include "host/rdma/guard.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/io/file.h"
#include "host/mount.h"

/* Both came with Linux 6.18. Before it the initial namespace has no fixed number. */
#define NAMESPACE_GET_ID _IOR(0xb7, 13, uint64_t)
#define INITIAL_NETNS_INODE 0xeffffff9

/* sysfs gives every attribute the size of a page, and so does whatever is stacked on top of it. */
#define SMALLEST_PAGE 4096

static bool is_on(int fd, long file_system)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 && status.f_type == file_system;
}

static bool exists_in_same_mount(int directory, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS,
	};
	LB_AUTOCLOSE int fd = syscall(SYS_openat2, directory, path, &how, sizeof(how));

	return fd >= 0;
}

static bool inode_says_other(void)
{
	LB_AUTOCLOSE int fd = lb_open("/proc/thread-self/ns/net", O_RDONLY | O_NONBLOCK);
	struct stat status;
	uint64_t id;

	return fd >= 0 && is_on(fd, NSFS_MAGIC) && ioctl(fd, NAMESPACE_GET_ID, &id) == 0 &&
	       fstat(fd, &status) == 0 && status.st_ino != INITIAL_NETNS_INODE;
}

/*
 * Comparing with process 1 proves nothing inside a PID namespace. But the kernel picks the "net"
 * under /proc/sys by who is asking, and only the initial namespace's has the host-wide settings.
 */
static enum lb_netns find_netns(void)
{
	LB_AUTOCLOSE int settings = lb_open("/proc/sys", O_PATH | O_DIRECTORY);

	if (inode_says_other())
		return LB_NETNS_OTHER;
	if (settings < 0 || !is_on(settings, PROC_SUPER_MAGIC) ||
	    !exists_in_same_mount(settings, "net/core"))
		return LB_NETNS_UNKNOWN;
	if (exists_in_same_mount(settings, "net/core/netdev_max_backlog"))
		return LB_NETNS_INITIAL;
	return errno == ENOENT ? LB_NETNS_OTHER : LB_NETNS_UNKNOWN;
}

/* All mounts of sysfs from one network namespace share a device number. */
static dev_t find_own_sysfs(void)
{
	LB_AUTOCLOSE int root = lb_mount_detached("sysfs");
	struct stat status;

	return root >= 0 && fstat(root, &status) == 0 ? status.st_dev : 0;
}

struct lb_rdma_guard lb_rdma_guard_here(void)
{
	enum lb_netns netns = find_netns();

	return (struct lb_rdma_guard){netns, netns == LB_NETNS_INITIAL ? find_own_sysfs() : 0};
}

static struct lb_error *withhold(const char *why, const char *way_out)
{
	return lb_error_hint(lb_error_new("RDMA counters are withheld: %s", why), "%s", way_out);
}

static struct lb_error *check_netns(const struct lb_rdma_guard *guard)
{
	if (guard->netns == LB_NETNS_OTHER)
		return withhold("this is not the initial network namespace",
				"all tenants share them, so one could watch or signal to another; "
				"run lookback on the host's network");
	if (guard->netns == LB_NETNS_UNKNOWN)
		return withhold("cannot tell whether this is the initial network namespace",
				"lookback needs the kernel's own /proc/sys/net to tell");
	return NULL;
}

struct lb_error *lb_rdma_guard_directory(const struct lb_rdma_guard *guard, int directory)
{
	struct stat status;

	if (!is_on(directory, SYSFS_MAGIC))
		return NULL;
	LB_TRY(check_netns(guard));
	if (guard->own_sysfs &&
	    (fstat(directory, &status) < 0 || status.st_dev != guard->own_sysfs))
		return withhold("this sysfs was mounted in another network namespace",
				"give the host's sysfs with --sysfs");
	return NULL;
}

struct lb_error *lb_rdma_guard_file(const struct lb_rdma_guard *guard, int directory,
				    const struct stat *file, bool is_host_view)
{
	struct stat parent;

	if (file->st_size < SMALLEST_PAGE)
		return NULL;
	LB_TRY(check_netns(guard));
	if (file->st_dev == guard->own_sysfs)
		return NULL;
	if (!guard->own_sysfs && is_host_view && is_on(directory, SYSFS_MAGIC) &&
	    fstat(directory, &parent) == 0 && parent.st_dev == file->st_dev)
		return NULL;
	return withhold("cannot tell which network namespace a counter's file belongs to",
			"run as root, and give --sysfs the host's sysfs itself or a plain copy");
}
