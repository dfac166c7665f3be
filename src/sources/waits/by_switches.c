/*
 * Waits from context-switch records, which need no privilege. A record says only when a thread
 * left or got a CPU, and whether it was preempted; so a sleep here includes the queueing after it.
 */
#include "capture/capture.h"
#include "capture/sampler/sampler.h"
#include "sources/waits/container_totals.h"
#include "sources/waits/method.h"
#include "sources/waits/polled_stacks.h"
#include "sources/waits/weights.h"

#define RING_SIZE (2 * LB_MIB)
#define WAIT_FOR_FILES LB_SECOND
#define STACKS_A_POLL 256
/* For each container and each doubling of length. */
#define WAIT_COST (LB_SECOND / 200)
#define BURST (1000 * WAIT_COST)

struct thread {
	pid_t pid;
	uint32_t cpu;
	uint64_t since; /* 0 while it is on a CPU */
	bool preempted;
	bool presumed; /* no record has come, so it has been waiting all along or running */
	struct lb_polled_stack polled_stack;
};

struct by_switches {
	struct lb_capture *capture;
	struct lb_map threads; /* by tid */
	struct lb_polled_stacks polled_stacks;
	struct lb_waits_totals totals;
	struct lb_draw draw; /* all threads share the first draw of short sleeps */
	uint64_t lost_until; /* a wait cannot be trusted further back than this */
	uint64_t opened;
	uint64_t scope_version; /* whose threads have been taken in */
};

static uint64_t start_of(const struct by_switches *waits, const struct thread *thread)
{
	return LB_MAX(thread->since, waits->lost_until);
}

static bool has_polled_stack(const struct by_switches *waits, const struct thread *thread)
{
	return lb_polled_stacks_has(&waits->polled_stacks, &thread->polled_stack) &&
	       thread->polled_stack.time > start_of(waits, thread);
}

static struct lb_event event_of(struct by_switches *waits, pid_t tid, const struct thread *thread,
				uint64_t until, bool polled)
{
	struct lb_event event = {.stream = LB_STREAM_WAIT};

	event.at[LB_COL_TIME] = start_of(waits, thread);
	event.at[LB_COL_DURATION] = event.at[LB_COL_WEIGHT] = until - event.at[LB_COL_TIME];
	event.at[LB_COL_TASK] =
		lb_resolve_task(waits->capture->resolver, thread->pid, tid, 0, until);
	event.at[LB_COL_CPU] = thread->presumed ? LB_ABSENT : thread->cpu;
	event.at[LB_COL_STATE] = thread->preempted ? LB_WAIT_RUNNABLE : LB_WAIT_SLEEPING;
	lb_polled_stacks_show(&waits->polled_stacks,
			      polled ? &thread->polled_stack : &(struct lb_polled_stack){0},
			      &event);
	return event;
}

static uint32_t random_for(const struct lb_event *wait)
{
	return lb_hash_u64(lb_event_end(wait) ^ lb_hash_seed);
}

/* `amount` is what the wait stands for so far. */
static bool draw(struct lb_waits_container *tally, struct lb_draw_kind *kind, struct lb_event *wait,
		 uint64_t amount, uint64_t threshold)
{
	uint64_t duration = wait->at[LB_COL_DURATION];
	uint64_t weight = lb_draw_for_kind(
		kind, &tally->draws, amount, lb_draw_least_step(duration, threshold),
		duration >= threshold, lb_event_end(wait), random_for(wait));

	lb_waits_weigh(wait, weight);
	return weight;
}

/* Each length has a budget of its own, so that a flood of one leaves room for the others. */
static bool admit(struct lb_waits_container *tally, struct lb_event *wait, uint64_t threshold)
{
	uint64_t duration = wait->at[LB_COL_DURATION];
	size_t class = 0;

	while (class + 1 < LB_WAITS_LENGTH_CLASSES && duration >> (class + 1) >= threshold)
		class ++;

	bool admitted =
		lb_rate_spend(&tally->limits[class], lb_event_end(wait), WAIT_COST, BURST) ||
		draw(tally, &tally->over_rate[class], wait, duration, threshold);

	tally->dropped += !admitted;
	return admitted;
}

static struct lb_error *end_wait(struct by_switches *waits, pid_t tid, const struct thread *thread,
				 uint64_t until)
{
	uint64_t threshold = waits->capture->settings->waits, amount = 0;
	uint64_t duration = lb_sub_or_zero(until, start_of(waits, thread));
	struct lb_waits_container *tally;
	struct lb_event event;

	if (!thread->since)
		return NULL;
	if (duration < threshold &&
	    (thread->preempted || thread->presumed ||
	     !(amount = lb_draw_for_thread(&waits->draw, duration, lb_hash_u64(until)))))
		return NULL;
	/* A polled stack from after its end is of something else. */
	event = event_of(waits, tid, thread, until,
			 has_polled_stack(waits, thread) && thread->polled_stack.time < until);
	tally = lb_waits_totals_of(&waits->totals, event.at[LB_COL_TASK], true);
	if (!tally)
		return lb_error_no_memory();
	return (amount ? draw(tally, &tally->short_sleeps, &event, amount, threshold)
		       : admit(tally, &event, threshold))
		       ? lb_capture_emit(waits->capture, &event)
		       : NULL;
}

static bool is_alive(const struct by_switches *waits, pid_t pid, pid_t tid)
{
	const struct lb_thread *known = lb_tasks_find(waits->capture->tasks, pid, tid);

	return known && !known->exit_time;
}

static struct lb_error *on_record(void *context, const struct lb_record *record)
{
	struct by_switches *waits = context;
	struct lb_error *error;
	struct thread *thread;

	if ((record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE) ||
	    record->tid <= 0)
		return NULL;
	if (!(thread = lb_map_get_or_add(&waits->threads, record->tid, sizeof(*thread))))
		return lb_error_no_memory();
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		/* A thread's last switch must not become a wait of the next to get its tid. */
		*thread = (struct thread){record->pid, record->cpu,
					  is_alive(waits, record->pid, record->tid) ? record->time
										    : 0,
					  record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT};
		return NULL;
	}
	error = end_wait(waits, record->tid, thread, record->time);
	*thread = (struct thread){record->pid};
	return error;
}

static struct lb_error *distrust(void *context, const void *until, size_t size)
{
	struct by_switches *waits = context;

	waits->lost_until = LB_MAX(waits->lost_until, *(const uint64_t *)until);
	return NULL;
}

static void on_loss(void *context, struct lb_range range)
{
	struct by_switches *waits = context;

	if (!lb_queue_push(waits->capture->queue, range.since, &range.until, sizeof(range.until),
			   distrust, waits))
		distrust(waits, &range.until, sizeof(range.until));
}

static struct lb_error *open_switches(struct lb_capture *capture, void **state)
{
	struct by_switches *waits = calloc(1, sizeof(*waits));
	struct lb_sampler_spec spec = {
		.stream = LB_STREAM_WAIT,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_DUMMY,
		.attr.context_switch = true,
		.no_stacks = true,
		.ring_bytes = RING_SIZE,
		.context = waits,
		.on_record = on_record,
		.on_loss = on_loss,
	};

	if (!waits)
		return lb_error_no_memory();
	*state = waits;
	waits->capture = waits->totals.capture = capture;
	lb_polled_stacks_init(&waits->polled_stacks, capture);
	LB_TRY(lb_sampler_open(capture, &spec));
	waits->opened = lb_now();
	return NULL;
}

static void close_switches(void *state)
{
	struct by_switches *waits = state;

	lb_map_release_all(&waits->threads);
	lb_polled_stacks_release(&waits->polled_stacks);
	lb_waits_totals_release(&waits->totals);
	free(waits);
}

static struct lb_error *presume_waiting(void *context, lb_id task_id)
{
	struct by_switches *waits = context;
	const struct lb_task *task = lb_get_task(waits->capture->catalog, task_id);
	struct thread *thread = lb_map_get_or_add(&waits->threads, task->tid, sizeof(*thread));

	if (!thread)
		return lb_error_no_memory();
	if (!thread->pid)
		*thread = (struct thread){task->pid, .since = waits->opened, .presumed = true};
	return NULL;
}

/* Threads that were there before their switches were being recorded. */
static struct lb_error *take_in_threads(struct by_switches *waits, uint64_t now)
{
	const struct lb_scope *scope = waits->capture->scope;

	if (waits->scope_version == scope->version || scope->held)
		return NULL;
	if (waits->scope_version)
		waits->opened = now;
	waits->scope_version = scope->version;
	return lb_resolver_each(waits->capture->resolver, LB_EACH_THREAD, now, presume_waiting,
				waits);
}

static bool began_within(const struct by_switches *waits, const struct lb_map_entry *entry,
			 struct lb_range began)
{
	const struct thread *thread = entry->pointer;
	uint64_t start = start_of(waits, thread);

	return thread->since && start >= began.since && start <= began.until &&
	       is_alive(waits, thread->pid, entry->key);
}

static struct lb_error *poll_stacks(struct by_switches *waits, struct lb_range began, size_t limit)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_stack_poll) requests = {0};

	lb_map_for_each(entry, &waits->threads) {
		struct thread *thread = entry->pointer;
		struct lb_stack_poll request = {thread->pid, entry->key, &thread->polled_stack};

		if (requests.count < limit && !thread->preempted &&
		    !has_polled_stack(waits, thread) && began_within(waits, entry, began) &&
		    !lb_vector_push(&requests, request))
			return lb_error_no_memory();
	}
	return lb_polled_stacks_take(&waits->polled_stacks, requests.items, requests.count);
}

static struct lb_error *flush(void *totals, const void *time, size_t size)
{
	return lb_waits_totals_flush(totals, *(const uint64_t *)time);
}

static struct lb_error *harvest(void *state, uint64_t now, bool poll)
{
	struct by_switches *waits = state;
	struct lb_capture *capture = waits->capture;
	struct lb_range long_ago = {0,
				    lb_sub_or_zero(capture->harvested, capture->settings->waits)};

	lb_queue_push(capture->queue, now, &now, sizeof(now), flush, &waits->totals);
	LB_TRY(take_in_threads(waits, now));
	/* A stack can be seen only while its wait lasts. */
	lb_capture_harvest_by(capture, now - now % LB_WAITS_POLL + LB_WAITS_POLL);
	if (!poll || lb_capture_is_paused(capture))
		return NULL;
	lb_polled_stacks_trim(&waits->polled_stacks);
	lb_capture_begin_waiting(capture, WAIT_FOR_FILES);

	struct lb_error *error = poll_stacks(waits, long_ago, STACKS_A_POLL);

	lb_resolver_end_waiting(capture->resolver, true);
	return error;
}

static bool forget_if_gone(struct lb_map_entry *entry, void *waits)
{
	struct thread *thread = entry->pointer;
	bool gone = !is_alive(waits, thread->pid, entry->key);

	if (gone)
		free(thread);
	return gone;
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct by_switches *waits = state;

	lb_map_remove_if(&waits->threads, forget_if_gone, waits);
	return NULL;
}

static struct lb_error *ongoing(void *state, uint64_t now, struct lb_range began,
				struct lb_sink *sink)
{
	struct by_switches *waits = state;

	lb_note_error(&waits->capture->meta->notes, poll_stacks(waits, began, SIZE_MAX));
	lb_map_for_each(entry, &waits->threads) {
		const struct thread *thread = entry->pointer;
		struct lb_event event;

		if (!began_within(waits, entry, began) ||
		    (!thread->preempted && thread->polled_stack.running))
			continue;
		event = event_of(waits, entry->key, thread, now, has_polled_stack(waits, thread));
		event.at[LB_COL_ONGOING] = true;
		LB_TRY(lb_sink_put(sink, &event));
	}
	return NULL;
}

static void pause_switches(void *state, bool paused)
{
	struct by_switches *waits = state;

	if (!paused)
		on_loss(waits, (struct lb_range){waits->capture->pause.since, lb_now()});
}

const struct lb_waits_method lb_waits_by_switches = {
	"context-switch records", open_switches, close_switches, harvest, tick, ongoing,
	pause_switches,
};
