#include "explain/statistics/tally.h"

#include "base/clock.h"
#include "base/collections/search.h"

#define FINEST_STEP (25 * LB_MILLISECOND)
#define MOST_STEPS (1 << 17)

/* From this slot on, each gets so much more; less, where a stretch ends. */
struct lb_tally_step {
	uint32_t slot;
	int32_t stretches; /* 1 or -1 */
	double amount;
};

static size_t step_at(const struct lb_grid *grid, uint64_t time)
{
	return LB_MIN(lb_sub_or_zero(time, grid->start) / grid->step, grid->slots_before.count - 1);
}

/* Adds 1 where each gap begins, and takes it away where it ends. */
static void mark_gaps(const struct lb_grid *grid, const struct lb_evidence *evidence,
		      enum lb_stream stream, int32_t *changes)
{
	for (size_t row = 0; row < evidence->timeline.streams[LB_STREAM_GAP].count; row++) {
		struct lb_event gap = lb_timeline_event(&evidence->timeline, LB_STREAM_GAP, row);

		if (gap.at[LB_COL_TASK] ||
		    !lb_gap_affects(evidence->catalog, &gap, LB_STREAM_BIT(stream)))
			continue;
		changes[step_at(grid, gap.at[LB_COL_TIME])]++;
		changes[step_at(grid, lb_event_end(&gap))]--;
	}
}

struct lb_error *lb_grid_init(struct lb_grid *grid, const struct lb_evidence *evidence,
			      enum lb_stream stream)
{
	uint64_t length = lb_range_length(evidence->range);

	grid->start = evidence->range.since;
	grid->step = LB_MAX(FINEST_STEP, length / MOST_STEPS + 1);

	size_t steps = length / grid->step;
	LB_AUTOFREE int32_t *changes = calloc(steps + 1, sizeof(*changes));
	int32_t open_gaps = 0;

	if (!changes || !lb_vector_extend(&grid->slots_before, steps + 1))
		return lb_error_no_memory();
	mark_gaps(grid, evidence, stream, changes);
	for (size_t step = 0; step < steps; step++) {
		open_gaps += changes[step];
		if (!open_gaps && !lb_vector_push(&grid->step_of_slot, step))
			return lb_error_no_memory();
		grid->slots_before.items[step + 1] = grid->step_of_slot.count;
	}
	return NULL;
}

void lb_grid_release(struct lb_grid *grid)
{
	lb_vector_release(&grid->slots_before);
	lb_vector_release(&grid->step_of_slot);
}

struct lb_slots lb_grid_slots(const struct lb_grid *grid, struct lb_range range)
{
	uint32_t first = grid->slots_before.items[step_at(grid, range.since)];
	uint64_t until = lb_range_widen(range, 0, grid->step - 1).until;
	uint32_t end = grid->slots_before.items[step_at(grid, until)];

	return (struct lb_slots){first, LB_MAX(first, end)};
}

struct lb_range lb_grid_range(const struct lb_grid *grid, struct lb_slots slots)
{
	const uint32_t *steps = grid->step_of_slot.items;

	return (struct lb_range){grid->start + steps[slots.first] * grid->step,
				 grid->start + (steps[slots.end - 1] + 1) * grid->step};
}

bool lb_grid_slot_at(const struct lb_grid *grid, uint64_t time, uint32_t *slot)
{
	size_t step = step_at(grid, time);

	*slot = grid->slots_before.items[step];
	return step + 1 < grid->slots_before.count && grid->slots_before.items[step + 1] > *slot;
}

void lb_tally_add(struct lb_tally *tally, uint32_t slot, double amount)
{
	if (tally->points.count) {
		struct lb_tally_point *last = &tally->points.items[tally->points.count - 1];

		if (last->slot == slot) {
			last->amount += amount;
			return;
		}
		tally->unsorted |= slot < last->slot;
	}
	tally->failed |= !lb_vector_push(&tally->points, (struct lb_tally_point){slot, amount});
}

static double share_of(const struct lb_grid *grid, uint32_t slot, struct lb_range range,
		       double amount)
{
	struct lb_range part = lb_grid_range(grid, (struct lb_slots){slot, slot + 1});

	return amount * lb_range_overlap(part, range) / lb_range_length(range);
}

/* The slots between the first and the last get equal shares, so a long sleep costs no more. */
void lb_tally_spread(struct lb_tally *tally, const struct lb_grid *grid, struct lb_range range,
		     double amount)
{
	struct lb_slots slots = lb_grid_slots(grid, range);
	uint32_t last = slots.end - 1;

	if (amount <= 0 || !lb_range_length(range) || slots.first == slots.end)
		return;
	lb_tally_add(tally, slots.first, share_of(grid, slots.first, range, amount));
	if (last > slots.first)
		lb_tally_add(tally, last, share_of(grid, last, range, amount));
	if (last <= slots.first + 1)
		return;

	double share = share_of(grid, slots.first + 1, range, amount);

	tally->failed |=
		!lb_vector_push(&tally->steps, (struct lb_tally_step){slots.first + 1, 1, share}) ||
		!lb_vector_push(&tally->steps, (struct lb_tally_step){last, -1, -share});
}

/* NULL without memory. */
static struct lb_tally *squares_for(struct lb_tally *tally, double weight)
{
	tally->heaviest = LB_MAX(tally->heaviest, weight);
	if (!tally->squares && !(tally->squares = calloc(1, sizeof(*tally->squares))))
		tally->failed = true;
	return tally->squares;
}

void lb_tally_add_sample(struct lb_tally *tally, uint32_t slot, double weight)
{
	lb_tally_add(tally, slot, weight);
	if (squares_for(tally, weight))
		lb_tally_add(tally->squares, slot, weight * weight);
}

void lb_tally_add_wait(struct lb_tally *tally, const struct lb_grid *grid,
		       const struct lb_interval *wait)
{
	double weight = wait->weight;

	lb_tally_spread(tally, grid, wait->range, weight);
	if (wait->count > 1 && squares_for(tally, weight))
		lb_tally_spread(tally->squares, grid, wait->range, weight * weight);
}

void lb_tally_rises(struct lb_tally *tally, const struct lb_grid *grid, struct lb_counter counter)
{
	for (size_t i = 1; i < counter.count; i++) {
		const struct lb_counter_reading *now = &counter.readings[i], *before = now - 1;

		/* A fall is a reset. */
		lb_tally_spread(tally, grid, (struct lb_range){before->time, now->time},
				lb_sub_or_zero(now->value, before->value));
	}
}

static int by_slot(const void *left, const void *right)
{
	const struct lb_tally_point *a = left, *b = right;

	return LB_COMPARE(a->slot, b->slot) ?: LB_COMPARE(a->amount, b->amount);
}

static int by_step(const void *left, const void *right)
{
	const struct lb_tally_step *a = left, *b = right;

	return LB_COMPARE(a->slot, b->slot) ?: LB_COMPARE(a->amount, b->amount);
}

/* Merges the steps into the sorted points. */
static void take_steps(struct lb_tally *tally)
{
	struct lb_tally merged = {.squares = LB_STEAL(tally->squares),
				  .heaviest = tally->heaviest,
				  .failed = tally->failed};
	const struct lb_tally_point *point = tally->points.items,
				    *end = point + tally->points.count;
	int64_t stretches = 0;
	double share = 0;

	lb_vector_sort(&tally->steps, by_step);
	for (size_t i = 0; i + 1 < tally->steps.count; i++) {
		const struct lb_tally_step *step = &tally->steps.items[i];

		stretches += step->stretches;
		share = stretches ? share + step->amount : 0;
		for (uint32_t slot = step->slot; stretches && slot < step[1].slot; slot++) {
			for (; point < end && point->slot <= slot; point++)
				lb_tally_add(&merged, point->slot, point->amount);
			lb_tally_add(&merged, slot, share);
		}
	}
	for (; point < end; point++)
		lb_tally_add(&merged, point->slot, point->amount);
	lb_tally_release(tally);
	*tally = merged;
}

struct lb_error *lb_tally_finish(struct lb_tally *tally)
{
	size_t kept = 0;
	double sum = 0;

	if (tally->unsorted)
		lb_vector_sort(&tally->points, by_slot);
	if (tally->steps.count && !tally->failed)
		take_steps(tally);

	struct lb_tally_point *points = tally->points.items;

	for (size_t i = 0; i < tally->points.count; i++) {
		sum += points[i].amount;
		if (!kept || points[kept - 1].slot != points[i].slot)
			kept++;
		points[kept - 1] = (struct lb_tally_point){points[i].slot, sum};
	}
	tally->points.count = kept;
	if (tally->failed)
		return lb_error_no_memory();
	return tally->squares ? lb_tally_finish(tally->squares) : NULL;
}

static double sum_before(const struct lb_tally *tally, uint32_t slot)
{
	size_t points = LB_COUNT_BEFORE(tally->points.count, i, tally->points.items[i].slot < slot);

	return points ? tally->points.items[points - 1].amount : 0;
}

double lb_tally_sum(const struct lb_tally *tally, struct lb_slots slots)
{
	return slots.first < slots.end
		       ? sum_before(tally, slots.end) - sum_before(tally, slots.first)
		       : 0;
}

void lb_tally_release(struct lb_tally *tally)
{
	if (tally->squares)
		lb_tally_release(tally->squares);
	free(tally->squares);
	lb_vector_release(&tally->points);
	lb_vector_release(&tally->steps);
	*tally = (struct lb_tally){0};
}
