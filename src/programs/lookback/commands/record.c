#include "base/clock.h"
#include "base/units.h"
#include "host/namespaces.h"
#include "programs/lookback/config.h"
#include "programs/lookback/message.h"
#include "programs/lookback/recording.h"
#include "recorder/control/server.h"
#include "recorder/fleet.h"
#include "recorder/previous_history.h"
#include "recorder/process/sd_notify.h"

struct scope_choice {
	bool chosen;
	struct lb_scope scope;
};

struct arguments {
	struct lb_recorder_settings settings;
	const char *directory;
	struct scope_choice scope;
	struct lb_fleet_settings fleet;
};

struct session {
	struct lb_recorder recorder;
	struct lb_directory directory;
	int history_fd;
	struct lb_supervisor supervisor;
	struct lb_fleet fleet;

	const char *config_path;
	const struct lb_operands *command_line;
	/* Each is kept while something points into it. They may be one and the same. */
	struct lb_config *first;     /* the scope */
	struct lb_config *capturing; /* the capture's settings */
	struct lb_config *current;
};

static struct arguments *arguments_of(const struct lb_config *config)
{
	return config->arguments;
}

static struct lb_error *load_config(const struct session *session, struct lb_config **loaded)
{
	LB_OWNED(lb_config) config = NULL;

	LB_TRY(lb_config_load(&lb_record_command, &lb_run_command, session->config_path,
			      session->command_line, &config));
	LB_TRY(lb_recorder_settings_finish(&arguments_of(config)->settings, true));
	*loaded = LB_STEAL(config);
	return NULL;
}

static void replace_config(struct session *session, struct lb_config **slot,
			   struct lb_config *config)
{
	struct lb_config *old = *slot;

	*slot = config;
	if (old != session->first && old != session->capturing && old != session->current)
		lb_config_free(old);
}

/* Triggers on tracepoints add events of their own. */
static bool capture_differs(const struct lb_config *a, const struct lb_config *b)
{
	const struct lb_event_choices *x = &arguments_of(a)->settings.capture.events;
	const struct lb_event_choices *y = &arguments_of(b)->settings.capture.events;
	bool same_events = x->count == y->count;

	for (size_t i = 0; same_events && i < x->count; i++)
		same_events = strcmp(x->items[i].name, y->items[i].name) == 0;
	return !same_events || lb_config_group_differs(a, b, lb_capture_options);
}

static struct lb_error *reload(struct session *session)
{
	LB_OWNED(lb_config) config = NULL;

	if (!session->config_path)
		return lb_error_new("there is no --config to reload");
	LB_TRY(load_config(session, &config));

	const struct lb_recorder_settings *settings = &arguments_of(config)->settings;
	bool recapture = capture_differs(config, session->capturing);

	LB_TRY(lb_recorder_reconfigure(&session->recorder, settings, recapture));
	lb_say("reloaded %s", session->config_path);
	if (lb_config_group_differs(config, session->first, lb_record_command.groups[0].options) ||
	    settings->history_size != arguments_of(session->first)->settings.history_size)
		lb_warn("the scope, the directory and the history's size change only at a restart");
	if (lb_config_group_differs(config, session->first, lb_fleet_options))
		lb_warn("the host's name, uploads, pushes and metrics change only at a restart");
	if (recapture)
		replace_config(session, &session->capturing, config);
	replace_config(session, &session->current, LB_STEAL(config));
	return NULL;
}

static struct lb_error *reload_and_tell(struct lb_recorder *recorder)
{
	struct session *session = LB_CONTAINER_OF(recorder, struct session, recorder);

	lb_supervisor_reloading(&session->supervisor);

	struct lb_error *error = reload(session);

	if (error) {
		lb_print_error(error);
		lb_say("the settings stay as they were");
		lb_error_prefix(error, "recording with the old settings");
	}
	lb_supervisor_ready(&session->supervisor, error ? error->message : "recording");
	return error;
}

static struct lb_error *on_signal(struct lb_recorder *recorder,
				  const struct signalfd_siginfo *signal)
{
	if (signal->ssi_signo == SIGUSR2)
		lb_recorder_save_on_signal(recorder, NULL);
	else if (signal->ssi_signo == SIGHUP)
		lb_error_free(reload_and_tell(recorder));
	else if (signal->ssi_signo != SIGCHLD)
		recorder->stopping = true;
	return NULL;
}

/* A scope among the flags replaces the config file's, but two of them are a mistake. */
static struct lb_error *check_scope(const struct session *session)
{
	int given = 0;

	lb_vector_for_each(flag, &session->command_line->flags)
		given += flag->group->offset + flag->option->offset ==
			 offsetof(struct arguments, scope);
	if (given <= 1 && arguments_of(session->first)->scope.chosen)
		return NULL;
	return lb_error_hint(
		lb_error_usage(given ? "record takes only one scope" : "what to record is missing"),
		"give one of --all, --cgroup PATH, --container NAME or --pid PID");
}

static struct lb_error *announce_start(struct session *session)
{
	struct lb_recorder *recorder = &session->recorder;
	const struct lb_recorder_settings *settings = recorder->settings;
	LB_AUTOFREE char *scope = lb_scope_describe(&recorder->scope);

	if (!scope)
		return lb_error_no_memory();
	LB_TRY(lb_meta_set(&recorder->meta, "scope", "%s", scope));
	lb_say("recording %s, keeping the last %s in %s", scope,
	       lb_format_duration(LB_MAX(settings->history, settings->keep.span)).text,
	       session->directory.path);
	if (!recorder->scope.targets.count)
		lb_say("there is no %s yet; waiting for it", scope);
	return NULL;
}

static struct lb_error *record(struct session *session)
{
	const struct arguments *arguments = arguments_of(session->first);
	struct lb_recorder *recorder = &session->recorder;
	LB_OWNED(lb_control) control = NULL;

	LB_TRY(check_scope(session));
	LB_TRY(lb_supervisor_find(&session->supervisor));
	recorder->settings = &arguments->settings;
	recorder->scope = arguments->scope.scope;
	lb_recorder_block_signals(NULL);
	if (recorder->scope.kind != LB_SCOPE_PROCESS)
		lb_note_error_as(&recorder->meta.notes, LB_NOTE_HOST,
				 lb_join_host_cgroup_namespace());
	LB_TRY(lb_recorder_check_scope(recorder));
	LB_TRY(lb_directory_claim(&session->directory, arguments->directory));
	recorder->snapshot_prefix = session->directory.snapshot_prefix;
	LB_TRY(lb_fleet_prepare(&session->fleet, &arguments->fleet, recorder));
	LB_TRY(lb_take_over_history(recorder, &session->directory, &session->history_fd));
	LB_TRY(lb_recorder_start(recorder));
	LB_TRY(lb_fleet_start(&session->fleet, recorder, session->directory.path));
	LB_TRY(lb_control_listen(recorder, &session->directory, &control));
	LB_TRY(lb_supervisor_feed_from(&session->supervisor, &recorder->loop));
	LB_TRY(announce_start(session));
	lb_supervisor_ready(&session->supervisor, "recording");
	LB_TRY(lb_recorder_run(recorder, LB_FOREVER));
	lb_supervisor_stopping(&session->supervisor);
	lb_recorder_harvest(recorder);
	lb_recorder_save_owed(recorder);
	return NULL;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	struct session session = {
		.recorder = {.on_signal = on_signal,
			     .reload = reload_and_tell,
			     .say = lb_say,
			     .meta.notes = {.announce = lb_warn, .timed = true}},
		.history_fd = -1,
		.supervisor = LB_SUPERVISOR_INIT,
		.config_path = ((struct arguments *)parsed)->settings.config,
		.command_line = &operands,
	};

	LB_TRY(load_config(&session, &session.first));
	session.capturing = session.current = session.first;

	struct lb_error *error = record(&session);

	lb_fleet_stop(&session.fleet, &session.recorder);
	lb_recorder_close(&session.recorder);
	lb_fleet_release(&session.fleet);
	lb_supervisor_release(&session.supervisor);
	lb_close(&session.history_fd);
	lb_directory_release(&session.directory);
	replace_config(&session, &session.current, NULL);
	replace_config(&session, &session.capturing, NULL);
	replace_config(&session, &session.first, NULL);
	return error;
}

static struct lb_error *choose(void *field, struct lb_scope scope)
{
	*(struct scope_choice *)field = (struct scope_choice){true, scope};
	return scope.name ? lb_option_text(scope.name, &scope.name) : NULL;
}

static struct lb_error *parse_all(const char *text, void *field)
{
	bool all;

	LB_TRY(lb_option_switch(text, &all));
	return all ? choose(field, (struct lb_scope){LB_SCOPE_ALL}) : NULL;
}

static struct lb_error *parse_cgroup(const char *text, void *field)
{
	return choose(field, (struct lb_scope){LB_SCOPE_CGROUP, .name = text});
}

static struct lb_error *parse_container(const char *text, void *field)
{
	return choose(field, (struct lb_scope){LB_SCOPE_CONTAINER, .name = text});
}

static struct lb_error *parse_pid(const char *text, void *field)
{
	uint64_t pid;

	LB_TRY(lb_parse_count(text, 1, INT32_MAX, &pid));
	return choose(field, (struct lb_scope){LB_SCOPE_PROCESS, .pid = pid});
}

#define AT(member) offsetof(struct arguments, member)

static const struct lb_option options[] = {
	{"all", 0, NULL, parse_all, AT(scope), "record the whole host"},
	{"cgroup", 0, "PATH", parse_cgroup, AT(scope),
	 "record this directory of the cgroup file system, and all below it"},
	{"container", 0, "NAME", parse_container, AT(scope),
	 "record the containers with this name, id prefix or glob, whenever they run"},
	{"pid", 'p', "PID", parse_pid, AT(scope), "record this process and its descendants"},
	LB_DIR_OPTION(struct arguments),
	{0},
};

const struct lb_command lb_record_command = {
	.name = "record",
	.summary = "keep recording a host, a cgroup, a container or a process",
	.synopsis = "(--all | --cgroup PATH | --container NAME | --pid PID) [OPTION...]",
	.description =
		"Stays in the foreground and keeps the recent past in a file of fixed size "
		"in DIR,\n"
		"and the last day in DIR/archive.\n"
		"lookback snap saves the first. So do SIGUSR2 and triggers, into DIR/snapshots. By "
		"default\n"
		"those are crash, crashloop, oom, request, stall, throttling, pressure:memory,\n"
		"spike and rdma.\n"
		"lookback reload, or SIGHUP, reads --config again.",
	.examples =
		"sudo lookback record --all\n"
		"sudo lookback record --container checkout --history 15m --dir /var/tmp/checkout",
	.groups = {{"Options", options},
		   LB_RECORDING_GROUPS(struct arguments, settings),
		   {"The archive", lb_archive_options, AT(settings)},
		   {"Among many hosts", lb_fleet_options, AT(fleet)}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
