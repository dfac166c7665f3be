/* The code cache: all the code that a JVM generates, in pieces that it calls blobs. */
#pragma once

#include "languages/hotspot/reuse.h"

#define LB_JVM_STUB_LIST "_ZN12StubCodeDesc5_listE"

enum lb_jvm_blob_kind {
	LB_JVM_COMPILED,       /* a Java method, with those that it has inlined */
	LB_JVM_NATIVE_WRAPPER, /* a method that is written in C, or is part of the JVM */
	LB_JVM_ROUTINES,       /* intrinsics and other routines, side by side */
	LB_JVM_RUNTIME_STUB,   /* calls the JVM from compiled code */
	LB_JVM_SAFEPOINT_STUB, /* the same, but its caller was interrupted */
	LB_JVM_DEOPTIMIZER,    /* replaces its caller with interpreted frames */
	LB_JVM_DISPATCHER,     /* jumps to a method, and leaves the stack alone */
	LB_JVM_ADAPTER,	       /* moves arguments between interpreted and compiled code */
};

struct lb_jvm_blob {
	struct lb_jvm_lifetime lifetime;
	enum lb_jvm_blob_kind kind;
	uint32_t frame_size; /* in bytes, with the return address; 0 where it has no fixed one */
	uint64_t start;
	uint64_t code;
	uint64_t code_end;

	/* Only for the first two kinds. */
	uint64_t method;
	uint64_t stubs; /* the end of the method's own code */
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset; /* in a frame that is to be deoptimized */
};

bool lb_jvm_read_heaps(struct lb_vm *vm, struct lb_jvm *jvm);
const struct lb_jvm_heap *lb_jvm_heap_at(const struct lb_jvm *jvm, uint64_t address);

/*
 * The entries that these give have a `struct lb_jvm_blob`, and the name of one that is no method.
 * They give NULL unless it is sure that the blob was there at the time of the current sample.
 */
struct lb_vm_code *lb_jvm_blob_holding(struct lb_vm *vm, uint64_t pc);
struct lb_vm_code *lb_jvm_blob_starting(struct lb_vm *vm, uint64_t start);
/* Whether a blob is still in its place, and its method loaded. It reads anew. */
bool lb_jvm_blob_is_alive(struct lb_vm *vm, const struct lb_jvm_blob *blob);

/* The routine that holds `pc` in a blob of LB_JVM_ROUTINES, or else the blob. */
struct lb_vm_code *lb_jvm_routine(struct lb_vm *vm, struct lb_vm_code *blob, uint64_t pc);
