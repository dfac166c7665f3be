/*
 * Functions by address. Building one only copies numbers and packs names; choosing among aliases
 * and demangling wait until a function is asked for. All zeroes is an empty table.
 */
#pragma once

#include "base/collections/map.h"
#include "base/error.h"
#include "symbols/address_index.h"
#include "symbols/demangle.h"
#include "symbols/lookup.h"
#include "symbols/name_store.h"

/* Further ones are ignored. */
#define LB_MAX_SYMBOLS 2000000
#define LB_MAX_FUNCTION_SIZE ((1U << 28) - 1)
#define LB_MAX_SHOWN_NAME_SIZE (LB_MAX_SYMBOL_SIZE + LB_MAX_DEMANGLED_SIZE)

/* Among aliases that look equally public, the higher rank wins. */
enum lb_symbol_rank {
	LB_RANK_LOCAL,
	LB_RANK_WEAK,
	LB_RANK_GLOBAL,
	LB_RANK_LANGUAGE, /* Go's own name for it: always wins, and is left as is */
};

struct lb_symbol {
	uint64_t start;
	uint32_t name;	    /* its position in the name store */
	uint32_t size : 28; /* 0 for a mere label */
	uint32_t rank : 2;
	uint32_t size_is_limit : 1; /* it had no size: it ends at the next symbol, if not before */
	uint32_t is_outermost : 1;  /* no earlier symbol reaches its start */
};

struct lb_symbol_table {
	LB_VECTOR(struct lb_symbol) symbols;
	struct lb_address_index index; /* once it is finished */
	struct lb_name_store names;
	struct lb_map shown; /* finished names, by the symbol's index */
	size_t shown_size;
	bool failed;
};

void lb_symbol_table_add(struct lb_symbol_table *table, struct lb_symbol symbol);
void lb_symbol_table_sort(struct lb_symbol_table *table);
/* Call it after adding and before finding. Fails if anything was lost for want of memory. */
struct lb_error *lb_symbol_table_finish(struct lb_symbol_table *table);

/* The innermost symbol whose extent holds the address, or NULL. */
struct lb_symbol *lb_symbol_table_look_up(const struct lb_symbol_table *table,
					  struct lb_lookup *lookup);
struct lb_symbol *lb_symbol_table_find(const struct lb_symbol_table *table, uint64_t address);
/* A symbol of any size that starts exactly at `address`, or NULL. */
struct lb_symbol *lb_symbol_table_at(const struct lb_symbol_table *table, uint64_t address);
/* The best known of the symbol's aliases, demangled, or NULL. Good until the next call. */
const char *lb_symbol_table_name(struct lb_symbol_table *table, const struct lb_symbol *symbol);
/* The same for a caller that keeps the name itself. */
bool lb_symbol_table_copy_name(const struct lb_symbol_table *table, const struct lb_symbol *symbol,
			       char name[LB_MAX_SHOWN_NAME_SIZE]);

size_t lb_symbol_table_memory(const struct lb_symbol_table *table);
void lb_symbol_table_release(struct lb_symbol_table *table);
