#include "analyze/steps/readings.h"

#include "base/clock.h"

struct reading {
	uint64_t time, value;
};

struct lb_kept_readings {
	bool any;
	struct reading first, last;
	uint64_t peak;
};

/* A counter has a place for each step, one for all the time before them, and one for all after. */
static size_t places(const struct lb_step_readings *readings)
{
	return readings->steps.count + 2;
}

static size_t place_of(struct lb_steps steps, uint64_t time)
{
	if (time < steps.start)
		return 0;
	return time > lb_steps_range(steps).until ? steps.count + 1 : lb_step_at(steps, time) + 1;
}

static struct lb_error *add_reading(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_step_readings *readings = LB_CONTAINER_OF(sink, struct lb_step_readings, sink);
	const uint64_t *at = event->at;
	lb_id group = lb_group_of_event(readings->grouping, event);
	const struct lb_task *task = lb_get_task(readings->grouping->catalog, at[LB_COL_TASK]);
	struct lb_counter counter = {group,	      readings->grouping->host, task->container,
				     task->cgroup,    at[LB_COL_SOURCE],	at[LB_COL_DEVICE],
				     at[LB_COL_NAME], at[LB_COL_PORT],		task->pid};
	struct reading reading = {at[LB_COL_TIME], at[LB_COL_VALUE]};
	size_t id = lb_rows_add(&readings->counters, &counter);

	if (readings->counters.failed || !lb_vector_extend(&readings->kept, id * places(readings)))
		return lb_error_no_memory();
	if (!id)
		return NULL;

	struct lb_kept_readings *kept =
		&readings->kept.items[(id - 1) * places(readings) +
				      place_of(readings->steps, reading.time)];

	if (!kept->any || reading.time < kept->first.time)
		kept->first = reading;
	if (reading.time >= kept->last.time)
		kept->last = reading;
	kept->peak = LB_MAX(kept->peak, reading.value);
	kept->any = true;
	return NULL;
}

struct lb_error *lb_step_readings_load(struct lb_step_readings *readings, struct lb_input *input,
				       struct lb_range range)
{
	readings->sink.accept = add_reading;
	readings->input = input;
	readings->counters.row_size = sizeof(struct lb_counter);
	LB_TRY(lb_input_scan_range(input, LB_STREAM_BIT(LB_STREAM_COUNTER), range,
				   &readings->sink));
	return lb_grouping_check(readings->grouping);
}

size_t lb_step_readings_count(const struct lb_step_readings *readings)
{
	return readings->counters.stored;
}

const struct lb_counter *lb_step_readings_counter(const struct lb_step_readings *readings,
						  size_t index)
{
	return lb_rows_get(&readings->counters, index + 1);
}

/* What a counter did while nothing was recorded belongs to no step. */
static void add_between(struct lb_counter_step *result, const struct lb_input *input,
			struct lb_range step, struct reading from, struct reading to)
{
	struct lb_range between = {from.time, to.time};
	uint64_t length = lb_range_length(between), part = lb_range_overlap(between, step);

	if (!part || lb_input_time_within(input, between) + LB_SECOND < length)
		return;
	result->watched += part;
	result->rise += (double)lb_sub_or_zero(to.value, from.value) * part / length;
}

struct lb_counter_step lb_counter_step(const struct lb_step_readings *readings, size_t index,
				       size_t step)
{
	const struct lb_kept_readings *all = &readings->kept.items[index * places(readings)];
	const struct lb_kept_readings *own = &all[step + 1], *before = own - 1, *after = own + 1;
	struct lb_range range = lb_step_range(readings->steps, step);
	struct lb_counter_step result = {0};

	while (before > all && !before->any)
		before--;
	while (after < all + places(readings) - 1 && !after->any)
		after++;
	if (before->any && (own->any || after->any))
		add_between(&result, readings->input, range, before->last,
			    own->any ? own->first : after->first);
	if (own->any && after->any)
		add_between(&result, readings->input, range, own->last, after->first);
	/* The peak keeps the rise of one that was reset within the step. */
	result.watched += own->last.time - own->first.time;
	result.rise += own->peak - own->first.value;
	result.was_read = own->any;
	result.has_level = own->any || before->any;
	result.last = own->any ? own->last.value : before->last.value;
	result.peak = own->any ? own->peak : result.last;
	return result;
}

void lb_step_readings_release(struct lb_step_readings *readings)
{
	lb_rows_release(&readings->counters);
	lb_vector_release(&readings->kept);
}
