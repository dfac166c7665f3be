/* What a reader must be told besides the result. */
#pragma once

#include "read/collection.h"

/* These two speak through the input's notes. */

/* Sums up the gaps and short threads that may have hidden selected events of `streams`. */
struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams);
/*
 * Names each value of the filter that matches nothing, and what there is instead. Unless something
 * of `streams` was `matched`, it always gives a reason.
 */
struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams, bool matched);

/* The same of a whole collection, in as few notes as for one file. */
struct lb_error *lb_note_gaps_among(struct lb_collection *collection, uint32_t streams,
				    struct lb_notes *notes);
struct lb_error *lb_note_no_match_among(struct lb_collection *collection, uint32_t streams,
					bool matched, struct lb_notes *notes);

/* Whether any event of `streams` is selected. Gaps pass most filters, so they do not count. */
struct lb_error *lb_find_match(struct lb_input *input, uint32_t streams, bool *matched);
