/* CRuby 3.1 to 3.4: recognises it, names what walker.h has found, and unwinds through YJIT. */
#include <stdio.h>

#include "languages/ruby/versions.h"
#include "languages/ruby/walker.h"
#include "languages/walk/merge.h"

#define LOOP "rb_vm_exec"
/* Below its return address YJIT saves three registers, and with --yjit-perf two more words. */
#define JIT_SAVED 24
#define JIT_SAVED_WITH_FRAME_POINTER 40

#define JIT_KEY 1	   /* in the cache */
#define VM_STACK_REACH 128 /* from the stack pointer to the first flags in it */

struct state {
	struct lb_vm_symbol text, loop, cold_loop;
	bool is_in_jit; /* the innermost frame of the stack that is being merged */
};

static enum lb_vm_status prepare(struct lb_vm *vm)
{
	return lb_ruby_find_layout(vm, vm->binary_state);
}

/* It reads nothing, so it serves a process that has not begun to run, or has already ended. */
static enum lb_vm_status attach(struct lb_vm *vm)
{
	*(struct state *)vm->state = (struct state){
		lb_vm_symbol(vm, ".text"), lb_vm_symbol(vm, LOOP), lb_vm_symbol(vm, LOOP ".cold*")};
	vm->bpf_entry_size = sizeof(struct lb_ruby_layout);
	memcpy(vm->bpf_entry, vm->binary_state, vm->bpf_entry_size);
	return LB_VM_READY;
}

/* YJIT */

/* Whether that is just after a call through a register, in the interpreter. */
static bool returns_from_jit(struct lb_vm *vm, uint64_t address)
{
	const struct state *state = vm->state;

	if (!lb_vm_symbol_holds(state->text, address))
		return false;
	if (lb_vm_recall(vm, address))
		return true;
	if ((lb_memory_u16(vm->memory, address - 2) & 0xf8ff) != 0xd0ff)
		return false;
	lb_vm_remember(vm, address, NULL, NULL, NULL, 0);
	return true;
}

/* Compiled methods jump to each other, so all that one entry runs share its machine frame. */
static enum lb_vm_step step(struct lb_vm *vm, struct lb_vm_stack *stack,
			    struct lb_registers *registers, bool interrupted)
{
	const struct lb_machine_frame *frame = &stack->frames[stack->count - 1];
	uint64_t slot = frame->sp + JIT_SAVED, caller, frame_pointer;

	if (!frame->is_anonymous || !frame->sp || !lb_vm_stack_peek(stack, slot, &caller))
		return LB_VM_NOT_MINE;
	if (!returns_from_jit(vm, caller)) {
		slot = frame->sp + JIT_SAVED_WITH_FRAME_POINTER;
		if (!lb_vm_stack_peek(stack, slot, &caller) || !returns_from_jit(vm, caller) ||
		    !lb_vm_stack_peek(stack, slot - 8, &frame_pointer))
			return LB_VM_NOT_MINE;
		lb_register_set(registers, LB_X86_BP, frame_pointer);
	}
	lb_vm_add_frame(stack, stack->count - 1,
			lb_vm_recall(vm, JIT_KEY)
				?: lb_vm_remember(vm, JIT_KEY, "YJIT", "[ruby]", NULL, 0),
			0, LB_VM_REPLACES | LB_VM_PLUMBING);
	registers->known &= LB_REGISTER_BIT(LB_X86_BP);
	registers->pc = caller;
	lb_register_set(registers, LB_X86_SP, slot + 8);
	return LB_VM_STEPPED;
}

/* Frames */

/* A stripped 3.3 has no symbol for it. The runs then go among the interpreter's outer frames. */
static bool is_loop(const struct lb_vm *vm, uint64_t address)
{
	const struct state *state = vm->state;

	return !state->loop.size || lb_vm_symbol_holds(state->loop, address) ||
	       lb_vm_symbol_holds(state->cold_loop, address);
}

static struct lb_vm_code *define(struct lb_vm *vm, uint64_t identity,
				 const struct lb_walk_parts *parts)
{
	char texts[LB_RUBY_CLASS + 1][RUBY_MAX_TEXT + 1] = {0}, function[2 * sizeof(*texts)];
	const char *label = texts[LB_RUBY_LABEL], *class = texts[LB_RUBY_CLASS];

	if (parts->count <= LB_RUBY_PATH || parts->count > LB_COUNT(texts))
		return NULL;
	for (size_t i = 0; i < parts->count; i++) {
		size_t size = parts->at[i].header.size;

		if (size > RUBY_MAX_TEXT || memchr(parts->at[i].bytes, 0, size))
			return NULL;
		memcpy(texts[i], parts->at[i].bytes, size);
	}
	/* A class inside an anonymous one has an address in its name. */
	if (*class && *class != '#') {
		snprintf(function, sizeof(function), "%s%c%s", class,
			 parts->at[LB_RUBY_CLASS].header.form == '.' ? '.' : '#', label);
		label = function;
	}
	return lb_vm_remember(vm, identity, label, texts[LB_RUBY_PATH], NULL, 0);
}

/* Compiled code stores its pc only before a call that could show it. */
static uint32_t line_of(struct lb_vm *vm, struct lb_vm_code *code,
			const struct lb_walk_frame *frame)
{
	const struct state *state = vm->state;

	return frame->position & LB_RUBY_IS_INNERMOST && state->is_in_jit
		       ? 0
		       : frame->position & LB_RUBY_LINE_MASK;
}

static bool is_in_jit(const struct state *state, const struct lb_vm_stack *stack)
{
	for (size_t i = 0;
	     i < stack->count && !lb_vm_symbol_holds(state->loop, stack->frames[i].address); i++)
		if (stack->frames[i].is_anonymous)
			return true;
	return false;
}

/* An early YJIT publishes a frame before it fills it in, when that is some earlier callee's. */
static void doubt_innermost_frame(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	const struct lb_ruby_layout *layout = vm->binary_state;
	struct {
		struct lb_walk_header header;
		struct lb_walk_frame frame;
	} start;

	/* Code that has no rule may be the JIT's, in a mapping whose record was lost. */
	if (layout->minor >= 3 || stack->is_still || stack->bpf_size < sizeof(start) ||
	    !stack->count || stack->frames[0].has_rule || stack->frames[0].is_in_runtime)
		return;
	memcpy(&start, stack->bpf, sizeof(start));
	if (!(start.frame.position & LB_RUBY_IS_INNERMOST))
		return;

	void *copy = lb_vm_scratch(vm, stack->bpf_size);

	if (!copy) {
		stack->bpf_size = 0;
		return;
	}
	start.frame.code = 0;
	start.frame.flags |= LB_WALK_UNREAD;
	stack->bpf = memcpy(copy, stack->bpf, stack->bpf_size);
	memcpy(copy, &start, sizeof(start));
}

/*
 * The VM's stack lies just above a fiber's first frame, which has no caller. Up to 3.2 it is also
 * inside a thread's: no copy reaches past its 1 MiB, and only the C library's start is there.
 */
static bool ends_at_vm_stack(const struct lb_vm_stack *stack)
{
	const struct lb_machine_frame *last =
		stack->count ? &stack->frames[stack->count - 1] : NULL;
	uint64_t word;

	if ((stack->end != LB_END_STACK_COPY && stack->end != LB_END_BAD_FRAME) || !last ||
	    !last->is_in_runtime)
		return false;
	for (size_t i = 0; i < VM_STACK_REACH && lb_vm_stack_peek(stack, last->sp + i, &word);
	     i += 8)
		if ((word & (RUBY_MAGIC_MASK | ~0ULL << 32)) == RUBY_MAGIC_DUMMY)
			return true;
	return false;
}

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	static const struct lb_walker walker = {ruby_step, ruby_describe, define,
						line_of,   is_loop,	  .counts_loops = true};
	struct state *state = vm->state;

	if (ends_at_vm_stack(stack))
		stack->end = LB_END_ROOT;
	doubt_innermost_frame(vm, stack);
	state->is_in_jit = is_in_jit(state, stack);
	lb_walk_merge(vm, stack, &walker, LB_LANGUAGE_RUBY);
}

const struct lb_vm_reader lb_ruby_reader = {
	.name = "Ruby",
	.language = LB_LANGUAGE_RUBY,
	.markers = (const char *const[]){"ruby_version", NULL},
	.symbols =
		(const char *const[]){LB_RUBY_VERSION_SYMBOLS, LOOP, LOOP ".cold*", ".text", NULL},
	.binary_state_size = sizeof(struct lb_ruby_layout),
	.state_size = sizeof(struct state),
	.needs_bpf = true,
	.prepare = prepare,
	.attach = attach,
	.step = step,
	.merge = merge,
};
