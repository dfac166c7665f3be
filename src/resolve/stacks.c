#include "resolve/stacks.h"

#include "base/clock.h"
#include "perf/chain.h"
#include "resolve/frames.h"

#define MAX_KERNEL_FRAMES 128
#define LONGEST_EXEC (100 * LB_MILLISECOND)

struct kernel_stack {
	lb_id frames[MAX_KERNEL_FRAMES];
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

	stack->count = LB_MIN(chain.length, MAX_KERNEL_FRAMES);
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

static enum lb_stack_end unwind_user(const struct lb_resolver *resolver,
				     const struct lb_process *process,
				     const struct lb_sample *sample, struct lb_chain chain,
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

/* What sets a memo's keys apart that are made of the same addresses. */
enum recalled {
	WHOLE_SAMPLE = 1,
	USER_FRAME,
	USER_CALLERS,
};

/* All that the names of a process's addresses depend on. A JIT's go by its id. */
static uint64_t key_of_code(struct lb_stack_memo *memo, const struct lb_process *process)
{
	return lb_memo_key(lb_mappings_serial(process->code, &memo->serials),
			   (uint32_t)process->pid);
}

static inline uint64_t key_of_chain(uint64_t key, struct lb_chain chain)
{
	size_t i = chain.length % 2;

	if (i)
		key = lb_hash_u64(key ^ lb_chain_at(chain, 0));
	/* Two addresses a multiplication. Nobody can make a factor 0 without knowing the seed. */
	for (; i < chain.length; i += 2) {
		__uint128_t product = (__uint128_t)(key ^ lb_chain_at(chain, i)) *
				      (lb_hash_seed ^ lb_chain_at(chain, i + 1));

		key = (uint64_t)(product >> 64) ^ (uint64_t)product;
	}
	return lb_hash_u64(key ^ chain.length);
}

/* Its `detail` says whether the address is in any mapping. */
static struct lb_memo_slot recall_user_frame(struct lb_resolver *resolver, struct lb_thread *thread,
					     uint64_t code, uint64_t address)
{
	uint64_t key = lb_memo_key(code + USER_FRAME, address);
	const struct lb_memo_slot *known = lb_memo_get(resolver->memo, key);

	if (known)
		return *known;

	lb_id frame = lb_user_frame(resolver, thread, address);

	return lb_memo_put(resolver->memo, key, frame,
			   lb_get_frame(resolver->catalog, frame)->module != 0);
}

static lb_id add_user_frames(struct lb_resolver *resolver, struct lb_thread *thread,
			     struct lb_user_frames user)
{
	struct lb_stack_memo *memo = resolver->memo;
	uint64_t code = memo ? key_of_code(memo, thread->process) : 0, key = code;
	lb_id stack = 0;

	for (size_t i = user.count; i-- > 0;) {
		uint64_t address = user.addresses[i];
		const struct lb_memo_slot *known =
			memo ? lb_memo_get(memo, key = lb_memo_key(key, address)) : NULL;

		if (known) {
			stack = known->id;
			continue;
		}

		lb_id frame = memo ? recall_user_frame(resolver, thread, code, address).id
				   : lb_user_frame(resolver, thread, address);

		stack = lb_add_stack(resolver->catalog, (struct lb_stack){stack, frame});
		if (memo)
			lb_memo_put(memo, key, stack, 0);
	}
	return stack;
}

static lb_id add_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			    const struct lb_sample *sample, struct lb_chain chain,
			    struct lb_event *event)
{
	uint64_t addresses[LB_MAX_STACK_DEPTH - MAX_KERNEL_FRAMES];
	struct lb_user_frames user = {addresses, LB_COUNT(addresses)};

	event->at[LB_COL_STACK_END] = unwind_user(resolver, thread->process, sample, chain, &user);
	lb_jits_see_stack(&resolver->jits, thread, sample->time, addresses, user.count);
	return add_user_frames(resolver, thread, user);
}

/* Whether the stack follows from the addresses alone. */
static bool has_only_a_chain(const struct lb_sample *sample)
{
	return !sample->register_abi && !sample->stack_size;
}

/* The innermost address seldom recurs, and its callers mostly do. */
static lb_id recall_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			       const struct lb_sample *sample, struct lb_chain chain,
			       struct lb_event *event)
{
	struct lb_stack_memo *memo = resolver->memo;

	/* On arm64 the innermost frame's rule has a say too. */
	if (!has_only_a_chain(sample) || !chain.length || resolver->arch == LB_ARCH_ARM64)
		return add_user_stack(resolver, thread, sample, chain, event);

	uint64_t code = key_of_code(memo, thread->process);
	uint64_t key = key_of_chain(lb_hash_u64(code + USER_CALLERS), lb_chain_after(chain, 1));
	struct lb_memo_slot leaf = recall_user_frame(resolver, thread, code, lb_chain_at(chain, 0));
	const struct lb_memo_slot *callers = lb_memo_get(memo, key);

	if (!leaf.detail)
		return add_user_stack(resolver, thread, sample, chain, event);
	if (callers) {
		event->at[LB_COL_STACK_END] = callers->detail;
		return lb_add_stack(resolver->catalog, (struct lb_stack){callers->id, leaf.id});
	}

	lb_id stack = add_user_stack(resolver, thread, sample, chain, event);

	lb_memo_put(memo, key, lb_get_stack(resolver->catalog, stack)->caller,
		    event->at[LB_COL_STACK_END]);
	return stack;
}

/* Puts the kernel's frames on top of `stack`, but for the `skipped` innermost. */
static lb_id add_kernel_frames(struct lb_catalog *catalog, lb_id stack,
			       const struct kernel_stack *kernel, size_t skipped)
{
	for (size_t i = kernel->count; i > skipped; i--)
		stack = lb_add_stack(catalog, (struct lb_stack){stack, kernel->frames[i - 1]});
	return stack;
}

static lb_id recall_kernel_frames(struct lb_resolver *resolver, lb_id user, struct lb_chain chain)
{
	if (!chain.length)
		return user;

	struct lb_stack_memo *memo = resolver->memo;
	struct lb_kernel_frame leaf =
		lb_kernel_frame(&resolver->kernel, resolver->catalog, lb_chain_at(chain, 0));
	uint64_t context =
		lb_memo_key(memo->kernel_serial, (uint64_t)user << 1 | leaf.enters_kernel);
	uint64_t key = key_of_chain(context, lb_chain_after(chain, 1));
	const struct lb_memo_slot *known = lb_memo_get(memo, key);
	lb_id callers = known ? known->id : 0;

	if (!known) {
		struct kernel_stack kernel;

		name_kernel_frames(resolver, chain, &kernel);
		callers = add_kernel_frames(resolver->catalog, user, &kernel, 1);
		lb_memo_put(memo, key, callers, 0);
	}
	return lb_add_stack(resolver->catalog, (struct lb_stack){callers, leaf.id});
}

__attribute__((noinline)) static void recall_parts(struct lb_resolver *resolver,
						   struct lb_thread *thread,
						   const struct lb_sample *sample,
						   struct lb_event *event)
{
	struct lb_chain kernel, user;

	lb_chain_split(sample, &kernel, &user);
	event->at[LB_COL_STACK] = recall_kernel_frames(
		resolver, recall_user_stack(resolver, thread, sample, user, event), kernel);
}

static void recall_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			 const struct lb_sample *sample, struct lb_event *event)
{
	struct lb_stack_memo *memo = resolver->memo;

	if (!has_only_a_chain(sample)) {
		recall_parts(resolver, thread, sample, event);
		return;
	}

	uint64_t context =
		memo->kernel_serial << 17 | sample->misc << 1 | thread->process->complete;
	uint64_t key = key_of_chain(
		lb_memo_key(lb_memo_key(key_of_code(memo, thread->process) + WHOLE_SAMPLE, context),
			    sample->ip),
		(struct lb_chain){sample->chain, sample->chain_length});
	const struct lb_memo_slot *known = lb_memo_get(memo, key);

	if (known) {
		event->at[LB_COL_STACK] = known->id;
		event->at[LB_COL_STACK_END] = known->detail;
		return;
	}
	recall_parts(resolver, thread, sample, event);
	lb_memo_put(memo, key, event->at[LB_COL_STACK], event->at[LB_COL_STACK_END]);
}

__attribute__((noinline)) static void work_out_stack(struct lb_resolver *resolver,
						     struct lb_thread *thread,
						     const struct lb_sample *sample,
						     struct lb_event *event)
{
	struct lb_chain kernel_chain, user_chain;
	struct kernel_stack kernel;
	lb_id user = 0;

	lb_chain_split(sample, &kernel_chain, &user_chain);
	name_kernel_frames(resolver, kernel_chain, &kernel);
	if (inside_exec(thread->process, sample, &kernel, resolver->catalog))
		event->at[LB_COL_STACK_END] = LB_END_NO_USER_STACK;
	else
		user = add_user_stack(resolver, thread, sample, user_chain, event);
	event->at[LB_COL_STACK] = add_kernel_frames(resolver->catalog, user, &kernel, 0);
}

void lb_resolve_stack(struct lb_resolver *resolver, struct lb_thread *thread,
		      const struct lb_sample *sample, struct lb_event *event)
{
	if (resolver->memo && !thread->process->exec_time)
		recall_stack(resolver, thread, sample, event);
	else
		work_out_stack(resolver, thread, sample, event);
}
