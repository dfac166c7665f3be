#include "store/thinning/readings.h"

#include <math.h>

#define MAX_HELD_SERIES 32768
#define JUMP 4	     /* times the largest recent change */
#define FADING 0.995 /* of that, with each reading */
#define RESETS_PER_STEP 2

struct reading {
	uint64_t time, value;
	bool is_out;
};

struct series {
	enum lb_stream stream;
	struct reading last, peak; /* the peak is of this step, and was followed by a fall */
	double largest_change;
	unsigned resets;
	uint64_t columns[]; /* in the order of the stream's */
};

static struct lb_error *put(struct lb_reading_thinner *thinner, const struct series *series,
			    struct reading *reading)
{
	if (reading->is_out)
		return NULL;

	const struct lb_stream_schema *schema = &lb_stream_schemas[series->stream];
	struct lb_event event = {series->stream};

	for (size_t i = 0; i < schema->column_count; i++)
		event.at[schema->columns[i]] = series->columns[i];
	event.at[LB_COL_TIME] = reading->time;
	event.at[LB_COL_VALUE] = reading->value;
	reading->is_out = true;
	return lb_sink_put(thinner->next, &event);
}

static struct lb_error *put_held(struct lb_reading_thinner *thinner, struct series *series)
{
	return put(thinner, series, &series->peak) ?: put(thinner, series, &series->last);
}

static struct lb_error *start(struct lb_reading_thinner *thinner, struct series *series,
			      const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];

	*series = (struct series){
		event->stream, {event->at[LB_COL_TIME], event->at[LB_COL_VALUE]}, {.is_out = true}};
	for (size_t i = 0; i < schema->column_count; i++)
		series->columns[i] = event->at[schema->columns[i]];
	return put(thinner, series, &series->last);
}

static struct lb_error *follow(struct lb_reading_thinner *thinner, struct series *series,
			       struct reading now, uint64_t step)
{
	struct reading *last = &series->last;
	double change = now.value > last->value ? now.value - last->value : last->value - now.value;
	bool is_reset =
		now.value <= last->value / 2 && change > 0 && series->resets++ < RESETS_PER_STEP;
	bool keeps_both = !step || is_reset || change > JUMP * series->largest_change;
	bool begins_step = step && now.time / step != last->time / step;

	series->largest_change = fmax(change, FADING * series->largest_change);
	if (keeps_both)
		LB_TRY(put_held(thinner, series));
	if (now.value < last->value && last->value > series->peak.value)
		series->peak = *last;
	if (begins_step) {
		LB_TRY(put(thinner, series, &series->peak));
		series->peak.value = series->resets = 0;
	}
	*last = now;
	return keeps_both || begins_step ? put(thinner, series, last) : NULL;
}

struct lb_error *lb_thin_reading(struct lb_reading_thinner *thinner, const struct lb_event *event,
				 uint64_t step)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	struct reading now = {event->at[LB_COL_TIME], event->at[LB_COL_VALUE]};
	uint64_t key = event->stream;

	for (size_t i = 1; i < schema->column_count; i++)
		if (schema->columns[i] != LB_COL_VALUE)
			key = lb_hash_pair(key, event->at[schema->columns[i]]);

	struct series *series = lb_map_get_pointer(&thinner->series, key);

	if (series && now.time >= series->last.time)
		return follow(thinner, series, now, step);
	/* A file's events are in no promised order, but come in long runs that are. */
	if (series)
		return put_held(thinner, series) ?: start(thinner, series, event);
	if (thinner->series.count == MAX_HELD_SERIES)
		LB_TRY(lb_reading_thinner_flush(thinner));
	series = lb_map_get_or_add(&thinner->series, key,
				   sizeof(*series) + schema->column_count * sizeof(uint64_t));
	return series ? start(thinner, series, event) : lb_error_no_memory();
}

struct lb_error *lb_reading_thinner_flush(struct lb_reading_thinner *thinner)
{
	lb_map_for_each(entry, &thinner->series)
		LB_TRY(put_held(thinner, entry->pointer));
	lb_reading_thinner_release(thinner);
	return NULL;
}

void lb_reading_thinner_release(struct lb_reading_thinner *thinner)
{
	lb_map_release_all(&thinner->series);
}
