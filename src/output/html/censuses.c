/*
 * What holds memory (model/census.h). Each row gets the time for which it answers, so the script
 * only has to add up the rows that stand at one moment.
 *
 * A long record has too many. Then only those are kept that stand at some chosen moments, and the
 * script answers for the last of these moments: less often, but still with a report's numbers.
 */
#include "read/input/censuses.h"
#include "output/html/packer.h"

#define MAX_ROWS 200000
#define MOST_STEPS 4096

struct censuses {
	struct lb_timeline timeline;
	const struct lb_series *series;
	LB_VECTOR(uint64_t) ends;    /* of each row: when it no longer answers */
	LB_VECTOR(uint64_t) moments; /* in order; none where every row is kept */
	LB_VECTOR(size_t) kept;
};

static uint64_t time_of(const struct censuses *censuses, size_t row)
{
	return lb_series_get(censuses->series, row, LB_COL_TIME);
}

static struct lb_error *find_ends(const struct lb_html *html, struct censuses *censuses)
{
	LB_CLEANUP(lb_map_release) struct lb_map next_of_process = {0}; /* a row, plus one */
	const struct lb_origin *origin = lb_input_origin(html->input);

	if (!lb_vector_extend(&censuses->ends, censuses->series->count))
		return lb_error_no_memory();

	uint64_t *ends = censuses->ends.items;

	for (size_t row = censuses->series->count; row--;) {
		lb_id task = lb_series_get(censuses->series, row, LB_COL_TASK);
		uint32_t pid = lb_get_task(html->catalog, task)->pid;
		size_t next = lb_map_get(&next_of_process, pid);
		uint64_t time = time_of(censuses, row);
		uint64_t replaced = next ? time_of(censuses, next - 1) : UINT64_MAX;

		ends[row] = replaced == time ? ends[next - 1]
					     : LB_MIN(replaced, lb_census_expiry(origin, time));
		if (!lb_map_put(&next_of_process, pid, row + 1))
			return lb_error_no_memory();
	}
	return NULL;
}

static int compare_times(const void *left, const void *right)
{
	return LB_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Even steps back from the end, and the ends of the times that findings choose. */
static bool choose_moments(const struct lb_html *html, struct censuses *censuses, unsigned steps)
{
	struct lb_range range = lb_input_range(html->input);
	bool ok = true;

	censuses->moments.count = 0;
	for (unsigned i = 0; i < steps; i++)
		ok &= lb_vector_push(&censuses->moments,
				     range.until - (range.until - range.since) / steps * i);
	if (lb_range_holds(range, html->window.until))
		ok &= lb_vector_push(&censuses->moments, html->window.until);
	lb_vector_for_each(finding, &html->explanation->findings)
		if (lb_range_holds(range, finding->range.until))
			ok &= lb_vector_push(&censuses->moments, finding->range.until);
	lb_vector_sort(&censuses->moments, compare_times);
	return ok;
}

static bool choose_rows(struct censuses *censuses)
{
	const uint64_t *moments = censuses->moments.items;
	size_t count = censuses->moments.count, next = 0;

	censuses->kept.count = 0;
	for (size_t row = 0; row < censuses->series->count; row++) {
		while (next < count && moments[next] < time_of(censuses, row))
			next++;
		if (count && (next == count || moments[next] >= censuses->ends.items[row]))
			continue;
		if (lb_series_get(censuses->series, row, LB_COL_WEIGHT) &&
		    !lb_vector_push(&censuses->kept, row))
			return false;
	}
	return true;
}

static uint64_t value_at(const struct censuses *censuses, size_t i, enum lb_column column)
{
	return lb_series_get(censuses->series, censuses->kept.items[i], column);
}

static lb_id node_at(struct packer *packer, const struct censuses *censuses, size_t i)
{
	lb_id task = value_at(censuses, i, LB_COL_TASK);

	return lb_html_node_of(packer, lb_get_task(packer->html->catalog, task)->container,
			       value_at(censuses, i, LB_COL_STACK));
}

static void pack(struct packer *packer, const struct censuses *censuses)
{
	const size_t *rows = censuses->kept.items;
	const uint64_t *moments = censuses->moments.items;
	size_t count = censuses->kept.count;

	begin_table(packer, "memory", count, count ? time_of(censuses, rows[0]) : 0);
	PACK(packer, "time", count,
	     i ? time_of(censuses, rows[i]) - time_of(censuses, rows[i - 1]) : 0);
	PACK(packer, "duration", count, censuses->ends.items[rows[i]] - time_of(censuses, rows[i]));
	PACK(packer, "task", count,
	     lb_html_thread_of(packer, value_at(censuses, i, LB_COL_TASK),
			       time_of(censuses, rows[i])));
	PACK(packer, "stack", count, node_at(packer, censuses, i));
	PACK(packer, "weight", count, value_at(censuses, i, LB_COL_WEIGHT));
	end_table(packer);

	count = censuses->moments.count;
	begin_table(packer, "memoryMoments", count, count ? moments[0] : 0);
	PACK(packer, "time", count, i ? moments[i] - moments[i - 1] : 0);
	end_table(packer);
}

static void release(struct censuses *censuses)
{
	lb_timeline_release(&censuses->timeline);
	lb_vector_release(&censuses->ends);
	lb_vector_release(&censuses->moments);
	lb_vector_release(&censuses->kept);
}

struct lb_error *lb_html_pack_censuses(struct packer *packer)
{
	const struct lb_html *html = packer->html;
	LB_CLEANUP(release) struct censuses censuses = {0};

	censuses.series = &censuses.timeline.streams[LB_STREAM_MEMORY];
	if (html->streams & LB_STREAM_BIT(LB_STREAM_MEMORY))
		LB_TRY(lb_input_scan_to_copy(html->input, LB_STREAM_BIT(LB_STREAM_MEMORY),
					     lb_timeline_sink(&censuses.timeline)));
	LB_TRY(lb_timeline_sort(&censuses.timeline));
	LB_TRY(find_ends(html, &censuses));

	bool ok = choose_rows(&censuses);

	for (unsigned steps = MOST_STEPS; ok && steps && censuses.kept.count > MAX_ROWS; steps /= 2)
		ok = choose_moments(html, &censuses, steps) && choose_rows(&censuses);
	if (!ok)
		return lb_error_no_memory();
	pack(packer, &censuses);
	return NULL;
}
