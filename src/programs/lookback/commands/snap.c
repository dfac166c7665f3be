#include <stdio.h>
#include <sys/stat.h>

#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "control/client.h"
#include "programs/lookback/recording.h"
#include "recorder/snapshots/saver.h"

struct arguments {
	const char *directory;
	const char *output;
	uint64_t last;
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	LB_AUTOFREE char *default_output = lb_snapshot_path("lookback-", "snap");
	const char *path = arguments->output ? arguments->output : default_output;
	json_auto_t *request =
		json_pack("{sssI}", "command", "snap", "last", (json_int_t)arguments->last);
	json_auto_t *reply = NULL;
	LB_OWNED(lb_atomic_file) file = NULL;
	LB_AUTOCLOSE int snapshot_fd = -1;
	struct stat status;

	if (!path)
		return lb_error_no_memory();
	LB_TRY(lb_atomic_file_open(path, &file));
	LB_TRY(lb_control_ask(arguments->directory, request, &reply, &snapshot_fd));
	if (fstat(snapshot_fd, &status) < 0 || !lb_copy_file(snapshot_fd, file->fd))
		return lb_error_os(errno, "cannot write %s", path);
	LB_TRY(lb_atomic_file_commit(file));

	const char *summary = json_string_value(json_object_get(reply, "summary"));

	lb_announce_snapshot(path, summary ? summary : "", status.st_size);
	if (!arguments->output)
		puts(path);
	return NULL;
}

static const struct lb_option options[] = {
	LB_DIR_OPTION(struct arguments),
	{"last", 0, "DURATION", lb_option_duration, offsetof(struct arguments, last),
	 "save only this much (default: the whole history)"},
	{"output", 'o', "FILE", lb_option_text, offsetof(struct arguments, output),
	 "where to save it (default lookback-TIME-snap.lbk, which is printed)"},
	{0},
};

const struct lb_command lb_snap_command = {
	.name = "snap",
	.summary = "save a running recorder's recent past",
	.synopsis = "[--dir DIR] [--last DURATION] [-o FILE]",
	.description =
		"Saves the history up to this instant. Recording goes on, and nothing is consumed.",
	.examples = "sudo lookback snap -o incident.lbk\n"
		    "sudo lookback snap --last 30s",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
