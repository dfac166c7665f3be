#include "sources/waits/bpf/record.h"

#define MAX_TRACING_FRAMES 8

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
	return elect(resolver->catalog, votes, count);
}

/* The frames inside __schedule are the tracing's own. */
static lb_id without_tracing(const struct lb_catalog *catalog, lb_id whole)
{
	lb_id stack = whole;

	for (int depth = 0; stack && depth < MAX_TRACING_FRAMES; depth++) {
		const struct lb_stack *row = lb_get_stack(catalog, stack);
		const struct lb_frame *frame = lb_get_frame(catalog, row->frame);
		const char *name = lb_get_string(catalog, frame->function);

		if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL)
			break;
		if (strcmp(name, "__schedule") == 0 || strcmp(name, "schedule_tail") == 0)
			return stack;
		stack = row->caller;
	}
	return whole;
}

/* Where the parts of one sample's wait go. */
struct destination {
	struct lb_resolver *resolver;
	const struct lb_sample *sample;
	struct lb_sink *sink;
};

static struct lb_error *put_part(struct lb_event event, struct lb_range range,
				 enum lb_wait_state state, struct cause cause,
				 const struct destination *destination)
{
	event.at[LB_COL_TIME] = range.since;
	event.at[LB_COL_DURATION] = event.at[LB_COL_WEIGHT] = range.until - range.since;
	event.at[LB_COL_STATE] = state;
	event.at[LB_COL_CAUSE] = cause.kind;
	event.at[LB_COL_OTHER_TASK] = cause.task;
	return lb_deferred_samples_take(destination->resolver, destination->sample, &event)
		       ? NULL
		       : lb_sink_put(destination->sink, &event);
}

struct lb_error *lb_waits_emit(struct lb_resolver *resolver, const struct lb_sample *sample,
			       const struct lb_waits_record *record, uint64_t threshold,
			       bool ongoing, struct lb_sink *sink)
{
	struct lb_range whole = {record->since, LB_MAX(record->until, record->since)};
	uint64_t woken = LB_MIN(LB_MAX(record->runnable_since, whole.since), whole.until);
	uint64_t asleep = woken - whole.since, queued = whole.until - woken;
	enum lb_wait_state state = record->flags & LB_WAITS_IO ? LB_WAIT_IO : LB_WAIT_SLEEPING;
	struct lb_event event = {.stream = LB_STREAM_WAIT};
	struct destination destination = {resolver, sample, sink};
	bool killed = record->flags & LB_WAITS_KILLED;

	lb_resolve_sample(resolver, sample, &event);
	event.at[LB_COL_STACK] = without_tracing(resolver->catalog, event.at[LB_COL_STACK]);
	if (asleep >= threshold || (queued < threshold && asleep > queued)) {
		bool alone = queued < threshold;

		event.at[LB_COL_ONGOING] = killed || (ongoing && alone);
		LB_TRY(put_part(event, alone ? whole : (struct lb_range){whole.since, woken}, state,
				killed ? (struct cause){LB_CAUSE_UNKNOWN}
				       : cause_of(resolver, &record->waker, whole.until),
				&destination));
		if (alone)
			return NULL;
	}
	event.at[LB_COL_ONGOING] = ongoing;
	return put_part(event, queued < threshold ? whole : (struct lb_range){woken, whole.until},
			LB_WAIT_RUNNABLE, what_kept_it(resolver, record), &destination);
}

bool lb_waits_cut(struct lb_waits_record *record, uint64_t start, uint64_t threshold)
{
	record->since = LB_MAX(record->since, start);
	return record->until >= record->since + threshold;
}

void lb_waits_backdate(struct lb_waits_record *record, struct lb_range starting)
{
	if (record->since <= starting.until && record->runnable_since > record->since)
		record->since = starting.since;
}
