#include "resolve/perf_data_origin.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"

enum lb_evidence lb_perf_origin_host(const struct lb_perf_origin *origin)
{
	const struct lb_perf_header *header = origin->header;
	struct utsname system = {0};

	uname(&system);
	if ((header->host && strcmp(lb_perf_text(header, header->host), system.nodename) != 0) ||
	    (header->release && strcmp(lb_perf_text(header, header->release), system.release) != 0))
		return LB_DIFFERS;
	return header->host && header->release ? LB_AGREES : LB_UNRECORDED;
}

/* perf's own clock starts a moment apart from the monotonic one, and nothing corrects its drift. */
uint64_t lb_perf_clock_slack(uint64_t time)
{
	return 2 * LB_SECOND + time / 10000;
}

uint64_t lb_perf_origin_latest_wall(const struct lb_perf_origin *origin, uint64_t time)
{
	const struct lb_perf_header *header = origin->header;

	if (header->clock_wall)
		return header->clock_wall + time - header->clock_time;
	if (!time)
		return origin->written;

	/* A copy of the file is younger than the recording. An earlier boot is earlier still. */
	uint64_t boot = lb_read_clock(CLOCK_REALTIME) - lb_now();

	return LB_MIN(origin->written, boot + time + lb_perf_clock_slack(time));
}

static int open_in_cache(int directory_fd, const char *cache, const char *under,
			 const char *build_id, const char *name)
{
	char path[PATH_MAX];
	size_t length = snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s", cache, under,
				 build_id, build_id + 2);

	if (length >= sizeof(path))
		return -1;

	LB_AUTOCLOSE int entry = lb_open_at(directory_fd, path, O_PATH);
	LB_AUTOCLOSE int file = entry < 0 ? -1 : lb_open_at(entry, name, O_PATH);

	/* Before perf 4.8 an entry was the file itself. */
	return entry < 0 ? -1 : lb_reopen_regular(file < 0 ? entry : file);
}

int lb_perf_cache_open(const struct lb_perf_origin *origin, const char *build_id, const char *name)
{
	const char *chosen = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	int fd = -1;

	if (strlen(build_id) < 3)
		return -1;
	if (origin->symfs_fd >= 0)
		fd = open_in_cache(origin->symfs_fd, ".debug", "", build_id, name);
	if (fd < 0 && chosen)
		fd = open_in_cache(AT_FDCWD, chosen, "", build_id, name);
	if (fd < 0 && home)
		fd = open_in_cache(AT_FDCWD, home, "/.debug", build_id, name);
	return fd;
}
