#include "symbols/symbol_table.h"

#include "base/collections/radix_sort.h"
#include "base/collections/search.h"
#include "base/shortage.h"
#include "base/text.h"

/* How far back to look for a function that has other symbols inside it. */
#define MAX_NESTED_SYMBOLS 32
#define MAX_ALIASES 16
#define MAX_SHOWN_SIZE (256 * LB_KIB)

void lb_symbol_table_add(struct lb_symbol_table *table, struct lb_symbol symbol)
{
	if (table->symbols.count < LB_MAX_SYMBOLS && !lb_vector_push(&table->symbols, symbol))
		table->failed = true;
}

/* Searches run backwards, so of the symbols at one address the likeliest come last. */
static int compare_symbols(const void *left, const void *right)
{
	const struct lb_symbol *a = left, *b = right;

	if (a->start != b->start)
		return LB_COMPARE(a->start, b->start);
	if (a->size_is_limit != b->size_is_limit)
		return a->size_is_limit ? -1 : 1;
	return a->rank != b->rank ? a->rank - b->rank : LB_COMPARE(a->name, b->name);
}

static void forget_shown(struct lb_symbol_table *table)
{
	lb_map_for_each(entry, &table->shown)
		free(entry->pointer);
	lb_map_release(&table->shown);
	table->shown_size = 0;
}

/* As kallsyms is. */
static bool is_in_order(const struct lb_symbol *symbols, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (symbols[i - 1].start > symbols[i].start)
			return false;
	return true;
}

/* For putting aliases in order. False once it proves to be more work than that. */
static bool sort_by_insertion(struct lb_symbol *symbols, size_t count)
{
	size_t moves = 0;

	for (size_t i = 1; i < count && moves <= MAX_ALIASES * count; i++) {
		if (symbols[i - 1].start < symbols[i].start)
			continue;

		struct lb_symbol symbol = symbols[i];
		size_t place = i;

		for (; place && compare_symbols(&symbols[place - 1], &symbol) > 0; place--, moves++)
			symbols[place] = symbols[place - 1];
		symbols[place] = symbol;
	}
	return moves <= MAX_ALIASES * count;
}

void lb_symbol_table_sort(struct lb_symbol_table *table)
{
	struct lb_symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;

	forget_shown(table);
	lb_address_index_release(&table->index);

	bool by_address = is_in_order(symbols, count) ||
			  lb_radix_sort(symbols, count, sizeof(*symbols), sizeof(symbols->start));

	if (!by_address || !sort_by_insertion(symbols, count))
		lb_vector_sort(&table->symbols, compare_symbols);
}

static void end_at_next_symbols(struct lb_symbol_table *table)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = table->symbols.count; i-- > 0;) {
		struct lb_symbol *symbol = &table->symbols.items[i];

		if (i + 1 < table->symbols.count && symbol[1].start != symbol->start)
			next = symbol[1].start;
		if (symbol->size_is_limit && symbol->size > next - symbol->start)
			symbol->size = next - symbol->start;
	}
}

static void mark_outermost(struct lb_symbol_table *table)
{
	uint64_t reached = 0;

	lb_vector_for_each(symbol, &table->symbols) {
		uint64_t end = symbol->start + symbol->size;

		symbol->is_outermost = reached <= symbol->start;
		reached = end < symbol->start ? UINT64_MAX : LB_MAX(reached, end);
	}
}

struct lb_error *lb_symbol_table_finish(struct lb_symbol_table *table)
{
	size_t size = table->symbols.count * sizeof(*table->symbols.items);
	struct lb_symbol *fitted = size ? realloc(table->symbols.items, size) : NULL;

	if (fitted) {
		table->symbols.items = fitted;
		table->symbols.capacity = table->symbols.count;
	}
	lb_name_store_trim(&table->names);
	lb_symbol_table_sort(table);
	end_at_next_symbols(table);
	mark_outermost(table);
	lb_address_index_build(&table->index, table->symbols.items, table->symbols.count,
			       sizeof(*table->symbols.items), sizeof(table->symbols.items->start));
	return table->failed ? lb_error_no_memory() : NULL;
}

static size_t count_up_to(const struct lb_symbol_table *table, uint64_t address)
{
	size_t first,
		end = lb_address_index_narrow(&table->index, table->symbols.count, address, &first);

	return first +
	       LB_COUNT_BEFORE(end - first, i, table->symbols.items[first + i].start <= address);
}

struct lb_symbol *lb_symbol_table_look_up(const struct lb_symbol_table *table,
					  struct lb_lookup *lookup)
{
	size_t end = count_up_to(table, lookup->address);
	struct lb_symbol *guess = NULL;

	if (end)
		lb_lookup_reaches(lookup, table->symbols.items[end - 1].start);
	if (end < table->symbols.count)
		lb_lookup_reaches(lookup, table->symbols.items[end].start);
	for (size_t i = end; i-- > lb_sub_or_zero(end, MAX_NESTED_SYMBOLS);) {
		struct lb_symbol *symbol = &table->symbols.items[i];
		bool holds = lb_lookup_within(lookup, symbol->start, symbol->size);

		if (holds && !symbol->size_is_limit)
			return symbol;
		if (holds && !guess)
			guess = symbol;
		if (symbol->is_outermost)
			break;
	}
	return guess;
}

struct lb_symbol *lb_symbol_table_find(const struct lb_symbol_table *table, uint64_t address)
{
	return lb_symbol_table_look_up(table, &(struct lb_lookup){address});
}

struct lb_symbol *lb_symbol_table_at(const struct lb_symbol_table *table, uint64_t address)
{
	size_t end = count_up_to(table, address);

	if (!end || table->symbols.items[end - 1].start != address)
		return NULL;
	return &table->symbols.items[end - 1];
}

/* Lower for the name that people know: `read`, not `__libc_read`; `free`, not `cfree`. */
static uint64_t obscurity(const char *name, enum lb_symbol_rank rank)
{
	static const char *const obsolete[] = {"bcmp",	 "cfree",  "index",  "llseek",
					       "rindex", "strtoq", "strtouq"};
	uint64_t privacy = 1 + strspn(name, "_");
	size_t length = strcspn(name, "@");

	for (size_t i = 0; i < LB_COUNT(obsolete); i++)
		privacy += length == strlen(obsolete[i]) && lb_starts_with(name, obsolete[i]);
	if (rank == LB_RANK_LANGUAGE)
		privacy = 0;
	return privacy << 32 | (uint64_t)(LB_RANK_LANGUAGE - rank) << 16 | length;
}

/* Arm's "$x" and "$d" mark where code and data begin. They are not names. */
static bool is_name(const char *name, const struct lb_symbol *symbol)
{
	return name[0] && (name[0] != '$' || symbol->size);
}

static const struct lb_symbol *choose_alias(const struct lb_symbol_table *table,
					    const struct lb_symbol *symbol, char *best_name)
{
	size_t end = symbol - table->symbols.items + 1;
	const struct lb_symbol *best = NULL;
	char name[LB_MAX_SYMBOL_SIZE];

	for (size_t i = end; i-- > lb_sub_or_zero(end, MAX_ALIASES);) {
		const struct lb_symbol *alias = &table->symbols.items[i];

		if (alias->start != symbol->start)
			break;
		if (alias->size != symbol->size)
			continue;
		lb_name_store_get(&table->names, alias->name, name);
		if (!is_name(name, alias) ||
		    (best && obscurity(name, alias->rank) > obscurity(best_name, best->rank)))
			continue;
		best = alias;
		lb_copy_text(best_name, LB_MAX_SYMBOL_SIZE, name);
	}
	return best;
}

/*
 * Drops a version ("@@GLIBC_2.34") and what LTO adds to tell copies apart, and demangles. "@plt"
 * stays, and so does whatever follows a tab.
 */
static void tidy(const char *name, char *result)
{
	const char *suffix = lb_ends_with(name, "@plt") ? "@plt" : strchrnul(name, '\t');
	char bare[LB_MAX_SYMBOL_SIZE], demangled[LB_MAX_DEMANGLED_SIZE], *copy_number;

	lb_copy_text(bare, 2 + strcspn(name + 1, "@\t"), name);
	copy_number = strstr(bare + 1, ".llvm.");
	if (copy_number)
		*copy_number = '\0';

	const char *stem = lb_demangle(bare, demangled) ? demangled : bare;

	memcpy(stpcpy(result, stem), suffix, strlen(suffix) + 1);
}

bool lb_symbol_table_copy_name(const struct lb_symbol_table *table, const struct lb_symbol *symbol,
			       char name[LB_MAX_SHOWN_NAME_SIZE])
{
	const char *shown = lb_map_get_pointer(&table->shown, symbol - table->symbols.items);
	char stored[LB_MAX_SYMBOL_SIZE];

	if (!shown && !(symbol = choose_alias(table, symbol, stored)))
		return false;
	if (shown || symbol->rank == LB_RANK_LANGUAGE)
		lb_copy_text(name, LB_MAX_SHOWN_NAME_SIZE, shown ?: stored);
	else
		tidy(stored, name);
	return true;
}

const char *lb_symbol_table_name(struct lb_symbol_table *table, const struct lb_symbol *symbol)
{
	uint64_t index = symbol - table->symbols.items;
	char name[LB_MAX_SHOWN_NAME_SIZE];
	char *shown = lb_map_get_pointer(&table->shown, index);

	if (shown || !lb_symbol_table_copy_name(table, symbol, name))
		return shown;
	if (table->shown_size > MAX_SHOWN_SIZE)
		forget_shown(table);
	shown = lb_watched(strdup(name));
	if (!shown || !lb_map_put_pointer(&table->shown, index, shown)) {
		free(shown);
		return NULL;
	}
	table->shown_size += strlen(shown) + 1 + 3 * sizeof(struct lb_map_entry);
	return shown;
}

size_t lb_symbol_table_memory(const struct lb_symbol_table *table)
{
	return table->symbols.capacity * sizeof(*table->symbols.items) +
	       lb_address_index_memory(&table->index) + lb_name_store_memory(&table->names) +
	       table->shown_size;
}

void lb_symbol_table_release(struct lb_symbol_table *table)
{
	forget_shown(table);
	lb_vector_release(&table->symbols);
	lb_address_index_release(&table->index);
	lb_name_store_release(&table->names);
}
