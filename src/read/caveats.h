/* What a reader must be told besides the result. */
#pragma once

#include "read/input/input.h"

/* Sums up the gaps and short threads that may have hidden selected events of `streams`. */
struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams, struct lb_notes *notes);
/*
 * Names each value of the filter that matches nothing, and what there is instead. Unless something
 * of `streams` was `matched`, it always gives a reason.
 */
struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams, bool matched,
				  struct lb_notes *notes);

/* Whether any event of `streams` is selected. Gaps pass most filters, so they do not count. */
struct lb_error *lb_find_match(struct lb_input *input, uint32_t streams, bool *matched);
