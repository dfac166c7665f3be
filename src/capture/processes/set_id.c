#include "capture/processes/set_id.h"

#include "capture/processes/processes.h"
#include "capture/source.h"

struct exit {
	pid_t pid;
	uint64_t time;
};

/* The only sign is an EXIT record straight after the exec, before anything has been mapped. */
struct lb_error *lb_report_if_set_id(struct lb_capture *capture, enum lb_stream stream, pid_t pid,
				     uint64_t time)
{
	const struct lb_thread *thread = lb_tasks_find(capture->tasks, pid, pid);
	const struct lb_process *process = thread ? thread->process : NULL;

	if (!process || !process->exec_time || !process->complete || process->code)
		return NULL;
	lb_note_as(&capture->meta->notes, LB_NOTE_HOST,
		   "%s and its children are not recorded%s, because it is set-id or unreadable; "
		   "record their cgroup, or start lookback with that privilege instead",
		   process->name, stream == LB_STREAM_EVENT ? " by --event" : "");

	struct lb_gap gap = {
		stream, {process->exec_time, time}, "set-id program", LB_ABSENT, LB_ABSENT};

	gap.task = lb_resolve_task(capture->resolver, pid, pid, 0, time);
	return lb_capture_gap(capture, &gap);
}

static struct lb_error *check_exit(void *capture, const void *item, size_t size)
{
	const struct exit *exit = item;

	return lb_report_if_set_id(capture, LB_STREAM_COUNT, exit->pid, exit->time);
}

static void notice(void *state, const struct lb_record *record)
{
	struct lb_capture *capture = state;
	struct exit exit = {record->pid, record->time};

	if (record->type == PERF_RECORD_EXIT && record->pid == record->tid)
		lb_queue_push(capture->queue, exit.time, &exit, sizeof(exit), check_exit, capture);
}

static struct lb_error *open_set_id(struct lb_capture *capture, void **state)
{
	if (capture->scope->kind == LB_SCOPE_PROCESS &&
	    !lb_processes_come_from_bpf(capture->processes))
		*state = capture;
	return NULL;
}

const struct lb_source lb_set_id_source = {
	.name = "reports of set-id programs",
	.open = open_set_id,
	.notice = notice,
};
