/*
 * Who was held up in a recording, by what, and what that was doing, in sentences. The events are
 * loaded once (evidence.h), each of detectors/ adds suspects, causes.c links them, and incidents.c
 * ranks what they add up to. The same input always gives the same result.
 */
#pragma once

#include "explain/finding.h"
#include "explain/leads.h"

/*
 * Looks around `at`, on the recording's clock. With LB_NO_TIME it looks around the trigger, and
 * without one everywhere. The input's filter narrows what is explained, but not who may be blamed.
 * `explanation` must be empty, and needs releasing even after a failure.
 */
struct lb_error *lb_explain(struct lb_input *input, struct lb_range at,
			    struct lb_explanation *explanation);
/* The same with leads that were found earlier: extracts do not list theirs. */
struct lb_error *lb_explain_with_leads(struct lb_input *input, struct lb_range at,
				       const struct lb_leads *leads,
				       struct lb_explanation *explanation);
/*
 * The same in a visit to one file, without a time, and with no more than so many events in memory.
 * Of a file that has more, or is long, it looks only at the trigger and at a few other moments.
 */
struct lb_error *lb_explain_within(struct lb_input *input, uint64_t most_events,
				   struct lb_explanation *explanation);
void lb_explanation_release(struct lb_explanation *explanation);
