/*
 * The kernel records no unmapping, so a library that was unloaded stays open here while its process
 * lives. That is harmless until nothing else keeps its mount busy: then we let go of it.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "capture/source.h"

#define INTERVAL (2 * LB_SECOND - 100 * LB_MILLISECOND)

struct unmapped {
	struct lb_capture *capture;
	uint64_t next_look;
};

struct stale_mapping {
	pid_t pid;
	uint64_t start;
	uint64_t time;
};

struct search {
	const struct lb_mapping *wanted;
	bool found;
};

static void match(void *context, struct lb_mmap_record *live)
{
	struct search *search = context;
	const struct lb_mapping *wanted = search->wanted;

	search->found |= live->inode && live->start < wanted->end &&
			 wanted->start < live->start + live->length &&
			 live->start - live->file_offset == wanted->start - wanted->file_offset;
}

/* True where it cannot be told. */
static bool is_mapped(pid_t tid, const struct lb_mapping *mapping)
{
	struct search search = {mapping};
	struct stat status;
	char entry[64];

	snprintf(entry, sizeof(entry), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	if (lstat(lb_proc_path(tid, entry).text, &status) == 0)
		return true;
	/* It may only have been split. */
	return !lb_proc_each_mapping(tid, match, &search) || search.found;
}

/* Its path stays, so that no sample could take the names of an older mapping. */
static struct lb_error *let_go(void *context, const void *item, size_t size)
{
	struct lb_capture *capture = context;
	const struct stale_mapping *stale = item;
	struct lb_process *process = lb_map_get_pointer(&capture->tasks->processes, stale->pid);
	const struct lb_mapping *old =
		process ? lb_mappings_find(process->code, stale->start) : NULL;

	if (!old || old->time != stale->time)
		return NULL;

	struct lb_mapping closed = *old;

	closed.file = lb_file_named(lb_resolver_files(capture->resolver), old->file->path, "");
	if (!closed.file)
		return lb_error_no_memory();
	lb_mappings_add(&process->code, &closed);
	lb_file_drop(closed.file);
	return NULL;
}

static void check_process(struct lb_capture *capture, const struct lb_thread *thread,
			  struct lb_map *busy_mounts)
{
	size_t count;
	const struct lb_mapping *mappings = lb_mappings_list(thread->process->code, &count);

	for (size_t i = 0; i < count; i++) {
		const struct lb_file *file = mappings[i].file;
		uint64_t mount = file->mount == file->root_mount ? 0 : file->mount;
		struct stale_mapping stale = {thread->process->pid, mappings[i].start,
					      mappings[i].time};

		if (!mount || lb_map_get(busy_mounts, mount))
			continue;
		if (is_mapped(thread->tid, &mappings[i])) {
			lb_map_put(busy_mounts, mount, 1);
			continue;
		}
		/* After the samples that were taken in it. */
		lb_queue_push(capture->queue, lb_now(), &stale, sizeof(stale), let_go, capture);
		lb_capture_harvest_by(capture, 0);
	}
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct unmapped *unmapped = state;
	struct lb_tasks *tasks = unmapped->capture->tasks;
	LB_CLEANUP(lb_map_release) struct lb_map busy_mounts = {0};

	if (now < unmapped->next_look)
		return NULL;
	unmapped->next_look = now + INTERVAL;
	tasks->visits++;
	lb_map_for_each(entry, &tasks->threads) {
		const struct lb_thread *thread = entry->pointer;

		if (thread->exit_time || thread->process->visit == tasks->visits)
			continue;
		thread->process->visit = tasks->visits;
		check_process(unmapped->capture, thread, &busy_mounts);
	}
	return NULL;
}

static struct lb_error *open_unmapped(struct lb_capture *capture, void **state)
{
	struct unmapped *unmapped = *state = calloc(1, sizeof(*unmapped));

	if (!unmapped)
		return lb_error_no_memory();
	unmapped->capture = capture;
	return NULL;
}

const struct lb_source lb_unmapped_source = {
	.name = "checks for unloaded libraries",
	.open = open_unmapped,
	.close = free,
	.tick = tick,
};
