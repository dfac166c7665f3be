/*
 * An untrusted ELF file while it is being read. libelf decodes the headers, once their sizes are
 * known to be sane. Contents pass through small windows, so memory does not depend on what a
 * header claims, and a file that shrinks gives a failed read instead of SIGBUS.
 */
#pragma once

#include <gelf.h>

#include "base/collections/vector.h"
#include "base/cursor.h"
#include "base/error.h"
#include "binary/piece.h"

#define LB_ELF_MAX_HEADERS 4096
#define LB_ELF_MAX_SECTION_SIZE (256 * LB_MIB)
#define LB_ELF_WINDOW_SIZE (32 * LB_KIB)

struct lb_elf_section {
	const char *name;
	GElf_Shdr header;
	bool readable; /* its contents are in the file, and within the limit */
};

struct lb_elf_file {
	Elf *elf;
	int fd;		      /* borrowed; -1 for an image in memory */
	const uint8_t *image; /* borrowed */
	uint64_t size;
	GElf_Ehdr header;
	LB_VECTOR(GElf_Phdr) segments;
	LB_VECTOR(struct lb_elf_section) sections;
	int read_error; /* set once bytes that should be there could not be had */
	bool is_optional;
	const char *left_out; /* says what was not read, for being past a limit */
};

struct lb_error *lb_elf_file_open(int fd, struct lb_elf_file **file);
struct lb_error *lb_elf_file_open_image(void *image, size_t size, struct lb_elf_file **file);
/*
 * For a file that the caller can do without, and does not check. NULL where it is unusable or `fd`
 * is -1. A failed read, now or later, goes to lb_notice_failure().
 */
struct lb_elf_file *lb_elf_file_open_optional(int fd);
void lb_elf_file_free(struct lb_elf_file *file);
LB_DEFINE_OWNER(lb_elf_file)

/* What a section claims to hold, if it is compressed in either of the two ways; else its size. */
uint64_t lb_elf_unpacked_size(struct lb_elf_file *file, const struct lb_elf_section *section);

/* Says that bytes of it could not be had. Only the first cause is kept, and 0 is none. */
void lb_elf_file_fail(struct lb_elf_file *file, int cause);
/* An error if the file shrank, the disk failed or memory ran out since it was opened. */
struct lb_error *lb_elf_file_check(const struct lb_elf_file *file);

static inline bool lb_elf_is_64_bit(const struct lb_elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Whatever its size. NULL where the file has no contents for it. */
const struct lb_elf_section *lb_elf_find_section(const struct lb_elf_file *file, const char *name);
/* These give readable sections only, or NULL. */
const struct lb_elf_section *lb_elf_section_named(const struct lb_elf_file *file, const char *name);
const struct lb_elf_section *lb_elf_section_of_type(const struct lb_elf_file *file, uint32_t type);
const struct lb_elf_section *lb_elf_section_at(const struct lb_elf_file *file, size_t index);

bool lb_elf_is_stripped(const struct lb_elf_file *file);

bool lb_elf_read(struct lb_elf_file *file, uint64_t offset, void *bytes, size_t size);
/* These give bytes that last as long as the file. A failure gives none, and sets `read_error`. */
struct lb_cursor lb_elf_keep(struct lb_elf_file *file, uint64_t offset, uint64_t size);
struct lb_cursor lb_elf_keep_unpacked(struct lb_elf_file *file,
				      const struct lb_elf_section *section, uint64_t limit);
/* At most `limit` of the bytes that are loaded from `address` on. */
struct lb_cursor lb_elf_keep_loaded(struct lb_elf_file *file, uint64_t address, uint64_t limit);
/* Where in the file a link-time address is. */
bool lb_elf_offset_of(const struct lb_elf_file *file, uint64_t address, uint64_t *offset);
/* In hex; "" where there is none. */
void lb_elf_build_id(struct lb_elf_file *file, char text[LB_ELF_BUILD_ID_SIZE]);
/*
 * A hash of where the main sections lie, which a binary shares with its debug file. Some build
 * systems stamp one build id on everything, and this tells those apart. 0 without a .text section.
 * Snapshots store it, so it may never change.
 */
uint16_t lb_elf_layout_hash(const struct lb_elf_file *file);

/* A buffered view of a range of the file, for reading it more or less in order. */
struct lb_elf_window {
	struct lb_elf_file *file;
	uint64_t start;
	uint64_t size;
	uint64_t held_from; /* counted from `start` */
	size_t held;
	uint8_t bytes[LB_ELF_WINDOW_SIZE];
};

void lb_elf_window_init(struct lb_elf_window *window, struct lb_elf_file *file, uint64_t start,
			uint64_t size);
/* For the function below: makes the window hold those bytes. */
bool lb_elf_window_move(struct lb_elf_window *window, uint64_t position, size_t size);

/* `size` bytes at `position` in the range, good until the next call; or a failed cursor. */
static inline struct lb_cursor lb_elf_window_at(struct lb_elf_window *window, uint64_t position,
						size_t size)
{
	uint64_t skipped = position - window->held_from;

	if (skipped > window->held || size > window->held - skipped) {
		if (!lb_elf_window_move(window, position, size))
			return (struct lb_cursor){window->bytes, window->bytes, true};
		skipped = 0;
	}
	return (struct lb_cursor){window->bytes + skipped, window->bytes + skipped + size};
}

typedef void lb_elf_consumer(void *context, const void *bytes, size_t size);
/* Hands a range of the file to `consume`, chunk by chunk. */
bool lb_elf_stream(struct lb_elf_file *file, uint64_t start, uint64_t size,
		   lb_elf_consumer *consume, void *context);

static inline uint64_t lb_cursor_word(struct lb_cursor *cursor, bool is_64_bit)
{
	return is_64_bit ? lb_cursor_u64(cursor) : lb_cursor_u32(cursor);
}
