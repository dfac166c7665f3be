#include "resolve/stacks/stacks.h"

#include "base/clock.h"
#include "resolve/stacks/frames.h"
#include "resolve/stacks/live_stacks.h"

#define LONGEST_EXEC (100 * LB_MILLISECOND)

struct kernel_stack {
	lb_id frames[LB_MAX_KERNEL_FRAMES];
	size_t count;
	bool in_exec;
};

struct process_code {
	struct lb_code_finder finder;
	const struct lb_mappings *mappings;
};

static void name_kernel_frames(struct lb_resolver *resolver, struct lb_chain chain,
			       struct kernel_stack *stack)
{
	bool is_return_address = false;

	stack->count = LB_MIN(chain.length, LB_MAX_KERNEL_FRAMES);
	stack->in_exec = false;
	for (size_t i = 0; i < stack->count; i++) {
		struct lb_kernel_frame frame =
			lb_kernel_frame(&resolver->kernel, resolver->catalog,
					lb_chain_at(chain, i) - is_return_address);

		stack->frames[i] = frame.id;
		stack->in_exec |= frame.in_exec;
		is_return_address = !frame.enters_kernel;
	}
}

/* Inside exec the registers are still the old program's, and the mappings already the new one's. */
static bool inside_exec(struct lb_process *process, const struct lb_sample *sample,
			const struct kernel_stack *kernel, const struct lb_catalog *catalog)
{
	if (!process->exec_time)
		return false;

	bool cannot_tell = kernel->count < 2 ||
			   lb_get_frame(catalog, kernel->frames[0])->flags & LB_FRAME_UNNAMED;

	if (!lb_sample_in_user_mode(sample) &&
	    (kernel->in_exec || (cannot_tell && sample->time < process->exec_time + LONGEST_EXEC)))
		return true;
	if (lb_sample_in_user_mode(sample))
		process->exec_time = 0;
	return false;
}

static bool find_code(struct lb_code_finder *finder, uint64_t address,
		      struct lb_code_region *region)
{
	const struct process_code *code = LB_CONTAINER_OF(finder, struct process_code, finder);
	const struct lb_mapping *mapping = lb_mappings_find(code->mappings, address);

	if (!mapping)
		return false;

	struct lb_binary *binary = lb_file_binary(mapping->file);

	*region =
		(struct lb_code_region){mapping->start, mapping->end, mapping->file_offset, binary,
					!binary && mapping->file->kind == LB_MODULE_ANONYMOUS};
	return true;
}

enum lb_stack_end lb_unwind_user(const struct lb_resolver *resolver,
				 const struct lb_process *process, const struct lb_sample *sample,
				 struct lb_chain chain, struct lb_user_frames *frames)
{
	struct process_code code = {{find_code}, process->code};
	struct lb_user_state state = {
		.arch = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? LB_ARCH_OTHER
									: resolver->arch,
		.register_mask = sample->register_mask,
		.registers = sample->registers,
		.stack = sample->stack,
		.stack_size = sample->stack_size,
		.chain = chain.addresses,
		.chain_length = chain.length,
		.in_a_hurry = resolver->files.finder,
	};

	if (sample->register_mask || chain.length)
		return lb_unwind(&state, &code.finder, frames);

	bool kernel_thread = !process->code && process->complete && sample->chain_length;

	return kernel_thread ? LB_END_ROOT : LB_END_NO_USER_STACK;
}

static lb_id add_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			    const struct lb_sample *sample, struct lb_chain chain,
			    struct lb_event *event)
{
	uint64_t addresses[LB_MAX_USER_FRAMES];
	struct lb_user_frames user = {addresses, LB_COUNT(addresses)};
	lb_id stack = 0;

	event->at[LB_COL_STACK_END] =
		lb_unwind_user(resolver, thread->process, sample, chain, &user);
	lb_jits_see_stack(&resolver->jits, thread, sample->time, addresses, user.count);
	if (resolver->callers)
		return lb_live_user_stack(resolver, thread,
					  (struct lb_chain){addresses, user.count});
	for (size_t i = user.count; i-- > 0;)
		stack = lb_add_stack(
			resolver->catalog,
			(struct lb_stack){stack, lb_user_frame(resolver, thread, addresses[i])});
	return stack;
}

static lb_id add_kernel_frames(struct lb_catalog *catalog, lb_id stack,
			       const struct kernel_stack *kernel)
{
	for (size_t i = kernel->count; i > 0; i--)
		stack = lb_add_stack(catalog, (struct lb_stack){stack, kernel->frames[i - 1]});
	return stack;
}

void lb_resolve_stack(struct lb_resolver *resolver, struct lb_thread *thread,
		      const struct lb_sample *sample, struct lb_event *event)
{
	struct lb_chain kernel_chain, user_chain;
	struct kernel_stack kernel;
	lb_id user = 0;

	resolver->kernel.time = sample->time;
	lb_chain_split(sample, &kernel_chain, &user_chain);
	if (resolver->callers && !thread->process->exec_time) {
		kernel_chain.length = LB_MIN(kernel_chain.length, LB_MAX_KERNEL_FRAMES);
		user = add_user_stack(resolver, thread, sample, user_chain, event);
		event->at[LB_COL_STACK] = lb_live_kernel_stack(resolver, user, kernel_chain);
		return;
	}
	name_kernel_frames(resolver, kernel_chain, &kernel);
	if (inside_exec(thread->process, sample, &kernel, resolver->catalog))
		event->at[LB_COL_STACK_END] = LB_END_NO_USER_STACK;
	else
		user = add_user_stack(resolver, thread, sample, user_chain, event);
	event->at[LB_COL_STACK] = add_kernel_frames(resolver->catalog, user, &kernel);
}
