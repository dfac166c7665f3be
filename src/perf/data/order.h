/* The records that wait for their turn, and putting them in order of time. */
#pragma once

#include "base/collections/vector.h"
#include "perf/data/blocks.h"

#define LB_MAX_WAITING_RECORDS 50000000

struct lb_waiting_record {
	uint64_t time;
	struct lb_data_block *block; /* the record is one of its users */
	uint32_t position : 31;
	uint32_t is_sample : 1;
	uint16_t size;
	uint16_t event;
};

typedef LB_VECTOR(struct lb_waiting_record) lb_waiting_records;

/* Equal times keep their order. `scratch` is only for its memory. False without memory. */
bool lb_sort_waiting_records(lb_waiting_records *records, lb_waiting_records *scratch);
