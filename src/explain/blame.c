#include "explain/blame.h"

#include "analyze/significance.h"
#include "base/clock.h"
#include "base/collections/keyed.h"

#define BASELINE (30 * LB_SECOND) /* on each side */
#define NEARLY 0.7
#define ENOUGH_FOR_A_NAME 0.3 /* of an unnamed function's score */

enum side {
	OUTSIDE,
	INSIDE
};

struct candidate {
	lb_id function;
	enum lb_frame_role role;
	lb_id counted_for; /* the last stack, so that recursion counts once */
	double samples[2];
	double depth; /* frames from the innermost, summed over the samples inside */
	double score;
};

struct count {
	const struct lb_evidence *evidence;
	const struct lb_blame_query *query;
	const struct lb_series *series;
	double (*by_stack)[2];
	size_t rows_inside;
	double samples[2], time[2], in_kernel, in_gc, in_cut_stacks;
	bool rose;			 /* by more than noise */
	double squares_inside, heaviest; /* of the samples' worths */
	struct lb_map index;		 /* by function; plus one */
	LB_VECTOR(struct candidate) candidates;
};

static void release_count(struct count *count)
{
	free(count->by_stack);
	lb_map_release(&count->index);
	lb_vector_release(&count->candidates);
}

static bool takes(const struct count *count, size_t row)
{
	const struct lb_blame_query *query = count->query;
	const struct lb_task *task = lb_get_task(count->evidence->catalog,
						 lb_series_get(count->series, row, LB_COL_TASK));

	return (!query->pid || task->pid == query->pid) &&
	       (!query->tid || task->tid == query->tid) &&
	       (!query->cpus ||
		lb_map_get(query->cpus, lb_series_get(count->series, row, LB_COL_CPU)));
}

static struct lb_row_list rows_within(const struct count *count, struct lb_range range)
{
	return lb_samples_of(count->evidence, count->query->stream, count->query->container,
			     range.since, lb_range_widen(range, 0, 1).until);
}

/* Where the rate varies, the sparsest samples count as one. */
static double worth_of(const struct count *count, size_t row)
{
	if (count->query->stream == LB_STREAM_CPU)
		return lb_time_of_sample(count->evidence, row) / count->evidence->sample_time;
	return count->evidence->resolution.one_in
		       ? LB_MAX(lb_series_get(count->series, row, LB_COL_WEIGHT), 1)
		       : 1;
}

static void count_stacks(struct count *count)
{
	struct lb_range window = count->query->window;
	/* In thinned time, as many samples lie further apart. */
	uint64_t thinning = LB_MIN(LB_MAX(count->evidence->resolution.one_in, 1), UINT16_MAX);
	uint64_t reach = count->query->without_baseline ? 0 : BASELINE * thinning;
	struct lb_range all =
		lb_range_common(count->evidence->range, lb_range_widen(window, reach, reach));
	struct lb_row_list rows = rows_within(count, all);

	count->time[INSIDE] = LB_MAX(lb_range_length(window), 1);
	count->time[OUTSIDE] = fmax(lb_range_length(all) - count->time[INSIDE], 0);
	lb_vector_for_each(row, &rows) {
		uint64_t time = lb_series_get(count->series, *row, LB_COL_TIME);
		enum side side = time >= window.since && time <= window.until;

		if (!takes(count, *row))
			continue;

		double worth = worth_of(count, *row);

		count->by_stack[lb_series_get(count->series, *row, LB_COL_STACK)][side] += worth;
		count->samples[side] += worth;
		if (side == INSIDE && count->query->stream == LB_STREAM_CPU &&
		    lb_sample_is_gc(count->evidence, *row))
			count->in_gc += worth;
		if (side == INSIDE &&
		    lb_series_get(count->series, *row, LB_COL_STACK_END) > LB_END_ROOT)
			count->in_cut_stacks += worth;
		count->squares_inside += side == INSIDE ? worth * worth : 0;
		count->heaviest = fmax(count->heaviest, worth);
		count->rows_inside += side == INSIDE;
	}
}

static struct lb_error *count_functions(struct count *count, lb_id stack)
{
	const struct lb_catalog *catalog = count->evidence->catalog;
	const double *samples = count->by_stack[stack];
	unsigned depth = 0;

	if (lb_role_for_blame(count->evidence, lb_get_stack(catalog, stack)->frame) ==
	    LB_ROLE_KERNEL)
		count->in_kernel += samples[INSIDE];
	for (lb_id at = stack; at; at = lb_get_stack(catalog, at)->caller, depth++) {
		lb_id frame = lb_get_stack(catalog, at)->frame;
		lb_id function = lb_get_frame(catalog, frame)->function;
		struct candidate *candidate = lb_keyed_item(
			&count->index, &count->candidates, function,
			(struct candidate){function, lb_role_for_blame(count->evidence, frame)});

		if (!candidate)
			return lb_error_no_memory();
		if (candidate->counted_for == stack)
			continue;
		candidate->counted_for = stack;
		candidate->samples[INSIDE] += samples[INSIDE];
		candidate->samples[OUTSIDE] += samples[OUTSIDE];
		candidate->depth += (double)depth * samples[INSIDE];
	}
	return NULL;
}

/* Where nothing rose by more than noise, the question is simply where the time went. */
static void score(struct count *count)
{
	double best = 0, quantum = count->squares_inside / count->samples[INSIDE];

	lb_vector_for_each(candidate, &count->candidates) {
		const double *samples = candidate->samples, *time = count->time;

		if (samples[INSIDE] * time[OUTSIDE] > samples[OUTSIDE] * time[INSIDE])
			candidate->score = lb_sampled_surprise(
				(struct lb_sampled){samples[INSIDE], time[INSIDE], quantum},
				(struct lb_sampled){samples[OUTSIDE], time[OUTSIDE],
						    count->heaviest});
		best = fmax(best, candidate->score);
	}
	count->rose = best >= lb_surprise_needed(count->candidates.count);
	if (count->rose)
		return;
	lb_vector_for_each(candidate, &count->candidates)
		candidate->score = candidate->samples[INSIDE];
}

static double best_score(const struct count *count, enum lb_frame_role worst_role)
{
	double best = 0;

	lb_vector_for_each(candidate, &count->candidates)
		if (candidate->role <= worst_role)
			best = fmax(best, candidate->score);
	return best;
}

static const struct candidate *choose(const struct count *count)
{
	const struct candidate *chosen = NULL;
	enum lb_frame_role role = LB_ROLE_APPLICATION;
	double enough = ENOUGH_FOR_A_NAME * best_score(count, LB_ROLE_KERNEL);

	/* Stacks that end inside a library hide its caller, so the few whole ones speak for them.
	 */
	if (count->rose)
		enough = fmin(enough,
			      fmax(enough * (1 - count->in_cut_stacks / count->samples[INSIDE]),
				   lb_surprise_needed(count->candidates.count)));
	while (!count->query->own_code_only && best_score(count, role) < enough)
		role++;

	double least = NEARLY * best_score(count, role);

	lb_vector_for_each(candidate, &count->candidates) {
		if (candidate->role > role || candidate->score <= 0 || candidate->score < least)
			continue;
		if (!chosen || candidate->depth / candidate->samples[INSIDE] <
				       chosen->depth / chosen->samples[INSIDE])
			chosen = candidate;
	}
	return chosen;
}

/* Boyer and Moore's vote, which finds a majority where there is one. */
struct vote {
	lb_id leader;
	size_t lead;
};

static void cast(struct vote *vote, lb_id id)
{
	if (!vote->lead)
		vote->leader = id;
	vote->lead += vote->leader == id ? 1 : -1;
}

static void find_task_and_caller(const struct count *count, struct lb_blame *blame)
{
	const struct lb_series *series = count->series;
	struct vote task = {0}, caller = {0}, frame = {0};
	struct lb_row_list rows = rows_within(count, count->query->window);

	lb_vector_for_each(row, &rows) {
		lb_id stack = lb_series_get(series, *row, LB_COL_STACK);

		if (!takes(count, *row) ||
		    (blame->function &&
		     !lb_stack_has_function(count->evidence->catalog, stack, blame->function)))
			continue;
		blame->stack = stack;
		cast(&task, lb_series_get(series, *row, LB_COL_TASK));
		cast(&frame,
		     lb_frame_of_function(count->evidence->catalog, stack, blame->function));
		cast(&caller, lb_own_caller(count->evidence, stack, blame->function));
	}
	blame->task = task.leader;
	blame->frame = frame.lead * 3 > blame->share * blame->samples ? frame.leader : 0;
	blame->caller = caller.lead * 2 > blame->share * blame->samples ? caller.leader : 0;
}

struct lb_error *lb_blame(const struct lb_evidence *evidence, const struct lb_blame_query *query,
			  struct lb_blame *blame)
{
	LB_CLEANUP(release_count)
	struct count count = {evidence, query, &evidence->timeline.streams[query->stream]};
	size_t stacks = lb_catalog_count(evidence->catalog, LB_TABLE_STACK);

	*blame = (struct lb_blame){0};
	count.by_stack = calloc(stacks, sizeof(*count.by_stack));
	if (!count.by_stack)
		return lb_error_no_memory();
	count_stacks(&count);
	if (!count.samples[INSIDE])
		return NULL;
	for (lb_id stack = 1; stack < stacks; stack++)
		if ((count.by_stack[stack][INSIDE] || count.by_stack[stack][OUTSIDE]) &&
		    !lb_stack_is_startup_or_exit(evidence, stack))
			LB_TRY(count_functions(&count, stack));
	score(&count);

	const struct candidate *chosen = choose(&count);

	blame->samples = count.rows_inside;
	blame->cpu_time = count.samples[INSIDE] * evidence->sample_time;
	blame->kernel_share = count.in_kernel / count.samples[INSIDE];
	blame->gc_share = count.in_gc / count.samples[INSIDE];
	if (chosen) {
		blame->function = chosen->function;
		blame->share = chosen->samples[INSIDE] / count.samples[INSIDE];
		blame->usual_share = chosen->samples[OUTSIDE] / (count.samples[OUTSIDE] ?: 1);
	}
	find_task_and_caller(&count, blame);
	return NULL;
}

struct lb_error *lb_blame_waits(const struct lb_evidence *evidence, lb_id container,
				struct lb_range range, uint32_t natures,
				const struct lb_interval **wait)
{
	LB_CLEANUP(lb_map_release) struct lb_map time_at = {0};
	struct lb_row_list rows = lb_waits_of(evidence, container);
	uint64_t most = 0;

	*wait = NULL;
	lb_vector_for_each(row, &rows) {
		const struct lb_interval *each = &evidence->waits.items[*row];

		if (!(natures >> each->nature & 1) || !lb_range_overlap(each->range, range))
			continue;

		uint64_t time = lb_map_get(&time_at, each->place) + 1 +
				(uint64_t)fmin(lb_weight_within(each, range), 1e15);

		if (!lb_map_put(&time_at, each->place, time))
			return lb_error_no_memory();
		if (time > most) {
			most = time;
			*wait = each;
		}
	}
	return NULL;
}

lb_id lb_own_function(const struct lb_evidence *evidence, lb_id stack)
{
	const struct lb_catalog *catalog = evidence->catalog;
	enum lb_frame_role best_role = LB_ROLE_KERNEL;
	lb_id best = 0;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		lb_id frame = lb_get_stack(catalog, stack)->frame;
		lb_id function = lb_get_frame(catalog, frame)->function;
		enum lb_frame_role role = lb_role_for_blame(evidence, frame);

		if (role == LB_ROLE_APPLICATION)
			return function;
		if (role < best_role) {
			best_role = role;
			best = function;
		}
	}
	return best;
}

lb_id lb_own_caller(const struct lb_evidence *evidence, lb_id stack, lb_id function)
{
	const struct lb_catalog *catalog = evidence->catalog;
	bool passed = false;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		lb_id frame = lb_get_stack(catalog, stack)->frame;
		lb_id name = lb_get_frame(catalog, frame)->function;

		if (name == function)
			passed = true;
		else if (passed && lb_role_for_blame(evidence, frame) == LB_ROLE_APPLICATION)
			return name;
	}
	return 0;
}

lb_id lb_frame_of_function(const struct lb_catalog *catalog, lb_id stack, lb_id function)
{
	for (; stack; stack = lb_get_stack(catalog, stack)->caller)
		if (lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame)->function ==
		    function)
			return lb_get_stack(catalog, stack)->frame;
	return 0;
}

bool lb_stack_has_function(const struct lb_catalog *catalog, lb_id stack, lb_id function)
{
	return lb_frame_of_function(catalog, stack, function);
}
