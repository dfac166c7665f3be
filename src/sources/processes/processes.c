/* Each exec and exit, and from those the containers' starts and ends. */
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/processes/processes.h"
#include "capture/source.h"
#include "sources/processes/command_lines.h"
#include "sources/processes/lifecycle.h"
#include "sources/processes/storms.h"

struct processes {
	struct lb_capture *capture;
	struct lb_command_lines lines;
	struct lb_storms storms;
	struct lb_lifecycle lifecycle;
	struct lb_buffer arguments;
	struct lb_gap overflow;
};

/* As queued, without the record's pointers. The name and the arguments follow. */
struct item {
	struct lb_life_record life;
	char texts[];
};

/* Of a process that a plain event's record of a thread's exit may or may not be the end of. */
static bool has_ended(const struct lb_tasks *tasks, const struct lb_process *process, pid_t tid)
{
	const struct lb_thread *main = lb_tasks_find(tasks, process->pid, process->pid);
	int64_t threads;

	if (main && !main->exit_time)
		return false;
	/* /proc counts the main thread until the end, and this one for a moment. */
	return process->references == 1 ||
	       !lb_proc_status_number(process->pid, "Threads", &threads) ||
	       threads <= (tid == process->pid ? 1 : 2);
}

/* A hook may run twice for one exec, and two threads may each be the last. */
static bool is_news(const struct lb_tasks *tasks, struct lb_process *process,
		    const struct lb_life_record *life)
{
	bool *was_told = life->is_exit ? &process->exit_was_told : &process->exec_was_told;

	if (*was_told || (life->may_live_on && !has_ended(tasks, process, life->tid)))
		return false;
	return *was_told = true;
}

static lb_id task_of(struct lb_capture *capture, const struct lb_life_record *life)
{
	pid_t tid = lb_tasks_find(capture->tasks, life->pid, life->pid) ? life->pid : life->tid;

	return lb_resolve_task(capture->resolver, life->pid, tid,
			       capture->tasks->cgroups.ids_work ? life->cgroup : 0, life->time);
}

/* Nothing is asked about one outside the scope. */
static lb_id parent_task(struct lb_capture *capture, pid_t pid, uint64_t time)
{
	return pid > 0 && lb_tasks_find(capture->tasks, pid, pid)
		       ? lb_resolve_task(capture->resolver, pid, pid, 0, time)
		       : 0;
}

static void describe_exit(const struct lb_life_record *life, struct lb_event *event)
{
	if (life->started)
		event->at[LB_COL_LIFETIME] = lb_sub_or_zero(life->time, life->started);
	if (life->exit_code == LB_UNKNOWN_EXIT_CODE)
		return;
	if (WIFSIGNALED(life->exit_code))
		event->at[LB_COL_SIGNAL] = WTERMSIG(life->exit_code);
	else
		event->at[LB_COL_STATUS] = WEXITSTATUS(life->exit_code);
}

static struct lb_error *resolve(void *state, const void *bytes, size_t size)
{
	struct processes *processes = state;
	struct lb_capture *capture = processes->capture;
	const struct item *item = bytes;
	const struct lb_life_record *life = &item->life;
	const char *name = item->texts, *arguments = name + strlen(name) + 1;
	struct lb_process *process = lb_map_get_pointer(&capture->tasks->processes, life->pid);
	struct lb_event event = {LB_STREAM_PROCESS};

	if (!process || !is_news(capture->tasks, process, life))
		return NULL;
	if (*name && !capture->tasks->blind) {
		lb_command_set(&process->command, name, arguments);
		process->command.is_read = true;
	}
	if (!*name) {
		name = process->command.name ?: process->name;
		arguments = capture->settings->keeps_arguments ? process->command.arguments : NULL;
	}
	event.at[LB_COL_TIME] = life->time;
	event.at[LB_COL_WEIGHT] = 1;
	event.at[LB_COL_PROCESS_KIND] = life->is_exit ? LB_PROCESS_EXIT : LB_PROCESS_EXEC;
	event.at[LB_COL_NAME] = lb_add_string(capture->catalog, name);
	event.at[LB_COL_ARGUMENTS] = lb_add_string(capture->catalog, arguments);
	event.at[LB_COL_PARENT] = life->parent > 0 ? (uint64_t)life->parent : LB_ABSENT;
	event.at[LB_COL_STATUS] = event.at[LB_COL_SIGNAL] = event.at[LB_COL_LIFETIME] = LB_ABSENT;
	event.at[LB_COL_TASK] = task_of(capture, life);
	event.at[LB_COL_OTHER_TASK] = parent_task(capture, life->parent, life->time);
	if (life->is_exit)
		describe_exit(life, &event);
	LB_TRY(lb_lifecycle_see(&processes->lifecycle, &event));
	return lb_storms_put(&processes->storms, &event);
}

static void count_overflow(struct processes *processes, uint64_t time)
{
	struct lb_gap *gap = &processes->overflow;
	struct lb_range moment = {time, time};

	gap->range = gap->count++ ? lb_range_join(gap->range, moment) : moment;
}

static void notice_life(void *state, const struct lb_life_record *life)
{
	struct processes *processes = state;
	struct lb_queue *queue = processes->capture->queue;
	struct lb_program_name name = {""};

	if (life->program)
		name = lb_name_program(life->program, life->script, life->line);
	lb_buffer_clear(&processes->arguments);
	if (processes->capture->settings->keeps_arguments)
		lb_join_arguments(&processes->arguments, life->line);

	const char *arguments = lb_buffer_text(&processes->arguments);
	size_t name_size = strlen(name.text) + 1, arguments_size = strlen(arguments) + 1;
	size_t size = sizeof(struct item) + name_size + arguments_size;
	struct item *item = processes->arguments.failed ? NULL : lb_queue_reserve(queue, size);

	if (!item) {
		count_overflow(processes, life->time);
		return;
	}
	item->life = *life;
	memcpy(mempcpy(item->texts, name.text, name_size), arguments, arguments_size);
	lb_queue_commit(queue, life->time, size, resolve, processes);
}

static struct lb_error *end_harvest(void *state, uint64_t now)
{
	struct processes *processes = state;
	struct lb_error *error = lb_storms_flush(&processes->storms);

	if (processes->overflow.count)
		lb_error_keep_first(&error,
				    lb_capture_gap(processes->capture, &processes->overflow));
	processes->overflow.count = 0;
	lb_error_keep_first(&error, lb_lifecycle_review(&processes->lifecycle, now));
	return error;
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	lb_command_lines_collect(&((struct processes *)state)->lines, now);
	return NULL;
}

static struct lb_error *tick(void *state, uint64_t now)
{
	return lb_command_lines_request(&((struct processes *)state)->lines, now);
}

static struct lb_error *begin(void *state)
{
	LB_TRY(lb_lifecycle_begin(&((struct processes *)state)->lifecycle, lb_now()));
	return tick(state, lb_now());
}

static struct lb_error *open_processes(struct lb_capture *capture, void **state)
{
	struct processes *processes = *state = calloc(1, sizeof(*processes));

	if (!processes)
		return lb_error_no_memory();
	processes->capture = processes->lines.capture = capture;
	processes->storms.capture = processes->lifecycle.capture = capture;
	processes->overflow = (struct lb_gap){LB_STREAM_PROCESS, .reason = "recorder overloaded",
					      .cpu = LB_ABSENT};
	lb_processes_send_arguments(capture->processes, capture->settings->keeps_arguments);
	capture->meta->streams |=
		LB_STREAM_BIT(LB_STREAM_PROCESS) | LB_STREAM_BIT(LB_STREAM_LIFECYCLE);
	return NULL;
}

static void close_processes(void *state)
{
	struct processes *processes = state;

	lb_note_error(&processes->capture->meta->notes, lb_storms_flush(&processes->storms));
	lb_command_lines_release(&processes->lines);
	lb_storms_release(&processes->storms);
	lb_lifecycle_release(&processes->lifecycle);
	lb_buffer_release(&processes->arguments);
	free(processes);
}

const struct lb_source lb_process_source = {
	.name = "execs and exits",
	.open = open_processes,
	.close = close_processes,
	.begin = begin,
	.harvest = harvest,
	.end_harvest = end_harvest,
	.tick = tick,
	.notice_life = notice_life,
};
