#include "elf/unwind/shrink.h"

/* The words from the lowest saved register up to the CFA. False for any other kind of place. */
static bool measure_depth(const struct lb_row *row, uint16_t *depth)
{
	*depth = 0;
	for (uint32_t left = row->changed; left; left &= left - 1) {
		const struct lb_place *place = &row->places[__builtin_ctz(left)];

		if (place->kind != LB_PLACE_AT_OFFSET || place->offset % 8 || place->offset > 0 ||
		    place->offset / 8 < -UINT16_MAX)
			return false;
		*depth = LB_MAX(*depth, -place->offset / 8);
	}
	return true;
}

static bool shrink(const struct lb_row *row, struct lb_rule *rule)
{
	unsigned count = 0;

	if (row->cfa.kind != LB_PLACE_REGISTER || row->cfa.offset != (int32_t)row->cfa.offset ||
	    __builtin_popcount(row->changed) > LB_MAX_SAVED || !measure_depth(row, &rule->depth))
		return false;
	rule->cfa_register = row->cfa.number;
	rule->cfa_offset = row->cfa.offset;
	rule->saved = row->changed;
	for (uint32_t left = row->changed; left; left &= left - 1) {
		int64_t slot = rule->depth + row->places[__builtin_ctz(left)].offset / 8;

		if (slot > UINT8_MAX)
			return false;
		rule->slots[count++] = slot;
	}
	return true;
}

struct lb_rule lb_rule_from_row(const struct lb_abi *abi, const struct lb_row *row)
{
	struct lb_rule rule = {.kind = LB_RULE_OFFSETS};

	if (lb_row_kind(row, row->return_column) == LB_PLACE_UNDEFINED)
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	if (row->signal_frame)
		return (struct lb_rule){.kind = LB_RULE_SIGNAL};
	if (row->return_column == abi->return_address && !lb_row_kind(row, abi->sp) &&
	    shrink(row, &rule))
		return rule;
	return (struct lb_rule){.kind = LB_RULE_GENERAL};
}
