/* A row of DWARF's unwind table in full: where each of the caller's registers is. */
#pragma once

#include "binary/unwind/arch.h"
#include "elf/unwind/cfi.h"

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

struct lb_row {
	/* The canonical frame address: the caller's stack pointer, before its call. */
	struct lb_place cfa;
	uint32_t changed; /* the registers whose place is set; the others are unchanged */
	struct lb_place places[LB_REGISTER_COUNT];
};

/* False where the entry is corrupt or too long. Adds the steps that it took to *work. */
bool lb_row_at(const struct lb_cfi_entry *entry, uint64_t address, struct lb_row *row,
	       size_t *work);

static inline enum lb_place_kind lb_row_kind(const struct lb_row *row, unsigned number)
{
	return row->changed & LB_REGISTER_BIT(number) ? row->places[number].kind
						      : LB_PLACE_UNCHANGED;
}
