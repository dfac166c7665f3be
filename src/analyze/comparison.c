#include "analyze/comparison.h"

#include "analyze/significance.h"
#include "base/clock.h"
#include "model/census.h"
#include "model/frequency.h"
#include "model/weight.h"

#define LARGE_WAITING (20 * LB_MILLISECOND) /* in each second */
#define LARGE_SAMPLES 20

struct lb_row_pieces {
	struct lb_moments self[2], total[2], own[2];
	bool is_application;
};

struct identity {
	lb_id labels[LB_MAX_KEYS];
	uint32_t present; /* since a row of zeroes has no id */
};

struct loader {
	struct lb_sink sink;
	struct lb_comparison *comparison;
	struct lb_range range;
	uint64_t piece_length;
	struct lb_profile *pieces;
	LB_VECTOR(struct lb_range) gaps;
	uint64_t heaviest;
};

static void release_loader(struct loader *loader)
{
	for (size_t i = 0; loader->pieces && i < LB_PIECES; i++)
		lb_profile_release(&loader->pieces[i]);
	free(loader->pieces);
	lb_vector_release(&loader->gaps);
}

/* Time in which nothing at all was recorded, as opposed to some events being dropped. */
static bool is_blackout(const struct lb_comparison *comparison, const struct lb_event *gap)
{
	return !gap->at[LB_COL_TASK] && gap->at[LB_COL_CPU] == LB_ABSENT &&
	       gap->at[LB_COL_LOST_COUNT] == LB_ABSENT &&
	       lb_gap_affects(comparison->grouping->catalog, gap,
			      LB_STREAM_BIT(comparison->stream));
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);
	struct lb_range part = {LB_MAX(event->at[LB_COL_TIME], loader->range.since),
				LB_MIN(lb_event_end(event), loader->range.until)};
	size_t piece =
		LB_MIN((part.since - loader->range.since) / loader->piece_length, LB_PIECES - 1);

	if (event->stream == LB_STREAM_GAP)
		return !is_blackout(loader->comparison, event) ||
				       lb_vector_push(&loader->gaps, part)
			       ? NULL
			       : lb_error_no_memory();
	if (!lb_stream_has(event->stream, LB_COL_DURATION))
		loader->heaviest = LB_MAX(loader->heaviest, event->at[LB_COL_WEIGHT] ?: 1);
	return lb_profile_add(
		&loader->pieces[piece], event,
		lb_stream_has(event->stream, LB_COL_DURATION)
			? lb_event_weight_of(event, lb_sub_or_zero(part.until, part.since))
			: LB_MAX(event->at[LB_COL_WEIGHT], 1));
}

static struct lb_error *settle_pieces(void *pieces)
{
	for (size_t i = 0; i < LB_PIECES; i++)
		LB_TRY(lb_profile_settle((struct lb_profile *)pieces + i));
	return NULL;
}

static int by_start(const void *a, const void *b)
{
	return LB_COMPARE(((const struct lb_range *)a)->since, ((const struct lb_range *)b)->since);
}

static uint64_t exposure_of(const struct loader *loader, size_t piece)
{
	uint64_t from = loader->range.since + piece * loader->piece_length, exposure = 0;
	uint64_t until = piece == LB_PIECES - 1
				 ? loader->range.until
				 : LB_MIN(from + loader->piece_length, loader->range.until);

	lb_vector_for_each(gap, &loader->gaps) {
		exposure += lb_sub_or_zero(LB_MIN(gap->since, until), from);
		from = LB_MAX(from, gap->until);
	}
	return exposure + lb_sub_or_zero(until, from);
}

static lb_id label_of(struct lb_grouping *grouping, size_t key, uint64_t value)
{
	switch (grouping->keys[key].kind) {
	case LB_KEY_CONTAINER:
		return lb_get_container(grouping->catalog, value)->name;
	case LB_KEY_PROCESS:
	case LB_KEY_THREAD:
		return lb_get_task(grouping->catalog, value)->comm;
	default:
		return lb_add_string(grouping->catalog, lb_key_label(grouping, key, value));
	}
}

static lb_id identify(struct lb_comparison *comparison, const struct lb_profile_row *row)
{
	struct lb_grouping *grouping = comparison->grouping;
	struct identity identity = {.present = true};

	for (size_t key = 0; key < grouping->key_count; key++) {
		lb_id group =
			lb_key_is_of_frame(&grouping->keys[key]) ? row->frame_group : row->group;

		identity.labels[key] =
			label_of(grouping, key, lb_group_value(grouping, group, key));
	}
	return lb_rows_add(&comparison->identities, &identity);
}

static void add_moments(struct lb_moments *moments, struct lb_amount amount, double exposure)
{
	moments->events += amount.events;
	moments->weight += amount.weight;
	moments->squares += exposure > 0 ? (double)amount.weight * amount.weight / exposure : 0;
}

static struct lb_error *add_piece(struct lb_comparison *comparison, enum lb_side side,
				  struct lb_profile *piece, double exposure)
{
	LB_CLEANUP(lb_vector_release) lb_profile_rows rows = {0}, merged = {0};

	LB_TRY(lb_profile_finish(piece));
	LB_TRY(lb_profile_flatten(piece, &rows));
	lb_vector_for_each(row, &rows) {
		lb_id id = identify(comparison, row);

		if (!id || !lb_vector_extend(&merged, id))
			return lb_error_no_memory();
		lb_amount_add(&merged.items[id - 1].self, row->self);
		lb_amount_add(&merged.items[id - 1].total, row->total);
		lb_amount_add(&merged.items[id - 1].own,
			      piece->charges_application ? row->own : row->self);
		merged.items[id - 1].is_application |=
			row->is_application || !piece->charges_application;
	}
	if (!lb_vector_extend(&comparison->pieces, merged.count))
		return lb_error_no_memory();
	for (size_t i = 0; i < merged.count; i++) {
		add_moments(&comparison->pieces.items[i].self[side], merged.items[i].self,
			    exposure);
		add_moments(&comparison->pieces.items[i].total[side], merged.items[i].total,
			    exposure);
		add_moments(&comparison->pieces.items[i].own[side], merged.items[i].own, exposure);
		comparison->pieces.items[i].is_application |= merged.items[i].is_application;
	}
	return NULL;
}

struct lb_error *lb_comparison_add(struct lb_comparison *comparison, enum lb_side side,
				   struct lb_input *input)
{
	LB_CLEANUP(release_loader)
	struct loader loader = {{take}, comparison, lb_input_range(input)};

	loader.piece_length = LB_MAX((loader.range.until - loader.range.since) / LB_PIECES, 1);
	loader.pieces = calloc(LB_PIECES, sizeof(*loader.pieces));
	if (!loader.pieces)
		return lb_error_no_memory();
	for (size_t i = 0; i < LB_PIECES; i++)
		loader.pieces[i] =
			(struct lb_profile){comparison->grouping,
					    .charges_application = comparison->charges_application};
	comparison->identities.row_size = sizeof(struct identity);
	comparison->ranges[side] = loader.range;
	LB_TRY(lb_grouping_enter(comparison->grouping, input));
	lb_input_allow_forgetting(
		input, (struct lb_forgetting){LB_TABLE_STACK, settle_pieces, loader.pieces});
	LB_TRY(lb_input_scan_range(input,
				   LB_STREAM_BIT(comparison->stream) | LB_STREAM_BIT(LB_STREAM_GAP),
				   loader.range, &loader.sink));
	comparison->heaviest[side] = loader.heaviest;
	comparison->rate_varies |= lb_frequency_varies(lb_input_meta(input), NULL);
	lb_vector_sort(&loader.gaps, by_start);
	for (size_t i = 0; i < LB_PIECES; i++) {
		uint64_t exposure = exposure_of(&loader, i);

		comparison->recorded[side] += exposure;
		LB_TRY(add_piece(comparison, side, &loader.pieces[i], exposure));
	}
	if (comparison->recorded[side])
		return NULL;
	return lb_error_hint(lb_error_new("%s has no recorded time to compare as %s",
					  lb_input_name(input),
					  side == LB_BEFORE ? "before" : "after"),
			     "lookback info shows what it covers");
}

/* What is held at the end of each window is no rate. Its only noise is that of sampling. */
static struct lb_difference judge_levels(const struct lb_moments *sides, double comparisons)
{
	double before = sides[LB_BEFORE].weight, after = sides[LB_AFTER].weight;

	return (struct lb_difference){
		{sides[LB_BEFORE].events, sides[LB_AFTER].events},
		{before, after},
		fabs(after - before) >= LB_LEAST_CHANGE * fmax(before, after) &&
			lb_surprise(before, 1, after, 1) >
				LB_CENSUS_GRAIN * lb_surprise_needed(comparisons),
	};
}

static struct lb_difference judge(const struct lb_comparison *comparison,
				  const struct lb_moments *sides)
{
	if (lb_stream_schemas[comparison->stream].is_census)
		return judge_levels(sides, 2.0 * comparison->pieces.count);

	/* Each row is tested twice: by itself, and with its callees. */
	struct lb_difference change = {.significant =
					       lb_is_significant(sides, comparison->recorded,
								 2.0 * comparison->pieces.count)};

	if (change.significant && comparison->rate_varies &&
	    comparison->heaviest[LB_BEFORE] + comparison->heaviest[LB_AFTER] > 0)
		change.significant =
			lb_is_beyond_thinning(sides, comparison->recorded, comparison->heaviest,
					      2.0 * comparison->pieces.count);
	for (enum lb_side side = LB_BEFORE; side <= LB_AFTER; side++) {
		change.events[side] = sides[side].events;
		change.per_second[side] =
			sides[side].weight * LB_SECOND / comparison->recorded[side];
	}
	return change;
}

static int compare_changes(const struct lb_difference *a, const struct lb_difference *b)
{
	return LB_COMPARE(fabs(lb_change_amount(b)), fabs(lb_change_amount(a)));
}

static int by_importance(const void *left, const void *right)
{
	const struct lb_compared_row *a = left, *b = right;
	int order =
		LB_COMPARE(b->own.significant || b->is_large, a->own.significant || a->is_large);

	order = order ?: LB_COMPARE(lb_row_has_changed(b), lb_row_has_changed(a));
	order = order
			?: LB_COMPARE(b->self.significant || b->total.significant,
				      a->self.significant || a->total.significant);
	order = order ?: compare_changes(&a->own, &b->own);
	order = order ?: compare_changes(&a->total, &b->total);
	for (size_t key = 0; key < LB_MAX_KEYS && !order; key++)
		order = strcmp(a->labels[key] ?: "", b->labels[key] ?: "");
	return order;
}

/* One long wait or one burst passes no test, and may be just what the user is after. */
static bool is_large(const struct lb_comparison *comparison, const struct lb_difference *change)
{
	double amount = fabs(lb_change_amount(change));

	if (lb_stream_schemas[comparison->stream].weighs == LB_WEIGHS_DURATION
		    ? amount < LARGE_WAITING
		    : LB_MAX(change->events[LB_BEFORE], change->events[LB_AFTER]) < LARGE_SAMPLES)
		return false;
	return amount > fmin(change->per_second[LB_BEFORE], change->per_second[LB_AFTER]);
}

struct lb_error *lb_comparison_finish(struct lb_comparison *comparison)
{
	const struct lb_catalog *catalog = comparison->grouping->catalog;

	if (!lb_vector_extend(&comparison->rows, comparison->pieces.count))
		return lb_error_no_memory();
	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct identity *identity = lb_rows_get(&comparison->identities, i + 1);
		struct lb_compared_row *row = &comparison->rows.items[i];

		for (size_t key = 0; key < LB_MAX_KEYS; key++)
			if (identity->labels[key])
				row->labels[key] = lb_get_string(catalog, identity->labels[key]);
		row->self = judge(comparison, comparison->pieces.items[i].self);
		row->total = judge(comparison, comparison->pieces.items[i].total);
		row->own = judge(comparison, comparison->pieces.items[i].own);
		row->is_large = is_large(comparison, &row->own);
		row->is_application = comparison->pieces.items[i].is_application;
	}
	lb_vector_sort(&comparison->rows, by_importance);
	LB_TRY(lb_catalog_check(catalog));
	return lb_grouping_check(comparison->grouping);
}

void lb_comparison_release(struct lb_comparison *comparison)
{
	lb_vector_release(&comparison->rows);
	lb_vector_release(&comparison->pieces);
	lb_rows_release(&comparison->identities);
}
