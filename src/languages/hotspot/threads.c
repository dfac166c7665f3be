#include "languages/hotspot/threads.h"

#define MAX_THREADS 16384
#define MAX_LOCKS 8
#define SEARCHED_THREAD_SIZE 2048
#define LAST_VERSION_WITH_SLICES 23
/* An owner that took the lock before it had a monitor, and has not yet noticed that it has one. */
#define ANONYMOUS_OWNER 1
#define LAST_MARKER 2

typedef bool thread_test(struct lb_vm *vm, uint64_t thread, uint64_t value);

static uint64_t find_thread(struct lb_vm *vm, thread_test *test, uint64_t value)
{
	uint64_t list = lb_jvm_get_static(vm, LB_JVM_THREAD_LIST);
	uint64_t count = list ? lb_jvm_get(vm, list, LB_JVM_LIST_LENGTH) : MAX_THREADS;
	uint64_t items = lb_jvm_get(vm, list, LB_JVM_LIST_THREADS), thread = 0;

	for (uint64_t i = 0; i < count && i < MAX_THREADS; i++) {
		if (list)
			thread = lb_memory_u64(vm->memory, items + 8 * i);
		else
			thread = i ? lb_jvm_get(vm, thread, LB_JVM_THREAD_NEXT)
				   : lb_jvm_get_static(vm, LB_JVM_FIRST_THREAD);
		if (!thread || test(vm, thread, value))
			return thread;
	}
	return 0;
}

static bool has_in_stack(struct lb_vm *vm, uint64_t thread, uint64_t address)
{
	return lb_jvm_get(vm, thread, LB_JVM_THREAD_STACK_END) - address - 1 <
	       lb_jvm_get(vm, thread, LB_JVM_THREAD_STACK_SIZE);
}

static bool is_or_has_in_stack(struct lb_vm *vm, uint64_t thread, uint64_t address)
{
	return thread == address || has_in_stack(vm, thread, address);
}

static bool has_owner_id(struct lb_vm *vm, uint64_t thread, uint64_t id)
{
	return lb_jvm_get(vm, thread, LB_JVM_THREAD_OWNER_ID) == id;
}

static bool has_locked(struct lb_vm *vm, uint64_t thread, uint64_t object)
{
	uint64_t locks = thread + lb_jvm_offset(vm, LB_JVM_THREAD_LOCKS);
	uint64_t at = locks + lb_jvm_offset(vm, LB_JVM_LOCKS_FIRST);
	/* It counts from the start of the thread. */
	uint64_t end = thread + lb_jvm_get(vm, locks, LB_JVM_LOCKS_TOP);

	for (unsigned i = 0; i < MAX_LOCKS && at < end; i++, at += 8)
		if (lb_memory_u64(vm->memory, at) == object)
			return true;
	return false;
}

uint64_t lb_jvm_thread_by_stack(struct lb_vm *vm, uint64_t address)
{
	return find_thread(vm, has_in_stack, address);
}

static uint64_t find_anonymous_owner(struct lb_vm *vm, uint64_t monitor)
{
	uint64_t lock = lb_jvm_get(vm, monitor, LB_JVM_MONITOR_STACK_LOCK);

	if (lock)
		return lb_jvm_thread_by_stack(vm, lock);

	/* A handle's low bits may be a tag. */
	uint64_t handle = lb_jvm_get(vm, monitor, LB_JVM_MONITOR_OBJECT) & ~(uint64_t)7;
	uint64_t object = lb_memory_u64(vm->memory, handle);

	return object ? find_thread(vm, has_locked, object) : 0;
}

pid_t lb_jvm_monitor_holder(struct lb_vm *vm, uint64_t monitor)
{
	uint64_t owner = lb_jvm_get(vm, monitor, LB_JVM_MONITOR_OWNER), thread = 0;

	/* From 24 it is an id. Before, it is the thread, or the lock's record in its stack. */
	if (owner == ANONYMOUS_OWNER)
		thread = find_anonymous_owner(vm, monitor);
	else if (owner > LAST_MARKER)
		thread = find_thread(vm,
				     lb_jvm_has(vm, LB_JVM_THREAD_OWNER_ID) ? has_owner_id
									    : is_or_has_in_stack,
				     owner);
	return (pid_t)lb_jvm_get(vm, lb_jvm_get(vm, thread, LB_JVM_THREAD_OS), LB_JVM_OS_THREAD_ID);
}

static bool is_other(struct lb_vm *vm, uint64_t thread, uint64_t known)
{
	return thread != known;
}

/* 0 unless the field at `offset` points to an event that points back. Else gives where. */
static uint32_t find_way_back(struct lb_vm *vm, uint64_t thread, uint32_t offset)
{
	uint64_t event = lb_memory_u64(vm->memory, thread + offset);

	for (uint32_t at = 8; event && event % LB_JVM_EVENT_SIZE == 0 && at < LB_JVM_EVENT_SIZE;
	     at += 8)
		if (lb_memory_u64(vm->memory, event + at) == thread)
			return at;
	return 0;
}

/* The tables have neither field. A thread's first event is the one for monitors. */
bool lb_jvm_find_monitor_path(struct lb_vm *vm, struct lb_jvm_monitor_path *path)
{
	if (lb_jvm_layout(vm)->version > LAST_VERSION_WITH_SLICES ||
	    !lb_jvm_has(vm, LB_JVM_THREAD_MONITOR) || !lb_jvm_has(vm, LB_JVM_MONITOR_OWNER))
		return false;

	uint64_t first = find_thread(vm, is_other, 0), second = find_thread(vm, is_other, first);

	for (uint32_t offset = 0; second && offset < SEARCHED_THREAD_SIZE; offset += 8) {
		*path = (struct lb_jvm_monitor_path){find_way_back(vm, first, offset), offset,
						     lb_jvm_offset(vm, LB_JVM_THREAD_MONITOR),
						     lb_jvm_offset(vm, LB_JVM_MONITOR_OWNER)};
		if (path->event_thread && path->event_thread == find_way_back(vm, second, offset))
			return true;
	}
	return false;
}
