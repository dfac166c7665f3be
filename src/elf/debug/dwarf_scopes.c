#include "elf/debug/dwarf_scopes.h"

#include <dwarf.h>

#include "base/collections/search.h"

#define MAX_NESTING 256
#define MAX_RANGES 4000000

static void add_ranges(lb_dwarf_ranges *ranges, Dwarf_Die *die, size_t unit)
{
	struct lb_dwarf_range range = {.die = *die, .unit = unit};
	Dwarf_Addr base;

	for (ptrdiff_t next = 0;
	     ranges->count < MAX_RANGES &&
	     (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
		/* Linkers leave the code that they discarded at address 0 or 1. */
		if (range.start > 1 && range.start < range.end && !lb_vector_push(ranges, range))
			return;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct lb_dwarf_range *a = left, *b = right;

	if (a->start != b->start)
		return LB_COMPARE(a->start, b->start);
	/* Of the copies of one function, linkers keep the first, and searches find the last. */
	return LB_COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static struct lb_dwarf_range *find_range(const lb_dwarf_ranges *ranges, uint64_t address)
{
	size_t before = LB_COUNT_BEFORE(ranges->count, i, ranges->items[i].start <= address);

	return before && address < ranges->items[before - 1].end ? &ranges->items[before - 1]
								 : NULL;
}

void lb_dwarf_scopes_init(struct lb_dwarf_scopes *scopes, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	*scopes = (struct lb_dwarf_scopes){0};
	while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0 &&
	       lb_vector_append(&scopes->units))
		if (die.addr)
			add_ranges(&scopes->unit_ranges, &die, scopes->units.count - 1);
	lb_vector_sort(&scopes->unit_ranges, compare_ranges);
}

void lb_dwarf_scopes_release(struct lb_dwarf_scopes *scopes)
{
	lb_vector_for_each(unit, &scopes->units)
		lb_vector_release(&unit->functions);
	lb_vector_release(&scopes->units);
	lb_vector_release(&scopes->unit_ranges);
}

struct lb_dwarf_range *lb_dwarf_find_unit(const struct lb_dwarf_scopes *scopes, uint64_t address)
{
	return find_range(&scopes->unit_ranges, address);
}

/* `latest` only moves forward, so corrupt sibling links cannot make the walk repeat itself. */
static void index_functions(lb_dwarf_ranges *functions, Dwarf_Die *parent, unsigned depth,
			    uintptr_t *latest)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if ((uintptr_t)die.addr <= *latest)
			return;
		*latest = (uintptr_t)die.addr;
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_ranges(functions, &die, 0);
		index_functions(functions, &die, depth + 1, latest);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Moves `scope` to its child that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope) != 0)
		return false;
	while (dwarf_haspc(scope, address) <= 0)
		if (dwarf_siblingof(scope, scope) != 0)
			return false;
	return true;
}

size_t lb_dwarf_find_functions(struct lb_dwarf_scopes *scopes, struct lb_dwarf_range *unit_range,
			       uint64_t address, Dwarf_Die *functions, size_t capacity)
{
	struct lb_dwarf_unit *unit = &scopes->units.items[unit_range->unit];
	size_t count = 0;

	if (!unit->indexed) {
		index_functions(&unit->functions, &unit_range->die, 0, &(uintptr_t){0});
		lb_vector_sort(&unit->functions, compare_ranges);
		unit->indexed = true;
	}

	const struct lb_dwarf_range *function = find_range(&unit->functions, address);

	if (!function)
		return 0;
	functions[count++] = function->die;
	for (Dwarf_Die scope = function->die; count < capacity && descend(&scope, address);)
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			functions[count++] = scope;
	return count;
}
