#include <limits.h>

#include "base/units.h"
#include "control/client.h"
#include "programs/lookback/message.h"
#include "programs/lookback/recording.h"

struct arguments {
	const char *directory;
	uint64_t pid;
};

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	json_auto_t *request = json_pack("{ss}", "command", "reload");
	json_auto_t *reply = NULL;
	char found[PATH_MAX];

	if (arguments->pid && arguments->directory)
		return lb_error_usage("give --dir or --pid, not both");
	if (arguments->pid)
		LB_TRY(lb_control_find(arguments->pid, found, sizeof(found)));
	LB_TRY(lb_control_ask(arguments->pid ? found : arguments->directory, request, &reply,
			      NULL));
	lb_say("reloaded");
	return NULL;
}

static struct lb_error *parse_pid(const char *text, void *field)
{
	return lb_parse_count(text, 1, INT32_MAX, field);
}

static const struct lb_option options[] = {
	LB_DIR_OPTION(struct arguments),
	{"pid", 'p', "PID", parse_pid, offsetof(struct arguments, pid),
	 "the recorder's process, in place of its directory"},
	{0},
};

const struct lb_command lb_reload_command = {
	.name = "reload",
	.summary = "make a recorder read its config file again",
	.synopsis = "[--dir DIR | --pid PID]",
	.description =
		"Does what SIGHUP does, and waits for the outcome. If the file is bad, it\n"
		"names the line and exits 1, and the recorder keeps its settings. The scope,\n"
		"the directory, the history's size, the host's name, uploads and metrics\n"
		"change only at a restart.",
	.examples = "sudo lookback reload",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
