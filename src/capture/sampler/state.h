/* What sampler.c, which opens a sampler, shares with harvest.c, which reads it. */
#pragma once

#include "capture/sampler/sampler.h"
#include "capture/sampler/slowdown.h"

struct lb_sampler_cpu {
	uint64_t harvested_at;
	bool has_news; /* at the last look */
	uint64_t throttled_at;
	uint64_t announced; /* the incarnation whose event is in `bpf_rings` */
};

struct lb_sampler {
	struct lb_capture *capture;
	struct lb_sampler_spec spec;
	struct lb_rings rings;
	struct lb_slowdown slowdown;
	struct lb_sampler_cpu *cpus;
	/* As last seen. An event's records are of nearly one size, so lost bytes give a count. */
	uint64_t record_size;
};

/* Half of what a busy CPU takes to fill a clock's ring. */
static inline uint64_t lb_clock_safe_interval(const struct lb_rings *rings)
{
	return rings->size / rings->max_record * rings->attr.sample_period / 2;
}
