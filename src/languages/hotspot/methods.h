/* A Java method's name, file and lines, from its `Method`. */
#pragma once

#include "languages/hotspot/reuse.h"

/* The data of a method's entry in the cache. */
struct lb_jvm_method {
	struct lb_jvm_lifetime lifetime;
	uint64_t loader;
	uint64_t bytecode;
	uint64_t pool;
	uint64_t pool_cache; /* of its class; each interpreted frame holds that too */
	uint16_t bytecode_size;
	uint16_t name_index;
	uint8_t lines[]; /* packed as in the JVM */
};

/* The method that is at `address` now, or NULL. Its lifetime says which samples it may name. */
struct lb_vm_code *lb_jvm_method(struct lb_vm *vm, uint64_t address);
/* The same with a look at the process: an agent that redefines a class frees methods, uncounted. */
struct lb_vm_code *lb_jvm_checked_method(struct lb_vm *vm, uint64_t address);
/* The same without the cache. */
struct lb_vm_code *lb_jvm_read_method(struct lb_vm *vm, uint64_t address);
/* Call it for each frame. False if the process has ended, and may have unloaded the method first.
 */
bool lb_jvm_method_lasted(struct lb_vm *vm, const struct lb_vm_code *method);
/* 0 where it has none. */
uint32_t lb_jvm_line(const struct lb_vm *vm, const struct lb_vm_code *method, uint32_t index);
