/* Ends waits, and slices them, in functions with known names. Each argument is a way to. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define MILLISECOND 1000
#define MAX_THREADS 400
#define OPENINGS 8

static pthread_t threads[MAX_THREADS];
static size_t thread_count;

static void start(void *(*body)(void *), void *argument, int count)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	while (count--)
		if (pthread_create(&threads[thread_count++], &attributes, body, argument))
			exit(1);
}

static void join_all(void)
{
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
}

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

DISTINCT void *want_ledger(void *unused)
{
	pthread_mutex_lock(&ledger);
	pthread_mutex_unlock(&ledger);
	return NULL;
}

DISTINCT void hold_ledger(void)
{
	pthread_mutex_lock(&ledger);
	start(want_ledger, NULL, 1);
	usleep(300 * MILLISECOND);
	pthread_mutex_unlock(&ledger);
	join_all();
}

static pthread_barrier_t gate;

DISTINCT void *await_gate(void *unused)
{
	for (int i = 0; i < OPENINGS; i++)
		pthread_barrier_wait(&gate);
	return NULL;
}

DISTINCT void open_gate(void)
{
	pthread_barrier_init(&gate, NULL, 101);
	start(await_gate, NULL, 100);
	for (int i = 0; i < OPENINGS; i++) {
		usleep(50 * MILLISECOND);
		pthread_barrier_wait(&gate);
	}
	join_all();
}

static sem_t work;

DISTINCT void *await_work(void *unused)
{
	for (int i = 0; i < 15; i++)
		sem_wait(&work);
	return NULL;
}

/* Each waking is a call of its own. */
DISTINCT void feed_pool(void)
{
	sem_init(&work, 0, 0);
	start(await_work, NULL, 100);
	for (int i = 0; i < 1500; i++) {
		usleep(250);
		sem_post(&work);
	}
	join_all();
}

DISTINCT void *doze(void *unused)
{
	for (int i = 0; i < 5; i++)
		usleep(20 * MILLISECOND);
	return NULL;
}

/* On one CPU, the timer interrupts this. */
DISTINCT void stand_by(void)
{
	start(doze, NULL, 1);
	spin_ms(120);
	join_all();
}

DISTINCT void send_word(void)
{
	usleep(300 * MILLISECOND);
	if (write(STDOUT_FILENO, "", 1) != 1)
		exit(1);
	KEEP_FRAME();
}

DISTINCT void await_word(void)
{
	char word;

	if (read(STDIN_FILENO, &word, 1) != 1)
		exit(1);
	KEEP_FRAME();
}

static long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long end_of_slicing;

/* A function that sleeps once, and the time that all its calls have spent off a CPU. */
#define SLICE(name, microseconds)                                                                  \
	static _Atomic long name##_total;                                                          \
	DISTINCT void name(void)                                                                   \
	{                                                                                          \
		long ran = read_clock(CLOCK_THREAD_CPUTIME_ID),                                    \
		     began = read_clock(CLOCK_MONOTONIC);                                          \
                                                                                                   \
		usleep(microseconds);                                                              \
		name##_total += read_clock(CLOCK_MONOTONIC) - began -                              \
				(read_clock(CLOCK_THREAD_CPUTIME_ID) - ran);                       \
	}                                                                                          \
	static __attribute__((destructor)) void print_##name(void)                                 \
	{                                                                                          \
		if (name##_total)                                                                  \
			printf(#name " %ld\n", name##_total);                                      \
	}

SLICE(tiny_slice, 50)
SLICE(even_slice, 2 * MILLISECOND)
SLICE(odd_slice, 2 * MILLISECOND)
SLICE(large_slice, 9 * MILLISECOND)
SLICE(idle_tick, 5 * MILLISECOND)
SLICE(long_tick, 25 * MILLISECOND)

static void take_turns(void)
{
	even_slice();
	odd_slice();
}

static void *repeat(void *function)
{
	while (read_clock(CLOCK_MONOTONIC) < end_of_slicing)
		((void (*)(void))function)();
	return NULL;
}

static void slice(void)
{
	end_of_slicing = read_clock(CLOCK_MONOTONIC) + 1000000000;
	start(repeat, take_turns, 3);
	start(repeat, large_slice, 2);
	join_all();
}

static void slice_in_a_crowd(void)
{
	end_of_slicing = read_clock(CLOCK_MONOTONIC) + 1500000000;
	start(repeat, tiny_slice, 3);
	start(repeat, take_turns, 14);
	start(repeat, large_slice, 7);
	start(repeat, idle_tick, 100);
	start(repeat, long_tick, 200);
	join_all();
}

static const struct {
	const char *name;
	void (*run)(void);
} ways[] = {
	{"pool", feed_pool}, {"lock", hold_ledger},	  {"gate", open_gate},
	{"timer", stand_by}, {"send", send_word},	  {"await", await_word},
	{"slice", slice},    {"crowd", slice_in_a_crowd},
};

int main(int count, char **words)
{
	while (*++words)
		for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++)
			if (strcmp(*words, ways[i].name) == 0)
				ways[i].run();
	return 0;
}
