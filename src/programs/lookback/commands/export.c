#include "output/export/export.h"
#include "base/io/atomic_file.h"
#include "output/output_stream.h"
#include "output/tables/tables.h"
#include "programs/lookback/command.h"
#include "programs/lookback/message.h"
#include "programs/lookback/reading.h"

static const char *const format_names[] = {"pprof", "perf",    "trace", "speedscope",
					   "otlp",  "parquet", NULL};

static const struct format {
	struct lb_error *(*write)(struct lb_export *export);
	const char *reader;
	unsigned output_stream_flags;
	bool needs_stacks;
	bool is_binary;
	bool takes_keys;
} formats[] = {
	{lb_export_pprof, "go tool pprof", LB_OUTPUT_STREAM_GZIP, .needs_stacks = true,
	 .is_binary = true, .takes_keys = true},
	{lb_export_perf, "perf report -i", .needs_stacks = true, .is_binary = true},
	{lb_export_trace, "Perfetto"},
	{lb_export_speedscope, "speedscope", .needs_stacks = true, .takes_keys = true},
	{lb_export_otlp, "an OTLP receiver", .needs_stacks = true, .is_binary = true},
	{NULL, "DuckDB"}, /* a directory: see write_tables() */
};

struct arguments {
	struct lb_filter filter;
	bool runtime_frames;
	const struct format *format;
	const char *output;
	struct lb_buffer by;
	bool unredacted;
};

static struct lb_error *parse_format(const char *text, void *field)
{
	unsigned index;

	LB_TRY(lb_parse_choice(text, format_names, &index));
	*(const struct format **)field = &formats[index];
	return NULL;
}

static const struct lb_option options[] = {
	{"format", 'f', "NAME", parse_format, offsetof(struct arguments, format),
	 "pprof, perf, trace, speedscope, otlp or parquet"},
	{"by", 0, "KEY,...", lb_option_keys, offsetof(struct arguments, by),
	 "for pprof and speedscope: sum by host, image, pod, container or another key of report"},
	{"output", 'o', "OUT", lb_option_text, offsetof(struct arguments, output),
	 "the file to write, or - for standard output; for parquet, a directory"},
	LB_UNREDACTED_OPTION(struct arguments),
	LB_RUNTIME_FRAMES_OPTION(struct arguments),
	{0},
};

static struct lb_error *check(const struct arguments *arguments)
{
	const struct format *format = arguments->format;
	const char *output = arguments->output;
	uint32_t with_stacks = lb_streams_with(LB_COL_STACK);

	if (!format)
		return lb_error_hint(lb_error_usage("--format is missing"),
				     "choose pprof, perf, trace, speedscope, otlp or parquet");
	if (!output)
		return lb_error_usage("-o OUT is missing");
	if (format->needs_stacks && arguments->filter.streams & ~with_stacks)
		return lb_error_hint(lb_error_usage("%s holds only stacks: %s",
						    format_names[format - formats],
						    lb_name_streams(with_stacks, "and").text),
				     "--format trace holds every stream");
	if (arguments->by.size && !format->takes_keys)
		return lb_error_hint(
			lb_error_usage("%s has a layout of its own, so --by does not apply",
				       format_names[format - formats]),
			"pprof and speedscope can sum by keys");
	if (strcmp(output, "-") == 0 && !format->write)
		return lb_error_usage("parquet is many files, so -o must name a directory");
	if (strcmp(output, "-") == 0 && format->is_binary && isatty(STDOUT_FILENO))
		return lb_error_usage("a binary file cannot go to a terminal");
	return NULL;
}

static struct lb_error *write_to(int fd, unsigned flags, const struct format *format,
				 struct lb_export *export)
{
	LB_TRY(lb_output_stream_open(fd, flags | format->output_stream_flags, &export->file));
	return lb_output_stream_close(export->file, format->write(export));
}

static struct lb_error *save(const struct arguments *arguments, struct lb_export *export)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	if (strcmp(arguments->output, "-") == 0)
		return write_to(STDOUT_FILENO, 0, arguments->format, export);
	LB_TRY(lb_atomic_file_open(arguments->output, &file));

	struct lb_error *error =
		write_to(file->fd, LB_OUTPUT_STREAM_TO_BE_SYNCED, arguments->format, export);

	LB_TRY(error && error->usage ? error : lb_error_prefix(error, "%s", arguments->output));
	return lb_reading_commit(file);
}

static struct lb_error *write_tables(const struct arguments *arguments, struct lb_reading *reading,
				     int *exit_status)
{
	struct lb_tables_export export = {arguments->output, &arguments->filter,
					  arguments->unredacted};
	uint32_t streams = lb_filter_streams(&arguments->filter, LB_ALL_STREAMS);

	LB_TRY(lb_export_tables(reading->input, &export));
	lb_say("added %s row%s to the tables in %s%s", lb_format_count(export.rows).text,
	       export.rows == 1 ? "" : "s", arguments->output,
	       !export.was_there ? "; query them with DuckDB or Spark"
	       : export.rows	 ? ", which had the rest"
				 : ", which had all of that time");
	return lb_reading_finish(reading, streams,
				 export.events || export.was_there || streams == LB_GAP_BIT,
				 exit_status);
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	struct arguments *arguments = parsed;
	const struct format *format = arguments->format;
	bool for_tenant = lb_is_for_tenant(&arguments->filter) && !arguments->unredacted;

	LB_TRY(check(arguments));
	/* perf takes a language's frame for the kernel's, so it should seldom be the innermost. */
	arguments->filter.folds = !arguments->runtime_frames && format->write != lb_export_perf;
	reading.keeps_nothing = !format->write;
	reading.shows_no_offsets = !format->write && !for_tenant;
	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, &arguments->filter));
	LB_TRY(lb_reading_check_output(&reading, arguments->output));
	if (!format->write)
		lb_input_keep_ongoing(reading.input);
	if (for_tenant)
		LB_TRY(lb_reading_keep_extracts(&reading));
	if (!format->write)
		return write_tables(arguments, &reading, exit_status);

	uint32_t by_default =
		format->needs_stacks ? LB_STREAM_BIT(LB_DEFAULT_STREAM) : LB_ALL_STREAMS;
	struct lb_export export = {reading.input, lb_filter_streams(&arguments->filter, by_default),
				   arguments->by.size ? lb_buffer_text(&arguments->by) : NULL};

	LB_TRY(save(arguments, &export));
	if (strcmp(arguments->output, "-") != 0)
		lb_say("wrote %s event%s to %s; open it with %s",
		       lb_format_count(export.events).text, export.events == 1 ? "" : "s",
		       arguments->output, format->reader);
	return lb_reading_finish(&reading, export.streams,
				 export.events || export.streams == LB_GAP_BIT, exit_status);
}

static void release(void *parsed)
{
	lb_buffer_release(&((struct arguments *)parsed)->by);
}

static struct lb_stream_names name_streams(void)
{
	uint32_t with_stacks = lb_streams_with(LB_COL_STACK);
	struct lb_stream_names names = lb_name_streams(with_stacks, "or");
	size_t length = strlen(names.text);

	snprintf(names.text + length, sizeof(names.text) - length,
		 "; for a trace or parquet also %.200s",
		 lb_name_streams(LB_ALL_STREAMS & ~with_stacks, "or").text);
	return names;
}

const struct lb_command lb_export_command = {
	.name = "export",
	.summary = "write a recording for pprof, perf, Perfetto, speedscope, OpenTelemetry or SQL",
	.synopsis =
		"[FILE...] [FILTER...] --format pprof|perf|trace|speedscope|otlp|parquet -o OUT",
	.description =
		"Writes the selected events in another tool's format: the cpu stream unless\n"
		"--stream chooses others, and for trace and parquet every stream. With\n"
		"--container it holds only what that tenant may see, as an extract does. Parquet\n"
		"is a directory of tables, to which each run adds only the time that they lack.\n"
		"\n" LB_OPERANDS_HELP " The perf\nformat takes one boot of one host only.",
	.examples = "lookback export app.lbk --format pprof -o cpu.pb.gz\n"
		    "lookback export uploads/ --by image --format pprof -o fleet.pb.gz\n"
		    "lookback export uploads/ --format parquet -o tables\n"
		    "lookback export app.lbk --since -5s --format trace -o last.json",
	.groups = {{"Options", options}, LB_FILTER_GROUP(offsetof(struct arguments, filter))},
	.streams = name_streams,
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.release = release,
	.run = run,
};
