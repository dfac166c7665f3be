/* From an address in a process to the rule for it. */
#include "binary/binary.h"
#include "binary/unwind/rule_cache.h"
#include "binary/unwind/walk.h"
#include "elf/unwind/table.h"
#include "elf/unwind/uncovered.h"

static bool find_row(struct lb_walk *walk, struct lb_binary *binary, uint64_t offset,
		     struct lb_cfi_entry *entry, struct lb_row *row)
{
	uint64_t address;

	return lb_binary_address(binary, offset, &address) &&
	       lb_unwind_table_find(lb_binary_unwind_table(binary), address, entry) &&
	       lb_row_at(entry, address, row, &walk->work);
}

bool lb_walk_find_row(struct lb_walk *walk, struct lb_cfi_entry *entry, struct lb_row *row)
{
	return find_row(walk, walk->region.binary, lb_region_offset(&walk->region, walk->address),
			entry, row);
}

static struct lb_rule parse_rule(struct lb_walk *walk, struct lb_binary *binary, uint64_t offset)
{
	const struct lb_uncovered *uncovered =
		lb_unwind_table_uncovered(lb_binary_unwind_table(binary));
	struct lb_rule rule = {.kind = LB_RULE_NONE};
	struct lb_cfi_entry entry;
	struct lb_row row;
	uint64_t address;

	if (!lb_binary_address(binary, offset, &address))
		return rule;
	/* Before the table, where arm64's loader describes its _start as a leaf. */
	if (lb_uncovered_is_entry_code(uncovered, address))
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	if (find_row(walk, binary, offset, &entry, &row))
		return lb_rule_from_row(walk->abi, &entry, &row);
	if (lb_rule_for_go(binary, offset, &rule))
		return rule;
	return lb_uncovered_rule(uncovered, address, !walk->interrupted, &walk->work);
}

static struct lb_rule_cache *rules_of(const struct lb_walk *walk, struct lb_binary *binary)
{
	struct lb_unwind_table *table = binary && walk->abi ? lb_binary_unwind_table(binary) : NULL;

	return table && lb_unwind_table_abi(table) == walk->abi ? lb_unwind_table_cache(table)
								: NULL;
}

/* Not inlined: a hit would pay for its large frame. */
__attribute__((noinline)) static struct lb_rule
learn_rule(struct lb_walk *walk, struct lb_binary *binary, uint64_t offset)
{
	struct lb_rule rule = parse_rule(walk, binary, offset);

	lb_rule_cache_put(walk->rules, offset, &rule);
	return rule;
}

struct lb_rule lb_walk_find_rule(struct lb_walk *walk, const struct lb_code_region *region,
				 uint64_t address)
{
	uint64_t offset = lb_region_offset(region, address);

	if (walk->ruling_binary != region->binary) {
		walk->ruling_binary = region->binary;
		walk->rules = rules_of(walk, region->binary);
	}
	if (!walk->rules)
		return (struct lb_rule){.kind = LB_RULE_NONE};

	const struct lb_rule *cached = lb_rule_cache_get(walk->rules, offset);

	return cached ? *cached : learn_rule(walk, region->binary, offset);
}
