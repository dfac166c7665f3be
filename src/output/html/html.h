/*
 * A recording as one HTML file that needs nothing else. What a reader must see first is written as
 * HTML here; the script from viewer/ adds the drawings and follows the selection.
 */
#pragma once

#include "base/collections/buffer.h"
#include "explain/explain.h"

/* A browser opens so many in about a second, and adds them up between two frames. */
#define LB_HTML_DEFAULT_ROWS 1200000

struct lb_html_request {
	uint32_t streams;
	const struct lb_explanation *explanation;
	struct lb_range focus; /* what the user asked about, or LB_NO_TIME */
	size_t rows;	       /* more events than this are summed: see budget/budget.h */
};

/* Appends the page for the input's selected events. Its notes so far are shown as warnings. */
struct lb_error *lb_html_write(struct lb_input *input, const struct lb_html_request *request,
			       struct lb_buffer *out);
