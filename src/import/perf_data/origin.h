/* What shows whether a perf.data file was recorded here, and when. */
#pragma once

#include "base/notes.h"
#include "perf/data/header.h"

struct lb_perf_origin {
	const struct lb_perf_header *header;
	struct lb_notes *notes;
	int symfs_fd;	  /* -1 without --symfs */
	int root_fd;	  /* this machine's */
	uint64_t written; /* on the wall clock: the recording was over by then */
	uint64_t time;	  /* of the sample in hand */
};

enum lb_evidence {
	LB_DIFFERS,
	LB_UNRECORDED,
	LB_AGREES,
};

/* By the host's name and its kernel's release. */
enum lb_evidence lb_perf_origin_host(const struct lb_perf_origin *origin);
/* The latest that the wall clock can have read at `time`, if that was on this host. */
uint64_t lb_perf_origin_latest_wall(const struct lb_perf_origin *origin, uint64_t time);
/* How far that may be from the truth, if it was in this boot. */
uint64_t lb_perf_clock_slack(uint64_t time);
/* Opens "elf", "debug", "vdso" or "kallsyms" in perf's build-id cache. -1 where it is absent. */
int lb_perf_cache_open(const struct lb_perf_origin *origin, const char *build_id, const char *name);
/* Programs can share a build id. These two take only what was copied from `path`, */
int lb_perf_cache_open_copy(const struct lb_perf_origin *origin, const char *path,
			    const char *build_id, const char *name);
/* or from a file of that name in any directory. */
int lb_perf_cache_open_namesake(const struct lb_perf_origin *origin, const char *path,
				const char *build_id, const char *name);
