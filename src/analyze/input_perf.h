/* perf.data, resolved once and held in memory. It answers what input.h asks of a snapshot. */
#pragma once

#include "analyze/timeline.h"
#include "resolve/perf_data.h"
#include "store/container_uses.h"

struct lb_perf_input {
	struct lb_perf_import import;
	struct lb_sink sink;
	struct lb_timeline events; /* unsorted */
	lb_container_uses containers;
};

/* `magic` has been read from `fd`. */
struct lb_error *lb_perf_input_open(int fd, const uint8_t *magic, const char *symfs,
				    struct lb_catalog *catalog, struct lb_notes *notes,
				    struct lb_perf_input **input);
struct lb_error *lb_perf_input_scan(const struct lb_perf_input *input, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink);
void lb_perf_input_free(struct lb_perf_input *input);
LB_DEFINE_OWNER(lb_perf_input)
