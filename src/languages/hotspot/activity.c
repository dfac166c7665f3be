#include "languages/hotspot/activity.h"

#include <stdlib.h>

#include "base/collections/search.h"
#include "base/text.h"
#include "languages/hotspot/counters.h"
#include "languages/hotspot/threads.h"

#define SHORTEST_PAUSE 1000000 /* the JVM's ticks are nanoseconds */
#define ROW(role, prefix) {LB_JVM_##role, prefix},

static const struct {
	enum lb_jvm_role role;
	const char *prefix;
} roles[] = {LB_JVM_FUNCTIONS(ROW)};

void lb_jvm_find_functions(struct lb_vm *vm, struct lb_jvm_binary *binary)
{
	struct lb_jvm_function *functions = binary->functions;
	struct lb_vm_symbol symbol;

	for (size_t i = 0; (symbol = lb_vm_symbol_at(vm, i)).name; i++)
		for (size_t j = 0; j < LB_COUNT(roles); j++) {
			size_t count = binary->function_count;

			if (count == LB_JVM_MAX_FUNCTIONS ||
			    !lb_starts_with(symbol.name, roles[j].prefix))
				continue;

			uint64_t offset = symbol.address - vm->bias;
			size_t at = LB_COUNT_BEFORE(count, k, functions[k].offset < offset);

			memmove(functions + at + 1, functions + at,
				(count - at) * sizeof(*functions));
			functions[at] =
				(struct lb_jvm_function){offset, symbol.size, roles[j].role};
			binary->function_count++;
		}
}

static const struct lb_jvm_function *function_at(const struct lb_vm *vm, uint64_t address)
{
	const struct lb_jvm_binary *binary = vm->binary_state;
	uint64_t offset = address - vm->bias;
	size_t count =
		LB_COUNT_BEFORE(binary->function_count, i, binary->functions[i].offset <= offset);
	const struct lb_jvm_function *function = count ? &binary->functions[count - 1] : NULL;

	return function && offset - function->offset < function->size ? function : NULL;
}

void lb_jvm_update_pauses(struct lb_vm *vm)
{
	struct lb_jvm *jvm = vm->state;
	const struct lb_jvm_counters *counters = &jvm->counters;
	uint64_t failures = lb_memory_failures(vm->memory);
	struct lb_jvm_pauses pauses = {
		vm->now, lb_sub_or_zero(lb_jvm_count(vm, counters->safepoint_time),
					lb_jvm_count(vm, counters->safepoint_sync_time))};

	for (size_t i = 0; i < LB_JVM_MAX_COLLECTORS; i++)
		pauses.collecting += lb_jvm_count(vm, counters->collector_times[i]);
	if (lb_memory_failures(vm->memory) != failures)
		return;
	memmove(jvm->pauses + 1, jvm->pauses, sizeof(jvm->pauses) - sizeof(*jvm->pauses));
	jvm->pauses[0] = pauses;
}

/*
 * A thread that is stopped does not know why. It is put down to the collector if that accounts for
 * nearly all the time for which threads were stopped since the last look before the sample.
 */
static bool was_stopped_by_collector(struct lb_vm *vm, const struct lb_vm_stack *stack)
{
	const struct lb_jvm *jvm = vm->state;
	struct lb_jvm_pauses before = {0};

	if (stack->is_still)
		return lb_jvm_get(vm, lb_jvm_get_static(vm, LB_JVM_JAVA_HEAP),
				  LB_JVM_IS_COLLECTING);
	/* A thread is sampled as it resumes, which may be after a look that saw its pause end. */
	for (size_t i = LB_COUNT(jvm->pauses); i-- > 1;)
		if (jvm->pauses[i].time <= stack->time &&
		    jvm->pauses[0].stopped - jvm->pauses[i].stopped >= SHORTEST_PAUSE)
			before = jvm->pauses[i];

	uint64_t stopped = jvm->pauses[0].stopped - before.stopped;
	uint64_t collecting = jvm->pauses[0].collecting - before.collecting;

	return collecting && collecting >= stopped - stopped / 5;
}

static void find_holder(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	uint64_t thread = lb_jvm_thread_by_stack(vm, stack->copy_start);

	stack->lock = lb_jvm_get(vm, thread, LB_JVM_THREAD_MONITOR);
	if (stack->lock)
		stack->own_holder = lb_jvm_monitor_holder(vm, stack->lock);
}

void lb_jvm_find_activity(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	unsigned seen = 0;

	/* Those below a Java frame have only called it. */
	for (size_t i = 0; i < stack->count && !stack->frames[i].is_anonymous; i++) {
		const struct lb_jvm_function *function =
			stack->frames[i].is_in_runtime ? function_at(vm, stack->frames[i].address)
						       : NULL;

		seen |= function ? 1U << function->role : 0;
	}
	if (seen & 1U << LB_JVM_COLLECTS || (seen & 1U << LB_JVM_COLLECTOR && !stack->is_wait))
		stack->activity = LB_ACTIVITY_GC;
	else if (seen & 1U << LB_JVM_STOPS)
		stack->activity = was_stopped_by_collector(vm, stack) ? LB_ACTIVITY_GC
								      : LB_ACTIVITY_SAFEPOINT;
	else if (seen & 1U << LB_JVM_OPERATES)
		stack->activity = LB_ACTIVITY_SAFEPOINT;
	else if (seen & 1U << LB_JVM_ENTERS)
		stack->activity = LB_ACTIVITY_MONITOR;
	if (stack->activity == LB_ACTIVITY_MONITOR && stack->is_still)
		find_holder(vm, stack);
}
