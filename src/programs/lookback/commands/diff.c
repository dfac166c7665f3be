#include "output/diff.h"
#include "programs/lookback/command.h"
#include "programs/lookback/reading.h"
#include "read/caveats.h"

struct window {
	struct lb_moment since, until;
	bool given;
};

struct arguments {
	struct lb_filter filter;
	bool runtime_frames;
	struct window windows[2];
	struct lb_diff_style style;
	lb_text_list by;
};

static struct lb_error *parse_window(const char *text, void *field)
{
	const char *dots = strstr(text, "..");
	LB_AUTOFREE char *since = dots ? strndup(text, dots - text) : NULL;
	struct window *window = field;

	if (!dots)
		return lb_error_hint(
			lb_error_usage("'%s' is not a window", text),
			"write SINCE..UNTIL, such as -20s..-10s; either may be left out");
	if (!since)
		return lb_error_no_memory();
	*window = (struct window){.given = true};
	if (*since)
		LB_TRY(lb_parse_moment(since, &window->since));
	return dots[2] ? lb_parse_moment(dots + 2, &window->until) : NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"before", 0, "SINCE..UNTIL", parse_window, FIELD(windows[LB_BEFORE]),
	 "the window of BEFORE to compare; either TIME may be left out"},
	{"after", 0, "SINCE..UNTIL", parse_window, FIELD(windows[LB_AFTER]), "the same of AFTER"},
	{"by", 0, "KEY,...", lb_option_list, FIELD(by), "the keys of report (container,function)"},
	{"format", 'f', "FORMAT", lb_option_format, FIELD(style.format),
	 "table (the default), json or csv"},
	{"limit", 'n', "ROWS", lb_option_count, FIELD(style.limit),
	 "the most rows in a table (30; 0 for all, even those that did not change)"},
	LB_RUNTIME_FRAMES_OPTION(struct arguments),
	{0},
};

static struct lb_error *choose_keys(const struct arguments *arguments,
				    struct lb_comparison *comparison)
{
	enum lb_stream stream = comparison->stream;

	lb_vector_for_each(keys, &arguments->by)
		LB_TRY(lb_grouping_add_keys(comparison->grouping, stream, *keys));
	if (comparison->grouping->key_count)
		return NULL;
	LB_TRY(lb_grouping_add_keys(comparison->grouping, stream,
				    lb_stream_schemas[stream].mixes_names ? "container,name"
									  : "container"));
	return lb_grouping_add_keys(
		comparison->grouping, stream,
		lb_stream_has(stream, LB_COL_STACK) ? "function" : lb_stream_schemas[stream].keys);
}

static struct lb_filter filter_of(const struct arguments *arguments, enum lb_side side)
{
	const struct window *window = &arguments->windows[side];
	struct lb_filter filter = arguments->filter;

	if (window->since.kind)
		filter.since = window->since;
	if (window->until.kind)
		filter.until = window->until;
	return filter;
}

/* Of an archive, each window needs files of its own, and none of those between. */
static struct lb_error *open_sides(struct lb_reading *reading, struct lb_operands operands,
				   const struct arguments *arguments,
				   const struct lb_filter *filters)
{
	for (enum lb_side side = LB_BEFORE; side <= LB_AFTER; side++) {
		char **path = operands.words + (operands.count == 2 ? side : 0);

		if (side == LB_AFTER && operands.count < 2 &&
		    !lb_input_members(reading->input)->files.reach.is_partly_open)
			break;
		LB_TRY(lb_reading_open_request(
			reading, lb_reading_request(path, operands.count > 0, &filters[side]),
			&arguments->filter));
		LB_TRY(lb_input_require_one_host(reading->second ?: reading->input,
						 "each side of diff"));
	}
	return NULL;
}

static struct lb_error *add_side(struct lb_comparison *comparison, enum lb_side side,
				 struct lb_input *input, const struct lb_filter *filter)
{
	uint32_t streams = LB_STREAM_BIT(comparison->stream);
	bool matched;

	LB_TRY(lb_error_prefix(lb_input_select(input, filter), "%s",
			       side == LB_BEFORE ? "before" : "after"));
	LB_TRY(lb_comparison_add(comparison, side, input));
	if (lb_input_meta(input)->streams && !(lb_input_meta(input)->streams & streams))
		lb_note(lb_input_notes(input), "%s did not record the %s stream",
			lb_input_name(input), lb_stream_schemas[comparison->stream].name);
	LB_TRY(lb_find_match(input, streams, &matched));
	LB_TRY(lb_note_no_match(input, streams, matched, lb_input_notes(input)));
	return lb_note_gaps(input, streams, lb_input_notes(input));
}

static struct lb_stream_names name_streams(void)
{
	return lb_name_streams(lb_streams_for(LB_USE_DIFF), "or");
}

static struct lb_error *check_usage(const struct arguments *arguments, int files, uint32_t streams)
{
	if (streams & (streams - 1) || !(streams & lb_streams_for(LB_USE_DIFF)))
		return lb_error_usage("diff compares one --stream: %s", name_streams().text);
	if (files < 2 &&
	    !(arguments->windows[LB_BEFORE].given && arguments->windows[LB_AFTER].given))
		return lb_error_hint(
			lb_error_usage(files ? "AFTER is missing" : "BEFORE is missing"),
			"give two files, or one or none with --before and --after");
	return NULL;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	struct arguments *arguments = parsed;
	uint32_t streams = lb_filter_streams(&arguments->filter, LB_STREAM_BIT(LB_DEFAULT_STREAM));
	struct lb_filter filters[2];
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.shows_no_offsets = true};
	LB_CLEANUP(lb_grouping_release) struct lb_grouping grouping = {0};
	LB_CLEANUP(lb_comparison_release)
	struct lb_comparison comparison = {&grouping, __builtin_ctz(streams)};

	arguments->filter.folds = !arguments->runtime_frames;
	LB_TRY(check_usage(arguments, operands.count, streams));
	LB_TRY(choose_keys(arguments, &comparison));
	comparison.charges_application =
		!arguments->runtime_frames && (lb_grouping_has(&grouping, LB_KEY_FUNCTION) ||
					       lb_grouping_has(&grouping, LB_KEY_LINE));
	for (enum lb_side side = LB_BEFORE; side <= LB_AFTER; side++)
		filters[side] = filter_of(arguments, side);
	LB_TRY(open_sides(&reading, operands, arguments, filters));

	struct lb_input *inputs[] = {reading.input, reading.second ?: reading.input};

	arguments->style.of_bytes = lb_stream_schemas[comparison.stream].weighs == LB_WEIGHS_BYTES;
	arguments->style.of_time =
		lb_meta_weighs_time(lb_input_meta(inputs[LB_BEFORE]), comparison.stream);
	if (arguments->style.of_time !=
	    lb_meta_weighs_time(lb_input_meta(inputs[LB_AFTER]), comparison.stream))
		return lb_error_hint(
			lb_error_new("one recording counts cycles, and the other time"),
			"record with perf record -e cpu-clock");
	for (enum lb_side side = LB_BEFORE; side <= LB_AFTER; side++)
		LB_TRY(add_side(&comparison, side, inputs[side], &filters[side]));
	LB_TRY(lb_comparison_finish(&comparison));
	LB_TRY(lb_diff_write(&comparison, &arguments->style, stdout));
	return lb_reading_finish(&reading, streams, true, exit_status);
}

static void init(void *parsed)
{
	((struct arguments *)parsed)->style.limit = 30;
}

static void release(void *parsed)
{
	lb_vector_release(&((struct arguments *)parsed)->by);
}

const struct lb_command lb_diff_command = {
	.name = "diff",
	.summary = "compare two recordings, or two windows of one",
	.synopsis = "[BEFORE [AFTER]] [--before WINDOW] [--after WINDOW] [FILTER...]",
	.description =
		"Compares one stream, the CPU samples unless --stream chooses another, for each\n"
		"second recorded, and marks the changes that exceed noise. Containers, processes\n"
		"and threads are matched by name. With one file or directory, give both windows.\n"
		"With none, they are windows of this host's own record in --dir.",
	.examples = "lookback diff yesterday.lbk today.lbk --container checkout\n"
		    "sudo lookback diff --before 2am..2:30am --after 3am..3:30am\n"
		    "lookback diff app.lbk --before ..-10s --after -10s..\n"
		    "lookback diff old.lbk new.lbk --stream wait --by container --format csv",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.streams = name_streams,
	.operand_name = "BEFORE",
	.max_operands = 2,
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.release = release,
	.run = run,
};
