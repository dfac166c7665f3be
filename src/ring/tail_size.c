#include "ring/tail_size.h"

#include <sys/mman.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/io/file.h"

#define HEAD_SIZE sizeof(uint32_t)

struct tail {
	uint64_t checksum;
	uint32_t position; /* of the record's start: the low half */
	uint32_t size;	   /* of the whole record */
};

_Static_assert(HEAD_SIZE + sizeof(struct tail) == LB_TAIL_RECORD_OVERHEAD, "see the header");

static uint64_t checksum(const uint8_t *record, size_t size, uint64_t salt, uint64_t position)
{
	return XXH3_64bits_withSeed(record, size - sizeof(struct tail), salt + position);
}

/* How many of `size` bytes at `position` lie before the end of the ring's space. */
static size_t before_wrap(const struct lb_tail_ring *ring, uint64_t position, size_t size)
{
	return LB_MIN(size, ring->capacity - position % ring->capacity);
}

bool lb_tail_ring_map(struct lb_tail_ring *ring)
{
	void *memory = mmap(NULL, ring->capacity, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	/* Or a ring's first byte could cost two megabytes. */
	madvise(memory, ring->capacity, MADV_NOHUGEPAGE);
	ring->memory = memory;
	return true;
}

static void drop_whole_pages(struct lb_tail_ring *ring, uint64_t from, uint64_t size)
{
	uint64_t page = getpagesize();
	uint64_t first = (from + page - 1) / page * page, end = (from + size) / page * page;

	if (first < end)
		madvise(ring->memory + first, end - first, MADV_DONTNEED);
}

/* All but the live records is free, and the free space begins at the head. */
void lb_tail_ring_discard(struct lb_tail_ring *ring, uint64_t position)
{
	uint64_t free_size = lb_sub_or_zero(ring->capacity, ring->head - position);
	size_t first_part = before_wrap(ring, ring->head, free_size);

	if (!ring->memory)
		return;
	drop_whole_pages(ring, ring->head % ring->capacity, first_part);
	drop_whole_pages(ring, 0, free_size - first_part);
}

void lb_tail_ring_release(struct lb_tail_ring *ring)
{
	if (ring->memory)
		munmap(ring->memory, ring->capacity);
	ring->memory = NULL;
}

void lb_tail_record_begin(struct lb_buffer *record)
{
	lb_buffer_clear(record);
	lb_buffer_put(record, &(uint32_t){0}, HEAD_SIZE);
}

size_t lb_tail_record_size(const struct lb_buffer *record)
{
	return record->size + sizeof(struct tail);
}

static bool write_at(struct lb_tail_ring *ring, const uint8_t *bytes, size_t size, uint64_t place)
{
	if (ring->writer)
		return lb_write_behind_put(ring->writer, bytes, size, ring->offset + place);
	if (!ring->memory)
		return lb_write_all_at(ring->fd, bytes, size, ring->offset + place);
	memcpy(ring->memory + place, bytes, size);
	return true;
}

bool lb_tail_ring_append(struct lb_tail_ring *ring, struct lb_buffer *record)
{
	size_t size = lb_tail_record_size(record);
	size_t first_part = before_wrap(ring, ring->head, size);
	struct tail tail = {.position = ring->head, .size = size};
	uint8_t *tail_bytes = lb_buffer_reserve(record, sizeof(tail));

	if (!tail_bytes || size > LB_MIN(ring->capacity, UINT32_MAX)) {
		errno = tail_bytes ? EMSGSIZE : ENOMEM;
		return false;
	}
	memcpy(record->bytes, &tail.size, HEAD_SIZE);
	tail.checksum = checksum(record->bytes, size, ring->salt, ring->head);
	memcpy(tail_bytes, &tail, sizeof(tail));
	if (!write_at(ring, record->bytes, first_part, ring->head % ring->capacity) ||
	    !write_at(ring, record->bytes + first_part, size - first_part, 0))
		return false;
	ring->head += size;
	return true;
}

static void read_at(const struct lb_tail_ring *ring, uint8_t *bytes, size_t size, uint64_t place)
{
	if (ring->memory)
		memcpy(bytes, ring->memory + place, size);
	else if (ring->writer)
		lb_write_behind_read(ring->writer, bytes, size, ring->offset + place);
	else
		lb_read_all_at(ring->fd, bytes, size, ring->offset + place);
}

void lb_tail_ring_read(const struct lb_tail_ring *ring, uint64_t start, uint64_t end,
		       uint8_t *bytes)
{
	size_t size = end - start, first_part = before_wrap(ring, start, size);

	read_at(ring, bytes, first_part, start % ring->capacity);
	read_at(ring, bytes + first_part, size - first_part, 0);
}

bool lb_tail_ring_copy(const struct lb_tail_ring *ring, uint64_t start, uint64_t end,
		       struct lb_tail_copy *copy)
{
	if (start > end || end - start > ring->capacity) {
		errno = EINVAL;
		return false;
	}
	*copy = (struct lb_tail_copy){calloc(end - start + 1, 1), start, end, ring->salt};
	if (!copy->bytes)
		return false;
	lb_tail_ring_read(ring, start, end, copy->bytes);
	return true;
}

void lb_tail_copy_release(struct lb_tail_copy *copy)
{
	free(copy->bytes);
	*copy = (struct lb_tail_copy){0};
}

/* Torn records cannot overlap, so only a forged ring can use up this budget. */
struct lb_tail_walk lb_tail_walk_from_newest(const struct lb_tail_copy *copy)
{
	return (struct lb_tail_walk){copy, copy->end, 2 * (copy->end - copy->start)};
}

static bool record_ends_here(struct lb_tail_walk *walk, struct lb_tail_record *record)
{
	const struct lb_tail_copy *copy = walk->copy;
	uint64_t available = walk->position - copy->start;
	struct tail tail;

	memcpy(&tail, copy->bytes + available - sizeof(tail), sizeof(tail));

	uint64_t start = walk->position - tail.size;

	if (tail.size < LB_TAIL_RECORD_OVERHEAD || tail.size > available ||
	    tail.position != (uint32_t)start)
		return false;

	const uint8_t *bytes = copy->bytes + available - tail.size;

	if (tail.checksum != checksum(bytes, tail.size, copy->salt, start)) {
		walk->budget = lb_sub_or_zero(walk->budget, tail.size);
		return false;
	}
	*record = (struct lb_tail_record){
		start, walk->position,
		lb_cursor_over(bytes + HEAD_SIZE, tail.size - LB_TAIL_RECORD_OVERHEAD)};
	return true;
}

bool lb_tail_walk_back(struct lb_tail_walk *walk, struct lb_tail_record *record)
{
	for (; walk->budget && walk->position - walk->copy->start >= LB_TAIL_RECORD_OVERHEAD;
	     walk->position--) {
		if (record_ends_here(walk, record)) {
			walk->position = record->start;
			return true;
		}
	}
	return false;
}
