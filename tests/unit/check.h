/* cmocka, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

#define assert_ok(call)                                                                            \
	do {                                                                                       \
		struct lb_error *unexpected_ = (call);                                             \
		if (unexpected_) {                                                                 \
			fail_msg("%s: %s", #call, unexpected_->message);                           \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* The call fails with a message that holds `words`. */
#define assert_fails(call, words)                                                                  \
	do {                                                                                       \
		struct lb_error *expected_ = (call);                                               \
		if (!expected_ || !strstr(expected_->message, words))                              \
			fail_msg("%s: wanted '%s', got '%s'", #call, words,                        \
				 expected_ ? expected_->message : "success");                      \
		lb_error_free(expected_);                                                          \
	} while (0)

/* A seeded generator (SplitMix64), so that a failing property test fails again. */
static inline uint64_t next_random(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return next_random(state) % limit;
}
