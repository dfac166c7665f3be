#include "binary/unwind/sections.h"

#define MAX_SEGMENTS 256

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, header)
					   ? elf_strptr(elf, names, header->sh_name)
					   : NULL;

		if (name && strcmp(name, wanted) == 0 && header->sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}

bool lb_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	return find_section(elf, name, header);
}

/* The next segment of a type, from *index on. */
static bool next_segment(Elf *elf, uint32_t type, int *index, GElf_Phdr *segment)
{
	while (*index < MAX_SEGMENTS && gelf_getphdr(elf, (*index)++, segment))
		if (segment->p_type == type)
			return true;
	return false;
}

uint64_t lb_lowest_address(Elf *elf)
{
	GElf_Phdr segment;
	int index = 0;

	return next_segment(elf, PT_LOAD, &index, &segment) ? segment.p_vaddr : 0;
}

static struct lb_cursor read_bytes(Elf *elf, uint64_t offset, uint64_t size)
{
	Elf_Data *data = NULL;

	if (size && size <= LB_MAX_UNWIND_SECTION && offset <= INT64_MAX)
		data = elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_BYTE);
	return data ? lb_cursor_over(data->d_buf, data->d_size) : lb_cursor_over(NULL, 0);
}

struct lb_cursor lb_read_loaded(Elf *elf, uint64_t address, uint64_t limit)
{
	GElf_Phdr segment;

	for (int index = 0; next_segment(elf, PT_LOAD, &index, &segment);) {
		uint64_t skipped = address - segment.p_vaddr;

		if (skipped < segment.p_filesz)
			return read_bytes(elf, segment.p_offset + skipped,
					  LB_MIN(limit, segment.p_filesz - skipped));
	}
	return lb_cursor_over(NULL, 0);
}

/* Without section headers only the start is known. The entries end themselves. */
static struct lb_cursor read_eh_frame_by_segment(Elf *elf, uint64_t *address)
{
	GElf_Phdr segment;
	struct lb_cursor header;
	int index = 0;

	if (!next_segment(elf, PT_GNU_EH_FRAME, &index, &segment))
		return lb_cursor_over(NULL, 0);
	header = lb_read_loaded(elf, segment.p_vaddr, 16);
	if (!lb_cfi_read_header(header.next, lb_cursor_left(&header), segment.p_vaddr, address))
		return lb_cursor_over(NULL, 0);
	return lb_read_loaded(elf, *address, LB_MAX_UNWIND_SECTION);
}

void lb_read_eh_frame(Elf *elf, struct lb_cfi *cfi)
{
	struct lb_cursor bytes;
	GElf_Shdr header;

	if (find_section(elf, ".eh_frame", &header)) {
		cfi->address = header.sh_addr;
		bytes = read_bytes(elf, header.sh_offset, header.sh_size);
	} else {
		bytes = read_eh_frame_by_segment(elf, &cfi->address);
	}
	cfi->bytes = bytes.next;
	cfi->size = lb_cursor_left(&bytes);
}

static bool decompress(Elf_Scn *section)
{
	GElf_Chdr header;

	return gelf_getchdr(section, &header) && header.ch_size <= LB_MAX_UNWIND_SECTION &&
	       elf_compress(section, 0, 0) >= 0;
}

void lb_read_debug_frame(Elf *elf, struct lb_cfi *cfi)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(elf, ".debug_frame", &header);
	Elf_Data *data;

	if (!section || header.sh_size > LB_MAX_UNWIND_SECTION ||
	    (header.sh_flags & SHF_COMPRESSED && !decompress(section)))
		return;
	data = elf_getdata(section, NULL);
	if (data && data->d_buf) {
		cfi->bytes = data->d_buf;
		cfi->size = data->d_size;
	}
}
