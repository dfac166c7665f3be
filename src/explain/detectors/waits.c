/*
 * Stalls and deadlocks: single waits that are long and unusual.
 *
 * Nearly all long waits are idleness, and an idle thread's stack looks like a stalled one's. So
 * beyond being unusual (analyze/waits/usual.h) and far longer than its like, a wait must be for
 * something on which nobody idles, such as a disk or a lock, or else be of a thread that was
 * working just before. A wait for work passes that test when its producer stalls, so it is kept
 * only as a symptom of another finding.
 */
#include "explain/detector.h"
#include "explain/statistics/outlier.h"
#include "explain/wait_nature.h"

#define SHORTEST (90 * LB_MILLISECOND)
#define SHORTEST_HANG (500 * LB_MILLISECOND)
#define RECENTLY (2 * LB_SECOND)
#define LEAST_WORK (250 * LB_MILLISECOND)
#define IDLE_WEIGHT 0.2

static const struct {
	const char *verb, *object;
	enum lb_dependence dependence;
} natures[] = {
	[LB_NATURE_STOPPED] = {"was stopped or frozen for", "", LB_DEPENDS_ON_NOTHING},
	[LB_NATURE_DISK] = {"waited", " for a disk", LB_DEPENDS_ON_NOTHING},
	[LB_NATURE_LOCK] = {"waited", " for a lock", LB_DEPENDS_ON_LOCK},
	[LB_NATURE_SLEEP] = {"slept for", "", LB_DEPENDS_ON_NOTHING},
	[LB_NATURE_ANSWER] = {"stalled for", "", LB_DEPENDS_ON_INPUT},
	[LB_NATURE_WORK] = {"had nothing to do for", "", LB_DEPENDS_ON_INPUT},
};

/* Short waits are not recorded, so whatever time no long one fills was spent working. */
static bool was_working(const struct lb_evidence *evidence, const struct lb_interval *wait,
			struct lb_range range)
{
	const struct lb_interval *end = evidence->waits.items + evidence->waits.count;
	const struct lb_interval *other = wait;
	uint64_t length = lb_range_length(range), idle = 0;

	while (other > evidence->waits.items && other[-1].tid == wait->tid &&
	       other[-1].range.until > range.since)
		other--;
	for (; other < end && other->tid == wait->tid && other->range.since < range.until; other++)
		if (other->state != LB_WAIT_RUNNABLE &&
		    lb_range_length(other->range) * 2 > lb_range_length(wait->range))
			idle += lb_range_overlap(other->range, range);
	return length >= idle + LEAST_WORK && idle * 2 <= length;
}

static bool used_to_run(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_range life = lb_life_of(&evidence->threads, wait->tid);
	struct lb_range near =
		lb_range_common(life, lb_range_widen(wait->range, RECENTLY, RECENTLY));
	uint64_t started = LB_MAX(near.since, life.since + LB_START_UP / 2);

	/* A thread that needs little CPU may leave no trace until later. */
	if (life.since == wait->range.since)
		return was_working(evidence, wait,
				   (struct lb_range){wait->range.until, near.until});
	return was_working(evidence, wait, (struct lb_range){started, wait->range.since});
}

static int32_t pid_of(const struct lb_evidence *evidence, lb_id task)
{
	return lb_get_task(evidence->catalog, task)->pid;
}

/* The command lingered, and then ended. */
static bool is_winding_down(const struct lb_diagnosis *diagnosis, const struct lb_interval *wait)
{
	const struct lb_meta *meta = diagnosis->evidence->meta;

	return !diagnosis->focus.even_start_up && lb_meta_get(meta, "command") &&
	       !meta->trigger.kind && wait->range.until + LB_START_UP / 2 >= meta->covered.until;
}

static bool is_eligible(void *context, const struct lb_interval *wait)
{
	const struct lb_diagnosis *diagnosis = context;
	const struct lb_evidence *evidence = diagnosis->evidence;

	if (wait->usual || lb_range_length(wait->range) < SHORTEST ||
	    !lb_ranges_overlap(wait->range, diagnosis->focus.range) ||
	    !lb_evidence_wants_task(evidence, wait->task) ||
	    lb_stack_is_startup_or_exit(evidence, wait->stack))
		return false;

	enum lb_wait_nature nature = lb_wait_nature(evidence, wait);
	uint64_t started = lb_container_life(evidence, wait->container).since + LB_START_UP;
	/* An interpreter's queues are made of its locks, but nobody idles on these. */
	bool surely_lock =
		wait->activity == LB_ACTIVITY_GIL || wait->activity == LB_ACTIVITY_MONITOR ||
		lb_wait_site(evidence->catalog, wait->stack).object == LB_WAIT_FOR_LOCK ||
		(nature == LB_NATURE_LOCK && wait->other &&
		 pid_of(evidence, wait->other) != pid_of(evidence, wait->task));

	/* A deadlock may be older than the recording. */
	if (wait->range.since < started && !diagnosis->focus.even_start_up &&
	    !(surely_lock && wait->ongoing))
		return false;
	if (nature <= LB_NATURE_DISK || surely_lock)
		return true;
	if (wait->ongoing ? lb_range_length(wait->range) < SHORTEST_HANG
			  : is_winding_down(diagnosis, wait))
		return false;
	return used_to_run(evidence, wait);
}

/* A function through which the container always waits does not tell this wait from the others. */
static struct lb_error *find_function(const struct lb_evidence *evidence,
				      const struct lb_interval *wait, lb_id *function)
{
	LB_CLEANUP(lb_map_release) struct lb_map familiar = {0}, walked = {0};
	struct lb_row_list rows = lb_waits_of(evidence, wait->container);

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *other = &evidence->waits.items[*row];

		if (!other->usual)
			continue;
		for (lb_id stack = other->stack; stack && !lb_map_get(&walked, stack);
		     stack = lb_get_stack(evidence->catalog, stack)->caller) {
			lb_id frame = lb_get_stack(evidence->catalog, stack)->frame;

			if (!lb_map_put(&walked, stack, true) ||
			    !lb_map_put(&familiar, lb_get_frame(evidence->catalog, frame)->function,
					true))
				return lb_error_no_memory();
		}
	}
	*function = lb_own_function(evidence, wait->stack, &familiar);
	return NULL;
}

/* Whoever held the lock, or else ended the wait. */
static struct lb_error *put_waker(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
				  const struct lb_interval *wait)
{
	lb_id task = wait->holder ?: wait->other;
	const struct lb_task *waker = lb_get_task(diagnosis->evidence->catalog, task);
	struct lb_blame_query query = {LB_STREAM_CPU, wait->range, waker->container,
				       waker->pid,    waker->tid,  .without_baseline = true};
	lb_id function = task == wait->other && wait->other_stack
				 ? lb_own_function(diagnosis->evidence, wait->other_stack, NULL)
				 : 0;
	struct lb_blame blame;

	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	lb_buffer_printf(out, "%s", lb_say_task(diagnosis, task).text);
	if (waker->container != wait->container)
		lb_buffer_printf(out, " of %s", lb_say_container(diagnosis, waker->container));
	lb_buffer_printf(out, wait->holder ? " held it" : " ended the wait");
	if (function)
		lb_buffer_printf(out, " in %s", lb_say_string(diagnosis, function));
	if (blame.function && blame.function != function &&
	    blame.cpu_time * 3 > lb_range_length(wait->range))
		lb_buffer_printf(out, ", and had been busy in %s",
				 lb_say_string(diagnosis, blame.function));
	lb_end_line(out, ".");
	return NULL;
}

/* A lock's address or a pipe's number would tell a reader nothing. */
static void put_target(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		       const struct lb_interval *wait)
{
	const char *target = lb_say_string(diagnosis, wait->target);

	if (wait->target_kind == LB_TARGET_FILE && wait->target) {
		lb_end_line(out, "It waited on the file %s.", target);
	} else if (wait->target_kind == LB_TARGET_CHILD && wait->target) {
		lb_end_line(out, "It waited for its child %s.", target);
	} else if (wait->target_kind == LB_TARGET_MEMORY) {
		lb_end_line(out, "It waited for memory (%s).", target);
	} else if (wait->target_kind == LB_TARGET_SOCKET && (wait->target || wait->peer)) {
		const char *peer = wait->peer ? lb_say_container(diagnosis, wait->peer) : "";

		lb_buffer_printf(out, "It waited on %s %s",
				 wait->connection == LB_CONNECTION_LISTENING  ? "its listener at"
				 : wait->connection == LB_CONNECTION_ACCEPTED ? "a connection from"
									      : "its connection to",
				 wait->target ? target : peer);
		if (wait->target && wait->peer && wait->connection != LB_CONNECTION_LISTENING)
			lb_buffer_printf(out, " (%s)", peer);
		lb_end_line(out, ".");
	}
}

/* Another thread of the process that is stuck on a lock as well. */
static const struct lb_interval *other_in_deadlock(const struct lb_evidence *evidence,
						   const struct lb_interval *wait)
{
	lb_vector_for_each(other, &evidence->waits)
		if (other->ongoing && !other->usual && other->tid != wait->tid &&
		    other->container == wait->container &&
		    lb_range_overlap(other->range, wait->range) * 2 >
			    lb_range_length(wait->range) &&
		    lb_wait_nature(evidence, other) == LB_NATURE_LOCK)
			return other;
	return NULL;
}

static struct lb_error *put_detail(struct lb_suspect *suspect, const struct lb_diagnosis *diagnosis,
				   const struct lb_episode *episode)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *wait = episode->longest, *other;
	struct lb_blame place = {
		.task = wait->task,
		.frame = lb_frame_of_function(evidence->catalog, wait->stack, suspect->function),
		.caller = lb_own_caller(evidence, wait->stack, suspect->function)};
	struct lb_buffer *out = &suspect->detail;

	if (episode->count > 1)
		lb_end_line(out, "There were %s such waits, in %s thread%s.",
			    lb_format_count(episode->count).text,
			    lb_format_count(episode->threads).text,
			    episode->threads == 1 ? "" : "s");
	lb_put_task_and_caller(out, diagnosis, &place);
	put_target(out, diagnosis, wait);
	if (wait->holder || (wait->cause == LB_CAUSE_TASK && !wait->ongoing))
		LB_TRY(put_waker(out, diagnosis, wait));
	if (wait->ongoing && suspect->dependence == LB_DEPENDS_ON_LOCK &&
	    (other = other_in_deadlock(evidence, wait))) {
		lb_id function = lb_own_function(evidence, other->stack, NULL);

		lb_end_line(out, "%s is stuck on a lock too%s%s, so this may be a deadlock.",
			    lb_say_task(diagnosis, other->task).text, function ? ", in " : "",
			    lb_say_string(diagnosis, function));
	}
	return NULL;
}

struct lb_suspect lb_wait_suspect(const struct lb_evidence *evidence,
				  const struct lb_interval *wait, struct lb_range range)
{
	enum lb_wait_nature nature = lb_wait_nature(evidence, wait);

	return (struct lb_suspect){
		LB_FINDING_WAIT,
		LB_STREAM_WAIT,
		range,
		wait->container,
		.cost = lb_range_length(range) * (nature == LB_NATURE_WORK ? IDLE_WEIGHT : 1),
		.linked = lb_get_task(evidence->catalog, wait->other ?: wait->task)->container,
		.group = wait->group,
		.dependence = natures[nature].dependence,
		.only_as_symptom = nature == LB_NATURE_WORK,
	};
}

static struct lb_error *add_suspect(void *context, const struct lb_episode *episode)
{
	struct lb_diagnosis *diagnosis = context;
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_interval *wait = episode->longest;
	enum lb_wait_nature nature = lb_wait_nature(evidence, wait);
	LB_SUSPECT suspect = lb_wait_suspect(evidence, wait, episode->range);

	if (!lb_diagnosis_has_room(diagnosis, suspect.cost))
		return NULL;
	LB_TRY(find_function(evidence, wait, &suspect.function));
	lb_buffer_printf(&suspect.summary, "%s %s %s%s%s",
			 lb_say_owner(diagnosis, wait->container, wait->task),
			 wait->activity ? "waited" : natures[nature].verb,
			 lb_say_time(lb_range_length(wait->range)).text,
			 wait->activity ? " " : natures[nature].object,
			 lb_activity_phrase(wait->activity));
	if (suspect.function)
		lb_buffer_printf(&suspect.summary, " in %s",
				 lb_say_string(diagnosis, suspect.function));
	if (wait->ongoing)
		lb_buffer_printf(&suspect.summary, ", and never went on");
	if (episode->peers)
		lb_buffer_printf(&suspect.summary, "; usually %s",
				 lb_say_time(episode->typical).text);
	lb_buffer_printf(&suspect.summary, ".");
	LB_TRY(put_detail(&suspect, diagnosis, episode));
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_detect_waits(struct lb_diagnosis *diagnosis)
{
	struct lb_outlier_search search = {0, is_eligible, add_suspect, diagnosis};

	return lb_find_outliers(&diagnosis->evidence->waits, &search);
}
