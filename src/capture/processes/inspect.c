#include "capture/processes/inspect.h"

#include <fcntl.h>
#include <limits.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "capture/processes/moved_text.h"
#include "capture/source.h"
#include "host/mapped_file.h"
#include "resolve/stacks/vms.h"

#define MAX_WITNESSES 6
#define RECENT (900 * LB_MILLISECOND)
#define RETRY_INTERVAL LB_SECOND
/* A new binary is read this soon if it is sampled, since it might be overwritten in place. */
#define FIRST_LOOK (50 * LB_MILLISECOND)

/* The task, its ancestors and the recorder: any of them may have outlived the others. */
static size_t list_witnesses(const struct lb_host_inspector *inspector,
			     const struct lb_record *record, pid_t witnesses[MAX_WITNESSES])
{
	size_t count = 0;

	witnesses[count++] = record->tid;
	if (record->pid != record->tid)
		witnesses[count++] = record->pid;
	for (pid_t pid = record->pid;
	     count < MAX_WITNESSES - 1 && (pid = lb_map_get(&inspector->parents, pid));)
		witnesses[count++] = pid;
	witnesses[count++] = getpid();
	return count;
}

static struct lb_file *hold_file(struct lb_capture *capture, const char *path,
				 const struct lb_mapped_file *found)
{
	struct lb_files *files = lb_resolver_files(capture->resolver);
	struct lb_file *file = lb_file_if_open(files, path, found);
	uint64_t unknown_before = files->unknown_files_seen;

	if (file)
		return file;

	LB_AUTOCLOSE int root = lb_open(lb_proc_path(found->witness, "root").text, O_PATH);

	file = lb_file_opened(files, path, found, root);
	if (files->unknown_files_seen != unknown_before)
		lb_capture_harvest_by(capture, lb_now() + FIRST_LOOK);
	return file;
}

/*
 * A script or a build starts the same programs over and over, and looking each up in /proc would
 * cost us a tenth of what it costs them. Only siblings share an answer, since it holds a mount.
 * The BPF program's key takes in the mount and the file's version, so all can share that.
 */
static uint64_t recent_key(const struct lb_host_inspector *inspector,
			   const struct lb_record *record)
{
	const struct lb_mmap_record *mapping = &record->mmap;
	uint64_t words[] = {lb_map_get(&inspector->parents, record->pid),
			    mapping->major,
			    mapping->minor,
			    mapping->inode,
			    mapping->generation,
			    lb_hash_bytes(mapping->path, strlen(mapping->path))};

	return words[0] ? lb_hash_bytes(words, sizeof(words)) : 0;
}

static struct lb_file *find_recent(struct lb_host_inspector *inspector,
				   const struct lb_record *record, uint64_t exact_key)
{
	struct lb_file *file =
		lb_map_get_pointer(&inspector->recent, exact_key ?: recent_key(inspector, record));

	return file && (exact_key ? file->fd >= 0 : lb_file_is_untouched(file)) ? lb_file_hold(file)
										: NULL;
}

/* Tells the BPF program whether we need waking for the file that has this key. */
static void set_held(struct lb_host_inspector *inspector, uint64_t key, bool held)
{
	uint64_t *slot = &lb_hooks_control(inspector->hooks)->held_files[key % LB_HOOK_HELD_FILES];

	if (held || *slot == key)
		__atomic_store_n(slot, held ? key : 0, __ATOMIC_RELAXED);
}

static void remember(struct lb_host_inspector *inspector, const struct lb_record *record,
		     uint64_t exact_key, const struct lb_mapped_file *found, struct lb_file *file)
{
	uint64_t key = exact_key ?: recent_key(inspector, record);
	struct lb_file *old = lb_map_get_pointer(&inspector->recent, key);
	/* Where the devices differ, as on btrfs, the record's numbers fit more than one file. */
	bool is_sure = exact_key ? !found->unconfirmed.number
				 : found->status.stx_dev_major == record->mmap.major &&
					   found->status.stx_dev_minor == record->mmap.minor;

	if (!key || !file || !is_sure || !lb_map_put_pointer(&inspector->recent, key, file))
		return;
	lb_file_hold(file);
	lb_file_drop(old);
	if (exact_key)
		set_held(inspector, key, file->fd >= 0);
}

static void let_go(struct lb_host_inspector *inspector, const struct lb_map_entry *recent)
{
	if (inspector->hooks)
		set_held(inspector, recent->key, false);
	lb_file_drop(recent->pointer);
}

static void forget_recent(struct lb_host_inspector *inspector)
{
	lb_map_for_each(entry, &inspector->recent)
		let_go(inspector, entry);
	lb_map_release(&inspector->recent);
	inspector->recent_since = lb_now();
}

static struct lb_file *find_afresh(struct lb_host_inspector *inspector,
				   const struct lb_record *record,
				   const struct lb_file_hints *hints)
{
	pid_t witnesses[MAX_WITNESSES];
	struct lb_mapped_file found;

	if (!lb_find_mapped_file(&record->mmap,
				 lb_read_clock(CLOCK_REALTIME) - (lb_now() - record->time),
				 witnesses, list_witnesses(inspector, record, witnesses), &found)) {
		if (found.timed_out)
			lb_note_unread(&inspector->capture->meta->notes, record->mmap.path);
		return NULL;
	}
	if (found.unconfirmed.number)
		found.unconfirmed.backing = hints->backing;

	struct lb_file *file = hold_file(inspector->capture, record->mmap.path, &found);

	close(found.path_fd);
	remember(inspector, record, hints->key, &found, file);
	return file;
}

/* Each process of a runtime must wake us, since its names die with it. */
static void expect_runtime(struct lb_host_inspector *inspector, const struct lb_file *file,
			   uint64_t exact_key)
{
	uint64_t look = lb_resolver_see_code_file(inspector->capture->resolver, file);

	lb_capture_harvest_by(inspector->capture, look);
	if (exact_key && look != LB_FOREVER && file->size >= LB_SMALLEST_RUNTIME)
		set_held(inspector, exact_key, false);
}

struct lb_file *lb_inspect_mapped_file(struct lb_host_inspector *inspector,
				       const struct lb_record *record,
				       const struct lb_file_hints *hints)
{
	struct lb_file *file = NULL;

	if (record->mmap.executable && record->mmap.inode &&
	    !(file = find_recent(inspector, record, hints->key)))
		file = find_afresh(inspector, record, hints);
	if (file) {
		lb_held_mounts_map(&inspector->mounts, file, record->tid);
		expect_runtime(inspector, file, hints->key);
	}
	return file ? file
		    : lb_file_named(lb_resolver_files(inspector->capture->resolver),
				    record->mmap.path, "");
}

void lb_inspector_expect(struct lb_host_inspector *inspector, pid_t tid, uint64_t time)
{
	lb_map_put(&inspector->pending, tid, LB_MAX(time, lb_map_get(&inspector->pending, tid)));
}

char *lb_inspect_namespace_root(struct lb_host_inspector *inspector, pid_t tid, uint64_t inode)
{
	char root[PATH_MAX];

	if (!lb_cgroups_namespace_root(inspector->capture->cgroups, tid, inode, root, sizeof(root)))
		return NULL;
	return strdup(root);
}

struct map_reading {
	struct lb_host_inspector *inspector;
	struct lb_thread *thread;
	struct lb_moved_text moved_text;
};

static void add_moved_text(struct map_reading *reading, const struct lb_mmap_record *next)
{
	struct lb_mmap_record moved;

	if (!lb_moved_text_see(&reading->moved_text, next, &moved))
		return;

	struct lb_mappings **code = &reading->thread->process->code;
	const struct lb_mapping *text =
		lb_mappings_find(*code, next->executable ? next->start : moved.start - 1);

	if (text)
		lb_mappings_add(code, &(struct lb_mapping){moved.start, moved.start + moved.length,
							   moved.file_offset, 0, text->file});
}

static void add_mapping(void *context, struct lb_mmap_record *found)
{
	struct map_reading *reading = context;
	struct lb_process *process = reading->thread->process;
	struct lb_record record = {PERF_RECORD_MMAP, .pid = process->pid,
				   .tid = reading->thread->tid, .time = lb_now(), .mmap = *found};
	struct lb_mapping mapping = {
		found->start, found->start + found->length, found->file_offset, 0,
		lb_inspect_mapped_file(reading->inspector, &record, &(struct lb_file_hints){0})};

	if (mapping.file)
		lb_mappings_add(found->executable ? &process->code : &process->data, &mapping);
	lb_file_drop(mapping.file);
	add_moved_text(reading, found);
	lb_sources_notice(reading->inspector->capture, &record);
}

static void read_origin(const struct lb_tasks *tasks, struct lb_process *process)
{
	pid_t pid = lb_proc_forked_from(process->pid);
	const struct lb_process *parent = pid ? lb_map_get_pointer(&tasks->processes, pid) : NULL;
	LB_AUTOCLOSE int fd = parent ? lb_open(lb_proc_path(process->pid, "").text, O_PATH) : -1;
	uint64_t started;

	/* That time is early by up to a tick. */
	if (fd >= 0 && lb_proc_start_time(fd, &started))
		process->origin = (struct lb_fork_origin){
			pid, parent->serial, started + LB_SECOND / sysconf(_SC_CLK_TCK)};
}

static void read_image(struct lb_host_inspector *inspector, struct lb_thread *thread)
{
	struct lb_process *process = thread->process;
	char name[LB_COMM_SIZE];

	process->inspected_at = lb_now();
	if (!lb_proc_comm(process->pid, name))
		return;
	lb_copy_text(process->name, sizeof(process->name), name);
	process->renames++;

	size_t mappings = lb_proc_each_mapping(thread->tid, add_mapping,
					       &(struct map_reading){inspector, thread});

	if (!process->origin.pid)
		read_origin(inspector->capture->tasks, process);
	/* A main thread that has exited shows no mappings, and neither does a kernel thread. */
	process->complete = mappings || lb_proc_is_kernel_thread(thread->tid);
}

static void read_thread(struct lb_host_inspector *inspector, struct lb_thread *thread)
{
	struct lb_tasks *tasks = inspector->capture->tasks;
	const struct lb_thread *main =
		lb_tasks_find(tasks, thread->process->pid, thread->process->pid);
	uint64_t inode = lb_proc_namespace(thread->tid, "cgroup");
	/* The inode alone could be that of a namespace whose end is still in the queue. */
	bool is_known = inode == LB_INITIAL_CGROUP_NAMESPACE ||
			(main && main->space && main->space->inode == inode);
	LB_AUTOFREE char *root = inode && !is_known
					 ? lb_inspect_namespace_root(inspector, thread->tid, inode)
					 : NULL;
	char comm[LB_COMM_SIZE];

	if (lb_proc_comm(thread->tid, comm))
		lb_thread_rename(thread, comm);
	thread->complete = true;
	lb_tasks_set_namespace(tasks, thread, inode, root, lb_now());
}

struct search {
	const struct perf_event_attr *attr;
	const struct lb_thread *thread;
	bool found;
};

static void look_for_birth(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct search *search = reader->context;
	struct lb_record record;

	if (lb_record_parse(search->attr, bytes, size, &record) &&
	    (record.type == PERF_RECORD_FORK ||
	     (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC)))
		search->found |= record.tid == search->thread->tid ||
				 record.tid == search->thread->process->pid;
}

static void look_for_hooked_birth(void *context, const void *record, size_t size)
{
	struct search *search = context;
	const struct lb_hook_head *head = record;

	if (head->kind == LB_HOOK_FORK || head->kind == LB_HOOK_EXEC)
		search->found |= head->tid == search->thread->tid ||
				 head->tid == search->thread->process->pid;
}

static bool birth_is_unread(const struct lb_host_inspector *inspector,
			    const struct lb_thread *thread)
{
	const struct lb_rings *rings = inspector->rings;
	struct lb_ring_reader *reader = &inspector->capture->reader;
	struct search search = {&rings->attr, thread};

	if (inspector->hooks) {
		lb_hooks_peek(inspector->hooks, look_for_hooked_birth, &search);
		return search.found;
	}
	reader->record = look_for_birth;
	reader->context = &search;
	for (size_t cpu = 0; cpu < rings->cpu_count; cpu++)
		if (rings->cpus[cpu].ring.data)
			lb_ring_peek_forward(&rings->cpus[cpu].ring, reader);
	reader->context = NULL;
	return search.found;
}

/* Whether the thread may have been born, or become another program, between `time` and now. */
static bool may_have_changed(const struct lb_host_inspector *inspector,
			     const struct lb_thread *thread, uint64_t time)
{
	return lb_map_get(&inspector->pending, thread->process->pid) > time ||
	       lb_map_get(&inspector->pending, thread->tid) > time ||
	       time < inspector->blind.until || birth_is_unread(inspector, thread);
}

static void inspect(struct lb_inspector *hook, struct lb_thread *thread, uint64_t time)
{
	struct lb_host_inspector *inspector = LB_CONTAINER_OF(hook, struct lb_host_inspector, hook);
	const struct lb_process *process = thread->process;
	bool new_thread = !thread->complete;

	/* What we read serves every item from here on, whichever time the caller asks about. */
	time = LB_MIN(time, inspector->capture->queue->position);
	if (may_have_changed(inspector, thread, time))
		return;
	if (new_thread)
		read_thread(inspector, thread);
	if (!process->complete && (new_thread || time > process->inspected_at + RETRY_INTERVAL))
		read_image(inspector, thread);
}

void lb_inspect_process(struct lb_host_inspector *inspector, pid_t pid)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};

	if (lb_map_get(&inspector->pending, pid))
		return;
	lb_proc_list_threads(pid, &tids);
	lb_vector_for_each(tid, &tids) {
		struct lb_thread *thread = lb_tasks_get(inspector->capture->tasks, pid, *tid);

		if (!thread || thread->exit_time)
			continue;
		if (tid == tids.items)
			thread->process->complete = false;
		read_thread(inspector, thread);
		if (!thread->process->complete)
			read_image(inspector, thread);
	}
}

void lb_inspector_init(struct lb_host_inspector *inspector, struct lb_capture *capture,
		       const struct lb_rings *rings, const struct lb_hooks *hooks)
{
	*inspector = (struct lb_host_inspector){
		.hook = {inspect}, .capture = capture, .rings = rings, .hooks = hooks};
	lb_held_mounts_init(&inspector->mounts, capture);
	inspector->mounts.control = hooks ? lb_hooks_control(hooks) : NULL;
	capture->tasks->inspector = &inspector->hook;
}

static bool was_applied(struct lb_map_entry *change, void *capture)
{
	return change->value <= ((struct lb_capture *)capture)->harvested;
}

static bool drop_if_in_the_way(struct lb_map_entry *recent, void *context)
{
	struct lb_host_inspector *inspector = context;

	if (!lb_held_mounts_in_the_way(&inspector->mounts, recent->pointer))
		return false;
	let_go(inspector, recent);
	return true;
}

bool lb_inspector_caught_up(struct lb_host_inspector *inspector)
{
	size_t held = inspector->recent.count;

	lb_map_remove_if(&inspector->pending, was_applied, inspector->capture);
	if (lb_held_mounts_review(&inspector->mounts))
		lb_map_remove_if(&inspector->recent, drop_if_in_the_way, inspector);
	if (inspector->capture->harvested > inspector->recent_since + RECENT)
		forget_recent(inspector);
	return inspector->hooks && inspector->recent.count < held;
}

void lb_inspector_release(struct lb_host_inspector *inspector)
{
	forget_recent(inspector);
	lb_held_mounts_release(&inspector->mounts);
	lb_map_release(&inspector->parents);
	lb_map_release(&inspector->pending);
}
