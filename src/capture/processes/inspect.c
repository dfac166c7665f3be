#include "capture/processes/inspect.h"

#include <fcntl.h>
#include <limits.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "capture/source.h"
#include "host/mapped_file.h"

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
				   const struct lb_record *record)
{
	struct lb_file *file =
		lb_map_get_pointer(&inspector->recent, recent_key(inspector, record));

	return file && lb_file_is_untouched(file) ? lb_file_hold(file) : NULL;
}

static void remember(struct lb_host_inspector *inspector, const struct lb_record *record,
		     const struct statx *status, struct lb_file *file)
{
	uint64_t key = recent_key(inspector, record);
	struct lb_file *old = lb_map_get_pointer(&inspector->recent, key);

	/* Where the devices differ, as on btrfs, the record's numbers fit more than one file. */
	if (!key || !file || status->stx_dev_major != record->mmap.major ||
	    status->stx_dev_minor != record->mmap.minor ||
	    !lb_map_put_pointer(&inspector->recent, key, file))
		return;
	lb_file_hold(file);
	lb_file_drop(old);
}

static void forget_recent(struct lb_host_inspector *inspector)
{
	lb_map_for_each(entry, &inspector->recent)
		lb_file_drop(entry->pointer);
	lb_map_release(&inspector->recent);
	inspector->recent_since = lb_now();
}

static struct lb_file *find_afresh(struct lb_host_inspector *inspector,
				   const struct lb_record *record)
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

	struct lb_file *file = hold_file(inspector->capture, record->mmap.path, &found);

	close(found.path_fd);
	remember(inspector, record, &found.status, file);
	return file;
}

struct lb_file *lb_inspect_mapped_file(struct lb_host_inspector *inspector,
				       const struct lb_record *record)
{
	struct lb_file *file = NULL;

	if (record->mmap.executable && record->mmap.inode &&
	    !(file = find_recent(inspector, record)))
		file = find_afresh(inspector, record);
	if (file)
		lb_held_mounts_map(&inspector->mounts, file, record->tid);
	return file ? file
		    : lb_file_named(lb_resolver_files(inspector->capture->resolver),
				    record->mmap.path, "");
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
};

static void add_mapping(void *context, struct lb_mmap_record *found)
{
	const struct map_reading *reading = context;
	struct lb_process *process = reading->thread->process;
	struct lb_record record = {PERF_RECORD_MMAP, .pid = process->pid,
				   .tid = reading->thread->tid, .time = lb_now(), .mmap = *found};
	struct lb_mapping mapping = {found->start, found->start + found->length, found->file_offset,
				     0, lb_inspect_mapped_file(reading->inspector, &record)};

	if (mapping.file)
		lb_mappings_add(found->executable ? &process->code : &process->data, &mapping);
	lb_file_drop(mapping.file);
	lb_sources_notice(reading->inspector->capture, &record);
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

static bool birth_is_unread(const struct lb_host_inspector *inspector,
			    const struct lb_thread *thread)
{
	const struct lb_rings *rings = inspector->rings;
	struct lb_ring_reader *reader = &inspector->capture->reader;
	struct search search = {&rings->attr, thread};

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
		       const struct lb_rings *rings)
{
	*inspector =
		(struct lb_host_inspector){.hook = {inspect}, .capture = capture, .rings = rings};
	lb_held_mounts_init(&inspector->mounts, capture);
	capture->tasks->inspector = &inspector->hook;
}

static bool was_applied(struct lb_map_entry *change, void *capture)
{
	return change->value <= ((struct lb_capture *)capture)->harvested;
}

static bool drop_if_in_the_way(struct lb_map_entry *recent, void *mounts)
{
	if (!lb_held_mounts_in_the_way(mounts, recent->pointer))
		return false;
	lb_file_drop(recent->pointer);
	return true;
}

void lb_inspector_caught_up(struct lb_host_inspector *inspector)
{
	lb_map_remove_if(&inspector->pending, was_applied, inspector->capture);
	if (lb_held_mounts_review(&inspector->mounts))
		lb_map_remove_if(&inspector->recent, drop_if_in_the_way, &inspector->mounts);
	if (inspector->capture->harvested > inspector->recent_since + RECENT)
		forget_recent(inspector);
}

void lb_inspector_release(struct lb_host_inspector *inspector)
{
	forget_recent(inspector);
	lb_held_mounts_release(&inspector->mounts);
	lb_map_release(&inspector->parents);
	lb_map_release(&inspector->pending);
}
