/*
 * replay PERF_DATA CGROUP DIRECTORY CPUS CONTAINERS SECONDS plain|deep|stall PROGRAM...
 *
 * Runs the real recorder, at its defaults, on a simulated machine. It prints its figures as JSON
 * and leaves DIRECTORY/replay.lbk. bench/simulation.py is the way to run it.
 */
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "confined/process.h"
#include "machine.h"
#include "player.h"
#include "recorder/control/status.h"
#include "sandbox/serve.h"

#define WARM_UP (2 * LB_SECOND)
#define LOOK_INTERVAL (250 * LB_MILLISECOND)
#define STALL (1500 * LB_MILLISECOND)

struct run {
	struct lb_recorder_settings settings;
	struct lb_recorder recorder;
	struct tape tape;
	tenant_list tenants;
	struct performance *performance;
	pid_t player;
	uint64_t most_memory;
	uint64_t most_queued;
	json_t *figures;
};

LB_PRINTF(1, 2) static void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

static void warn(const char *text)
{
	say("%s", text);
}

static struct lb_error *on_signal(struct lb_recorder *recorder,
				  const struct signalfd_siginfo *signal)
{
	return signal->ssi_signo == SIGCHLD ? NULL : lb_error_new("stopped by a signal");
}

static void put_figure(struct run *run, const char *name, uint64_t value)
{
	json_object_set_new(run->figures, name, json_integer((json_int_t)value));
}

static struct lb_error *start_recorder(struct run *run, const char *cgroup)
{
	int history = open("history", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (history < 0)
		return lb_error_os(errno, "cannot make the history");
	lb_recorder_settings_init(&run->settings);
	/* The player would not hear of another rate. A note tells if a budget is passed. */
	run->settings.capture.frequency_is_chosen = true;
	LB_TRY(lb_recorder_settings_finish(&run->settings, true));
	run->recorder = (struct lb_recorder){
		.settings = &run->settings,
		.scope = {.kind = LB_SCOPE_CGROUP, .name = cgroup},
		.snapshot_prefix = "./",
		.on_signal = on_signal,
		.say = say,
		.meta.notes.announce = warn,
	};
	lb_recorder_block_signals(NULL);
	LB_TRY(lb_recorder_check_scope(&run->recorder));
	LB_TRY(lb_recorder_open_history(&run->recorder, history));
	return lb_recorder_start(&run->recorder);
}

/* On a real host the writers have CPUs of their own. The scheduler would pair it with its waker. */
static void keep_to_a_cpu(int rank)
{
	cpu_set_t allowed, chosen;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&chosen);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && rank-- == 0)
			CPU_SET(cpu, &chosen);
	sched_setaffinity(0, sizeof(chosen), &chosen);
}

static struct lb_error *start_player(struct run *run, bool deep_stacks)
{
	run->performance = mmap(NULL, sizeof(*run->performance), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (run->performance == MAP_FAILED)
		return lb_error_no_memory();
	run->performance->deep_stacks = deep_stacks;
	run->player = fork();
	if (run->player < 0)
		return lb_error_os(errno, "cannot start the player");
	keep_to_a_cpu(!run->player);
	if (run->player)
		return NULL;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	play(&run->tenants, run->performance);
	_exit(0);
}

static struct lb_error *record_for(struct run *run, uint64_t duration)
{
	for (uint64_t end = lb_now() + duration; lb_now() < end;) {
		LB_TRY(lb_recorder_run(&run->recorder, LB_MIN(end, lb_now() + LOOK_INTERVAL)));
		run->most_memory = LB_MAX(run->most_memory, lb_memory_with_parsers());
		run->most_queued = LB_MAX(run->most_queued, run->recorder.capture.queue->touched);
	}
	return NULL;
}

static struct lb_error *measure(struct run *run, uint64_t duration, bool stalls)
{
	LB_TRY(record_for(run, WARM_UP));

	uint64_t start = lb_now(), cpu_time = lb_cpu_time_with_parsers();
	uint64_t samples = run->recorder.totals.events[LB_STREAM_CPU];

	put_figure(run, "since", start);
	LB_TRY(record_for(run, duration / 2));
	if (stalls)
		usleep(STALL / LB_MICROSECOND);
	LB_TRY(record_for(run, duration / 2));
	put_figure(run, "time", lb_now() - start);
	put_figure(run, "cpu_time", lb_cpu_time_with_parsers() - cpu_time);
	put_figure(run, "samples", run->recorder.totals.events[LB_STREAM_CPU] - samples);
	__atomic_store_n(&run->performance->stop, true, __ATOMIC_RELAXED);
	waitpid(run->player, NULL, 0);
	return NULL;
}

static struct lb_error *save(struct run *run)
{
	LB_AUTOCLOSE int fd = open("replay.lbk", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	LB_OWNED(lb_excerpt) excerpt = NULL;

	LB_TRY(lb_recorder_excerpt(&run->recorder, 0, &excerpt));
	return lb_excerpt_save(excerpt, fd, NULL);
}

static void describe_streams(struct run *run)
{
	json_t *streams = json_object();

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		struct lb_history_use use = lb_history_use_of(run->recorder.history, stream);

		json_object_set_new(
			streams, lb_stream_schemas[stream].name,
			json_pack("{sIsIsIsI}", "written",
				  (json_int_t)run->performance->written[stream], "stored",
				  (json_int_t)run->recorder.totals.events[stream], "bytes",
				  (json_int_t)use.written, "share", (json_int_t)use.share));
	}
	json_object_set_new(run->figures, "streams", streams);
}

static struct lb_error *replay(struct run *run, char **words)
{
	machine.cpus = strtoul(words[3], NULL, 10);
	LB_TRY(load_tape(words[0], words + 7, &run->tape));
	malloc_trim(0);
	LB_TRY(start_tenants(&run->tape, words[1], strtoul(words[4], NULL, 10), &run->tenants));
	if (chdir(words[2]) < 0)
		return lb_error_os(errno, "cannot enter %s", words[2]);

	uint64_t cpu_time = lb_cpu_time_with_parsers();

	LB_TRY(start_recorder(run, words[1]));
	put_figure(run, "start_cpu_time", lb_cpu_time_with_parsers() - cpu_time);
	LB_TRY(start_player(run, strcmp(words[6], "deep") == 0));
	LB_TRY(measure(run, strtoul(words[5], NULL, 10) * LB_SECOND,
		       strcmp(words[6], "stall") == 0));
	put_figure(run, "whole_time", lb_now() - run->recorder.capture.started);
	LB_TRY(save(run));
	describe_streams(run);
	put_figure(run, "memory", run->most_memory);
	put_figure(run, "queue", run->most_queued);
	put_figure(run, "rings", machine.ring_bytes);
	put_figure(run, "maps", run->recorder.budget.in_kernel.maps);
	put_figure(run, "history", lb_history_size_of(&run->settings));
	put_figure(run, "processes", run->performance->processes);
	put_figure(run, "stack_bytes", run->performance->stack_bytes);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct run run;

	lb_serve_if_parser(argv);
	run.figures = json_object();

	struct lb_error *error = argc > 8 ? replay(&run, argv + 1)
					  : lb_error_usage("run this through bench/simulation.py");

	if (error) {
		say("replay: %s", error->message);
		return 1;
	}
	return json_dumpf(run.figures, stdout, 0) < 0;
}
