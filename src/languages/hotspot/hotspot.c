/*
 * Java's frames in HotSpot, 8 to 25.
 *
 * They are all on the thread's own stack, between native ones, so a sample's copy has them and no
 * BPF walker is needed. The native unwinder hands over at each address in the code cache, and gets
 * the stack back at the stub by which C calls Java. Names are read from the process afterwards;
 * reuse.h says when they can be believed.
 */
#include "languages/hotspot/activity.h"
#include "languages/hotspot/blobs.h"
#include "languages/hotspot/counters.h"
#include "languages/hotspot/threads.h"
#include "languages/hotspot/x86_frames.h"

#define DESCRIBES_ALL_CODE "DebugNonSafepoints"
#define PREFIX(role, prefix) prefix "*",

static enum lb_vm_status prepare(struct lb_vm *vm)
{
	struct lb_jvm_binary *binary = vm->binary_state;

	lb_jvm_find_functions(vm, binary);
	return lb_jvm_read_layout(vm, &binary->layout);
}

static void observe(struct lb_vm *vm)
{
	struct lb_jvm *jvm = vm->state;

	if (jvm->batch == vm->batch + 1)
		return;
	lb_jvm_update_epochs(vm);
	lb_jvm_update_pauses(vm);
	jvm->batch = vm->batch + 1;
}

static enum lb_vm_status attach(struct lb_vm *vm)
{
	struct lb_jvm *jvm = vm->state;

	/* By its second thread, the interpreter has its final size and the counters exist. */
	if (lb_jvm_get_static(vm, LB_JVM_THREAD_COUNT) < 2 || !lb_jvm_read_heaps(vm, jvm))
		return LB_VM_NOT_YET;

	uint64_t interpreter = lb_jvm_get_static(vm, LB_JVM_INTERPRETER);
	uint64_t flag = lb_vm_symbol(vm, DESCRIBES_ALL_CODE).address;
	struct lb_jvm_monitor_path path;

	jvm->interpreter_start = lb_jvm_get(vm, interpreter, LB_JVM_QUEUE_START);
	jvm->interpreter_end =
		jvm->interpreter_start + lb_jvm_get(vm, interpreter, LB_JVM_QUEUE_SIZE);
	jvm->call_stub_return = lb_jvm_get_static(vm, LB_JVM_CALL_STUB_RETURN);
	jvm->shared_start = lb_jvm_get_static(vm, LB_JVM_SHARED_START);
	jvm->shared_end = lb_jvm_get_static(vm, LB_JVM_SHARED_END);
	jvm->describes_all_code = flag && lb_memory_u8(vm->memory, flag);
	lb_jvm_find_counters(vm, &jvm->counters);
	if (lb_jvm_find_monitor_path(vm, &path)) {
		memcpy(vm->bpf_entry, &path, sizeof(path));
		vm->bpf_entry_size = sizeof(path);
	}
	observe(vm);
	return jvm->interpreter_start && jvm->call_stub_return && !jvm->code.is_unreadable
		       ? LB_VM_READY
		       : LB_VM_NOT_YET;
}

static void begin_sample(struct lb_vm *vm, const struct lb_vm_stack *stack)
{
	struct lb_jvm *jvm = vm->state;

	observe(vm);
	/* The stack of a thread that is asleep keeps all that it refers to in place. */
	jvm->sample_time = stack->is_still ? UINT64_MAX : stack->time;
}

static enum lb_vm_step step(struct lb_vm *vm, struct lb_vm_stack *stack,
			    struct lb_registers *registers, bool interrupted)
{
	begin_sample(vm, stack);
	return lb_jvm_step(vm, stack, registers, interrupted);
}

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	begin_sample(vm, stack);
	if (stack->count && !stack->frames[0].sp)
		lb_jvm_name_chain(vm, stack);
	lb_jvm_find_activity(vm, stack);
}

const struct lb_vm_reader lb_hotspot_reader = {
	.name = "HotSpot",
	.language = LB_LANGUAGE_JAVA,
	.markers = (const char *const[]){"gHotSpotVMStructs", NULL},
	.symbols = (const char *const[]){"gHotSpotVM*", DESCRIBES_ALL_CODE, LB_JVM_STUB_LIST,
					 LB_JVM_SWEEPS, LB_JVM_SWEPT_METHODS, LB_JVM_MARKING_CYCLES,
					 LB_JVM_COMPILE_ID, LB_JVM_FUNCTIONS(PREFIX) NULL},
	.binary_state_size = sizeof(struct lb_jvm_binary),
	.state_size = sizeof(struct lb_jvm),
	.has_stale_perf_map = true,
	.prepare = prepare,
	.attach = attach,
	.observe = observe,
	.step = step,
	.merge = merge,
};
