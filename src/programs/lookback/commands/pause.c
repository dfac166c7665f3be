/* pause, and its opposite. */
#include "control/client.h"
#include "programs/lookback/message.h"
#include "programs/lookback/recording.h"

struct arguments {
	const char *directory;
};

static struct lb_error *tell(const struct arguments *arguments, const char *command,
			     const char *news)
{
	json_auto_t *request = json_pack("{ss}", "command", command);
	json_auto_t *reply = NULL;

	LB_TRY(lb_control_ask(arguments->directory, request, &reply, NULL));
	lb_say("%s", news);
	return NULL;
}

static struct lb_error *run_pause(void *arguments, struct lb_operands operands, int *exit_status)
{
	return tell(arguments, "pause", "paused until lookback resume");
}

static struct lb_error *run_resume(void *arguments, struct lb_operands operands, int *exit_status)
{
	return tell(arguments, "resume", "recording");
}

static const struct lb_option options[] = {LB_DIR_OPTION(struct arguments), {0}};

const struct lb_command lb_pause_command = {
	.name = "pause",
	.summary = "stop a recorder from keeping anything, for now",
	.synopsis = "[--dir DIR]",
	.description = "Stops the kernel's output until lookback resume. Snapshots show the pause "
		       "as a gap.",
	.examples = "sudo lookback pause",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run_pause,
};

const struct lb_command lb_resume_command = {
	.name = "resume",
	.summary = "end a pause",
	.synopsis = "[--dir DIR]",
	.description = "Makes a paused recorder record again.",
	.examples = "sudo lookback resume",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run_resume,
};
