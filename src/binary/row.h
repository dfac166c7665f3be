/* A row of DWARF's unwind table in full: where each of the caller's registers is. */
#pragma once

#include "base/cursor.h"
#include "binary/arch.h"

enum lb_place_kind {
	LB_PLACE_UNCHANGED,
	LB_PLACE_UNDEFINED,
	LB_PLACE_AT_OFFSET,	/* in memory at CFA + offset */
	LB_PLACE_IS_OFFSET,	/* the value is CFA + offset */
	LB_PLACE_REGISTER,	/* the value is register `number` + offset */
	LB_PLACE_AT_EXPRESSION, /* in memory at the expression's result */
	LB_PLACE_IS_EXPRESSION,
};

struct lb_place {
	uint8_t kind;
	uint8_t number;
	uint32_t expression_size;
	union {
		int64_t offset;
		const uint8_t *expression;
	};
};

/* Tables hold it as bytes. This is a view, whose expressions point to where it was read from. */
struct lb_row {
	/* The canonical frame address: the caller's stack pointer, before its call. */
	struct lb_place cfa;
	uint32_t changed; /* the registers whose place is set; the others are unchanged */
	uint8_t return_column;
	bool signal_frame;
	struct lb_place places[LB_REGISTER_COUNT];
};

/* Gives the number of bytes, or 0 where they do not fit. */
size_t lb_row_write(const struct lb_row *row, void *bytes, size_t capacity);
/* False unless the bytes are exactly one valid row. Its expressions are checked as they run. */
bool lb_row_read(struct lb_cursor bytes, struct lb_row *row);

int64_t lb_read_sleb128(struct lb_cursor *cursor);

static inline enum lb_place_kind lb_row_kind(const struct lb_row *row, unsigned number)
{
	return row->changed & LB_REGISTER_BIT(number) ? row->places[number].kind
						      : LB_PLACE_UNCHANGED;
}
