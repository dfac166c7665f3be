/*
 * Stacks whose every frame is known, one kind after another.
 *   call_shapes MILLISECONDS SHAPE...
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __GLIBC__ /* musl-gcc finds no kernel headers */
#include <linux/perf_event.h>
#endif

#include "spin.h"

#ifndef DEPTH
#define DEPTH 60 /* frames of 1 KiB: more than the stack's copy, fewer than the kernel's chain */
#endif

static double milliseconds;

DISTINCT static void heavy(void)
{
	spin_ms(milliseconds * 0.75);
}

DISTINCT static void light(void)
{
	spin_ms(milliseconds * 0.25);
}

DISTINCT static void middle(void)
{
	heavy();
	KEEP_FRAME();
}

DISTINCT static void split(void)
{
	middle();
	light();
	KEEP_FRAME();
}

/* It has no frame at all: on arm64 only the link register knows its caller. */
DISTINCT static unsigned long frameless(unsigned long value)
{
	for (int i = 0; i < 100000; i++)
		value = value * 31 + (value >> 7);
	return value;
}

DISTINCT static void leaf(void)
{
	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;)
		frameless(1);
}

DISTINCT static void handler(int signal)
{
	leaf();
	KEEP_FRAME();
}

DISTINCT static void signalled(void)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
	raise(SIGUSR1);
	KEEP_FRAME();
}

DISTINCT static void vdso(void)
{
	struct timespec now;

	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

/* With -fno-builtin, these cheap calls spend much of their time in the stubs. */
DISTINCT static void plt(void)
{
	volatile long sum = 0;

	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;)
		for (int i = 0; i < 100000; i++)
			sum = labs(i) + abs(i) + llabs(i);
	(void)sum;
}

DISTINCT static void descend(int depth)
{
	volatile char ballast[1024];

	ballast[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else
		spin_ms(milliseconds);
	ballast[1] = ballast[0];
}

DISTINCT static void deep(void)
{
	descend(DEPTH);
	KEEP_FRAME();
}

DISTINCT static int compare(const void *left, const void *right)
{
	return (int)(strtod(left, NULL) - strtod(right, NULL));
}

/* In and out of the C library, twice over. */
DISTINCT static void library(void)
{
	char texts[100][24];

	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;) {
		for (int i = 0; i < 100; i++)
			snprintf(texts[i], sizeof(texts[i]), "%.3f", i * 7919 % 1000 / 0.7);
		qsort(texts, 100, sizeof(texts[0]), compare);
	}
}

DISTINCT static void *in_thread(void *unused)
{
	leaf();
	return NULL;
}

DISTINCT static void *do_nothing(void *unused)
{
	return NULL;
}

static void run_thread(void *(*function)(void *))
{
	pthread_t id;

	if (pthread_create(&id, NULL, function, NULL) != 0 || pthread_join(id, NULL) != 0)
		exit(1);
}

DISTINCT static void thread(void)
{
	run_thread(in_thread);
}

/*
 * Where a thread gives way to its child, the kernel swaps their sampling clocks, and ours would end
 * with each child. An event that children do not inherit stops that.
 */
static void keep_own_clock(void)
{
#ifdef __GLIBC__
	struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE,
					.size = sizeof(dummy),
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1};

	syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0);
#endif
}

DISTINCT static void clones(void)
{
	keep_own_clock();
	for (double end = thread_cpu_ms() + milliseconds; thread_cpu_ms() < end;)
		run_thread(do_nothing);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{"split", split},     {"leaf", leaf},	  {"signalled", signalled},
		{"vdso", vdso},	      {"plt", plt},	  {"deep", deep},
		{"library", library}, {"thread", thread}, {"clones", clones},
	};

	milliseconds = count > 1 ? strtod(arguments[1], NULL) : 0;
	for (int i = 2; i < count; i++)
		for (size_t k = 0; k < sizeof(shapes) / sizeof(shapes[0]); k++)
			if (strcmp(arguments[i], shapes[k].name) == 0)
				shapes[k].run();
	return 0;
}
