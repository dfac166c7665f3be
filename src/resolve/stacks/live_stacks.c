#include "resolve/stacks/live_stacks.h"

#include "resolve/stacks/frames.h"

#define SLOTS 16384

/* Direct-mapped: what it forgets, the catalog still has. */
struct lb_known_callers {
	uint64_t mapping_serials;
	struct slot {
		uint64_t key;
		lb_id stack;
	} slots[SLOTS];
};

struct lb_known_callers *lb_known_callers_new(void)
{
	return calloc(1, sizeof(struct lb_known_callers));
}

static void remember(struct lb_resolver *resolver, uint64_t key, lb_id stack)
{
	resolver->callers->slots[key % SLOTS] = (struct slot){key, stack};
}

/*
 * Sets keys[i] to stand for the chain from `i` outward. Gives the least `i` for which a stack is
 * known, and that stack; else the chain's length. The innermost address seldom recurs.
 */
static size_t find_callers(const struct lb_resolver *resolver, uint64_t context,
			   struct lb_chain chain, uint64_t *keys, lb_id *stack)
{
	uint64_t key = lb_hash_pair(resolver->catalog->generation, context);

	for (size_t i = chain.length; i-- > 1;)
		keys[i] = key = lb_hash_pair(key, lb_chain_at(chain, i));
	for (size_t i = 1; i < chain.length; i++) {
		const struct slot *slot = &resolver->callers->slots[keys[i] % SLOTS];

		if (slot->key == keys[i]) {
			*stack = slot->stack;
			return i;
		}
	}
	return chain.length;
}

lb_id lb_live_user_stack(struct lb_resolver *resolver, struct lb_thread *thread,
			 struct lb_chain user)
{
	uint64_t code =
		lb_mappings_serial(thread->process->code, &resolver->callers->mapping_serials);
	uint64_t keys[LB_MAX_STACK_DEPTH], fleeting = resolver->fleeting_frames;
	lb_id stack = 0;

	for (size_t i = find_callers(resolver, code << 1, user, keys, &stack); i-- > 0;) {
		lb_id frame = lb_user_frame(resolver, thread, lb_chain_at(user, i));

		stack = lb_add_stack(resolver->catalog, (struct lb_stack){stack, frame});
		if (i && resolver->fleeting_frames == fleeting)
			remember(resolver, keys[i], stack);
	}
	return stack;
}

/* A frame says whether the next address is a return address, so a key's stack leaves it out. */
lb_id lb_live_kernel_stack(struct lb_resolver *resolver, lb_id user, struct lb_chain kernel)
{
	struct lb_kernel_frame frames[LB_MAX_STACK_DEPTH];
	uint64_t keys[LB_MAX_STACK_DEPTH];
	lb_id stack = user;
	size_t known = find_callers(resolver, (uint64_t)user << 1 | 1, kernel, keys, &stack);
	size_t count = LB_MIN(known + 1, kernel.length);
	bool lasting = true;

	for (size_t i = 0; i < count; i++) {
		bool is_return_address = i && !frames[i - 1].enters_kernel;

		frames[i] = lb_kernel_frame(&resolver->kernel, resolver->catalog,
					    lb_chain_at(kernel, i) - is_return_address);
	}
	for (size_t i = count; i-- > 0;) {
		lasting &= frames[i].is_lasting;
		if (i && lasting)
			remember(resolver, keys[i], stack);
		stack = lb_add_stack(resolver->catalog, (struct lb_stack){stack, frames[i].id});
	}
	return stack;
}
