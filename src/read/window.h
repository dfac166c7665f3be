/*
 * The minutes that explain loads of a long record. It holds their events in memory, and the
 * minutes around a moment are a better baseline for it than the whole day. A page about a moment
 * has some more, as many as can be read in a few seconds.
 */
#pragma once

#include "read/input/input.h"

struct lb_window {
	struct lb_range focus; /* what `at` means, by its precision; LB_NO_TIME where it is unset */
	char left_out[320];    /* a sentence for the reader, or "" */
};

/* Narrows a request, which has the filter's times, to the files that the window can need.
 * Without `at`, that is the latest hour. */
void lb_request_window(struct lb_input_request *request, const struct lb_moment *at);
/* The focus with its baseline, which in a short input is LB_ALL_TIME. */
struct lb_range lb_window_around(const struct lb_input *input, struct lb_range focus);
/* Confines an input that has `filter`'s times selected, if that is long. */
struct lb_error *lb_choose_window(struct lb_input *input, const struct lb_moment *at,
				  struct lb_window *window);
/* These two are for a page about `at`, which of an archive has only the time around that. */
void lb_request_surroundings(struct lb_input_request *request, const struct lb_moment *at);
struct lb_error *lb_choose_surroundings(struct lb_input *input, const struct lb_moment *at,
					struct lb_window *window);
/* About how much of the files is of that time. */
double lb_bytes_within(const struct lb_members *members, struct lb_range range);
/* An error that says what there is instead, unless some of `range` was recorded. */
struct lb_error *lb_require_recorded(const struct lb_input *input, struct lb_range range);
