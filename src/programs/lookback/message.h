/* All that is not a result goes to standard error through here, made safe for a terminal. */
#pragma once

#include "base/error.h"

/* "lookback: TEXT" */
void lb_say(const char *format, ...) LB_PRINTF(1, 2);
/* Fits lb_notes.announce. */
void lb_warn(const char *text);
void lb_print_error(const struct lb_error *error);
/* Fits lb_input_request.progress. Only work that lasts shows any, and only on a terminal. */
void lb_show_progress(uint64_t done, uint64_t total);
