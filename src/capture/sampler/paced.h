/*
 * Samples of an event whose rate the recorded programs choose, such as faults or a tracepoint.
 * Bursts are kept whole. In a lasting storm the rings are paused for a part of each second, which
 * spares the programs the stack copies and the recorder the unwinding, and leaves a gap. With BPF
 * the same limit is each tenant's, and the program applies it.
 */
#pragma once

#include "base/rate_limit.h"
#include "capture/sampler/sampler.h"

struct lb_paced {
	/* Set these, and zero the rest. */
	struct lb_capture *capture;
	enum lb_stream stream;
	const char *name;
	bool has_address;
	enum lb_bpf_sampler by_bpf; /* optional */
	size_t least_ring;	    /* with that */
	/* Optional: sees each sample after its event has been handed over. */
	struct lb_error *(*emitted)(struct lb_paced *paced, const struct lb_sample *sample,
				    const struct lb_event *event);
	void *context;

	struct lb_sampler *sampler;
	bool is_limited;
	struct lb_rate_limit limit;
	uint64_t ticked; /* its clock, so that a storm makes one gap a second */
	uint64_t paused_since;
	uint64_t period; /* 0 where the event's count does not tell how many samples it had */
	uint64_t counted_before; /* by the event, when the pause began */
};

/* All zeroes is empty. It must stay where it is. */
struct lb_paced_set {
	struct lb_paced items[LB_MAX_EVENTS];
	size_t count;
};

/* Each CPU's ring should hold `burst` samples, with shorter stack copies where those are many. */
struct lb_error *lb_paced_add(struct lb_paced_set *set, struct lb_paced wanted,
			      struct perf_event_attr attr, size_t burst);

/* The functions of a source whose state is one allocation, and begins with its set. */
struct lb_error *lb_paced_tick(void *set, uint64_t now);
struct lb_error *lb_paced_ongoing(void *set, uint64_t now, uint64_t min_duration,
				  struct lb_sink *sink);
void lb_paced_pause(void *set, bool paused);
void lb_paced_close(void *set);
