/* Hold-ups in words. */
#pragma once

#include "explain/detector.h"
#include "explain/statistics/delays.h"

/* Appends a sentence on who waited, for what and how long. */
void lb_tell_delay(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		   const struct lb_delay *delay);
/* Fills an empty `cause` with the end of a hold-up's trace, for when no change explains it. */
void lb_tell_root(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
		  const struct lb_suspect *holdup);
