#include "output/html/budget/budget.h"

#include <stdlib.h>

#include "analyze/steps/steps.h"
#include "analyze/waits/usual.h"
#include "output/html/budget/readings.h"
#include "output/html/budget/singles.h"
#include "output/html/budget/sums.h"

#define MOST_STEPS 720 /* a timeline has about as many bars */
#define FEWEST_STEPS 12
#define ROWS_PER_CONTAINER_AND_STEP 40

/* Each of these may take one in so many of the budget's rows. */
#define SHARE_OF_READINGS 2
#define SHARE_OF_CELLS 6 /* of one stream, like the next three */
#define SHARE_OF_CPU_SUMS 8
#define SHARE_OF_OTHER_SUMS 32
#define SHARE_OF_RARE 32
#define LEAST_SHARE_OF_SINGLES 3

struct loader {
	struct lb_sink sink;
	struct lb_html_settler settler;
	struct lb_error *failure; /* of that */
	struct lb_input *input;
	uint32_t streams;
	size_t rows;
	struct lb_html_grid grid;
	struct lb_html_singles singles;
	struct lb_usual_waits *usual; /* of the file that is being read */
	struct lb_map has_census;     /* by container */

	struct lb_timeline *kept;
	size_t kept_count, most_kept;
	bool has_summed;
	struct lb_html_sums *sums; /* by stream; too large for the stack */
	struct lb_html_readings readings;
};

static void start_timeline(struct lb_timeline *timeline)
{
	*timeline = (struct lb_timeline){
		.more_columns = LB_COLUMN_BIT(LB_COL_WEIGHT) | LB_COLUMN_BIT(LB_COL_STANDS_FOR) |
				LB_COLUMN_BIT(LB_HTML_COL_FLAGS) | LB_COLUMN_BIT(LB_HTML_COL_SITE) |
				LB_COLUMN_BIT(LB_HTML_COL_CALL)};
}

static bool double_step(struct loader *loader)
{
	/* Beyond that, it is names that are many, and the catalog has each of them anyway. */
	if (loader->grid.step > lb_range_length(loader->grid.range) / 2)
		return true;
	lb_grid_double_step(&loader->grid);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (!lb_html_sums_regroup(&loader->sums[stream]))
			return false;
	return lb_html_readings_regroup(&loader->readings);
}

static bool sum(struct loader *loader, const struct lb_event *event)
{
	struct lb_html_sums *sums = &loader->sums[event->stream];

	loader->has_summed = true;
	if (lb_stream_schemas[event->stream].is_readings)
		return lb_html_readings_add(&loader->readings, event) &&
		       (loader->readings.cells.count <= loader->rows / SHARE_OF_READINGS ||
			double_step(loader));
	return lb_html_sums_add(sums, event) &&
	       (sums->cells.index.count <= loader->rows / SHARE_OF_CELLS || double_step(loader));
}

static bool settle(struct lb_html_settler *settler, struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(settler, struct loader, settler);
	bool lacks_site =
		event->stream == LB_STREAM_WAIT && event->at[LB_COL_STACK] & LB_DEFERRED_STACK;

	loader->failure =
		lb_input_settle_stack(loader->input, event, LB_COL_STACK)
			?: lb_input_settle_stack(loader->input, event, LB_COL_OTHER_STACK);
	if (lacks_site && !loader->failure) {
		struct lb_wait_site site = lb_usual_waits_judge(loader->usual, event).site;

		event->at[LB_HTML_COL_SITE] = site.function;
		event->at[LB_HTML_COL_CALL] = site.call;
	}
	return !loader->failure;
}

static struct lb_error *failure_of(struct loader *loader)
{
	return LB_STEAL(loader->failure) ?: lb_error_no_memory();
}

static struct lb_error *place(struct loader *loader, const struct lb_event *event)
{
	if (!lb_html_is_single(&loader->singles, event))
		return sum(loader, event) ? NULL : failure_of(loader);

	struct lb_event single = *event;

	if (!settle(&loader->settler, &single))
		return failure_of(loader);
	loader->kept_count++;
	return lb_sink_put(lb_timeline_sink(loader->kept), &single);
}

static size_t room_for_singles(const struct loader *loader)
{
	size_t taken = loader->readings.cells.count;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		taken += loader->sums[stream].cells.index.count +
			 loader->sums[stream].full.index.count;
	return LB_MAX(lb_sub_or_zero(loader->rows, taken), loader->rows / LEAST_SHARE_OF_SINGLES);
}

static struct lb_error *make_room(struct loader *loader)
{
	LB_CLEANUP(lb_timeline_release) struct lb_timeline old = *loader->kept;

	lb_html_singles_narrow(&loader->singles, &old, room_for_singles(loader) * 2 / 3,
			       loader->rows / SHARE_OF_RARE);
	start_timeline(loader->kept);
	loader->kept_count = 0;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		for (size_t row = 0; row < old.streams[stream].count; row++) {
			struct lb_event event = lb_timeline_event(&old, stream, row);

			LB_TRY(place(loader, &event));
		}
	/* Some can never be summed, and must not make each further event start this anew. */
	loader->most_kept = LB_MAX(room_for_singles(loader), loader->kept_count * 5 / 4);
	return NULL;
}

static struct lb_error *place_wait(struct loader *loader, struct lb_event wait)
{
	if (wait.at[LB_COL_STATE] != LB_WAIT_RUNNABLE)
		LB_TRY(lb_input_settle_stack(loader->input, &wait, LB_COL_STACK));

	struct lb_wait_verdict verdict = lb_usual_waits_judge(loader->usual, &wait);

	wait.at[LB_HTML_COL_FLAGS] = verdict.usual * LB_HTML_USUAL | verdict.idle * LB_HTML_IDLE;
	wait.at[LB_HTML_COL_SITE] = verdict.site.function;
	wait.at[LB_HTML_COL_CALL] = verdict.site.call;
	return place(loader, &wait);
}

static struct lb_error *place_census(struct loader *loader, const struct lb_event *event)
{
	lb_id container = lb_get_task(loader->singles.catalog, event->at[LB_COL_TASK])->container;
	uint64_t key = (uint64_t)event->stream << 32 | container;

	if (lb_map_get(&loader->has_census, key))
		return NULL;
	return lb_map_put(&loader->has_census, key, true) ? place(loader, event)
							  : lb_error_no_memory();
}

static struct lb_error *take(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);

	if (event->stream == LB_STREAM_WAIT)
		LB_TRY(place_wait(loader, *event));
	else if (lb_stream_schemas[event->stream].thinning == LB_THIN_CENSUSES)
		LB_TRY(place_census(loader, event));
	else
		LB_TRY(place(loader, event));
	return loader->kept_count > loader->most_kept ? make_room(loader) : NULL;
}

/* What is usual is learnt from each file by itself, as a report learns it. */
static struct lb_error *load_file(void *context, struct lb_input *input)
{
	struct loader *loader = context;
	LB_OWNED(lb_usual_waits) usual = NULL;

	if (loader->streams & LB_STREAM_BIT(LB_STREAM_WAIT))
		LB_TRY(lb_usual_waits_learn(input, &usual));
	loader->usual = usual;
	lb_input_defer_stacks(input);
	LB_TRY(lb_input_scan(input, loader->streams & ~LB_GAP_BIT, &loader->sink));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (!lb_html_sums_settle(&loader->sums[stream]))
			return failure_of(loader);
	return NULL;
}

/* A first guess, which saves most of the doubling and keeps the steps round. */
static struct lb_steps choose_steps(struct lb_input *input, size_t rows)
{
	struct lb_range range = lb_input_range(input);
	double containers = 1;

	lb_vector_for_each(lifetime, &lb_input_containers(input)->lifetimes)
		containers +=
			lb_range_overlap(lifetime->seen, range) / (lb_range_length(range) + 1.0);

	size_t most = rows / containers / ROWS_PER_CONTAINER_AND_STEP;

	return lb_steps_over(lb_input_meta(input), range,
			     LB_MIN(LB_MAX(most, (size_t)FEWEST_STEPS), (size_t)MOST_STEPS));
}

static struct lb_error *finish(struct loader *loader, struct lb_html_resolution *resolution)
{
	struct lb_sink *sink = lb_timeline_sink(loader->kept);

	/* The sums have grown since the singles last gave way. */
	if (loader->kept_count > room_for_singles(loader))
		LB_TRY(make_room(loader));
	resolution->start = loader->grid.start;
	resolution->step = loader->grid.step;
	if (!loader->has_summed)
		return NULL;
	if (!lb_html_singles_outside(&loader->singles, &resolution->summed))
		return lb_error_no_memory();
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		if (loader->sums[stream].threshold > 1)
			resolution->estimated |= LB_STREAM_BIT(stream);
		LB_TRY(lb_html_sums_finish(&loader->sums[stream], &resolution->summed, sink));
	}
	return lb_html_readings_finish(&loader->readings, sink);
}

static void release(struct loader *loader)
{
	for (enum lb_stream stream = 0; loader->sums && stream < LB_STREAM_COUNT; stream++)
		lb_html_sums_release(&loader->sums[stream]);
	free(loader->sums);
	lb_html_readings_release(&loader->readings);
	lb_map_release(&loader->has_census);
}

struct lb_error *lb_html_load(struct lb_input *input, uint32_t streams,
			      const struct lb_html_budget *budget, struct lb_timeline *timeline,
			      struct lb_html_resolution *resolution)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	struct lb_steps steps = choose_steps(input, budget->rows);
	LB_CLEANUP(release)
	struct loader loader = {
		.sink = {take},
		.settler = {settle},
		.input = input,
		.streams = streams,
		.rows = budget->rows,
		.grid = {lb_input_range(input), steps.start, steps.length, &budget->moments},
		.singles = {&loader.grid, catalog, UINT64_MAX},
		.kept = timeline,
		.most_kept = budget->rows,
		.sums = calloc(LB_STREAM_COUNT, sizeof(*loader.sums)),
		.readings = {&loader.grid},
	};

	start_timeline(timeline);
	if (!loader.sums)
		return lb_error_no_memory();
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		lb_html_sums_init(&loader.sums[stream], stream, &loader.grid, catalog,
				  &loader.settler,
				  budget->rows / (stream == LB_STREAM_CPU ? SHARE_OF_CPU_SUMS
									  : SHARE_OF_OTHER_SUMS));
	LB_TRY(lb_input_walk(input, (struct lb_visitor){load_file, &loader}));
	/* A walk would leave out the time between files. */
	LB_TRY(lb_input_scan(input, LB_GAP_BIT, &loader.sink));
	LB_TRY(finish(&loader, resolution));
	return lb_timeline_sort(timeline);
}
