/*
 * From an address to its compilation unit and to the functions around it. libdw's own searches need
 * .debug_aranges, which clang and Go leave out, and walk a whole unit for every address.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/collections/vector.h"

struct lb_dwarf_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die die;
	size_t unit; /* its index, in a unit's range */
};

typedef LB_VECTOR(struct lb_dwarf_range) lb_dwarf_ranges;

struct lb_dwarf_unit {
	lb_dwarf_ranges functions;
	bool indexed;
};

struct lb_dwarf_scopes {
	lb_dwarf_ranges unit_ranges;
	LB_VECTOR(struct lb_dwarf_unit) units;
};

void lb_dwarf_scopes_init(struct lb_dwarf_scopes *scopes, Dwarf *dwarf);
void lb_dwarf_scopes_release(struct lb_dwarf_scopes *scopes);

/* NULL where no unit covers the address. */
struct lb_dwarf_range *lb_dwarf_find_unit(const struct lb_dwarf_scopes *scopes, uint64_t address);
/* The function that holds the address, then each one inlined there. Gives their number. */
size_t lb_dwarf_find_functions(struct lb_dwarf_scopes *scopes, struct lb_dwarf_range *unit,
			       uint64_t address, Dwarf_Die *functions, size_t capacity);
