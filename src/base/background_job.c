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

struct lb_errand {
	void (*work)(void *job);
	void (*free_job)(void *job);
	void *job;
	sem_t done;
	atomic_uint users; /* the owner, and each thread that has not quite ended */
	bool under_way;	   /* only the owner looks at this */
};

struct lb_error *lb_errand_new(void (*work)(void *job), void (*free_job)(void *job), void *job,
			       struct lb_errand **errand)
{
	*errand = job ? malloc(sizeof(**errand)) : NULL;
	if (!*errand) {
		if (job)
			free_job(job);
		return lb_error_no_memory();
	}
	**errand = (struct lb_errand){.work = work, .free_job = free_job, .job = job, .users = 1};
	sem_init(&(*errand)->done, 0, 0);
	return NULL;
}

void lb_errand_free(struct lb_errand *errand)
{
	if (!errand || atomic_fetch_sub(&errand->users, 1) > 1)
		return;
	errand->free_job(errand->job);
	sem_destroy(&errand->done);
	free(errand);
}

static void *run_errand(void *argument)
{
	struct lb_errand *errand = argument;

	errand->work(errand->job);
	sem_post(&errand->done);
	lb_errand_free(errand);
	return NULL;
}

struct lb_error *lb_errand_start(struct lb_errand *errand)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	atomic_fetch_add(&errand->users, 1);

	int failure = pthread_attr_setsigmask_np(&attributes, &all)
			      ?: pthread_create(&thread, &attributes, run_errand, errand);

	pthread_attr_destroy(&attributes);
	if (failure) {
		atomic_fetch_sub(&errand->users, 1);
		return lb_error_os(failure, "cannot start a thread");
	}
	errand->under_way = true;
	return NULL;
}

bool lb_errand_is_under_way(const struct lb_errand *errand)
{
	return errand->under_way;
}

bool lb_errand_collect(struct lb_errand *errand, uint64_t deadline)
{
	struct timespec until = lb_timespec(deadline);

	if (!errand->under_way ||
	    TEMP_FAILURE_RETRY(sem_clockwait(&errand->done, CLOCK_MONOTONIC, &until)) < 0)
		return false;
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer knows sem_post(), but not this way to wait for it. */
	__tsan_acquire(&errand->done);
#endif
	errand->under_way = false;
	return true;
}
