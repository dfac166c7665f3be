#include "languages/hotspot/reuse.h"

#include "base/clock.h"
#include "languages/hotspot/counters.h"

/* CodeCache::_gc_epoch starts here. */
#define FIRST_MARKING_CYCLE 2
/* Far above any real count. */
#define UNCOUNTED ((uint64_t)1 << 48)
#define LAST_VERSION_WITH_SWEEPER 19
#define LONGEST_FREEING (2 * LB_SECOND)
#define LONGEST_COMPILATION (5 * LB_SECOND)

/* Without a count, each batch is an epoch from the first collection on. */
static uint64_t frees_by_collector(struct lb_vm *vm)
{
	uint64_t heap = lb_jvm_get_static(vm, LB_JVM_JAVA_HEAP);

	return !heap || lb_jvm_get(vm, heap, LB_JVM_COLLECTIONS) ? UNCOUNTED + vm->batch : 0;
}

static uint64_t frees_of_classes(struct lb_vm *vm, const struct lb_jvm_counters *counters)
{
	if (!counters->unloaded_classes)
		return frees_by_collector(vm);
	return lb_jvm_count(vm, counters->unloaded_classes) +
	       lb_jvm_count(vm, counters->unloaded_shared_classes);
}

/*
 * Code is freed only after a look at all stacks has found it unused, and such looks are counted as
 * they start. So is the unloading of its class, which is the other way for it to go.
 */
static uint64_t frees_of_code(struct lb_vm *vm, const struct lb_jvm_counters *counters,
			      uint64_t classes)
{
	if (counters->marking_cycles)
		return lb_jvm_count(vm, counters->marking_cycles) - FIRST_MARKING_CYCLE + classes;
	if (lb_jvm_layout(vm)->version > LAST_VERSION_WITH_SWEEPER)
		return frees_by_collector(vm);
	if (!counters->sweeps || !counters->swept_methods)
		return UNCOUNTED + vm->batch;

	uint64_t freed = lb_memory_u32(vm->memory, counters->swept_methods) + classes;

	return freed ? freed + lb_memory_u32(vm->memory, counters->sweeps) : 0;
}

static void update(struct lb_jvm_epoch *epoch, uint64_t frees, uint64_t now, bool is_unreadable)
{
	epoch->is_unreadable = is_unreadable;
	if (is_unreadable)
		return;
	if (!epoch->number || frees != epoch->frees) {
		epoch->start = frees ? now : 0;
		epoch->frees = frees;
		epoch->number++;
	}
}

static void mark_compile_id(struct lb_vm *vm, struct lb_jvm *jvm)
{
	if (jvm->id_marks[0].time && vm->now < jvm->id_marks[0].time + LONGEST_COMPILATION)
		return;

	uint32_t id = jvm->counters.compile_id ? lb_memory_u32(vm->memory, jvm->counters.compile_id)
					       : jvm->highest_compile_id;

	memmove(jvm->id_marks + 1, jvm->id_marks, sizeof(jvm->id_marks) - sizeof(*jvm->id_marks));
	jvm->id_marks[0] = (struct lb_jvm_id_mark){lb_vm_clock(vm), id};
}

void lb_jvm_update_epochs(struct lb_vm *vm)
{
	struct lb_jvm *jvm = vm->state;
	uint64_t failures = lb_memory_failures(vm->memory);
	uint64_t classes = frees_of_classes(vm, &jvm->counters);
	uint64_t code = frees_of_code(vm, &jvm->counters, classes), now = lb_vm_clock(vm);
	bool is_unreadable = lb_memory_failures(vm->memory) != failures;

	update(&jvm->classes, classes, now, is_unreadable);
	update(&jvm->code, code, now, is_unreadable);
	if (!is_unreadable)
		mark_compile_id(vm, jvm);
}

bool lb_jvm_date(struct lb_vm *vm, const struct lb_jvm_epoch *epoch, uint64_t identity,
		 struct lb_jvm_lifetime *lifetime)
{
	const struct lb_jvm *jvm = vm->state;
	uint64_t number = epoch->number;

	lb_memory_refresh(vm->memory);
	lb_jvm_update_epochs(vm);
	if (epoch->number != number || epoch->is_unreadable)
		return false;
	/* With no count at all, something may have been freed since this batch began. */
	if (lifetime->identity != identity)
		lifetime->since = epoch->frees >= UNCOUNTED ? lb_vm_clock(vm) : epoch->start;
	lifetime->identity = identity;
	lifetime->until = vm->now;
	lifetime->epoch =
		!epoch->frees || jvm->sample_time >= epoch->start + LONGEST_FREEING ? number : 0;
	return true;
}

uint64_t lb_jvm_compiled_by(struct lb_vm *vm, uint32_t compile_id)
{
	struct lb_jvm *jvm = vm->state;

	if ((int32_t)compile_id <= 0)
		return UINT64_MAX;
	jvm->highest_compile_id = LB_MAX(jvm->highest_compile_id, compile_id);
	for (size_t i = LB_COUNT(jvm->id_marks); i--;)
		if (compile_id <= jvm->id_marks[i].compile_id)
			return jvm->id_marks[i].time + LONGEST_COMPILATION;
	return UINT64_MAX;
}
