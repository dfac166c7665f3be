/*
 * Turns events into payloads. An encoder has a catalog of its own, the dictionary, which holds only
 * what its events refer to. A reader needs every row that was put out before the events it reads.
 */
#pragma once

#include "model/translator.h"
#include "store/codec/chunk.h"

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
void lb_batch_clear(struct lb_batch *batch);
void lb_batch_release(struct lb_batch *batch);

struct lb_encoder {
	struct lb_catalog dictionary;
	struct lb_translator translator;
	size_t next_id[LB_TABLE_COUNT];	  /* the first row that has not been put out */
	size_t id_offset[LB_TABLE_COUNT]; /* from an id of the dictionary to the stored one */
	size_t measured_strings;
	size_t waiting_string_bytes;
	LB_VECTOR(uint64_t) column;
};

/* The encoder must not move afterwards. */
void lb_encoder_init(struct lb_encoder *encoder, const struct lb_catalog *source);
/* Starts a new dictionary. No batch may hold events. */
void lb_encoder_restart(struct lb_encoder *encoder);
/* The same, but stored ids go on from the last. No rows may be waiting either. */
void lb_encoder_forget(struct lb_encoder *encoder);
void lb_encoder_release(struct lb_encoder *encoder);

/* Adds an event to the batch, and changes its ids to the dictionary's. False without memory. */
bool lb_encoder_add(struct lb_encoder *encoder, struct lb_batch *batch, struct lb_event *event);
/* Roughly how many bytes the rows that wait would take, before compression. */
size_t lb_encoder_backlog(struct lb_encoder *encoder);

static inline uint64_t lb_encoder_stored_id(const struct lb_encoder *encoder, enum lb_table table,
					    uint64_t id)
{
	return id ? id + encoder->id_offset[table] : 0;
}

bool lb_encoder_has_rows(const struct lb_encoder *encoder);
/* Puts out as many of the rows that wait as suit one chunk. */
void lb_encoder_put_rows(struct lb_encoder *encoder, struct lb_packer *packer);
/* Puts out some of one table only, and gives a label that says which. Rows must be waiting. */
struct lb_label lb_encoder_put_group(struct lb_encoder *encoder, struct lb_packer *packer);
/* The batch must hold from 1 to LB_MAX_GROUP_ROWS events. It keeps them. */
void lb_encoder_put_events(struct lb_encoder *encoder, const struct lb_batch *batch,
			   struct lb_packer *packer);
