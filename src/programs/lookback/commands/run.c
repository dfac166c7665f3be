#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io/atomic_file.h"
#include "base/text.h"
#include "model/incident.h"
#include "programs/lookback/config.h"
#include "programs/lookback/message.h"
#include "programs/lookback/recording.h"
#include "recorder/control/status.h"
#include "recorder/process/child.h"
#include "recorder/snapshots/description.h"

#define NOT_FOUND_STATUS 127
#define NOT_EXECUTABLE_STATUS 126
/* A command that outlasts a signal by this long may be about to take us down with it. */
#define SIGNAL_TIMEOUT (2 * LB_SECOND)
#define TIME_TO_DIE (100 * LB_MILLISECOND)

struct arguments {
	struct lb_recorder_settings settings;
	const char *output;
};

struct session {
	struct lb_recorder recorder;
	struct lb_child child;
	const char *output;
	bool output_is_stream; /* it takes one snapshot only, and none belongs beside it */
	uint64_t signalled_at;
};

/* The terminal signals its foreground process group, but tells only the leader of a hang-up. */
static bool reached_command(const struct signalfd_siginfo *signal, pid_t command)
{
	return signal->ssi_code == SI_KERNEL && getpgid(command) == getpgrp() &&
	       !(signal->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static struct lb_error *on_signal(struct lb_recorder *recorder,
				  const struct signalfd_siginfo *signal)
{
	struct session *session = LB_CONTAINER_OF(recorder, struct session, recorder);

	if (signal->ssi_signo == SIGUSR2) {
		lb_recorder_save_on_signal(recorder,
					   session->output_is_stream ? NULL : session->output);
	} else if (signal->ssi_signo != SIGCHLD && session->child.pid) {
		if (!reached_command(signal, session->child.pid))
			kill(session->child.pid, signal->ssi_signo);
		if (!session->signalled_at)
			session->signalled_at = lb_now();
	}
	recorder->stopping = lb_child_reap(&session->child);
	return NULL;
}

/* Takes `path`. */
static void save_to(struct lb_save *save, char *path)
{
	free(save->path);
	save->path = path;
	if (path)
		lb_save_perform(save);
	else
		save->error = lb_error_no_memory();
}

/* The command may not be repeatable, so a full disk must not cost its recording. */
static void rescue(struct lb_save *save)
{
	const char *directory = getenv("TMPDIR");
	LB_CLEANUP(lb_buffer_release) struct lb_buffer prefix = {0};

	lb_buffer_printf(&prefix, "%s/lookback-", directory && *directory ? directory : "/tmp");
	save_to(save, lb_snapshot_path(lb_buffer_text(&prefix), "rescued"));
}

static struct lb_error *save_result(struct session *session)
{
	LB_CLEANUP(lb_save_release) struct lb_save save = {.fd = -1};

	LB_TRY(lb_recorder_excerpt(&session->recorder, 0, &save.excerpt));
	lb_saver_finish(session->recorder.saver);
	lb_triggers_claim(&session->recorder.triggers, &save);
	save_to(&save, strdup(session->output));

	struct lb_error *error = LB_STEAL(save.error);

	if (error)
		rescue(&save);
	lb_save_report(&save);
	if (!save.error)
		lb_announce_snapshot(save.path, lb_summarize_save(&save).text, save.totals.bytes);
	return error;
}

static struct lb_error *record_until_exit(struct session *session)
{
	struct lb_recorder *recorder = &session->recorder;

	while (!recorder->stopping) {
		LB_TRY(lb_recorder_run(recorder, lb_now() + SIGNAL_TIMEOUT));
		if (recorder->stopping || !session->signalled_at ||
		    lb_now() - session->signalled_at < SIGNAL_TIMEOUT / 2)
			continue;
		session->signalled_at = 0;
		if (session->output_is_stream)
			lb_recorder_save_on_signal(recorder, NULL);
		else
			lb_recorder_save(recorder, strdup(session->output), NULL);
	}
	/* Its children may be dying of the same signal. Their waits come only as they do. */
	recorder->stopping = !WIFSIGNALED(session->child.wait_status);
	return lb_recorder_run(recorder, lb_now() + TIME_TO_DIE);
}

/* Without the kernel's tracepoints, the command's own crash is the only one that we hear of. */
static struct lb_error *report_own_crash(struct session *session)
{
	struct lb_capture *capture = &session->recorder.capture;
	int status = session->child.wait_status;
	pid_t pid = session->recorder.scope.pid;

	if (capture->sees_crashes || !WIFSIGNALED(status) || !lb_signal_is_crash(WTERMSIG(status)))
		return NULL;
	lb_recorder_harvest(&session->recorder);
	return lb_capture_death(capture, LB_EVENT_CRASH, WTERMSIG(status),
				lb_resolve_task(capture->resolver, pid, pid, 0, capture->harvested),
				capture->harvested);
}

static struct lb_error *record_command(struct session *session, char **words, int *exit_status)
{
	struct lb_recorder *recorder = &session->recorder;
	sigset_t mask;

	lb_recorder_block_signals(&mask);
	LB_TRY(lb_child_fork(&session->child, words, &mask));
	recorder->scope = (struct lb_scope){LB_SCOPE_PROCESS, session->child.pid, .held = true};
	LB_TRY(lb_describe_command(&recorder->meta, words,
				   recorder->settings->capture.keeps_arguments));
	LB_TRY(lb_recorder_open_history(recorder, -1));
	LB_TRY(lb_recorder_start(recorder));

	struct lb_error *error = lb_child_start(&session->child, words[0]);

	if (error) {
		*exit_status = error->os_error == ENOENT ? NOT_FOUND_STATUS : NOT_EXECUTABLE_STATUS;
		return error;
	}
	recorder->scope.held = false;
	LB_TRY(record_until_exit(session));
	*exit_status = lb_child_exit_status(&session->child);
	LB_TRY(report_own_crash(session));
	return save_result(session);
}

static struct lb_error *check_writable(const char *path)
{
	LB_OWNED(lb_atomic_file) file = NULL;
	struct stat status;

	/* Opening a pipe twice would give its reader an end of file. */
	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return NULL;
	return lb_atomic_file_open(path, &file);
}

/* A pipe, a device, or a name for a descriptor such as /dev/stdout. */
static bool is_stream(const char *path)
{
	struct stat target, name;

	return stat(path, &target) == 0 && lstat(path, &name) == 0 &&
	       (!S_ISREG(target.st_mode) ||
		(S_ISLNK(name.st_mode) &&
		 (lb_starts_with(path, "/dev/") || lb_starts_with(path, "/proc/"))));
}

static struct lb_error *run_with(const struct arguments *arguments, char **words, int *exit_status)
{
	LB_AUTOFREE char *default_output = lb_snapshot_path("lookback-", "run");
	LB_CLEANUP(lb_buffer_release) struct lb_buffer prefix = {0};
	struct session session = {
		.recorder = {.settings = &arguments->settings,
			     .on_signal = on_signal,
			     .say = lb_say,
			     .meta.notes = {.announce = lb_warn, .timed = true}},
		.child.gate_fd = -1,
		.output = arguments->output ? arguments->output : default_output,
	};

	if (!default_output)
		return lb_error_no_memory();
	LB_TRY(check_writable(session.output));
	session.output_is_stream = is_stream(session.output);

	const char *stem = session.output_is_stream ? default_output : session.output;

	lb_buffer_put(&prefix, stem, strlen(stem) - (lb_ends_with(stem, ".lbk") ? 4 : 0));
	lb_buffer_put(&prefix, "-", 1);
	session.recorder.snapshot_prefix = lb_buffer_text(&prefix);

	struct lb_error *error = record_command(&session, words, exit_status);

	lb_recorder_close(&session.recorder);
	lb_child_release(&session.child);
	return error;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const char *path = ((struct arguments *)parsed)->settings.config;
	LB_OWNED(lb_config) config = NULL;

	LB_TRY(lb_config_load(&lb_run_command, &lb_record_command, path, &operands, &config));

	struct arguments *arguments = config->arguments;

	LB_TRY(lb_recorder_settings_finish(&arguments->settings, false));
	return run_with(arguments, operands.words, exit_status);
}

static const struct lb_option options[] = {
	{"output", 'o', "FILE", lb_option_text, offsetof(struct arguments, output),
	 "where to save the snapshot (default lookback-TIME-run.lbk)"},
	{0},
};

const struct lb_command lb_run_command = {
	.name = "run",
	.summary = "record a command and its children",
	.synopsis = "[OPTION...] [-o FILE] -- COMMAND...",
	.description =
		"Runs COMMAND, records it and all its descendants, and saves the last --history\n"
		"when it ends, however it ends. Exits with its status.\n"
		"SIGUSR2 saves a snapshot at once, as FILE and under a name with the time in it.\n"
		"Triggered snapshots land beside FILE; the default triggers are crash, oom "
		"and\nrequest.",
	.examples = "lookback run -o app.lbk -- ./start-my-containers\n"
		    "lookback run --frequency 999 --history 30s -- make -j8",
	.groups = {{"Options", options}, LB_RECORDING_GROUPS(struct arguments, settings)},
	.operand_name = "the command to record",
	.min_operands = 1,
	.max_operands = -1,
	.takes_a_command = true,
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
