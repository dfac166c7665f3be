/*
 * Reading, done in a process of its own. The keys never wait for it, a read that is no longer
 * wanted can be ended at once, and neither its memory nor its failure outlasts it.
 */
#pragma once

#include <sys/types.h>

#include "base/collections/buffer.h"
#include "base/error.h"

struct lb_worker {
	pid_t pid; /* 0 while none is at work */
	uint64_t started;
	uint64_t cpu_time;    /* of the last that was collected */
	int output, messages; /* files in memory, which were its standard output and error */
};

#define LB_NO_WORKER ((struct lb_worker){.output = -1, .messages = -1})

typedef struct lb_error *lb_work(void *context);

/* Ends any earlier work. The child sees the caller's memory as it is now. */
struct lb_error *lb_worker_start(struct lb_worker *worker, lb_work *work, void *context);
/* True, once, when it has ended. Its warnings or its error are added to `messages`, a line each. */
bool lb_worker_collect(struct lb_worker *worker, bool *succeeded, struct lb_buffer *messages);
void lb_worker_release(struct lb_worker *worker);
