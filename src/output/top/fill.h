/* Makes a page from a recording. */
#pragma once

#include "output/top/page.h"
#include "read/input/input.h"

struct lb_top_question {
	enum lb_top_tab tab;
	struct lb_top_identity container;
	uint64_t interval;
	/* Optional: the same table of a moment ago. What that knows need not be read again. */
	const struct lb_top_page *earlier;
};

/* Whether a tab needs the waits that have not ended, or a census of this instant. */
static inline bool lb_top_needs_ongoing(enum lb_top_tab tab)
{
	return tab == LB_TAB_WAITS || tab == LB_TAB_MEMORY;
}

/* How much time before the end of the interval, and after it, the input should have. */
uint64_t lb_top_needs_before(const struct lb_top_question *question);
uint64_t lb_top_needs_after(const struct lb_top_question *question);

/*
 * Fills an empty page for `shown`, on the input's clock, from what the input has of `read`. The
 * caller sets the heading's `reach`.
 */
struct lb_error *lb_top_fill(struct lb_top_page *page, const struct lb_top_question *question,
			     struct lb_input *input, struct lb_range shown, struct lb_range read);
