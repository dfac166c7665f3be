#include "resolve/tasks/change.h"

#include "base/shortage.h"
#include "base/text.h"
#include "resolve/tasks/mapping_shares.h"

static void describe_mapping(const struct lb_mmap_record *map, struct lb_change *change)
{
	change->kind = map->executable ? LB_CHANGE_CODE_MAPPING : LB_CHANGE_DATA_MAPPING;
	change->range.start = map->start;
	change->range.end = map->start + map->length;
	change->range.file_offset = map->file_offset;
}

bool lb_change_from_record(struct lb_tasks *tasks, const struct lb_record *record,
			   struct lb_change *change)
{
	*change = (struct lb_change){.pid = record->pid, .tid = record->tid, .time = record->time};
	switch (record->type) {
	case PERF_RECORD_FORK:
		change->kind = LB_CHANGE_FORK;
		change->parent.pid = record->other.pid;
		change->parent.tid = record->other.tid;
		return true;
	case PERF_RECORD_COMM:
		change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? LB_CHANGE_EXEC
									 : LB_CHANGE_RENAME;
		lb_copy_text(change->comm, sizeof(change->comm), record->comm);
		return true;
	case PERF_RECORD_EXIT:
		change->kind = LB_CHANGE_EXIT;
		return true;
	case PERF_RECORD_MMAP:
		describe_mapping(&record->mmap, change);
		return true;
	case PERF_RECORD_NAMESPACES:
		change->kind = LB_CHANGE_NAMESPACE;
		change->namespace_inode = record->cgroup_namespace;
		return true;
	case PERF_RECORD_KSYMBOL:
		change->kind = LB_CHANGE_KERNEL_SYMBOL;
		change->range.start = record->symbol.start;
		change->range.end = record->symbol.start + record->symbol.size;
		change->text =
			record->symbol.removed ? NULL : lb_watched(strdup(record->symbol.name));
		return true;
	case PERF_RECORD_CGROUP:
		tasks->changes++;
		/* Ids are never reused, so this needs no place in time. */
		lb_cgroup_paths_announce(&tasks->cgroups, record->cgroup.id, record->cgroup.path);
		return false;
	default:
		return false;
	}
}

static void add_mapping(struct lb_tasks *tasks, struct lb_mappings **table,
			const struct lb_change *change)
{
	struct lb_mapping mapping = {change->range.start, change->range.end,
				     change->range.file_offset, change->time, change->file};
	size_t count, part = lb_mappings_part(*table);

	if (!change->file) {
		lb_mappings_drop(table);
		return;
	}
	lb_mappings_list(*table, &count);
	lb_mappings_add(table, &mapping);
	if (count >= LB_MAX_MAPPINGS && !*table)
		lb_note(change->file->owner->notes,
			"process %d passed the limit of %d mappings, so its earlier ones have no "
			"names",
			change->pid, LB_MAX_MAPPINGS);
	if (tasks->cgroups.host)
		lb_share_mappings(tasks, lb_sub_or_zero(lb_mappings_part(*table), part));
}

/* An exec maps the program before anything else. */
static bool is_the_program(const struct lb_mappings *table, const struct lb_mapping *mapping)
{
	size_t count;
	const struct lb_mapping *all = lb_mappings_list(table, &count);

	for (size_t i = 0; i < count; i++)
		if (all[i].file != mapping->file && all[i].time <= mapping->time)
			return false;
	return mapping->time;
}

/*
 * To put text on huge pages, a process maps anonymous ones over it and copies it back. No record
 * tells that from a JIT's code where a library has been unloaded, but the program never is.
 */
static void add_code(struct lb_tasks *tasks, struct lb_process *process,
		     const struct lb_change *change)
{
	const struct lb_mapping *text = NULL;

	if (change->file && change->file->kind == LB_MODULE_ANONYMOUS &&
	    lb_is_on_huge_pages(change->range.start, change->range.end))
		text = lb_mappings_find(process->code, change->range.start);
	if (text && text->file->kind == LB_MODULE_FILE && change->range.end <= text->end) {
		if (is_the_program(process->code, text))
			return;
		if (tasks->inspector) { /* /proc does tell */
			process->complete = false;
			process->inspected_at = 0;
		}
	}
	add_mapping(tasks, &process->code, change);
}

static void apply_to_thread(struct lb_tasks *tasks, struct lb_thread *thread,
			    const struct lb_change *change)
{
	/* A record that did arrive may be undone by the next one, which did not. */
	if (tasks->blind && (change->kind == LB_CHANGE_EXEC || change->kind == LB_CHANGE_RENAME ||
			     change->kind == LB_CHANGE_CODE_MAPPING))
		return;
	switch (change->kind) {
	case LB_CHANGE_EXEC:
		lb_tasks_exec(tasks, thread, change->time);
		lb_thread_rename(thread, change->comm);
		break;
	case LB_CHANGE_RENAME:
		lb_thread_rename(thread, change->comm);
		break;
	case LB_CHANGE_EXIT:
		lb_tasks_exit(tasks, thread, change->time);
		break;
	case LB_CHANGE_CODE_MAPPING:
		add_code(tasks, thread->process, change);
		break;
	case LB_CHANGE_DATA_MAPPING:
		add_mapping(tasks, &thread->process->data, change);
		break;
	case LB_CHANGE_NAMESPACE:
		lb_tasks_set_namespace(tasks, thread, change->namespace_inode, change->text,
				       change->time);
		break;
	case LB_CHANGE_CGROUP:
		thread->cgroup = change->cgroup;
		thread->cgroup_time = change->time;
		break;
	default:
		break;
	}
}

void lb_change_release(const struct lb_change *change)
{
	lb_file_drop(change->file);
	free(change->text);
}

static void note_origin(struct lb_tasks *tasks, const struct lb_change *fork)
{
	struct lb_thread *child = lb_tasks_find(tasks, fork->pid, fork->tid);
	const struct lb_thread *parent = lb_tasks_find(tasks, fork->parent.pid, fork->parent.tid);

	/* perf makes up forks, without a time, for the processes that it finds running. */
	if (child && parent && fork->pid == fork->tid && parent != child && fork->time)
		child->process->origin = (struct lb_fork_origin){
			fork->parent.pid, parent->process->serial, fork->time};
}

void lb_change_apply(struct lb_tasks *tasks, const struct lb_change *change)
{
	struct lb_thread *thread;

	tasks->changes++;
	if (change->kind == LB_CHANGE_LOSS_BEGINS || change->kind == LB_CHANGE_RECORDS_LOST) {
		tasks->blind = change->kind == LB_CHANGE_LOSS_BEGINS;
		lb_tasks_distrust(tasks);
	} else if (change->kind == LB_CHANGE_DATA_MAPPINGS_LOST) {
		lb_tasks_forget_data_mappings(tasks);
	} else if (change->kind == LB_CHANGE_FORK) {
		lb_tasks_inspect(tasks, change->parent.pid, change->parent.tid, change->time);
		lb_tasks_fork(tasks, change->pid, change->tid, change->parent.pid,
			      change->parent.tid);
		note_origin(tasks, change);
	} else if ((thread = lb_tasks_get(tasks, change->pid, change->tid))) {
		apply_to_thread(tasks, thread, change);
	}
}
