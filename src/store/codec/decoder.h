/*
 * Turns chunks back into events, trusting nothing in them. It takes two steps, so that a caller
 * can tell a bad chunk, which it may skip, from a failure of its own sink.
 */
#pragma once

#include "base/notes.h"
#include "store/codec/dictionary.h"

/* Set up `dictionary`, set `notes` and zero the rest. */
struct lb_decoder {
	struct lb_dictionary dictionary;
	struct lb_notes *notes; /* for the tables, streams and columns that it skips */
	uint32_t stackless;	/* streams whose stacks are not wanted, and read as none */
	unsigned stack_depth;	/* if not 0, see lb_dictionary_resolve_cut() */
	bool defers_stacks;	/* unless they are cut: see LB_DEFERRED_STACK */
	struct lb_unpacker unpacker;
	lb_column_values values; /* column by column */
	lb_column_values fetched_values;
	enum lb_stream stream;
	size_t event_count;
	bool refuses_rows; /* for its owner to set around a chunk that may be loaded again */
};

/* Takes what follows a chunk's label: adds its rows to the dictionary and holds its events. */
struct lb_error *lb_decoder_load(struct lb_decoder *decoder, struct lb_cursor packed);
/* The same for a chunk of just these announced rows. The events that it holds stay as they are. */
struct lb_error *lb_decoder_fetch(struct lb_decoder *decoder, struct lb_cursor packed,
				  const struct lb_row_range *rows);
/*
 * Hands over the events of the last chunk that overlap `range`. Those that refer to a missing row
 * are counted in *left_out instead.
 */
struct lb_error *lb_decoder_emit(struct lb_decoder *decoder, struct lb_range range,
				 struct lb_sink *sink, uint64_t *left_out);
void lb_decoder_release(struct lb_decoder *decoder);

/* Notes something that a later release wrote. `what` is "stream", "table", and so on. */
void lb_note_unknown(struct lb_notes *notes, const char *what, const char *name);

/* False for a failure that says nothing about the bytes that were being read. */
static inline bool lb_is_damage(const struct lb_error *error)
{
	return error && error->os_error != ENOMEM;
}
