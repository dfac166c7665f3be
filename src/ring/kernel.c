#include "ring/kernel.h"

#include "base/prefetch.h"

#define HEADER_SIZE 8
#define SIZE_OFFSET 6
#define FIRST_FIELDS 32
#define MOST_PREFETCHED 64 /* records of a ring */

/*
 * The head moves only when the outermost writer finishes, so a writer and the interrupts nested in
 * it may already be overwriting this many records beyond it. Two gave no torn record in 346,125
 * reads; the third is for an NMI on top of both.
 */
#define UNPUBLISHED_RECORDS 3

/* Acquire: the records up to this head are visible to the loads that follow. */
static uint64_t load_head(const struct lb_kernel_ring *ring)
{
	return __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
}

/* 0 unless the header at `position` is one that a writer could have written. */
static size_t size_at(const struct lb_kernel_ring *ring, uint64_t position)
{
	const void *field = ring->data + ((position + SIZE_OFFSET) & (ring->size - 1));
	size_t size = __atomic_load_n((const uint16_t *)field, __ATOMIC_RELAXED);

	return size >= HEADER_SIZE && size % HEADER_SIZE == 0 && size <= ring->size ? size : 0;
}

/* The bytes at `position`, in one piece. */
static const void *view(const struct lb_kernel_ring *ring, struct lb_ring_reader *reader,
			uint64_t position, size_t size)
{
	size_t offset = position & (ring->size - 1);
	size_t before_end = ring->size - offset;

	if (size <= before_end)
		return ring->data + offset;
	memcpy(reader->joined, ring->data + offset, before_end);
	memcpy((uint8_t *)reader->joined + before_end, ring->data, size - before_end);
	return reader->joined;
}

/* Whether everything from the head up to `end` was still intact when we last read from it. */
static bool out_of_reach(const struct lb_kernel_ring *ring, uint64_t end)
{
	/* As in a seqlock: our reads of the data must complete before this read of the head. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);

	size_t unpublished = (ring->has_one_writer ? 1 : UNPUBLISHED_RECORDS) * ring->max_record;

	return end - load_head(ring) + unpublished <= ring->size;
}

/*
 * Sizes lead only from newer records to older ones, so collect them first. One may be garbage, but
 * only where the writer has been, and it has then been at all older records too.
 */
static uint64_t collect_sizes(const struct lb_kernel_ring *ring, struct lb_ring_reader *reader,
			      uint64_t head)
{
	uint64_t limit = LB_MIN(ring->read_to - head, ring->size);
	uint64_t length = 0;

	reader->sizes.count = 0;
	while (length < limit) {
		size_t size = size_at(ring, head + length);
		size_t available = LB_MIN(limit - length, LB_RING_MAX_RECORD);

		if (!size && reader->measure)
			size = reader->measure(reader, view(ring, reader, head + length, available),
					       available);
		if (!size || length + size > limit || !lb_vector_push(&reader->sizes, size))
			break;
		length += size;
	}
	return length;
}

/* Each size leads to the next, so only those of different rings can miss the cache together. */
void lb_rings_prefetch_backward(const struct lb_kernel_ring *const *rings, size_t count)
{
	uint64_t positions[LB_PREFETCHED_RINGS];

	for (size_t i = 0; i < count; i++)
		positions[i] = load_head(rings[i]);
	for (size_t step = 0, going = count; going && step < MOST_PREFETCHED; step++) {
		going = 0;
		for (size_t i = 0; i < count; i++) {
			const struct lb_kernel_ring *ring = rings[i];
			size_t size = (int64_t)(ring->read_to - positions[i]) > 0
					      ? size_at(ring, positions[i])
					      : 0;

			positions[i] += size;
			going += !!size;
			lb_prefetch(ring->data + (positions[i] & (ring->size - 1)), LB_CACHE_LINE);
			lb_prefetch(ring->data + ((positions[i] + FIRST_FIELDS) & (ring->size - 1)),
				    LB_CACHE_LINE);
		}
	}
}

bool lb_ring_copy_left_record(const struct lb_kernel_ring *ring, uint64_t position, size_t size,
			      void *copy)
{
	size_t offset = position & (ring->size - 1);
	size_t first = LB_MIN(size, ring->size - offset);

	memcpy(copy, ring->data + offset, first);
	memcpy((uint8_t *)copy + first, ring->data, size - first);
	return out_of_reach(ring, position + size);
}

struct lb_ring_harvest lb_ring_read_backward(struct lb_kernel_ring *ring,
					     struct lb_ring_reader *reader)
{
	struct lb_ring_harvest harvest = {0};
	uint64_t head = load_head(ring);
	uint64_t end = head + collect_sizes(ring, reader, head);

	/* Oldest first: those are the ones that the writer reaches next. */
	for (size_t i = reader->sizes.count; i--; end -= reader->sizes.items[i]) {
		size_t size = reader->sizes.items[i];

		if (!out_of_reach(ring, end))
			continue;

		const void *bytes = view(ring, reader, end - size, size);

		reader->at_newest = !i;
		reader->position = end - size;
		if (reader->can_wait && reader->can_wait(reader, bytes, size)) {
			harvest.stopped = out_of_reach(ring, end);
			if (harvest.stopped)
				break;
			continue;
		}
		reader->record(reader, bytes, size);

		bool whole = out_of_reach(ring, end);

		reader->verdict(reader, whole);
		harvest.records += whole;
		harvest.bytes += whole ? size : 0;
	}
	harvest.lost_bytes = ring->read_to - end - harvest.bytes;
	ring->read_to = end;
	return harvest;
}

uint64_t lb_ring_unread_backward(const struct lb_kernel_ring *ring)
{
	return ring->read_to - load_head(ring);
}

/* False if a header made no sense. */
static bool show_forward(const struct lb_kernel_ring *ring, struct lb_ring_reader *reader,
			 uint64_t head)
{
	size_t size;

	for (uint64_t position = ring->read_to; position != head; position += size) {
		size = size_at(ring, position);
		if (!size || size > head - position)
			return false;
		reader->record(reader, view(ring, reader, position, size), size);
	}
	return true;
}

void lb_ring_peek_forward(const struct lb_kernel_ring *ring, struct lb_ring_reader *reader)
{
	show_forward(ring, reader, load_head(ring));
}

bool lb_ring_read_forward(struct lb_kernel_ring *ring, struct lb_ring_reader *reader)
{
	uint64_t start = ring->read_to;
	uint64_t head = load_head(ring);

	if (head == start)
		return true;

	bool sound = show_forward(ring, reader, head);

	ring->read_to = head;
	/* A full barrier: we are done with the data before the writer may reuse it. */
	__atomic_store_n(ring->tail, head, __ATOMIC_SEQ_CST);

	/* The kernel's own notice of a loss would come only with its next record. */
	return sound && load_head(ring) - start + ring->max_record < ring->size;
}

void lb_ring_reader_release(struct lb_ring_reader *reader)
{
	lb_vector_release(&reader->sizes);
}
