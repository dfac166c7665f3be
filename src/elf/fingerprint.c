#include "elf/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "base/units.h"
#include "elf/elf_file.h"
#include "elf/unwind/uncovered.h"

#define MAX_HASHED_SIZE (512 * LB_MIB)
/* The unwinder looks at the first instructions, to tell where the entry code ends. */
#define ENTRY_CODE_SIZE 1024

struct hasher {
	XXH3_state_t state;
	struct lb_elf_file *file;
	uint64_t size;
};

static void hash_chunk(void *state, const void *bytes, size_t size)
{
	XXH3_128bits_update(state, bytes, size);
}

static void hash_range(struct hasher *hasher, uint64_t offset, uint64_t size)
{
	size = LB_MIN(size, lb_sub_or_zero(hasher->file->size, offset));
	hasher->size += size;
	if (hasher->size <= MAX_HASHED_SIZE)
		lb_elf_stream(hasher->file, offset, size, hash_chunk, &hasher->state);
}

/* Listing what to leave out, not what to hash, keeps a new source of names safe by default. */
static bool is_bulk(const struct lb_elf_section *section)
{
	const char *name = section->name;

	if (section->header.sh_type != SHT_PROGBITS || lb_ends_with(name, "debug_frame"))
		return false;
	return strcmp(name, ".text") == 0 || strcmp(name, ".rodata") == 0 ||
	       strcmp(name, ".lrodata") == 0 || strcmp(name, ".nv_fatbin") == 0 ||
	       strcmp(name, ".hip_fatbin") == 0 || lb_starts_with(name, ".debug_") ||
	       lb_starts_with(name, ".zdebug_");
}

static bool has_rules_outside_sections(const struct lb_elf_file *file)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_GNU_EH_FRAME)
			return !lb_elf_section_named(file, ".eh_frame");
	return false;
}

static void hash_file(struct hasher *hasher, struct lb_elf_file *file)
{
	bool rules_in_segments = has_rules_outside_sections(file);
	bool rules_in_code = lb_uncovered_reads_text(file);
	uint64_t entry;

	if (lb_elf_offset_of(file, file->header.e_entry, &entry))
		hash_range(hasher, entry, ENTRY_CODE_SIZE);
	hash_chunk(&hasher->state, &file->size, sizeof(file->size));
	hash_chunk(&hasher->state, &file->header, sizeof(file->header));
	lb_vector_for_each(section, &file->sections) {
		hash_chunk(&hasher->state, &section->header, sizeof(section->header));
		if (section->readable &&
		    (!is_bulk(section) ||
		     (rules_in_code && section->header.sh_flags & SHF_EXECINSTR)))
			hash_range(hasher, section->header.sh_offset, section->header.sh_size);
	}
	lb_vector_for_each(segment, &file->segments) {
		hash_chunk(&hasher->state, segment, sizeof(*segment));
		if (segment->p_type == PT_NOTE || (segment->p_type == PT_LOAD && rules_in_segments))
			hash_range(hasher, segment->p_offset, segment->p_filesz);
	}
}

struct lb_error *lb_binary_fingerprint(int fd, struct lb_fingerprint *fingerprint)
{
	LB_OWNED(lb_elf_file) file = NULL;

	LB_TRY(lb_elf_file_open(fd, &file));

	struct hasher hasher = {.file = file};

	XXH3_128bits_reset(&hasher.state);
	hash_file(&hasher, file);
	if (hasher.size > MAX_HASHED_SIZE)
		return lb_error_new("the ELF file has more than %s of tables",
				    lb_format_size(MAX_HASHED_SIZE).text);

	XXH128_hash_t hash = XXH3_128bits_digest(&hasher.state);

	*fingerprint = (struct lb_fingerprint){{hash.low64, hash.high64}};
	return lb_elf_file_check(file);
}
