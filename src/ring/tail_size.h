/*
 * A ring of fixed size, in memory or in part of a file, that overwrites its oldest records.
 *
 * Overwriting leaves no boundary at the old end to start reading from. So each record carries its
 * size at its tail, and a reader starts at the newest end and walks back:
 *
 *     size (4) | contents | checksum (8) | position (4) | size (4)
 *
 * A position counts all the bytes that were ever appended. The checksum is seeded with it, so that
 * neither a torn record nor a whole one from an earlier lap can pass for a current one.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"
#include "base/io/write_behind.h"

#define LB_TAIL_RECORD_OVERHEAD 20

struct lb_tail_ring {
	uint64_t capacity;
	uint64_t salt; /* tells its records from those of any other ring */
	uint64_t head; /* the position at which the newest record ends */
	/* In a file, set these two and zero the rest. Mapped, a disk's fault is SIGBUS. */
	int fd;
	uint64_t offset;
	struct lb_write_behind *writer; /* optional: that file's */
	uint8_t *memory;
};

/* The functions that can fail set errno. */

/* Puts the ring in memory, whose pages cost nothing until they are written. */
bool lb_tail_ring_map(struct lb_tail_ring *ring);
/* Says that the records before `position` will not be read again, and gives back their memory. */
void lb_tail_ring_discard(struct lb_tail_ring *ring, uint64_t position);
void lb_tail_ring_release(struct lb_tail_ring *ring);

/* Empties `record` and leaves room for its head. Append the contents to it. */
void lb_tail_record_begin(struct lb_buffer *record);
/* The bytes of the ring that the record will take. */
size_t lb_tail_record_size(const struct lb_buffer *record);
/* After a failure the head has not moved, but what the record would have replaced may be gone. */
bool lb_tail_ring_append(struct lb_tail_ring *ring, struct lb_buffer *record);

/* A stretch of a ring, copied out so that the ring can go on. */
struct lb_tail_copy {
	uint8_t *bytes;
	uint64_t start;
	uint64_t end;
	uint64_t salt;
};

/* At most `capacity` bytes. What the file will not give is left as it was. */
void lb_tail_ring_read(const struct lb_tail_ring *ring, uint64_t start, uint64_t end,
		       uint8_t *bytes);
/* At most `capacity` bytes. Bytes that the file will not give are left as zeroes. */
bool lb_tail_ring_copy(const struct lb_tail_ring *ring, uint64_t start, uint64_t end,
		       struct lb_tail_copy *copy);
void lb_tail_copy_release(struct lb_tail_copy *copy);

struct lb_tail_record {
	uint64_t start;
	uint64_t end;
	struct lb_cursor contents;
};

struct lb_tail_walk {
	const struct lb_tail_copy *copy;
	uint64_t position;
	uint64_t budget; /* bytes that it will still checksum in vain */
};

struct lb_tail_walk lb_tail_walk_from_newest(const struct lb_tail_copy *copy);
/* Gives the next older record that is whole. Where it stepped over damage, the ends do not meet. */
bool lb_tail_walk_back(struct lb_tail_walk *walk, struct lb_tail_record *record);
