#include "explain/trace.h"

#include <math.h>

#include "base/clock.h"
#include "base/collections/search.h"
#include "explain/blame.h"
#include "model/tenant.h"
#include "model/weight.h"

#define MOST_STEPS 256 /* a lock is handed down a long queue */
#define MOST_PLACES 16
#define ENOUGH 0.3 /* of a wait, to be its reason */
#define MOST_OF_IT 0.6
#define TO_SPAWN (200 * LB_MILLISECOND)
#define AT_ONCE (2 * LB_MILLISECOND)
#define REPLY_TO_REPLY (50 * LB_MILLISECOND) /* for a proxy to pass one on */

/* What a thread or a container waited for at one place. */
struct share {
	const struct lb_interval *longest;
	double time;
};

struct shares {
	struct share all[MOST_PLACES];
	size_t count;
};

struct account {
	struct share held;		  /* the place that held it longest */
	const struct lb_interval *queued; /* its last wait for what it is waited for */
	struct share idle, runnable;
	double asleep, running, collecting, quota;
};

void lb_chain_extend(struct lb_chain *chain, lb_id container)
{
	size_t at = 0;

	while (at < chain->count && at < LB_LONGEST_CHAIN - 1 && chain->containers[at] != container)
		at++;
	chain->containers[at] = container;
	chain->count = at + 1;
}

static void add_share(struct share *share, const struct lb_interval *wait, struct lb_range range)
{
	double time = lb_weight_within(wait, range);

	/* One sample may stand for far more than all of the range. */
	share->time += wait->count > 1 ? fmin(time, lb_range_length(range) / 4.0) : time;
	if (!share->longest ||
	    lb_range_overlap(wait->range, range) > lb_range_overlap(share->longest->range, range))
		share->longest = wait;
}

static bool are_alike(const struct lb_interval *a, const struct lb_interval *b)
{
	return a->place == b->place ||
	       (a->nature == b->nature && a->activity == b->activity &&
		(a->target && b->target ? a->target == b->target : a->activity));
}

static void add_by_place(struct shares *shares, const struct lb_interval *wait,
			 struct lb_range range)
{
	size_t at = 0, least = 0;

	for (; at < shares->count && !are_alike(shares->all[at].longest, wait); at++)
		if (shares->all[at].time < shares->all[least].time)
			least = at;
	if (at == MOST_PLACES)
		shares->all[at = least] = (struct share){0};
	shares->count = LB_MAX(shares->count, at + 1);
	add_share(&shares->all[at], wait, range);
}

static struct share largest(const struct shares *shares)
{
	struct share best = {0};

	for (size_t i = 0; i < shares->count; i++)
		if (shares->all[i].time > best.time)
			best = shares->all[i];
	return best;
}

/* Of any thread where `tid` is 0. */
static void count_samples(const struct lb_evidence *evidence, const struct lb_trace *trace,
			  int32_t tid, struct account *account)
{
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_CPU, trace->container,
						trace->range.since, trace->range.until);

	lb_vector_for_each(row, &rows) {
		lb_id task = lb_series_get(samples, *row, LB_COL_TASK);
		double time = lb_time_of_sample(evidence, *row);

		if (tid && lb_get_task(evidence->catalog, task)->tid != tid)
			continue;
		account->running += time;
		account->collecting += lb_sample_is_gc(evidence, *row) * time;
	}
}

static void add_runnable(struct account *account, const struct lb_interval *wait,
			 struct lb_range range)
{
	add_share(&account->runnable, wait, range);
	account->quota += (wait->cause == LB_CAUSE_QUOTA) * lb_weight_within(wait, range);
}

/* Whoever holds a lock is not idle, even if it sleeps as it always does. */
static struct account account_of_thread(const struct lb_evidence *evidence,
					const struct lb_trace *trace, bool holds)
{
	int32_t tid = lb_get_task(evidence->catalog, trace->task)->tid;
	struct lb_wait_list waits = lb_waits_of_thread(evidence, tid, trace->range);
	struct account account = {0};
	struct shares shares = {0};

	lb_vector_for_each(wait, &waits) {
		if (wait->nature == LB_NATURE_CPU) {
			add_runnable(&account, wait, trace->range);
			continue;
		}
		account.asleep += lb_weight_within(wait, trace->range);
		/* But a pipe's reader that has emptied it keeps nobody waiting. */
		if (wait->idle &&
		    (!holds || wait->nature >= LB_NATURE_CONDITION ||
		     (wait->target_kind == LB_TARGET_PIPE && are_alike(wait, trace->wait)))) {
			add_share(&account.idle, wait, trace->range);
			if (holds && wait->connection == LB_CONNECTION_ACCEPTED)
				account.idle.longest = wait;
		} else if (are_alike(wait, trace->wait)) {
			account.queued = wait;
		} else {
			add_by_place(&shares, wait, trace->range);
		}
	}
	account.held = largest(&shares);
	count_samples(evidence, trace, tid, &account);
	return account;
}

/* Only what is not usual for the container. */
static struct account account_of_container(const struct lb_evidence *evidence,
					   const struct lb_trace *trace)
{
	struct lb_row_list rows = lb_waits_of(evidence, trace->container);
	struct lb_range life = lb_container_life(evidence, trace->container);
	struct lb_range before = {life.since, trace->range.since};
	struct account account = {0};
	struct shares shares = {0};

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &evidence->waits.items[*row];

		if (wait->usual || !lb_range_overlap(wait->range, trace->range))
			continue;
		if (wait->nature == LB_NATURE_CPU)
			add_runnable(&account, wait, trace->range);
		else if (!are_alike(wait, trace->wait) &&
			 (wait->serves || wait->nature <= LB_NATURE_LOCK ||
			  !lb_map_get(&evidence->serving, trace->container)))
			add_by_place(&shares, wait, trace->range);
	}
	account.held = largest(&shares);
	count_samples(evidence, trace, 0, &account);
	account.running -= lb_cpu_time_of(evidence, trace->container, before) *
			   lb_range_length(trace->range) / (lb_range_length(before) ?: 1);
	account.asleep = lb_range_length(trace->range);
	return account;
}

static bool end_at(struct lb_trace *trace, enum lb_root root)
{
	trace->root = root;
	return false;
}

static void move_to(struct lb_trace *trace, lb_id container, lb_id task)
{
	trace->container = container;
	trace->task = task;
	lb_chain_extend(&trace->chain, container);
}

static bool go_on_to(struct lb_trace *trace, const struct lb_interval *wait)
{
	trace->wait = wait;
	trace->range = lb_range_common(trace->range, wait->range);
	move_to(trace, wait->container, wait->task);
	return true;
}

/* Short waits for a CPU are not recorded, so they are what remains of a running thread's time. */
static double time_wanting_cpu(const struct account *account, double length)
{
	double seen = fmax(account->running, 0) + account->runnable.time;

	return account->running > 0 ? fmax(seen, length - account->asleep) : seen;
}

static bool end_at_cpu(struct lb_trace *trace, const struct account *account)
{
	trace->rival = account->runnable.longest;
	if (account->quota * 2 > account->runnable.time && account->quota * 2 > account->running)
		return end_at(trace, LB_ROOT_QUOTA);
	if (account->runnable.time > 2 * account->running)
		return end_at(trace, LB_ROOT_QUEUED);
	return end_at(trace, account->collecting * 2 > account->running ? LB_ROOT_COLLECTING
									: LB_ROOT_RUNNING);
}

/* The request that an event loop made on behalf of the wait, and passed on when it ended. */
static const struct lb_interval *request_behind(const struct lb_evidence *evidence,
						const struct lb_trace *trace)
{
	const struct lb_interval *all = evidence->requests.items, *best = NULL;
	uint64_t end = trace->wait->range.until, length = lb_range_length(trace->range);
	uint64_t least = MOST_OF_IT * length;

	for (size_t at = LB_COUNT_BEFORE(evidence->requests.count, i,
					 all[i].range.until + REPLY_TO_REPLY + length / 8 < end);
	     at < evidence->requests.count && all[at].range.until <= end; at++)
		if (all[at].container == trace->container && !all[at].idle &&
		    lb_range_overlap(all[at].range, trace->range) > least) {
			best = &all[at];
			least = lb_range_overlap(best->range, trace->range);
		}
	return best;
}

static bool search_container(const struct lb_evidence *evidence, struct lb_trace *trace,
			     enum lb_root otherwise)
{
	struct account account = account_of_container(evidence, trace);
	double length = lb_range_length(trace->range), cpu = time_wanting_cpu(&account, length);

	if (fmax(cpu, account.held.time) < MOST_OF_IT * length)
		return end_at(trace, otherwise);
	trace->inferred = true;
	if (account.held.longest && account.held.time > cpu)
		return go_on_to(trace, account.held.longest);
	trace->task = 0;
	return end_at_cpu(trace, &account);
}

/* Whether the thread's own doings fill the time; `goes_on` is then set as by step(). */
static bool follow_sender(const struct lb_evidence *evidence, struct lb_trace *trace, bool *goes_on)
{
	struct account account = account_of_thread(evidence, trace, false);
	double length = lb_range_length(trace->range), cpu = time_wanting_cpu(&account, length);

	if (account.held.longest && account.held.time >= fmax(ENOUGH * length, cpu))
		*goes_on = go_on_to(trace, account.held.longest);
	else if (cpu >= MOST_OF_IT * length || (cpu >= ENOUGH * length && account.idle.time < cpu))
		*goes_on = end_at_cpu(trace, &account);
	else
		return false;
	return true;
}

/* The sender's idle wait, if it replied as soon as a third party's message had ended that. */
static const struct lb_interval *prompt_for_reply(const struct lb_evidence *evidence,
						  const struct lb_trace *trace)
{
	uint64_t end = trace->wait->range.until;
	struct lb_wait_list waits =
		lb_waits_of_thread(evidence, lb_get_task(evidence->catalog, trace->task)->tid,
				   (struct lb_range){lb_sub_or_zero(end, AT_ONCE), end});
	const struct lb_interval *last = NULL;

	lb_vector_for_each(wait, &waits)
		if (wait->nature != LB_NATURE_CPU && wait->range.until <= end)
			last = wait;
	/* Where messages come all the time, one is just before any reply. */
	if (!last || !last->idle || last->cause != LB_CAUSE_TASK || !last->connection ||
	    lb_range_length(last->range) < LB_LONG_WAIT)
		return NULL;
	if (lb_container_of_task(evidence, last->other) == trace->container ||
	    lb_get_task(evidence->catalog, last->other)->pid ==
		    lb_get_task(evidence->catalog, trace->wait->task)->pid)
		return NULL;
	return last;
}

/* A queue or a proxy is idle while the thread behind it works. */
static bool follow_go_between(const struct lb_evidence *evidence, struct lb_trace *trace)
{
	const struct lb_interval *prompt = prompt_for_reply(evidence, trace);
	struct lb_trace further = *trace;
	bool goes_on;

	if (!prompt)
		return search_container(evidence, trace, LB_ROOT_UNSEEN);
	move_to(&further, lb_container_of_task(evidence, prompt->other), prompt->other);
	if (prompt->connection != LB_CONNECTION_OPENED &&
	    !lb_has_tie(evidence, further.container, LB_TIE_CONSUMES, trace->container))
		return search_container(evidence, trace,
					trace->wait->in_loop || !trace->wait->serves
						? LB_ROOT_NO_WORK
						: LB_ROOT_UNSEEN);
	if (!follow_sender(evidence, &further, &goes_on))
		return search_container(evidence, trace, LB_ROOT_UNSEEN);
	*trace = further;
	return goes_on;
}

static bool follow_reply(const struct lb_evidence *evidence, struct lb_trace *trace)
{
	const struct lb_interval *wait = trace->wait, *request;
	lb_id sender = wait->cause == LB_CAUSE_TASK ? wait->other : 0;
	lb_id peer = lb_far_end(evidence, wait->peer, wait->target);
	bool goes_on;

	if (sender && (lb_is_outside(evidence->catalog, peer) ||
		       (peer && lb_container_of_task(evidence, sender) != peer)))
		sender = 0;
	if (!sender && !lb_service_find(&evidence->services, peer))
		return end_at(trace, LB_ROOT_REMOTE);
	move_to(trace, sender ? lb_container_of_task(evidence, sender) : peer, sender);
	trace->lock = NULL;
	if ((request = request_behind(evidence, trace)) && request != wait)
		return go_on_to(trace, request);
	if (!sender)
		return search_container(evidence, trace, LB_ROOT_UNSEEN);
	return follow_sender(evidence, trace, &goes_on) ? goes_on
							: follow_go_between(evidence, trace);
}

static bool is_long_for_a_lock(const struct lb_interval *wait)
{
	return !wait->usual &&
	       (wait->nature == LB_NATURE_LOCK || wait->nature == LB_NATURE_SEMAPHORE);
}

static bool is_stuck_on_a_lock(const struct lb_interval *wait)
{
	return wait->ongoing && is_long_for_a_lock(wait);
}

static size_t count_stuck_at(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_row_list rows = lb_waits_of(evidence, wait->container);
	size_t count = 0;

	lb_vector_for_each(row, &rows)
		count += evidence->waits.items[*row].place == wait->place &&
			 evidence->waits.items[*row].ongoing;
	return count;
}

/* Of the two, the one at whose place fewer are stuck did something of its own. */
static bool end_in_deadlock(const struct lb_evidence *evidence, struct lb_trace *trace,
			    const struct lb_interval *a, const struct lb_interval *b)
{
	bool swap = count_stuck_at(evidence, b) < count_stuck_at(evidence, a);

	trace->rival = swap ? a : b;
	go_on_to(trace, swap ? b : a);
	return end_at(trace, LB_ROOT_DEADLOCK);
}

/* The first to be stuck on another lock than `unlike`, which may be NULL. */
static const struct lb_interval *first_stuck(const struct lb_evidence *evidence,
					     const struct lb_trace *trace,
					     const struct lb_interval *unlike)
{
	struct lb_row_list rows = lb_waits_of(evidence, trace->container);
	const struct lb_interval *first = NULL;

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *wait = &evidence->waits.items[*row];

		if (is_stuck_on_a_lock(wait) && lb_range_overlap(wait->range, trace->range) &&
		    (!unlike || (wait->target ? wait->target != unlike->target
					      : wait->place != unlike->place)) &&
		    (!first || wait->range.since < first->range.since))
			first = wait;
	}
	return first;
}

/* A holder that is held up itself was so before, and for as long. */
static bool infer_holder(const struct lb_evidence *evidence, struct lb_trace *trace,
			 enum lb_root otherwise)
{
	const struct lb_interval *wait = trace->wait;
	struct lb_trace further = *trace;

	if (wait->nature == LB_NATURE_INPUT || wait->nature >= LB_NATURE_POLL || trace->inferred ||
	    !search_container(evidence, &further, otherwise) ||
	    further.wait->range.since > trace->range.since + lb_range_length(trace->range) / 4)
		return end_at(trace, otherwise);
	*trace = further;
	trace->lock = wait;
	return true;
}

/* The first to wait, at another place, for a lock that the thread of `wait` let go after it. */
static const struct lb_interval *first_behind(const struct lb_evidence *evidence,
					      const struct lb_interval *wait)
{
	struct lb_row_list rows = lb_waits_of(evidence, wait->container);
	const struct lb_interval *first = NULL;

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *other = &evidence->waits.items[*row];

		if (is_long_for_a_lock(other) && other->cause == LB_CAUSE_TASK &&
		    other->other == wait->task && other->place != wait->place &&
		    other->range.until >= wait->range.until &&
		    lb_range_overlap(other->range, wait->range) >
			    MOST_OF_IT * lb_range_length(wait->range) &&
		    (!first || other->range.since < first->range.since))
			first = other;
	}
	return first;
}

/* A wait that timed out and so freed a thread which held a lock too, or was in the same code. */
static const struct lb_interval *freed_by_giving_up(const struct lb_evidence *evidence,
						    const struct lb_interval *wait)
{
	const struct lb_interval *other = NULL;

	if (is_long_for_a_lock(wait) && wait->cause == LB_CAUSE_INTERRUPT)
		other = first_behind(evidence, wait);
	return other && (first_behind(evidence, other) ||
			 lb_own_function(evidence, other->stack) ==
				 lb_own_function(evidence, wait->stack))
		       ? other
		       : NULL;
}

/* Threads that are stuck on different locks may all be behind one that is slow at something else.
 */
static bool is_behind_other_wait(const struct lb_evidence *evidence, const struct lb_trace *trace,
				 const struct lb_interval *first)
{
	struct lb_trace further = *trace;

	return infer_holder(evidence, &further, LB_ROOT_BLOCKED) &&
	       !is_long_for_a_lock(further.wait) &&
	       (further.wait->serves || further.wait->nature <= LB_NATURE_REPLY) &&
	       further.wait->range.since <= first->range.since &&
	       further.wait->range.until >= first->range.until;
}

static bool follow_unknown_holder(const struct lb_evidence *evidence, struct lb_trace *trace)
{
	const struct lb_interval *wait = trace->wait, *first, *second;

	if (wait->activity == LB_ACTIVITY_GIL) {
		trace->lock = wait;
		trace->task = 0;
		return end_at(trace, LB_ROOT_RUNNING);
	}
	if (is_stuck_on_a_lock(wait) && (first = first_stuck(evidence, trace, NULL)) &&
	    (second = first_stuck(evidence, trace, first)) &&
	    !is_behind_other_wait(evidence, trace, first))
		return end_in_deadlock(evidence, trace, first, second);
	if ((second = freed_by_giving_up(evidence, wait)) &&
	    !is_behind_other_wait(evidence, trace, wait))
		return end_in_deadlock(evidence, trace, wait, second);
	return infer_holder(evidence, trace, LB_ROOT_BLOCKED);
}

/* A server's idle thread holds a lock for its client, as in an open transaction. */
static bool follow_client(const struct lb_evidence *evidence, struct lb_trace *trace,
			  const struct lb_interval *idle)
{
	go_on_to(trace, idle);
	if (idle->cause == LB_CAUSE_TASK)
		return true;
	if (lb_service_find(&evidence->services, idle->peer))
		move_to(trace, idle->peer, 0);
	return end_at(trace, LB_ROOT_BLOCKED);
}

static bool follow_holder(const struct lb_evidence *evidence, struct lb_trace *trace)
{
	const struct lb_interval *wait = trace->wait;
	lb_id holder = wait->holder ?: wait->cause == LB_CAUSE_TASK ? wait->other : 0;
	double length = lb_range_length(trace->range);

	if (!holder || lb_get_task(evidence->catalog, holder)->tid == wait->tid)
		return follow_unknown_holder(evidence, trace);
	if (wait->nature != LB_NATURE_WORK)
		trace->lock = wait;
	move_to(trace, lb_container_of_task(evidence, holder), holder);

	struct account account = account_of_thread(evidence, trace, true);
	double cpu = time_wanting_cpu(&account, length);
	const struct lb_interval *next = account.held.longest;

	/* What it did before it joined the queue has nothing to do with the lock. */
	if (account.queued && account.queued->range.until + ENOUGH * length > trace->range.until)
		account.held.time = cpu = 0;
	if (account.held.time >= fmax(ENOUGH * length, cpu) && next) {
		if (is_stuck_on_a_lock(wait) && is_stuck_on_a_lock(next) && next->holder &&
		    lb_get_task(evidence->catalog, next->holder)->tid == wait->tid)
			return end_in_deadlock(evidence, trace, wait, next);
		return go_on_to(trace, next);
	}
	if (cpu >= ENOUGH * length && cpu >= account.idle.time)
		return end_at_cpu(trace, &account);
	if ((next = account.queued)) {
		uint64_t since = trace->range.since;

		if (is_stuck_on_a_lock(wait) && is_stuck_on_a_lock(next) &&
		    wait->target != next->target)
			return end_in_deadlock(evidence, trace, wait, next);
		/* It only passed the lock on, and may have joined the queue later. */
		go_on_to(trace, next);
		trace->range.since = since;
		return true;
	}
	if (wait->nature != LB_NATURE_WORK && account.idle.longest &&
	    account.idle.time >= MOST_OF_IT * length &&
	    account.idle.longest->connection == LB_CONNECTION_ACCEPTED)
		return follow_client(evidence, trace, account.idle.longest);
	if (wait->activity == LB_ACTIVITY_GIL)
		return end_at(trace, LB_ROOT_RUNNING);
	return infer_holder(evidence, trace,
			    wait->nature == LB_NATURE_WORK ? LB_ROOT_BLOCKED : LB_ROOT_HELD);
}

/* False at the end of the way. */
static bool step(const struct lb_evidence *evidence, struct lb_trace *trace)
{
	switch (trace->wait->nature) {
	case LB_NATURE_STOPPED:
		return end_at(trace, LB_ROOT_STOPPED);
	case LB_NATURE_PAUSED:
		return end_at(trace, trace->wait->activity == LB_ACTIVITY_GC ? LB_ROOT_COLLECTING
									     : LB_ROOT_STOPPED);
	case LB_NATURE_MEMORY:
		return end_at(trace, LB_ROOT_MEMORY);
	case LB_NATURE_DISK:
		return end_at(trace, LB_ROOT_DISK);
	case LB_NATURE_SLEEP:
		return end_at(trace, LB_ROOT_BLOCKED);
	case LB_NATURE_REPLY:
		return follow_reply(evidence, trace);
	default:
		return follow_holder(evidence, trace);
	}
}

/* A child's sleep or CPU time is known to people by the call that ran it. */
static bool leads_to_own_child(const struct lb_evidence *evidence, const struct lb_trace *from,
			       const struct lb_trace *to)
{
	const struct lb_interval *wait = from->wait;
	int32_t pid = lb_get_task(evidence->catalog, to->task)->pid;

	return wait->nature > LB_NATURE_REPLY && wait->nature != LB_NATURE_WORK && to->task &&
	       to->container == from->container &&
	       pid != lb_get_task(evidence->catalog, wait->task)->pid &&
	       lb_life_of(&evidence->processes, pid).since + TO_SPAWN >= wait->range.since &&
	       wait->range.since > evidence->range.since + TO_SPAWN;
}

struct lb_trace lb_trace_wait(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_trace trace = {.range = wait->range};

	go_on_to(&trace, wait);
	for (size_t steps = 0; steps < MOST_STEPS; steps++) {
		struct lb_trace before = trace;
		bool goes_on = step(evidence, &trace);

		if (leads_to_own_child(evidence, &before, &trace)) {
			trace = before;
			break;
		}
		if (!goes_on)
			return trace;
	}
	end_at(&trace, LB_ROOT_BLOCKED);
	return trace;
}
