#include "host/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "host/proc.h"
#include "perf/open.h"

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

static struct lb_recorded_inode inode_in(const struct lb_mmap_record *mapping)
{
	return (struct lb_recorded_inode){mapping->major, mapping->minor, mapping->inode,
					  mapping->generation};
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

struct search {
	const struct lb_mmap_record *mapping;
	struct lb_mapped_file *file;
	struct lb_mapped_file candidate; /* in case none is certain */
};

static void keep_candidate(struct search *search)
{
	struct lb_mapped_file *file = search->file, *candidate = &search->candidate;

	/* Every device of an overlay is anonymous. The nearest witness is the likeliest. */
	if (file->status.stx_dev_major || !S_ISREG(file->status.stx_mode) ||
	    (candidate->path_fd >= 0 && (same_inode(&candidate->status, search->mapping) ||
					 !same_inode(&file->status, search->mapping))))
		return;
	lb_close(&candidate->path_fd);
	*candidate = *file;
	file->path_fd = -1;
}

/* In what may be another root than the task's, only the device tells that it is the same file. */
static bool take_if_same(struct search *search, int fd, bool in_own_root)
{
	const struct lb_mmap_record *mapping = search->mapping;
	struct lb_mapped_file *file = search->file;

	file->path_fd = fd;
	if (fd >= 0 && lb_file_status(fd, &file->status)) {
		if (same_inode(&file->status, mapping) &&
		    (in_own_root || (file->status.stx_dev_major == mapping->major &&
				     file->status.stx_dev_minor == mapping->minor)))
			return true;
		keep_candidate(search);
	}
	lb_close(&file->path_fd);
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

static int open_by_path(struct search *search)
{
	LB_AUTOCLOSE int root = lb_open(lb_proc_path(search->file->witness, "root").text, O_PATH);

	if (root < 0)
		return -1;

	int fd = lb_locate_promptly(root, search->mapping->path, search->file->witness);

	search->file->timed_out |= fd < 0 && errno == ETIMEDOUT;
	return fd;
}

static bool find_in_task(struct search *search, pid_t tid)
{
	const struct lb_mmap_record *mapping = search->mapping;

	/* Each look in /proc costs ten times this, and a short process has many mappings. */
	if (kill(tid, 0) < 0 && errno == ESRCH)
		return false;
	/* map_files needs privilege. It also reaches a file that has been deleted. */
	return take_if_same(search,
			    open_map_file(tid, mapping->start, mapping->start + mapping->length),
			    true) ||
	       take_if_same(search, open_by_path(search), true) ||
	       find_in_maps(tid, mapping, search->file);
}

static bool find(const struct lb_mmap_record *mapping, const pid_t *witnesses, size_t witness_count,
		 struct lb_mapped_file *file)
{
	struct search search = {mapping, file, {.path_fd = -1}};

	*file = (struct lb_mapped_file){.path_fd = -1};
	for (size_t i = 0; i < witness_count; i++) {
		file->witness = witnesses[i];
		if (i ? take_if_same(&search, open_by_path(&search), false)
		      : find_in_task(&search, file->witness)) {
			lb_close(&search.candidate.path_fd);
			return true;
		}
	}
	if (search.candidate.path_fd < 0 || file->timed_out) {
		lb_close(&search.candidate.path_fd);
		return false;
	}
	*file = search.candidate;
	file->unconfirmed = inode_in(mapping);
	return true;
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

/* `ring` is new, and has not wrapped. */
static bool find_record(const struct perf_event_attr *attr, const struct perf_event_mmap_page *ring,
			const void *address, struct lb_recorded_inode *inode)
{
	const uint8_t *data = (const uint8_t *)ring + getpagesize();
	struct lb_record record;

	for (uint64_t at = 0, size; at < ring->data_head; at += size) {
		size = ((const struct perf_event_header *)(data + at))->size;
		if (lb_record_parse(attr, data + at, size, &record) &&
		    record.type == PERF_RECORD_MMAP && record.mmap.start == (uintptr_t)address) {
			*inode = inode_in(&record.mmap);
			return true;
		}
	}
	errno = ENODATA;
	return false;
}

/* Gives an errno value, or 0. */
static int record_mapping(int fd, struct lb_recorded_inode *inode)
{
	struct perf_event_attr attr = lb_perf_dummy();
	size_t page = getpagesize(), ring_size = page + LB_MAX(page, 2 * (size_t)PATH_MAX);

	attr.mmap2 = attr.mmap_data = true;

	LB_AUTOCLOSE int event = lb_perf_event_open(&attr, 0, -1, -1);
	void *ring = event < 0
			     ? MAP_FAILED
			     : mmap(NULL, ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (ring == MAP_FAILED)
		return errno;

	void *address = mmap(NULL, page, PROT_READ, MAP_PRIVATE, fd, 0);
	int failure = address != MAP_FAILED && find_record(&attr, ring, address, inode) ? 0 : errno;

	if (address != MAP_FAILED)
		munmap(address, page);
	munmap(ring, ring_size);
	return failure;
}

struct lb_error *lb_confirm_mapped_file(int fd, const struct lb_recorded_inode *inode, bool *same)
{
	struct lb_recorded_inode found;
	struct statfs system;

	*same = false;
	if (fstatfs(fd, &system) < 0)
		return lb_error_os(errno, "cannot identify it");
	/* On btrfs, a file and its changed copy in a snapshot are recorded alike. */
	if (system.f_type != OVERLAYFS_SUPER_MAGIC)
		return NULL;

	int failure = record_mapping(fd, &found);

	if (failure)
		return lb_error_os(failure, "cannot identify it");
	*same = memcmp(&found, inode, sizeof(inode->backing)) == 0 ||
		memcmp(&found, &inode->backing, sizeof(inode->backing)) == 0;
	return NULL;
}

uint64_t lb_inode_key(const struct statx *status)
{
	uint64_t words[] = {
		status->stx_dev_major,	  status->stx_dev_minor,     status->stx_ino,
		status->stx_size,	  status->stx_mtime.tv_sec,  status->stx_mtime.tv_nsec,
		status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec,
	};

	return lb_hash_bytes(words, sizeof(words));
}
