#include "analyze/steps/sums.h"

#include "model/weight.h"

double lb_weight_in_range(const struct lb_input *input, const struct lb_event *event,
			  struct lb_range range)
{
	if (!event->at[LB_COL_DURATION])
		return event->at[LB_COL_WEIGHT];
	return lb_event_weight_of(
		event, lb_input_time_within(input, lb_range_common(lb_event_range(event), range)));
}

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_step_sums *sums = LB_CONTAINER_OF(sink, struct lb_step_sums, sink);
	struct lb_steps steps = sums->steps;
	size_t start = (size_t)lb_group_of_event(sums->grouping, event) * steps.count;
	size_t first = lb_step_at(steps, event->at[LB_COL_TIME]);
	size_t last = event->at[LB_COL_DURATION] ? lb_step_at(steps, lb_event_end(event)) : first;

	if (!lb_vector_extend(&sums->sums, start + steps.count))
		return lb_error_no_memory();
	sums->sums.items[start + first].events++;
	for (size_t step = first; step <= last; step++)
		sums->sums.items[start + step].weight +=
			lb_weight_in_range(sums->input, event, lb_step_range(steps, step));
	return NULL;
}

struct lb_error *lb_step_sums_load(struct lb_step_sums *sums, struct lb_input *input,
				   enum lb_stream stream)
{
	sums->sink.accept = add_event;
	sums->input = input;
	lb_input_skip_stacks(input, LB_ALL_STREAMS);
	LB_TRY(lb_input_scan_range(input, LB_STREAM_BIT(stream), lb_steps_range(sums->steps),
				   &sums->sink));
	return lb_grouping_check(sums->grouping);
}

size_t lb_step_sums_groups(const struct lb_step_sums *sums)
{
	return sums->sums.count / sums->steps.count;
}

struct lb_step_sum lb_step_sum(const struct lb_step_sums *sums, lb_id group, size_t step)
{
	return group < lb_step_sums_groups(sums)
		       ? sums->sums.items[(size_t)group * sums->steps.count + step]
		       : (struct lb_step_sum){0};
}

void lb_step_sums_release(struct lb_step_sums *sums)
{
	lb_vector_release(&sums->sums);
}
