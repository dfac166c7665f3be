/*
 * Lets an application say what it is doing, for the lookback flight recorder to show beside its
 * samples. Build with `pkg-config --cflags --libs lookback-marks`.
 *
 * There is nothing to set up, and the calls work whether or not a recorder runs. They take no lock,
 * make no system call after a thread's first, leave errno alone, and may be used in signal
 * handlers, after fork and while a thread exits.
 *
 * Names are copied, and cut at 224 bytes (96 for a span, 71 for a traced one). NULL counts as "".
 */
#ifndef LOOKBACK_MARKS_H
#define LOOKBACK_MARKS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A plain value, which may be copied and handed to another thread. All zeroes is "no span". */
typedef struct lookback_span {
	uint64_t opaque[16];
} lookback_span;

/* Records that something happened now. */
void lookback_mark(const char *name, uint64_t value);

/* Starts a span of the calling thread. Spans may nest and overlap. */
lookback_span lookback_begin(const char *name);

/*
 * Likewise, for a span of a distributed trace. The ids are those of W3C Trace Context, as 16 and 8
 * bytes in the order in which they are printed. One that is NULL or all zeroes counts as none.
 */
lookback_span lookback_begin_traced(const char *name, const uint8_t *trace_id,
				    const uint8_t *span_id);

/* Ends a span, once, on any thread. Does nothing with "no span". */
void lookback_end(lookback_span span);

/* Asks the recorder for a snapshot, and returns without waiting for it. */
void lookback_trigger(const char *reason);

#ifdef __cplusplus
}
#endif

#endif
