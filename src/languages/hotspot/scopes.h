/*
 * What a compiled method says of itself. At each call and safepoint poll it has a `PcDesc`, which
 * leads to a chain of scopes: the method that the code came from, and those it was inlined into.
 */
#pragma once

#include "languages/hotspot/blobs.h"

#define LB_JVM_MAX_SCOPES 64

struct lb_jvm_scopes {
	uint64_t code;
	uint64_t descriptions; /* in order of address */
	size_t count;
	uint64_t data;
	uint64_t methods;
};

struct lb_jvm_scope {
	uint64_t method;
	uint64_t identity;
	uint32_t line;
};

struct lb_jvm_scopes lb_jvm_scopes_of(struct lb_vm *vm, const struct lb_jvm_blob *blob);
/* Both give where a chain starts, or 0: that for exactly `pc`, and the first one after it. */
uint32_t lb_jvm_scope_at(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint64_t pc);
uint32_t lb_jvm_scope_after(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint64_t pc);
/* The innermost first. Gives their number, or 0 unless it has them all. */
size_t lb_jvm_read_scopes(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint32_t first,
			  struct lb_jvm_scope chain[LB_JVM_MAX_SCOPES]);
