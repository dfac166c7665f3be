/* The frame of a perf.data file: its events before the records, and its features after them. */
#pragma once

#include <stdio.h>

#include "base/collections/buffer.h"
#include "model/meta.h"
#include "perf/data/format.h"

/* Every event has these fields. A record of another type ends with the first four. */
#define LB_PERF_EXPORT_FIELDS                                                                      \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER |           \
	 PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP)
#define LB_PERF_EXPORT_MEMORY_FIELDS                                                               \
	(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

/* Its id is its index, plus one. */
struct lb_perf_file_event {
	struct perf_event_attr attr;
	const char *name;
};

/* Set `meta` and zero the rest. */
struct lb_perf_file {
	const struct lb_meta *meta;
	LB_VECTOR(struct lb_perf_file_event) events;
	struct lb_buffer build_ids;
};

/* `name` must outlive the file, and may be "". False without memory. */
bool lb_perf_file_add_event(struct lb_perf_file *file, enum lb_stream stream, const char *name,
			    bool has_addresses);
void lb_perf_file_add_build_id(struct lb_perf_file *file, const char *path, const uint8_t *id,
			       uint8_t size);
/* Assembles what goes before and after `data_size` bytes of records. */
void lb_perf_file_frame(const struct lb_perf_file *file, uint64_t data_size,
			struct lb_buffer *before, struct lb_buffer *after);
void lb_perf_file_release(struct lb_perf_file *file);

#define lb_put_as(type, buffer, value) lb_buffer_put(buffer, &(type){value}, sizeof(type))
/* With a NUL, and more up to a whole word. Text past `limit` bytes is left out. */
void lb_perf_put_text(struct lb_buffer *buffer, const char *text, size_t limit);
/* Starts a record and gives its position, for the call that ends it. */
size_t lb_perf_begin_record(struct lb_buffer *buffer, uint32_t type, uint16_t misc);
void lb_perf_end_record(struct lb_buffer *buffer, size_t position);
