#include "elf/relocations.h"

#define CHUNK 512 /* relocations */

void lb_elf_visit_relocations(struct lb_elf_file *file, uint64_t lowest, uint64_t highest,
			      lb_relocation_visitor *visit, void *context)
{
	/* Shared by all sections, which may describe the same bytes over and over. */
	uint64_t budget = lb_elf_is_64_bit(file) ? LB_ELF_MAX_SECTION_SIZE : 0;
	GElf_Rela chunk[CHUNK];

	for (size_t section = file->sections.count; section-- > 0;) {
		const GElf_Shdr *header = &file->sections.items[section].header;

		if (header->sh_type != SHT_RELA || !(header->sh_flags & SHF_ALLOC) ||
		    !file->sections.items[section].readable || header->sh_size > budget)
			continue;
		budget -= header->sh_size;
		for (size_t left = header->sh_size / sizeof(*chunk); left;) {
			size_t count = LB_MIN(left, CHUNK);

			left -= count;
			if (!lb_elf_read(file, header->sh_offset + left * sizeof(*chunk), chunk,
					 count * sizeof(*chunk)))
				return;
			while (count--)
				if (chunk[count].r_offset >= lowest &&
				    chunk[count].r_offset <= highest &&
				    !visit(context, &chunk[count]))
					return;
		}
	}
}
