#include "host/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "host/locate.h"
#include "host/proc.h"

bool lb_file_status(int fd, struct statx *status)
{
	/* DONT_SYNC: a network or FUSE file system answers from its cache, and cannot hold us up.
	 */
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID,
		     status) == 0;
}

static bool written_since(const struct statx *status, uint64_t wall_time)
{
	uint64_t written = status->stx_mtime.tv_sec * LB_SECOND + status->stx_mtime.tv_nsec;

	/* A time in the future is from a wrong clock, not from a recent write. */
	return written > wall_time && written <= lb_read_clock(CLOCK_REALTIME);
}

/* Overlayfs may put a layer's number in the high bits. Devices differ there and on btrfs. */
static bool same_inode(const struct statx *status, const struct lb_mmap_record *mapping)
{
	return (uint32_t)status->stx_ino == (uint32_t)mapping->inode;
}

struct mapping_search {
	const struct lb_mmap_record *wanted;
	uint64_t start;
	uint64_t end;
};

static void match_mapping(void *context, struct lb_mmap_record *mapping)
{
	struct mapping_search *search = context;
	const struct lb_mmap_record *wanted = search->wanted;

	if (mapping->inode == wanted->inode && mapping->major == wanted->major &&
	    mapping->minor == wanted->minor && mapping->start < wanted->start + wanted->length &&
	    wanted->start < mapping->start + mapping->length) {
		search->start = mapping->start;
		search->end = mapping->start + mapping->length;
	}
}

static int open_map_file(pid_t tid, uint64_t start, uint64_t end)
{
	char entry[64];

	snprintf(entry, sizeof(entry), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	return lb_open(lb_proc_path(tid, entry).text, O_PATH);
}

static bool take_if_same(int fd, const struct lb_mmap_record *mapping, struct lb_mapped_file *file)
{
	if (fd >= 0 && lb_file_status(fd, &file->status) && same_inode(&file->status, mapping)) {
		file->path_fd = fd;
		return true;
	}
	lb_close(&fd);
	return false;
}

/* For a mapping that was split since, and for a file whose inode number stat() disguises. */
static bool find_in_maps(pid_t tid, const struct lb_mmap_record *mapping,
			 struct lb_mapped_file *file)
{
	struct mapping_search search = {.wanted = mapping};

	lb_proc_each_mapping(tid, match_mapping, &search);

	LB_AUTOCLOSE int fd = search.end ? open_map_file(tid, search.start, search.end) : -1;

	if (fd < 0 || !lb_file_status(fd, &file->status))
		return false;
	file->path_fd = lb_steal_fd(&fd);
	return true;
}

static bool find_by_path(pid_t witness, const struct lb_mmap_record *mapping,
			 struct lb_mapped_file *file)
{
	LB_AUTOCLOSE int root = lb_open(lb_proc_path(witness, "root").text, O_PATH);

	if (root < 0)
		return false;

	int fd = lb_locate_promptly(root, mapping->path);

	file->timed_out |= fd < 0 && errno == ETIMEDOUT;
	return take_if_same(fd, mapping, file);
}

static bool find_in_task(pid_t tid, const struct lb_mmap_record *mapping,
			 struct lb_mapped_file *file)
{
	/* Each look in /proc costs ten times this, and a short process has many mappings. */
	if (kill(tid, 0) < 0 && errno == ESRCH)
		return false;
	/* map_files needs privilege. It also reaches a file that has been deleted. */
	return take_if_same(open_map_file(tid, mapping->start, mapping->start + mapping->length),
			    mapping, file) ||
	       find_by_path(tid, mapping, file) || find_in_maps(tid, mapping, file);
}

static bool find(const struct lb_mmap_record *mapping, const pid_t *witnesses, size_t witness_count,
		 struct lb_mapped_file *file)
{
	pid_t tid = witnesses[0];

	file->witness = tid;
	file->timed_out = false;
	if (find_in_task(tid, mapping, file))
		return true;
	for (size_t i = 1; i < witness_count; i++) {
		if (!find_by_path(witnesses[i], mapping, file))
			continue;
		/* In what may be another root, only the device tells that it is the same file. */
		file->witness = witnesses[i];
		if (file->status.stx_dev_major == mapping->major &&
		    file->status.stx_dev_minor == mapping->minor)
			return true;
		lb_close(&file->path_fd);
	}
	return false;
}

bool lb_find_mapped_file(const struct lb_mmap_record *mapping, uint64_t mapped_at,
			 const pid_t *witnesses, size_t witness_count, struct lb_mapped_file *file)
{
	if (!find(mapping, witnesses, witness_count, file))
		return false;
	if (!written_since(&file->status, mapped_at))
		return true;
	lb_close(&file->path_fd);
	return false;
}
