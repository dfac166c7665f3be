/*
 * Hands the kernel's records to the reader in order of time. perf empties one CPU's ring after
 * another, and marks the end of each round. Nothing can follow a mark that is older than the newest
 * record before the previous mark.
 */
#pragma once

#include "perf/data/blocks.h"
#include "perf/data/reader.h"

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

/* Set the first two members, which are borrowed, and zero the rest. */
struct lb_data_queue {
	struct lb_perf_reader *reader;
	struct lb_data_blocks *blocks;

	lb_waiting_records waiting, scratch;
	uint64_t last_time;   /* in the input's order */
	uint64_t newest_time; /* so far */
	uint64_t safe_time;   /* the newest at the last mark */
};

/* The record stays in its block. False without memory. */
bool lb_data_queue_add(struct lb_data_queue *queue, struct lb_data_block *block, size_t position,
		       struct perf_event_header header, size_t event);
struct lb_error *lb_data_queue_end_round(struct lb_data_queue *queue);
/* Hands over all that is left. */
struct lb_error *lb_data_queue_finish(struct lb_data_queue *queue);
void lb_data_queue_release(struct lb_data_queue *queue);
