/* The JVM's running totals: those that it keeps for jstat, and some variables in its symbols. */
#pragma once

#include "languages/hotspot/jvm.h"

#define LB_JVM_SWEEPS "_ZN14NMethodSweeper11_traversalsE"
#define LB_JVM_SWEPT_METHODS "_ZN14NMethodSweeper28_total_nof_methods_reclaimedE"
#define LB_JVM_MARKING_CYCLES "_ZN9CodeCache9_gc_epochE"
#define LB_JVM_COMPILE_ID "_ZN13CompileBroker15_compilation_idE"

void lb_jvm_find_counters(struct lb_vm *vm, struct lb_jvm_counters *counters);

static inline uint64_t lb_jvm_count(struct lb_vm *vm, uint64_t counter)
{
	return counter ? lb_memory_u64(vm->memory, counter) : 0;
}
