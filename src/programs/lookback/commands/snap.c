#include <stdio.h>
#include <sys/stat.h>

#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "control/client.h"
#include "extract/extract.h"
#include "programs/lookback/reading.h"
#include "programs/lookback/recording.h"
#include "recorder/snapshots/saver.h"

struct arguments {
	struct lb_filter filter; /* only its times are set */
	const char *directory;
	const char *output;
	uint64_t last;
};

static struct lb_error *open_record(struct lb_reading *reading, struct arguments *arguments)
{
	arguments->filter.directory = arguments->directory;
	LB_TRY(lb_reading_open(reading, NULL, 0, &arguments->filter));
	return lb_require_recorded(reading->input, lb_input_asked_range(reading->input));
}

static struct lb_error *save_record(struct lb_reading *reading, struct lb_atomic_file *file,
				    const char *path, int *exit_status)
{
	struct lb_range range = lb_input_range(reading->input);
	const struct lb_meta *meta = lb_input_meta(reading->input);
	struct lb_extract_totals totals;
	char summary[192];

	LB_TRY(lb_extract(reading->input, LB_ALL_STREAMS, file->fd, &totals));
	LB_TRY(lb_reading_commit(file));
	snprintf(summary, sizeof(summary), "%s event%s from %s to %s (%s)",
		 lb_format_count(totals.events).text, totals.events == 1 ? "" : "s",
		 lb_format_date(meta, range.since, 1).text,
		 lb_format_time(meta, range.until, 1).text,
		 lb_format_duration(lb_range_length(range)).text);
	lb_announce_snapshot(path, summary, totals.bytes);
	return lb_reading_finish(reading, LB_ALL_STREAMS, true, exit_status);
}

static struct lb_error *length_of(int snapshot_fd, uint64_t *length)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_input) input = NULL;
	char path[32];

	lb_catalog_init(&catalog);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", snapshot_fd);
	LB_TRY(lb_input_open(&(struct lb_input_request){(char *[]){path}, 1}, &catalog, NULL,
			     &input));
	*length = lb_range_length(lb_input_range(input));
	return NULL;
}

/* Leaves the reading without an input where the history has all that there is of --last. */
static struct lb_error *look_further_back(struct lb_reading *reading, struct arguments *arguments,
					  int snapshot_fd)
{
	uint64_t length;

	LB_TRY(length_of(snapshot_fd, &length));
	if (length + LB_SECOND >= arguments->last)
		return NULL;
	arguments->filter.since = (struct lb_moment){LB_MOMENT_BEFORE_END, arguments->last};
	LB_TRY(open_record(reading, arguments));

	const struct lb_members *files = lb_input_members(reading->input);

	if (!lb_members_are_several(files) ||
	    lb_range_length(lb_input_range(reading->input)) <= length + LB_SECOND / 10)
		lb_input_free(LB_STEAL(reading->input));
	return NULL;
}

static struct lb_error *save(struct arguments *arguments, const char *path, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.keeps_nothing = true};
	json_auto_t *request =
		json_pack("{sssI}", "command", "snap", "last", (json_int_t)arguments->last);
	json_auto_t *reply = NULL;
	LB_OWNED(lb_atomic_file) file = NULL;
	LB_AUTOCLOSE int snapshot_fd = -1;
	struct stat status;

	LB_TRY(lb_atomic_file_open(path, &file));
	if (arguments->filter.since.kind || arguments->filter.until.kind)
		LB_TRY(open_record(&reading, arguments));
	else
		LB_TRY(lb_control_ask(arguments->directory, request, &reply, &snapshot_fd));
	if (arguments->last > LB_SECOND)
		LB_TRY(look_further_back(&reading, arguments, snapshot_fd));
	if (reading.input)
		return save_record(&reading, file, path, exit_status);
	if (fstat(snapshot_fd, &status) < 0 || !lb_copy_file(snapshot_fd, file->fd))
		return lb_error_os(errno, "cannot write %s", path);
	LB_TRY(lb_atomic_file_commit(file));
	lb_announce_snapshot(path, json_string_value(json_object_get(reply, "summary")) ?: "",
			     status.st_size);
	return NULL;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	struct arguments *arguments = parsed;
	LB_AUTOFREE char *default_output = lb_snapshot_path("lookback-", "snap");
	const char *path = arguments->output ? arguments->output : default_output;

	if (arguments->last && (arguments->filter.since.kind || arguments->filter.until.kind))
		return lb_error_usage("--last does not go with --since or --until");
	if (!path)
		return lb_error_no_memory();
	LB_TRY(save(arguments, path, exit_status));
	if (!arguments->output)
		puts(path);
	return NULL;
}

static const struct lb_option options[] = {
	LB_DIR_OPTION(struct arguments),
	{"last", 0, "DURATION", lb_option_duration, offsetof(struct arguments, last),
	 "save only this much (default: the whole history)"},
	{"since", 0, "TIME", lb_option_moment, offsetof(struct arguments, filter.since),
	 "save from this time, such as 3:10am or -2h, as far back as the archive goes"},
	{"until", 0, "TIME", lb_option_moment, offsetof(struct arguments, filter.until),
	 "up to this time"},
	{"output", 'o', "FILE", lb_option_text, offsetof(struct arguments, output),
	 "where to save it (default lookback-TIME-snap.lbk, which is printed)"},
	{0},
};

const struct lb_command lb_snap_command = {
	.name = "snap",
	.summary = "save the recent past, or any part of the archive",
	.synopsis = "[--dir DIR] [--last DURATION | --since TIME --until TIME] [-o FILE]",
	.description = "Saves the history up to this instant. Recording goes on, and nothing is "
		       "consumed.\n"
		       "With --since or --until, or a --last that the history does not reach, it "
		       "cuts that\n"
		       "time out of the archive. The first two need no running recorder.",
	.examples = "sudo lookback snap -o incident.lbk\n"
		    "sudo lookback snap --last 30s\n"
		    "sudo lookback snap --since 3:10am --until 3:15am -o night.lbk",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
