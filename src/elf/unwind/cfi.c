#include "elf/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/collections/radix_sort.h"
#include "base/collections/search.h"
#include "binary/row.h"

/* Compilers write about 20 bytes. Each function's entry may make us read it again. */
#define MAX_COMMON_SIZE 256

static uint64_t read_any_number(const struct lb_cfi *cfi, struct lb_cursor *cursor,
				uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cfi->is_32_bit ? lb_cursor_u32(cursor) : lb_cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return lb_cursor_varint(cursor);
	case DW_EH_PE_sleb128:
		return lb_read_sleb128(cursor);
	case DW_EH_PE_udata2:
		return lb_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)lb_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return lb_cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return lb_cursor_u64(cursor);
	default:
		lb_cursor_fail(cursor);
		return 0;
	}
}

static inline uint64_t read_number(const struct lb_cfi *cfi, struct lb_cursor *cursor,
				   uint8_t encoding)
{
	if ((encoding & 0x0f) == DW_EH_PE_sdata4)
		return (int32_t)lb_cursor_u32(cursor);

	/* A copy, so that the usual case keeps its cursor in registers. */
	struct lb_cursor copy = *cursor;
	uint64_t value = read_any_number(cfi, &copy, encoding);

	*cursor = copy;
	return value;
}

static inline uint64_t read_address(const struct lb_cfi *cfi, struct lb_cursor *cursor,
				    uint8_t encoding)
{
	uint64_t here = cfi->address + (cursor->next - (const uint8_t *)cfi->bytes);
	uint64_t value = read_number(cfi, cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0xf0)
		lb_cursor_fail(cursor);
	return value;
}

bool lb_cfi_read_header(struct lb_cursor header, uint64_t address, uint64_t *eh_frame)
{
	struct lb_cfi section = {.bytes = header.next, .address = address};
	uint8_t version = lb_cursor_u8(&header), encoding = lb_cursor_u8(&header);

	lb_cursor_take(&header, 2);
	*eh_frame = read_address(&section, &header, encoding);
	return version == 1 && !header.failed;
}

/* An entry of either kind, taken apart as far as they are alike. */
struct raw_entry {
	uint64_t size; /* with its length field; 0 at the section's end */
	bool is_common;
	uint64_t common_offset;
	struct lb_cursor body;
};

__attribute__((always_inline)) static inline struct raw_entry split_entry(const struct lb_cfi *cfi,
									  uint64_t offset)
{
	struct lb_cursor cursor = lb_cursor_over(cfi->bytes, cfi->size);

	lb_cursor_take(&cursor, offset);

	uint64_t length = lb_cursor_u32(&cursor);
	bool wide = length == UINT32_MAX;

	if (wide)
		length = lb_cursor_u64(&cursor);

	uint64_t here = cfi->size - lb_cursor_left(&cursor);
	struct lb_cursor body = lb_cursor_split(&cursor, length);
	uint64_t size = length && !body.failed ? here + length - offset : 0;
	uint64_t id = wide ? lb_cursor_u64(&body) : lb_cursor_u32(&body);

	if (cfi->is_eh_frame)
		return (struct raw_entry){size, !id, here - id, body};
	return (struct raw_entry){size, id == (wide ? UINT64_MAX : UINT32_MAX), id, body};
}

static bool read_augmentation(const struct lb_cfi *cfi, const Dwarf_CIE *cie,
			      struct lb_cfi_common *common)
{
	const char *letters = cie->augmentation;
	struct lb_cursor data;

	if (*letters != 'z')
		return !*letters;
	common->has_augmentation_data = true;
	data = lb_cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	while (*++letters) {
		if (*letters == 'R')
			common->address_encoding = lb_cursor_u8(&data);
		else if (*letters == 'S')
			common->signal_frame = true;
		else if (*letters == 'L')
			lb_cursor_u8(&data);
		else if (*letters == 'P')
			read_number(cfi, &data, lb_cursor_u8(&data));
		else if (*letters != 'B' && *letters != 'G') /* arm64: signing key, tagged stack */
			return false;
	}
	return !data.failed;
}

static void read_common(const struct lb_cfi *cfi, uint64_t offset, struct lb_cfi_common *common)
{
	unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = cfi->is_32_bit ? ELFCLASS32 : ELFCLASS64,
		[EI_DATA] = ELFDATA2LSB,
	};
	Elf_Data data = {.d_buf = (void *)cfi->bytes, .d_size = cfi->size};
	uint64_t size = split_entry(cfi, offset).size;
	Dwarf_CFI_Entry entry;
	const Dwarf_CIE *cie = &entry.cie;
	Dwarf_Off next;

	*common = (struct lb_cfi_common){.offset = offset};
	if (!size || size > MAX_COMMON_SIZE ||
	    dwarf_next_cfi(ident, &data, cfi->is_eh_frame, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry) || cie->initial_instructions > cie->initial_instructions_end)
		return;
	common->code_alignment = cie->code_alignment_factor;
	common->data_alignment = cie->data_alignment_factor;
	common->return_column = cie->return_address_register;
	common->instructions =
		lb_cursor_over(cie->initial_instructions,
			       cie->initial_instructions_end - cie->initial_instructions);
	common->valid = read_augmentation(cfi, cie, common);
}

/* `other` holds the last one that was not among the usual. NULL where it is corrupt. */
static inline const struct lb_cfi_common *find_common(const struct lb_cfi *cfi, uint64_t offset,
						      struct lb_cfi_common *other)
{
	for (size_t i = 0; i < LB_COUNT(cfi->usual); i++)
		if (cfi->usual[i].offset == offset && cfi->usual[i].valid)
			return &cfi->usual[i];
	if (!other->valid || other->offset != offset)
		read_common(cfi, offset, other);
	return other->valid ? other : NULL;
}

__attribute__((always_inline)) static inline bool read_entry(const struct lb_cfi *cfi,
							     struct raw_entry raw,
							     struct lb_cfi_common *other,
							     struct lb_cfi_entry *entry)
{
	const struct lb_cfi_common *common = raw.is_common || raw.body.failed
						     ? NULL
						     : find_common(cfi, raw.common_offset, other);

	if (!common)
		return false;
	entry->start = read_address(cfi, &raw.body, common->address_encoding);
	entry->end = entry->start + read_number(cfi, &raw.body, common->address_encoding);
	if (common->has_augmentation_data)
		lb_cursor_take(&raw.body, lb_cursor_varint(&raw.body));
	entry->instructions = raw.body;
	entry->initial_instructions = common->instructions;
	entry->code_alignment = common->code_alignment;
	entry->data_alignment = common->data_alignment;
	entry->return_column = common->return_column;
	entry->signal_frame = common->signal_frame;
	return !raw.body.failed && entry->start < entry->end;
}

static void trim_index(struct lb_cfi *cfi)
{
	void *smaller;

	if (!cfi->index.count)
		return;
	smaller = reallocarray(cfi->index.items, cfi->index.count, sizeof(*cfi->index.items));
	if (smaller) {
		cfi->index.items = smaller;
		cfi->index.capacity = cfi->index.count;
	}
}

/* How nearly every entry of an .eh_frame begins. */
struct plain_entry {
	uint32_t length;
	uint32_t common_distance;
	int32_t start;
	int32_t size;
	uint8_t augmentation_size;
} __attribute__((packed));

static bool is_plain(const struct lb_cfi *cfi, uint64_t common_offset)
{
	for (size_t i = 0; i < LB_COUNT(cfi->usual); i++)
		if (cfi->usual[i].offset == common_offset && cfi->usual[i].valid)
			return cfi->usual[i].address_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
	return false;
}

/* Takes entries from `offset` on while they need no further checks. Gives the offset after them. */
static uint64_t index_plain_entries(struct lb_cfi *cfi, uint64_t offset)
{
	struct plain_entry entry;

	for (; cfi->is_eh_frame && cfi->size - offset >= sizeof(entry) &&
	       cfi->index.count < cfi->index.capacity;
	     offset += sizeof(entry.length) + entry.length) {
		memcpy(&entry, (const char *)cfi->bytes + offset, sizeof(entry));

		uint64_t end = offset + sizeof(entry.length) + entry.length;
		uint64_t start =
			cfi->address + offset + offsetof(struct plain_entry, start) + entry.start;

		if (end > cfi->size || entry.augmentation_size >= 0x80 ||
		    offset + sizeof(entry) + entry.augmentation_size > end ||
		    !entry.common_distance ||
		    !is_plain(cfi, offset + sizeof(entry.length) - entry.common_distance) ||
		    start + entry.size <= start || start <= cfi->base ||
		    start - cfi->base > UINT32_MAX)
			break;
		cfi->index.items[cfi->index.count++] =
			(struct lb_cfi_key){start - cfi->base, offset};
	}
	return offset;
}

bool lb_cfi_index(struct lb_cfi *cfi, struct lb_cursor section)
{
	struct lb_cfi_common other = {0};
	struct lb_cfi_entry entry;
	struct raw_entry raw;
	size_t commons = 0;

	cfi->bytes = section.next;
	cfi->size = lb_cursor_left(&section);
	for (uint64_t offset = 0; (raw = split_entry(cfi, offset)).size;
	     offset = index_plain_entries(cfi, offset + raw.size)) {
		if (raw.is_common && commons < LB_COUNT(cfi->usual))
			read_common(cfi, offset, &cfi->usual[commons++]);
		/* Linkers leave the entries of discarded functions at address 0. */
		if (!read_entry(cfi, raw, &other, &entry) || entry.start <= cfi->base ||
		    entry.start - cfi->base > UINT32_MAX)
			continue;
		if (!lb_vector_push(&cfi->index,
				    (struct lb_cfi_key){entry.start - cfi->base, offset}))
			return false;
	}
	trim_index(cfi);

	struct lb_cfi_key *keys = cfi->index.items;

	if (!lb_radix_sort(keys, cfi->index.count, sizeof(*keys), sizeof(keys->start)))
		return false;
	lb_address_index_build(&cfi->shortcut, keys, cfi->index.count, sizeof(*keys),
			       sizeof(keys->start));
	return true;
}

/* How many entries start at or below `address`. */
static size_t count_up_to(const struct lb_cfi *cfi, uint64_t address)
{
	if (address < cfi->base)
		return 0;
	address -= cfi->base;

	size_t first,
		end = lb_address_index_narrow(&cfi->shortcut, cfi->index.count, address, &first);

	return first +
	       LB_COUNT_BEFORE(end - first, i, cfi->index.items[first + i].start <= address);
}

static bool read_indexed(const struct lb_cfi *cfi, size_t position, struct lb_cfi_entry *entry)
{
	struct lb_cfi_common other = {0};

	return position < cfi->index.count &&
	       read_entry(cfi, split_entry(cfi, cfi->index.items[position].offset), &other, entry);
}

bool lb_cfi_find(const struct lb_cfi *cfi, struct lb_lookup *lookup, struct lb_cfi_entry *entry)
{
	size_t count = count_up_to(cfi, lookup->address);

	if (count < cfi->index.count)
		lb_lookup_reaches(lookup, cfi->base + cfi->index.items[count].start);
	return read_indexed(cfi, count - 1, entry) &&
	       lb_lookup_within(lookup, entry->start, entry->end - entry->start);
}

bool lb_cfi_find_next(const struct lb_cfi *cfi, uint64_t address, struct lb_cfi_entry *entry)
{
	return read_indexed(cfi, count_up_to(cfi, address), entry);
}

void lb_cfi_release(struct lb_cfi *cfi)
{
	lb_vector_release(&cfi->index);
	lb_address_index_release(&cfi->shortcut);
}
