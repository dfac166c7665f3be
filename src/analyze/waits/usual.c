#include "analyze/waits/usual.h"

#include "base/collections/keyed.h"
#include "base/collections/search.h"
#include "model/weight.h"

#define TOLERANCE 3
#define OCCASIONS 4
#define POOL_THREADS 4
#define MOST_OF_THE_TIME 0.8

struct interval {
	uint64_t since, until;
	int32_t pid, tid;
	uint32_t count;
};

/* The waits of one container, state and stack. */
struct habit {
	LB_VECTOR(struct interval) intervals; /* by their end; only while learning */
	bool may_be_idling;
	bool outlasts_recording; /* some interval began before it, or had not ended */
	uint64_t limit, typical;
};

struct lb_usual_waits {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_range covered;
	LB_VECTOR(struct lb_wait_site) sites;
	struct lb_map site_of_stack; /* an index, plus one */
	LB_VECTOR(struct habit) habits;
	struct lb_map habit_of_key;	     /* likewise */
	struct lb_map first_seen, last_seen; /* by pid: a time, plus one */
};

struct length {
	uint64_t length;
	uint64_t rank; /* how many waits are up to here, itself included */
};

typedef LB_VECTOR(struct length) lengths;

static struct lb_wait_site site_of(struct lb_usual_waits *usual, lb_id stack)
{
	const struct lb_wait_site *site = lb_keyed_item(&usual->site_of_stack, &usual->sites, stack,
							lb_wait_site(usual->catalog, stack));

	/* Without memory it is only slower. */
	return site ? *site : lb_wait_site(usual->catalog, stack);
}

static uint64_t key_of(const struct lb_usual_waits *usual, const struct lb_event *wait,
		       const struct lb_wait_site *site)
{
	const struct lb_task *task = lb_get_task(usual->catalog, wait->at[LB_COL_TASK]);
	const uint64_t parts[] = {task->container, wait->at[LB_COL_STATE], site->path,
				  site->path ? task->process_name : task->comm};

	return lb_hash_bytes(parts, sizeof(parts));
}

static bool note_life(struct lb_usual_waits *usual, const struct interval *interval)
{
	uint64_t first = lb_map_get(&usual->first_seen, interval->pid) - 1;
	uint64_t last = lb_map_get(&usual->last_seen, interval->pid);

	return (interval->since >= first ||
		lb_map_put(&usual->first_seen, interval->pid, interval->since + 1)) &&
	       (interval->until < last ||
		lb_map_put(&usual->last_seen, interval->pid, interval->until + 1));
}

static struct lb_error *collect(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_usual_waits *usual = LB_CONTAINER_OF(sink, struct lb_usual_waits, sink);
	const struct lb_task *task = lb_get_task(usual->catalog, event->at[LB_COL_TASK]);
	uint64_t until = LB_MIN(lb_event_end(event), UINT64_MAX - 1);
	struct interval interval = {LB_MIN(event->at[LB_COL_TIME], until), until, task->pid,
				    task->tid, LB_MIN(lb_event_count(event), UINT32_MAX)};
	struct lb_wait_site site;
	struct habit *habit;

	if (!note_life(usual, &interval))
		return lb_error_no_memory();
	if (event->stream != LB_STREAM_WAIT || event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE ||
	    lb_wait_is_short_sample(event))
		return NULL;
	site = site_of(usual, event->at[LB_COL_STACK]);
	habit = lb_keyed_item(&usual->habit_of_key, &usual->habits, key_of(usual, event, &site),
			      (struct habit){0});
	if (!habit || !lb_vector_push(&habit->intervals, interval))
		return lb_error_no_memory();
	habit->may_be_idling =
		event->at[LB_COL_STATE] == LB_WAIT_SLEEPING && site.object != LB_WAIT_FOR_LOCK;
	if (event->at[LB_COL_ONGOING] || interval.since <= usual->covered.since)
		habit->outlasts_recording = true;
	return NULL;
}

/* How many intervals of at least `length` can be picked so that none overlaps another. */
static double count_occasions(const struct habit *habit, uint64_t length, struct lb_range unused)
{
	uint64_t free_from = 0, count = 0;

	lb_vector_for_each(interval, &habit->intervals) {
		if (interval->until - interval->since >= length && interval->since >= free_from) {
			free_from = interval->until;
			count += interval->count;
		}
	}
	return count;
}

/* The share of `span` during which some interval of at least `length` was under way. */
static double share_filled(const struct habit *habit, uint64_t length, struct lb_range span)
{
	uint64_t filled = 0, filled_from = span.until;

	for (size_t i = habit->intervals.count; i--;) {
		const struct interval *interval = &habit->intervals.items[i];
		uint64_t since = LB_MAX(interval->since, span.since);

		if (interval->until - interval->since < length || since >= filled_from)
			continue;
		filled += lb_sub_or_zero(LB_MIN(interval->until, filled_from), since);
		filled_from = since;
	}
	return span.until > span.since ? (double)filled / (span.until - span.since) : 0;
}

/* The greatest of the `sorted` lengths at which `measure` still reaches `wanted`, or 0. */
static uint64_t longest_with(double (*measure)(const struct habit *, uint64_t, struct lb_range),
			     double wanted, const struct habit *habit, const lengths *sorted,
			     struct lb_range span)
{
	size_t before = LB_COUNT_BEFORE(sorted->count, i,
					measure(habit, sorted->items[i].length, span) >= wanted);

	return before ? sorted->items[before - 1].length : 0;
}

static bool is_pool(const struct habit *habit)
{
	int32_t seen[POOL_THREADS];
	size_t count = 0;

	lb_vector_for_each(interval, &habit->intervals) {
		size_t i = 0;

		while (i < count && seen[i] != interval->tid)
			i++;
		if (i == count)
			seen[count++] = interval->tid;
		if (count == POOL_THREADS)
			return true;
	}
	return false;
}

/* From the first sign of any of the habit's processes to the last. */
static struct lb_range life_of(const struct lb_usual_waits *usual, const struct habit *habit)
{
	struct lb_range life = {UINT64_MAX, 0};

	lb_vector_for_each(interval, &habit->intervals) {
		uint64_t first = lb_map_get(&usual->first_seen, interval->pid) - 1;
		uint64_t last = lb_map_get(&usual->last_seen, interval->pid) - 1;

		life = (struct lb_range){LB_MIN(life.since, first), LB_MAX(life.until, last)};
	}
	life.since = LB_MAX(life.since, usual->covered.since);
	return life;
}

/* A lone thread's one wait is a stall, however short the recording, if it is seen whole. */
static uint64_t idling_length(const struct lb_usual_waits *usual, const struct habit *habit,
			      const lengths *sorted)
{
	bool pool = is_pool(habit);

	if (!habit->may_be_idling || !(pool || habit->outlasts_recording))
		return 0;
	return longest_with(share_filled, MOST_OF_THE_TIME, habit, sorted,
			    pool ? life_of(usual, habit) : usual->covered);
}

static int by_end(const void *a, const void *b)
{
	return LB_COMPARE(((const struct interval *)a)->until, ((const struct interval *)b)->until);
}

static int by_length(const void *a, const void *b)
{
	return LB_COMPARE(((const struct length *)a)->length, ((const struct length *)b)->length);
}

/* Of the wait that has `shorter` others before it. */
static uint64_t length_after(const lengths *sorted, uint64_t shorter)
{
	return sorted->items[LB_COUNT_BEFORE(sorted->count, i, sorted->items[i].rank <= shorter)]
		.length;
}

static struct lb_error *set_limit(const struct lb_usual_waits *usual, struct habit *habit)
{
	LB_CLEANUP(lb_vector_release) lengths sorted = {0};
	uint64_t recurring, idling, all = 0;
	size_t usual_count = 0;

	lb_vector_for_each(interval, &habit->intervals)
		if (!lb_vector_push(&sorted, ((struct length){interval->until - interval->since,
							      interval->count})))
			return lb_error_no_memory();
	if (!sorted.count)
		return NULL;
	lb_vector_sort(&sorted, by_length);
	lb_vector_for_each(each, &sorted)
		each->rank = all += each->rank;
	lb_vector_sort(&habit->intervals, by_end);
	recurring = longest_with(count_occasions, OCCASIONS, habit, &sorted, usual->covered);
	recurring = LB_MIN(recurring, length_after(&sorted, (all - 1) * 9 / 10));
	idling = idling_length(usual, habit, &sorted);
	if (__builtin_mul_overflow(LB_MAX(recurring, idling), TOLERANCE, &habit->limit))
		habit->limit = UINT64_MAX;
	while (usual_count < sorted.count && sorted.items[usual_count].length <= habit->limit)
		usual_count++;
	habit->typical =
		usual_count ? length_after(&sorted, sorted.items[usual_count - 1].rank / 2) : 0;
	lb_vector_release(&habit->intervals);
	return NULL;
}

static struct lb_error *forget_sites(void *context)
{
	struct lb_usual_waits *usual = context;

	lb_map_clear(&usual->site_of_stack);
	usual->sites.count = 0;
	return NULL;
}

struct lb_forgetting lb_usual_waits_forgetting(struct lb_usual_waits *usual)
{
	return (struct lb_forgetting){LB_TABLE_STACK, forget_sites, usual};
}

struct lb_error *lb_usual_waits_learn(struct lb_input *input, struct lb_usual_waits **result)
{
	LB_OWNED(lb_usual_waits) usual = calloc(1, sizeof(*usual));

	if (!usual)
		return lb_error_no_memory();
	usual->sink.accept = collect;
	usual->catalog = lb_input_catalog(input);
	usual->covered = lb_input_meta(input)->covered;
	/* CPU samples show how long a process lived. */
	lb_input_skip_stacks(input, LB_STREAM_BIT(LB_STREAM_CPU));
	lb_input_allow_forgetting(input, lb_usual_waits_forgetting(usual));
	LB_TRY(lb_input_scan_all(input,
				 LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_CPU),
				 LB_ALL_TIME, &usual->sink));
	lb_vector_for_each(habit, &usual->habits)
		LB_TRY(set_limit(usual, habit));
	*result = LB_STEAL(usual);
	return NULL;
}

struct lb_wait_verdict lb_usual_waits_judge(struct lb_usual_waits *usual,
					    const struct lb_event *wait)
{
	struct lb_wait_verdict verdict = {.site = site_of(usual, wait->at[LB_COL_STACK])};
	uint64_t known = lb_map_get(&usual->habit_of_key, key_of(usual, wait, &verdict.site));

	if (lb_wait_is_short_sample(wait)) {
		verdict.usual = true;
	} else if (known) {
		const struct habit *habit = &usual->habits.items[known - 1];

		verdict.typical = habit->typical;
		verdict.usual = wait->at[LB_COL_DURATION] <= habit->limit ||
				verdict.site.object == LB_WAIT_FOR_CHILD;
	}
	return verdict;
}

void lb_usual_waits_free(struct lb_usual_waits *usual)
{
	if (!usual)
		return;
	lb_vector_for_each(habit, &usual->habits)
		lb_vector_release(&habit->intervals);
	lb_vector_release(&usual->habits);
	lb_vector_release(&usual->sites);
	lb_map_release(&usual->site_of_stack);
	lb_map_release(&usual->habit_of_key);
	lb_map_release(&usual->first_seen);
	lb_map_release(&usual->last_seen);
	free(usual);
}
