#include "import/perf_data/origin.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"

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

/* An entry is the directory PATH/BUILD_ID, and .build-id/BU/ILD_ID links to one of those. */
struct cache_query {
	const char *build_id;
	const char *name;
	const char *path;      /* NULL to follow the link */
	const char *base_name; /* that the link's PATH must have, or NULL */
};

static bool links_to_namesake(int directory_fd, const char *link, const char *base_name)
{
	char target[PATH_MAX] = "";

	/* A copy of a cache may have lost its links, and so its paths. */
	if (readlinkat(directory_fd, link, target, sizeof(target) - 1) < 0)
		return errno == EINVAL;
	return strcmp(lb_base_name(dirname(target)), base_name) == 0;
}

static int open_in_cache(int directory_fd, const char *cache, const char *under,
			 struct cache_query query)
{
	char path[PATH_MAX];
	size_t length = query.path ? snprintf(path, sizeof(path), "%s%s/%s/%s", cache, under,
					      query.path, query.build_id)
				   : snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s", cache,
					      under, query.build_id, query.build_id + 2);

	if (length >= sizeof(path) ||
	    (query.base_name && !links_to_namesake(directory_fd, path, query.base_name)))
		return -1;

	LB_AUTOCLOSE int entry = lb_open_at(directory_fd, path, O_PATH);
	LB_AUTOCLOSE int file = entry < 0 ? -1 : lb_open_at(entry, query.name, O_PATH);

	/* Before perf 4.8 an entry was the file itself. */
	return entry < 0 ? -1 : lb_reopen_regular(file < 0 ? entry : file);
}

static int open_in_caches(const struct lb_perf_origin *origin, struct cache_query query)
{
	const char *chosen = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	int fd = -1;

	if (strlen(query.build_id) < 3)
		return -1;
	if (origin->symfs_fd >= 0)
		fd = open_in_cache(origin->symfs_fd, ".debug", "", query);
	if (fd < 0 && chosen)
		fd = open_in_cache(AT_FDCWD, chosen, "", query);
	if (fd < 0 && home)
		fd = open_in_cache(AT_FDCWD, home, "/.debug", query);
	return fd;
}

int lb_perf_cache_open(const struct lb_perf_origin *origin, const char *build_id, const char *name)
{
	return open_in_caches(origin, (struct cache_query){build_id, name});
}

int lb_perf_cache_open_copy(const struct lb_perf_origin *origin, const char *path,
			    const char *build_id, const char *name)
{
	return open_in_caches(origin, (struct cache_query){build_id, name, path});
}

int lb_perf_cache_open_namesake(const struct lb_perf_origin *origin, const char *path,
				const char *build_id, const char *name)
{
	return open_in_caches(origin,
			      (struct cache_query){build_id, name, NULL, lb_base_name(path)});
}
