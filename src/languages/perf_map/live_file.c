#include "languages/perf_map/live_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "host/mapped_file.h"
#include "host/path_lookup.h"
#include "host/proc.h"
#include "languages/perf_map/growth.h"

static int locate(struct lb_jit_file *file, int root_fd, const char *path)
{
	int fd = root_fd < 0 ? -1 : lb_locate_promptly(root_fd, path, file->pid);

	file->timed_out |= root_fd >= 0 && fd < 0 && errno == ETIMEDOUT;
	return fd;
}

bool lb_jit_file_locate(struct lb_jit_file *file, pid_t pid, pid_t tid)
{
	LB_AUTOCLOSE int root_fd = lb_open(lb_proc_path(tid, "root").text, O_PATH);
	int64_t inner_pid = pid, owner = 0;

	*file = (struct lb_jit_file){.fd = -1, .pid = pid};
	file->proc_fd = lb_open(lb_proc_path(pid, "").text, O_PATH);
	file->tmp_fd = locate(file, root_fd, "tmp");
	lb_proc_status_number(tid, "NStgid", &inner_pid);
	lb_proc_status_number(tid, "Uid", &owner);
	file->inner_pid = inner_pid;
	file->owner = owner;
	return file->tmp_fd >= 0 && lb_proc_start_time(file->proc_fd, &file->started);
}

bool lb_jit_file_inherit(struct lb_jit_file *file, const struct lb_jit_file *parent,
			 uint64_t forked)
{
	/* Its id in another PID namespace has gone with it. */
	if (parent->inner_pid != parent->pid)
		return false;
	file->tmp_fd = lb_watched_fd(fcntl(parent->tmp_fd, F_DUPFD_CLOEXEC, 0));
	file->owner = parent->owner;
	file->started = forked;
	return file->tmp_fd >= 0;
}

/* Anyone can write to /tmp, and an earlier process with the same id may have left its map there. */
static bool is_by_process(const struct lb_jit_file *file, int fd)
{
	uint64_t date = lb_read_clock(CLOCK_REALTIME);
	uint64_t start_date = lb_sub_or_zero(date, lb_now() - file->started);
	struct statx map;

	return lb_file_status(fd, &map) && S_ISREG(map.stx_mode) &&
	       (map.stx_uid == file->owner || map.stx_uid == 0) &&
	       map.stx_mtime.tv_sec * LB_SECOND + map.stx_mtime.tv_nsec + LB_FILE_CLOCK_LAG >=
		       start_date;
}

void lb_jit_file_reopen(struct lb_jit_file *file)
{
	char name[32];

	/* Once the process is gone, a new file of that name would be its successor's. */
	if (file->fd >= 0 && !lb_jit_file_process_lives(file))
		return;
	snprintf(name, sizeof(name), "perf-%d.map", file->inner_pid);

	LB_AUTOCLOSE int fd = locate(file, file->tmp_fd, name);

	if (fd >= 0 && is_by_process(file, fd)) {
		lb_close(&file->fd);
		file->fd = lb_steal_fd(&fd);
	}
}

bool lb_jit_file_process_lives(const struct lb_jit_file *file)
{
	return faccessat(file->proc_fd, "stat", F_OK, 0) == 0;
}

void lb_jit_file_release(struct lb_jit_file *file)
{
	lb_close(&file->fd);
	lb_close(&file->tmp_fd);
	lb_close(&file->proc_fd);
}
