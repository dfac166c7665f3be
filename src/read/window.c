#include "read/window.h"

#include <stdio.h>

#define BASELINE_BEFORE (2 * LB_MINUTE)
#define BASELINE_AFTER LB_MINUTE
/* Where those would be more than so many bytes of files, less time has as many events. */
#define DENSE_BYTES (16 * LB_MIB)
#define DENSE_BEFORE LB_MINUTE
#define DENSE_AFTER (15 * LB_SECOND)
#define LATEST LB_HOUR
#define LONGEST_FOCUS (10 * LB_MINUTE)
/* Up to these, everything is loaded. One file is what somebody chose to save. */
#define SHORT_RECORD (10 * LB_MINUTE)
#define SHORT_FILE (2 * LB_HOUR)
/* The same for a time that --since asks for, in bytes of files. */
#define MOST_ASKED (32 * LB_MIB)
#define SURROUNDINGS (15 * LB_MINUTE) /* on either side, or less to stay within MOST_ASKED */

void lb_request_window(struct lb_input_request *request, const struct lb_moment *at)
{
	if (request->since.kind || (request->until.kind && at->kind))
		return;
	if (at->kind) {
		request->since = request->until = *at;
		request->before = BASELINE_BEFORE;
		request->after = LB_MIN(at->precision, LONGEST_FOCUS) + BASELINE_AFTER;
	} else {
		request->since = request->until.kind ? request->until
						     : (struct lb_moment){LB_MOMENT_BEFORE_END};
		request->before = LATEST;
	}
}

void lb_request_surroundings(struct lb_input_request *request, const struct lb_moment *at)
{
	if (!at->kind || request->since.kind || request->until.kind)
		return;
	request->since = request->until = *at;
	request->before = SURROUNDINGS;
	request->after = LB_MIN(at->precision, LONGEST_FOCUS) + SURROUNDINGS;
}

double lb_bytes_within(const struct lb_members *members, struct lb_range range)
{
	double bytes = 0;

	lb_vector_for_each(member, &members->all) {
		struct lb_range covered = lb_shift_range(member->covered, member->shift);

		bytes += (double)(member->part.end - member->part.start) *
			 lb_range_overlap(covered, range) / (lb_range_length(covered) ?: 1);
	}
	return bytes;
}

static bool is_short(const struct lb_input *input)
{
	const struct lb_members *members = lb_input_members(input);
	struct lb_range range = lb_input_range(input);

	if (!lb_members_are_several(members) && !members->all.items->listed->in_archive)
		return lb_range_length(range) <= SHORT_FILE || !members->summary.version ||
		       (lb_input_filter(input)->since.kind &&
			lb_bytes_within(members, range) <= MOST_ASKED);
	if (lb_input_filter(input)->since.kind)
		return lb_range_length(range) <= SHORT_RECORD ||
		       lb_bytes_within(members, range) <= MOST_ASKED;
	return !members->files.reach.is_partly_open && lb_range_length(range) <= SHORT_RECORD;
}

struct lb_error *lb_require_recorded(const struct lb_input *input, struct lb_range range)
{
	const struct lb_members *members = lb_input_members(input);
	const struct lb_meta *meta = lb_input_meta(input);
	struct lb_range all = lb_input_range(input), reach = lb_input_reach(input);
	const char *name = lb_input_name(input);

	lb_vector_for_each(covered, &lb_input_origin(input)->covered)
		if (lb_ranges_overlap(lb_range_common(*covered, all), range) &&
		    lb_ranges_overlap(*covered, all))
			return NULL;
	lb_vector_for_each(member, &members->all)
		if (member->hole_reason && lb_ranges_overlap(member->hole, range))
			return lb_error_hint(
				lb_error_new("%s has nothing at that time: %s", name,
					     member->hole_reason),
				"choose a time up to %s, or from %s on",
				lb_format_date(meta, member->hole.since, 0).text,
				lb_format_date(meta, member->hole.until + LB_SECOND, 0).text);
	if (members->files.reach.is_partly_open)
		return lb_error_hint(lb_error_new("%s has nothing at that time", name),
				     "choose a time from %s to %s",
				     lb_format_wall(reach.since, 3).text,
				     lb_format_wall(reach.until, 3).text);
	return lb_error_hint(lb_error_new("%s has nothing at that time", name),
			     "choose a time from %s to %s", lb_format_date(meta, all.since, 3).text,
			     lb_format_date(meta, all.until, 3).text);
}

static void say_left_out(const struct lb_input *input, const char *which, const char *advice,
			 struct lb_window *window)
{
	const struct lb_meta *meta = lb_input_meta(input);
	struct lb_range read = lb_input_range(input), reach = lb_input_reach(input);

	snprintf(window->left_out, sizeof(window->left_out),
		 "Only %s were read, %s to %s. The record goes from %s to %s, and %s.", which,
		 lb_format_time(meta, read.since, 0).text, lb_format_time(meta, read.until, 0).text,
		 lb_format_wall(reach.since, 0).text, lb_format_wall(reach.until, 0).text, advice);
}

/* What `at` means in an input, by its precision; of a long one, only its first minutes. */
static struct lb_error *choose_focus(struct lb_input *input, const struct lb_moment *at,
				     struct lb_range *focus)
{
	uint64_t time = 0;

	*focus = LB_NO_TIME;
	if (!at->kind)
		return NULL;
	LB_TRY(lb_error_prefix(lb_input_resolve(input, at, &time), "--at"));
	*focus = lb_range_widen((struct lb_range){time, time}, 0, lb_sub_or_zero(at->precision, 1));
	LB_TRY(lb_require_recorded(input, *focus));
	if (!is_short(input)) {
		focus->since = LB_MAX(focus->since, lb_input_range(input).since);
		focus->until = LB_MIN(focus->until, focus->since + LONGEST_FOCUS);
	}
	return NULL;
}

struct lb_range lb_window_around(const struct lb_input *input, struct lb_range focus)
{
	struct lb_range range = lb_range_widen(focus, BASELINE_BEFORE, BASELINE_AFTER);

	if (is_short(input))
		return LB_ALL_TIME;
	return lb_bytes_within(lb_input_members(input), range) > DENSE_BYTES
		       ? lb_range_widen(focus, DENSE_BEFORE, DENSE_AFTER)
		       : range;
}

struct lb_error *lb_choose_window(struct lb_input *input, const struct lb_moment *at,
				  struct lb_window *window)
{
	const char *advice = "--at chooses another time";
	struct lb_range range = lb_input_range(input);

	*window = (struct lb_window){0};
	LB_TRY(choose_focus(input, at, &window->focus));
	if (is_short(input))
		return NULL;
	if (!at->kind) {
		lb_input_confine(
			input, (struct lb_range){lb_sub_or_zero(range.until, LATEST), range.until});
		if (lb_range_length(range) > LATEST ||
		    lb_input_members(input)->files.reach.is_partly_open)
			say_left_out(input, "the latest 60 minutes", advice, window);
		return NULL;
	}
	lb_input_confine(input, lb_window_around(input, window->focus));
	say_left_out(input,
		     at->precision > LONGEST_FOCUS ? "the first minutes of that time"
						   : "the minutes around that time",
		     advice, window);
	return NULL;
}

struct lb_error *lb_choose_surroundings(struct lb_input *input, const struct lb_moment *at,
					struct lb_window *window)
{
	const struct lb_members *members = lb_input_members(input);
	const struct lb_filter *filter = lb_input_filter(input);
	struct lb_range all = lb_input_range(input), range;
	uint64_t margin = SURROUNDINGS;

	*window = (struct lb_window){0};
	LB_TRY(choose_focus(input, at, &window->focus));
	if (!at->kind || filter->since.kind || filter->until.kind ||
	    !lb_members_are_archive(members) || is_short(input))
		return NULL;
	do {
		range = lb_range_widen(window->focus, margin, margin);
		margin -= LB_MINUTE;
	} while (lb_bytes_within(members, range) > MOST_ASKED && margin);
	/* The focus leaves out its last instant, and a round time reads better. */
	range.until += range.until < UINT64_MAX;
	if (!members->files.reach.is_partly_open && range.since <= all.since &&
	    range.until >= all.until)
		return NULL;
	lb_input_confine(input, range);
	say_left_out(input, "the minutes around that time", "--since and --until choose more of it",
		     window);
	return NULL;
}
