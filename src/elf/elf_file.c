#include "elf/elf_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

#define MAX_SECTION_NAMES_SIZE LB_MIB
#define MAX_NOTES_SIZE 4096

static bool holds(uint64_t total, uint64_t offset, uint64_t size)
{
	return offset <= total && size <= total - offset;
}

void lb_elf_file_fail(struct lb_elf_file *file, int cause)
{
	if (file->read_error || !cause)
		return;
	file->read_error = cause;
	if (file->is_optional)
		lb_notice_failure(cause);
}

bool lb_elf_read(struct lb_elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (!holds(file->size, offset, size) || file->read_error)
		return false;
	if (file->image)
		memcpy(bytes, file->image + offset, size);
	else if (!lb_read_all_at(file->fd, bytes, size, offset))
		lb_elf_file_fail(file, errno);
	return !file->read_error;
}

/*
 * libelf answers a failed read or allocation as it does a corrupt or missing part. Only errno tells
 * them apart, and only right after the call. This gives the call's result, which is 0 for a
 * failure.
 */
#define LIBELF(file, call)                                                                         \
	({                                                                                         \
		errno = 0;                                                                         \
		__auto_type answer = (call);                                                       \
		if (!answer)                                                                       \
			lb_elf_file_fail(file, errno);                                             \
		answer;                                                                            \
	})

static struct lb_cursor cursor_over_data(const Elf_Data *data)
{
	return data && data->d_buf ? lb_cursor_over(data->d_buf, data->d_size)
				   : lb_cursor_over(NULL, 0);
}

struct lb_cursor lb_elf_keep(struct lb_elf_file *file, uint64_t offset, uint64_t size)
{
	if (!size || !holds(file->size, offset, size))
		return lb_cursor_over(NULL, 0);

	Elf_Data *data = LIBELF(file, elf_getdata_rawchunk(file->elf, offset, size, ELF_T_BYTE));

	if (!data)
		lb_elf_file_fail(file, ENODATA);
	return cursor_over_data(data);
}

static const GElf_Phdr *segment_at(const struct lb_elf_file *file, uint64_t address)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

struct lb_cursor lb_elf_keep_loaded(struct lb_elf_file *file, uint64_t address, uint64_t limit)
{
	const GElf_Phdr *segment = segment_at(file, address);
	uint64_t skipped = segment ? address - segment->p_vaddr : 0;

	return segment ? lb_elf_keep(file, segment->p_offset + skipped,
				     LB_MIN(limit, segment->p_filesz - skipped))
		       : lb_cursor_over(NULL, 0);
}

/* The size comes from the very bytes that libelf inflates: the file may change between reads. */
static bool unpack(struct lb_elf_file *file, Elf_Scn *section, uint64_t limit)
{
	GElf_Chdr header;

	return LIBELF(file, gelf_getchdr(section, &header)) && header.ch_size <= limit &&
	       LIBELF(file, elf_compress(section, 0, 0) >= 0);
}

struct lb_cursor lb_elf_keep_unpacked(struct lb_elf_file *file,
				      const struct lb_elf_section *section, uint64_t limit)
{
	Elf_Scn *theirs = elf_getscn(file->elf, section - file->sections.items);

	if (section->header.sh_size > limit ||
	    (section->header.sh_flags & SHF_COMPRESSED && !unpack(file, theirs, limit)))
		return lb_cursor_over(NULL, 0);
	return cursor_over_data(LIBELF(file, elf_getdata(theirs, NULL)));
}

struct lb_error *lb_elf_file_check(const struct lb_elf_file *file)
{
	if (file->read_error == ENOMEM)
		return lb_error_no_memory();
	if (file->read_error == ENODATA)
		return lb_error_new("the file shrank while it was being read");
	return file->read_error ? lb_error_os(file->read_error, "cannot read the file") : NULL;
}

/* libelf allocates for as many headers as a file claims, so look at the claims first. */
static struct lb_error *check_header(struct lb_elf_file *file)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!lb_elf_read(file, 0, &header, sizeof(header)) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return lb_elf_file_check(file) ?: lb_error_new("not an ELF file");
	if (header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return lb_error_new("not a little-endian ELF file");

	bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	unsigned segments = wide ? header.wide.e_phnum : header.narrow.e_phnum;
	unsigned sections = wide ? header.wide.e_shnum : header.narrow.e_shnum;
	bool count_overflows = !sections && (wide ? header.wide.e_shoff : header.narrow.e_shoff);

	if (segments > LB_ELF_MAX_HEADERS || sections > LB_ELF_MAX_HEADERS || count_overflows)
		return lb_error_new("the ELF file has more than %d segments or sections",
				    LB_ELF_MAX_HEADERS);
	return NULL;
}

static struct lb_error *load_segments(struct lb_elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0;
	     i < file->header.e_phnum && LIBELF(file, gelf_getphdr(file->elf, i, &segment)); i++)
		if (!lb_vector_push(&file->segments, segment))
			return lb_error_no_memory();
	return NULL;
}

static bool get_section_header(struct lb_elf_file *file, size_t index, GElf_Shdr *header)
{
	return LIBELF(file, gelf_getshdr(elf_getscn(file->elf, index), header));
}

static struct lb_error *load_sections(struct lb_elf_file *file)
{
	size_t names = file->header.e_shstrndx;
	GElf_Shdr header;

	/* libelf would read this table whole, and inflate it to whatever size it asks for. */
	if (names == SHN_XINDEX ||
	    (get_section_header(file, names, &header) &&
	     (header.sh_size > MAX_SECTION_NAMES_SIZE || header.sh_flags & SHF_COMPRESSED)))
		return lb_error_new("corrupt ELF section names at offset %" PRIu64,
				    file->header.e_shoff + names * file->header.e_shentsize);
	for (size_t i = 0; i < file->header.e_shnum; i++) {
		if (!get_section_header(file, i, &header))
			break;

		const char *name = LIBELF(file, elf_strptr(file->elf, names, header.sh_name));
		struct lb_elf_section section = {
			.name = name ? name : "",
			.header = header,
			.readable = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL &&
				    header.sh_size <= LB_ELF_MAX_SECTION_SIZE &&
				    holds(file->size, header.sh_offset, header.sh_size),
		};

		if (!lb_vector_push(&file->sections, section))
			return lb_error_no_memory();
	}
	return NULL;
}

static struct lb_error *open_file(int fd, void *image, uint64_t size, struct lb_elf_file **result)
{
	LB_OWNED(lb_elf_file) file = calloc(1, sizeof(*file));

	if (!file)
		return lb_error_no_memory();
	*file = (struct lb_elf_file){.fd = fd, .image = image, .size = size};
	LB_TRY(check_header(file));
	elf_version(EV_CURRENT);
	file->elf = LIBELF(file, image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL));
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return lb_elf_file_check(file)
			       ?: lb_error_new("corrupt ELF header at offset 0: %s",
					       elf_errmsg(-1));
	LB_TRY(load_segments(file));
	LB_TRY(load_sections(file));
	LB_TRY(lb_elf_file_check(file));
	*result = LB_STEAL(file);
	return NULL;
}

struct lb_error *lb_elf_file_open(int fd, struct lb_elf_file **file)
{
	struct stat status;

	/* A parser process has no fstat(), and is given only regular files. */
	if (fstat(fd, &status) == 0) {
		if (!S_ISREG(status.st_mode))
			return lb_error_new("not a regular file");
	} else if (errno != ENOSYS || (status.st_size = lseek(fd, 0, SEEK_END)) < 0) {
		return lb_error_os(errno, "cannot examine the file");
	}
	return open_file(fd, NULL, status.st_size, file);
}

struct lb_elf_file *lb_elf_file_open_optional(int fd)
{
	struct lb_elf_file *file = NULL;
	LB_OWNED(lb_error) error = fd < 0 ? NULL : lb_elf_file_open(fd, &file);

	if (error && error->os_error)
		lb_notice_failure(error->os_error);
	if (file)
		file->is_optional = true;
	return file;
}

struct lb_error *lb_elf_file_open_image(void *image, size_t size, struct lb_elf_file **file)
{
	return open_file(-1, image, size, file);
}

void lb_elf_file_free(struct lb_elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	lb_vector_release(&file->segments);
	lb_vector_release(&file->sections);
	free(file);
}

const struct lb_elf_section *lb_elf_find_section(const struct lb_elf_file *file, const char *name)
{
	lb_vector_for_each(section, &file->sections)
		if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct lb_elf_section *lb_elf_section_named(const struct lb_elf_file *file, const char *name)
{
	lb_vector_for_each(section, &file->sections)
		if (section->readable && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct lb_elf_section *lb_elf_section_of_type(const struct lb_elf_file *file, uint32_t type)
{
	lb_vector_for_each(section, &file->sections)
		if (section->readable && section->header.sh_type == type)
			return section;
	return NULL;
}

const struct lb_elf_section *lb_elf_section_at(const struct lb_elf_file *file, size_t index)
{
	if (index >= file->sections.count || !file->sections.items[index].readable)
		return NULL;
	return &file->sections.items[index];
}

/* A whole .symtab repeats .dynsym, so a smaller one has been partly stripped. */
bool lb_elf_is_stripped(const struct lb_elf_file *file)
{
	const struct lb_elf_section *all = lb_elf_section_of_type(file, SHT_SYMTAB);
	const struct lb_elf_section *exported = lb_elf_section_of_type(file, SHT_DYNSYM);

	return !all || (exported && exported->header.sh_size > all->header.sh_size);
}

uint64_t lb_elf_unpacked_size(struct lb_elf_file *file, const struct lb_elf_section *section)
{
	uint64_t offset = section->header.sh_offset;
	Elf64_Chdr wide;
	Elf32_Chdr narrow;
	struct __attribute__((packed)) {
		char magic[4];
		uint64_t big_endian_size;
	} gnu;

	if (section->header.sh_flags & SHF_COMPRESSED && lb_elf_is_64_bit(file))
		return lb_elf_read(file, offset, &wide, sizeof(wide)) ? wide.ch_size : 0;
	if (section->header.sh_flags & SHF_COMPRESSED)
		return lb_elf_read(file, offset, &narrow, sizeof(narrow)) ? narrow.ch_size : 0;
	if (lb_starts_with(section->name, ".z") && lb_elf_read(file, offset, &gnu, sizeof(gnu)) &&
	    memcmp(gnu.magic, "ZLIB", sizeof(gnu.magic)) == 0)
		return be64toh(gnu.big_endian_size);
	return section->header.sh_size;
}

bool lb_elf_offset_of(const struct lb_elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_at(file, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

static bool find_build_id(struct lb_elf_file *file, uint64_t offset, uint64_t size, char *text)
{
	uint8_t bytes[MAX_NOTES_SIZE];
	struct lb_cursor notes = lb_cursor_over(bytes, LB_MIN(size, sizeof(bytes)));

	if (!lb_elf_read(file, offset, bytes, lb_cursor_left(&notes)))
		return false;
	while (lb_cursor_left(&notes)) {
		uint64_t name_size = lb_cursor_u32(&notes), id_size = lb_cursor_u32(&notes);
		uint32_t type = lb_cursor_u32(&notes);
		const char *name = lb_cursor_take(&notes, (name_size + 3) & ~3UL);
		const uint8_t *id = lb_cursor_take(&notes, id_size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0 &&
		    2 * id_size < LB_ELF_BUILD_ID_SIZE) {
			for (size_t i = 0; i < id_size; i++)
				snprintf(text + 2 * i, 3, "%02x", id[i]);
			return true;
		}
		lb_cursor_take(&notes, -id_size & 3);
	}
	return false;
}

void lb_elf_build_id(struct lb_elf_file *file, char text[LB_ELF_BUILD_ID_SIZE])
{
	text[0] = '\0';
	/* Sections first: a debug file's segments describe the binary, not the debug file. */
	lb_vector_for_each(section, &file->sections)
		if (section->header.sh_type == SHT_NOTE &&
		    find_build_id(file, section->header.sh_offset, section->header.sh_size, text))
			return;
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE &&
		    find_build_id(file, segment->p_offset, segment->p_filesz, text))
			return;
}

uint16_t lb_elf_layout_hash(const struct lb_elf_file *file)
{
	/* Neither strip nor patchelf touches these. */
	static const char *const names[] = {".text", ".rodata", ".data", ".bss"};
	uint64_t extents[LB_COUNT(names)][2] = {0};

	lb_vector_for_each(section, &file->sections)
		for (size_t i = 0; i < LB_COUNT(names); i++)
			if (section->header.sh_size && strcmp(section->name, names[i]) == 0) {
				extents[i][0] = section->header.sh_addr;
				extents[i][1] = section->header.sh_size;
			}
	return extents[0][1] ? XXH3_64bits(extents, sizeof(extents)) % UINT16_MAX + 1 : 0;
}

void lb_elf_window_init(struct lb_elf_window *window, struct lb_elf_file *file, uint64_t start,
			uint64_t size)
{
	window->file = file;
	window->start = start;
	window->size = holds(file->size, start, size) ? size : 0;
	window->held_from = 0;
	window->held = 0;
}

bool lb_elf_window_move(struct lb_elf_window *window, uint64_t position, size_t size)
{
	if (!holds(window->size, position, size) || size > sizeof(window->bytes))
		return false;

	size_t most = LB_MIN(sizeof(window->bytes), window->size - position);
	bool moved = lb_elf_read(window->file, window->start + position, window->bytes, most);

	window->held_from = position;
	window->held = moved ? most : 0;
	return moved;
}

bool lb_elf_stream(struct lb_elf_file *file, uint64_t start, uint64_t size,
		   lb_elf_consumer *consume, void *context)
{
	uint8_t chunk[LB_ELF_WINDOW_SIZE];

	if (!holds(file->size, start, size))
		return false;
	for (uint64_t done = 0; done < size; done += sizeof(chunk)) {
		size_t step = LB_MIN(sizeof(chunk), size - done);

		if (!lb_elf_read(file, start + done, chunk, step))
			return false;
		consume(context, chunk, step);
	}
	return true;
}
