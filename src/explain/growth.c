#include "explain/growth.h"

#include <math.h>

#include "base/collections/keyed.h"
#include "base/collections/search.h"
#include "model/census.h"

#define NOISE 0.04  /* of the rise */
#define ENOUGH 0.25 /* of the rise, to be its reason */

struct lb_counter lb_memory_in_use(const struct lb_evidence *evidence, lb_id container)
{
	struct lb_counter anonymous = lb_cgroup_counter(evidence, container, "memory.anon");

	return anonymous.count ? anonymous : lb_cgroup_counter(evidence, container, "memory.bytes");
}

struct lb_growth lb_find_growth(const struct lb_evidence *evidence, lb_id container, uint64_t until)
{
	struct lb_counter use = lb_memory_in_use(evidence, container);
	const struct lb_counter_reading *at = use.readings;
	size_t last = LB_COUNT_BEFORE(use.count, i, at[i].time <= until), lowest, first;

	if (last-- < 2)
		return (struct lb_growth){0};
	/* The last reading may be of a victim's teardown. */
	last -= at[last - 1].value > at[last].value;
	/* Back to the lowest, but not beyond a fall of half the rise. */
	for (lowest = first = last; first-- > 0;) {
		if (at[first].value <= at[lowest].value)
			lowest = first;
		else if ((at[first].value - at[lowest].value) * 2 >
			 at[last].value - at[lowest].value)
			break;
	}

	double floor = at[lowest].value + NOISE * (at[last].value - at[lowest].value), step = 0;

	for (first = last; first > lowest && at[first].value > floor; first--)
		step = fmax(step, lb_sub_or_zero(at[first].value, at[first - 1].value));
	return (struct lb_growth){
		container,
		{at[first].time, at[last].time},
		at[first].value,
		at[last].value,
		lb_counter_level(lb_cgroup_counter(evidence, container, "memory.limit"),
				 at[last].time),
		step,
	};
}

struct holder {
	lb_id function;
	double bytes;
};

struct holders {
	struct lb_sink sink;
	const struct lb_evidence *evidence;
	lb_id container;
	double sign;
	LB_VECTOR(struct holder) all;
	struct lb_map index; /* by function; plus one */
};

static void release_holders(struct holders *holders)
{
	lb_vector_release(&holders->all);
	lb_map_release(&holders->index);
}

/* These stacks are newer than the evidence, which has no roles for them. */
static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct holders *holders = LB_CONTAINER_OF(sink, struct holders, sink);
	const struct lb_catalog *catalog = holders->evidence->catalog;

	if (lb_container_of_task(holders->evidence, event->at[LB_COL_TASK]) != holders->container)
		return NULL;

	lb_id function = lb_wait_site(catalog, event->at[LB_COL_STACK]).function;
	const char *name = lb_get_string(catalog, function);

	if (!function || !strcmp(name, LB_FRAME_BEFORE_RECORDING) ||
	    !strcmp(name, LB_FRAME_UNACCOUNTED))
		return NULL;

	struct holder *holder =
		lb_keyed_item(&holders->index, &holders->all, function, (struct holder){function});

	if (!holder)
		return lb_error_no_memory();
	holder->bytes += holders->sign * event->at[LB_COL_WEIGHT];
	return NULL;
}

static struct lb_error *add_censuses(struct holders *holders, uint64_t time, double sign)
{
	holders->sign = sign;
	return lb_input_scan_all(holders->evidence->input, LB_STREAM_BIT(LB_STREAM_MEMORY),
				 (struct lb_range){time, time}, &holders->sink);
}

struct lb_error *lb_put_growth(struct lb_suspect *suspect, const struct lb_diagnosis *diagnosis,
			       const struct lb_growth *growth)
{
	LB_CLEANUP(release_holders)
	struct holders holders = {{take}, diagnosis->evidence, growth->container};
	struct holder most = {0, ENOUGH * (growth->to - growth->from)};

	LB_TRY(add_censuses(&holders, growth->range.since, -1));
	LB_TRY(add_censuses(&holders, growth->range.until, 1));
	lb_vector_for_each(holder, &holders.all)
		if (holder->bytes > most.bytes)
			most = *holder;
	lb_buffer_printf(&suspect->summary, "grew from %s to %s in %s",
			 lb_say_size(growth->from).text, lb_say_size(growth->to).text,
			 lb_say_time(lb_range_length(growth->range)).text);
	if (growth->limit)
		lb_end_line(&suspect->detail, "Its limit is %s.", lb_say_size(growth->limit).text);
	if (!most.function)
		return NULL;
	suspect->function = most.function;
	suspect->stream = LB_STREAM_MEMORY;
	lb_buffer_printf(&suspect->summary, "; %s took %s of that and kept it",
			 lb_say_string(diagnosis, most.function),
			 most.bytes > 0.9 * (growth->to - growth->from)
				 ? "nearly all"
				 : lb_say_size(most.bytes).text);
	return NULL;
}
