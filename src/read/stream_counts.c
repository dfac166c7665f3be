#include "read/stream_counts.h"

typedef LB_VECTOR(bool) flags;

struct counter {
	struct lb_sink sink;
	struct lb_stream_counts *counts;
	const struct lb_catalog *catalog;
	flags *unnamed; /* by stack: it has an unnamed frame */
};

/* A stack's caller has a lower id, so judging in order of id needs no walk. */
static bool judge_stacks_up_to(const struct counter *counter, lb_id last)
{
	flags *unnamed = counter->unnamed;

	for (lb_id id = unnamed->count; id <= last; id++) {
		const struct lb_stack *stack = lb_get_stack(counter->catalog, id);
		bool lacks = lb_get_frame(counter->catalog, stack->frame)->flags & LB_FRAME_UNNAMED;

		if (!lb_vector_push(unnamed,
				    lacks || (stack->caller && unnamed->items[stack->caller])))
			return false;
	}
	return true;
}

static struct lb_error *count_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct counter *counter = LB_CONTAINER_OF(sink, struct counter, sink);
	struct lb_stream_counts *counts = counter->counts;
	struct lb_stream_totals *stream = &counts->streams[event->stream];
	lb_id container = lb_get_task(counter->catalog, event->at[LB_COL_TASK])->container;
	uint64_t time = event->at[LB_COL_TIME], end = event->at[LB_COL_STACK_END];
	lb_id stack = event->at[LB_COL_STACK];

	if (!judge_stacks_up_to(counter, stack) ||
	    !lb_vector_extend(&counts->containers, (size_t)container + 1))
		return lb_error_no_memory();
	stream->seen.since = stream->events++ ? LB_MIN(stream->seen.since, time) : time;
	stream->seen.until = LB_MAX(stream->seen.until, lb_event_end(event));
	stream->named += stack && !counter->unnamed->items[stack];
	stream->stack_ends[end < LB_COUNTED_STACK_ENDS ? end : LB_END_UNKNOWN]++;
	counts->containers.items[container].events[event->stream]++;
	return NULL;
}

static struct lb_error *forget_stacks(void *unnamed)
{
	((flags *)unnamed)->count = 0;
	return NULL;
}

struct lb_error *lb_stream_counts_load(struct lb_stream_counts *counts, struct lb_input *input)
{
	LB_CLEANUP(lb_vector_release) flags unnamed = {0};
	struct counter counter = {{count_event}, counts, lb_input_catalog(input), &unnamed};

	lb_input_reduce_stacks(input);
	lb_input_allow_forgetting(input,
				  (struct lb_forgetting){LB_TABLE_COUNT, forget_stacks, &unnamed});
	LB_TRY(lb_input_scan_to_copy(input, LB_ALL_STREAMS, &counter.sink));
	if (!lb_vector_extend(&counts->containers,
			      lb_catalog_count(counter.catalog, LB_TABLE_CONTAINER)))
		return lb_error_no_memory();
	return NULL;
}

void lb_stream_counts_release(struct lb_stream_counts *counts)
{
	lb_vector_release(&counts->containers);
}
