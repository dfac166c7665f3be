#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct job {
	lb_piece_of_work *work;
	void *context;
	size_t pieces;
	atomic_size_t next;
};

struct worker {
	struct job *job;
	size_t number;
	pthread_t thread;
	struct lb_error *error;
};

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	struct job *job = worker->job;

	for (size_t piece; (piece = job->next++) < job->pieces;) {
		worker->error = job->work(job->context, worker->number, piece);
		if (worker->error)
			job->next = job->pieces;
	}
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t allowed;

	/* It fails only where there are more CPUs than the set can hold. */
	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed)
								    : LB_MAX_WORKERS;
}

size_t lb_worker_count(size_t pieces)
{
	size_t cpus = usable_cpus();

	return LB_MIN(pieces, LB_MIN(cpus, LB_MAX_WORKERS));
}

struct lb_error *lb_in_parallel(lb_piece_of_work *work, void *context, size_t pieces,
				size_t most_workers)
{
	struct job job = {work, context, pieces};
	struct worker workers[LB_MAX_WORKERS] = {{&job}};
	size_t started = 1, wanted = lb_worker_count(LB_MIN(most_workers, pieces));

	for (; started < wanted; started++) {
		workers[started] = (struct worker){&job, started};
		if (pthread_create(&workers[started].thread, NULL, run_worker, &workers[started]))
			break;
	}
	run_worker(&workers[0]);
	for (size_t i = 1; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		lb_error_keep_first(&workers[0].error, workers[i].error);
	}
	return workers[0].error;
}
