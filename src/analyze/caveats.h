/* What a reader must be told besides the result. */
#pragma once

#include "analyze/collection.h"

/* These two speak through the input's notes. */

/* Sums up the gaps and short threads that may have hidden selected events of `streams`. */
struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams);
/* For when nothing of `streams` was selected: says which condition failed, and what there is. */
struct lb_error *lb_note_no_match(struct lb_input *input, uint32_t streams);

/* The same of a whole collection, in as few notes as for one file. */
struct lb_error *lb_note_gaps_among(struct lb_collection *collection, uint32_t streams,
				    struct lb_notes *notes);
struct lb_error *lb_note_no_match_among(struct lb_collection *collection, uint32_t streams,
					struct lb_notes *notes);
