#include "sources/waits/stack_reader.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/background_job.h"
#include "base/clock.h"

#define BATCH 64
#define TIMEOUT LB_SECOND
#define MAX_STUCK 16
#define MAX_STUCK_PER_CALL 2

struct batch {
	atomic_size_t done; /* the owner may look at that many while the background job goes on */
	size_t count, stack_size;
	_Atomic pid_t *stuck; /* its place in the table below, once it has been left behind */
	struct lb_stack_target targets[BATCH];
	size_t sizes[BATCH];
	uint8_t stacks[];
};

struct reader {
	struct lb_background_job *job;
	struct batch *batch;
};

/* The processes that hold up a batch, which outlives its caller. They are not tried again. */
static _Atomic pid_t stuck_on[MAX_STUCK];

/* A pid of 0 finds a free place. */
static _Atomic pid_t *find_stuck(pid_t pid)
{
	for (size_t i = 0; i < MAX_STUCK; i++)
		if (stuck_on[i] == pid)
			return &stuck_on[i];
	return NULL;
}

static size_t batch_bytes(size_t stack_size)
{
	return sizeof(struct batch) + BATCH * stack_size;
}

static void free_batch(void *job)
{
	struct batch *batch = job;

	if (batch->stuck)
		*batch->stuck = 0;
	munmap(batch, batch_bytes(batch->stack_size));
}

static void read_batch(void *job)
{
	struct batch *batch = job;

	for (size_t i = 0; i < batch->count; i++) {
		const struct lb_stack_target *target = &batch->targets[i];
		struct iovec here = {batch->stacks + i * batch->stack_size, batch->stack_size};
		struct iovec there = {(void *)target->sp, batch->stack_size};
		/* It stops at the end of the stack. */
		ssize_t size =
			target->sp ? process_vm_readv(target->tid, &here, 1, &there, 1, 0) : 0;

		batch->sizes[i] = LB_MAX(size, 0);
		batch->done = i + 1;
	}
}

static struct lb_error *open_reader(struct reader *reader, size_t stack_size)
{
	struct batch *batch = mmap(NULL, batch_bytes(stack_size), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (batch == MAP_FAILED)
		return lb_error_no_memory();
	/* Stacks hold secrets. */
	madvise(batch, batch_bytes(stack_size), MADV_DONTDUMP);
	batch->stack_size = stack_size;
	reader->batch = batch;
	return lb_background_job_new(read_batch, free_batch, batch, &reader->job);
}

static void close_reader(struct reader *reader)
{
	lb_background_job_free(LB_STEAL(reader->job));
}

static void fill_batch(struct batch *batch, const struct lb_stack_target *targets, size_t count)
{
	batch->done = 0;
	batch->count = LB_MIN(count, BATCH);
	for (size_t i = 0; i < batch->count; i++)
		batch->targets[i] =
			find_stuck(targets[i].pid) ? (struct lb_stack_target){0} : targets[i];
}

static void leave_behind(struct reader *reader, pid_t pid)
{
	reader->batch->stuck = find_stuck(0);
	*reader->batch->stuck = pid;
	close_reader(reader);
}

struct lb_error *lb_read_stacks(const struct lb_stack_target *targets, size_t count,
				size_t stack_size, lb_stack_visitor *visit, void *context)
{
	LB_CLEANUP(close_reader) struct reader reader = {0};
	unsigned times_stuck = 0;
	size_t next = 0;

	while (next < count && times_stuck < MAX_STUCK_PER_CALL && find_stuck(0)) {
		if (!reader.job)
			LB_TRY(open_reader(&reader, stack_size));
		fill_batch(reader.batch, targets + next, count - next);
		LB_TRY(lb_background_job_start(reader.job));

		bool finished = lb_background_job_collect(reader.job, lb_now() + TIMEOUT);
		const struct batch *batch = reader.batch;

		for (size_t i = 0, done = batch->done; i < done; i++)
			LB_TRY(visit(context, next++, batch->stacks + i * stack_size,
				     batch->sizes[i]));
		if (!finished && next < count) {
			leave_behind(&reader, targets[next].pid);
			times_stuck++;
		}
	}
	bool gave_up = times_stuck || next < count;

	while (next < count)
		LB_TRY(visit(context, next++, NULL, 0));
	return gave_up ? lb_error_new("some ongoing waits lack their user stacks, because reading "
				      "a process's memory blocked")
		       : NULL;
}
