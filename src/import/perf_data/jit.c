#include "import/perf_data/jit.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "languages/perf_map/map.h"

#define MAX_MEMORY (256 * LB_MIB)

struct jit {
	struct lb_jit_map *map; /* NULL where there is none to believe */
	bool is_final;		/* it had all its lines before the first sample that needs it */
	bool ambiguous;
};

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

static struct jit *load(struct lb_perf_jits *jits, pid_t pid, uint64_t mapped_at)
{
	struct jit *jit = lb_watched(calloc(1, sizeof(*jit)));

	if (!jit || !lb_map_put_pointer(&jits->by_pid, pid, jit)) {
		free(jit);
		return NULL;
	}

	LB_AUTOCLOSE int fd = open_map(jits->origin, pid, mapped_at);

	if (fd < 0 || lb_note_error(jits->origin->notes, lb_jit_map_new(&jit->map)))
		return jit;
	jit->is_final = is_older_than_sample(jits->origin, fd);
	if (jits->memory < MAX_MEMORY)
		lb_jit_map_update(jit->map, fd, jit->is_final ? &(struct lb_jit_growth){0} : NULL,
				  jit->is_final ? LB_FOREVER : 0);
	jits->memory += lb_jit_map_memory(jit->map);
	if (jits->memory >= MAX_MEMORY || lb_jit_map_is_partial(jit->map))
		lb_note(jits->origin->notes,
			"some JIT-compiled code has no names: its perf map is too large");
	return jit;
}

const char *lb_perf_jit_name(struct lb_perf_jits *jits, pid_t pid, const struct lb_mapping *mapping,
			     uint64_t address)
{
	struct jit *jit = lb_map_get_pointer(&jits->by_pid, pid) ?: load(jits, pid, mapping->time);

	if (!jit || !jit->map)
		return NULL;

	bool noted = jit->ambiguous;
	const char *name =
		lb_jit_map_name(jit->map, address, jit->is_final ? lb_now() : 0, &jit->ambiguous);

	if (jit->ambiguous && !noted)
		lb_note(jits->origin->notes, LB_JIT_MAP_AMBIGUOUS, pid);
	return name;
}

void lb_perf_jits_release(struct lb_perf_jits *jits)
{
	lb_map_for_each(entry, &jits->by_pid) {
		struct jit *jit = entry->pointer;

		lb_jit_map_free(jit->map);
		free(jit);
	}
	lb_map_release(&jits->by_pid);
}
