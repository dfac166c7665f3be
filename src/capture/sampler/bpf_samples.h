/*
 * The recorder's side of capture/bpf/sample.bpf.h: a sampler's marks, the records' form, and the
 * losses that the programs count.
 *
 * A record that BPF sends cannot have page sizes. So after a fault's, its event writes a small
 * sample of its own that has them, the twin. Nothing comes between the two in that CPU's ring.
 */
#pragma once

#include "capture/context.h"
#include "capture/sampler/rings.h"

struct lb_bpf_samples {
	enum lb_bpf_sampler sampler;
	volatile struct lb_bpf_control *control; /* NULL for a sampler of plain events */
	uint64_t dropped, refusals;		 /* as far as they have been reported */
};

/* What it wants of a ring's size, to hold `records` once their copies are being cut short. */
size_t lb_bpf_ring_size(size_t records);
/*
 * Turns `rings`, which describe plain events and have their size, into those of a program. That
 * many `records` still fit after copies are cut. `other_fields` is the most that the kernel adds.
 */
void lb_bpf_samples_prepare(struct lb_bpf_samples *samples, struct lb_capture *capture,
			    struct lb_rings *rings, size_t records, size_t other_fields);
/* Splits a parsed sample's raw data into the source's, the language's and the stack. */
bool lb_bpf_sample_unpack(const struct lb_bpf_samples *samples, struct lb_sample *sample);
/* Its task's cgroup namespace, or 0. Ask before unpacking it. */
uint64_t lb_bpf_sample_namespace(const struct lb_sample *sample);

static inline bool lb_has_twins(const struct lb_rings *rings)
{
	return rings->trigger.sample_type & PERF_SAMPLE_DATA_PAGE_SIZE;
}

/* The header, ip, tid, time, address, cpu and the two page sizes. Any other sample is larger. */
#define LB_TWIN_SIZE (8 * sizeof(uint64_t))

/* Puts the page sizes of `twin` into the copy of the record before it. */
void lb_bpf_join_twin(const struct lb_rings *rings, const void *twin, void *record, size_t size);

/* Makes gaps of what was lost in `range`. The resolver must have come up to its end. */
struct lb_error *lb_bpf_samples_report(struct lb_bpf_samples *samples, struct lb_capture *capture,
				       enum lb_stream stream, struct lb_range range);
