/*
 * String tables, kept compressed. A large C++ program has megabytes of names, of which a recording
 * needs a few hundred, so they are packed in small blocks as they are read and unpacked on demand.
 * The first few megabytes stay as they are. All zeroes is an empty store.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/collections/vector.h"

/* Longer names are cut. */
#define LB_MAX_SYMBOL_SIZE 4096
/* What is appended once a store has grown to this size is lost, and reads as "". */
#define LB_NAME_STORE_MAX_MEMORY (32 * LB_MIB)

struct lb_name_block {
	void *packed;
	size_t size;
};

struct lb_name_store {
	LB_VECTOR(struct lb_name_block) blocks;
	size_t packed_size;
	struct lb_buffer tail; /* what does not fill a block yet */
	struct ZSTD_CCtx_s *packer;
	bool full;
	bool unpacked; /* set it first to keep all in `tail`: larger, and much faster */
};

/* The position that the next byte will have. */
uint32_t lb_name_store_end(const struct lb_name_store *store);
/* Says how much is about to be appended, which saves copying it. */
void lb_name_store_expect(struct lb_name_store *store, uint64_t size);
/* Appends NUL-terminated names, in chunks of any size. The signature suits lb_elf_stream(). */
void lb_name_store_append(void *store, const void *bytes, size_t size);
/* Appends one name and gives its position. */
uint32_t lb_name_store_add(struct lb_name_store *store, const char *name);
/* Gives back the memory that only appending needs. */
void lb_name_store_trim(struct lb_name_store *store);
void lb_name_store_get(const struct lb_name_store *store, uint32_t position,
		       char name[LB_MAX_SYMBOL_SIZE]);
size_t lb_name_store_memory(const struct lb_name_store *store);
void lb_name_store_release(struct lb_name_store *store);
