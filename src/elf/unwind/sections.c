#include "elf/unwind/sections.h"

static const GElf_Phdr *first_segment(const struct lb_elf_file *file, uint32_t type)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

uint64_t lb_lowest_address(const struct lb_elf_file *file)
{
	const GElf_Phdr *segment = first_segment(file, PT_LOAD);

	return segment ? segment->p_vaddr : 0;
}

static struct lb_cursor read_bytes(struct lb_elf_file *file, uint64_t offset, uint64_t size)
{
	return lb_elf_keep(file, offset, size <= LB_MAX_UNWIND_SECTION ? size : 0);
}

struct lb_cursor lb_read_loaded(struct lb_elf_file *file, uint64_t address, uint64_t limit)
{
	lb_vector_for_each(segment, &file->segments) {
		uint64_t skipped = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
			return read_bytes(file, segment->p_offset + skipped,
					  LB_MIN(limit, segment->p_filesz - skipped));
	}
	return lb_cursor_over(NULL, 0);
}

/* Without section headers only the start is known. The entries end themselves. */
static struct lb_cursor read_eh_frame_by_segment(struct lb_elf_file *file, uint64_t *address)
{
	const GElf_Phdr *segment = first_segment(file, PT_GNU_EH_FRAME);
	struct lb_cursor header;

	if (!segment)
		return lb_cursor_over(NULL, 0);
	header = lb_read_loaded(file, segment->p_vaddr, 16);
	if (!lb_cfi_read_header(header.next, lb_cursor_left(&header), segment->p_vaddr, address))
		return lb_cursor_over(NULL, 0);
	return lb_read_loaded(file, *address, LB_MAX_UNWIND_SECTION);
}

static void set_bytes(struct lb_cfi *cfi, struct lb_cursor bytes)
{
	cfi->bytes = bytes.next;
	cfi->size = lb_cursor_left(&bytes);
}

void lb_read_eh_frame(struct lb_elf_file *file, struct lb_cfi *cfi)
{
	const struct lb_elf_section *section = lb_elf_find_section(file, ".eh_frame");

	if (!section) {
		set_bytes(cfi, read_eh_frame_by_segment(file, &cfi->address));
		return;
	}
	cfi->address = section->header.sh_addr;
	set_bytes(cfi, read_bytes(file, section->header.sh_offset, section->header.sh_size));
}

void lb_read_debug_frame(struct lb_elf_file *file, struct lb_cfi *cfi)
{
	const struct lb_elf_section *section = lb_elf_find_section(file, ".debug_frame");

	if (section)
		set_bytes(cfi, lb_elf_keep_unpacked(file, section, LB_MAX_UNWIND_SECTION));
}
