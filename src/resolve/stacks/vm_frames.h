/* One sample of a process that runs a virtual machine: unwinding it with the reader's help. */
#pragma once

#include "binary/unwind/unwind.h"
#include "languages/language.h"
#include "resolve/stacks/vms.h"

/* What the runtime was doing to the thread. */
struct lb_vm_activity {
	enum lb_activity kind;
	pid_t holder; /* as the process says: it may be no thread of its own */
	uint64_t lock;
};

struct lb_vm_sample {
	struct lb_vms *vms;
	struct lb_vm_process *process;
	const struct lb_sample *sample;
	const struct lb_mappings *code;
	struct lb_catalog *catalog;
	struct lb_vm_activity activity; /* the result */
};

/* As lb_unwind(), after LB_VM_WALK. `user` gets up to `capacity` frames, machine and added. */
enum lb_stack_end lb_unwind_with_vm(struct lb_vm_sample *sample, const struct lb_user_state *state,
				    struct lb_code_finder *finder, struct lb_raw_stack *user,
				    size_t capacity);

/* Sets the event's columns for what the runtime did, where its stream has them. */
void lb_put_activity(struct lb_catalog *catalog, struct lb_tasks *tasks,
		     const struct lb_sample *sample, const struct lb_vm_activity *activity,
		     struct lb_event *event);
