#include "capture/processes/processes.h"

#include <limits.h>

#include "base/clock.h"
#include "capture/processes/inspect.h"
#include "capture/processes/refusals.h"
#include "capture/sampler/ring_budget.h"
#include "capture/sampler/rings.h"
#include "capture/source.h"
#include "resolve/tasks/change.h"

#define RING_SIZE (512 * LB_KIB)
#define KERNEL_RING_SIZE (64 * LB_KIB)
#define LARGEST_RECORD (PATH_MAX + 256)
/* More wakeups than this in a second make a storm, in which each waits for company. */
#define CALM_WAKEUPS 300
#define STORM_DELAY LB_MILLISECOND
#define SECOND_LOOK (20 * LB_MILLISECOND)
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
	struct lb_hooks *hooks;	     /* or NULL */
	struct forward_rings urgent; /* with hooks, only for the kernel's symbols */
	struct forward_rings data;   /* with hooks, not opened */
	struct lb_watch hooks_watch;
	uint64_t hooks_checked_at;
	struct lb_refusals refusals;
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

/* What the BPF program says of a record's task and file. All 0 for one of perf's. */
struct hints {
	uint64_t cgroup;
	struct lb_file_hints file;
};

/* A runtime has set up the cgroup by the exec, and it may be gone before the first harvest. */
static void catch_cgroup(struct lb_processes *processes, const struct lb_record *record,
			 uint64_t id)
{
	struct lb_cgroup_paths *paths = &processes->capture->tasks->cgroups;
	struct lb_change change = {LB_CHANGE_CGROUP, record->pid, record->tid, record->time};

	/* The root has no path to lose. */
	if (paths->ids_work && id == LB_ROOT_CGROUP_ID)
		return;
	change.cgroup = paths->ids_work && id && lb_cgroup_paths_get(paths, id)
				? id
				: lb_cgroup_paths_of_task(paths, record->tid);
	if (change.cgroup)
		queue_change(processes, &change);
}

static void catch_namespace(struct lb_processes *processes, const struct lb_record *record,
			    uint64_t inode, uint64_t cgroup)
{
	struct lb_change change = {LB_CHANGE_NAMESPACE, record->pid, record->tid, record->time};

	/* Every fork reports its namespaces, and nearly always they are the parent's. */
	if (inode != LB_INITIAL_CGROUP_NAMESPACE &&
	    inode != lb_map_get(&processes->namespaces, record->writer_tid)) {
		change.text = lb_inspect_namespace_root(&processes->inspector, record->tid, inode);
		catch_cgroup(processes, record, cgroup);
	}
	lb_map_put(&processes->namespaces, record->tid, inode);
	change.namespace_inode = inode;
	queue_change(processes, &change);
}

static void notice_exec(struct lb_processes *processes, const struct lb_record *record,
			uint64_t cgroup)
{
	const struct lb_capture *capture = processes->capture;
	const struct lb_thread *known = lb_tasks_find(capture->tasks, record->pid, record->tid);
	/* No record tells of the namespace of a task that moved into the scope. */
	bool told = processes->hooks ||
		    (capture->abilities.namespace_records &&
		     (lb_map_get(&processes->namespaces, record->tid) || (known && known->space)));
	uint64_t inode = told ? 0 : lb_proc_namespace(record->tid, "cgroup");

	/* Where samples carry ids, this is only a head start. */
	if (cgroup || processes->wakeups <= CALM_WAKEUPS || !capture->tasks->cgroups.ids_work)
		catch_cgroup(processes, record, cgroup);
	if (inode)
		catch_namespace(processes, record, inode, cgroup);
}

static void notice(struct lb_processes *processes, const struct lb_record *record,
		   const struct hints *hints)
{
	struct lb_change change;

	if (!lb_change_from_record(processes->capture->tasks, record, &change))
		return;
	/* All tasks outside our PID namespace have id 0, and would take each other's names. */
	if (change.kind != LB_CHANGE_KERNEL_SYMBOL && record->tid <= 0)
		return;
	if (change.kind == LB_CHANGE_NAMESPACE) {
		if (change.namespace_inode)
			catch_namespace(processes, record, change.namespace_inode, 0);
		return;
	}
	if (record->type == PERF_RECORD_MMAP)
		change.file = lb_inspect_mapped_file(&processes->inspector, record, &hints->file);
	if (change.kind == LB_CHANGE_CODE_MAPPING && change.file &&
	    change.file->kind == LB_MODULE_ANONYMOUS)
		lb_resolver_see_anonymous_code(processes->capture->resolver, record->pid,
					       record->tid);
	queue_change(processes, &change);
	if (change.kind == LB_CHANGE_EXEC || change.kind == LB_CHANGE_FORK)
		lb_inspector_expect(&processes->inspector, record->tid, record->time);
	if (change.kind == LB_CHANGE_EXEC || change.kind == LB_CHANGE_EXIT)
		lb_held_mounts_depart(&processes->inspector.mounts, record->tid, record->time);
	if (change.kind == LB_CHANGE_EXEC)
		notice_exec(processes, record, hints->cgroup);
	if (change.kind == LB_CHANGE_FORK && record->pid == record->tid && record->other.pid > 0)
		lb_map_put(&processes->inspector.parents, record->pid, record->other.pid);
	if (change.kind == LB_CHANGE_EXIT) {
		lb_map_remove(&processes->namespaces, record->tid);
		lb_map_remove(&processes->inspector.parents, record->tid);
	}
	lb_sources_notice(processes->capture, record);
}

/* perf's records have no status, no arguments, and no sign of which thread was the last. */
static void notice_plain_life(struct lb_processes *processes, const struct lb_record *record)
{
	bool is_exit = record->type == PERF_RECORD_EXIT;
	bool is_exec =
		record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct lb_life_record life = {
		.is_exit = is_exit,
		.may_live_on = is_exit,
		.pid = record->pid,
		.tid = record->tid,
		.parent = is_exit ? record->other.pid
				  : (pid_t)lb_map_get(&processes->inspector.parents, record->pid),
		.time = record->time,
		.exit_code = LB_UNKNOWN_EXIT_CODE,
	};

	if ((is_exit || is_exec) && record->tid > 0)
		lb_sources_notice_life(processes->capture, &life);
}

static struct lb_error *notice_sorted(void *context, const void *bytes, size_t size)
{
	struct forward_rings *from = context;
	struct lb_record record;

	/* The kernel writes forks and exits to every event that asks for mappings. */
	if (!lb_record_parse(&from->rings.attr, bytes, size, &record) ||
	    (from != &from->owner->urgent && record.type != PERF_RECORD_MMAP))
		return NULL;
	notice(from->owner, &record, &(struct hints){0});
	notice_plain_life(from->owner, &record);
	return NULL;
}

static void sort_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct forward_rings *from = reader->context;
	uint64_t time = lb_record_time(&from->rings.attr, bytes, size);

	from->owner->overloaded |=
		!lb_queue_push(&from->owner->sorter, time, bytes, size, notice_sorted, from);
}

/* Each record of the BPF program names its task's namespace, which is seldom news. */
static void follow_namespace(struct lb_processes *processes, const struct lb_record *record,
			     uint64_t inode, uint64_t cgroup)
{
	if (inode && inode != lb_map_get(&processes->namespaces, record->tid))
		catch_namespace(processes, record, inode, cgroup);
}

static void notice_hooked_fork(struct lb_processes *processes, const struct lb_hook_record *fork)
{
	const struct lb_record *record = &fork->record;
	struct lb_record parent = {.pid = record->other.pid,
				   .tid = record->other.tid,
				   .writer_tid = record->other.tid,
				   .time = record->time};

	follow_namespace(processes, &parent, fork->parent_namespace, 0);
	notice(processes, record, &(struct hints){0});
	if (fork->head.cgroup_namespace)
		catch_namespace(processes, record, fork->head.cgroup_namespace, fork->head.cgroup);
	if (record->pid == record->tid && processes->capture->tasks->cgroups.ids_work)
		catch_cgroup(processes, record, fork->head.cgroup);
}

static void notice_refusal(struct lb_processes *processes, const struct lb_hook_head *refusal)
{
	uint64_t now = lb_now();

	lb_inspector_expect(&processes->inspector, refusal->pid, now);
	processes->overloaded |= !lb_refusals_queue(&processes->refusals, refusal, now);
	/* A greeting of the marks library counts as code. */
	if (refusal->detail == LB_HOOK_CODE_MAPPINGS)
		lb_sources_notice(processes->capture,
				  &(struct lb_record){PERF_RECORD_LOST, .pid = refusal->pid,
						      .time = refusal->time});
}

static struct lb_error *notice_hooked(void *context, const void *bytes, size_t size)
{
	struct lb_processes *processes = context;
	struct lb_hook_record hooked;
	const struct lb_hook_head *head = &hooked.head;

	if (!lb_hook_decode(bytes, size, &hooked)) {
		processes->overloaded = true;
	} else if (head->kind == LB_HOOK_FORK) {
		notice_hooked_fork(processes, &hooked);
	} else if (head->kind == LB_HOOK_REFUSAL) {
		notice_refusal(processes, head);
	} else {
		notice(processes, &hooked.record, &(struct hints){head->cgroup, hooked.file});
		if (head->kind != LB_HOOK_EXIT && head->tid > 0)
			follow_namespace(processes, &hooked.record, head->cgroup_namespace,
					 head->cgroup);
		if (hooked.life.pid > 0)
			lb_sources_notice_life(processes->capture, &hooked.life);
	}
	return NULL;
}

static void sort_hooked(void *context, const void *bytes, size_t size)
{
	struct lb_processes *processes = context;
	const struct lb_hook_head *head = bytes;

	processes->overloaded |= !lb_queue_push(&processes->sorter, head->time, bytes, size,
						notice_hooked, processes);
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

/* With hooks, the rings of all CPUs need no look each time that those wake us. */
static struct lb_error *drain(struct lb_processes *processes, bool only_hooks)
{
	uint64_t since = processes->drained_at;

	processes->drained_at = lb_now();

	bool whole = only_hooks || empty_rings(&processes->urgent);
	bool data_whole = processes->hooks || empty_rings(&processes->data);

	if (processes->hooks) {
		/* Those rings then have only the kernel's symbols. */
		if (!whole)
			lb_resolver_miss_kernel_changes(processes->capture->resolver);
		lb_hooks_control(processes->hooks)->wakes_at_exec =
			!processes->capture->tasks->cgroups.ids_work;
		whole = lb_hooks_read(processes->hooks, sort_hooked, processes);
	}
	LB_TRY(lb_queue_drain(&processes->sorter, LB_FOREVER));
	if (!whole || processes->overloaded)
		return report_loss(processes, since);
	return data_whole ? NULL : report_data_loss(processes, since);
}

struct lb_error *lb_processes_drain(struct lb_processes *processes)
{
	uint64_t since = processes->hooks_checked_at;

	processes->hooks_checked_at = lb_now();
	LB_TRY(drain(processes, false));
	if (processes->hooks && lb_hooks_were_skipped(processes->hooks))
		return report_loss(processes, since);
	return NULL;
}

/* For records that would have woken us, had the BPF program known then what it knows now. */
static void look_again(struct lb_processes *processes, bool let_go_of_files)
{
	bool *has_new_pinner = &processes->inspector.mounts.has_new_pinner;

	if (!*has_new_pinner && !let_go_of_files)
		return;
	*has_new_pinner = false;
	lb_note_error(&processes->capture->meta->notes, drain(processes, processes->hooks));
	if (*has_new_pinner)
		lb_capture_harvest_by(processes->capture, lb_now() + SECOND_LOOK);
}

void lb_processes_see_namespace(struct lb_processes *processes, const struct lb_sample *sample,
				uint64_t inode)
{
	struct lb_tasks *tasks = processes->capture->tasks;
	struct lb_thread *thread = lb_tasks_find(tasks, sample->pid, sample->tid);

	if (!inode || !thread || thread->exit_time || !thread->space ||
	    thread->space->inode == inode)
		return;

	LB_AUTOFREE char *root =
		inode == LB_INITIAL_CGROUP_NAMESPACE
			? NULL
			: lb_inspect_namespace_root(&processes->inspector, thread->tid, inode);

	lb_tasks_set_namespace(tasks, thread, inode, root, sample->time);
}

void lb_processes_shrink(struct lb_processes *processes)
{
	lb_queue_shrink(&processes->sorter);
}

void lb_processes_caught_up(struct lb_processes *processes)
{
	lb_note_error(&processes->capture->meta->notes, lb_refusals_report(&processes->refusals));
	look_again(processes, lb_inspector_caught_up(&processes->inspector));
}

static struct lb_error *drain_now(struct lb_processes *processes, bool only_hooks)
{
	struct lb_capture *capture = processes->capture;

	if (processes->drained_at > processes->counting_since + LB_SECOND) {
		processes->counting_since = processes->drained_at;
		/* Not from zero, so that a storm that goes on is not taken for a calm. */
		processes->wakeups = processes->wakeups > 2 * CALM_WAKEUPS ? CALM_WAKEUPS : 0;
	}
	if (++processes->wakeups > CALM_WAKEUPS)
		usleep(STORM_DELAY / LB_MICROSECOND);
	lb_note_error(&capture->meta->notes, drain(processes, only_hooks));
	look_again(processes, false);
	if (capture->queue->used > 2 * LB_MIB)
		lb_capture_harvest_by(capture, 0);
	return NULL;
}

static struct lb_error *on_ring_wakeup(struct lb_rings *rings, struct lb_cpu_ring *cpu)
{
	return drain_now(LB_CONTAINER_OF(rings, struct forward_rings, rings)->owner, false);
}

static struct lb_error *on_hooks_wakeup(struct lb_watch *watch)
{
	return drain_now(LB_CONTAINER_OF(watch, struct lb_processes, hooks_watch), true);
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
		notice(processes, exit, &(struct hints){0});
	return NULL;
}

struct lb_error *lb_processes_sync(struct lb_processes *processes)
{
	const struct lb_capture *capture = processes->capture;

	LB_TRY(lb_rings_sync(&processes->urgent.rings, capture->scope, capture->cpus,
			     capture->cpu_count));
	if (processes->hooks)
		return NULL;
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
		.woken = on_ring_wakeup,
	};
	set->rings.attr.sample_id_all = true;
	set->rings.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	return &set->rings.attr;
}

static void prepare_for_tasks(struct lb_processes *processes)
{
	struct lb_capture *capture = processes->capture;
	struct perf_event_attr *attr =
		prepare(processes, &processes->urgent, capture->ring_memory / 16);

	/* Inodes, not build ids: those can be copied, and are absent from a file that is not
	 * cached. */
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
	attr->namespaces = capture->abilities.namespace_records;
	attr->cgroup = capture->abilities.cgroup_ids;
	processes->urgent.rings.wakeup = LB_WAKE_AT_ONCE;
	prepare(processes, &processes->data, capture->ring_memory / 32)->mmap_data = true;
}

static struct lb_error *open_hooks(struct lb_processes *processes)
{
	struct lb_capture *capture = processes->capture;

	if (!capture->bpf)
		return NULL;
	processes->hooks_watch.ready = on_hooks_wakeup;

	LB_OWNED(lb_error)
	error = lb_hooks_open(capture, &processes->hooks_watch, &processes->hooks);

	if (!error)
		return NULL;
	return lb_meta_set(capture->meta, "process records", "from perf events: %s",
			   error->message);
}

struct lb_error *lb_processes_open(struct lb_capture *capture, struct lb_processes **opened)
{
	struct lb_processes *processes = *opened = calloc(1, sizeof(*processes));

	if (!processes)
		return lb_error_no_memory();
	processes->capture = processes->refusals.capture = capture;
	processes->drained_at = processes->hooks_checked_at = lb_now();
	processes->next_sweep = lb_now() + SWEEP_INTERVAL;
	LB_TRY(open_hooks(processes));
	lb_inspector_init(&processes->inspector, capture, &processes->urgent.rings,
			  processes->hooks);
	if (processes->hooks) {
		prepare(processes, &processes->urgent, KERNEL_RING_SIZE);
		processes->urgent.rings.host_wide = true;
	} else {
		prepare_for_tasks(processes);
	}
	processes->urgent.rings.attr.ksymbol = capture->abilities.kernel;
	LB_TRY(lb_queue_init(&processes->sorter,
			     LB_MIN(4 * RING_SIZE * capture->cpu_count, LB_GIB)));
	return lb_processes_sync(processes);
}

void lb_processes_send_arguments(struct lb_processes *processes, bool of_every_program)
{
	if (processes->hooks)
		lb_hooks_control(processes->hooks)->sends_arguments = of_every_program;
}

bool lb_processes_come_from_bpf(const struct lb_processes *processes)
{
	return processes->hooks;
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
	lb_refusals_release(&processes->refusals);
	lb_hooks_free(processes->hooks);
	free(processes);
}
