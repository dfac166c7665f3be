#include "read/spans.h"

#include "base/collections/search.h"

/* Bounds the search for a trace. With more spans open on one thread, it is left unknown. */
#define MOST_OPEN 256

struct lb_error *lb_spans_add(struct lb_spans *spans, const struct lb_catalog *catalog,
			      const struct lb_event *event)
{
	if (event->stream != LB_STREAM_MARK || event->at[LB_COL_MARK_KIND] != LB_MARK_SPAN)
		return NULL;

	struct lb_span span = {
		.range = {event->at[LB_COL_TIME], lb_event_end(event)},
		.tid = lb_get_task(catalog, event->at[LB_COL_TASK])->tid,
		.name = event->at[LB_COL_NAME],
		.trace_id = event->at[LB_COL_TRACE_ID],
		.span_id = event->at[LB_COL_SPAN_ID],
	};

	/* Threads of unknown id cannot be told apart. */
	return span.tid < 0 || lb_vector_push(&spans->all, span) ? NULL : lb_error_no_memory();
}

static int compare_spans(const void *left, const void *right)
{
	const struct lb_span *a = left, *b = right;

	if (a->tid != b->tid)
		return LB_COMPARE(a->tid, b->tid);
	if (a->range.since != b->range.since)
		return LB_COMPARE(a->range.since, b->range.since);
	return LB_COMPARE(b->range.until, a->range.until) ?: LB_COMPARE(a->name, b->name);
}

/* Walks outward from a position (an index plus one) to the first span that lasts until `time`. */
static size_t first_lasting(const struct lb_spans *spans, size_t position, int32_t tid,
			    uint64_t time)
{
	if (position && spans->all.items[position - 1].tid != tid)
		return 0;
	while (position && spans->all.items[position - 1].range.until < time)
		position = spans->all.items[position - 1].outlasted_by;
	return position;
}

void lb_spans_sort(struct lb_spans *spans)
{
	lb_vector_sort(&spans->all, compare_spans);
	for (size_t i = 0; i < spans->all.count; i++) {
		struct lb_span *span = &spans->all.items[i];

		span->outlasted_by = first_lasting(spans, i, span->tid, span->range.until);
	}
}

const struct lb_span *lb_spans_find(const struct lb_spans *spans, int32_t tid, uint64_t time)
{
	const struct lb_span *all = spans->all.items;
	size_t before = LB_COUNT_BEFORE(spans->all.count, i,
					all[i].tid < tid ||
						(all[i].tid == tid && all[i].range.since <= time));

	before = first_lasting(spans, before, tid, time);
	return before ? &spans->all.items[before - 1] : NULL;
}

const struct lb_span *lb_spans_find_traced(const struct lb_spans *spans, int32_t tid, uint64_t time)
{
	const struct lb_span *open = lb_spans_find(spans, tid, time), *found = NULL;

	for (size_t count = 0; open; count++) {
		size_t next = first_lasting(spans, open - spans->all.items, tid, time);

		if (count == MOST_OPEN ||
		    (found && open->trace_id && open->trace_id != found->trace_id))
			return NULL;
		if (!found && open->trace_id)
			found = open;
		open = next ? &spans->all.items[next - 1] : NULL;
	}
	return found;
}

void lb_spans_release(struct lb_spans *spans)
{
	lb_vector_release(&spans->all);
}
