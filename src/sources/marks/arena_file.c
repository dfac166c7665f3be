#include "sources/marks/arena_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/proc.h"

#define MEMFD "/memfd:"
#define ARENA_PATH MEMFD LB_ARENA_NAME " (deleted)"
#define MAX_ENTRIES_SEARCHED 20000

/* Reads "NUMBER" and the character after it. */
static bool take_number(const char **text, char after, uint64_t max, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, 10);
	if (end == *text || *end != after || *number > max)
		return false;
	*text = end + 1;
	return true;
}

bool lb_arena_clue_from(const struct lb_mmap_record *mapping, pid_t pid, pid_t tid,
			struct lb_arena_clue *clue)
{
	uint64_t fd, serial;

	*clue = (struct lb_arena_clue){.pid = pid, .tid = tid, .inode = mapping->inode, .fd = -1};
	/* Records of data mappings have no inode, but a greeting follows those. */
	if (mapping->inode && strcmp(mapping->path, ARENA_PATH) == 0) {
		/* The part after the control and the claimed slots is a mapping of its own. */
		clue->has_slots = mapping->file_offset > lb_slot_offset(0);
		return mapping->file_offset == 0 || clue->has_slots;
	}
	if (!lb_starts_with(mapping->path, MEMFD LB_ARENA_GREETING))
		return false;

	const char *text = mapping->path + strlen(MEMFD LB_ARENA_GREETING);

	if (!take_number(&text, ':', INT32_MAX, &fd) ||
	    !take_number(&text, ':', UINT64_MAX, &clue->inode) ||
	    !take_number(&text, ' ', UINT32_MAX, &serial))
		return false;
	clue->fd = fd;
	clue->serial = serial;
	return true;
}

/* Every memfd of ordinary pages is on this device. */
static dev_t memfd_device(void)
{
	static dev_t device;
	struct stat status;

	if (!device) {
		LB_AUTOCLOSE int fd = memfd_create("probe", MFD_CLOEXEC);

		if (fd >= 0 && fstat(fd, &status) == 0)
			device = status.st_dev;
	}
	return device;
}

/* Asks no file system anything until it knows that this is memory: a FUSE server could hang. */
static int open_if_memfd(int directory_fd, const char *link, uint64_t inode)
{
	LB_AUTOCLOSE int path_fd = lb_open_at(directory_fd, link, O_PATH);
	struct statx status;

	if (path_fd < 0 ||
	    statx(path_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0 ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != memfd_device() ||
	    status.stx_ino != inode)
		return -1;
	return lb_reopen_regular(path_fd);
}

static int search(pid_t tid, const char *links, uint64_t inode, size_t *effort)
{
	DIR *directory = lb_watched(opendir(lb_proc_path(tid, links).text));
	int fd = -1;

	if (!directory)
		return -1;
	for (size_t left = MAX_ENTRIES_SEARCHED; fd < 0 && left; left--, ++*effort) {
		const struct dirent *entry = readdir(directory);
		char target[sizeof(ARENA_PATH)] = "";

		if (!entry)
			break;
		if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    strcmp(target, ARENA_PATH) == 0)
			fd = open_if_memfd(dirfd(directory), entry->d_name, inode);
	}
	closedir(directory);
	return fd;
}

/* map_files still leads there once the descriptor is closed, but it needs privilege. */
static int open_through(pid_t tid, const struct lb_arena_clue *clue, size_t *effort)
{
	char link[32];
	int fd = -1;

	snprintf(link, sizeof(link), "fd/%d", clue->fd);
	if (clue->fd >= 0)
		fd = open_if_memfd(AT_FDCWD, lb_proc_path(tid, link).text, clue->inode);
	if (fd < 0)
		fd = search(tid, "fd", clue->inode, effort);
	return fd >= 0 ? fd : search(tid, "map_files", clue->inode, effort);
}

/* The thread may have ended, and so may the main thread, while the process goes on. */
static int open_through_any_thread(const struct lb_arena_clue *clue, pid_t *witness, size_t *effort)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};
	int fd = open_through(*witness = clue->tid, clue, effort);

	if (fd >= 0)
		return fd;
	lb_proc_list_threads(clue->pid, &tids);
	*effort += tids.count;
	for (size_t i = 0; fd < 0 && i < LB_MIN(tids.count, 2); i++)
		if (tids.items[i] != clue->tid)
			fd = open_through(*witness = tids.items[i], clue, effort);
	return fd;
}

/* 0 on a kernel without time namespaces. */
static int64_t monotonic_offset(pid_t tid)
{
	char text[128], *at = text + strlen("monotonic");

	if (!lb_read_line(AT_FDCWD, lb_proc_path(tid, "timens_offsets").text, text, sizeof(text)) ||
	    !lb_starts_with(text, "monotonic"))
		return 0;

	int64_t seconds = strtoll(at, &at, 10);

	return seconds * (int64_t)LB_SECOND + strtoll(at, NULL, 10);
}

static int64_t clock_offset(pid_t tid)
{
	/* The file describes the namespace for children, which unshare() alone changes. */
	if (lb_proc_namespace(tid, "time") == lb_proc_namespace(getpid(), "time"))
		return 0;
	return monotonic_offset(tid) - monotonic_offset(getpid());
}

static enum lb_arena_outcome check(int fd, pid_t witness, struct lb_arena_header *header)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;
	int64_t own_pid;

	if (!lb_read_all_at(fd, header, sizeof(*header), 0) || !header->magic)
		return LB_ARENA_NOT_IN_USE;
	if (header->magic != LB_ARENA_MAGIC)
		return LB_ARENA_INVALID;
	if (header->version > LB_ARENA_VERSION)
		return LB_ARENA_TOO_NEW;
	/* Without the seal, a truncation would make our mapping raise SIGBUS. */
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || !(seals & F_SEAL_GROW) ||
	    fstat(fd, &status) < 0 || header->slot_count > LB_ARENA_MAX_SLOTS ||
	    (uint64_t)status.st_size != lb_slot_offset(header->slot_count))
		return LB_ARENA_INVALID;
	if (!lb_proc_status_number(witness, "NStgid", &own_pid))
		return LB_ARENA_UNREACHABLE;
	return own_pid == header->pid && header->slots_used ? LB_ARENA_OPENED : LB_ARENA_NOT_IN_USE;
}

enum lb_arena_outcome lb_arena_file_open(const struct lb_arena_clue *clue,
					 struct lb_arena_file *file, size_t *effort)
{
	struct lb_arena_header header;
	pid_t witness;
	LB_AUTOCLOSE int fd = open_through_any_thread(clue, &witness, effort);

	if (fd < 0)
		return LB_ARENA_UNREACHABLE;

	/* Before check(), which shows that it still lived. */
	int64_t offset = clock_offset(witness);
	enum lb_arena_outcome outcome = check(fd, witness, &header);

	if (outcome != LB_ARENA_OPENED)
		return outcome;

	void *control = mmap(NULL, sizeof(*file->control), PROT_READ, MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		return LB_ARENA_UNREACHABLE;
	/* This is what a waiting first mark looks for. */
	fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1});
	*file = (struct lb_arena_file){lb_steal_fd(&fd), control, header.slot_count, offset};
	return LB_ARENA_OPENED;
}

void lb_arena_file_close(struct lb_arena_file *file)
{
	if (file->control)
		munmap((void *)file->control, sizeof(*file->control));
	file->control = NULL;
	lb_close(&file->fd);
}

struct lb_shared_ring lb_arena_file_channel(const struct lb_arena_file *file, uint32_t slot,
					    enum lb_mark_channel channel)
{
	return (struct lb_shared_ring){.control = &file->control->slots[slot].channels[channel],
				       .fd = file->fd,
				       .offset = lb_slot_offset(slot) + lb_channel_offset(channel),
				       .capacity = lb_channel_size(channel)};
}
