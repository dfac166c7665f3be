/*
 * A recording as one HTML file that needs nothing else. What a reader must see first is written as
 * HTML here; the script from viewer/ adds the drawings and follows the selection.
 */
#pragma once

#include "base/collections/buffer.h"
#include "explain/explain.h"

/*
 * Appends the page for the input's selected events of `streams`. The input's notes so far are shown
 * on it as warnings.
 */
struct lb_error *lb_html_write(struct lb_input *input, uint32_t streams,
			       const struct lb_explanation *explanation, struct lb_buffer *out);
