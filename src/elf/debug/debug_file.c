#include "elf/debug/debug_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "base/io/file.h"
#include "base/text.h"
#include "elf/elf_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
/* Without a build id the whole file must be read to be believed. */
#define MAX_CHECKSUMMED_SIZE (256 * LB_MIB)

struct wanted {
	struct lb_elf_file *binary;
	char build_id[LB_ELF_BUILD_ID_SIZE];
	char link[NAME_MAX + 1]; /* "" where there is no debuglink */
	uint32_t checksum;
};

static void read_debuglink(struct wanted *wanted)
{
	const struct lb_elf_section *section =
		lb_elf_section_named(wanted->binary, ".gnu_debuglink");
	char bytes[sizeof(wanted->link) + sizeof(wanted->checksum)];

	if (!section || section->header.sh_size > sizeof(bytes) ||
	    !lb_elf_read(wanted->binary, section->header.sh_offset, bytes, section->header.sh_size))
		return;

	struct lb_cursor cursor = lb_cursor_over(bytes, section->header.sh_size);
	const char *name = lb_cursor_string(&cursor);

	lb_cursor_take(&cursor, -(strlen(name) + 1) & 3);
	wanted->checksum = lb_cursor_u32(&cursor);
	/* The search goes on in the host's root, where a container must not choose the path. */
	if (!cursor.failed && !strchr(name, '/'))
		lb_copy_text(wanted->link, sizeof(wanted->link), name);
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
	if (wanted->build_id[0] && build_id[0])
		return strcmp(build_id, wanted->build_id) == 0;
	return wanted->link[0] && has_checksum(candidate, wanted->checksum);
}

LB_PRINTF(3, 4)
static int try_path(const struct wanted *wanted, int root_fd, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	LB_AUTOCLOSE int fd = length < sizeof(path) ? lb_open_untrusted(root_fd, path) : -1;

	return fd >= 0 && belongs(wanted, fd) ? lb_steal_fd(&fd) : -1;
}

static int search_root(const struct wanted *wanted, int root_fd, const char *path)
{
	static const struct {
		const char *before, *after;
	} places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY "/", ""}};
	int fd = -1;

	/* The link comes first: several programs may have one build id. */
	for (size_t i = 0; fd < 0 && path && wanted->link[0] && i < LB_COUNT(places); i++)
		fd = try_path(wanted, root_fd, "%s%.*s%s%s", places[i].before,
			      (int)(lb_base_name(path) - path), path, places[i].after,
			      wanted->link);
	if (fd < 0 && wanted->build_id[0])
		fd = try_path(wanted, root_fd, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
			      wanted->build_id, wanted->build_id + 2);
	return fd;
}

bool lb_is_debug_file_of(int fd, int debug_fd)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);
	struct wanted wanted = {.binary = binary};

	if (binary)
		lb_elf_build_id(binary, wanted.build_id);
	return binary && belongs(&wanted, debug_fd);
}

int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search)
{
	LB_OWNED(lb_elf_file) binary = lb_elf_file_open_optional(fd);
	struct wanted wanted = {.binary = binary};
	int debug_fd = -1;

	if (!binary || !lb_elf_is_stripped(binary))
		return -1;
	lb_elf_build_id(binary, wanted.build_id);
	read_debuglink(&wanted);
	for (size_t i = 0; debug_fd < 0 && i < search->root_count; i++)
		debug_fd = search_root(&wanted, search->root_fds[i], search->path);
	return debug_fd;
}
