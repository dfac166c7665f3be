/* JavaScript in V8, as Node.js builds it. frames.h and naming.h have the method. */
#include "languages/v8/code.h"
#include "languages/v8/frames.h"
#include "languages/v8/layout.h"
#include "languages/v8/witnesses.h"

#define MARKER "v8dbg_off_fp_function"
#define INTERNAL(name) "_ZN2v88internal" name "E*"
/* Where a thread enters the collector. Each release has some of them. */
#define COLLECTORS                                                                                 \
	INTERNAL("4Heap14CollectGarbage"), INTERNAL("18IncrementalMarking4Step"),                  \
		INTERNAL("17ConcurrentMarking3Run"), INTERNAL("17ConcurrentMarking8RunMajor"),     \
		INTERNAL("18ScavengerCollector7JobTask3Run"), INTERNAL("17PageEvacuationJob3Run"), \
		INTERNAL("19PointersUpdatingJob3Run"), INTERNAL("7Sweeper10SweeperJob3Run"),       \
		INTERNAL("7Sweeper15MajorSweeperJob3Run"),                                         \
		INTERNAL("7Sweeper15MinorSweeperJob3Run")

static enum lb_vm_status attach(struct lb_vm *vm)
{
	static const char *const collectors[] = {COLLECTORS};
	const struct lb_v8_names *names = &lb_v8_layout(vm)->at.names;
	struct lb_v8_process *process = vm->state;

	_Static_assert(LB_COUNT(collectors) <= LB_COUNT(process->collectors), "too many");
	for (size_t i = 0; i < LB_COUNT(collectors); i++) {
		struct lb_vm_symbol symbol = lb_vm_symbol(vm, collectors[i]);

		process->collectors[i].start = symbol.address;
		process->collectors[i].size = symbol.size;
	}
	memcpy(vm->bpf_entry, names, sizeof(*names));
	vm->bpf_entry_size = sizeof(*names);
	return LB_VM_READY;
}

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	const struct lb_v8_process *process = vm->state;

	lb_v8_finish_witnesses(vm, stack);
	for (const struct lb_machine_frame *frame = stack->frames;
	     frame < stack->frames + stack->count; frame++)
		for (size_t i = 0; frame->has_rule && i < LB_COUNT(process->collectors); i++)
			if (frame->address - process->collectors[i].start <
			    process->collectors[i].size)
				stack->activity = LB_ACTIVITY_GC;
}

const struct lb_vm_reader lb_v8_reader = {
	.name = "V8",
	.language = LB_LANGUAGE_JAVASCRIPT,
	.markers = (const char *const[]){MARKER, NULL},
	.symbols = (const char *const[]){MARKER, LB_V8_LAYOUT_SYMBOLS, COLLECTORS, NULL},
	.binary_state_size = sizeof(struct lb_v8_layout),
	.state_size = sizeof(struct lb_v8_process),
	.prepare = lb_v8_read_layout,
	.attach = attach,
	.step = lb_v8_step,
	.merge = merge,
};
