#include "languages/hotspot/x86_frames.h"

#include "languages/hotspot/methods.h"
#include "languages/hotspot/sites.h"

enum {
	AX = 0,
	BX = 3,
	R13 = 13
}; /* as DWARF numbers them */

/* Words below an interpreted frame's rbp. 8 has no mirror, so the last two are one less there. */
enum {
	SENDER_SP = 1,
	LAST_SP = 2,
	METHOD = 3,
	POOL_CACHE = 6,
	BYTECODE_POINTER = 8
};

#define CHECKED_CALLERS 2
/* The most that a stub keeps on the stack, or that a method's locals and operands take. */
#define MAX_SMALL_FRAME (4 * LB_KIB)
#define MAX_SEARCHED_FRAME 512
#define MAX_INTERPRETED_FRAME (64 * LB_KIB)

/* In stack->notes: the next frame's pc is that of a poll, and no return address. */
#define AT_POLL 0

struct frame {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp; /* 0 where it is unknown */
};

struct walk {
	struct lb_vm *vm;
	const struct lb_jvm *jvm;
	struct lb_vm_stack *stack;
	const struct lb_registers *registers;
	bool interrupted;
	bool left_copy;
	size_t index; /* of the machine frame */
	struct frame frame;
	struct frame caller; /* the result */
};

static uint64_t peek(struct walk *walk, uint64_t address)
{
	uint64_t value;

	if (lb_vm_stack_peek(walk->stack, address, &value))
		return value;
	walk->left_copy |=
		address - walk->stack->copy_start < walk->stack->copy_size + MAX_INTERPRETED_FRAME;
	return 0;
}

static bool is_past_copy(const struct walk *walk, uint64_t address)
{
	return address + 8 > walk->stack->copy_start + walk->stack->copy_size;
}

static uint64_t register_value(const struct walk *walk, unsigned number)
{
	return lb_register_known(walk->registers, number) ? walk->registers->values[number] : 0;
}

static bool in_interpreter(const struct walk *walk, uint64_t pc)
{
	return pc >= walk->jvm->interpreter_start && pc < walk->jvm->interpreter_end;
}

static bool is_above(uint64_t address, uint64_t base, uint64_t limit)
{
	return address - base <= limit && address % 8 == 0;
}

static uint64_t slot_address(const struct walk *walk, uint64_t fp, unsigned slot)
{
	return fp - 8 * (slot - (slot >= POOL_CACHE && lb_jvm_layout(walk->vm)->version == 8));
}

static uint64_t slot_of(struct walk *walk, uint64_t fp, unsigned slot)
{
	return peek(walk, slot_address(walk, fp, slot));
}

static struct frame caller_at(struct walk *walk, uint64_t return_address, uint64_t fp)
{
	return (struct frame){peek(walk, return_address), return_address + 8, fp};
}

static struct frame caller_by_record(struct walk *walk, uint64_t record)
{
	return caller_at(walk, record + 8, peek(walk, record));
}

static struct frame caller_by_shape(struct walk *walk, struct frame frame,
				    struct lb_jvm_frame_shape shape)
{
	uint64_t slot = frame.sp + shape.return_address;

	return caller_at(walk, slot, shape.has_saved_fp ? peek(walk, slot - 8) : frame.fp);
}

/* Its sp is where the caller had it, before the callee's locals were put on top. */
static struct frame caller_of_interpreted(struct walk *walk, uint64_t fp)
{
	return (struct frame){peek(walk, fp + 8), slot_of(walk, fp, SENDER_SP), peek(walk, fp)};
}

static bool has_interpreted_frame(struct walk *walk, struct frame frame)
{
	if (!is_above(slot_address(walk, frame.fp, BYTECODE_POINTER), frame.sp,
		      MAX_INTERPRETED_FRAME))
		return false;

	struct frame caller = caller_of_interpreted(walk, frame.fp);

	/* A method handle's linkers drop some arguments after the caller's sp has been noted. */
	return is_above(caller.sp, frame.fp - 16, MAX_INTERPRETED_FRAME) &&
	       lb_jvm_heap_at(walk->jvm, caller.pc);
}

/* A frame that is to be deoptimized returns to a handler, and keeps its true pc in a slot. */
static bool locate(struct walk *walk, struct frame frame, bool interrupted,
		   struct lb_jvm_location *at)
{
	if (!lb_jvm_locate(walk->vm, frame.pc, interrupted, at))
		return false;

	const struct lb_jvm_blob *blob = at->blob;

	if (blob->kind != LB_JVM_COMPILED ||
	    (frame.pc != blob->deopt_handlers[0] && frame.pc != blob->deopt_handlers[1]))
		return true;
	return lb_jvm_locate(walk->vm, peek(walk, frame.sp + blob->original_pc_offset), false,
			     at) &&
	       at->blob->start == blob->start;
}

/* Whether this can be a frame that has made a call. */
static bool is_caller(struct walk *walk, struct frame frame)
{
	struct lb_jvm_location at;

	for (unsigned i = 0; i < CHECKED_CALLERS; i++) {
		if (frame.pc == walk->jvm->call_stub_return)
			return is_above(frame.fp, frame.sp, MAX_SMALL_FRAME);
		if (in_interpreter(walk, frame.pc))
			return is_above(frame.fp, frame.sp, MAX_SMALL_FRAME) &&
			       (is_past_copy(walk, frame.fp + 8) ||
				has_interpreted_frame(walk, frame));
		if (!locate(walk, frame, false, &at))
			/* Code that cannot be dated neither proves nor refutes the frames before.
			 */
			return i && lb_jvm_heap_at(walk->jvm, frame.pc);
		if (at.blob->kind != LB_JVM_COMPILED)
			return at.site->kind != LB_JVM_NO_CALL || at.blob->kind == LB_JVM_ROUTINES;
		if (at.site->kind == LB_JVM_NO_CALL ||
		    (at.site->kind == LB_JVM_JAVA_CALL && frame.sp % 16))
			return false;
		if (is_past_copy(walk, frame.sp + at.site->shape.return_address))
			return true;
		frame = caller_by_shape(walk, frame, at.site->shape);
	}
	return true;
}

static bool try_caller(struct walk *walk, struct frame caller)
{
	walk->caller = caller;
	return caller.sp >= walk->frame.sp && is_caller(walk, caller);
}

/* False unless they agree. An interpreted caller is found by its rbp, whatever its sp. */
static bool take_only_caller(struct walk *walk, const struct frame *callers, size_t count)
{
	struct frame found = {0};

	for (const struct frame *each = callers; each < callers + count; each++) {
		if (!is_above(each->sp, walk->frame.sp, MAX_INTERPRETED_FRAME) ||
		    !is_caller(walk, *each))
			continue;
		if (!found.pc)
			found = *each;
		else if (in_interpreter(walk, found.pc) && in_interpreter(walk, each->pc)
				 ? found.fp != each->fp
				 : found.pc != each->pc || found.sp != each->sp)
			return false;
	}
	walk->caller = found;
	return found.pc;
}

/* For a frame whose layout is certain. */
static bool take_caller(struct walk *walk, struct frame caller)
{
	walk->caller = caller;
	return caller.pc && caller.sp > walk->frame.sp;
}

static void add_frame(struct walk *walk, struct lb_vm_code *code, uint32_t line, unsigned flags)
{
	lb_vm_add_frame(walk->stack, walk->index, code, line, LB_VM_REPLACES | flags);
}

static void add_glue(struct walk *walk, uint64_t address, const char *name)
{
	uint64_t key = lb_jvm_key(LB_JVM_GLUE_KEY, address);

	add_frame(walk,
		  lb_vm_recall(walk->vm, key)
			  ?: lb_vm_remember(walk->vm, key, name, LB_JVM_GLUE, NULL, 0),
		  0, LB_VM_PLUMBING);
}

/* The interpreter */

/* Gives where in the method's bytecode the frame is, or false if the frame is not that method's. */
static bool find_position(struct walk *walk, const struct lb_vm_code *code, uint64_t *position)
{
	const struct lb_jvm_method *method = code ? code->data : NULL;
	uint64_t saved = slot_of(walk, walk->frame.fp, BYTECODE_POINTER);

	if (!method || slot_of(walk, walk->frame.fp, POOL_CACHE) != method->pool_cache)
		return false;
	*position = register_value(walk, R13) - method->bytecode;
	if (*position >= method->bytecode_size)
		/* 8 turns the pointer into an index during a collection. A native method has none.
		 */
		*position = saved <= UINT16_MAX ? saved : saved - method->bytecode;
	return *position <= method->bytecode_size;
}

static void name_interpreted(struct walk *walk)
{
	uint64_t address = slot_of(walk, walk->frame.fp, METHOD), position;
	struct lb_vm_code *code = lb_jvm_method(walk->vm, address);

	if (code && !find_position(walk, code, &position))
		code = lb_jvm_read_method(walk->vm, address);
	if (find_position(walk, code, &position) &&
	    ((const struct lb_jvm_method *)code->data)->lifetime.since <= walk->jvm->sample_time &&
	    lb_jvm_method_lasted(walk->vm, code))
		add_frame(walk, code, lb_jvm_line(walk->vm, code, position), 0);
	else
		add_frame(walk, NULL, 0, 0);
}

/*
 * On the way into or out of an interpreted method. The return address is on top of the stack, or in
 * a register while locals are pushed or dropped, and the caller's sp is in r13 on the way in and in
 * rbx on the way out. At other times those two point into metaspace.
 */
static bool leave_transition(struct walk *walk)
{
	struct frame frame = walk->frame;
	uint64_t top = peek(walk, frame.sp), r13 = register_value(walk, R13);
	uint64_t rbx = register_value(walk, BX);
	const struct frame callers[] = {
		{top, r13, frame.fp},
		{register_value(walk, AX), r13, frame.fp},
		{peek(walk, frame.sp + 8), r13, top},
		{top, rbx, frame.fp},
		{r13, rbx, frame.fp},
	};

	return take_only_caller(walk, callers, LB_COUNT(callers));
}

/* From the entry's `mov rbp, rsp` until its last fixed word is pushed. */
static bool leave_half_built(struct walk *walk)
{
	struct frame frame = walk->frame, caller;

	if (frame.fp < frame.sp || slot_address(walk, frame.fp, BYTECODE_POINTER) >= frame.sp)
		return false;
	caller = caller_of_interpreted(walk, frame.fp);
	if (frame.fp == frame.sp)
		caller.sp = register_value(walk, R13);
	return try_caller(walk, caller);
}

/* Whether the frame at rbp is calling a method, and nothing lies between it and the stack's top. */
static bool is_at_call(struct walk *walk)
{
	uint64_t last_sp = slot_of(walk, walk->frame.fp, LAST_SP);

	if ((int64_t)last_sp < 0) /* from 22 it counts words from rbp */
		last_sp = walk->frame.fp + 8 * last_sp;
	/* The smallest compiled frame, and a return address, would take more. */
	return last_sp + 8 - walk->frame.sp <= 24;
}

static bool leave_interpreter(struct walk *walk)
{
	struct frame frame = walk->frame;
	bool has_frame = has_interpreted_frame(walk, frame);

	/* A frame has a last sp only while it calls. Then rbp may be that of some caller. */
	if (walk->interrupted && (!has_frame || slot_of(walk, frame.fp, LAST_SP))) {
		if (leave_half_built(walk) || leave_transition(walk)) {
			add_glue(walk, walk->jvm->interpreter_start, "Interpreter");
			return true;
		}
		has_frame = has_frame && is_at_call(walk);
	}
	if (!has_frame) {
		add_frame(walk, NULL, 0, 0);
		return false;
	}
	name_interpreted(walk);
	return take_caller(walk, caller_of_interpreted(walk, frame.fp));
}

/* Stubs */

static bool calls_into(struct walk *walk, struct frame caller, const struct lb_jvm_blob *blob)
{
	struct lb_jvm_location at;

	return !in_interpreter(walk, caller.pc) && locate(walk, caller, false, &at) &&
	       at.site->target >= blob->code && at.site->target < blob->code_end;
}

/* Most stubs make a frame record, some make none, and some make one and then use rbp for data. */
static bool search_for_caller(struct walk *walk, const struct lb_jvm_blob *blob)
{
	struct frame frame = walk->frame, on_top = caller_at(walk, frame.sp, frame.fp),
		     by_record = {0};

	if (is_above(frame.fp, frame.sp, MAX_SMALL_FRAME))
		by_record = caller_by_record(walk, frame.fp);
	if (walk->interrupted && calls_into(walk, on_top, blob) && try_caller(walk, on_top))
		return true;
	if (calls_into(walk, by_record, blob) && try_caller(walk, by_record))
		return true;
	for (uint64_t at = frame.sp; at < frame.sp + MAX_SEARCHED_FRAME && at != frame.fp + 16;
	     at += 8) {
		struct frame caller = caller_by_record(walk, at);

		/* With no record, rbp is still the caller's. */
		if (calls_into(walk, caller, blob) &&
		    (try_caller(walk, caller) ||
		     try_caller(walk, (struct frame){caller.pc, caller.sp, frame.fp})))
			return true;
	}
	if (walk->interrupted &&
	    (try_caller(walk, on_top) || (peek(walk, frame.sp) == frame.fp &&
					  try_caller(walk, caller_by_record(walk, frame.sp)))))
		return true;
	/* An interpreted frame at rbp is some caller's, and no record of this stub's. */
	return by_record.pc && !has_interpreted_frame(walk, frame) && try_caller(walk, by_record);
}

static bool leave_by_size(struct walk *walk, const struct lb_jvm_blob *blob)
{
	struct frame caller = caller_by_shape(walk, walk->frame, lb_jvm_whole_frame(blob));

	if (blob->frame_size < 16 || (walk->interrupted && walk->frame.fp != caller.sp - 16))
		return false;
	return blob->kind == LB_JVM_SAFEPOINT_STUB ? take_caller(walk, caller)
						   : try_caller(walk, caller);
}

/* From C into Java. Its frame has a record, and leads back to code with unwind rules. */
static bool leave_call_stub(struct walk *walk)
{
	struct frame frame = walk->frame;

	return is_above(frame.fp, frame.sp, MAX_INTERPRETED_FRAME) &&
	       take_caller(walk, caller_by_record(walk, frame.fp)) &&
	       !lb_jvm_heap_at(walk->jvm, walk->caller.pc) && (int64_t)walk->caller.pc > 0;
}

/* It makes room for arguments under the return address. r13 may also be left from an earlier call.
 */
static bool leave_adapter(struct walk *walk)
{
	struct frame frame = walk->frame;
	uint64_t r13 = register_value(walk, R13), rax = register_value(walk, AX);
	const struct frame callers[] = {
		caller_at(walk, frame.sp, frame.fp),
		{peek(walk, frame.sp), r13, frame.fp},
		{rax, r13, frame.fp},
		{rax, frame.sp, frame.fp},
	};

	/* While the JVM patches the call, r13 keeps the adapter's own sp. */
	if (!walk->interrupted)
		return try_caller(walk, caller_at(walk, r13, frame.fp));
	return take_only_caller(walk, callers, LB_COUNT(callers));
}

static bool leave_stub(struct walk *walk, const struct lb_jvm_location *at)
{
	const struct lb_jvm_blob *blob = at->blob;

	switch (blob->kind) {
	case LB_JVM_DISPATCHER:
		return try_caller(walk, caller_at(walk, walk->frame.sp, walk->frame.fp));
	case LB_JVM_ADAPTER:
		return leave_adapter(walk);
	case LB_JVM_SAFEPOINT_STUB:
		walk->stack->notes[AT_POLL] = true;
		return leave_by_size(walk, blob);
	case LB_JVM_DEOPTIMIZER: /* the interpreted frames that it makes are blank at first */
		return !walk->interrupted && leave_by_size(walk, blob) &&
		       !in_interpreter(walk, walk->caller.pc);
	default:
		return leave_by_size(walk, blob) || search_for_caller(walk, blob) ||
		       (blob->kind != LB_JVM_NATIVE_WRAPPER &&
			!has_interpreted_frame(walk, walk->frame) && leave_call_stub(walk));
	}
}

/* Compiled code */

static void name_compiled(struct walk *walk, const struct lb_jvm_site *site)
{
	/* What it had inlined at this call is missing. */
	if (site->kind == LB_JVM_UNREAD && site->scope_count && !walk->interrupted)
		add_frame(walk, NULL, 0, LB_VM_INLINED);
	for (size_t i = 0; i < site->scope_count; i++) {
		struct lb_vm_code *code = lb_jvm_scope_method(walk->vm, &site->scopes[i]);

		add_frame(walk, code, code ? site->scopes[i].line : 0,
			  i + 1 < site->scope_count ? LB_VM_INLINED : 0);
	}
	if (!site->scope_count)
		add_frame(walk, NULL, 0, 0);
}

/* Without its code, a frame may be whole, or be in any step of a prologue or an epilogue. */
static bool leave_unread(struct walk *walk, const struct lb_jvm_blob *blob)
{
	struct frame frame = walk->frame;
	const struct frame callers[] = {caller_at(walk, frame.sp, frame.fp),
					caller_by_record(walk, frame.sp),
					caller_by_shape(walk, frame, lb_jvm_whole_frame(blob))};

	return take_only_caller(walk, callers, LB_COUNT(callers));
}

static bool leave_compiled(struct walk *walk, const struct lb_jvm_location *at)
{
	const struct lb_jvm_site *site = at->site;
	struct frame frame = walk->frame, caller = caller_by_shape(walk, frame, site->shape);

	if (!walk->interrupted && site->kind == LB_JVM_NO_CALL) {
		add_frame(walk, NULL, 0, 0);
		return false;
	}
	/* A call to the interpreter goes through a stub at the end of the caller's own code. */
	if (walk->interrupted && frame.pc >= at->blob->stubs && !site->shape.return_address)
		add_glue(walk, 0, "static call stub");
	else
		name_compiled(walk, site);
	if (site->kind == LB_JVM_JAVA_CALL)
		return take_caller(walk, caller);
	if (site->kind == LB_JVM_UNREAD && walk->interrupted)
		return leave_unread(walk, at->blob);
	return try_caller(walk, caller);
}

/* For any frame that is in a blob. */
static void name_located(struct walk *walk, const struct lb_jvm_location *at)
{
	if (at->blob->kind <= LB_JVM_NATIVE_WRAPPER)
		name_compiled(walk, at->site);
	else if (at->blob->kind == LB_JVM_ROUTINES)
		add_frame(walk, lb_jvm_routine(walk->vm, at->entry, walk->frame.pc), 0, 0);
	else
		add_frame(walk, at->entry, 0, LB_VM_PLUMBING);
}

static bool leave(struct walk *walk)
{
	struct lb_jvm_location at;

	if (in_interpreter(walk, walk->frame.pc))
		return leave_interpreter(walk);
	if (walk->frame.pc == walk->jvm->call_stub_return) {
		add_glue(walk, walk->frame.pc, "call_stub");
		return leave_call_stub(walk);
	}
	/* A virtual thread's frames return to a stub, which no call precedes, where the rest of
	 * them are still in the heap. */
	if (!locate(walk, walk->frame, walk->interrupted, &at) ||
	    (!walk->interrupted && at.blob->kind == LB_JVM_ROUTINES &&
	     at.site->kind == LB_JVM_NO_CALL)) {
		add_frame(walk, NULL, 0, 0);
		return false;
	}
	if (at.blob->kind == LB_JVM_COMPILED)
		return leave_compiled(walk, &at);
	name_located(walk, &at);
	return leave_stub(walk, &at);
}

/* libjvm.so's assembly, which copies memory and spins, has neither unwind rules nor frames. */
static enum lb_vm_step leave_assembly(struct lb_vm *vm, struct lb_vm_stack *stack,
				      struct lb_registers *registers)
{
	uint64_t sp = registers->values[LB_X86_SP], pc, target;

	if (!lb_vm_stack_peek(stack, sp, &pc) || !lb_jvm_call_before(vm, pc, &target))
		return LB_VM_NOT_MINE;
	registers->pc = pc;
	lb_register_set(registers, LB_X86_SP, sp + 8);
	return LB_VM_STEPPED;
}

enum lb_vm_step lb_jvm_step(struct lb_vm *vm, struct lb_vm_stack *stack,
			    struct lb_registers *registers, bool interrupted)
{
	const struct lb_machine_frame *frame = &stack->frames[stack->count - 1];

	if (interrupted && frame->is_in_runtime && !frame->has_rule)
		return leave_assembly(vm, stack, registers);
	if (!lb_jvm_heap_at(vm->state, registers->pc))
		return LB_VM_NOT_MINE;

	struct walk walk = {vm,
			    vm->state,
			    stack,
			    registers,
			    interrupted || stack->notes[AT_POLL],
			    .index = stack->count - 1};

	stack->notes[AT_POLL] = false;
	walk.frame = (struct frame){registers->pc, register_value(&walk, LB_X86_SP),
				    register_value(&walk, LB_X86_BP)};
	if (!leave(&walk)) {
		stack->end = walk.left_copy ? LB_END_STACK_COPY : LB_END_NO_UNWIND_INFO;
		return LB_VM_ENDED;
	}
	registers->pc = walk.caller.pc;
	registers->known = 0;
	lb_register_set(registers, LB_X86_SP, walk.caller.sp);
	if (walk.caller.fp)
		lb_register_set(registers, LB_X86_BP, walk.caller.fp);
	return LB_VM_STEPPED;
}

void lb_jvm_name_chain(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		uint64_t pc = stack->frames[i].address + !!i;
		struct walk walk = {vm, vm->state, stack, .interrupted = !i, .index = i, {pc}};
		struct lb_jvm_location at;

		if (!lb_jvm_heap_at(walk.jvm, pc))
			continue;
		if (pc == walk.jvm->call_stub_return)
			add_glue(&walk, pc, "call_stub");
		/* Only its frame says which method the interpreter runs. */
		else if (in_interpreter(&walk, pc) || !lb_jvm_locate(vm, pc, !i, &at) ||
			 (i && at.site->kind == LB_JVM_NO_CALL))
			add_frame(&walk, NULL, 0, 0);
		else
			name_located(&walk, &at);
	}
}
