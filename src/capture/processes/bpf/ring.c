#include "capture/processes/bpf/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

struct lb_error *lb_bpf_ring_map(struct lb_bpf_ring *ring, int fd, size_t size)
{
	size_t page = getpagesize();
	void *ours = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), *theirs = ours;

	*ring = (struct lb_bpf_ring){.size = size};
	if (ours != MAP_FAILED) {
		ring->consumed = ours;
		theirs = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, page);
	}
	if (theirs == MAP_FAILED)
		return lb_error_os(errno, "cannot map the ring for process records");
	ring->produced = theirs;
	return NULL;
}

void lb_bpf_ring_release(struct lb_bpf_ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, getpagesize() + 2 * ring->size);
	lb_vector_release(&ring->unfinished);
}

/* Moves `position` past a record. False, without a visit, if that is still being written. */
static bool show(const struct lb_bpf_ring *ring, uint64_t *position, lb_bpf_ring_visitor *visit,
		 void *context)
{
	const uint8_t *header =
		(const uint8_t *)ring->produced + getpagesize() + (*position & (ring->size - 1));
	uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
	uint32_t size = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);

	*position += BPF_RINGBUF_HDR_SZ + (size + 7ULL) / 8 * 8;
	if (word == size)
		visit(context, header + BPF_RINGBUF_HDR_SZ, size);
	return !(word & BPF_RINGBUF_BUSY_BIT);
}

bool lb_bpf_ring_read(struct lb_bpf_ring *ring, lb_bpf_ring_visitor *visit, void *context)
{
	uint64_t end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
	size_t kept = 0;
	bool whole = true;

	lb_vector_for_each(position, &ring->unfinished)
		if (!show(ring, &(uint64_t){*position}, visit, context))
			ring->unfinished.items[kept++] = *position;
	ring->unfinished.count = kept;
	while (ring->read_to != end) {
		uint64_t position = ring->read_to;

		if (!show(ring, &ring->read_to, visit, context))
			whole &= !!lb_vector_push(&ring->unfinished, position);
	}
	__atomic_store_n(ring->consumed, ring->unfinished.count ? ring->unfinished.items[0] : end,
			 __ATOMIC_SEQ_CST);
	return whole;
}

void lb_bpf_ring_peek(const struct lb_bpf_ring *ring, lb_bpf_ring_visitor *visit, void *context)
{
	uint64_t end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);

	lb_vector_for_each(position, &ring->unfinished)
		show(ring, &(uint64_t){*position}, visit, context);
	for (uint64_t position = ring->read_to; position != end;)
		show(ring, &position, visit, context);
}
