#include "binary/unwind/rule.h"

#include "base/text.h"
#include "binary/binary.h"
#include "binary/unwind/table.h"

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

struct lb_rule lb_rule_from_row(const struct lb_abi *abi, const struct lb_cfi_entry *entry,
				const struct lb_row *row)
{
	struct lb_rule rule = {.kind = LB_RULE_OFFSETS};

	if (lb_row_kind(row, entry->return_column) == LB_PLACE_UNDEFINED)
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	if (entry->signal_frame)
		return (struct lb_rule){.kind = LB_RULE_SIGNAL};
	if (entry->return_column == abi->return_address && !lb_row_kind(row, abi->sp) &&
	    shrink(row, &rule))
		return rule;
	return (struct lb_rule){.kind = LB_RULE_GENERAL};
}

/* Go's assembly functions have a suffix in the symbol table, and none in .gopclntab. */
static bool is_go_function(const char *name, const char *wanted)
{
	return lb_starts_with(name, wanted) &&
	       (!name[strlen(wanted)] || strcmp(name + strlen(wanted), ".abi0") == 0);
}

static bool is_go_root(const char *name)
{
	/* mcall gives up a goroutine and starts the scheduler afresh at the top of its stack. */
	static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					    "runtime.mcall"};

	for (size_t i = 0; i < LB_COUNT(roots); i++)
		if (is_go_function(name, roots[i]))
			return true;
	return false;
}

static struct lb_rule go_rule(struct lb_binary *binary, uint64_t offset)
{
	const char *name = lb_binary_name(binary, offset);

	if (name && is_go_root(name))
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	return (struct lb_rule){.kind = LB_RULE_GO, .cfa_offset = -1};
}

struct lb_rule lb_rule_without_row(struct lb_binary *binary, uint64_t offset)
{
	const struct lb_unwind_table *table = lb_binary_unwind_table(binary);
	uint64_t address;

	if (!lb_binary_address(binary, offset, &address))
		return (struct lb_rule){.kind = LB_RULE_NONE};
	if (lb_unwind_table_is_go(table))
		return go_rule(binary, offset);
	if (lb_unwind_table_in_entry_code(table, address))
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	return (struct lb_rule){.kind = LB_RULE_NONE};
}
