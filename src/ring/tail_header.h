/*
 * An overwriting ring with one writer, whose records carry their whole header at the tail:
 *
 *     ... | payload | header | payload | header |
 *                                               ^ head
 *
 * Overwriting destroys the oldest record's start, so there is no place to parse forward from. The
 * newest header, though, always ends at the head, and its size leads to the one before. Records run
 * over the end of the memory and on at its start, so no byte is skipped.
 *
 * The writer never waits, and may die at any instruction. Readers change nothing and trust nothing.
 * The writer is inline and needs only libc, as it runs inside applications.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

struct lb_tail_header {
	uint64_t time;
	uint64_t value;
	uint32_t writer;
	uint32_t cpu;
	uint32_t sequence; /* how many records the ring took before this one */
	uint16_t kind;
	uint16_t size; /* of the whole record; a multiple of 8 */
};

#define LB_TAIL_MAX_RECORD 256
#define LB_TAIL_MAX_PAYLOAD (LB_TAIL_MAX_RECORD - sizeof(struct lb_tail_header))

/* Positions count every byte ever written. All zeroes is an empty ring. */
struct lb_tail_control {
	uint64_t head;	   /* the end of the newest whole record */
	uint64_t reserved; /* the end of the record being written, else the head */
	uint32_t sequence;
	uint32_t unused;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the writer assumes little-endian");

/* `capacity` is a power of two. Writing word by word makes wrapping free, and needs no call. */
static inline void lb_tail_put(uint8_t *data, size_t capacity, uint64_t *position, uint64_t word)
{
	memcpy(data + (*position & (capacity - sizeof(word))), &word, sizeof(word));
	*position += sizeof(word);
}

static inline uint64_t lb_tail_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The bytes after the last whole word, padded with zeroes. There is at least one. */
static inline uint64_t lb_tail_last_word(const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;

	if (size > sizeof(word))
		return lb_tail_word(bytes + size - sizeof(word)) >> (64 - size % 8 * 8);
	while (size)
		word = word << 8 | bytes[--size];
	return word;
}

/* Ignores the size and the sequence in `header`, and pads the payload with zeroes. */
static inline __attribute__((always_inline)) void
lb_tail_write(struct lb_tail_control *control, uint8_t *data, size_t capacity,
	      struct lb_tail_header header, const void *payload, size_t payload_size)
{
	uint64_t size = (payload_size + 7) / 8 * 8 + sizeof(header);
	uint64_t position = control->head, sequence = control->sequence++;

	/* A reader that sees any byte of this record also sees how far it reaches. */
	__atomic_store_n(&control->reserved, position + size, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);

	for (size_t at = 0; at + 8 <= payload_size; at += 8)
		lb_tail_put(data, capacity, &position, lb_tail_word((const uint8_t *)payload + at));
	if (payload_size % 8)
		lb_tail_put(data, capacity, &position, lb_tail_last_word(payload, payload_size));
	lb_tail_put(data, capacity, &position, header.time);
	lb_tail_put(data, capacity, &position, header.value);
	lb_tail_put(data, capacity, &position, header.writer | (uint64_t)header.cpu << 32);
	lb_tail_put(data, capacity, &position, sequence | (uint64_t)header.kind << 32 | size << 48);
	__atomic_store_n(&control->head, position, __ATOMIC_RELEASE);
}

/*
 * A ring as a reader has it. The data is read from a file rather than through a mapping, where
 * touching a hole would allocate memory at the reader's expense.
 */
struct lb_shared_ring {
	const struct lb_tail_control *control;
	int fd;
	uint64_t offset; /* of the data in the file */
	size_t capacity;
};

/* A private copy of a ring's newest bytes, which no writer has torn. */
struct lb_shared_copy {
	const uint8_t *bytes;
	size_t size;	   /* what lb_tail_previous() has not yet taken */
	uint64_t head;	   /* the position of the copy's end */
	size_t bytes_read; /* the work that it took */
	bool complete;	   /* it reaches back to the position that was asked for */
	bool damaged;	   /* it holds something that no writer following the rules would leave */
};

struct lb_shared_record {
	struct lb_tail_header header;
	const uint8_t *payload;
	size_t payload_size; /* with its padding */
};

static inline uint64_t lb_tail_head(const struct lb_shared_ring *ring)
{
	return __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
}

/* Copies what was written after position `since`: the newest `limit` bytes of it at most. */
struct lb_shared_copy lb_tail_read(const struct lb_shared_ring *ring, uint64_t since,
				   uint8_t *buffer, size_t limit);
/* Takes the newest record off the copy. False when no whole one is left. */
bool lb_tail_previous(struct lb_shared_copy *copy, struct lb_shared_record *record);
