/* The other side of vm.h: for those who run a reader, on a live process or on an image. */
#pragma once

#include "languages/code_cache.h"
#include "languages/symbols.h"

/* What the processes of one binary share. Set `symbols` and zero the rest. */
struct lb_vm_binary {
	const struct lb_vm_symbols *symbols;
	void *state;
	bool is_prepared;
	char version[sizeof((struct lb_vm){0}.version)];
};

/* Set the public part's pid, arch, memory and bias, the binary and the cache. Zero the rest. */
struct lb_vm_instance {
	struct lb_vm vm;
	struct lb_vm_binary *binary;
	struct lb_code_cache cache;
	struct lb_scratch *scratch;
	size_t scratch_size;
	bool is_replayed; /* so its clock stands at `now` */
};

enum lb_vm_status lb_vm_attach(struct lb_vm_instance *instance);
void lb_vm_observe(struct lb_vm_instance *instance);
void lb_vm_instance_release(struct lb_vm_instance *instance);

struct lb_added_frame {
	struct lb_vm_code *code;
	uint32_t line;
	uint16_t index;
	uint16_t flags; /* enum lb_vm_frame_flag */
};

/* One sample. Set `stack`, `instance` and find_own_tid(), then begin it. */
struct lb_vm_walk {
	struct lb_vm_stack stack;
	struct lb_vm_instance *instance;
	pid_t (*find_own_tid)(struct lb_vm_walk *walk);
	bool is_full;
	size_t added_count;
	struct lb_added_frame added[LB_MAX_STACK_DEPTH];
};

void lb_vm_walk_begin(struct lb_vm_walk *walk);
/* A step that does not lead up the stack ends it, so no reader can make the unwinder loop. */
enum lb_vm_step lb_vm_walk_step(struct lb_vm_walk *walk, struct lb_registers *registers,
				bool interrupted);
/* Afterwards the added frames are in their order in the stack. */
void lb_vm_walk_merge(struct lb_vm_walk *walk);
