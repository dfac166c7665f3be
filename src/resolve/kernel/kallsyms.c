/*
 * kallsyms gives no sizes. A function is taken to run up to the next symbol of the same owner, and
 * an owner's last one no further than is safe. Names are stored as "NAME" or "NAME\tMODULE".
 */
#include "resolve/kernel/kallsyms.h"

#include <stdio.h>

#include "base/text.h"
#include "binary/code_ranges.h"
#include "binary/lines.h"
#include "symbols/symbol_table.h"

#define READ_SIZE (32 * LB_KIB)
#define NO_NAME UINT32_MAX

struct lb_kernel_symbols {
	struct lb_symbol_table listed;
	struct lb_code_ranges announced;
	char found[LB_MAX_LINE_SIZE];
};

/* Until the table is measured, each symbol's size holds one of these, or a later number. */
enum owner {
	OWNER_NONE,
	OWNER_KERNEL,
	OWNER_BPF,
	OWNER_FIRST_MODULE,
};

struct parser {
	struct lb_symbol_table *table;
	char module[LB_MAX_LINE_SIZE];
	uint32_t module_count;
};

static uint32_t owner_of(struct parser *parser, const char *module)
{
	if (!module)
		return OWNER_KERNEL;
	if (strcmp(module, "bpf") == 0)
		return OWNER_BPF;
	if (strcmp(module, parser->module) != 0) {
		lb_copy_text(parser->module, sizeof(parser->module), module);
		parser->module_count++;
	}
	return OWNER_FIRST_MODULE + parser->module_count;
}

static bool ends_text(const char *name)
{
	return name[0] == '_' && name[1] == 'e' &&
	       (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0);
}

bool lb_kernel_symbol_is_filler(const char *name)
{
	return name[0] == '$' ||
	       (name[0] == '_' && name[1] == '_' &&
		(lb_starts_with(name + 2, "pfx_") || lb_starts_with(name + 2, "cfi_")));
}

/* "ADDRESS TYPE NAME", and for what was loaded later "\t[MODULE]". */
static void parse_line(void *context, char *line)
{
	struct parser *parser = context;
	struct lb_symbol symbol = {.name = NO_NAME, .size = OWNER_NONE};
	const char *blank = strchr(line, ' ');

	/* Half of the lines, so they are dropped before their addresses are read. */
	if (blank && blank[1] && blank[2] == ' ' && lb_kernel_symbol_is_filler(blank + 3))
		return;
	if (!lb_take_hex_field(&line, &symbol.start) || !symbol.start || !line[0] || line[1] != ' ')
		return;

	char type = line[0], *name = line + 2, *module = strchr(name, '\t');
	bool is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';

	if (module && module[1] != '[')
		module = NULL;
	/* The kernel's own data lies beyond the end of its text, and so bounds nothing. */
	if (!module && !is_code)
		return;
	if (module) {
		module++;
		memmove(module, module + 1, strlen(module));
		module[strcspn(module, "]")] = '\0';
	}
	if (is_code && !ends_text(name)) {
		symbol.name = lb_name_store_add(&parser->table->names, name);
		symbol.size = owner_of(parser, module);
		symbol.rank = type == 'T' ? LB_RANK_GLOBAL : LB_RANK_LOCAL;
	}
	lb_symbol_table_add(parser->table, symbol);
}

static uint64_t plausible_size(struct lb_symbol symbol, struct lb_symbol next)
{
	uint64_t gap = next.start - symbol.start;
	bool next_ends_kernel = symbol.size == OWNER_KERNEL && next.size == OWNER_NONE;

	if (symbol.size == OWNER_NONE)
		return 0;
	if ((next.size == symbol.size || next_ends_kernel) && gap <= LB_MAX_KERNEL_FUNCTION_SIZE)
		return gap;
	/* BPF programs are packed without regard to pages, and newcomers are announced. */
	if (symbol.size == OWNER_BPF)
		return LB_MIN(gap, LB_SMALLEST_PAGE);
	return LB_MIN(gap, LB_SMALLEST_PAGE - symbol.start % LB_SMALLEST_PAGE);
}

/* Turns owners into sizes. Whatever shares its address with the end of the text is a label. */
static void measure(struct lb_symbol_table *table)
{
	struct lb_symbol next = {.start = UINT64_MAX}, current = next;

	lb_symbol_table_sort(table);
	for (size_t end = table->symbols.count, first; end > 0; end = first, next = current) {
		struct lb_symbol *items = table->symbols.items;

		current = items[end - 1];
		for (first = end; first > 0 && items[first - 1].start == current.start; first--)
			if (items[first - 1].size == OWNER_NONE)
				current.size = OWNER_NONE;
		for (size_t i = first; i < end; i++)
			items[i].size = plausible_size(current, next);
	}
}

static struct lb_error *read_list(int kallsyms_fd, bool unpacked, struct lb_kernel_symbols **result)
{
	LB_OWNED(lb_kernel_symbols) symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return lb_error_no_memory();

	struct parser parser = {.table = &symbols->listed};
	struct lb_line_splitter splitter = {.take = parse_line, .context = &parser};
	char bytes[READ_SIZE];
	ssize_t size;

	symbols->listed.names.unpacked = unpacked;
	while ((size = TEMP_FAILURE_RETRY(read(kallsyms_fd, bytes, sizeof(bytes)))) > 0)
		lb_split_lines(&splitter, bytes, size);
	if (size < 0)
		return lb_error_os(errno, "cannot read the kernel's symbols");
	measure(&symbols->listed);
	LB_TRY(lb_symbol_table_finish(&symbols->listed));
	*result = LB_STEAL(symbols);
	return NULL;
}

struct lb_error *lb_kernel_symbols_read(int kallsyms_fd, struct lb_kernel_symbols **symbols)
{
	return read_list(kallsyms_fd, false, symbols);
}

struct lb_error *lb_kernel_symbols_read_unpacked(int kallsyms_fd,
						 struct lb_kernel_symbols **symbols)
{
	return read_list(kallsyms_fd, true, symbols);
}

void lb_kernel_symbols_free(struct lb_kernel_symbols *symbols)
{
	if (!symbols)
		return;
	lb_symbol_table_release(&symbols->listed);
	lb_code_ranges_release(&symbols->announced);
	free(symbols);
}

bool lb_kernel_symbols_find(struct lb_kernel_symbols *symbols, uint64_t address, const char **name,
			    const char **module)
{
	const char *stored = lb_code_ranges_find(&symbols->announced, address);
	const struct lb_symbol *symbol =
		stored ? NULL : lb_symbol_table_find(&symbols->listed, address);

	if (symbol)
		stored = lb_symbol_table_name(&symbols->listed, symbol);
	if (!stored)
		return false;

	char *rest = symbols->found;

	lb_copy_text(symbols->found, sizeof(symbols->found), stored);
	*name = strsep(&rest, "\t");
	*module = rest;
	return true;
}

/* Whatever was listed as covering `address` ends there at the latest. */
static void cut_listed(struct lb_kernel_symbols *symbols, uint64_t address)
{
	struct lb_symbol *symbol;

	while ((symbol = lb_symbol_table_find(&symbols->listed, address)))
		symbol->size = address - symbol->start;
}

void lb_kernel_symbols_add(struct lb_kernel_symbols *symbols, uint64_t start, uint64_t size,
			   const char *name, const char *module)
{
	char stored[LB_MAX_LINE_SIZE];

	snprintf(stored, sizeof(stored), "%s%s%s", name, module ? "\t" : "", module ? module : "");
	cut_listed(symbols, start);
	lb_code_ranges_add(&symbols->announced, start, size, stored);
}

void lb_kernel_symbols_remove(struct lb_kernel_symbols *symbols, uint64_t start)
{
	cut_listed(symbols, start);
	lb_code_ranges_evict(&symbols->announced, start, 1);
}

size_t lb_kernel_symbols_count(const struct lb_kernel_symbols *symbols)
{
	return symbols->listed.symbols.count;
}
