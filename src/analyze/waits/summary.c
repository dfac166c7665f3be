#include "analyze/waits/summary.h"

#include "model/weight.h"

struct place_key {
	struct lb_wait_place place;
	uint32_t present; /* keeps it from being all zeroes, which has id 0 */
};

/* Processes of one name in one container are one cause. */
struct cause_key {
	lb_id row;
	uint16_t cause;
	uint16_t runnable;
	lb_id container;
	lb_id process_name;
};

struct loader {
	struct lb_sink sink;
	struct lb_wait_summary *summary;
	const struct lb_catalog *catalog;
	struct lb_usual_waits *usual;
	const struct lb_input *input;
	bool by_function;
};

static void note_waker(struct lb_wait_cause_sum *sum, const struct lb_catalog *catalog,
		       const struct lb_event *wait)
{
	if (!wait->at[LB_COL_OTHER_STACK] || wait->at[LB_COL_DURATION] <= sum->longest)
		return;

	struct lb_wait_site site = lb_wait_site(catalog, wait->at[LB_COL_OTHER_STACK]);

	/* They are the same where none is the application's. */
	if (site.function == site.call)
		return;
	sum->longest = wait->at[LB_COL_DURATION];
	sum->function = site.function;
}

static struct lb_error *add_cause(struct loader *loader, lb_id row_id, const struct lb_event *wait,
				  uint64_t time)
{
	struct lb_wait_summary *summary = loader->summary;
	const struct lb_task *other = lb_get_task(loader->catalog, wait->at[LB_COL_OTHER_TASK]);
	struct cause_key key = {row_id, wait->at[LB_COL_CAUSE],
				wait->at[LB_COL_STATE] == LB_WAIT_RUNNABLE, other->container,
				other->process_name};
	struct lb_wait_row *row = &summary->rows.items[row_id - 1];
	lb_id id = lb_rows_add(&summary->causes, &key);

	if (!id || !lb_vector_extend(&summary->caused, id))
		return lb_error_no_memory();

	struct lb_wait_cause_sum *sum = &summary->caused.items[id - 1];

	sum->time += time;
	note_waker(sum, loader->catalog, wait);
	if (sum->time >= row->caused) {
		row->caused = sum->time;
		row->other_function = sum->function;
		row->cause = key.cause;
		row->runnable = key.runnable;
		row->other = wait->at[LB_COL_OTHER_TASK];
	}
	return NULL;
}

static struct lb_wait_target target_of(const struct lb_event *wait)
{
	return (struct lb_wait_target){wait->at[LB_COL_TARGET], wait->at[LB_COL_PEER],
				       wait->at[LB_COL_TARGET_KIND], wait->at[LB_COL_CONNECTION]};
}

/* Each client has a port of its own, and each idle thread a futex or a pipe: those make no rows. */
static struct lb_wait_target telling_part(const struct lb_event *wait,
					  const struct lb_wait_verdict *verdict)
{
	struct lb_wait_target target = target_of(wait);
	bool is_mutex = verdict->site.object == LB_WAIT_FOR_LOCK || wait->at[LB_COL_ACTIVITY];

	if (target.kind == LB_TARGET_SOCKET ? target.connection == LB_CONNECTION_ACCEPTED
					    : verdict->usual || target.kind == LB_TARGET_PIPE ||
						      (target.kind == LB_TARGET_LOCK && !is_mutex))
		target.target = 0;
	return target;
}

static void keep_shared(struct lb_wait_target *shared, struct lb_wait_target other)
{
	*shared = (struct lb_wait_target){
		shared->target == other.target ? other.target : 0,
		shared->peer == other.peer ? other.peer : 0,
		shared->kind == other.kind ? other.kind : 0,
		shared->connection == other.connection ? other.connection : 0,
	};
}

static struct lb_error *add_wait(struct lb_sink *sink, const struct lb_event *wait)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);
	struct lb_wait_summary *summary = loader->summary;
	struct lb_wait_verdict verdict = lb_usual_waits_judge(loader->usual, wait);
	struct lb_range whole = {wait->at[LB_COL_TIME], lb_event_end(wait)};
	uint64_t part = lb_input_time_within(loader->input, whole);
	uint64_t time = lb_event_weight_of(wait, part);
	struct lb_wait_site site = loader->by_function ? verdict.site : (struct lb_wait_site){0};
	/* A thread can be preempted in any call, so there the call says nothing. */
	lb_id call = wait->at[LB_COL_STATE] == LB_WAIT_RUNNABLE ? 0 : site.call;
	struct lb_wait_place place = {lb_group_of_event(summary->grouping, wait), site.function,
				      call, verdict.usual, wait->at[LB_COL_ACTIVITY]};

	if (summary->by_target)
		place.target = telling_part(wait, &verdict);

	struct place_key key = {place, true};
	lb_id id = lb_rows_add(&summary->places, &key);
	struct lb_wait_row *row;

	if (!id || !lb_vector_extend(&summary->rows, id))
		return lb_error_no_memory();
	row = &summary->rows.items[id - 1];
	row->place = place;
	if (!row->count)
		row->target = target_of(wait);
	keep_shared(&row->target, target_of(wait));
	row->count += lb_event_count(wait);
	row->ongoing += wait->at[LB_COL_ONGOING] != 0;
	row->total += time;
	if (lb_range_length(whole) >= lb_range_length(row->longest_whole)) {
		row->longest_whole = whole;
		row->typical = verdict.typical;
	}
	if (part >= row->longest) {
		row->longest = part;
		row->longest_range = whole;
		row->longest_is_earlier =
			part < lb_range_length(whole) &&
			!lb_input_time_within(loader->input,
					      (struct lb_range){whole.since, whole.since + 1});
		row->longest_task = wait->at[LB_COL_TASK];
		row->longest_holder = wait->at[LB_COL_HOLDER];
	}
	return add_cause(loader, id, wait, time);
}

struct lb_error *lb_wait_summary_load(struct lb_wait_summary *summary, struct lb_input *input)
{
	LB_OWNED(lb_usual_waits) usual = NULL;
	struct loader loader = {{add_wait}, summary, lb_input_catalog(input)};

	summary->places.row_size = sizeof(struct place_key);
	summary->causes.row_size = sizeof(struct cause_key);
	LB_TRY(lb_grouping_enter(summary->grouping, input));
	/* Learning reads the whole file, and most of a directory's are of other times. */
	if (!lb_ranges_overlap(lb_input_extent(input), lb_input_asked_range(input)))
		return NULL;
	LB_TRY(lb_usual_waits_learn(input, &usual));
	loader.usual = usual;
	loader.by_function = lb_grouping_has(summary->grouping, LB_KEY_FUNCTION);
	loader.input = input;
	lb_input_allow_forgetting(input, lb_usual_waits_forgetting(usual));
	LB_TRY(lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_WAIT), &loader.sink));
	return lb_grouping_check(summary->grouping);
}

static int by_interest(const void *left, const void *right)
{
	const struct lb_wait_row *a = left, *b = right;

	if (a->place.usual != b->place.usual)
		return a->place.usual ? 1 : -1;
	if (!a->place.usual && a->longest != b->longest)
		return LB_COMPARE(b->longest, a->longest);
	return LB_COMPARE(b->total, a->total)
		       ?: LB_COMPARE(a->longest_range.since, b->longest_range.since);
}

void lb_wait_summary_finish(struct lb_wait_summary *summary)
{
	lb_vector_sort(&summary->rows, by_interest);
}

void lb_wait_summary_release(struct lb_wait_summary *summary)
{
	lb_vector_release(&summary->rows);
	lb_rows_release(&summary->places);
	lb_rows_release(&summary->causes);
	lb_vector_release(&summary->caused);
}
