/* Prints the CPU time of one call of each kind, in nanoseconds. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "mark_tracepoint.h"

#include <lookback/marks.h>
#include <stdio.h>

#include "base/clock.h"

#define CALLS 200000
#define ROUNDS 25

static const char name[] = "request received";

static void two_clock_reads(uint64_t i)
{
	lb_now();
	lb_now();
}

static void mark(uint64_t i)
{
	lookback_mark(name, i);
}

static void span(uint64_t i)
{
	lookback_end(lookback_begin(name));
}

static void lttng_event(uint64_t i)
{
	lttng_ust_tracepoint(lookback_bench, mark, name, i);
}

static double time_calls(void (*call)(uint64_t))
{
	uint64_t start = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t i = 0; i < CALLS; i++)
		call(i);
	return (double)(lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;
}

int main(void)
{
	if (!lttng_ust_tracepoint_enabled(lookback_bench, mark)) {
		fputs("the LTTng tracepoint is not enabled\n", stderr);
		return 1;
	}
	/* The kinds take turns, so that a noisy moment affects them alike. */
	for (int round = 0; round < ROUNDS; round++) {
		printf("clocks %.2f\n", time_calls(two_clock_reads));
		printf("mark %.2f\n", time_calls(mark));
		printf("span %.2f\n", time_calls(span));
		printf("lttng %.2f\n", time_calls(lttng_event));
	}
	return 0;
}
