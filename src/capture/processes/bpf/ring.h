/*
 * Reads a BPF ring buffer. libbpf's reader stops at a record that is still being written, whose
 * writer may have lost its CPU; but samples depend on the records behind it. This one steps over
 * such a record, and comes back to it. It can also look without taking.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

struct lb_bpf_ring {
	uint64_t *consumed;
	const uint64_t *produced; /* the data follows on the next page, twice over */
	size_t size;
	uint64_t read_to;
	LB_VECTOR(uint64_t) unfinished; /* positions before that, oldest first */
};

typedef void lb_bpf_ring_visitor(void *context, const void *record, size_t size);

struct lb_error *lb_bpf_ring_map(struct lb_bpf_ring *ring, int fd, size_t size);
void lb_bpf_ring_release(struct lb_bpf_ring *ring);

/* False, for lack of memory, if a record has been passed over for good. */
bool lb_bpf_ring_read(struct lb_bpf_ring *ring, lb_bpf_ring_visitor *visit, void *context);
/* Shows what the next read would, and leaves it there. */
void lb_bpf_ring_peek(const struct lb_bpf_ring *ring, lb_bpf_ring_visitor *visit, void *context);
