#include "sources/waits/bpf/record.h"

#include "sources/waits/targets/target.h"
#include "sources/waits/weights.h"

struct cause {
	enum lb_wait_cause kind;
	lb_id task;
};

/* One turn, as evidence. */
struct vote {
	struct cause cause;
	uint64_t ticks;
};

static struct cause cause_of(struct lb_resolver *resolver, const struct lb_waits_party *party,
			     uint64_t time)
{
	lb_id task;

	switch (party->kind) {
	case LB_PARTY_TASK:
		task = lb_resolve_task(resolver, party->pid, party->tid, party->cgroup, time);
		return (struct cause){task ? LB_CAUSE_TASK : LB_CAUSE_UNKNOWN, task};
	case LB_PARTY_OUTSIDE:
		return (struct cause){LB_CAUSE_OUTSIDE};
	case LB_PARTY_INTERRUPT:
		return (struct cause){LB_CAUSE_INTERRUPT};
	default:
		return (struct cause){LB_CAUSE_UNKNOWN};
	}
}

static uint64_t ticks_while_queued(const struct lb_waits_record *record,
				   const struct lb_waits_turn *turn)
{
	return lb_sub_or_zero(LB_MIN(turn->until, record->queued_until) >> LB_WAITS_TICK_SHIFT,
			      LB_MAX(turn->since, record->queued_since) >> LB_WAITS_TICK_SHIFT);
}

static bool same_side(const struct lb_catalog *catalog, struct cause a, struct cause b)
{
	return a.kind == b.kind &&
	       lb_get_task(catalog, a.task)->container == lb_get_task(catalog, b.task)->container;
}

/* The busiest task of the busiest container: a neighbour's many threads count as one. */
static struct cause elect(const struct lb_catalog *catalog, const struct vote *votes, size_t count)
{
	struct cause best = {LB_CAUSE_UNKNOWN};
	uint64_t best_side = 0, best_own = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t side = 0, own = 0;

		for (size_t j = 0; j < count; j++) {
			if (!same_side(catalog, votes[i].cause, votes[j].cause))
				continue;
			side += votes[j].ticks;
			own += votes[i].cause.task == votes[j].cause.task ? votes[j].ticks : 0;
		}
		if (side > best_side || (side == best_side && own > best_own)) {
			best = votes[i].cause;
			best_side = side;
			best_own = own;
		}
	}
	return best;
}

/* A CPU that was mostly idle blames nobody: a hypervisor may have had it. */
static struct cause what_kept_it(struct lb_resolver *resolver, const struct lb_waits_record *record)
{
	struct vote votes[LB_COUNT(record->turns)];
	size_t count = 0;

	if (2 * record->throttled >= record->until - record->runnable_since)
		return (struct cause){LB_CAUSE_QUOTA};
	for (size_t i = 0; i < LB_COUNT(record->turns); i++) {
		const struct lb_waits_turn *turn = &record->turns[i];
		uint64_t ticks = ticks_while_queued(record, turn);

		if (ticks)
			votes[count++] = (struct vote){
				cause_of(resolver, &turn->party, record->until), ticks};
	}
	return elect(lb_resolver_catalog(resolver), votes, count);
}

static struct lb_event part(struct lb_range range, enum lb_wait_state state, struct cause cause,
			    bool ongoing)
{
	struct lb_event event = {.stream = LB_STREAM_WAIT};

	event.at[LB_COL_TIME] = range.since;
	event.at[LB_COL_DURATION] = event.at[LB_COL_WEIGHT] = range.until - range.since;
	event.at[LB_COL_STATE] = state;
	event.at[LB_COL_CAUSE] = cause.kind;
	event.at[LB_COL_OTHER_TASK] = cause.task;
	event.at[LB_COL_ONGOING] = ongoing;
	return event;
}

/* What a part of the record's time stands for. */
static uint64_t weight_of(const struct lb_waits_record *record, uint64_t part)
{
	uint64_t whole = lb_sub_or_zero(record->until, record->since);

	if (!record->weight)
		return part;
	return part < whole ? (unsigned __int128)record->weight * part / whole : record->weight;
}

/* A short sleep before a long wait for a CPU came with that, and has not been through a draw. */
static uint64_t draw_sleep(const struct lb_waits_record *record, uint64_t asleep,
			   uint64_t threshold)
{
	uint64_t step = lb_draw_least_step(asleep, threshold);

	return lb_hash_u64(record->since) % step < asleep ? step : 0;
}

struct lb_error *lb_waits_emit(struct lb_resolver *resolver, const struct lb_sample *sample,
			       const struct lb_waits_record *record, uint64_t threshold,
			       const struct lb_waker_stacks *wakers, struct lb_sink *sink)
{
	bool ongoing = !wakers;
	struct lb_range whole = {record->since, LB_MAX(record->until, record->since)};
	uint64_t woken = LB_MIN(LB_MAX(record->runnable_since, whole.since), whole.until);
	uint64_t asleep = woken - whole.since, queued = whole.until - woken;
	enum lb_wait_state state = record->flags & LB_WAITS_IO ? LB_WAIT_IO : LB_WAIT_SLEEPING;
	bool killed = record->flags & LB_WAITS_KILLED;
	bool slept = asleep >= threshold || (queued < threshold && asleep > queued);
	bool alone = queued < threshold;
	uint64_t drawn =
		slept || alone || ongoing || killed ? 0 : draw_sleep(record, asleep, threshold);
	struct lb_event parts[2];
	size_t count = 0;

	if (slept || drawn)
		parts[count++] = part(alone ? whole : (struct lb_range){whole.since, woken}, state,
				      killed ? (struct cause){LB_CAUSE_UNKNOWN}
					     : cause_of(resolver, &record->waker, whole.until),
				      killed || (ongoing && alone));
	if (count && wakers && record->waker_stack_time && parts[0].at[LB_COL_OTHER_TASK])
		lb_waker_stacks_ask(wakers, record->waker.tid, record->waker_stack_time, &parts[0]);
	if (count)
		lb_waits_put_target(resolver, &record->target, &parts[0]);
	if (slept && record->holder)
		parts[0].at[LB_COL_HOLDER] =
			lb_resolve_task(resolver, sample->pid, record->holder, 0, whole.until);
	if (!slept || !alone)
		parts[count++] = part(alone ? whole : (struct lb_range){woken, whole.until},
				      LB_WAIT_RUNNABLE, what_kept_it(resolver, record), ongoing);
	for (size_t i = 0; record->weight && i < count; i++)
		lb_waits_weigh(&parts[i], weight_of(record, parts[i].at[LB_COL_DURATION]));
	if (drawn)
		lb_waits_weigh(&parts[0],
			       (unsigned __int128)weight_of(record, asleep) * drawn / asleep);
	return lb_resolve_wait(resolver, sample, parts, count, sink);
}

bool lb_waits_cut(struct lb_waits_record *record, uint64_t start, uint64_t threshold)
{
	if (record->weight && record->since < start &&
	    !(record->weight = weight_of(record, lb_sub_or_zero(record->until, start))))
		return false;
	record->since = LB_MAX(record->since, start);
	return record->weight || record->until >= record->since + threshold;
}

void lb_waits_backdate(struct lb_waits_record *record, struct lb_range starting)
{
	if (!record->weight && record->since <= starting.until &&
	    record->runnable_since > record->since)
		record->since = starting.since;
}
