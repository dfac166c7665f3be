#include "capture/processes/processes.h"

#include <limits.h>

#include "base/clock.h"
#include "capture/processes/inspect.h"
#include "capture/sampler/ring_budget.h"
#include "capture/sampler/rings.h"
#include "capture/source.h"
#include "resolve/tasks/change.h"

#define RING_SIZE (512 * LB_KIB)
#define LARGEST_RECORD (PATH_MAX + 256)
/* More wakeups than this in a second make a storm, in which each waits for company. */
#define CALM_WAKEUPS 300
#define STORM_DELAY LB_MILLISECOND
#define SWEEP_INTERVAL (3 * LB_SECOND)
/* Listing a cgroup's members costs about 25 us for each container, so long lists skip sweeps. */
#define MEMBERS_A_SWEEP 100
#define MOST_SKIPPED_SWEEPS 9

struct forward_rings {
	struct lb_rings rings;
	struct lb_processes *owner;
};

struct lb_processes {
	struct lb_capture *capture;
	struct lb_host_inspector inspector;
	struct forward_rings urgent;
	struct forward_rings data;
	struct lb_queue sorter; /* puts one drain's records in order */
	uint64_t drained_at;
	bool overloaded;
	struct lb_map namespaces; /* tid -> its cgroup namespace, as of the last drain */
	uint64_t next_sweep;
	size_t sweeps_to_skip;
	uint64_t counting_since;
	unsigned wakeups;
};

static void queue_change(struct lb_processes *processes, const struct lb_change *change)
{
	processes->overloaded |= !lb_resolver_enqueue(processes->capture->resolver, change);
}

/* A runtime has set up the cgroup by the exec, and it may be gone before the first harvest. */
static void catch_cgroup(struct lb_processes *processes, const struct lb_record *record)
{
	struct lb_change change = {LB_CHANGE_CGROUP, record->pid, record->tid, record->time};

	change.cgroup = lb_cgroup_paths_of_task(&processes->capture->tasks->cgroups, record->tid);
	if (change.cgroup)
		queue_change(processes, &change);
}

static void catch_namespace(struct lb_processes *processes, const struct lb_record *record,
			    uint64_t inode)
{
	struct lb_change change = {LB_CHANGE_NAMESPACE, record->pid, record->tid, record->time};

	/* Every fork reports its namespaces, and nearly always they are the parent's. */
	if (inode != LB_INITIAL_CGROUP_NAMESPACE &&
	    inode != lb_map_get(&processes->namespaces, record->writer_tid)) {
		change.text = lb_inspect_namespace_root(&processes->inspector, record->tid, inode);
		catch_cgroup(processes, record);
	}
	lb_map_put(&processes->namespaces, record->tid, inode);
	change.namespace_inode = inode;
	queue_change(processes, &change);
}

static void notice_exec(struct lb_processes *processes, const struct lb_record *record)
{
	const struct lb_capture *capture = processes->capture;
	const struct lb_thread *known = lb_tasks_find(capture->tasks, record->pid, record->tid);
	/* No record tells of the namespace of a task that moved into the scope. */
	bool told = capture->abilities.namespace_records &&
		    (lb_map_get(&processes->namespaces, record->tid) || (known && known->space));
	uint64_t inode = told ? 0 : lb_proc_namespace(record->tid, "cgroup");

	/* Where samples carry ids, this is only a head start. */
	if (processes->wakeups <= CALM_WAKEUPS || !capture->tasks->cgroups.ids_work)
		catch_cgroup(processes, record);
	if (inode)
		catch_namespace(processes, record, inode);
}

static void notice(struct lb_processes *processes, const struct lb_record *record)
{
	struct lb_change change;

	if (!lb_change_from_record(processes->capture->tasks, record, &change))
		return;
	/* All tasks outside our PID namespace have id 0, and would take each other's names. */
	if (change.kind != LB_CHANGE_KERNEL_SYMBOL && record->tid <= 0)
		return;
	if (change.kind == LB_CHANGE_NAMESPACE) {
		if (change.namespace_inode)
			catch_namespace(processes, record, change.namespace_inode);
		return;
	}
	if (record->type == PERF_RECORD_MMAP)
		change.file = lb_inspect_mapped_file(&processes->inspector, record);
	if (change.kind == LB_CHANGE_CODE_MAPPING && change.file &&
	    change.file->kind == LB_MODULE_ANONYMOUS)
		lb_resolver_see_anonymous_code(processes->capture->resolver, record->pid,
					       record->tid);
	queue_change(processes, &change);
	if (change.kind == LB_CHANGE_EXEC || change.kind == LB_CHANGE_FORK)
		lb_map_put(&processes->inspector.pending, record->tid, record->time);
	if (change.kind == LB_CHANGE_EXEC || change.kind == LB_CHANGE_EXIT)
		lb_held_mounts_depart(&processes->inspector.mounts, record->tid, record->time);
	if (change.kind == LB_CHANGE_EXEC)
		notice_exec(processes, record);
	if (change.kind == LB_CHANGE_FORK && record->pid == record->tid && record->other.pid > 0)
		lb_map_put(&processes->inspector.parents, record->pid, record->other.pid);
	if (change.kind == LB_CHANGE_EXIT) {
		lb_map_remove(&processes->namespaces, record->tid);
		lb_map_remove(&processes->inspector.parents, record->tid);
	}
	lb_sources_notice(processes->capture, record);
}

static struct lb_error *notice_sorted(void *context, const void *bytes, size_t size)
{
	struct forward_rings *from = context;
	struct lb_record record;

	/* The kernel writes forks and exits to every event that asks for mappings. */
	if (lb_record_parse(&from->rings.attr, bytes, size, &record) &&
	    (from == &from->owner->urgent || record.type == PERF_RECORD_MMAP))
		notice(from->owner, &record);
	return NULL;
}

static void sort_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct forward_rings *from = reader->context;
	uint64_t time = lb_record_time(&from->rings.attr, bytes, size);

	from->owner->overloaded |=
		!lb_queue_push(&from->owner->sorter, time, bytes, size, notice_sorted, from);
}

/* False if records may have been lost. */
static bool empty_rings(struct forward_rings *from)
{
	struct lb_ring_reader *reader = &from->owner->capture->reader;
	bool whole = true;

	reader->record = sort_record;
	reader->context = from;
	for (size_t cpu = 0; cpu < from->rings.cpu_count; cpu++)
		if (from->rings.cpus[cpu].ring.data)
			whole &= lb_ring_read_forward(&from->rings.cpus[cpu].ring, reader);
	return whole;
}

/* From the start of the loss nothing is believed; from its end, /proc can be asked again. */
static struct lb_error *report_loss(struct lb_processes *processes, uint64_t since)
{
	struct lb_capture *capture = processes->capture;
	/* Not before the end of the last loss, which would then end this one too. */
	struct lb_range lost = {LB_MAX(since, processes->inspector.blind.until), lb_now()};

	processes->inspector.blind = lost;
	processes->next_sweep = 0;
	processes->overloaded = false;
	lb_map_clear(&processes->namespaces);
	lb_map_clear(&processes->inspector.parents);
	lb_resolver_miss_kernel_changes(capture->resolver);
	lb_held_mounts_start_over(&processes->inspector.mounts);
	queue_change(processes, &(struct lb_change){LB_CHANGE_LOSS_BEGINS, .time = lost.since});
	queue_change(processes, &(struct lb_change){LB_CHANGE_RECORDS_LOST, .time = lost.until});
	return lb_capture_loss(capture, LB_STREAM_COUNT, lost, "process records lost");
}

static struct lb_error *report_data_loss(struct lb_processes *processes, uint64_t since)
{
	struct lb_range lost = {since, lb_now()};

	queue_change(processes, &(struct lb_change){LB_CHANGE_DATA_MAPPINGS_LOST, .time = since});
	queue_change(processes,
		     &(struct lb_change){LB_CHANGE_DATA_MAPPINGS_LOST, .time = lost.until});
	lb_sources_notice(processes->capture, &(struct lb_record){PERF_RECORD_LOST, .time = since});
	return lb_capture_loss(processes->capture, LB_STREAM_FAULT, lost, "mapping names lost");
}

struct lb_error *lb_processes_drain(struct lb_processes *processes)
{
	uint64_t since = processes->drained_at;

	processes->drained_at = lb_now();

	bool whole = empty_rings(&processes->urgent);
	bool data_whole = empty_rings(&processes->data);

	LB_TRY(lb_queue_drain(&processes->sorter, LB_FOREVER));
	if (!whole || processes->overloaded)
		return report_loss(processes, since);
	return data_whole ? NULL : report_data_loss(processes, since);
}

void lb_processes_shrink(struct lb_processes *processes)
{
	lb_queue_shrink(&processes->sorter);
}

void lb_processes_caught_up(struct lb_processes *processes)
{
	lb_inspector_caught_up(&processes->inspector);
}

static struct lb_error *drain_now(struct lb_rings *rings, struct lb_cpu_ring *cpu)
{
	struct lb_processes *processes = LB_CONTAINER_OF(rings, struct forward_rings, rings)->owner;
	struct lb_capture *capture = processes->capture;

	if (processes->drained_at > processes->counting_since + LB_SECOND) {
		processes->counting_since = processes->drained_at;
		/* Not from zero, so that a storm that goes on is not taken for a calm. */
		processes->wakeups = processes->wakeups > 2 * CALM_WAKEUPS ? CALM_WAKEUPS : 0;
	}
	if (++processes->wakeups > CALM_WAKEUPS)
		usleep(STORM_DELAY / LB_MICROSECOND);
	lb_note_error(&capture->meta->notes, lb_processes_drain(processes));
	if (capture->queue->used > 2 * LB_MIB)
		lb_capture_harvest_by(capture, 0);
	return NULL;
}

static struct lb_error *visit_scope(struct lb_processes *processes, struct lb_map *members)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list pids = {0};

	LB_TRY(lb_scope_list_processes(processes->capture->scope, &pids));
	/* So that we know which of them are newborn, and will be told of by records. */
	LB_TRY(lb_processes_drain(processes));
	lb_vector_for_each(pid, &pids) {
		const struct lb_process *known =
			lb_map_get_pointer(&processes->capture->tasks->processes, *pid);

		if (members && !lb_map_put(members, *pid, 1))
			return lb_error_no_memory();
		if (!members || !known || !known->complete)
			lb_inspect_process(&processes->inspector, *pid);
	}
	return NULL;
}

struct lb_error *lb_processes_survey(struct lb_processes *processes)
{
	return visit_scope(processes, NULL);
}

struct lb_error *lb_processes_sweep(struct lb_processes *processes, uint64_t now)
{
	struct lb_capture *capture = processes->capture;
	enum lb_scope_kind kind = capture->scope->kind;
	bool by_cgroup = kind == LB_SCOPE_CGROUP || kind == LB_SCOPE_CONTAINER;
	LB_CLEANUP(lb_map_release) struct lb_map members = {0};
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_record) exits = {0};

	/* After a loss, the resolver must first have come past it. */
	if (now < processes->next_sweep || now < processes->inspector.blind.until)
		return NULL;
	if (processes->next_sweep && processes->sweeps_to_skip) {
		processes->sweeps_to_skip--;
		by_cgroup = false;
	} else if (by_cgroup || !processes->next_sweep) {
		LB_TRY(visit_scope(processes, &members));
		processes->sweeps_to_skip =
			LB_MIN(members.count / MEMBERS_A_SWEEP, MOST_SKIPPED_SWEEPS);
	}
	processes->next_sweep = now + SWEEP_INTERVAL;
	lb_map_for_each(entry, &capture->tasks->threads) {
		const struct lb_thread *thread = entry->pointer;
		struct lb_record exit = {PERF_RECORD_EXIT, .pid = thread->process->pid,
					 .tid = thread->tid, .time = lb_now()};
		bool left = by_cgroup && !lb_map_get(&members, exit.pid);

		if (!thread->exit_time && exit.tid > 0 &&
		    (left || !lb_proc_thread_exists(exit.pid, exit.tid)) &&
		    !lb_vector_push(&exits, exit))
			return lb_error_no_memory();
	}
	lb_vector_for_each(exit, &exits)
		notice(processes, exit);
	return NULL;
}

struct lb_error *lb_processes_sync(struct lb_processes *processes)
{
	const struct lb_capture *capture = processes->capture;

	LB_TRY(lb_rings_sync(&processes->urgent.rings, capture->scope, capture->cpus,
			     capture->cpu_count));
	return lb_rings_sync(&processes->data.rings, capture->scope, capture->cpus,
			     capture->cpu_count);
}

static struct perf_event_attr *prepare(struct lb_processes *processes, struct forward_rings *set,
				       size_t size)
{
	struct lb_capture *capture = processes->capture;

	set->owner = processes;
	set->rings = (struct lb_rings){
		.attr = lb_perf_dummy(),
		.size = lb_ring_budget_take(&capture->ring_memory, LB_MIN(RING_SIZE, size)),
		.max_record = LARGEST_RECORD,
		.loop = capture->loop,
		.woken = drain_now,
	};
	set->rings.attr.sample_id_all = true;
	set->rings.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	return &set->rings.attr;
}

struct lb_error *lb_processes_open(struct lb_capture *capture, struct lb_processes **opened)
{
	struct lb_processes *processes = *opened = calloc(1, sizeof(*processes));

	if (!processes)
		return lb_error_no_memory();
	processes->capture = capture;
	processes->drained_at = lb_now();
	processes->next_sweep = lb_now() + SWEEP_INTERVAL;
	lb_inspector_init(&processes->inspector, capture, &processes->urgent.rings);

	struct perf_event_attr *attr =
		prepare(processes, &processes->urgent, capture->ring_memory / 16);

	/* Inodes, not build ids: those can be copied, and are absent from a file that is not
	 * cached. */
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
	attr->namespaces = capture->abilities.namespace_records;
	attr->cgroup = capture->abilities.cgroup_ids;
	attr->ksymbol = capture->abilities.kernel;
	processes->urgent.rings.wakeup = LB_WAKE_AT_ONCE;
	prepare(processes, &processes->data, capture->ring_memory / 32)->mmap_data = true;
	LB_TRY(lb_queue_init(&processes->sorter,
			     LB_MIN(4 * RING_SIZE * capture->cpu_count, LB_GIB)));
	return lb_processes_sync(processes);
}

void lb_processes_free(struct lb_processes *processes)
{
	if (!processes)
		return;
	lb_rings_close(&processes->urgent.rings);
	lb_rings_close(&processes->data.rings);
	lb_queue_release(&processes->sorter);
	lb_map_release(&processes->namespaces);
	lb_inspector_release(&processes->inspector);
	free(processes);
}
