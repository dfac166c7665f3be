#include "output/top/fill.h"

#include <math.h>

#include "analyze/steps/readings.h"
#include "analyze/steps/sums.h"
#include "base/clock.h"
#include "model/resolution.h"
#include "output/top/tally.h"

/* An idle container's memory is read about once a minute, and so may be a thinned counter. */
#define SLOWEST_READINGS (70 * LB_SECOND)
#define NEXT_READING (1100 * LB_MILLISECOND)
/* To learn which waits are usual, and to find a census. */
#define BASELINE LB_MINUTE
/* In thinned time, fewer say less of a container's CPU than its counter does. */
#define ENOUGH_SAMPLES 25

/* Each tab's keys for its grouping, and the columns that show them. */
static const struct {
	const char *keys;
	enum lb_top_column columns[LB_MAX_KEYS];
} tab_keys[LB_TAB_COUNT] = {
	[LB_TAB_CONTAINERS] = {"container", {LB_TOP_CONTAINER}},
	[LB_TAB_PROCESSES] = {"process", {LB_TOP_PROCESS}},
	[LB_TAB_THREADS] = {"thread,process", {LB_TOP_THREAD, LB_TOP_PROCESS}},
	[LB_TAB_FUNCTIONS] = {""},
	/* A target's name, where it has one, replaces its kind. */
	[LB_TAB_WAITS] = {"state,process,target_kind,target,peer",
			  {LB_TOP_STATE, LB_TOP_PROCESS, LB_TOP_TARGET, LB_TOP_TARGET,
			   LB_TOP_PEER}},
	[LB_TAB_MEMORY] = {"process,backing", {LB_TOP_PROCESS, LB_TOP_BACKING}},
	[LB_TAB_DISKS] = {"device,direction", {LB_TOP_DEVICE, LB_TOP_DIRECTION}},
	[LB_TAB_NETWORK] = {"kind,reason,target,peer",
			    {LB_TOP_ERROR, LB_TOP_REASON, LB_TOP_TARGET, LB_TOP_PEER}},
	[LB_TAB_EXECS] = {"name", {LB_TOP_PROGRAM}},
};

static const struct {
	const char *name;
	enum lb_top_column column;
} counter_columns[] = {
	{"pressure.cpu.some_ns", LB_TOP_QUEUED},
	{"cpu.throttled_ns", LB_TOP_THROTTLED},
	{"memory.bytes", LB_TOP_MEMORY},
	{"memory.limit", LB_TOP_LIMIT},
	{"pressure.memory.some_ns", LB_TOP_MEMORY_STALL},
	{"memory.oom_kills", LB_TOP_OOM_KILLS},
};

struct filling {
	struct lb_top_page *page;
	const struct lb_top_question *question;
	struct lb_input *input;
	struct lb_range read;
	struct lb_top_tally tally; /* its rows and the page's go in step */
	struct lb_step_readings readings, trend_readings;
	struct lb_step_sums trend;
	struct lb_step_gaps gaps, trend_gaps;
};

static void release(struct filling *filling)
{
	lb_top_tally_release(&filling->tally);
	lb_step_readings_release(&filling->readings);
	lb_step_readings_release(&filling->trend_readings);
	lb_step_sums_release(&filling->trend);
	lb_step_gaps_release(&filling->gaps);
	lb_step_gaps_release(&filling->trend_gaps);
}

/* The trend's last step is the interval itself. The others begin at round times, so they last. */
static uint64_t trend_start(uint64_t until, uint64_t interval)
{
	return lb_sub_or_zero(lb_sub_or_zero(until, 1) / interval, LB_TREND_STEPS - 1) * interval;
}

uint64_t lb_top_needs_before(const struct lb_top_question *question)
{
	uint64_t interval = question->interval;

	if (question->tab == LB_TAB_WAITS || question->tab == LB_TAB_MEMORY)
		return interval + BASELINE;
	if (question->tab != LB_TAB_CONTAINERS)
		return interval;
	if (!question->earlier)
		return LB_MAX(LB_TREND_STEPS * interval, interval + SLOWEST_READINGS);

	uint64_t known = question->earlier->heading.shown.until;
	uint64_t unfinished = lb_sub_or_zero(known, 1) / interval * interval;

	return LB_MAX(interval + NEXT_READING,
		      lb_sub_or_zero(lb_read_clock(CLOCK_REALTIME), unfinished) +
			      100 * LB_MILLISECOND);
}

uint64_t lb_top_needs_after(const struct lb_top_question *question)
{
	if (question->tab == LB_TAB_WAITS)
		return BASELINE;
	return question->tab == LB_TAB_CONTAINERS ? SLOWEST_READINGS : 0;
}

static uint64_t hash_of(uint64_t before, const char *text)
{
	return lb_stable_hash((uint64_t[]){before, lb_stable_hash(text, strlen(text))},
			      2 * sizeof(uint64_t))
		       ?: 1;
}

static struct lb_top_identity identify(const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_container *container = lb_get_container(catalog, id);

	return (struct lb_top_identity){hash_of(id != 0, lb_get_string(catalog, container->name)),
					container->instance};
}

/* Of the lifetimes of that name, the one that was asked for, unless only another lived then. */
static lb_id find_container(struct lb_input *input, struct lb_top_identity wanted,
			    struct lb_range shown)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	lb_id best = identify(catalog, 0).name == wanted.name ? 0 : LB_ANY_CONTAINER;
	int best_score = -1;

	lb_vector_for_each(lifetime, &lb_input_containers(input)->lifetimes) {
		struct lb_top_identity identity = identify(catalog, lifetime->container);
		int score = 2 * lb_ranges_overlap(lifetime->seen, shown) +
			    (identity.instance == wanted.instance);

		if (identity.name == wanted.name && score > best_score) {
			best = lifetime->container;
			best_score = score;
		}
	}
	return best;
}

static lb_id container_of(const struct filling *filling, const struct lb_top_tally_row *sums)
{
	return filling->question->tab == LB_TAB_CONTAINERS
		       ? lb_group_value(&filling->tally.grouping, sums->group, 0)
		       : filling->tally.container;
}

static void set_texts(struct filling *filling, struct lb_top_row *row,
		      const struct lb_top_tally_row *sums)
{
	struct lb_grouping *grouping = &filling->tally.grouping;
	const struct lb_catalog *catalog = grouping->catalog;
	struct lb_top_page *page = filling->page;
	enum lb_top_tab tab = page->heading.tab;
	const char *function = lb_get_string(catalog, sums->function);

	row->identity.name = hash_of(0, function);
	for (size_t key = 0; key < grouping->key_count; key++) {
		uint64_t value = lb_group_value(grouping, sums->group, key);
		enum lb_top_column column = tab_keys[tab].columns[key];
		const char *label = lb_key_label(grouping, key, value);

		row->identity.name = hash_of(row->identity.name, label);
		if (value ||
		    (column != LB_TOP_TARGET && column != LB_TOP_PEER && column != LB_TOP_REASON))
			row->cells[column].text = lb_top_add_text(page, label);
	}
	row->cells[LB_TOP_FUNCTION].text =
		lb_top_add_text(page, *function ? function : "(no stack)");
	row->cells[LB_TOP_HOTTEST].text = row->cells[LB_TOP_INNERMOST].text =
		row->cells[LB_TOP_CALL].text =
			lb_top_add_text(page, lb_get_string(catalog, sums->hottest));
	if (tab == LB_TAB_CONTAINERS) {
		lb_id container = container_of(filling, sums);

		row->identity = identify(catalog, container);
		row->name = lb_top_add_text(
			page, lb_get_string(catalog, lb_get_container(catalog, container)->name));
	}
}

/* Nothing, where events were lost, is not known to be zero. */
static void set(struct filling *filling, struct lb_top_row *row, enum lb_top_column column,
		double number)
{
	if (lb_top_is_recorded(filling->page, column) && (number || !lb_top_has_lost(row, column)))
		row->cells[column].number = number;
}

static bool samples_weigh_time(const struct filling *filling)
{
	return lb_meta_weighs_time(lb_input_meta(filling->input), LB_STREAM_CPU);
}

static void set_numbers(struct filling *filling, struct lb_top_row *row,
			const struct lb_top_tally_row *sums, double whole)
{
	const struct lb_top_heading *heading = &filling->page->heading;
	double time = heading->recorded, seconds = time / LB_SECOND;

	if (samples_weigh_time(filling))
		set(filling, row, LB_TOP_CPU, 100 * sums->cpu / time);
	if (heading->streams & ~row->has_lost & LB_STREAM_BIT(LB_STREAM_WAIT) || sums->queued)
		set(filling, row, LB_TOP_QUEUED, 100 * sums->queued / time);
	set(filling, row, LB_TOP_IO_WAIT, 100 * sums->io_wait / time);
	set(filling, row, LB_TOP_SHARE, 100 * (sums->cpu + sums->resident) / whole);
	set(filling, row, LB_TOP_KERNEL, 100 * sums->kernel / sums->cpu);
	set(filling, row, LB_TOP_HOTTEST_SHARE,
	    sums->hottest ? 100 * sums->hottest_weight / sums->cpu : NAN);
	set(filling, row, LB_TOP_RESIDENT, sums->resident);
	set(filling, row, LB_TOP_DISK, sums->disk_bytes / seconds);
	set(filling, row, LB_TOP_OPERATIONS, sums->operations / seconds);
	set(filling, row, LB_TOP_LATENCY,
	    sums->operations ? sums->latency / sums->operations : NAN);
	set(filling, row, LB_TOP_SLOWEST, sums->longest);
	set(filling, row, LB_TOP_NETWORK_ERRORS, sums->network_errors);
	set(filling, row, LB_TOP_EXECS, sums->execs);
	set(filling, row, LB_TOP_EXITS, sums->exits);
	set(filling, row, LB_TOP_FAILED_EXITS, sums->failed_exits);
	set(filling, row, LB_TOP_WAITS, sums->waits);
	set(filling, row, LB_TOP_LONGEST_WAIT, sums->longest);
}

static struct lb_error *add_rows(struct filling *filling)
{
	double whole = 0;

	lb_vector_for_each(sums, &filling->tally.rows)
		whole += sums->cpu + sums->resident;
	lb_vector_for_each(sums, &filling->tally.rows) {
		struct lb_top_row *row = lb_top_add_row(filling->page);

		if (!row)
			return lb_error_no_memory();
		row->has_lost =
			lb_step_gaps_streams(&filling->gaps, container_of(filling, sums), 0);
		row->is_rough = filling->page->heading.one_in > 1 && sums->samples < ENOUGH_SAMPLES;
		set_texts(filling, row, sums);
		set_numbers(filling, row, sums, whole);
	}
	return NULL;
}

/* The tally's row for the container whose own cgroup a counter is of, plus one; else 0. */
static size_t place_of(const struct filling *filling, const struct lb_counter *counter)
{
	const struct lb_catalog *catalog = filling->tally.grouping.catalog;

	if (!counter->container || strcmp(lb_get_string(catalog, counter->source), "cgroup") != 0)
		return 0;
	return lb_map_get(&filling->tally.row_places, (uint64_t)counter->group << 32);
}

/* A container that did nothing is known only by its counters. */
static struct lb_error *load_counters(struct filling *filling)
{
	struct lb_step_readings *readings = &filling->readings;

	LB_TRY(lb_step_readings_load(readings, filling->input, filling->read));
	for (size_t i = 0; i < lb_step_readings_count(readings); i++) {
		const struct lb_counter *counter = lb_step_readings_counter(readings, i);
		struct lb_counter_step seen = lb_counter_step(readings, i, 0);

		if (counter->container && (seen.watched || seen.was_read) &&
		    !lb_top_tally_row(&filling->tally, counter->group, 0))
			return lb_error_no_memory();
	}
	return NULL;
}

static enum lb_top_column column_of(const char *counter)
{
	for (size_t i = 0; i < LB_COUNT(counter_columns); i++)
		if (strcmp(counter, counter_columns[i].name) == 0)
			return counter_columns[i].column;
	return LB_TOP_END;
}

/* Among many containers, an idle one's counters are not read: they stand still. */
static double counter_value(const struct lb_counter_step *seen, enum lb_top_unit unit)
{
	if (unit == LB_TOP_BYTES)
		return seen->has_level ? seen->last : NAN;
	if (!seen->watched)
		return seen->has_level && !seen->was_read ? 0 : NAN;
	/* An event between two readings may be in either interval that those reach into. */
	return unit == LB_TOP_COUNT ? ceil(seen->rise) : 100 * seen->rise / seen->watched;
}

static void carry_counters_over(struct lb_top_row *row, const struct lb_top_row *earlier)
{
	/* Its counters have all been read, so a limit that is missing has been lifted. */
	if (!isnan(row->cells[LB_TOP_MEMORY].number))
		return;
	for (size_t i = 0; i < LB_COUNT(counter_columns); i++) {
		enum lb_top_column column = counter_columns[i].column;
		double number = earlier->cells[column].number;

		if (isnan(row->cells[column].number) && !isnan(number) &&
		    !(row->has_lost & LB_STREAM_BIT(LB_STREAM_COUNTER)))
			row->cells[column].number =
				lb_top_columns[column].unit == LB_TOP_BYTES ? number : 0;
	}
}

static void set_counters(struct filling *filling)
{
	const struct lb_step_readings *readings = &filling->readings;
	const struct lb_catalog *catalog = filling->tally.grouping.catalog;

	/* Pressure includes the time under a quota, so that must be known first. */
	for (int is_pressure = false; is_pressure <= true; is_pressure++) {
		for (size_t i = 0; i < lb_step_readings_count(readings); i++) {
			const struct lb_counter *counter = lb_step_readings_counter(readings, i);
			enum lb_top_column column =
				column_of(lb_get_string(catalog, counter->name));
			size_t place = column ? place_of(filling, counter) : 0;

			if (!place || is_pressure != (column == LB_TOP_QUEUED))
				continue;

			struct lb_top_cell *cells = filling->page->rows.items[place - 1].cells;
			struct lb_counter_step seen = lb_counter_step(readings, i, 0);
			double value = counter_value(&seen, lb_top_columns[column].unit);

			if (is_pressure)
				value -= fmin(fmax(cells[LB_TOP_THROTTLED].number, 0), value);
			if (!isnan(value))
				cells[column].number = value;
		}
	}
}

static double trend_value(const struct filling *filling, const struct lb_top_tally_row *sums,
			  size_t step)
{
	size_t missing = LB_TREND_STEPS - 1 - filling->trend.steps.count;

	if (step < missing)
		return NAN;
	step -= missing;

	uint64_t time =
		lb_input_time_within(filling->input, lb_step_range(filling->trend.steps, step));
	double weight = lb_step_sum(&filling->trend, sums->group, step).weight;
	uint32_t lost =
		lb_step_gaps_streams(&filling->trend_gaps, container_of(filling, sums), step);

	if (!time || !samples_weigh_time(filling) ||
	    (!weight && lost & LB_STREAM_BIT(LB_STREAM_CPU)))
		return NAN;
	return 100 * weight / time;
}

static void set_trend(const struct filling *filling, struct lb_top_row *row,
		      const struct lb_top_tally_row *sums, const struct lb_top_row *earlier)
{
	uint64_t interval = filling->question->interval;
	const struct lb_top_page *before = filling->question->earlier;
	size_t moved = LB_TREND_STEPS;

	if (before)
		moved = (trend_start(filling->page->heading.shown.until, interval) -
			 trend_start(before->heading.shown.until, interval)) /
			interval;
	for (size_t step = 0; step < LB_TREND_STEPS - 1; step++) {
		if (moved < LB_TREND_STEPS - 1 - step)
			row->trend[step] = earlier ? earlier->trend[step + moved] : NAN;
		else
			row->trend[step] = trend_value(filling, sums, step);
	}
	row->trend[LB_TREND_STEPS - 1] = row->cells[LB_TOP_CPU].number;
}

static struct lb_error *load_trend(struct filling *filling)
{
	uint64_t until = filling->page->heading.shown.until, interval = filling->question->interval;
	uint64_t end = lb_sub_or_zero(filling->tally.shown.until, (until - 1) % interval + 1);
	/* The input's clock may have begun at a boot that is not so long ago. */
	size_t count = LB_MIN(end / interval, LB_TREND_STEPS - 1);
	struct lb_steps steps = {end - count * interval, interval, count};

	filling->trend = (struct lb_step_sums){&filling->tally.grouping, steps};
	if (!count)
		return NULL;
	LB_TRY(lb_step_sums_load(&filling->trend, filling->input, LB_STREAM_CPU));
	return lb_step_gaps_load(&filling->trend_gaps, filling->input, steps);
}

static bool is_thinned(const struct filling *filling, struct lb_range range)
{
	struct lb_resolution resolution;

	return lb_resolution_within(lb_input_meta(filling->input), range, &resolution) &&
	       resolution.one_in > 1;
}

/* NULL for any other counter. */
static struct lb_top_row *row_of_cpu_counter(const struct filling *filling,
					     const struct lb_counter *counter)
{
	const char *name = lb_get_string(filling->tally.grouping.catalog, counter->name);
	size_t place = strcmp(name, "cpu.usage_ns") == 0 ? place_of(filling, counter) : 0;

	return place ? &filling->page->rows.items[place - 1] : NULL;
}

static void take_cpu_from(const struct lb_step_readings *readings, size_t index, size_t step,
			  double *percent)
{
	struct lb_counter_step seen = lb_counter_step(readings, index, step);

	if (seen.watched)
		*percent = 100 * seen.rise / seen.watched;
}

static struct lb_error *smooth_thinned_cpu(struct filling *filling)
{
	struct lb_step_readings *now = &filling->readings, *past = &filling->trend_readings;
	struct lb_steps steps = filling->trend.steps;

	if (!is_thinned(filling, filling->read) || !steps.count)
		return NULL;
	*past = (struct lb_step_readings){now->grouping, steps};
	LB_TRY(lb_step_readings_load(past, filling->input, filling->read));
	for (size_t i = 0; i < lb_step_readings_count(now); i++) {
		struct lb_top_row *row =
			row_of_cpu_counter(filling, lb_step_readings_counter(now, i));

		if (row && row->is_rough) {
			take_cpu_from(now, i, 0, &row->cells[LB_TOP_CPU].number);
			row->trend[LB_TREND_STEPS - 1] = row->cells[LB_TOP_CPU].number;
		}
	}
	for (size_t i = 0; i < lb_step_readings_count(past); i++) {
		const struct lb_counter *counter = lb_step_readings_counter(past, i);
		struct lb_top_row *row = row_of_cpu_counter(filling, counter);

		for (size_t step = 0; row && step < steps.count; step++)
			if (lb_step_sum(&filling->trend, counter->group, step).events <
				    ENOUGH_SAMPLES &&
			    is_thinned(filling, lb_step_range(steps, step)))
				take_cpu_from(past, i, step,
					      &row->trend[LB_TREND_STEPS - 1 - steps.count + step]);
	}
	return NULL;
}

static struct lb_error *fill_containers(struct filling *filling)
{
	const struct lb_top_page *before = filling->question->earlier;

	LB_TRY(load_counters(filling));
	LB_TRY(load_trend(filling));
	LB_TRY(add_rows(filling));
	set_counters(filling);
	for (size_t i = 0; i < filling->page->rows.count; i++) {
		struct lb_top_row *row = &filling->page->rows.items[i];
		const struct lb_top_row *earlier =
			before ? lb_top_find_row(before, row->identity) : NULL;

		if (earlier && earlier->identity.instance != row->identity.instance)
			earlier = NULL;
		if (earlier)
			carry_counters_over(row, earlier);
		set_trend(filling, row, &filling->tally.rows.items[i], earlier);
	}
	return smooth_thinned_cpu(filling);
}

static void describe(struct lb_top_page *page, const struct lb_top_question *question,
		     struct lb_input *input, struct lb_range shown)
{
	const struct lb_meta *meta = lb_input_meta(input);
	struct lb_top_heading *heading = &page->heading;
	struct lb_resolution resolution;

	*heading = (struct lb_top_heading){
		question->tab,
		question->container,
		.shown = shown,
		.recorded = lb_input_time_within(input, shown),
		.streams = meta->streams,
		.one_in = lb_resolution_within(meta, shown, &resolution) ? resolution.one_in : 0,
		.host = lb_top_add_text(page, lb_meta_get(meta, "host")),
		.input_name = lb_top_add_text(page, lb_input_name(input)),
	};
	heading->has_wall_clock = lb_meta_wall_time(meta, shown.until, &heading->shown.until);
	heading->shown.since = lb_sub_or_zero(heading->shown.until, lb_range_length(shown));
}

struct lb_error *lb_top_fill(struct lb_top_page *page, const struct lb_top_question *question,
			     struct lb_input *input, struct lb_range shown, struct lb_range read)
{
	enum lb_top_tab tab = question->tab;
	struct lb_steps whole = {shown.since, lb_range_length(shown), 1};
	LB_CLEANUP(release)
	struct filling filling = {
		page,
		question,
		input,
		read,
		.tally = {input, tab, find_container(input, question->container, shown), shown},
		.readings = {&filling.tally.grouping, whole},
	};
	struct lb_grouping *grouping = &filling.tally.grouping;

	describe(page, question, input, shown);
	if (!page->heading.recorded)
		return NULL;
	LB_TRY(lb_grouping_add_keys(grouping, tab ? lb_top_tabs[tab].stream : LB_STREAM_CPU,
				    tab_keys[tab].keys));
	LB_TRY(lb_grouping_enter(grouping, input));
	LB_TRY(lb_top_tally_load(&filling.tally));
	LB_TRY(lb_step_gaps_load(&filling.gaps, input, whole));
	LB_TRY(tab == LB_TAB_CONTAINERS ? fill_containers(&filling) : add_rows(&filling));
	return page->texts.failed ? lb_error_no_memory() : lb_grouping_check(grouping);
}
