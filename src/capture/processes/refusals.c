#include "capture/processes/refusals.h"

#include "base/clock.h"

/* A refusal wakes the recorder. If that took this long to come, the tenant is not to blame. */
#define STALL (100 * LB_MILLISECOND)

struct refusal {
	struct lb_hook_head head;
	uint64_t until;
};

static void forget_threads(struct lb_tasks *tasks, const struct lb_process *process)
{
	lb_map_for_each(entry, &tasks->threads) {
		struct lb_thread *thread = entry->pointer;

		if (thread->process != process || thread->exit_time)
			continue;
		lb_thread_rename(thread, "");
		thread->complete = false;
	}
}

static struct lb_gap gap_of(const struct refusal *refusal)
{
	struct lb_gap gap = {LB_STREAM_COUNT,
			     {refusal->head.time, refusal->until},
			     "too many process records",
			     LB_ABSENT,
			     LB_ABSENT};

	if (refusal->head.detail == LB_HOOK_DATA_MAPPINGS) {
		gap.stream = LB_STREAM_FAULT;
		gap.reason = "mapping names lost";
	} else if (gap.range.until - gap.range.since > STALL) {
		gap.reason = "process records lost";
	}
	return gap;
}

static struct lb_error *apply(void *context, const void *item, size_t size)
{
	struct lb_refusals *refusals = context;
	struct lb_capture *capture = refusals->capture;
	const struct lb_hook_head *head = &((const struct refusal *)item)->head;
	struct lb_gap gap = gap_of(item);

	gap.task = lb_resolve_task(capture->resolver, head->pid, head->pid,
				   capture->tasks->cgroups.ids_work ? head->cgroup : 0, head->time);

	struct lb_process *process = lb_map_get_pointer(&capture->tasks->processes, head->pid);

	if (process) {
		process->complete = false;
		if (head->detail == LB_HOOK_THREADS)
			forget_threads(capture->tasks, process);
		else
			lb_mappings_drop(&process->data);
		if (head->detail == LB_HOOK_CODE_MAPPINGS)
			lb_mappings_drop(&process->code);
	}
	return lb_tenant_losses_add(&refusals->losses, capture->catalog, &gap)
		       ? NULL
		       : lb_error_no_memory();
}

bool lb_refusals_queue(struct lb_refusals *refusals, const struct lb_hook_head *head,
		       uint64_t until)
{
	struct refusal refusal = {*head, until};

	return lb_queue_push(refusals->capture->queue, head->time, &refusal, sizeof(refusal), apply,
			     refusals);
}

struct lb_error *lb_refusals_report(struct lb_refusals *refusals)
{
	struct lb_capture *capture = refusals->capture;

	return lb_tenant_losses_flush(&refusals->losses, capture->catalog, &capture->emitter);
}

void lb_refusals_release(struct lb_refusals *refusals)
{
	lb_tenant_losses_release(&refusals->losses);
}
