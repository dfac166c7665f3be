#include "programs/lookback/top/source.h"

#include "base/clock.h"
#include "output/explanation.h"
#include "programs/lookback/reading.h"

static struct lb_moment moment_at(bool has_wall_clock, uint64_t time)
{
	return (struct lb_moment){has_wall_clock ? LB_MOMENT_WALL : LB_MOMENT_MONOTONIC, time};
}

static struct lb_input_request make_request(const struct lb_top_source *source,
					    const struct lb_top_question *question,
					    const struct lb_top_time *time)
{
	struct lb_input_request request =
		lb_reading_request(source->operands.words, source->operands.count, &source->filter);

	request.before = lb_top_needs_before(question);
	request.after = lb_top_needs_after(question) + question->interval;
	request.skips_ongoing =
		time->kind == LB_TOP_AT_PRESENT && !lb_top_needs_ongoing(question->tab);
	if (time->kind == LB_TOP_AT_PRESENT)
		request.since = moment_at(true, lb_read_clock(CLOCK_REALTIME));
	else if (time->kind == LB_TOP_AT_END || !time->moment.kind)
		request.since = (struct lb_moment){LB_MOMENT_BEFORE_END};
	else
		request.since = request.until = time->moment;
	return request;
}

static struct lb_error *find_end(struct lb_input *input, const struct lb_top_time *time,
				 uint64_t interval, uint64_t *until)
{
	const struct lb_meta *meta = lb_input_meta(input);
	uint64_t middle = meta->trigger.time;

	*until = meta->covered.until;
	if (time->kind == LB_TOP_ENDING_AT)
		return lb_input_resolve(input, &time->moment, until);
	if (time->kind != LB_TOP_AROUND || !(time->moment.kind || meta->trigger.kind))
		return NULL;
	LB_TRY(lb_input_resolve(input, &time->moment, &middle));
	/* 3:12 is that minute, where the interval is as long. */
	if (interval == time->moment.precision)
		middle += interval / 2;

	struct lb_range range = lb_range_widen((struct lb_range){middle, middle}, interval / 2,
					       interval - interval / 2);

	if (time->moment.kind)
		LB_TRY(lb_require_recorded(input, range));
	*until = LB_MIN(LB_MAX(range.until, meta->covered.since + interval), meta->covered.until);
	return NULL;
}

static uint32_t streams_of(enum lb_top_tab tab)
{
	uint32_t streams = 0;

	lb_top_for_each_column(column, tab) streams |= lb_top_columns[*column].streams;
	return streams;
}

struct lb_error *lb_top_read(const struct lb_top_source *source,
			     const struct lb_top_question *question, const struct lb_top_time *time,
			     struct lb_top_page *page, int *exit_status)
{
	struct lb_filter of_interval = source->filter;
	LB_CLEANUP(lb_reading_release)
	struct lb_reading reading = {.shows_no_offsets = true, .keeps_nothing = true};
	struct lb_input_request request = make_request(source, question, time);
	uint64_t asked_at = lb_read_clock(CLOCK_REALTIME), until;

	LB_TRY(lb_reading_open_request(&reading, request, &source->filter));

	struct lb_input *input = reading.input;

	LB_TRY(lb_input_require_one_host(input, "top"));
	LB_TRY(find_end(input, time, question->interval, &until));

	struct lb_range covered = lb_input_meta(input)->covered, reach = lb_input_reach(input);
	struct lb_range shown = {lb_sub_or_zero(until, question->interval), until};
	struct lb_range read =
		lb_range_widen((struct lb_range){until, until}, request.before, request.after);

	/* Which waits are usual is learnt from all that the input covers. */
	if (question->tab == LB_TAB_WAITS) {
		lb_input_confine(input, read);
		LB_TRY(lb_input_select(input, &source->filter));
	}
	LB_TRY(lb_top_fill(page, question, input, shown, read));

	struct lb_top_heading *heading = &page->heading;

	heading->reach = heading->has_wall_clock ? reach : covered;
	heading->asked_at = asked_at;
	lb_top_sort(page, lb_top_tabs[question->tab].sorted_by, false);
	of_interval.since = moment_at(heading->has_wall_clock, heading->shown.since);
	of_interval.until = moment_at(heading->has_wall_clock, heading->shown.until);
	LB_TRY(lb_input_select(input, &of_interval));
	return lb_reading_finish(&reading, streams_of(question->tab), true, exit_status);
}

struct lb_error *lb_top_explain(const struct lb_top_source *source, bool has_wall_clock,
				struct lb_range range, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	LB_CLEANUP(lb_explanation_release) struct lb_explanation explanation = {0};
	struct lb_moment at = moment_at(has_wall_clock, range.since);
	struct lb_filter filter = source->filter;
	struct lb_window window;

	filter.folds = false;
	at.precision = lb_range_length(range);
	LB_TRY(lb_reading_open_window(&reading, source->operands, &filter, "top", &at, &window));
	LB_TRY(lb_explain(reading.input, window.focus, &explanation));
	LB_TRY(lb_explanation_write_text(stdout, reading.input, &explanation));
	return lb_reading_finish(&reading, 0, true, exit_status);
}
