/* Where and how to push: the options, and OpenTelemetry's variables as its specification has them.
 */
#pragma once

#include <jansson.h>

#include "base/notes.h"
#include "base/option.h"

struct lb_push_settings {
	const char *url;   /* NULL for no pushes */
	uint64_t interval; /* 0 for the default */
};

/* Into a const char *, which "off" makes NULL. Its errors never quote the URL. */
lb_option_parser lb_option_push_url;
lb_option_parser lb_option_push_interval; /* uint64_t */

/*
 * Makes the first message for lookback-push, and takes the headers out of the environment. The
 * caller owns *receiver even after a failure. `say` hears of the values that are to be ignored.
 */
struct lb_error *lb_describe_receiver(const char *url, lb_log_function *say, json_t **receiver);
