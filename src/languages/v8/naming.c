#include "languages/v8/naming.h"

#include "base/clock.h"
#include "languages/v8/heap.h"
#include "languages/v8/instructions.h"

#define WARY_TIME (60 * LB_SECOND)

static bool reuses_addresses(const struct lb_vm *vm)
{
	uint64_t time = ((const struct lb_v8_process *)vm->state)->reuse_time;

	return time && vm->now < time + WARY_TIME;
}

/* The scripts of one thread's isolate, which numbers them in the order that it makes them. */
struct script_ages {
	uint32_t old;  /* this one and all before it are older than any sample to come */
	uint32_t seen; /* and so will this be, from `seen_time` on */
	uint64_t seen_time;
};

static struct script_ages *ages_of(const struct lb_v8_frame *frame)
{
	uint32_t tid = frame->stack->tid;
	struct script_ages *ages = lb_v8_recall(frame->vm, LB_V8_KEY_ISOLATE, tid);

	return ages ?: lb_v8_remember(frame->vm, LB_V8_KEY_ISOLATE, tid, NULL, sizeof(*ages));
}

/* False if the script, which has just been read, may have been made after the sample. */
static bool is_old_enough(const struct lb_v8_frame *frame, uint32_t script)
{
	struct script_ages *ages = ages_of(frame);

	if (!ages)
		return false;
	if (frame->stack->time > ages->seen_time)
		ages->old = LB_MAX(ages->old, ages->seen);
	ages->old = LB_MAX(ages->old, frame->witness.script);
	if (script > ages->seen && (ages->seen <= ages->old || ages->seen_time >= frame->vm->now)) {
		ages->seen = script;
		ages->seen_time = lb_vm_clock(frame->vm);
	}
	return script <= ages->old || frame->stack->is_still || !reuses_addresses(frame->vm);
}

static bool add(const struct lb_v8_frame *frame, struct lb_vm_code *function, uint32_t line,
		unsigned flags)
{
	if (function && !line)
		line = ((const struct lb_v8_function *)function->data)->first_line;
	return lb_vm_add_frame(frame->stack, frame->stack->count - 1, function, function ? line : 0,
			       flags);
}

void lb_v8_add_witnessed(const struct lb_v8_frame *frame)
{
	struct lb_vm_code *function = lb_v8_function(frame->vm, frame->witness);

	if (frame->witness.script && !function)
		lb_v8_note_reuse(frame->vm);
	add(frame, function, 0, LB_VM_REPLACES);
}

static bool was_there(const struct lb_v8_frame *frame, const struct lb_v8_code *code)
{
	if (!code->is_unchecked)
		return code->since <= frame->stack->time;
	return frame->closure && frame->closure == code->closure && !reuses_addresses(frame->vm);
}

bool lb_v8_is_doubtful(const struct lb_v8_frame *frame, const struct lb_v8_code *code)
{
	return reuses_addresses(frame->vm) && !was_there(frame, code);
}

static void confirm(const struct lb_v8_frame *frame, struct lb_v8_code *code)
{
	struct script_ages *ages = frame->witness.shared ? NULL : ages_of(frame);

	if (ages)
		ages->old = LB_MAX(ages->old, code->function.script);
	code->since = LB_MIN(code->since, frame->stack->time);
	code->closure = frame->closure ?: code->closure;
}

static struct lb_v8_function_id find_owner(const struct lb_v8_frame *frame)
{
	struct lb_vm *vm = frame->vm;
	struct lb_v8_function_id id = lb_v8_identify_closure(vm, frame->closure);

	if (lb_v8_owns_bytecode(vm, id, frame->bytecode))
		return id;
	id = lb_v8_identify_vector(vm, lb_v8_is_object(frame->offset) ? frame->offset : 0);
	if (!id.shared)
		id = lb_v8_identify_vector(vm, frame->vector);
	return lb_v8_owns_bytecode(vm, id, frame->bytecode) ? id : (struct lb_v8_function_id){0};
}

static struct lb_v8_code *bytecode_of(const struct lb_v8_frame *frame)
{
	struct lb_vm *vm = frame->vm;

	if (frame->witness.shared)
		return frame->witness.script
			       ? lb_v8_find_bytecode(vm, frame->bytecode, frame->witness)
			       : NULL;

	struct lb_v8_function_id owner = find_owner(frame);
	struct lb_v8_code *code = lb_v8_find_bytecode(vm, frame->bytecode, owner);

	if (owner.script)
		return is_old_enough(frame, owner.script) ? code : NULL;
	if (lb_v8_is_object(frame->bytecode) &&
	    lb_v8_type(vm, frame->bytecode) != lb_v8_layout(vm)->type.bytecode &&
	    lb_v8_type(vm, frame->bytecode) != LB_V8_NO_TYPE)
		lb_v8_note_reuse(vm);
	/* A dead function goes on pointing at its bytecode's address, whatever is put there. */
	return code && !reuses_addresses(vm) && was_there(frame, code) ? code : NULL;
}

void lb_v8_add_unoptimized(const struct lb_v8_frame *frame, uint32_t offset)
{
	struct lb_v8_code *code = bytecode_of(frame);
	struct lb_vm_code *function = code ? lb_v8_function(frame->vm, code->function) : NULL;

	if (!function) {
		lb_v8_add_witnessed(frame);
		return;
	}
	confirm(frame, code);
	add(frame, function, offset == UINT32_MAX ? 0 : lb_v8_position_at(code, offset).line,
	    LB_VM_REPLACES);
}

static bool returns_into_old_script(const struct lb_v8_frame *frame, const struct lb_v8_code *code)
{
	const struct script_ages *ages = ages_of(frame);

	return frame->closure && frame->return_address && !reuses_addresses(frame->vm) && ages &&
	       code->function.script <= ages->old &&
	       lb_v8_follows_call(frame->vm, frame->return_address);
}

static bool ran_optimized(const struct lb_v8_frame *frame, const struct lb_v8_code *code)
{
	if (frame->witness.shared)
		return lb_v8_same_function(frame->witness, code->function);

	bool is_old = is_old_enough(frame, code->function.script);

	return was_there(frame, code) ||
	       (is_old && lb_v8_same_function(lb_v8_identify_closure(frame->vm, frame->closure),
					      code->function)) ||
	       returns_into_old_script(frame, code);
}

/* NULL for a function that may have taken the place of the one that was inlined. */
static struct lb_vm_code *inlined_function(const struct lb_v8_frame *frame, struct lb_v8_code *code,
					   struct lb_v8_function_id callee)
{
	if (callee.script > code->function.script && !is_old_enough(frame, callee.script))
		return NULL;

	struct lb_vm_code *function = lb_v8_function(frame->vm, callee);

	code->is_partial |= !function;
	return function;
}

static bool add_optimized(const struct lb_v8_frame *frame, struct lb_v8_code *code, uint32_t offset)
{
	struct lb_v8_position position = lb_v8_position_at(code, offset);
	struct lb_vm_code *function = lb_v8_function(frame->vm, code->function);

	code->is_partial |= !function;
	if (!function || !ran_optimized(frame, code))
		return false;
	confirm(frame, code);
	while (position.inlining < code->inlining_count) {
		const struct lb_v8_inlining *call = &code->inlinings[position.inlining];

		add(frame, inlined_function(frame, code, call->callee), position.line,
		    LB_VM_INLINED);
		position.line = call->line;
		position.inlining = call->caller;
	}
	add(frame, function, position.line, LB_VM_REPLACES);
	return true;
}

void lb_v8_add_compiled(const struct lb_v8_frame *frame, struct lb_v8_code *code, uint64_t address)
{
	uint32_t offset = code ? address - code->start : 0;

	if (code && code->kind == LB_V8_BASELINE && code->bytecode == frame->bytecode)
		lb_v8_add_unoptimized(frame, lb_v8_position_at(code, offset).line);
	else if (!code || code->kind != LB_V8_OPTIMIZED || !add_optimized(frame, code, offset))
		lb_v8_add_witnessed(frame);
}

void lb_v8_add_regexp(const struct lb_v8_frame *frame)
{
	struct lb_vm *vm = frame->vm;
	uint64_t key = lb_v8_key(LB_V8_KEY_REGEXP, 0);

	add(frame,
	    lb_vm_recall(vm, key)
		    ?: lb_vm_remember(vm, key, "(regular expression)", "[regexp]", NULL,
				      sizeof(struct lb_v8_function)),
	    0, LB_VM_REPLACES);
}
