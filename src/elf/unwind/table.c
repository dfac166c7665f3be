#include "elf/unwind/table.h"

#include "binary/unwind/rule_cache.h"
#include "elf/unwind/sections.h"
#include "elf/unwind/uncovered.h"

#define MIN_CACHED_RULES 256
#define MAX_CACHED_RULES 8192

struct lb_unwind_table {
	struct lb_rule_cache cache;
	const struct lb_abi *abi;
	struct lb_cfi eh_frame;
	struct lb_cfi debug_frame;
	void *copied_debug_frame;
	struct lb_uncovered uncovered;
	bool is_go;
};

static const struct lb_abi *abi_of(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	if (header->e_machine == EM_X86_64)
		return lb_abi_of(LB_ARCH_X86_64);
	return header->e_machine == EM_AARCH64 ? lb_abi_of(LB_ARCH_ARM64) : NULL;
}

/* In proportion to the binary, so that a host's many small libraries stay cheap. */
static void limit_cache(struct lb_unwind_table *table)
{
	size_t functions = table->eh_frame.index.count + table->debug_frame.index.count +
			   table->uncovered.bare_code.functions.count;

	table->cache.limit = LB_MAX(MIN_CACHED_RULES, LB_MIN(functions / 2, MAX_CACHED_RULES));
	if (table->is_go)
		table->cache.limit = MAX_CACHED_RULES;
}

static bool load(struct lb_unwind_table *table, struct lb_elf_file *file)
{
	table->abi = abi_of(&file->header);
	table->is_go = lb_elf_find_section(file, ".go.buildinfo") ||
		       lb_elf_find_section(file, ".gopclntab");
	table->debug_frame = (struct lb_cfi){
		.base = lb_lowest_address(file),
		.is_32_bit = !lb_elf_is_64_bit(file),
	};
	table->eh_frame = table->debug_frame;
	table->eh_frame.is_eh_frame = true;

	lb_read_eh_frame(file, &table->eh_frame);
	/* Go's rules leave out the frame pointer, and are wrong wherever it switches stacks. */
	if (!table->is_go)
		lb_read_debug_frame(file, &table->debug_frame);
	return lb_cfi_build_index(&table->eh_frame) && lb_cfi_build_index(&table->debug_frame) &&
	       (!table->abi ||
		lb_uncovered_load(&table->uncovered, file, table->abi, &table->eh_frame));
}

struct lb_error *lb_unwind_table_new(struct lb_elf_file *file, struct lb_unwind_table **result)
{
	LB_OWNED(lb_unwind_table) table = calloc(1, sizeof(*table));

	if (!table || !load(table, file))
		return lb_error_no_memory();
	limit_cache(table);
	*result = LB_STEAL(table);
	return NULL;
}

struct lb_error *lb_unwind_table_add_debug_file(struct lb_unwind_table *table,
						struct lb_elf_file *debug_file)
{
	struct lb_cfi found = {0};

	if (table->is_go || table->debug_frame.size)
		return NULL;
	lb_read_debug_frame(debug_file, &found);
	if (!found.size)
		return NULL;
	table->copied_debug_frame = malloc(found.size);
	if (!table->copied_debug_frame)
		return lb_error_no_memory();
	table->debug_frame.bytes = memcpy(table->copied_debug_frame, found.bytes, found.size);
	table->debug_frame.size = found.size;
	if (!lb_cfi_build_index(&table->debug_frame)) {
		lb_cfi_release(&table->debug_frame);
		return lb_error_no_memory();
	}
	lb_rule_cache_release(&table->cache);
	limit_cache(table);
	return NULL;
}

void lb_unwind_table_free(struct lb_unwind_table *table)
{
	if (!table)
		return;
	lb_rule_cache_release(&table->cache);
	lb_cfi_release(&table->eh_frame);
	lb_cfi_release(&table->debug_frame);
	lb_uncovered_release(&table->uncovered);
	free(table->copied_debug_frame);
	free(table);
}

static size_t cfi_memory(const struct lb_cfi *cfi)
{
	return cfi->size + cfi->index.capacity * sizeof(*cfi->index.items) +
	       lb_address_index_memory(&cfi->shortcut);
}

size_t lb_unwind_table_memory(const struct lb_unwind_table *table)
{
	return sizeof(*table) + cfi_memory(&table->eh_frame) + cfi_memory(&table->debug_frame) +
	       lb_bare_code_memory(&table->uncovered.bare_code) +
	       table->cache.capacity * sizeof(*table->cache.slots);
}

bool lb_unwind_table_find(const struct lb_unwind_table *table, uint64_t address,
			  struct lb_cfi_entry *entry)
{
	return lb_cfi_find(&table->eh_frame, address, entry) ||
	       lb_cfi_find(&table->debug_frame, address, entry);
}

bool lb_unwind_table_find_next(const struct lb_unwind_table *table, uint64_t address,
			       struct lb_cfi_entry *entry)
{
	return lb_cfi_find_next(&table->eh_frame, address, entry);
}

bool lb_unwind_table_function_start(struct lb_unwind_table *table, uint64_t address,
				    uint64_t *start)
{
	struct lb_cfi_entry entry;

	if (!lb_unwind_table_find(table, address, &entry))
		return false;
	*start = entry.start;
	return true;
}

const struct lb_abi *lb_unwind_table_abi(const struct lb_unwind_table *table)
{
	return table->abi;
}

struct lb_rule_cache *lb_unwind_table_cache(struct lb_unwind_table *table)
{
	return &table->cache;
}

const struct lb_uncovered *lb_unwind_table_uncovered(const struct lb_unwind_table *table)
{
	return &table->uncovered;
}

bool lb_unwind_table_reads_text(struct lb_elf_file *file)
{
	return lb_uncovered_reads_text(file);
}
