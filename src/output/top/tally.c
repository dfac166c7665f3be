#include "output/top/tally.h"

#include <math.h>

#include "analyze/steps/sums.h"
#include "base/collections/keyed.h"
#include "model/weight.h"

#define OF(stream) LB_STREAM_BIT(LB_STREAM_##stream)

struct lb_top_tally_row *lb_top_tally_row(struct lb_top_tally *tally, lb_id group, lb_id function)
{
	return lb_keyed_item(&tally->row_places, &tally->rows, (uint64_t)group << 32 | function,
			     (struct lb_top_tally_row){group, function});
}

static lb_id own_function(struct lb_top_tally *tally, lb_id stack)
{
	uint64_t known = lb_map_get(&tally->functions, stack);
	lb_id function = known ? known - 1 : lb_wait_site(tally->grouping.catalog, stack).function;

	/* Without memory it is only slower. */
	if (!known)
		lb_map_put(&tally->functions, stack, function + 1ull);
	return function;
}

static struct lb_error *add_to_function(struct lb_top_tally *tally, struct lb_top_tally_row *row,
					lb_id function, uint64_t weight)
{
	uint64_t key = (uint64_t)(row - tally->rows.items) << 32 | function;
	uint64_t sum = lb_map_get(&tally->weights, key) + weight;

	if (!function || !sum)
		return NULL;
	if (sum > row->hottest_weight) {
		row->hottest = function;
		row->hottest_weight = sum;
	}
	return lb_map_put(&tally->weights, key, sum) ? NULL : lb_error_no_memory();
}

static struct lb_error *add_sample(struct lb_top_tally *tally, struct lb_top_tally_row *row,
				   const struct lb_event *sample)
{
	const struct lb_catalog *catalog = tally->grouping.catalog;
	lb_id stack = sample->at[LB_COL_STACK];
	const struct lb_frame *innermost =
		lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);
	uint64_t weight = sample->at[LB_COL_WEIGHT];

	row->samples++;
	row->cpu += weight;
	if (lb_get_module(catalog, innermost->module)->kind == LB_MODULE_KERNEL)
		row->kernel += weight;
	return add_to_function(tally, row,
			       tally->tab == LB_TAB_FUNCTIONS ? innermost->function
							      : own_function(tally, stack),
			       weight);
}

static struct lb_error *add_unusual_wait(struct lb_top_tally *tally, const struct lb_event *wait)
{
	struct lb_wait_verdict verdict = lb_usual_waits_judge(tally->usual, wait);
	uint64_t duration = wait->at[LB_COL_DURATION];

	if (verdict.usual)
		return NULL;

	struct lb_top_tally_row *row = lb_top_tally_row(
		tally, lb_group_of_event(&tally->grouping, wait), verdict.site.function);

	if (!row)
		return lb_error_no_memory();
	row->waits += lb_event_count(wait);
	row->longest = fmax(row->longest, duration);
	/* A thread can be preempted in any call, so there the call says nothing. */
	if (wait->at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
		return NULL;
	return add_to_function(tally, row, verdict.site.call, duration);
}

static void add_wait(const struct lb_top_tally *tally, struct lb_top_tally_row *row,
		     const struct lb_event *wait)
{
	double time = lb_weight_in_range(tally->input, wait, tally->shown);

	if (wait->at[LB_COL_STATE] == LB_WAIT_IO)
		row->io_wait += time;
	else if (wait->at[LB_COL_STATE] == LB_WAIT_RUNNABLE &&
		 wait->at[LB_COL_CAUSE] != LB_CAUSE_QUOTA)
		row->queued += time;
}

static void add_process(struct lb_top_tally_row *row, const uint64_t *at)
{
	bool failed = (at[LB_COL_STATUS] && at[LB_COL_STATUS] != LB_ABSENT) ||
		      (at[LB_COL_SIGNAL] && at[LB_COL_SIGNAL] != LB_ABSENT);

	if (at[LB_COL_PROCESS_KIND] == LB_PROCESS_EXEC) {
		row->execs += at[LB_COL_WEIGHT];
	} else if (at[LB_COL_PROCESS_KIND] == LB_PROCESS_EXIT) {
		row->exits += at[LB_COL_WEIGHT];
		row->failed_exits += failed ? at[LB_COL_WEIGHT] : 0;
	}
}

static struct lb_error *add_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_top_tally *tally = LB_CONTAINER_OF(sink, struct lb_top_tally, sink);
	const uint64_t *at = event->at;
	bool by_function = tally->tab == LB_TAB_FUNCTIONS || tally->tab == LB_TAB_MEMORY;

	if (tally->tab != LB_TAB_CONTAINERS &&
	    lb_get_task(tally->grouping.catalog, at[LB_COL_TASK])->container != tally->container)
		return NULL;
	if (tally->tab == LB_TAB_WAITS)
		return add_unusual_wait(tally, event);
	if (event->stream == LB_STREAM_MEMORY && !at[LB_COL_WEIGHT])
		return NULL;
	/* One that woke has run, if too briefly for a sample. */
	if (event->stream == LB_STREAM_WAIT && at[LB_COL_STATE] == LB_WAIT_SLEEPING &&
	    (at[LB_COL_ONGOING] || lb_event_end(event) > tally->shown.until))
		return NULL;

	struct lb_top_tally_row *row =
		lb_top_tally_row(tally, lb_group_of_event(&tally->grouping, event),
				 by_function ? own_function(tally, at[LB_COL_STACK]) : 0);

	if (!row)
		return lb_error_no_memory();
	if (event->stream == LB_STREAM_CPU)
		return add_sample(tally, row, event);
	if (event->stream == LB_STREAM_WAIT) {
		add_wait(tally, row, event);
	} else if (event->stream == LB_STREAM_PROCESS) {
		add_process(row, at);
	} else if (event->stream == LB_STREAM_MEMORY) {
		row->resident += at[LB_COL_WEIGHT];
	} else if (event->stream == LB_STREAM_NETWORK) {
		row->network_errors += at[LB_COL_WEIGHT];
	} else if (event->stream == LB_STREAM_DISK) {
		row->disk_bytes += at[LB_COL_WEIGHT];
		row->operations += at[LB_COL_OPERATIONS];
		row->latency += at[LB_COL_LATENCY];
		row->longest = fmax(row->longest, at[LB_COL_LONGEST]);
	}
	return NULL;
}

static uint32_t streams_of(enum lb_top_tab tab)
{
	if (tab == LB_TAB_CONTAINERS)
		return OF(CPU) | OF(WAIT) | OF(PROCESS) | OF(DISK) | OF(NETWORK);
	if (tab == LB_TAB_PROCESSES)
		return OF(CPU) | OF(WAIT) | OF(DISK);
	if (tab == LB_TAB_THREADS)
		return OF(CPU) | OF(WAIT);
	return LB_STREAM_BIT(lb_top_tabs[tab].stream);
}

struct lb_error *lb_top_tally_load(struct lb_top_tally *tally)
{
	struct lb_range range = tally->shown;

	/* An event at the end of one interval is in the next. */
	range.until -= range.until > range.since &&
		       range.until < lb_input_meta(tally->input)->covered.until;
	tally->sink.accept = add_event;
	if (tally->tab == LB_TAB_WAITS)
		LB_TRY(lb_usual_waits_learn(tally->input, &tally->usual));
	else
		lb_input_skip_stacks(tally->input, OF(WAIT));
	return lb_input_scan_range(tally->input, streams_of(tally->tab), range, &tally->sink);
}

void lb_top_tally_release(struct lb_top_tally *tally)
{
	lb_grouping_release(&tally->grouping);
	lb_vector_release(&tally->rows);
	lb_map_release(&tally->row_places);
	lb_map_release(&tally->weights);
	lb_map_release(&tally->functions);
	lb_usual_waits_free(tally->usual);
}
