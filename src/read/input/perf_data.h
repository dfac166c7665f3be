/* perf.data, resolved once and held in memory. It answers what input.h asks of a snapshot. */
#pragma once

#include "import/perf_data/import.h"
#include "read/input/format.h"
#include "read/timeline.h"
#include "store/snapshot/container_uses.h"

/* Nearly every event is a CPU sample that fits in this, which is faster than a timeline. */
struct lb_small_sample {
	uint64_t time;
	uint32_t weight;
	lb_id task;
	lb_id stack;
	uint16_t cpu; /* plus one, so that LB_ABSENT is small */
	uint16_t stack_end;
};

struct lb_perf_input {
	struct lb_perf_import import;
	struct lb_sink sink;
	LB_VECTOR(struct lb_small_sample *) sample_blocks;
	size_t sample_count;
	struct lb_timeline events; /* the others, unsorted */
	lb_container_uses containers;
};

struct lb_error *lb_perf_input_open(struct lb_input_head *head, struct lb_perf_options options,
				    struct lb_catalog *catalog, struct lb_notes *notes,
				    struct lb_perf_input **input);
struct lb_error *lb_perf_input_scan(const struct lb_perf_input *input, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink);
void lb_perf_input_free(struct lb_perf_input *input);
LB_DEFINE_OWNER(lb_perf_input)
