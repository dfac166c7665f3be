#include "analyze/waits/usual.h"

#include "base/collections/keyed.h"
#include "base/collections/search.h"
#include "model/weight.h"

#define TOLERANCE 3
#define OCCASIONS 4
#define POOL_THREADS 4
#define MOST_OF_THE_TIME 0.8
#define ALL_THE_TIME 0.95
#define VISITS_TO_A_HOME 5
#define FEWEST_FRAMES 4	 /* of a stack that was cut short, to tell anything */
#define HOME_ADVANTAGE 3 /* in frames, of the natures that are made for idling */
#define LONG_SLEEP (2 * LB_SECOND)
#define START_OF_A_THREAD (250 * LB_MILLISECOND)
#define ANY_SHORT_WAIT (20 * LB_MILLISECOND)
#define LONGEST_USUAL_LOCK (100 * LB_MILLISECOND)

struct interval {
	uint64_t since, until;
	int32_t pid, tid;
	uint32_t count;
};

/* The waits of one place. */
struct habit {
	LB_VECTOR(struct interval) intervals; /* by their end; only while learning */
	struct lb_wait_clues clues;
	struct lb_wait_site site;
	lb_id target;		    /* its first wait's */
	uint32_t whole;		    /* the home of whose stack this is only a part, or 0 */
	enum lb_wait_nature nature; /* the most idle of its waits' */
	int32_t exited;		    /* a process whose end ended a wait here, or 0 */
	uint32_t visits, wakings;   /* the latter by others, and not by a timer */
	/* Its long waits' time, its threads' lives, and what is left of those once they came. */
	double time, lives, remainders;
	double quarters[4]; /* `time`, by the part of the recording */
	bool on_a_pipe, targets_differ;
	bool outlasts_recording; /* some interval began before it, or had not ended */
	bool is_cut, is_home, interrupts_work, serves, idle;
	uint64_t limit, idle_limit, typical;
};

struct thread {
	struct lb_range life;
	uint32_t home; /* a place, or 0 */
};

/* Each event extends only its task's life. Settling passes those on to threads and processes. */
struct seen_task {
	struct lb_range life;
	uint32_t thread, process;
};

/* One thread's waits at one place. */
struct stay {
	uint32_t thread, place;
	uint64_t since;
};

struct known_stack {
	struct lb_wait_site site;
	struct lb_wait_clues clues;
};

struct lb_usual_waits {
	const struct lb_catalog *catalog;
	struct lb_range covered;
	struct lb_clue_cache clue_cache;
	LB_VECTOR(struct known_stack) sites;
	LB_VECTOR(struct habit) habits;
	LB_VECTOR(struct seen_task) tasks;
	LB_VECTOR(struct thread) threads;
	LB_VECTOR(struct stay) stays;
	LB_VECTOR(struct lb_range) lives;
	/* Indexes in those, plus one. */
	LB_VECTOR(uint32_t) task_of_id;
	struct lb_map site_of_stack, habit_of_key, thread_of_tid, stay_of_key, life_of_pid;
	struct lb_map interpreters; /* the pids that waited with a language's frames */
};

struct length {
	uint64_t length;
	uint64_t rank; /* how many waits are up to here, itself included */
};

typedef LB_VECTOR(struct length) lengths;

static struct known_stack read_stack(struct lb_usual_waits *usual, lb_id stack)
{
	struct known_stack known = {lb_wait_site(usual->catalog, stack),
				    lb_wait_clues(&usual->clue_cache, usual->catalog, stack)};

	if (known.site.object == LB_WAIT_FOR_LOCK)
		known.clues.nature = LB_MIN(known.clues.nature, LB_NATURE_LOCK);
	else if (known.site.object == LB_WAIT_FOR_CHILD)
		known.clues.nature = LB_NATURE_CHILD;
	return known;
}

static struct known_stack stack_of(struct lb_usual_waits *usual, const struct lb_event *wait)
{
	lb_id stack = wait->at[LB_COL_STACK];
	const struct known_stack *known = lb_keyed_item(&usual->site_of_stack, &usual->sites, stack,
							read_stack(usual, stack));

	/* Without memory it is only slower. */
	struct known_stack result = known ? *known : read_stack(usual, stack);

	if (wait->at[LB_COL_STACK_END] > LB_END_ROOT && result.clues.depth < FEWEST_FRAMES) {
		result.clues.depth = 0;
		/* Most threads that wait on a futex are idle. */
		if (result.clues.nature > LB_NATURE_LOCK &&
		    wait->at[LB_COL_TARGET_KIND] == LB_TARGET_LOCK)
			result.clues.nature = LB_NATURE_CONDITION;
	}
	return result;
}

static uint64_t key_of(const struct lb_usual_waits *usual, const struct lb_event *wait,
		       const struct lb_wait_site *site, enum lb_wait_nature nature)
{
	const struct lb_task *task = lb_get_task(usual->catalog, wait->at[LB_COL_TASK]);
	const uint64_t parts[] = {task->container, LB_MIN(nature, LB_NATURE_SEMAPHORE), site->path,
				  site->path ? task->process_name : task->comm};

	return lb_hash_bytes(parts, sizeof(parts));
}

static void add_time(struct habit *habit, const struct lb_event *wait, struct lb_range covered)
{
	struct lb_range range = lb_event_range(wait);
	uint64_t length = lb_range_length(covered) / 4;

	habit->time += lb_event_weight_of(wait, lb_range_overlap(range, covered));
	for (size_t i = 0; i < 4; i++) {
		uint64_t since = covered.since + i * length;

		habit->quarters[i] += lb_event_weight_of(
			wait, lb_range_overlap(range, (struct lb_range){since, since + length}));
	}
}

static struct lb_error *add_wait(struct lb_usual_waits *usual, const struct lb_event *wait,
				 struct interval interval, uint32_t thread,
				 struct lb_wait_kind *kind)
{
	struct known_stack known = stack_of(usual, wait);
	enum lb_wait_nature nature = lb_wait_nature(known.clues, wait);
	struct habit *habit = lb_keyed_item(&usual->habit_of_key, &usual->habits,
					    key_of(usual, wait, &known.site, nature),
					    (struct habit){.clues = known.clues,
							   .site = known.site,
							   .target = wait->at[LB_COL_TARGET]});
	uint64_t cause = wait->at[LB_COL_CAUSE];

	if (!habit)
		return lb_error_no_memory();
	*kind = (struct lb_wait_kind){habit - usual->habits.items + 1, nature};

	struct stay *stay = lb_keyed_item(&usual->stay_of_key, &usual->stays,
					  (uint64_t)thread << 32 | kind->place,
					  (struct stay){thread, kind->place, interval.since});

	if (!stay || (known.clues.has_source && !lb_map_put(&usual->interpreters, interval.pid, 1)))
		return lb_error_no_memory();
	if (wait->at[LB_COL_ONGOING] && interval.until < usual->covered.until)
		habit->exited = interval.pid;
	stay->since = LB_MIN(stay->since, interval.since);
	habit->nature = LB_MAX(habit->nature, nature);
	habit->is_cut |= wait->at[LB_COL_STACK_END] > LB_END_ROOT;
	habit->on_a_pipe |= wait->at[LB_COL_TARGET_KIND] == LB_TARGET_PIPE;
	habit->targets_differ |= wait->at[LB_COL_TARGET] != habit->target;
	habit->visits++;
	habit->wakings += cause == LB_CAUSE_TASK || cause == LB_CAUSE_OUTSIDE ||
			  wait->at[LB_COL_TARGET_KIND] == LB_TARGET_SOCKET;
	if (lb_wait_is_short_sample(wait))
		return NULL;
	add_time(habit, wait, usual->covered);
	if (wait->at[LB_COL_ONGOING] || interval.since <= usual->covered.since)
		habit->outlasts_recording = true;
	return lb_vector_push(&habit->intervals, interval) ? NULL : lb_error_no_memory();
}

static bool add_task(struct lb_usual_waits *usual, lb_id id, struct lb_range seen)
{
	const struct lb_task *task = lb_get_task(usual->catalog, id);
	struct lb_range *life = lb_keyed_item(&usual->life_of_pid, &usual->lives, task->pid, seen);
	struct thread *thread = lb_keyed_item(&usual->thread_of_tid, &usual->threads, task->tid,
					      (struct thread){seen});

	if (!life || !thread || !lb_vector_extend(&usual->task_of_id, (size_t)id + 1) ||
	    !lb_vector_push(&usual->tasks, ((struct seen_task){seen, thread - usual->threads.items,
							       life - usual->lives.items})))
		return false;
	usual->task_of_id.items[id] = usual->tasks.count;
	return true;
}

static bool is_sleep(const struct lb_event *event)
{
	return event->stream == LB_STREAM_WAIT && event->at[LB_COL_STATE] != LB_WAIT_RUNNABLE;
}

struct lb_error *lb_usual_waits_add(struct lb_usual_waits *usual, const struct lb_event *event,
				    struct lb_wait_kind *kind)
{
	lb_id id = event->at[LB_COL_TASK];
	struct lb_range range = lb_event_range(event);

	*kind = (struct lb_wait_kind){0};
	if ((id >= usual->task_of_id.count || !usual->task_of_id.items[id]) &&
	    !add_task(usual, id, range))
		return lb_error_no_memory();

	struct seen_task *seen = &usual->tasks.items[usual->task_of_id.items[id] - 1];

	seen->life = lb_range_join(seen->life, range);
	if (!is_sleep(event))
		return NULL;

	const struct lb_task *task = lb_get_task(usual->catalog, id);

	return add_wait(usual, event,
			(struct interval){range.since, range.until, task->pid, task->tid,
					  LB_MIN(lb_event_count(event), UINT32_MAX)},
			seen->thread, kind);
}

static unsigned depth_of(const struct habit *habit)
{
	return habit->clues.depth + (habit->nature < LB_NATURE_CONDITION ? HOME_ADVANTAGE : 0);
}

/* Whether its threads wait there for data half of the time, and not only during some trouble. */
static bool is_consuming(const struct habit *habit)
{
	size_t quarters = 0;

	if ((habit->nature != LB_NATURE_REPLY && habit->nature != LB_NATURE_INPUT) ||
	    habit->clues.sends)
		return false;
	for (size_t i = 0; i < 4; i++)
		quarters += 2 * habit->quarters[i] > habit->lives / 4;
	return quarters >= 3;
}

/* A thread may wait so for its work, or in the course of it. */
static bool is_ambiguous(const struct habit *habit)
{
	return habit->nature >= LB_NATURE_REPLY && habit->nature <= LB_NATURE_CHILD;
}

static bool is_better_home(const struct habit *habit, const struct habit *home)
{
	if (habit->nature <= LB_NATURE_LOCK || !habit->clues.depth ||
	    habit->visits < VISITS_TO_A_HOME)
		return false;
	if (home && habit->is_cut != home->is_cut)
		return home->is_cut;
	/* A queue's client library may be deeper than anything that a job calls. */
	if (home && is_ambiguous(habit) && is_ambiguous(home) &&
	    is_consuming(habit) != is_consuming(home))
		return is_consuming(habit);
	if (!home || depth_of(habit) != depth_of(home))
		return !home || depth_of(habit) < depth_of(home);
	return habit->nature != home->nature ? habit->nature > home->nature
					     : habit->visits > home->visits;
}

static struct habit *habit_at(const struct lb_usual_waits *usual, uint32_t place)
{
	return place ? &usual->habits.items[place - 1] : NULL;
}

static bool interrupts_work(const struct habit *habit, const struct habit *home)
{
	if (habit->nature == LB_NATURE_WORK || !habit->clues.depth ||
	    (depth_of(habit) <= depth_of(home) && habit->is_cut <= home->is_cut))
		return false;
	if (habit->nature == LB_NATURE_SEMAPHORE)
		return !habit->clues.in_libraries;
	/* A framework may have several ways to idle. */
	return habit->nature < LB_NATURE_CHILD ||
	       (!habit->clues.in_libraries && habit->visits <= 2 * home->visits &&
		home->nature != LB_NATURE_SLEEP && home->nature != LB_NATURE_CHILD);
}

/* A stack may be cut short, or lack its language's frames. */
static bool is_part_of(const struct habit *habit, const struct habit *home)
{
	if (habit->nature != home->nature)
		return false;
	if (home->clues.has_source && !habit->clues.has_source)
		return habit->target && habit->target == home->target;
	return habit->is_cut && habit->site.function == home->site.function &&
	       (habit->site.call == home->site.call ||
		(habit->target && habit->target == home->target &&
		 habit->clues.sends == home->clues.sends));
}

static void add_up_lives(struct lb_usual_waits *usual)
{
	lb_vector_for_each(task, &usual->tasks) {
		struct lb_range *thread = &usual->threads.items[task->thread].life;
		struct lb_range *process = &usual->lives.items[task->process];

		*thread = lb_range_join(*thread, task->life);
		*process = lb_range_join(*process, task->life);
	}
	lb_vector_for_each(stay, &usual->stays) {
		struct habit *habit = habit_at(usual, stay->place);
		struct lb_range life =
			lb_range_common(usual->threads.items[stay->thread].life, usual->covered);

		habit->lives += lb_range_length(life);
		habit->remainders +=
			lb_range_overlap(life, (struct lb_range){stay->since, life.until});
	}
}

static void add_parts_to_wholes(struct lb_usual_waits *usual)
{
	lb_vector_for_each(part, &usual->habits) {
		struct habit *whole = habit_at(usual, part->whole);

		if (!whole)
			continue;
		whole->time += part->time;
		for (size_t i = 0; i < 4; i++)
			whole->quarters[i] += part->quarters[i];
	}
}

static void find_homes(struct lb_usual_waits *usual)
{
	lb_vector_for_each(stay, &usual->stays) {
		uint32_t *home = &usual->threads.items[stay->thread].home;

		if (is_better_home(habit_at(usual, stay->place), habit_at(usual, *home)))
			*home = stay->place;
	}
	lb_vector_for_each(stay, &usual->stays) {
		const struct thread *thread = &usual->threads.items[stay->thread];
		struct habit *habit = habit_at(usual, stay->place);
		const struct habit *home = habit_at(usual, thread->home);

		if (!home)
			continue;
		if (habit != home && is_part_of(habit, home))
			habit->whole = thread->home;
		habit->is_home |= habit == home;
		habit->interrupts_work |= interrupts_work(habit, home);
		habit->serves |= home->wakings >= VISITS_TO_A_HOME &&
				 home->nature != LB_NATURE_CHILD &&
				 (habit != home || home->nature != LB_NATURE_REPLY);
	}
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
		size_t known = lb_map_get(&usual->life_of_pid, interval->pid);

		life = lb_range_join(life, usual->lives.items[known - 1]);
	}
	return lb_range_common(life, usual->covered);
}

/* A lone thread's one wait is a stall, however short the recording, if it is seen whole. */
static uint64_t idling_length(const struct lb_usual_waits *usual, const struct habit *habit,
			      const lengths *sorted, struct lb_range life)
{
	bool pool = is_pool(habit);

	if (habit->nature <= LB_NATURE_LOCK || habit->interrupts_work ||
	    !(pool || habit->outlasts_recording))
		return 0;
	return longest_with(share_filled, MOST_OF_THE_TIME, habit, sorted,
			    pool ? life : usual->covered);
}

/* Whether its waits are idleness, however long they are. */
static bool is_idling(const struct habit *habit, struct lb_range life, bool recurs)
{
	if (habit->interrupts_work)
		return habit->nature >= LB_NATURE_CONDITION &&
		       share_filled(habit, 0, life) >= ALL_THE_TIME;
	switch (habit->nature) {
	case LB_NATURE_SEMAPHORE:
		return habit->time >= MOST_OF_THE_TIME * habit->lives ||
		       (habit->is_home &&
			(habit->clues.in_libraries || 2 * habit->time >= habit->lives));
	case LB_NATURE_REPLY: /* a consumer of a queue */
	case LB_NATURE_INPUT:
		/* A new pipe each time is a child's answer. */
		if (habit->is_home && habit->on_a_pipe && !habit->targets_differ &&
		    !habit->clues.sends)
			return true;
		return recurs && (habit->time >= MOST_OF_THE_TIME * habit->lives ||
				  (habit->is_home && is_consuming(habit)));
	case LB_NATURE_SLEEP: /* a main thread that has started its workers, or has yet to begin */
		return !habit->is_home &&
		       (habit->outlasts_recording || habit->time >= LONG_SLEEP) &&
		       (habit->time >= MOST_OF_THE_TIME * habit->remainders ||
			habit->lives - habit->remainders < START_OF_A_THREAD);
	default:
		return habit->nature >= LB_NATURE_CHILD;
	}
}

/* An interpreter that exits frees its idle threads' frames, so their last waits look new. */
static bool is_left_behind(const struct lb_usual_waits *usual, const struct habit *habit)
{
	return habit->exited && !habit->clues.has_source && habit->nature > LB_NATURE_LOCK &&
	       habit->site.function == habit->site.call &&
	       lb_map_get(&usual->interpreters, habit->exited);
}

/* The greatest length that some wait reaches in each quarter of `life`. */
static uint64_t length_throughout(const struct habit *habit, struct lb_range life)
{
	uint64_t longest[4] = {0}, quarter = lb_range_length(life) / 4 + 1;

	lb_vector_for_each(interval, &habit->intervals) {
		size_t i = LB_MIN(lb_sub_or_zero(interval->since, life.since) / quarter, 3);

		longest[i] = LB_MAX(longest[i], interval->until - interval->since);
	}
	return LB_MIN(LB_MIN(longest[0], longest[1]), LB_MIN(longest[2], longest[3]));
}

static uint64_t tolerated(uint64_t length)
{
	return LB_MIN(length, UINT64_MAX / TOLERANCE) * TOLERANCE;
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

static struct lb_error *set_limits(const struct lb_usual_waits *usual, struct habit *habit)
{
	LB_CLEANUP(lb_vector_release) lengths sorted = {0};
	struct lb_range life = life_of(usual, habit);
	uint64_t recurring, all = 0;
	size_t usual_count = 0;

	lb_vector_for_each(interval, &habit->intervals)
		if (!lb_vector_push(&sorted, ((struct length){interval->until - interval->since,
							      interval->count})))
			return lb_error_no_memory();
	if (!sorted.count) {
		habit->idle = !habit->interrupts_work &&
			      (habit->is_home || habit->nature >= LB_NATURE_SLEEP);
		return NULL;
	}
	lb_vector_sort(&sorted, by_length);
	lb_vector_for_each(each, &sorted)
		each->rank = all += each->rank;
	lb_vector_sort(&habit->intervals, by_end);
	recurring = longest_with(count_occasions, OCCASIONS, habit, &sorted, usual->covered);
	recurring = LB_MIN(recurring, length_after(&sorted, (all - 1) * 9 / 10));
	habit->idle = is_idling(habit, life, recurring) || is_left_behind(usual, habit);
	habit->idle_limit = tolerated(idling_length(usual, habit, &sorted, life));
	if (habit->interrupts_work || habit->nature <= LB_NATURE_REPLY) {
		uint64_t throughout = length_throughout(habit, life);

		recurring = LB_MIN(recurring, LB_MAX(throughout, ANY_SHORT_WAIT));
	} else if (habit->nature == LB_NATURE_SLEEP) {
		habit->idle_limit = LB_MAX(habit->idle_limit, tolerated(recurring));
	}
	habit->limit = LB_MAX(tolerated(recurring), habit->idle_limit);
	if (habit->nature == LB_NATURE_LOCK)
		habit->limit = LB_MIN(habit->limit, LONGEST_USUAL_LOCK);
	while (usual_count < sorted.count &&
	       (habit->idle || sorted.items[usual_count].length <= habit->limit))
		usual_count++;
	habit->typical =
		usual_count ? length_after(&sorted, sorted.items[usual_count - 1].rank / 2) : 0;
	lb_vector_release(&habit->intervals);
	return NULL;
}

struct lb_error *lb_usual_waits_settle(struct lb_usual_waits *usual)
{
	add_up_lives(usual);
	find_homes(usual);
	add_parts_to_wholes(usual);
	lb_vector_for_each(habit, &usual->habits)
		LB_TRY(set_limits(usual, habit));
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

struct learner {
	struct lb_sink sink;
	struct lb_input *input;
	struct lb_usual_waits *usual;
};

/* Only a sleep's own stack tells anything, and those are few: a thread loses its CPU anywhere. */
static struct lb_error *collect(struct lb_sink *sink, const struct lb_event *event)
{
	struct learner *learner = LB_CONTAINER_OF(sink, struct learner, sink);
	struct lb_wait_kind kind;

	if (!is_sleep(event))
		return lb_usual_waits_add(learner->usual, event, &kind);

	struct lb_event sleep = *event;

	LB_TRY(lb_input_settle_stack(learner->input, &sleep, LB_COL_STACK));
	return lb_usual_waits_add(learner->usual, &sleep, &kind);
}

struct lb_usual_waits *lb_usual_waits_new(const struct lb_catalog *catalog, struct lb_range covered)
{
	struct lb_usual_waits *usual = malloc(sizeof(*usual));

	if (usual)
		*usual = (struct lb_usual_waits){catalog, covered};
	return usual;
}

struct lb_error *lb_usual_waits_learn(struct lb_input *input, struct lb_usual_waits **result)
{
	LB_OWNED(lb_usual_waits)
	usual = lb_usual_waits_new(lb_input_catalog(input), lb_input_meta(input)->covered);
	struct learner learner = {{collect}, input, usual};

	if (!usual)
		return lb_error_no_memory();
	/* CPU samples show how long a thread lived. */
	lb_input_defer_stacks(input);
	lb_input_skip_stacks(input, LB_STREAM_BIT(LB_STREAM_CPU));
	lb_input_allow_forgetting(input, lb_usual_waits_forgetting(usual));
	LB_TRY(lb_input_scan_all(input,
				 LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_CPU),
				 LB_ALL_TIME, &learner.sink));
	LB_TRY(lb_usual_waits_settle(usual));
	*result = LB_STEAL(usual);
	return NULL;
}

struct lb_wait_verdict lb_usual_waits_verdict(const struct lb_usual_waits *usual,
					      struct lb_wait_kind kind, uint64_t duration)
{
	const struct habit *habit = habit_at(usual, kind.place);

	if (!habit)
		return (struct lb_wait_verdict){0};
	if (habit->whole)
		habit = habit_at(usual, habit->whole);

	bool idle = habit->idle || duration <= habit->idle_limit;

	return (struct lb_wait_verdict){
		.idle = idle,
		.usual = idle || duration <= habit->limit,
		.serves = habit->serves,
		.in_loop = idle && habit->clues.in_event_loop,
		.typical = habit->typical,
	};
}

struct lb_wait_verdict lb_usual_waits_judge(struct lb_usual_waits *usual,
					    const struct lb_event *wait)
{
	if (wait->at[LB_COL_STACK] & LB_DEFERRED_STACK)
		return (struct lb_wait_verdict){.usual = lb_wait_is_short_sample(wait)};

	struct known_stack known = stack_of(usual, wait);
	struct lb_wait_kind kind = {.nature = lb_wait_nature(known.clues, wait)};

	kind.place =
		lb_map_get(&usual->habit_of_key, key_of(usual, wait, &known.site, kind.nature));

	struct lb_wait_verdict verdict =
		lb_usual_waits_verdict(usual, kind, wait->at[LB_COL_DURATION]);

	verdict.site = known.site;
	verdict.usual |= lb_wait_is_short_sample(wait);
	return verdict;
}

void lb_usual_waits_free(struct lb_usual_waits *usual)
{
	if (!usual)
		return;
	lb_vector_for_each(habit, &usual->habits)
		lb_vector_release(&habit->intervals);
	lb_clue_cache_release(&usual->clue_cache);
	lb_vector_release(&usual->habits);
	lb_vector_release(&usual->sites);
	lb_vector_release(&usual->tasks);
	lb_vector_release(&usual->task_of_id);
	lb_vector_release(&usual->threads);
	lb_vector_release(&usual->stays);
	lb_vector_release(&usual->lives);
	lb_map_release(&usual->site_of_stack);
	lb_map_release(&usual->habit_of_key);
	lb_map_release(&usual->thread_of_tid);
	lb_map_release(&usual->stay_of_key);
	lb_map_release(&usual->life_of_pid);
	lb_map_release(&usual->interpreters);
	free(usual);
}
