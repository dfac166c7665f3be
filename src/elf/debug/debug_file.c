#include "elf/debug/debug_file.h"

#include <zlib.h>

#include "base/text.h"
#include "elf/elf_file.h"

/* Without a build id the whole file must be read to be believed. */
#define MAX_CHECKSUMMED_SIZE (256 * LB_MIB)

struct wanted {
	struct lb_elf_file *binary;
	struct lb_debug_clues clues;
	uint32_t checksum;
	int found;
};

static void read_debuglink(struct wanted *wanted)
{
	const struct lb_elf_section *section =
		lb_elf_section_named(wanted->binary, ".gnu_debuglink");
	char bytes[sizeof(wanted->clues.link) + sizeof(wanted->checksum)];

	if (!section || section->header.sh_size > sizeof(bytes) ||
	    !lb_elf_read(wanted->binary, section->header.sh_offset, bytes, section->header.sh_size))
		return;

	struct lb_cursor cursor = lb_cursor_over(bytes, section->header.sh_size);
	const char *name = lb_cursor_string(&cursor);

	lb_cursor_take(&cursor, -(strlen(name) + 1) & 3);
	wanted->checksum = lb_cursor_u32(&cursor);
	if (!cursor.failed && !strchr(name, '/'))
		lb_copy_text(wanted->clues.link, sizeof(wanted->clues.link), name);
}

/* `binary` may be NULL. */
static struct wanted wanted_by(struct lb_elf_file *binary)
{
	struct wanted wanted = {.binary = binary};

	if (binary && lb_elf_is_stripped(binary)) {
		lb_elf_build_id(binary, wanted.clues.build_id);
		read_debuglink(&wanted);
	}
	return wanted;
}

static void add_to_checksum(void *checksum, const void *bytes, size_t size)
{
	*(uint32_t *)checksum = crc32(*(uint32_t *)checksum, bytes, size);
}

static bool has_checksum(struct lb_elf_file *file, uint32_t expected)
{
	uint32_t checksum = 0;

	return file->size <= MAX_CHECKSUMMED_SIZE &&
	       lb_elf_stream(file, 0, file->size, add_to_checksum, &checksum) &&
	       checksum == expected;
}

static bool has_same_layout(const struct lb_elf_file *binary, const struct lb_elf_file *candidate)
{
	uint16_t layout = lb_elf_layout_hash(binary);

	return !layout || layout == lb_elf_layout_hash(candidate);
}

static bool belongs(const struct wanted *wanted, int fd)
{
	LB_OWNED(lb_elf_file) candidate = lb_elf_file_open_optional(fd);
	char build_id[LB_ELF_BUILD_ID_SIZE];

	if (!candidate || !lb_elf_section_of_type(candidate, SHT_SYMTAB) ||
	    !has_same_layout(wanted->binary, candidate))
		return false;
	lb_elf_build_id(candidate, build_id);
	if (wanted->clues.build_id[0] && build_id[0])
		return strcmp(build_id, wanted->clues.build_id) == 0;
	return wanted->clues.link[0] && has_checksum(candidate, wanted->checksum);
}

bool lb_is_debug_file_of(int fd, int debug_fd)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);
	struct wanted wanted = {.binary = binary};

	if (binary)
		lb_elf_build_id(binary, wanted.clues.build_id);
	return binary && belongs(&wanted, debug_fd);
}

bool lb_is_linked_debug_file_of(int fd, int debug_fd)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);
	struct wanted wanted = wanted_by(binary);

	return binary && belongs(&wanted, debug_fd);
}

void lb_binary_debug_clues(int fd, struct lb_debug_clues *clues)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);

	*clues = wanted_by(binary).clues;
}

static bool take_if_it_belongs(void *context, int fd)
{
	struct wanted *wanted = context;

	wanted->found = fd;
	if (!belongs(wanted, fd))
		lb_close(&wanted->found);
	return wanted->found >= 0;
}

int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);
	struct wanted wanted = wanted_by(binary);

	return lb_search_debug_files(search, &wanted.clues, take_if_it_belongs, &wanted)
		       ? wanted.found
		       : -1;
}
