#include "base/background_job.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include "base/clock.h"

#define STACK_SIZE (512 * LB_KIB)

struct lb_background_job {
	void (*work)(void *job);
	void (*free_job)(void *job);
	void *job;
	sem_t done;
	atomic_uint users; /* the owner, and each thread that has not quite ended */
	bool under_way;	   /* only the owner looks at this */
};

struct lb_error *lb_background_job_new(void (*work)(void *job), void (*free_job)(void *job),
				       void *job, struct lb_background_job **background_job)
{
	*background_job = job ? malloc(sizeof(**background_job)) : NULL;
	if (!*background_job) {
		if (job)
			free_job(job);
		return lb_error_no_memory();
	}
	**background_job = (struct lb_background_job){
		.work = work, .free_job = free_job, .job = job, .users = 1};
	sem_init(&(*background_job)->done, 0, 0);
	return NULL;
}

void lb_background_job_free(struct lb_background_job *background_job)
{
	if (!background_job || atomic_fetch_sub(&background_job->users, 1) > 1)
		return;
	background_job->free_job(background_job->job);
	sem_destroy(&background_job->done);
	free(background_job);
}

static void *run_background_job(void *argument)
{
	struct lb_background_job *background_job = argument;

	background_job->work(background_job->job);
	sem_post(&background_job->done);
	lb_background_job_free(background_job);
	return NULL;
}

struct lb_error *lb_background_job_start(struct lb_background_job *background_job)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	atomic_fetch_add(&background_job->users, 1);

	int failure =
		pthread_attr_setsigmask_np(&attributes, &all)
			?: pthread_create(&thread, &attributes, run_background_job, background_job);

	pthread_attr_destroy(&attributes);
	if (failure) {
		atomic_fetch_sub(&background_job->users, 1);
		return lb_error_os(failure, "cannot start a thread");
	}
	background_job->under_way = true;
	return NULL;
}

bool lb_background_job_is_under_way(const struct lb_background_job *background_job)
{
	return background_job->under_way;
}

bool lb_background_job_collect(struct lb_background_job *background_job, uint64_t deadline)
{
	struct timespec until = lb_timespec(deadline);

	if (!background_job->under_way ||
	    TEMP_FAILURE_RETRY(sem_clockwait(&background_job->done, CLOCK_MONOTONIC, &until)) < 0)
		return false;
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer knows sem_post(), but not this way to wait for it. */
	__tsan_acquire(&background_job->done);
#endif
	background_job->under_way = false;
	return true;
}
