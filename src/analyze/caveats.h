/* What a reader must be told besides the result. Both speak through the input's notes. */
#pragma once

#include "analyze/input.h"

/* Sums up the gaps and short threads that may have hidden selected events of `streams`. */
struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams);
/* For when nothing of `streams` was selected: says which condition failed, and what there is. */
struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams);
