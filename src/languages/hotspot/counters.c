#include "languages/hotspot/counters.h"

#include <fnmatch.h>

/* Tools of other releases read this format, so it does not change. */
#define MAGIC 0xc0c0feca
#define FIRST_ENTRY_AT 24
#define ENTRY_COUNT_AT 28
#define MAX_ENTRIES 2048

struct entry {
	uint32_t size;
	uint32_t name_offset;
	uint32_t vector_length;
	char type;
	uint8_t flags, units, variability;
	uint32_t value_offset;
};

static void take_counter(struct lb_jvm_counters *counters, const char *name, uint64_t address)
{
	if (strcmp(name, "java.cls.unloadedClasses") == 0)
		counters->unloaded_classes = address;
	else if (strcmp(name, "java.cls.sharedUnloadedClasses") == 0)
		counters->unloaded_shared_classes = address;
	else if (strcmp(name, "sun.rt.safepointTime") == 0)
		counters->safepoint_time = address;
	else if (strcmp(name, "sun.rt.safepointSyncTime") == 0)
		counters->safepoint_sync_time = address;
	else if (fnmatch("sun.gc.collector.[0123].time", name, 0) == 0)
		counters->collector_times[name[strlen("sun.gc.collector.")] - '0'] = address;
}

void lb_jvm_find_counters(struct lb_vm *vm, struct lb_jvm_counters *counters)
{
	uint64_t start = lb_jvm_get_static(vm, LB_JVM_COUNTERS);

	counters->sweeps = lb_vm_symbol(vm, LB_JVM_SWEEPS).address;
	counters->swept_methods = lb_vm_symbol(vm, LB_JVM_SWEPT_METHODS).address;
	counters->marking_cycles = lb_vm_symbol(vm, LB_JVM_MARKING_CYCLES).address;
	counters->compile_id = lb_vm_symbol(vm, LB_JVM_COMPILE_ID).address;
	if (!start || lb_memory_u32(vm->memory, start) != MAGIC) /* -XX:-UsePerfData */
		return;

	uint64_t at = start + lb_memory_u32(vm->memory, start + FIRST_ENTRY_AT);
	uint32_t count = lb_memory_u32(vm->memory, start + ENTRY_COUNT_AT);
	struct entry entry;
	char name[64];

	for (uint32_t i = 0; i < count && i < MAX_ENTRIES; i++, at += entry.size) {
		if (!lb_memory_read(vm->memory, at, &entry, sizeof(entry)))
			return;
		if (entry.type == 'J' && !entry.vector_length &&
		    lb_memory_string(vm->memory, at + entry.name_offset, name, sizeof(name)))
			take_counter(counters, name, at + entry.value_offset);
	}
}
