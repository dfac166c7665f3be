#include "binary/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/search.h"

/* Compilers write about 20 bytes. Each function's entry makes us read it again. */
#define MAX_COMMON_SIZE 256

/* A common information entry (CIE). */
struct common {
	uint64_t offset;
	bool valid;
	bool has_augmentation_data;
	bool signal_frame;
	uint8_t address_encoding;
	Dwarf_CIE cie;
};

int64_t lb_cfi_signed(struct lb_cursor *cursor)
{
	size_t before = lb_cursor_left(cursor);
	uint64_t value = lb_cursor_varint(cursor);
	size_t bits = 7 * (before - lb_cursor_left(cursor));

	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

static uint64_t read_number(const struct lb_cfi *cfi, struct lb_cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cfi->is_32_bit ? lb_cursor_u32(cursor) : lb_cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return lb_cursor_varint(cursor);
	case DW_EH_PE_sleb128:
		return lb_cfi_signed(cursor);
	case DW_EH_PE_udata2:
		return lb_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)lb_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return lb_cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)lb_cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return lb_cursor_u64(cursor);
	default:
		lb_cursor_fail(cursor);
		return 0;
	}
}

static uint64_t read_address(const struct lb_cfi *cfi, struct lb_cursor *cursor, uint8_t encoding)
{
	uint64_t here = cfi->address + (cursor->next - (const uint8_t *)cfi->bytes);
	uint64_t value = read_number(cfi, cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0xf0)
		lb_cursor_fail(cursor);
	return value;
}

bool lb_cfi_read_header(const void *bytes, size_t size, uint64_t address, uint64_t *eh_frame)
{
	struct lb_cfi header = {.bytes = bytes, .size = size, .address = address};
	struct lb_cursor cursor = lb_cursor_over(bytes, size);
	uint8_t version = lb_cursor_u8(&cursor), encoding = lb_cursor_u8(&cursor);

	lb_cursor_take(&cursor, 2);
	*eh_frame = read_address(&header, &cursor, encoding);
	return version == 1 && !cursor.failed;
}

/* The bytes of the entry at `offset`, its length field included. 0 at the section's end. */
static uint64_t entry_size(const struct lb_cfi *cfi, uint64_t offset)
{
	struct lb_cursor cursor = lb_cursor_over(cfi->bytes, cfi->size);
	uint64_t length;

	lb_cursor_take(&cursor, offset);
	length = lb_cursor_u32(&cursor);
	if (length == UINT32_MAX)
		length = lb_cursor_u64(&cursor);
	if (!length || !lb_cursor_take(&cursor, length))
		return 0;
	return cfi->size - lb_cursor_left(&cursor) - offset;
}

static bool split_entry(const struct lb_cfi *cfi, uint64_t offset, Dwarf_CFI_Entry *entry)
{
	unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = cfi->is_32_bit ? ELFCLASS32 : ELFCLASS64,
		[EI_DATA] = ELFDATA2LSB,
	};
	Elf_Data data = {.d_buf = (void *)cfi->bytes, .d_size = cfi->size};
	Dwarf_Off next;

	return dwarf_next_cfi(ident, &data, cfi->is_eh_frame, offset, &next, entry) == 0;
}

static bool read_augmentation(const struct lb_cfi *cfi, struct common *common)
{
	const char *letters = common->cie.augmentation;
	struct lb_cursor data;

	if (*letters != 'z')
		return !*letters;
	common->has_augmentation_data = true;
	data = lb_cursor_over(common->cie.augmentation_data, common->cie.augmentation_data_size);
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

static bool read_common(const struct lb_cfi *cfi, uint64_t offset, struct common *common)
{
	Dwarf_CFI_Entry entry;
	uint64_t size;

	if (common->valid && common->offset == offset)
		return true;
	*common = (struct common){.offset = offset};
	size = entry_size(cfi, offset);
	if (!size || size > MAX_COMMON_SIZE || !split_entry(cfi, offset, &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return false;
	common->cie = entry.cie;
	common->valid = entry.cie.initial_instructions <= entry.cie.initial_instructions_end &&
			read_augmentation(cfi, common);
	return common->valid;
}

/* `common` remembers the last CIE, which the next entry nearly always shares. */
static bool read_entry(const struct lb_cfi *cfi, uint64_t offset, struct common *common,
		       struct lb_cfi_entry *entry)
{
	const Dwarf_CIE *cie = &common->cie;
	Dwarf_CFI_Entry raw;
	struct lb_cursor body;

	if (!split_entry(cfi, offset, &raw) || dwarf_cfi_cie_p(&raw) ||
	    raw.fde.start > raw.fde.end || !read_common(cfi, raw.fde.CIE_pointer, common))
		return false;
	body = lb_cursor_over(raw.fde.start, raw.fde.end - raw.fde.start);
	entry->start = read_address(cfi, &body, common->address_encoding);
	entry->end = entry->start + read_number(cfi, &body, common->address_encoding);
	if (common->has_augmentation_data)
		lb_cursor_take(&body, lb_cursor_varint(&body));
	entry->instructions = body;
	entry->initial_instructions =
		lb_cursor_over(cie->initial_instructions,
			       cie->initial_instructions_end - cie->initial_instructions);
	entry->code_alignment = cie->code_alignment_factor;
	entry->data_alignment = cie->data_alignment_factor;
	entry->return_column = cie->return_address_register;
	entry->signal_frame = common->signal_frame;
	return !body.failed && entry->start < entry->end;
}

static int compare_keys(const void *left, const void *right)
{
	const struct lb_cfi_key *a = left, *b = right;

	return LB_COMPARE(a->start, b->start);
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

bool lb_cfi_build_index(struct lb_cfi *cfi)
{
	struct common common = {0};
	struct lb_cfi_entry entry;

	for (uint64_t offset = 0, size; (size = entry_size(cfi, offset)); offset += size) {
		/* Linkers leave the entries of discarded functions at address 0. */
		if (!read_entry(cfi, offset, &common, &entry) || entry.start <= cfi->base ||
		    entry.start - cfi->base > UINT32_MAX)
			continue;
		if (!lb_vector_push(&cfi->index,
				    (struct lb_cfi_key){entry.start - cfi->base, offset}))
			return false;
	}
	lb_vector_sort(&cfi->index, compare_keys);
	trim_index(cfi);
	return true;
}

/* How many entries start at or below `address`. */
static size_t count_up_to(const struct lb_cfi *cfi, uint64_t address)
{
	return LB_COUNT_BEFORE(cfi->index.count, i,
			       cfi->base + cfi->index.items[i].start <= address);
}

static bool read_indexed(const struct lb_cfi *cfi, size_t position, struct lb_cfi_entry *entry)
{
	struct common common = {0};

	return position < cfi->index.count &&
	       read_entry(cfi, cfi->index.items[position].offset, &common, entry);
}

bool lb_cfi_find(const struct lb_cfi *cfi, uint64_t address, struct lb_cfi_entry *entry)
{
	return read_indexed(cfi, count_up_to(cfi, address) - 1, entry) && address < entry->end;
}

bool lb_cfi_find_next(const struct lb_cfi *cfi, uint64_t address, struct lb_cfi_entry *entry)
{
	return read_indexed(cfi, count_up_to(cfi, address), entry);
}

void lb_cfi_release(struct lb_cfi *cfi)
{
	lb_vector_release(&cfi->index);
}
