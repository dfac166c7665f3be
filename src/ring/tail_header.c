#include "ring/tail_header.h"

#include "base/io/file.h"

/* Only a reader that loses its CPU is lapped, so trying again nearly always works. */
#define ATTEMPTS 4

static bool read_range(const struct lb_shared_ring *ring, uint64_t start, uint8_t *to, size_t size)
{
	size_t offset = start & (ring->capacity - 1);
	size_t first = LB_MIN(size, ring->capacity - offset);

	return lb_read_all_at(ring->fd, to, first, ring->offset + offset) &&
	       lb_read_all_at(ring->fd, to + first, size - first, ring->offset);
}

/* How many of the bytes before `head` the writer has not yet begun to overwrite. */
static size_t intact_before(const struct lb_shared_ring *ring, uint64_t head)
{
	/* Pairs with the writer's fence: `reserved` covers every byte that the copy saw. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return lb_sub_or_zero(ring->capacity,
			      __atomic_load_n(&ring->control->reserved, __ATOMIC_RELAXED) - head);
}

static struct lb_shared_copy read_once(const struct lb_shared_ring *ring, uint64_t since,
				       uint8_t *buffer, size_t limit, bool *lapped)
{
	struct lb_shared_copy copy = {.bytes = buffer, .head = lb_tail_head(ring)};
	size_t wanted = LB_MIN(copy.head - since, LB_MIN(limit, ring->capacity));

	*lapped = false;
	if (copy.head < since || !read_range(ring, copy.head - wanted, buffer, wanted)) {
		copy.damaged = true;
		return copy;
	}
	copy.bytes_read = wanted;

	size_t intact = intact_before(ring, copy.head);

	copy.size = LB_MIN(wanted, intact);
	copy.bytes += wanted - copy.size;
	copy.complete = copy.size == copy.head - since;
	*lapped = copy.size < wanted / 2;
	return copy;
}

struct lb_shared_copy lb_tail_read(const struct lb_shared_ring *ring, uint64_t since,
				   uint8_t *buffer, size_t limit)
{
	struct lb_shared_copy copy;
	size_t bytes_read = 0;
	bool lapped = true;

	for (int attempt = 0; lapped && attempt < ATTEMPTS; attempt++) {
		copy = read_once(ring, since, buffer, limit, &lapped);
		bytes_read += copy.bytes_read;
	}
	copy.bytes_read = bytes_read;
	return copy;
}

static bool is_valid_size(size_t size)
{
	return size >= sizeof(struct lb_tail_header) && size <= LB_TAIL_MAX_RECORD && size % 8 == 0;
}

bool lb_tail_previous(struct lb_shared_copy *copy, struct lb_shared_record *record)
{
	struct lb_tail_header *header = &record->header;

	if (copy->size >= sizeof(*header)) {
		memcpy(header, copy->bytes + copy->size - sizeof(*header), sizeof(*header));
		if (!is_valid_size(header->size)) {
			copy->damaged = true;
			return false;
		}
		if (header->size <= copy->size) {
			copy->size -= header->size;
			record->payload = copy->bytes + copy->size;
			record->payload_size = header->size - sizeof(*header);
			return true;
		}
	}
	/* Part of a record may be left only where the copy was cut short. */
	copy->damaged |= copy->complete && copy->size;
	return false;
}
