#include "base/clock.h"
#include "base/units.h"
#include "cli/message.h"
#include "cli/recording.h"
#include "recorder/control.h"
#include "recorder/succession.h"

struct arguments {
	struct lb_recorder_settings settings;
	const char *directory;
	bool all;
	const char *cgroup;
	const char *container;
	uint64_t pid;
};

struct session {
	struct lb_recorder recorder;
	struct lb_directory directory;
	int history_fd;
};

static struct lb_error *on_signal(struct lb_recorder *recorder,
				  const struct signalfd_siginfo *signal)
{
	if (signal->ssi_signo == SIGUSR2)
		lb_recorder_save_on_signal(recorder, NULL);
	else if (signal->ssi_signo != SIGCHLD && signal->ssi_signo != SIGHUP)
		recorder->stopping = true;
	return NULL;
}

static struct lb_error *choose_scope(const struct arguments *arguments, struct lb_scope *scope)
{
	int chosen =
		arguments->all + !!arguments->cgroup + !!arguments->container + !!arguments->pid;

	if (chosen != 1)
		return lb_error_hint(
			lb_error_usage(chosen ? "record takes only one scope"
					      : "what to record is missing"),
			"give one of --all, --cgroup PATH, --container NAME or --pid PID");
	if (arguments->all)
		*scope = (struct lb_scope){LB_SCOPE_ALL};
	else if (arguments->pid)
		*scope = (struct lb_scope){LB_SCOPE_PROCESS, .pid = arguments->pid};
	else if (arguments->cgroup)
		*scope = (struct lb_scope){LB_SCOPE_CGROUP, .name = arguments->cgroup};
	else
		*scope = (struct lb_scope){LB_SCOPE_CONTAINER, .name = arguments->container};
	return NULL;
}

static struct lb_error *announce_start(struct session *session)
{
	struct lb_recorder *recorder = &session->recorder;
	LB_AUTOFREE char *scope = lb_scope_describe(&recorder->scope);

	if (!scope)
		return lb_error_no_memory();
	lb_say("recording %s, keeping the last %s in %s", scope,
	       lb_format_duration(recorder->settings->history).text, session->directory.path);
	if (!recorder->scope.targets.count)
		lb_say("there is no %s yet; waiting for it", scope);
	return lb_meta_set(&recorder->meta, "scope", "%s", scope);
}

static struct lb_error *record(struct session *session, const char *directory)
{
	struct lb_recorder *recorder = &session->recorder;
	LB_OWNED(lb_control) control = NULL;

	lb_recorder_block_signals(NULL);
	LB_TRY(lb_recorder_check_scope(recorder));
	LB_TRY(lb_directory_claim(&session->directory, directory));
	recorder->snapshot_prefix = session->directory.snapshot_prefix;
	LB_TRY(lb_take_over_history(recorder, &session->directory, &session->history_fd));
	LB_TRY(lb_recorder_start(recorder));
	LB_TRY(lb_control_listen(recorder, &session->directory, &control));
	LB_TRY(announce_start(session));
	return lb_recorder_run(recorder, LB_FOREVER);
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	struct session session = {
		.recorder = {.settings = &arguments->settings,
			     .on_signal = on_signal,
			     .say = lb_say,
			     .meta.notes.announce = lb_warn},
		.history_fd = -1,
	};

	LB_TRY(choose_scope(arguments, &session.recorder.scope));

	struct lb_error *error = record(&session, arguments->directory);

	lb_recorder_close(&session.recorder);
	lb_close(&session.history_fd);
	lb_directory_release(&session.directory);
	return error;
}

static void init(void *arguments)
{
	lb_recorder_settings_init(&((struct arguments *)arguments)->settings);
}

static void release(void *arguments)
{
	lb_recorder_settings_release(&((struct arguments *)arguments)->settings);
}

static struct lb_error *parse_pid(const char *text, void *field)
{
	return lb_parse_count(text, 1, INT32_MAX, field);
}

#define AT(member) offsetof(struct arguments, member)

static const struct lb_option options[] = {
	{"all", 0, NULL, lb_option_switch, AT(all), "record the whole host"},
	{"cgroup", 0, "PATH", lb_option_text, AT(cgroup),
	 "record this directory of the cgroup file system, and all below it"},
	{"container", 0, "NAME", lb_option_text, AT(container),
	 "record the containers with this name, id prefix or glob, whenever they run"},
	{"pid", 'p', "PID", parse_pid, AT(pid), "record this process and its descendants"},
	LB_DIR_OPTION(struct arguments),
	{0},
};

const struct lb_command lb_record_command = {
	.name = "record",
	.summary = "keep recording a host, a cgroup, a container or a process",
	.synopsis = "(--all | --cgroup PATH | --container NAME | --pid PID) [OPTION...]",
	.description = "Stays in the foreground and keeps the recent past in a file of fixed size "
		       "in DIR.\n"
		       "lookback snap saves it, and so does SIGUSR2, into DIR/snapshots.",
	.examples =
		"sudo lookback record --all\n"
		"sudo lookback record --container checkout --history 15m --dir /var/tmp/checkout",
	.groups = {{"Options", options}, LB_RECORDING_GROUPS(struct arguments, settings)},
	.arguments_size = sizeof(struct arguments),
	.init = init,
	.release = release,
	.run = run,
};
