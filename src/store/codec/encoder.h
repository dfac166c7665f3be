/*
 * Turns events into payloads. An encoder has a catalog of its own, the dictionary, which holds only
 * what its events refer to. A reader needs every row that was put out before the events it reads.
 */
#pragma once

#include "model/translator.h"
#include "store/codec/column.h"

#define LB_ROWS_PER_GROUP 16384

/* One stream's events that wait to be stored, in a dictionary's ids. Zero all but `stream`. */
struct lb_batch {
	enum lb_stream stream;
	size_t count;
	struct lb_range range;
	LB_VECTOR(uint64_t) values; /* event by event */
};

/* False without memory. */
bool lb_batch_add(struct lb_batch *batch, const struct lb_event *event);
struct lb_label lb_batch_label(const struct lb_batch *batch);
/* It must hold from 1 to LB_MAX_GROUP_ROWS events, and keeps them. `space` is for its work. */
void lb_batch_put(const struct lb_batch *batch, struct lb_packer *packer, lb_column_values *space);
void lb_batch_clear(struct lb_batch *batch);
void lb_batch_release(struct lb_batch *batch);

/* Each puts out one group. The first takes as many as suit a chunk, and gives their number. */
size_t lb_put_strings(struct lb_packer *packer, size_t first_id, const char *const *texts,
		      size_t most);
void lb_put_rows(struct lb_packer *packer, enum lb_table table, size_t first_id, const void *rows,
		 size_t count, lb_column_values *column);

struct lb_encoder {
	struct lb_catalog dictionary;
	struct lb_translator translator;
	size_t next_id[LB_TABLE_COUNT]; /* the first row that has not been put out */
	size_t measured_strings;
	size_t waiting_string_bytes;
	lb_column_values column;
};

/* The encoder must not move afterwards. */
void lb_encoder_init(struct lb_encoder *encoder, const struct lb_catalog *source);
/* Starts a new dictionary. No batch may hold events. */
void lb_encoder_restart(struct lb_encoder *encoder);
void lb_encoder_release(struct lb_encoder *encoder);

/* Roughly how many bytes the rows that wait would take, before compression. */
size_t lb_encoder_backlog(struct lb_encoder *encoder);

bool lb_encoder_has_rows(const struct lb_encoder *encoder);
/* Puts out as many of the rows that wait as suit one chunk. */
void lb_encoder_put_rows(struct lb_encoder *encoder, struct lb_packer *packer);
