/*
 * Puts records from many rings into one order of time. A sample means what it meant when it was
 * taken only if every earlier fork, exec and mmap has been applied, and no later one.
 *
 * The queue holds stack bytes, so its memory is kept out of swap where that is allowed, and out of
 * core dumps.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

/* Gets a queued item back when its time has come. It must not queue anything itself. */
typedef struct lb_error *lb_queue_handler(void *context, const void *item, size_t size);

struct lb_queue {
	LB_VECTOR(struct lb_queue_entry) entries;
	uint8_t *space;
	size_t capacity;
	size_t used;
	uint64_t position; /* the time of the item in hand; between drains, the last horizon */
	size_t touched;	   /* the most that was used since memory was last given back */
	size_t calm_drains;
	size_t next; /* during a drain, the entry after the one in hand */
};

struct lb_queue_entry {
	uint64_t time;
	uint32_t offset;
	uint32_t size;
	lb_queue_handler *handler;
	void *context;
};

/* `capacity`, under 4 GiB, is address space: only what is used costs memory. */
struct lb_error *lb_queue_init(struct lb_queue *queue, size_t capacity);
void lb_queue_release(struct lb_queue *queue);

/* Room for the next item, aligned to 8 bytes; NULL if the queue is full. */
void *lb_queue_reserve(struct lb_queue *queue, size_t size);
/* Queues the first `size` bytes of what was last reserved. Equal times keep their order. */
void lb_queue_commit(struct lb_queue *queue, uint64_t time, size_t size, lb_queue_handler *handler,
		     void *context);
/* Both steps at once. False if the queue is full. */
bool lb_queue_push(struct lb_queue *queue, uint64_t time, const void *item, size_t size,
		   lb_queue_handler *handler, void *context);

/* Gives back the memory that its present items do not need. Not during a drain. */
void lb_queue_shrink(struct lb_queue *queue);

/* Handles every item up to `horizon`, even after a failure, and gives the first error. */
struct lb_error *lb_queue_drain(struct lb_queue *queue, uint64_t horizon);
