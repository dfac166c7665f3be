/*
 * What the reader of a language's virtual machine is given, and what it fills in. It is a folder
 * with one `struct lb_vm_reader`, and a row in readers.c.
 *
 * A reader is straight-line code that runs alone: it needs no locks, and reads memory as it goes.
 * The price is one rule. A READ MAY NEVER RETURN, since the thread that it blocks is abandoned. So
 * across a read, own nothing through a local variable (use lb_vm_scratch(), not malloc()), and
 * leave nothing half written in a state or a cache entry. If prepare() or attach() does not end
 * with LB_VM_READY, its state is zeroed. States hold no pointers to be freed.
 *
 * A reader depends on nothing but what is here, so that a saved image replays it exactly.
 */
#pragma once

#include <sys/types.h>

#include "binary/arch.h"
#include "languages/memory.h"
#include "model/event.h"
#include "model/language.h"

#define LB_VM_MAX_NAME 1024 /* a longer name or path is cut */
#define LB_VM_MAX_BPF_ENTRY 256

/* One process that runs a virtual machine. */
struct lb_vm {
	pid_t pid; /* on the host */
	enum lb_arch arch;
	struct lb_memory *memory;
	uint64_t bias; /* an address in the runtime's binary, less its link-time address */
	/* Shared by one container's processes of this binary, so it holds no run-time address. */
	void *binary_state;
	void *state;
	/* Grows with each batch of samples. What was checked in this batch needs no new check. */
	uint64_t batch;
	uint64_t now; /* when the batch began, on the samples' clock */

	/* prepare() or attach() sets it as soon as it is known, as in "3.11.2". */
	char version[32];
	/* attach() may fill this in: the process's entry in the table of the BPF walkers. */
	size_t bpf_entry_size;
	uint64_t bpf_entry[LB_VM_MAX_BPF_ENTRY / sizeof(uint64_t)];
};

/* A symbol or section of the runtime's binary that the reader has listed. */
struct lb_vm_symbol {
	const char *name; /* not demangled */
	uint64_t address; /* in this process; for a thread-local, its offset in the TLS segment */
	uint64_t size;
};

static inline bool lb_vm_symbol_holds(struct lb_vm_symbol symbol, uint64_t address)
{
	return address - symbol.address < symbol.size;
}

/* All zeroes if there is none. A name that ends in '*' gives the first that has that prefix. */
struct lb_vm_symbol lb_vm_symbol(const struct lb_vm *vm, const char *name);
/* All of them, in order of name; zeroes past the last. */
struct lb_vm_symbol lb_vm_symbol_at(const struct lb_vm *vm, size_t index);

/* The samples' clock at this instant, where `now` is only a lower bound for a read. */
uint64_t lb_vm_clock(const struct lb_vm *vm);

/* Zeroed memory that lasts until the reader's function returns. NULL past 16 MiB in all. */
void *lb_vm_scratch(struct lb_vm *vm, size_t size);
/* A scratch copy of the process's bytes, or NULL. */
void *lb_vm_copy(struct lb_vm *vm, uint64_t address, size_t size);

/*
 * What a reader remembers of a function, or of anything else: a process's cache has these by key.
 * It lasts after the process has died, until its last sample is named. Entries are evicted only
 * between walks, so a pointer is good for a whole walk, even once its key has been replaced.
 */
struct lb_vm_code {
	const char *function; /* "" for an entry that is no function */
	const char *file;
	size_t size;
	void *data; /* the reader's, to change in place; aligned to 8 */
};

struct lb_vm_code *lb_vm_recall(struct lb_vm *vm, uint64_t key);
/*
 * Copies all, and replaces what had that key. The names are UTF-8, or NULL; `data` is NULL for
 * zeroes. Gives NULL without room, and that loss has been reported.
 */
struct lb_vm_code *lb_vm_remember(struct lb_vm *vm, uint64_t key, const char *function,
				  const char *file, const void *data, size_t size);
void lb_vm_forget(struct lb_vm *vm, uint64_t key);

/* A frame that the processor knows of. */
struct lb_machine_frame {
	uint64_t address;   /* for a caller, the return address less one */
	uint64_t sp;	    /* it owns the stack from here up to the next one's; 0 where unknown */
	bool is_anonymous;  /* no file backs its code */
	bool is_in_runtime; /* its code is in the runtime's binary */
	bool has_rule;	    /* its binary's tables say how to unwind it */
	bool is_shared;	    /* it is anonymous, in memory that forked processes share */
};

/* The user part of one sample. */
struct lb_vm_stack {
	pid_t tid; /* on the host; see lb_vm_own_tid() */
	uint64_t time;
	bool is_wait;
	/*
	 * An ongoing wait: the thread is asleep now, so what it keeps on the heap can be read. The
	 * result is dropped if it turns out to have run. Otherwise the thread has long moved on.
	 */
	bool is_still;

	struct lb_registers registers; /* as sampled; a wait may have few */
	uint64_t copy_start;	       /* the address of the first byte of the stack's copy */
	const uint8_t *copy;
	size_t copy_size;
	const void *bpf; /* what a BPF walker wrote at the instant; not aligned */
	size_t bpf_size;

	/* The innermost first. During step(), the last is the current one. */
	const struct lb_machine_frame *frames;
	size_t count;

	/* From here on the reader may write. */
	enum lb_stack_end end; /* in merge(), why unwinding ended */
	enum lb_activity activity;
	uint64_t lock;	    /* with LB_ACTIVITY_MONITOR, its address */
	pid_t holder;	    /* of the GIL or monitor, as a tid on the host */
	pid_t own_holder;   /* or as the process itself knows that thread */
	uint64_t notes[16]; /* zeroes at first; for one step() to tell the next, or merge() */
};

static inline bool lb_vm_stack_peek(const struct lb_vm_stack *stack, uint64_t address,
				    uint64_t *value)
{
	uint64_t offset = address - stack->copy_start;

	if (offset >= stack->copy_size || stack->copy_size - offset < sizeof(*value))
		return false;
	memcpy(value, stack->copy + offset, sizeof(*value));
	return true;
}

/* The sampled thread's id in its own pid namespace, or 0. It costs a read of /proc. */
pid_t lb_vm_own_tid(struct lb_vm_stack *stack);
/* The machine frame whose part of the stack holds `address`; `count` if there is none. */
size_t lb_vm_frame_holding(const struct lb_vm_stack *stack, uint64_t address);

enum lb_vm_frame_flag {
	LB_VM_INLINED = 1,  /* into the frame that is added next */
	LB_VM_REPLACES = 2, /* the machine frame is this one's own, so it is not shown as well */
	LB_VM_PLUMBING = 4, /* a stub of the runtime's, to be folded away like its C frames */
};

/*
 * Adds a frame as a callee of frames[index], or outside all of them where `index` is `count`. For
 * one index, add the innermost first. A NULL `code` is a frame whose name is not certain, and reads
 * as "[python]". `line` is 0 where unknown. False once the stack is full.
 */
bool lb_vm_add_frame(struct lb_vm_stack *stack, size_t index, struct lb_vm_code *code,
		     uint32_t line, unsigned flags);

enum lb_vm_status {
	LB_VM_READY,
	LB_VM_NOT_YET,	   /* it is still starting, or a read failed: it is tried again */
	LB_VM_UNSUPPORTED, /* it gets no frames, and one warning that names `version` */
};

enum lb_vm_step {
	LB_VM_NOT_MINE, /* the native unwinder takes the step; frames that were added stay */
	LB_VM_STEPPED,
	LB_VM_JUMPED, /* as LB_VM_STEPPED, but to code that has the same stack pointer */
	LB_VM_ENDED,  /* the stack ends with this frame, for the reason in `end` */
};

struct lb_vm_reader {
	const char *name; /* as in "CPython" */
	enum lb_language_id language;
	/*
	 * Both end with NULL. A binary that defines any of `markers` is this runtime. `symbols` are
	 * those that lb_vm_symbol() can then find, in .dynsym or .symtab, and include the markers.
	 * A name that starts with '.' is a section's; one that ends in '*' is a prefix.
	 */
	const char *const *markers;
	const char *const *symbols;
	size_t binary_state_size;
	size_t state_size;
	/* Its frames are on the heap, so it has none unless BPF walked them or the thread is still.
	 */
	bool needs_bpf;
	/* Its perf map is a dump, which is true only as it is written. So it is never used. */
	bool has_stale_perf_map;

	/* Optional. Fills in `binary_state`, through the first process that gets this far. */
	enum lb_vm_status (*prepare)(struct lb_vm *vm);
	/* Fills in `state`, for each process, a forked one too. */
	enum lb_vm_status (*attach)(struct lb_vm *vm);
	/* Optional. Is called after attach(), and then in each harvest, before any of its samples.
	 */
	void (*observe)(struct lb_vm *vm);
	/*
	 * Optional. Is offered every machine frame, before the native unwinder. `registers` are
	 * that frame's, with its exact pc; `interrupted` says that this is no return address. To
	 * step, make them the caller's: set `pc` and a higher stack pointer, and leave in `known`
	 * only what is. It may add frames, at index `count - 1`.
	 */
	enum lb_vm_step (*step)(struct lb_vm *vm, struct lb_vm_stack *stack,
				struct lb_registers *registers, bool interrupted);
	/* Optional. Is called once the stack has been unwound. */
	void (*merge)(struct lb_vm *vm, struct lb_vm_stack *stack);
};

/* Where the entries for BPF walkers go. Whoever loads those programs implements it. */
struct lb_bpf_walkers {
	/* False if there is no room. */
	bool (*add)(struct lb_bpf_walkers *walkers, pid_t pid, enum lb_language_id language,
		    const void *entry, size_t size);
	/* Comes up to a few seconds after an exit or exec, but before any add() for a reused pid.
	 */
	void (*remove)(struct lb_bpf_walkers *walkers, pid_t pid);
};

/* readers.c; it ends with NULL. */
extern const struct lb_vm_reader *const lb_vm_readers[];
