/* Turns perf.data's records of loss and throttling into gaps. Set the first four, zero the rest. */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"
#include "perf/data/header.h"
#include "perf/record.h"

/* The times in which records other than samples may have been lost, by their beginnings. */
typedef LB_VECTOR(struct lb_range) lb_perf_losses;

struct lb_perf_gaps {
	struct lb_catalog *catalog;
	struct lb_sink *sink;
	const struct lb_perf_header *header;
	lb_perf_losses *losses;	    /* to add to, or NULL where they are known */
	struct lb_map throttled;    /* a counter's id -> the gap that it has begun */
	uint64_t counted;	    /* samples lost, as the kernel told of them on the way */
	uint64_t total;		    /* and as perf read them from its counters at the end */
	uint64_t total_of_tracking; /* the part of that whose events also tell of tasks and code */
	uint64_t ring_full;	    /* the part of `counted` that may have been any records */
	uint64_t last_sample;
	uint64_t sample_interval; /* on a busy CPU; 0 where unknown */
	LB_VECTOR(uint64_t) last_on_cpu;
};

void lb_perf_gaps_see_sample(struct lb_perf_gaps *gaps, const struct perf_event_attr *attr,
			     const struct lb_sample *sample);
/* Takes LOST, LOST_SAMPLES, THROTTLE and UNTHROTTLE. `attr` and `stream` are its event's. */
struct lb_error *lb_perf_gaps_add(struct lb_perf_gaps *gaps, const struct lb_record *record,
				  const struct perf_event_attr *attr, enum lb_stream stream);
/* Also corrects `losses` by perf's totals, which come last. */
struct lb_error *lb_perf_gaps_finish(struct lb_perf_gaps *gaps, struct lb_range covered);
void lb_perf_gaps_release(struct lb_perf_gaps *gaps);
