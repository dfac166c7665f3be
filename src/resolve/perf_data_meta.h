/* What a perf.data file's header means in lookback's terms. */
#pragma once

#include "binary/unwind/unwind.h"
#include "model/meta.h"
#include "perf/data_header.h"

struct lb_perf_meaning {
	enum lb_stream stream;
	char name[128];
	bool is_clock;	  /* its period is in nanoseconds */
	uint64_t samples; /* the caller counts them */
};

struct lb_perf_meaning lb_perf_meaning_of(const struct lb_perf_header *header, size_t event);
enum lb_arch lb_perf_arch(const struct lb_perf_header *header);
/* Fills in all but the time that is covered. `meanings` has one for each event. */
struct lb_error *lb_perf_describe(const struct lb_perf_header *header,
				  const struct lb_perf_meaning *meanings, struct lb_meta *meta);
