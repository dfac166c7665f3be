#include "resolve/stacks.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "resolve/frames.h"

#define MAX_KERNEL_FRAMES 128
#define LONGEST_EXEC (100 * LB_MILLISECOND)
#define WORD sizeof(uint64_t)

/* Some of a sample's chain: addresses without markers, innermost first. */
struct chain {
	const void *addresses;
	size_t length;
};

struct kernel_stack {
	lb_id frames[MAX_KERNEL_FRAMES];
	size_t count;
	bool in_exec;
};

struct process_code {
	struct lb_code_finder finder;
	const struct lb_mappings *mappings;
};

static bool in_user_mode(const struct lb_sample *sample)
{
	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static void split_chain(const struct lb_sample *sample, struct chain *kernel, struct chain *user)
{
	struct lb_cursor cursor = lb_cursor_over(sample->chain, sample->chain_length * WORD);
	bool in_kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	struct chain ignored, *current = in_kernel ? kernel : user;

	*kernel = *user = (struct chain){cursor.next, 0};
	while (lb_cursor_left(&cursor)) {
		uint64_t entry = lb_cursor_u64(&cursor);

		if (entry < PERF_CONTEXT_MAX) {
			current->length++;
			continue;
		}
		current = entry == PERF_CONTEXT_KERNEL ? kernel
			  : entry == PERF_CONTEXT_USER ? user
						       : &ignored;
		*current = (struct chain){cursor.next, 0};
	}
	if (sample->ip && in_kernel && !kernel->length)
		*kernel = (struct chain){&sample->ip, 1};
	if (sample->ip && in_user_mode(sample) && !user->length)
		*user = (struct chain){&sample->ip, 1};
}

static void name_kernel_frames(struct lb_resolver *resolver, struct chain chain,
			       struct kernel_stack *stack)
{
	struct lb_cursor cursor = lb_cursor_over(chain.addresses, chain.length * WORD);
	bool is_return_address = false;

	stack->count = LB_MIN(chain.length, MAX_KERNEL_FRAMES);
	stack->in_exec = false;
	for (size_t i = 0; i < stack->count; i++) {
		struct lb_kernel_frame frame =
			lb_kernel_frame(&resolver->kernel, resolver->catalog,
					lb_cursor_u64(&cursor) - is_return_address);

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

	if (!in_user_mode(sample) &&
	    (kernel->in_exec || (cannot_tell && sample->time < process->exec_time + LONGEST_EXEC)))
		return true;
	if (in_user_mode(sample))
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

static enum lb_stack_end unwind_user(const struct lb_resolver *resolver,
				     const struct lb_process *process,
				     const struct lb_sample *sample, struct chain chain,
				     struct lb_user_frames *frames)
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
		.in_a_hurry = resolver->files.archive,
	};

	if (sample->register_mask || chain.length)
		return lb_unwind(&state, &code.finder, frames);

	bool kernel_thread = !process->code && process->complete && sample->chain_length;

	return kernel_thread ? LB_END_ROOT : LB_END_NO_USER_STACK;
}

static lb_id add_user_frames(struct lb_resolver *resolver, struct lb_thread *thread,
			     struct lb_user_frames user)
{
	struct lb_last_stack *last = &resolver->last;
	size_t known =
		resolver->files.archive && last->process == thread->process ? last->depth : 0;
	lb_id stack = 0;

	for (size_t depth = 0; depth < user.count; depth++) {
		uint64_t address = user.addresses[user.count - 1 - depth];

		if (depth >= known || last->addresses[depth] != address) {
			struct lb_stack row = {stack, lb_user_frame(resolver, thread, address)};

			known = 0;
			last->addresses[depth] = address;
			last->stacks[depth] = lb_add_stack(resolver->catalog, row);
		}
		stack = last->stacks[depth];
	}
	last->process = thread->process;
	last->depth = user.count;
	return stack;
}

static lb_id add_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			    const struct lb_sample *sample, struct chain chain,
			    struct lb_event *event)
{
	uint64_t addresses[LB_MAX_STACK_DEPTH - MAX_KERNEL_FRAMES];
	struct lb_user_frames user = {addresses, LB_COUNT(addresses)};

	event->at[LB_COL_STACK_END] = unwind_user(resolver, thread->process, sample, chain, &user);
	lb_jits_see_stack(&resolver->jits, thread, sample->time, addresses, user.count);
	return add_user_frames(resolver, thread, user);
}

/* Puts the kernel's frames on top of `stack`, but for the `skipped` innermost. */
static lb_id add_kernel_frames(struct lb_catalog *catalog, lb_id stack,
			       const struct kernel_stack *kernel, size_t skipped)
{
	for (size_t i = kernel->count; i > skipped; i--)
		stack = lb_add_stack(catalog, (struct lb_stack){stack, kernel->frames[i - 1]});
	return stack;
}

/* All but the innermost frame recur, so one look-up stands in for two a frame. */
static lb_id recall_kernel_frames(struct lb_resolver *resolver, lb_id user, struct chain chain)
{
	struct lb_cursor cursor = lb_cursor_over(chain.addresses, chain.length * WORD);
	struct lb_kernel_frame leaf =
		lb_kernel_frame(&resolver->kernel, resolver->catalog, lb_cursor_u64(&cursor));
	uint64_t key = lb_hash_bytes(cursor.next, lb_cursor_left(&cursor)) ^
		       lb_hash_u64((uint64_t)user << 1 | leaf.enters_kernel);
	lb_id callers = lb_map_get(&resolver->kernel.callers, key);

	if (!callers) {
		struct kernel_stack kernel;

		name_kernel_frames(resolver, chain, &kernel);
		callers = add_kernel_frames(resolver->catalog, user, &kernel, 1);
		if (callers)
			lb_map_put(&resolver->kernel.callers, key, callers);
	}
	return lb_add_stack(resolver->catalog, (struct lb_stack){callers, leaf.id});
}

void lb_resolve_stack(struct lb_resolver *resolver, struct lb_thread *thread,
		      const struct lb_sample *sample, struct lb_event *event)
{
	struct chain kernel_chain, user_chain;
	struct kernel_stack kernel;
	lb_id user = 0;

	split_chain(sample, &kernel_chain, &user_chain);
	/* A live kernel's names are checked at each use. */
	if (resolver->kernel.archive && kernel_chain.length > 1 && !thread->process->exec_time) {
		user = add_user_stack(resolver, thread, sample, user_chain, event);
		event->at[LB_COL_STACK] = recall_kernel_frames(resolver, user, kernel_chain);
		return;
	}
	name_kernel_frames(resolver, kernel_chain, &kernel);
	if (inside_exec(thread->process, sample, &kernel, resolver->catalog))
		event->at[LB_COL_STACK_END] = LB_END_NO_USER_STACK;
	else
		user = add_user_stack(resolver, thread, sample, user_chain, event);
	event->at[LB_COL_STACK] = add_kernel_frames(resolver->catalog, user, &kernel, 0);
}
