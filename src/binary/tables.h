/*
 * What has been learnt of a binary so far: a table of checked pieces for each kind.
 *
 * A table is one array of pieces in the order of their arrival, and refers to them by position.
 * Every frame of every sample looks up a rule, and a binary search would double the cost of a step,
 * so a direct-mapped cache comes first. A piece knows its own range, so the cache needs no keys. A
 * table that is full starts again, which bounds its memory whatever the parser says.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/collections/vector.h"
#include "binary/piece.h"

/* All zeroes is an empty table. */
struct lb_piece_table {
	LB_VECTOR(uint16_t) cache; /* positions, by a hash of the offset; a power of two of them */
	LB_VECTOR(uint64_t) words;
	LB_VECTOR(uint16_t) sorted; /* positions, by the pieces' starts */
};

struct lb_binary {
	struct lb_piece_table tables[LB_PIECE_SUMMARY];
	struct lb_binary_summary summary;
	struct lb_buffer named_symbols;
	struct lb_piece_source source;
	bool source_failed; /* so that it is asked no more */
	bool is_late;	    /* the last request has no reply yet, and is to be made again */
};

static inline const struct lb_piece *lb_piece_at(const struct lb_piece_table *table,
						 size_t position)
{
	return (const void *)&table->words.items[position];
}

/* Offsets that are close together mostly share a piece, so they share a slot. */
static inline uint16_t *lb_piece_slot(const struct lb_piece_table *table,
				      struct lb_piece_request request)
{
	uint64_t stretch =
		request.kind == LB_PIECE_RULE ? request.offset / 16 : request.offset / 128;

	return &table->cache.items[(stretch * 0x9e3779b97f4a7c15 >> 40) & (table->cache.count - 1)];
}

static inline bool lb_binary_is_late(const struct lb_binary *binary)
{
	return binary->is_late;
}

/* False where the reply is late; and from then on, once there was none or a damaged one. */
bool lb_binary_ask(struct lb_binary *binary, struct lb_piece_request request,
		   struct lb_piece *reply);
/* Whether the request would have to go to the source. */
bool lb_binary_lacks(const struct lb_binary *binary, struct lb_piece_request request);
/* For the function below. */
const struct lb_piece *lb_binary_search(struct lb_binary *binary, struct lb_piece_request request,
					size_t *work);

/*
 * Good until the next call for that kind. NULL where the reply is late, and after a failure, which
 * lb_take_shortage() reports. Adds the parser's steps to *work, if `work` is not NULL.
 */
static inline const struct lb_piece *lb_binary_piece(struct lb_binary *binary,
						     struct lb_piece_request request, size_t *work)
{
	const struct lb_piece_table *table = &binary->tables[request.kind];

	if (table->cache.count) {
		const struct lb_piece *piece = lb_piece_at(table, *lb_piece_slot(table, request));

		if (lb_piece_covers(piece, request.offset))
			return piece;
	}
	return lb_binary_search(binary, request, work);
}

size_t lb_piece_table_memory(const struct lb_piece_table *table);
void lb_piece_table_release(struct lb_piece_table *table);
