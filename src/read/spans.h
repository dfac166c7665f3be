/* Finds the application's span that a thread was in at some time. */
#pragma once

#include "model/event.h"

struct lb_span {
	struct lb_range range;
	int32_t tid;
	lb_id name;
	lb_id trace_id; /* this and the next are strings, or none */
	lb_id span_id;
	size_t outlasted_by; /* the nearest earlier span of its thread that ends later, plus one */
};

/* All zeroes is empty. Add the marks, sort, then look up. */
struct lb_spans {
	LB_VECTOR(struct lb_span) all;
};

/* Ignores any event but a span. */
struct lb_error *lb_spans_add(struct lb_spans *spans, const struct lb_catalog *catalog,
			      const struct lb_event *event);
void lb_spans_sort(struct lb_spans *spans);
/* The innermost, which is the one that began last; NULL outside any. */
const struct lb_span *lb_spans_find(const struct lb_spans *spans, int32_t tid, uint64_t time);
/*
 * The innermost span that has a trace id. NULL too if spans of two traces are open, as in an event
 * loop, since the thread may then be working for either.
 */
const struct lb_span *lb_spans_find_traced(const struct lb_spans *spans, int32_t tid,
					   uint64_t time);
void lb_spans_release(struct lb_spans *spans);
