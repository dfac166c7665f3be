#include "elf/unwind/table.h"

static const struct lb_abi *abi_of(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	if (header->e_machine == EM_X86_64)
		return lb_abi_of(LB_ARCH_X86_64);
	return header->e_machine == EM_AARCH64 ? lb_abi_of(LB_ARCH_ARM64) : NULL;
}

static const GElf_Phdr *first_segment(const struct lb_elf_file *file, uint32_t type)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

static struct lb_cursor read_eh_frame(struct lb_elf_file *file, uint64_t *address)
{
	const struct lb_elf_section *section = lb_elf_find_section(file, ".eh_frame");
	const GElf_Phdr *segment = first_segment(file, PT_GNU_EH_FRAME);

	if (section) {
		uint64_t size = section->header.sh_size;

		*address = section->header.sh_addr;
		return lb_elf_keep(file, section->header.sh_offset,
				   size <= LB_MAX_UNWIND_SECTION ? size : 0);
	}
	/* Without section headers only the start is known. The entries end themselves. */
	if (segment && lb_cfi_read_header(lb_elf_keep_loaded(file, segment->p_vaddr, 16),
					  segment->p_vaddr, address))
		return lb_elf_keep_loaded(file, *address, LB_MAX_UNWIND_SECTION);
	return lb_cursor_over(NULL, 0);
}

/* Go's leaves out the frame pointer, and is wrong wherever Go switches stacks. */
static struct lb_cursor read_debug_frame(const struct lb_unwind_table *table,
					 struct lb_elf_file *file)
{
	const struct lb_elf_section *section = lb_elf_find_section(file, ".debug_frame");

	return section && !table->is_go ? lb_elf_keep_unpacked(file, section, LB_MAX_UNWIND_SECTION)
					: lb_cursor_over(NULL, 0);
}

struct lb_error *lb_unwind_table_load(struct lb_unwind_table *table, struct lb_elf_file *file)
{
	const GElf_Phdr *lowest = first_segment(file, PT_LOAD);
	const struct lb_abi *abi = abi_of(&file->header);

	table->is_go = lb_elf_find_section(file, ".go.buildinfo") ||
		       lb_elf_find_section(file, ".gopclntab");
	table->eh_frame = table->debug_frame = (struct lb_cfi){
		.base = lowest ? lowest->p_vaddr : 0,
		.is_32_bit = !lb_elf_is_64_bit(file),
	};
	table->eh_frame.is_eh_frame = true;
	if (!lb_cfi_index(&table->eh_frame, read_eh_frame(file, &table->eh_frame.address)) ||
	    !lb_cfi_index(&table->debug_frame, read_debug_frame(table, file)) ||
	    (abi && !lb_uncovered_load(&table->uncovered, file, abi, &table->eh_frame)))
		return lb_error_no_memory();
	return NULL;
}

struct lb_error *lb_unwind_table_add_debug_file(struct lb_unwind_table *table,
						struct lb_elf_file *debug_file)
{
	if (table->debug_frame.size)
		return NULL;

	struct lb_cursor found = read_debug_frame(table, debug_file);
	size_t size = lb_cursor_left(&found);

	if (!size)
		return NULL;

	void *copy = table->copied_debug_frame = malloc(size);

	if (!copy || !lb_cfi_index(&table->debug_frame,
				   lb_cursor_over(memcpy(copy, found.next, size), size)))
		return lb_error_no_memory();
	return NULL;
}

static size_t cfi_memory(const struct lb_cfi *cfi)
{
	return cfi->size + cfi->index.capacity * sizeof(*cfi->index.items) +
	       lb_address_index_memory(&cfi->shortcut);
}

size_t lb_unwind_table_memory(const struct lb_unwind_table *table)
{
	return cfi_memory(&table->eh_frame) + cfi_memory(&table->debug_frame) +
	       lb_bare_code_memory(&table->uncovered.bare_code);
}

void lb_unwind_table_release(struct lb_unwind_table *table)
{
	lb_cfi_release(&table->eh_frame);
	lb_cfi_release(&table->debug_frame);
	lb_bare_code_release(&table->uncovered.bare_code);
	free(table->copied_debug_frame);
}
