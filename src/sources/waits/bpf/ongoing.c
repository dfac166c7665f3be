#include "sources/waits/bpf/ongoing.h"

#include <bpf/bpf.h>

#include "capture/processes/processes.h"
#include "sources/waits/bpf/record.h"
#include "sources/waits/registers.h"
#include "sources/waits/stack_reader.h"

struct context {
	const struct lb_waits_listing *listing;
	struct lb_buffer threads; /* an array of struct lb_waits_ongoing */
	LB_VECTOR(struct lb_stack_target) targets;
};

static void release(struct context *context)
{
	lb_buffer_release(&context->threads);
	lb_vector_release(&context->targets);
}

static struct lb_waits_registers registers_of(const struct lb_waits_ongoing *thread)
{
	return thread->has_registers ? lb_waits_registers_from_kernel(thread->registers)
				     : (struct lb_waits_registers){0};
}

static bool is_still_waiting(const struct lookback_waits *skeleton,
			     const struct lb_waits_ongoing *listed)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &listed->identity,
		    .ctx_size_in = sizeof(listed->identity));

	return bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.still_waits), &run) == 0 &&
	       run.retval;
}

struct still_thread {
	struct lb_stillness stillness;
	const struct lookback_waits *skeleton;
	const struct lb_waits_ongoing *listed;
};

static bool has_not_run(struct lb_stillness *stillness)
{
	const struct still_thread *still =
		LB_CONTAINER_OF(stillness, struct still_thread, stillness);

	return is_still_waiting(still->skeleton, still->listed);
}

static struct lb_error *emit(void *argument, size_t index, const void *stack, size_t size)
{
	struct context *context = argument;
	const struct lb_waits_listing *listing = context->listing;
	struct lb_waits_ongoing *thread = (struct lb_waits_ongoing *)context->threads.bytes + index;
	struct lb_waits_registers registers = registers_of(thread);
	struct lb_waits_record *record = &thread->record;
	struct still_thread still = {{has_not_run}, listing->skeleton, thread};
	struct lb_sample sample = {
		.misc = PERF_RECORD_MISC_KERNEL,
		.pid = thread->self.pid,
		.tid = thread->self.tid,
		.cpu = thread->cpu,
		.time = listing->now,
		.cgroup_id = thread->self.cgroup,
		.chain = thread->kernel_stack,
		.chain_length = LB_MIN(thread->kernel_depth, LB_WAITS_KERNEL_DEPTH),
	};

	if (thread->self.kind != LB_PARTY_TASK)
		return NULL;
	/* If it has run since, the bytes belong to other frames than the registers do. */
	if (!is_still_waiting(listing->skeleton, thread))
		size = 0;
	lb_waits_set_user_state(&sample, &registers, stack, size);
	if (size) {
		sample.stillness = &still.stillness;
		sample.language = &thread->for_walker;
		sample.language_size = sizeof(thread->for_walker);
	}
	record->until = listing->now;
	lb_waits_backdate(record, listing->starting);
	if (!lb_waits_cut(record, listing->capture->started, listing->capture->settings->waits))
		return NULL;
	lb_processes_see_namespace(listing->capture->processes, &sample, thread->cgroup_namespace);
	return lb_waits_emit(listing->capture->resolver, &sample, record,
			     listing->capture->settings->waits, NULL, listing->sink);
}

struct lb_error *lb_waits_list_ongoing(const struct lb_waits_listing *listing)
{
	LB_CLEANUP(release) struct context context = {listing};
	struct lb_range began = listing->began;

	/* Select by the start that will be shown. */
	if (began.until < listing->starting.since)
		return NULL;
	began.until = LB_MAX(began.until, listing->starting.until);
	if (began.since > listing->starting.since)
		began.since = LB_MAX(began.since, listing->starting.until + 1);

	listing->skeleton->bss->control.began_since = began.since;
	listing->skeleton->bss->control.began_until = began.until;
	if (!lb_bpf_iterate(listing->skeleton->links.list_ongoing, &context.threads))
		return lb_error_os(errno, "cannot list the waiting threads");
	for (size_t i = 0; i < context.threads.size / sizeof(struct lb_waits_ongoing); i++) {
		const struct lb_waits_ongoing *thread =
			(struct lb_waits_ongoing *)context.threads.bytes + i;
		struct lb_stack_target target = {thread->self.pid, thread->self.tid,
						 registers_of(thread).sp};

		if (!lb_vector_push(&context.targets, target))
			return lb_error_no_memory();
	}
	return lb_read_stacks(context.targets.items, context.targets.count,
			      listing->capture->settings->stack_size, emit, &context);
}
