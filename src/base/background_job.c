#include "base/background_job.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include "base/clock.h"

/* Saving a snapshot recurses once for each frame of its deepest stack. */
#define STACK_SIZE LB_MIB

struct lb_background_job {
	void (*work)(void *state);
	void (*free_state)(void *state);
	void *state;
	sem_t done;
	atomic_uint users; /* the owner, and each thread that has not quite ended */
	bool under_way;	   /* only the owner looks at this */
};

struct lb_error *lb_background_job_new(void (*work)(void *state), void (*free_state)(void *state),
				       void *state, struct lb_background_job **job)
{
	*job = state ? malloc(sizeof(**job)) : NULL;
	if (!*job) {
		if (state && free_state)
			free_state(state);
		return lb_error_no_memory();
	}
	**job = (struct lb_background_job){
		.work = work, .free_state = free_state, .state = state, .users = 1};
	sem_init(&(*job)->done, 0, 0);
	return NULL;
}

void lb_background_job_free(struct lb_background_job *job)
{
	if (!job || atomic_fetch_sub(&job->users, 1) > 1)
		return;
	if (job->free_state)
		job->free_state(job->state);
	sem_destroy(&job->done);
	free(job);
}

static void *run(void *argument)
{
	struct lb_background_job *job = argument;

	job->work(job->state);
	sem_post(&job->done);
	lb_background_job_free(job);
	return NULL;
}

struct lb_error *lb_background_job_start(struct lb_background_job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	atomic_fetch_add(&job->users, 1);

	int failure = pthread_attr_setsigmask_np(&attributes, &all)
			      ?: pthread_create(&thread, &attributes, run, job);

	pthread_attr_destroy(&attributes);
	if (failure) {
		atomic_fetch_sub(&job->users, 1);
		return lb_error_os(failure, "cannot start a thread");
	}
	job->under_way = true;
	return NULL;
}

bool lb_background_job_is_under_way(const struct lb_background_job *job)
{
	return job->under_way;
}

bool lb_background_job_collect(struct lb_background_job *job, uint64_t deadline)
{
	struct timespec until = lb_timespec(deadline);

	if (!job->under_way ||
	    TEMP_FAILURE_RETRY(sem_clockwait(&job->done, CLOCK_MONOTONIC, &until)) < 0)
		return false;
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer knows sem_post(), but not this way to wait for it. */
	__tsan_acquire(&job->done);
#endif
	job->under_way = false;
	return true;
}

void lb_background_job_finish(struct lb_background_job *job, uint64_t deadline)
{
	if (job)
		lb_background_job_collect(job, deadline);
	lb_background_job_free(job);
}
