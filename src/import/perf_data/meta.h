/* What a perf.data file's header means in lookback's terms. */
#pragma once

#include "binary/unwind/unwind.h"
#include "model/meta.h"
#include "perf/data/header.h"

struct lb_perf_meaning {
	enum lb_stream stream;
	char name[128];
	unsigned counts;  /* what, as bits that are private to meta.c */
	uint64_t samples; /* the caller counts them */
};

/*
 * `earlier` has the meanings of the events before this one. An event that counts the same CPU time
 * or faults as one of those goes to the event stream, so that a stream's weights add up.
 */
struct lb_perf_meaning lb_perf_meaning_of(const struct lb_perf_header *header,
					  const struct lb_perf_meaning *earlier, size_t event);
enum lb_arch lb_perf_arch(const struct lb_perf_header *header);
/* Fills in all but the time that is covered. `meanings` has one for each event. */
struct lb_error *lb_perf_describe(const struct lb_perf_header *header,
				  const struct lb_perf_meaning *meanings, struct lb_meta *meta);
