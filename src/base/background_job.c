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
/* Some jobs come at each harvest, and a new thread would cost more than their work. */
#define SPARE_FOR (1500 * LB_MILLISECOND)

/* A thread that has ended its job, and waits for another. */
struct spare {
	sem_t has_job;
	struct lb_background_job *job;
};

static struct spare *_Atomic spare;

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

static bool await(sem_t *semaphore, uint64_t deadline)
{
	struct timespec until = lb_timespec(deadline);

	if (TEMP_FAILURE_RETRY(sem_clockwait(semaphore, CLOCK_MONOTONIC, &until)) < 0)
		return false;
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer knows sem_post(), but not this way to wait for it. */
	__tsan_acquire(semaphore);
#endif
	return true;
}

/* NULL if another thread is the spare, or no job comes. */
static struct lb_background_job *await_job(struct spare *self)
{
	if (!atomic_compare_exchange_strong(&spare, &(struct spare *){NULL}, self))
		return NULL;
	while (!await(&self->has_job, lb_now() + SPARE_FOR))
		if (atomic_compare_exchange_strong(&spare, &(struct spare *){self}, NULL))
			return NULL;
	return self->job;
}

static void *run(void *first)
{
	struct spare self;

	sem_init(&self.has_job, 0, 0);
	for (struct lb_background_job *job = first; job; job = await_job(&self)) {
		job->work(job->state);
		sem_post(&job->done);
		lb_background_job_free(job);
	}
	sem_destroy(&self.has_job);
	return NULL;
}

static void forget_spare(void)
{
	spare = NULL;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_spare);
}

static int start_thread(struct lb_background_job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	int failure = pthread_attr_setsigmask_np(&attributes, &all)
			      ?: pthread_create(&thread, &attributes, run, job);

	pthread_attr_destroy(&attributes);
	return failure;
}

struct lb_error *lb_background_job_start(struct lb_background_job *job)
{
	struct spare *taken = atomic_exchange(&spare, NULL);
	int failure = 0;

	atomic_fetch_add(&job->users, 1);
	if (taken) {
		taken->job = job;
		sem_post(&taken->has_job);
	} else {
		failure = start_thread(job);
	}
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
	if (!job->under_way || !await(&job->done, deadline))
		return false;
	job->under_way = false;
	return true;
}

void lb_background_job_finish(struct lb_background_job *job, uint64_t deadline)
{
	if (job)
		lb_background_job_collect(job, deadline);
	lb_background_job_free(job);
}
