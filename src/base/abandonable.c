#include "base/abandonable.h"

#include <setjmp.h>
#include <stdatomic.h>

#define ABANDONED UINT64_MAX

struct call {
	void (*work)(void *context);
	void *context;
	_Atomic uint64_t phase; /* counts up, and is odd inside a call that may block */
	jmp_buf way_out;
};

static _Thread_local struct call *current;

static void run(void *state)
{
	current = state;
	if (!setjmp(current->way_out))
		current->work(current->context);
	current = NULL;
}

void lb_blocking_begin(void)
{
	if (current)
		current->phase++;
}

void lb_blocking_end(int opened)
{
	if (!current)
		return;

	uint64_t phase = current->phase;

	if (phase != ABANDONED &&
	    atomic_compare_exchange_strong(&current->phase, &phase, phase + 1))
		return;
	lb_close(&opened);
	longjmp(current->way_out, 1);
}

void lb_abandon_work(void)
{
	if (!current)
		return;
	current->phase = ABANDONED;
	longjmp(current->way_out, 1);
}

/* False if it has been abandoned. */
static bool watch(struct lb_background_job *job, struct call *call)
{
	for (uint64_t seen = 0; !lb_background_job_collect(job, lb_now() + LB_BLOCKED_AFTER);) {
		if (seen % 2 && atomic_compare_exchange_strong(&call->phase, &seen, ABANDONED))
			return false;
		seen = call->phase;
	}
	return call->phase != ABANDONED;
}

struct lb_error *lb_call_abandonable(void (*work)(void *context), void *context,
				     struct lb_background_job **abandoned)
{
	struct call *call = calloc(1, sizeof(*call));
	struct lb_background_job *job;

	*abandoned = NULL;
	LB_TRY(lb_background_job_new(run, free, call, &job));
	call->work = work;
	call->context = context;

	struct lb_error *error = lb_background_job_start(job);

	if (error || watch(job, call))
		lb_background_job_free(job);
	else
		*abandoned = job;
	return error;
}
