/* What the reader knows of one libjvm.so and of one process, and the reading of a field. */
#pragma once

#include "base/collections/hash.h"
#include "languages/hotspot/layout.h"

#define LB_JVM_MAX_HEAPS 4
#define LB_JVM_MAX_COLLECTORS 4
#define LB_JVM_MAX_FUNCTIONS 128

/* The file of a frame that only connects others, and that of a routine which does real work. */
#define LB_JVM_GLUE "[jvm]"
#define LB_JVM_INTRINSIC "[intrinsic]"

struct lb_jvm_binary {
	struct lb_jvm_layout layout;
	/* The functions that tell what the JVM is doing to a thread, in order of address. */
	struct lb_jvm_function {
		uint64_t offset;
		uint32_t size;
		uint32_t role;
	} functions[LB_JVM_MAX_FUNCTIONS];
	size_t function_count;
};

/* A time in which the JVM has freed nothing of some kind. See reuse.h. */
struct lb_jvm_epoch {
	uint64_t frees; /* a number that changes when it does, and is 0 until it first has */
	uint64_t number;
	uint64_t start;
	bool is_unreadable; /* the process has gone */
};

struct lb_jvm {
	uint64_t interpreter_start;
	uint64_t interpreter_end;
	uint64_t call_stub_return;
	uint64_t shared_start; /* the archive of classes, which is never freed */
	uint64_t shared_end;
	bool describes_all_code; /* -XX:+DebugNonSafepoints */

	struct lb_jvm_heap {
		uint64_t start;
		uint64_t end;
		uint64_t segment_map;
		unsigned segment_shift;
	} heaps[LB_JVM_MAX_HEAPS];
	size_t heap_count;

	/* Addresses; 0 for those that this JVM lacks. */
	struct lb_jvm_counters {
		uint64_t unloaded_classes;
		uint64_t unloaded_shared_classes;
		uint64_t safepoint_time;
		uint64_t safepoint_sync_time;
		uint64_t collector_times[LB_JVM_MAX_COLLECTORS];
		uint64_t sweeps;
		uint64_t swept_methods;
		uint64_t marking_cycles;
		uint64_t compile_id;
	} counters;

	uint64_t batch;	      /* in which the rest was last brought up to date */
	uint64_t sample_time; /* of the walk under way; endless for a thread that is still asleep */
	struct lb_jvm_epoch classes;
	struct lb_jvm_epoch code;
	uint32_t highest_compile_id;
	struct lb_jvm_id_mark {
		uint64_t time;
		uint32_t compile_id;
	} id_marks[3]; /* the newest first */
	struct lb_jvm_pauses {
		uint64_t time;
		uint64_t stopped; /* both in the JVM's ticks, since its start */
		uint64_t collecting;
	} pauses[4]; /* the newest first */
};

enum lb_jvm_key {
	LB_JVM_LOADER_KEY,
	LB_JVM_CLASS_KEY,
	LB_JVM_METHOD_KEY,
	LB_JVM_BLOB_KEY,
	LB_JVM_SITE_KEY,
	LB_JVM_INTERRUPTED_SITE_KEY,
	LB_JVM_STUB_KEY,
	LB_JVM_GLUE_KEY
};

/* For the process's cache. User addresses leave the top byte free. */
static inline uint64_t lb_jvm_key(enum lb_jvm_key kind, uint64_t address)
{
	return (uint64_t)kind << 56 | (address & UINT64_MAX >> 8);
}

static inline const struct lb_jvm_layout *lb_jvm_layout(const struct lb_vm *vm)
{
	return &((const struct lb_jvm_binary *)vm->binary_state)->layout;
}

static inline bool lb_jvm_has(const struct lb_vm *vm, enum lb_jvm_field field)
{
	return lb_jvm_layout(vm)->fields[field].width;
}

static inline uint64_t lb_jvm_offset(const struct lb_vm *vm, enum lb_jvm_field field)
{
	return lb_jvm_layout(vm)->fields[field].offset;
}

/* 0 where the object is null, the read fails, or this release lacks the field. */
static inline uint64_t lb_jvm_get(struct lb_vm *vm, uint64_t object, enum lb_jvm_field field)
{
	const struct lb_jvm_place *place = &lb_jvm_layout(vm)->fields[field];
	uint64_t value = 0;

	if (object && place->width)
		lb_memory_read(vm->memory, object + place->offset, &value, place->width);
	return value;
}

static inline uint64_t lb_jvm_get_static(struct lb_vm *vm, enum lb_jvm_field field)
{
	return lb_jvm_get(vm, vm->bias, field);
}

/* For a field that is an address in some releases, and an offset from `base` in others. */
static inline uint64_t lb_jvm_get_address(struct lb_vm *vm, uint64_t object,
					  enum lb_jvm_field field, uint64_t base)
{
	return lb_jvm_get(vm, object, field) +
	       (lb_jvm_layout(vm)->fields[field].width == sizeof(uint64_t) ? 0 : base);
}
