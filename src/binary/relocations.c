#include "binary/relocations.h"

void lb_elf_visit_relocations(struct lb_elf_file *file, uint64_t lowest, uint64_t highest,
			      lb_relocation_visitor *visit, void *context)
{
	/* Shared by all sections, which may describe the same bytes over and over. */
	uint64_t budget = lb_elf_is_64_bit(file) ? LB_ELF_MAX_SECTION_SIZE : 0;
	struct lb_elf_window window;

	lb_vector_for_each(section, &file->sections) {
		const GElf_Shdr *header = &section->header;

		if (header->sh_type != SHT_RELA || !(header->sh_flags & SHF_ALLOC) ||
		    header->sh_size > budget)
			continue;
		budget -= header->sh_size;
		lb_elf_window_init(&window, file, header->sh_offset, header->sh_size);
		for (uint64_t position = 0;; position += sizeof(GElf_Rela)) {
			struct lb_cursor cursor =
				lb_elf_window_at(&window, position, sizeof(GElf_Rela));
			GElf_Rela relocation;

			relocation.r_offset = lb_cursor_u64(&cursor);
			relocation.r_info = lb_cursor_u64(&cursor);
			relocation.r_addend = lb_cursor_u64(&cursor);
			if (cursor.failed)
				break;
			if (relocation.r_offset >= lowest && relocation.r_offset <= highest)
				visit(context, &relocation);
		}
	}
}
