/* Turns perf.data's records of loss and throttling into gaps. Set the first two, zero the rest. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "perf/record.h"

struct lb_perf_gaps {
	struct lb_catalog *catalog;
	struct lb_sink *sink;
	struct lb_map throttled; /* a counter's id -> the gap that it has begun */
	uint64_t counted;	 /* samples lost, as the kernel told of them on the way */
	uint64_t total;		 /* and as perf read them from its counters at the end */
	uint64_t last_sample;
	LB_VECTOR(uint64_t) last_on_cpu;
};

void lb_perf_gaps_see_sample(struct lb_perf_gaps *gaps, const struct lb_sample *sample);
/* Takes LOST, LOST_SAMPLES, THROTTLE and UNTHROTTLE. `stream` is that of the record's event. */
struct lb_error *lb_perf_gaps_add(struct lb_perf_gaps *gaps, const struct lb_record *record,
				  enum lb_stream stream);
struct lb_error *lb_perf_gaps_finish(struct lb_perf_gaps *gaps, struct lb_range covered);
void lb_perf_gaps_release(struct lb_perf_gaps *gaps);
