#include "languages/v8/frames.h"

#include "languages/v8/heap.h"
#include "languages/v8/instructions.h"
#include "languages/v8/naming.h"
#include "languages/v8/witnesses.h"

#define FRAME_TYPES 64
#define BASELINE_ENTRY_SIZE 26

enum {
	FRAME_BYTECODE = -32,
	FRAME_OFFSET = -40,
	FRAME_VECTOR = -48
};
enum {
	CLOSURE_REGISTER = 5,
	OFFSET_REGISTER = 9,
	BYTECODE_REGISTER = 12
}; /* rdi, r9, r12 */
/* A handler keeps the interpreter's offset in a register, and saves it only before a call. */
enum {
	NOTE_OFFSET,
	NOTE_OFFSET_FRAME
};

struct step {
	struct lb_v8_frame frame; /* the one that rbp points to */
	struct lb_registers *registers;
	bool interrupted;
	uint64_t address, sp, fp;
	bool is_javascript; /* its code may still be a builtin, such as Array.prototype.map */
	unsigned type;	    /* of V8's other frames: a stub's, an entry, an exit; else 0 */
};

static uint64_t peek(const struct lb_vm_stack *stack, uint64_t address)
{
	uint64_t word;

	return lb_vm_stack_peek(stack, address, &word) ? word : 0;
}

static uint64_t value_of(const struct lb_registers *registers, unsigned number)
{
	return lb_register_known(registers, number) ? registers->values[number] : 0;
}

static void look_at_frame(struct step *step)
{
	struct lb_v8_frame *frame = &step->frame;
	const struct lb_vm_stack *stack = frame->stack;
	uint64_t fp = step->fp, context = peek(stack, fp + LB_V8_FRAME_CONTEXT);

	frame->closure = peek(stack, fp + LB_V8_FRAME_CLOSURE);
	step->type = context % 2 == 0 && context / 2 < FRAME_TYPES ? context / 2 : 0;
	step->is_javascript = lb_v8_is_object(context) && lb_v8_is_object(frame->closure);
	if (!step->is_javascript) {
		frame->closure = 0;
		return;
	}
	frame->witness = lb_v8_witness(frame->vm, frame->stack, fp);
	frame->bytecode = peek(stack, fp + FRAME_BYTECODE);
	frame->offset = peek(stack, fp + FRAME_OFFSET);
	frame->vector = peek(stack, fp + FRAME_VECTOR);
}

static struct lb_v8_code *find_code(const struct lb_v8_frame *frame, uint64_t address,
				    bool is_likely)
{
	return lb_v8_find_code(
		frame->vm, address,
		&(struct lb_v8_expectation){frame->witness, frame->bytecode, is_likely});
}

static enum lb_vm_step return_to(const struct step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
	if (!pc)
		return LB_VM_NOT_MINE;
	step->registers->pc = pc;
	step->registers->known = 0;
	lb_register_set(step->registers, LB_X86_SP, sp);
	lb_register_set(step->registers, LB_X86_BP, fp);
	return LB_VM_STEPPED;
}

/* Past the copy, the native unwinder may go on along the kernel's chain. */
static enum lb_vm_step leave_frame(const struct step *step)
{
	const struct lb_vm_stack *stack = step->frame.stack;

	if (step->fp < step->sp || step->fp % 8)
		return LB_VM_NOT_MINE;
	return return_to(step, peek(stack, step->fp + 8), step->fp + 16, peek(stack, step->fp));
}

/* The interpreter counts from the pointer to the bytecode's object. */
static void add_interpreted(const struct step *step)
{
	const struct lb_v8_frame *frame = &step->frame;
	const uint64_t *notes = frame->stack->notes;
	uint64_t offset = (uint32_t)frame->offset ? 0 : frame->offset >> 32;
	uint32_t first = lb_v8_layout(frame->vm)->at.bytecode_data - 1;

	if (notes[NOTE_OFFSET_FRAME] == step->fp)
		offset = notes[NOTE_OFFSET];
	lb_v8_add_unoptimized(frame, offset < first || offset >> 31 ? UINT32_MAX : offset - first);
}

/* Builtins */

/*
 * A builtin's own frame can hold an old return address in a slot that it has yet to fill. So the
 * word on top of the stack counts only if it leads into the function whose frame rbp points to.
 */
static bool returns_into_frame(const struct step *step, struct lb_v8_function_id function,
			       uint64_t address)
{
	const struct lb_v8_frame *frame = &step->frame;
	struct lb_vm *vm = frame->vm;

	if (address < 64 * LB_KIB || address >> 47 ||
	    address - frame->stack->copy_start < frame->stack->copy_size)
		return false;

	uint64_t failures = lb_memory_failures(vm->memory);
	bool is_interpreted = lb_v8_returns_to_interpreter(vm, address);
	const struct lb_v8_code *code = NULL;

	if (is_interpreted && value_of(step->registers, BYTECODE_REGISTER) == frame->bytecode)
		return true;
	/* Where memory cannot be read, only remembered code is found. */
	if (!is_interpreted &&
	    (lb_v8_follows_call(vm, address) || lb_memory_failures(vm->memory) != failures))
		code = find_code(frame, address - 1, false);
	if (is_interpreted ||
	    (code && code->kind == LB_V8_BASELINE && code->bytecode == frame->bytecode)) {
		if (!frame->witness.shared && lb_v8_owns_bytecode(vm, function, frame->bytecode))
			return true;
		code = lb_v8_find_bytecode(vm, frame->bytecode, frame->witness);
	}
	return code && (lb_v8_same_function(code->function, function) ||
			(!frame->witness.shared && code->closure == frame->closure));
}

static enum lb_vm_step leave_innermost_builtin(const struct step *step)
{
	const struct lb_v8_frame *frame = &step->frame;
	struct lb_vm_stack *stack = frame->stack;
	struct lb_v8_function_id function =
		frame->witness.shared ? frame->witness
				      : lb_v8_identify_closure(frame->vm, frame->closure);
	bool is_interpreting =
		frame->bytecode && value_of(step->registers, BYTECODE_REGISTER) == frame->bytecode;
	/* It may be about to make a frame. */
	uint64_t slot = step->sp + (peek(stack, step->sp) == step->fp ? 8 : 0);

	if (function.shared && !function.script)
		return leave_frame(step);
	if (is_interpreting) {
		stack->notes[NOTE_OFFSET] = value_of(step->registers, OFFSET_REGISTER);
		stack->notes[NOTE_OFFSET_FRAME] = step->fp;
	}
	if (slot < step->fp && returns_into_frame(step, function, peek(stack, slot)))
		return return_to(step, peek(stack, slot), slot + 8, step->fp);

	/* It is setting up the function's frame or a call's arguments, and counts as the function.
	 */
	if (is_interpreting)
		add_interpreted(step);
	else
		lb_v8_add_witnessed(frame);
	return leave_frame(step);
}

static enum lb_vm_step leave_builtin(const struct step *step)
{
	bool is_new_frame = step->interrupted && step->fp - step->sp < 16;

	if (!step->is_javascript)
		return step->type || is_new_frame ? leave_frame(step) : LB_VM_NOT_MINE;
	if (step->interrupted)
		return leave_innermost_builtin(step);
	if (lb_v8_returns_to_interpreter(step->frame.vm, step->registers->pc))
		add_interpreted(step);
	else if (step->frame.witness.script)
		lb_v8_add_witnessed(&step->frame);
	return leave_frame(step);
}

/* Compiled code */

/* Its callers pass it its closure in a register, which it may since have used for other things. */
static struct lb_v8_frame frame_to_be(const struct step *step, const struct lb_v8_code *code)
{
	return (struct lb_v8_frame){
		.vm = step->frame.vm,
		.stack = step->frame.stack,
		.closure = value_of(step->registers, CLOSURE_REGISTER),
		.bytecode = code->bytecode,
	};
}

static enum lb_vm_step leave_without_frame(const struct step *step, struct lb_v8_return at)
{
	uint64_t slot = step->sp + at.number;

	if (at.place == LB_V8_ON_STACK)
		return return_to(step, peek(step->frame.stack, slot), slot + 8, step->fp);
	/* The arguments are half dropped, but no frame of V8's needs its stack pointer. */
	return return_to(step, value_of(step->registers, at.number), step->sp + 8, step->fp);
}

static struct lb_v8_return find_return(const struct step *step, const struct lb_v8_code *code)
{
	if (lb_v8_is_doubtful(&step->frame, code))
		return (struct lb_v8_return){LB_V8_IN_FRAME};
	if (code->kind == LB_V8_OPTIMIZED)
		return lb_v8_find_return(step->frame.vm, code, step->address);

	/* Baseline code calls a builtin to make its frame, and jumps to one to take it down. */
	bool is_entering = step->address - code->start < BASELINE_ENTRY_SIZE &&
			   code->bytecode != step->frame.bytecode;

	return (struct lb_v8_return){is_entering ? LB_V8_ON_STACK : LB_V8_IN_FRAME};
}

static enum lb_vm_step leave_innermost_code(const struct step *step, struct lb_v8_code *code)
{
	struct lb_v8_frame frame = step->frame;
	struct lb_v8_return at = find_return(step, code);

	if (at.place != LB_V8_IN_FRAME || step->fp - step->sp < 16)
		frame = frame_to_be(step, code);
	lb_v8_add_compiled(&frame, code, step->address);
	return at.place == LB_V8_IN_FRAME ? leave_frame(step) : leave_without_frame(step, at);
}

static bool is_regexp(const struct step *step, const struct lb_v8_code *code)
{
	if (step->type && step->type == lb_v8_layout(step->frame.vm)->regexp_frame)
		return true;
	return code && code->kind == LB_V8_REGEXP && !step->frame.witness.shared &&
	       !lb_v8_is_doubtful(&step->frame, code);
}

static enum lb_vm_step leave_code(const struct step *step)
{
	const struct lb_v8_frame *frame = &step->frame;
	struct lb_v8_code *code = find_code(frame, step->address, step->is_javascript);
	bool is_function = code && (code->kind == LB_V8_BASELINE || code->kind == LB_V8_OPTIMIZED);

	if (code && code->kind == LB_V8_STUB) /* a copy of the interpreter, for profilers */
		return leave_builtin(step);
	if (is_function && step->interrupted)
		return leave_innermost_code(step, code);
	if (is_regexp(step, code))
		lb_v8_add_regexp(frame);
	else if (step->is_javascript || (is_function && !step->type))
		lb_v8_add_compiled(frame, code, step->address);
	return leave_frame(step);
}

enum lb_vm_step lb_v8_step(struct lb_vm *vm, struct lb_vm_stack *stack,
			   struct lb_registers *registers, bool interrupted)
{
	const struct lb_machine_frame *machine = &stack->frames[stack->count - 1];

	if (!machine->is_anonymous && (!machine->is_in_runtime || machine->has_rule))
		return LB_VM_NOT_MINE;

	struct step step = {
		.frame = {.vm = vm,
			  .stack = stack,
			  .return_address = interrupted ? 0 : registers->pc},
		.registers = registers,
		.interrupted = interrupted,
		.address = machine->address,
		.sp = value_of(registers, LB_X86_SP),
		.fp = value_of(registers, LB_X86_BP),
	};

	look_at_frame(&step);
	return machine->is_anonymous ? leave_code(&step) : leave_builtin(&step);
}
