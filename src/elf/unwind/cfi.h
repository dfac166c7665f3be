/*
 * Call frame information: the entries of an .eh_frame or .debug_frame section, found by address.
 *
 * libdw takes the common entries apart, but we run their instructions. libdw's own interpreter
 * allocates whatever an instruction asks for, keeps every entry that it has seen, and reaches
 * .debug_frame only by loading all of a file's DWARF. A container's files cannot be given that.
 */
#pragma once

#include <libelf.h>

#include "base/collections/vector.h"
#include "base/cursor.h"
#include "symbols/address_index.h"
#include "symbols/lookup.h"

struct lb_cfi_key {
	uint32_t start;	 /* the function's address, less the section's `base` */
	uint32_t offset; /* of its entry */
};

/* A common information entry (CIE): what the entries of many functions share. */
struct lb_cfi_common {
	uint64_t offset;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	struct lb_cursor instructions;
	bool valid;
	bool has_augmentation_data;
	bool signal_frame;
	uint8_t address_encoding;
};

/* Fill in the first part, and zero the rest. */
struct lb_cfi {
	uint64_t address; /* of the section */
	uint64_t base;	  /* the binary's lowest address */
	bool is_eh_frame;
	bool is_32_bit;

	const void *bytes;
	size_t size;
	LB_VECTOR(struct lb_cfi_key) index;
	struct lb_address_index shortcut;
	struct lb_cfi_common usual[4]; /* the first ones; linkers leave no more than that */
};

/* One function's entry, together with what it shares with others. */
struct lb_cfi_entry {
	uint64_t start;
	uint64_t end;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	bool signal_frame;
	struct lb_cursor initial_instructions;
	struct lb_cursor instructions;
};

/* Borrows the section's bytes. Leaves out the entries that are corrupt. False without memory. */
bool lb_cfi_index(struct lb_cfi *cfi, struct lb_cursor section);
/* The entry that covers the address. */
bool lb_cfi_find(const struct lb_cfi *cfi, struct lb_lookup *lookup, struct lb_cfi_entry *entry);
/* The first entry that starts above `address`. */
bool lb_cfi_find_next(const struct lb_cfi *cfi, uint64_t address, struct lb_cfi_entry *entry);
void lb_cfi_release(struct lb_cfi *cfi);

/* The address of .eh_frame, from the start of the .eh_frame_hdr that lies at `address`. */
bool lb_cfi_read_header(struct lb_cursor header, uint64_t address, uint64_t *eh_frame);
