#include "output/html/budget/singles.h"

#include "model/incident.h"

/* A stretch grows into its moment's own time this much faster than before it. */
#define INWARDS 4
#define USUAL_SHARE 4 /* usual waits get so many times fewer rows than the others */

/* Counts by size: eight classes to each power of two. */
struct histogram {
	size_t counts[64 * 8];
};

static size_t class_of(uint64_t value)
{
	unsigned shift = value < 16 ? 0 : 60 - __builtin_clzll(value);

	return 8 * shift + (value >> shift);
}

static uint64_t least_of(size_t class)
{
	if (class > class_of(UINT64_MAX))
		return UINT64_MAX;
	return class < 16 ? class : (uint64_t)(8 + class % 8) << (class / 8 - 1);
}

/* The least reach at which an event of this time is kept. */
static uint64_t distance_of(const struct lb_html_grid *grid, struct lb_range time)
{
	uint64_t least = lb_ranges_overlap(time, grid->range) ? UINT64_MAX : 0;

	for (size_t i = 0; i < grid->moments->count; i++) {
		struct lb_range moment = grid->moments->items[i];
		uint64_t after = lb_sub_or_zero(time.since, moment.since);
		uint64_t distance = after ? LB_MAX(after / (INWARDS + 1),
						   lb_sub_or_zero(time.since, moment.until))
					  : lb_sub_or_zero(moment.since, time.until);

		least = LB_MIN(least, distance);
	}
	return least;
}

/* Only those of one stream are compared. 0 for what is never kept for its own sake. */
static uint64_t rarity_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	const char *name;

	switch (event->stream) {
	case LB_STREAM_EVENT:
		name = lb_get_string(catalog, at[LB_COL_NAME]);
		return !strcmp(name, LB_EVENT_OOM) || !strcmp(name, LB_EVENT_CRASH);
	case LB_STREAM_PROCESS:
		if (at[LB_COL_SIGNAL] && at[LB_COL_SIGNAL] != LB_ABSENT)
			return lb_signal_is_crash(at[LB_COL_SIGNAL]) ? 3 : 2;
		return at[LB_COL_STATUS] && at[LB_COL_STATUS] != LB_ABSENT;
	case LB_STREAM_MARK:
		return at[LB_COL_MARK_KIND] == LB_MARK_TRIGGER ? LB_HOUR : at[LB_COL_DURATION];
	default:
		return at[LB_COL_DURATION];
	}
}

static bool is_usual(const struct lb_event *event)
{
	return event->at[LB_HTML_COL_FLAGS] & LB_HTML_USUAL;
}

static bool is_never_summed(const struct lb_event *event)
{
	enum lb_thin_by thinning = lb_stream_schemas[event->stream].thinning;

	/* Rates leave out the time in which nothing of anybody was recorded. */
	if (event->stream == LB_STREAM_GAP)
		return !event->at[LB_COL_TASK] && event->at[LB_COL_CPU] == LB_ABSENT &&
		       event->at[LB_COL_LOST_COUNT] == LB_ABSENT;
	return thinning == LB_THIN_LAST || thinning == LB_THIN_CENSUSES;
}

bool lb_html_is_single(const struct lb_html_singles *singles, const struct lb_event *event)
{
	return distance_of(singles->grid, lb_event_range(event)) <= singles->reach ||
	       is_never_summed(event) ||
	       rarity_of(singles->catalog, event) > singles->floors[event->stream][is_usual(event)];
}

static uint64_t distance_at(const struct lb_html_grid *grid, const struct lb_series *series,
			    size_t row)
{
	uint64_t time = lb_series_get(series, row, LB_COL_TIME);

	return distance_of(grid, lb_range_widen((struct lb_range){time, time}, 0,
						lb_series_get(series, row, LB_COL_DURATION)));
}

static void shorten_reach(struct lb_html_singles *singles, const struct lb_timeline *kept,
			  size_t most)
{
	struct histogram distances = {0};
	size_t class = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		for (size_t row = 0; row < kept->streams[stream].count; row++)
			distances.counts[class_of(
				distance_at(singles->grid, &kept->streams[stream], row))]++;
	for (size_t sum = 0; class < LB_COUNT(distances.counts); class ++)
		if ((sum += distances.counts[class]) > most)
			break;
	singles->reach = LB_MIN(singles->reach, lb_sub_or_zero(least_of(class), 1));
}

static uint64_t floor_for(const struct histogram *rarities, size_t most)
{
	size_t sum = 0;

	for (size_t class = LB_COUNT(rarities->counts); class --;)
		if ((sum += rarities->counts[class]) > most)
			return least_of(class + 1) - (class < class_of(UINT64_MAX));
	return 0;
}

static void raise_floors(struct lb_html_singles *singles, const struct lb_timeline *kept,
			 enum lb_stream stream, size_t most)
{
	const struct lb_series *series = &kept->streams[stream];
	struct histogram rarities[2] = {0};
	uint64_t *floors = singles->floors[stream];

	for (size_t row = 0; row < series->count; row++) {
		if (distance_at(singles->grid, series, row) <= singles->reach)
			continue;

		struct lb_event event = lb_timeline_event(kept, stream, row);

		rarities[is_usual(&event)].counts[class_of(rarity_of(singles->catalog, &event))]++;
	}
	floors[false] = LB_MAX(floors[false], floor_for(&rarities[false], most));
	floors[true] = LB_MAX(floors[true], floor_for(&rarities[true], most / USUAL_SHARE));
}

void lb_html_singles_narrow(struct lb_html_singles *singles, const struct lb_timeline *kept,
			    size_t near, size_t rare)
{
	shorten_reach(singles, kept, near);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		raise_floors(singles, kept, stream, rare);
}

/* Its ends are rounded inwards, since people will read and type them. */
static struct lb_range stretch_of(const struct lb_html_singles *singles, struct lb_range moment)
{
	uint64_t reach = singles->reach, length = lb_range_length(moment);
	uint64_t start = singles->grid->start, unit = LB_SECOND;
	struct lb_range all = singles->grid->range;

	moment.until = moment.since + (reach <= length / INWARDS ? INWARDS * reach : length);
	moment = lb_range_common(lb_range_widen(moment, reach, reach), all);
	while (unit > 1 && unit > reach / 2)
		unit /= 10;
	if (moment.since > all.since)
		moment.since += (unit - (moment.since - start) % unit) % unit;
	if (moment.until < all.until)
		moment.until -= (moment.until - start) % unit;
	return moment;
}

bool lb_html_singles_outside(const struct lb_html_singles *singles, lb_html_ranges *ranges)
{
	struct lb_range rest = singles->grid->range;

	while (rest.since < rest.until) {
		struct lb_range next = {rest.until, rest.until};

		lb_vector_for_each(moment, singles->grid->moments) {
			struct lb_range stretch = stretch_of(singles, *moment);

			if (stretch.until > rest.since && stretch.since < next.since)
				next = stretch;
		}
		if (next.since > rest.since &&
		    !lb_vector_push(ranges, (struct lb_range){rest.since, next.since}))
			return false;
		rest.since = next.until;
	}
	return true;
}
