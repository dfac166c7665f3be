#include "import/perf_data/jit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * LB_SECOND + time.tv_nsec;
}

/* An earlier process with that id stopped writing too soon, and a later one began too late. */
static bool is_of_that_time(const struct lb_perf_origin *origin, int fd, uint64_t mapped_at)
{
	uint64_t boot = lb_read_clock(CLOCK_REALTIME) - lb_read_clock(CLOCK_BOOTTIME);
	uint64_t since = mapped_at ? lb_perf_origin_latest_wall(origin, mapped_at) : boot;
	struct statx status;

	return lb_perf_origin_host(origin) == LB_AGREES &&
	       statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) == 0 &&
	       nanoseconds(status.stx_mtime) + 2 * lb_perf_clock_slack(mapped_at) >= since &&
	       nanoseconds(status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime) <=
		       origin->written;
}

static bool is_older_than_sample(const struct lb_perf_origin *origin, int fd)
{
	uint64_t boot = lb_read_clock(CLOCK_REALTIME) - lb_now();
	uint64_t sampled = lb_perf_origin_latest_wall(origin, origin->time);
	struct stat status;

	if (!origin->time || fstat(fd, &status) < 0)
		return false;

	uint64_t modified = lb_nanoseconds(status.st_mtim);
	bool clocks_agree = origin->header->clock_wall ||
			    (lb_perf_origin_host(origin) == LB_AGREES && modified > boot);

	return clocks_agree && modified + 2 * lb_perf_clock_slack(origin->time) < sampled;
}

static int open_map(const struct lb_perf_origin *origin, pid_t pid, uint64_t mapped_at)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);

	int fd = origin->symfs_fd < 0 ? -1 : lb_open_untrusted(origin->symfs_fd, path);

	if (fd >= 0 || (fd = lb_open_untrusted(origin->root_fd, path)) < 0 ||
	    is_of_that_time(origin, fd, mapped_at))
		return fd;
	lb_note(origin->notes, "%s may be another process's; --symfs / uses it anyway", path);
	close(fd);
	return -1;
}

int lb_perf_open_jit_map(const struct lb_perf_origin *origin, pid_t pid, uint64_t mapped_at,
			 bool *is_final)
{
	int fd = open_map(origin, pid, mapped_at);

	*is_final = fd >= 0 && is_older_than_sample(origin, fd);
	return fd;
}
