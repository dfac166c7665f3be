/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends the scope's forks, execs, exits, names, namespaces, new cgroups and mappings.
 *
 * Tasks have tracepoints. Mappings and namespaces have none, so we enter the functions by which the
 * kernel tells perf of them. Where it allows no such hook, the tracepoints of the tree of mappings
 * and of its lock stand in; hooks.c chooses.
 */
#include "life.bpf.h"
#include "protections.bpf.h"

#define CGROUP_PATH_SIZE 1024

DEFINE_MAP(last_done, PERCPU_ARRAY, uint32_t, uint64_t, 1);

static __always_inline uint64_t *find_last_done(void)
{
	uint32_t index = 0;

	return bpf_map_lookup_elem(&last_done, &index);
}

/*
 * Where the kernel preempts a program, it skips that program for all other tasks on the CPU until
 * it has finished. So each hook has a second, which does the work if the first has not just done
 * it. To do it twice is harmless. hooks.c counts on their being neighbours in this file.
 */
#define FIRST(section, name)                                                                       \
	SEC(section) int name##_first(uint64_t *arguments)                                         \
	{                                                                                          \
		uint64_t *done = find_last_done();                                                 \
                                                                                                   \
		name(arguments, 0);                                                                \
		if (done)                                                                          \
			*done = (uint64_t)bpf_get_current_task_btf();                              \
		return 0;                                                                          \
	}

#define SECOND(section, name)                                                                      \
	SEC(section) int name##_second(uint64_t *arguments)                                        \
	{                                                                                          \
		uint64_t *done = find_last_done();                                                 \
                                                                                                   \
		if (!done || *done != (uint64_t)bpf_get_current_task_btf())                        \
			name(arguments, 1);                                                        \
		else                                                                               \
			*done = 0;                                                                 \
		return 0;                                                                          \
	}

/* A tracepoint runs its programs in the order of their attaching, and a function in reverse. */
#define AT_TRACEPOINT(event, name) FIRST("tp_btf/" event, name) SECOND("tp_btf/" event, name)
#define AT_FUNCTION(function, name) SECOND("fentry/" function, name) FIRST("fentry/" function, name)

static __always_inline bool is_process(const struct task_struct *task)
{
	return task->pid == task->tgid;
}

/* Its exit or exec may leave a mount that only the recorder keeps busy. */
static __always_inline bool is_pinner(const struct lb_hook_head *head)
{
	return control.pinners[(uint32_t)head->tid % LB_HOOK_PINNERS];
}

/* A cgroup's path and a namespace's root can be had only while they last. */
static __always_inline bool is_in_new_place(const struct lb_hook_head *head)
{
	return is_news(
		mix(mix(mix(0, head->cgroup), head->cgroup_namespace), head->time >> SECOND_SHIFT));
}

static __always_inline void on_fork(uint64_t *arguments, int turn)
{
	struct task_struct *child = (void *)arguments[0], *parent = bpf_get_current_task_btf();
	struct lb_hook_fork record = {0};
	uint64_t now;

	/* They differ after CLONE_INTO_CGROUP. */
	if (!in_scope(child))
		return;
	now = bpf_ktime_get_ns();
	if (in_scope(parent) && begin(&record.head, LB_HOOK_FORK, parent, now)) {
		record.parent_pid = record.head.pid;
		record.parent_tid = record.head.tid;
		record.parent_namespace = record.head.cgroup_namespace;
	}
	if (begin(&record.head, LB_HOOK_FORK, child, now))
		send(child, is_process(child) ? LB_HOOK_NEVER_REFUSED : LB_HOOK_THREADS,
		     &record.head, sizeof(record),
		     record.parent_namespace != record.head.cgroup_namespace ||
			     is_in_new_place(&record.head));
}
AT_TRACEPOINT("task_newtask", on_fork)

/* An exec renames its task before it maps anything. */
static __always_inline void on_rename(uint64_t *arguments, int turn)
{
	struct task_struct *task = (void *)arguments[0];
	struct lb_hook_name record = {0};
	bool exec;

	if (!in_scope(task))
		return;
	exec = task == bpf_get_current_task_btf() &&
	       BPF_CORE_READ_BITFIELD_PROBED(more_of(task), in_execve);
	if (!begin(&record.head, exec ? LB_HOOK_EXEC : LB_HOOK_RENAME, task, bpf_ktime_get_ns()))
		return;
	bpf_probe_read_kernel_str(record.comm, sizeof(record.comm), (void *)arguments[1]);
	send(task, exec ? LB_HOOK_NEVER_REFUSED : LB_HOOK_THREADS, &record.head, sizeof(record),
	     exec && (is_in_new_place(&record.head) || is_pinner(&record.head) ||
		      namespace_of(task->real_parent) != record.head.cgroup_namespace ||
		      control.wakes_at_exec));
}
AT_TRACEPOINT("task_rename", on_rename)

static __always_inline void on_command(uint64_t *arguments, int turn)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (in_scope(task))
		tell_of_command(task, (void *)arguments[2], COMMAND_DRAFTS + turn);
}
AT_TRACEPOINT("sched_process_exec", on_command)

static __always_inline void on_exit(uint64_t *arguments, int turn)
{
	struct task_struct *task = (void *)arguments[0];
	struct lb_hook_end end = {0};
	bool is_last, wakes;

	if (!in_scope(task) || !begin(&end.head, LB_HOOK_EXIT, task, bpf_ktime_get_ns()))
		return;
	is_last = describe_end(task, &end);
	wakes = is_pinner(&end.head);
	send(task, is_last || is_process(task) || wakes ? LB_HOOK_NEVER_REFUSED : LB_HOOK_THREADS,
	     &end.head, is_last ? sizeof(end) : sizeof(end.head), wakes);
}
AT_TRACEPOINT("sched_process_exit", on_exit)

static __always_inline bool is_in_our_hierarchy(const struct cgroup___hooks *cgroup)
{
	if (!scope.cgroup_v1)
		return !cgroup->root->hierarchy_id;
	return cgroup->root->subsys_mask >>
		       bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id) &
	       1;
}

/* Only a head start on the path, so it wakes nobody. */
static __always_inline void on_mkdir(uint64_t *arguments, int turn)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cgroup *cgroup = (void *)arguments[0];
	struct draft *draft = find_draft(CGROUP_DRAFTS + turn);
	uint64_t size;

	if (!in_scope(task) || !is_in_our_hierarchy((void *)cgroup) || !draft)
		return;
	begin(&draft->cgroup.head, LB_HOOK_CGROUP, task, bpf_ktime_get_ns());
	draft->cgroup.id = cgroup->kn->id;
	size = sizeof(draft->cgroup) +
	       bpf_probe_read_kernel_str(&draft->bytes[sizeof(draft->cgroup)], CGROUP_PATH_SIZE,
					 (void *)arguments[1]);
	if (size <= sizeof(draft->cgroup))
		return;
	barrier_var(size);
	/* The tracepoint cuts a longer path short. */
	if (size < sizeof(draft->cgroup) + CGROUP_PATH_SIZE)
		send(task, LB_HOOK_DATA_MAPPINGS, &draft->cgroup.head, size, false);
}
AT_TRACEPOINT("cgroup_mkdir", on_mkdir)

/* A new task's come here too, but its fork tells of those. */
static __always_inline void on_namespaces(uint64_t *arguments, int turn)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_hook_head head;

	if (arguments[0] == (uint64_t)task && in_scope(task) &&
	    begin(&head, LB_HOOK_NAMESPACE, task, bpf_ktime_get_ns()))
		send(task, LB_HOOK_THREADS, &head, sizeof(head), true);
}
AT_FUNCTION("perf_event_namespaces", on_namespaces)

static __always_inline void on_mmap(uint64_t *arguments, int turn)
{
	if (in_scope(bpf_get_current_task_btf()))
		tell_of_mapping((void *)arguments[0], MAPPING_DRAFTS + turn, bpf_ktime_get_ns());
}
AT_FUNCTION("perf_event_mmap", on_mmap)

/* Every new, grown or split mapping is stored, often with two calls of this tracepoint. */
static __always_inline void on_store(uint64_t *arguments, int turn)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct ma_state___hooks *state = (void *)arguments[1];
	struct vm_area_struct___hooks *area;
	const struct mm_struct___hooks *mm = more_of(task)->mm;

	if (!arguments[3] || !in_scope(task) || !mm || state->tree != &mm->mm_mt)
		return;
	area = area_at(arguments[3]);
	if (area->vm_mm == mm)
		tell_of_mapping(area, MAPPING_DRAFTS + turn, area->vm_lock_seq);
}
AT_TRACEPOINT("ma_write", on_store)

static __always_inline void on_unlock(uint64_t *arguments, int turn)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool wrote = (uint8_t)arguments[1];

	if (wrote && in_scope(task) && arguments[0] == (uint64_t)more_of(task)->mm)
		tell_of_protection(task, PROTECTION_DRAFTS + turn);
}
AT_TRACEPOINT("mmap_lock_released", on_unlock)
