/* Burning a known amount of CPU time, however busy the machine is. */
#pragma once

#include <time.h>

/* A function that keeps its own name and frame. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline))
#else
#define DISTINCT __attribute__((noipa))
#endif

/* After a call, this stops it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline double thread_cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Inlined, so that the samples land in the caller. */
__attribute__((always_inline)) static inline void spin_ms(double milliseconds)
{
	double end = thread_cpu_ms() + milliseconds;

	while (thread_cpu_ms() < end)
		for (volatile int i = 0; i < 100000; i = i + 1) {
		}
}
