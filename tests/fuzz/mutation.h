/*
 * Mutations that know what a file is made of. Flipping a byte of a stored file only spoils a
 * checksum, so these take the file apart, change a part, and seal it again. The result is an
 * ordinary file: a find can be given to lookback as it is.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"

/* `seed` is the state of the random numbers. */
size_t pick(unsigned *seed, size_t count);

static inline bool one_in(unsigned *seed, size_t count)
{
	return pick(seed, count) == 0;
}

/* A value at the edge of some integer type, or near `old`. */
uint64_t awkward_number(unsigned *seed, uint64_t old);

/* Moves no byte, so that the sizes and offsets around the change stay right. */
void mutate_in_place(uint8_t *bytes, size_t size, unsigned *seed);
/* Mostly that; now and then it inserts or removes bytes. */
void mutate_buffer(struct lb_buffer *buffer, unsigned *seed);

/* Appends a changed, uncompressed copy of a chunk (store/codec/chunk.h). */
void put_mutated_chunk(struct lb_buffer *out, struct lb_cursor chunk, unsigned *seed);

/* Ends a custom mutator: `file` replaces the input if there is one and it fits. */
size_t deliver(const struct lb_buffer *file, uint8_t *data, size_t size, size_t max_size);

size_t mutate_snapshot(uint8_t *data, size_t size, size_t max_size, unsigned seed);
/* For files that are full of offsets and sizes, but have no checksum: ELF and perf.data. */
size_t mutate_laid_out(uint8_t *data, size_t size, size_t max_size, unsigned seed);
/* Mostly changes the sections that are named in `favoured`, which ends with NULL. */
size_t mutate_elf(uint8_t *data, size_t size, size_t max_size, const char *const *favoured,
		  unsigned seed);
