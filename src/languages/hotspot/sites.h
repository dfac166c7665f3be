/* All that a walk needs of one address in a blob. It is worked out once, and then cached. */
#pragma once

#include "languages/hotspot/x86_code.h"

enum lb_jvm_site_kind {
	LB_JVM_NO_CALL,	  /* so no return address, though a frame may be interrupted here */
	LB_JVM_LEAF_CALL, /* of a stub or of C code, from where the JVM never looks at the stack */
	LB_JVM_JAVA_CALL, /* one that the method describes */
	LB_JVM_UNREAD,	  /* the process has gone, and only the blob is known */
};

struct lb_jvm_site {
	uint64_t blob_start;
	uint64_t blob_identity;
	uint64_t target; /* of a leaf call, if it is known */
	enum lb_jvm_site_kind kind;
	struct lb_jvm_frame_shape shape; /* in compiled code */
	uint32_t scope_count;		 /* 0 in a stub, and where the names are not sure */
	struct lb_jvm_scope scopes[];
};

struct lb_jvm_location {
	struct lb_vm_code *entry; /* the blob's */
	const struct lb_jvm_blob *blob;
	const struct lb_jvm_site *site;
};

/* False unless it is sure what code was at `pc` at the time of the current sample. */
bool lb_jvm_locate(struct lb_vm *vm, uint64_t pc, bool interrupted,
		   struct lb_jvm_location *location);
/* NULL if it is no longer known. */
struct lb_vm_code *lb_jvm_scope_method(struct lb_vm *vm, const struct lb_jvm_scope *scope);
