#include "programs/lookback/message.h"
#include "programs/lookback/recording.h"
#include "recorder/control/status.h"
#include "recorder/directory.h"

struct arguments {
	const char *directory;
	const char *output;
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	LB_CLEANUP(lb_directory_release) struct lb_directory directory = {0};
	LB_CLEANUP(lb_save_release) struct lb_save save = {.fd = -1};

	if (!arguments->output)
		return lb_error_usage("-o FILE is missing");
	LB_TRY(lb_directory_open(&directory, arguments->directory));
	LB_TRY(lb_error_hint(lb_directory_lock(&directory), "lookback snap saves its history"));
	LB_TRY(lb_directory_recover(&directory, &save.excerpt));
	LB_TRY(lb_check_shortage());
	if (!(save.path = strdup(arguments->output)))
		return lb_error_no_memory();
	lb_save_perform(&save);
	lb_vector_for_each(note, &save.excerpt->meta.notes.list)
		lb_warn(note->text);
	if (!save.error)
		lb_announce_snapshot(save.path, lb_summarize_save(&save).text, save.totals.bytes);
	return LB_STEAL(save.error);
}

static const struct lb_option options[] = {
	LB_DIR_OPTION(struct arguments),
	{"output", 'o', "FILE", lb_option_text, offsetof(struct arguments, output),
	 "where to save the snapshot"},
	{0},
};

const struct lb_command lb_recover_command = {
	.name = "recover",
	.summary = "save what a dead recorder left",
	.synopsis = "[--dir DIR] -o FILE",
	.description = "Turns the history of a recorder that was stopped, was killed or went down "
		       "with its\n"
		       "host into a snapshot. The history stays as it is.",
	.examples = "sudo lookback recover -o last-moments.lbk",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
