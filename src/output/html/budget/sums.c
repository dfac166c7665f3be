#include "output/html/budget/sums.h"

#include "model/weight.h"

/* Every row begins with these. */
enum {
	TIME,
	DURATION,
	WEIGHT,
	COUNT,
	TASK,
	FLAGS,
	FIXED
};

enum role {
	IDENTITY, /* rows that differ in it stay apart while there is room */
	KIND,	  /* they always do */
	EXAMPLE,  /* a row has one of its events' */
	SUM,
	MAXIMUM,
};

static enum role role_of(enum lb_column column)
{
	switch (column) {
	case LB_HTML_COL_FLAGS:
	case LB_COL_STATE:
	case LB_COL_ACTIVITY:
	case LB_COL_NAME:
	case LB_COL_PAGE_SIZE:
	case LB_COL_MARK_KIND:
	case LB_COL_PROCESS_KIND:
	case LB_COL_STATUS:
	case LB_COL_SIGNAL:
	case LB_COL_DEVICE:
	case LB_COL_DIRECTION:
	case LB_COL_NETWORK_KIND:
	case LB_COL_REASON:
	case LB_COL_LOST_STREAM:
		return KIND;
	case LB_COL_TASK:
	case LB_COL_STACK:
	case LB_COL_CAUSE:
	case LB_COL_OTHER_TASK:
	case LB_COL_TARGET_KIND:
	case LB_COL_TARGET:
	case LB_COL_HOLDER:
	case LB_COL_PEER:
	case LB_COL_OTHER_STACK:
	case LB_COL_CONNECTION:
		return IDENTITY;
	case LB_COL_WEIGHT:
	case LB_COL_STANDS_FOR:
	case LB_COL_OPERATIONS:
	case LB_COL_LATENCY:
		return SUM;
	case LB_COL_LONGEST:
		return MAXIMUM;
	default:
		return EXAMPLE;
	}
}

static void add_column(struct lb_html_sums *sums, enum lb_column column)
{
	for (size_t i = 0; i < sums->width; i++)
		if (sums->columns[i] == column)
			return;
	sums->roles[sums->width] = role_of(column);
	sums->columns[sums->width++] = column;
}

void lb_html_sums_init(struct lb_html_sums *sums, enum lb_stream stream, struct lb_html_grid *grid,
		       const struct lb_catalog *catalog, struct lb_html_settler *settler,
		       size_t most_full)
{
	static const enum lb_column fixed[FIXED] = {LB_COL_TIME,   LB_COL_DURATION,
						    LB_COL_WEIGHT, LB_COL_STANDS_FOR,
						    LB_COL_TASK,   LB_HTML_COL_FLAGS};
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];

	*sums = (struct lb_html_sums){1, .grid = grid, catalog, settler, stream, most_full};
	for (size_t i = 0; i < FIXED; i++)
		add_column(sums, fixed[i]);
	for (size_t i = 0; i < schema->column_count; i++)
		add_column(sums, schema->columns[i]);
	/* A thread's loss must not pass for another's. */
	if (stream == LB_STREAM_GAP)
		sums->roles[TASK] = KIND;
	if (stream == LB_STREAM_WAIT) {
		add_column(sums, LB_HTML_COL_SITE);
		add_column(sums, LB_HTML_COL_CALL);
	}
	for (size_t i = 0; i < sums->width; i++)
		if (sums->roles[i] == KIND)
			sums->kinds[sums->kind_count++] = i;
}

/* What counts towards the threshold. By their time, idle waits would take every row. */
static uint64_t mass_of(const uint64_t *row)
{
	return (row[DURATION] ? 0 : row[WEIGHT]) ?: row[COUNT] ?: 1;
}

static uint64_t cell_key(struct lb_html_sums *sums, const uint64_t *row)
{
	uint64_t container = lb_get_task(sums->catalog, row[TASK])->container;
	uint64_t key = container << 32 | lb_grid_part(sums->grid, row[TIME]);

	for (size_t i = 0; i < sums->kind_count; i++)
		key = lb_hash_pair(key, row[sums->kinds[i]]);
	return key;
}

static struct lb_event event_of(const struct lb_html_sums *sums, const uint64_t *row)
{
	struct lb_event event = {sums->stream};

	for (size_t i = 0; i < sums->width; i++)
		event.at[sums->columns[i]] = row[i];
	return event;
}

static bool settle(struct lb_html_sums *sums, uint64_t *row)
{
	uint64_t stacks = 0;

	for (size_t i = FIXED; i < sums->width; i++)
		if (sums->columns[i] == LB_COL_STACK || sums->columns[i] == LB_COL_OTHER_STACK)
			stacks |= row[i];
	if (!(stacks & LB_DEFERRED_STACK))
		return true;

	struct lb_event event = event_of(sums, row);
	bool ok = sums->settler->settle(sums->settler, &event);

	for (size_t i = FIXED; i < sums->width; i++)
		row[i] = event.at[sums->columns[i]];
	return ok;
}

/* A row of zeroes where it is new, and NULL without memory. */
static uint64_t *row_for(struct lb_sum_rows *rows, size_t width, uint64_t key)
{
	struct lb_map_entry *recent = &rows->recent[key % LB_COUNT(rows->recent)];
	size_t place =
		recent->value && recent->key == key ? recent->value : lb_map_get(&rows->index, key);

	if (!place) {
		place = rows->index.count + 1;
		if (!lb_vector_extend(&rows->values, place * width) ||
		    !lb_map_put(&rows->index, key, place))
			return NULL;
	}
	*recent = (struct lb_map_entry){key, .value = place};
	return rows->values.items + (place - 1) * width;
}

static void merge(const struct lb_html_sums *sums, uint64_t *into, const uint64_t *row,
		  bool is_example)
{
	is_example |= !into[FLAGS];
	for (size_t i = 0; i < sums->width; i++) {
		if (sums->roles[i] == SUM)
			into[i] += row[i];
		else if (sums->roles[i] == MAXIMUM)
			into[i] = LB_MAX(into[i], row[i]);
		else if (is_example)
			into[i] = row[i];
	}
}

/* The draws start from a constant, so that the same recording gives the same page. */
static bool is_drawn(struct lb_html_sums *sums, const uint64_t *row, const uint64_t *others)
{
	size_t by = row[WEIGHT] || others[WEIGHT] ? WEIGHT : COUNT;

	/* A span has no stack, and it is the slowest that people look for. */
	if (sums->stream == LB_STREAM_MARK)
		return row[DURATION] > others[DURATION];
	sums->random = sums->random * 6364136223846793005 + 1442695040888963407;
	return (uint64_t)((__uint128_t)sums->random * (row[by] + others[by]) >> 64) < row[by];
}

static bool put_full(struct lb_html_sums *sums, uint64_t key, uint64_t *row)
{
	if (!settle(sums, row))
		return false;
	for (size_t i = TASK; i < sums->width; i++)
		if (sums->roles[i] == IDENTITY)
			key = lb_hash_pair(key, row[i]);

	uint64_t *like = row_for(&sums->full, sums->width, key);

	if (like)
		merge(sums, like, row, row[DURATION] > like[DURATION]);
	return like;
}

static bool put(struct lb_html_sums *sums, uint64_t *row)
{
	uint64_t key = cell_key(sums, row);
	uint64_t *cell = row_for(&sums->cells, sums->width, key);

	if (!cell)
		return false;
	if (mass_of(row) >= sums->threshold)
		return put_full(sums, key, row);
	merge(sums, cell, row, is_drawn(sums, row, cell));
	if (mass_of(cell) < sums->threshold)
		return true;

	bool ok = put_full(sums, key, cell);

	memset(cell, 0, sums->width * sizeof(*cell));
	return ok;
}

#define for_each_row(row, sums, rows)                                                              \
	for (size_t at_ = 0; at_ < (rows)->values.count; at_ += (sums)->width)                     \
		for (uint64_t *row = (rows)->values.items + at_; row && row[FLAGS]; row = NULL)

static void release_rows(struct lb_sum_rows *rows)
{
	lb_vector_release(&rows->values);
	lb_map_release(&rows->index);
}

bool lb_html_sums_settle(struct lb_html_sums *sums)
{
	bool ok = true;

	for_each_row(row, sums, &sums->cells) ok = ok && settle(sums, row);
	return ok;
}

bool lb_html_sums_regroup(struct lb_html_sums *sums)
{
	LB_CLEANUP(release_rows) struct lb_sum_rows cells = sums->cells, full = sums->full;
	bool ok = true;

	sums->cells = sums->full = (struct lb_sum_rows){0};
	for_each_row(row, sums, &full) ok = ok && put(sums, row);
	for_each_row(row, sums, &cells) ok = ok && put(sums, row);
	return ok;
}

static bool raise_threshold(struct lb_html_sums *sums)
{
	double mass = 0;

	for_each_row(row, sums, &sums->full) mass += mass_of(row);
	mass = LB_MAX(1.5 * mass / (sums->most_full + 1), 1.5 * sums->threshold + 1);
	sums->threshold = mass < 0x1p64 ? (uint64_t)mass : UINT64_MAX;
	return lb_html_sums_regroup(sums);
}

/* Each step gets its share of the time. The first counts the event. */
static bool put_pieces(struct lb_html_sums *sums, const struct lb_event *event, uint64_t *row)
{
	struct lb_range rest = lb_range_common(lb_event_range(event), sums->grid->range);
	bool ok;

	do {
		uint64_t until = LB_MIN(lb_grid_step(sums->grid, rest.since).until, rest.until);

		row[TIME] = rest.since;
		row[DURATION] = until - rest.since;
		row[WEIGHT] = lb_event_weight_of(event, row[DURATION]);
		ok = put(sums, row);
		row[COUNT] = 0;
		rest.since = until;
	} while (ok && rest.since < rest.until);
	return ok;
}

bool lb_html_sums_add(struct lb_html_sums *sums, const struct lb_event *event)
{
	uint64_t row[LB_COLUMN_COUNT] = {0};

	for (size_t i = 0; i < sums->width; i++)
		row[i] = event->at[sums->columns[i]];
	row[COUNT] = lb_event_count(event);
	row[FLAGS] |= LB_HTML_SUMMED;
	if (!(event->at[LB_COL_DURATION] ? put_pieces(sums, event, row) : put(sums, row)))
		return false;
	return sums->full.index.count <= sums->most_full || sums->threshold == UINT64_MAX ||
	       raise_threshold(sums);
}

static struct lb_error *hand_over(const struct lb_html_sums *sums, const uint64_t *row,
				  const lb_html_ranges *summed, struct lb_sink *sink)
{
	struct lb_range step = lb_grid_step(sums->grid, row[TIME]);
	struct lb_event event = event_of(sums, row);

	lb_vector_for_each(range, summed)
		if (lb_range_holds(*range, row[TIME]))
			step = lb_range_common(step, *range);
	/* Both ends of a selection are in it, so a row must touch neither of its neighbours. */
	event.at[LB_COL_TIME] = step.since + 1;
	event.at[LB_COL_DURATION] =
		LB_MIN(row[DURATION], LB_MAX(lb_range_length(step), (uint64_t)3) - 2);
	return lb_sink_put(sink, &event);
}

struct lb_error *lb_html_sums_finish(struct lb_html_sums *sums, const lb_html_ranges *summed,
				     struct lb_sink *sink)
{
	for_each_row(row, sums, &sums->full) LB_TRY(hand_over(sums, row, summed, sink));
	for_each_row(row, sums, &sums->cells) LB_TRY(hand_over(sums, row, summed, sink));
	lb_html_sums_release(sums);
	return NULL;
}

void lb_html_sums_release(struct lb_html_sums *sums)
{
	release_rows(&sums->cells);
	release_rows(&sums->full);
}
