/*
 * Only an exec replaces a program and the libraries that it started with. After an exec they are
 * at other random addresses, so an address that is still in one of them is still that one's.
 */
#include "import/perf_data/stale_names.h"

#include <fnmatch.h>

#include "base/shortage.h"
#include "base/text.h"
#include "perf/chain.h"

/* x86-64 has 28 random bits. arm64 may have 18, which is too few to rule out a coincidence. */
#define FIRST_RANDOM_ADDRESS 0x400000000000
#define FIRST_LIBRARY_ADDRESS 0x600000000000
/* Where the program and the loader are with randomisation off. */
#define PLAIN_PROGRAM_ADDRESS 0x555555554000
#define PLAIN_LOADER_ADDRESSES ((struct lb_range){0x7ffff7000000, 0x7ffff7ffffff})

/* A program at a fixed address, which is not believed until a sample rules out an exec. */
struct suspended {
	uint64_t process;
	struct lb_mappings *fixed;
	struct lb_mappings *random;
};

static bool is_called(const struct lb_mapping *mapping, const char *pattern)
{
	return fnmatch(pattern, lb_base_name(mapping->file->path), FNM_EXTMATCH) == 0;
}

static bool is_randomised(const struct lb_mapping *mappings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (mappings[i].start - mappings[i].file_offset == PLAIN_PROGRAM_ADDRESS ||
		    lb_ranges_overlap((struct lb_range){mappings[i].start, mappings[i].end},
				      PLAIN_LOADER_ADDRESSES))
			return false;
	return true;
}

/* Nothing can call dlopen() before the C library is there. 0 where that time is unknown. */
static uint64_t end_of_startup(const struct lb_mapping *mappings, size_t count)
{
	uint64_t time = UINT64_MAX;

	for (size_t i = 0; i < count; i++)
		if (is_called(&mappings[i], "libc@(.so|-[0-9])*"))
			time = LB_MIN(time, mappings[i].time);
	return time == UINT64_MAX ? 0 : time;
}

static bool lasts_until_exec(const struct lb_mapping *mapping, const struct lb_mapping *lowest,
			     uint64_t started)
{
	bool is_program = mapping->file == lowest->file && mapping->start < FIRST_LIBRARY_ADDRESS &&
			  !is_called(mapping, "*.so?(.*)");

	return mapping->file->kind != LB_MODULE_ANONYMOUS &&
	       (is_program || (started && mapping->time <= started) ||
		is_called(mapping, "@(libc@(.so|-[0-9])*|ld-@(linux|musl|[0-9])*|\\[vdso])"));
}

static void free_suspended(struct suspended *suspended)
{
	if (!suspended)
		return;
	lb_mappings_drop(&suspended->fixed);
	lb_mappings_drop(&suspended->random);
	free(suspended);
}

static void forget_suspended(struct lb_stale_names *stale, pid_t pid)
{
	free_suspended(lb_map_get_pointer(&stale->suspended, pid));
	lb_map_remove(&stale->suspended, pid);
}

/* Takes over `fixed`. */
static void suspend(struct lb_stale_names *stale, const struct lb_process *process,
		    struct lb_mappings *fixed)
{
	struct suspended *suspended = lb_watched(malloc(sizeof(*suspended)));

	forget_suspended(stale, process->pid);
	if (!suspended) {
		lb_mappings_drop(&fixed);
		return;
	}
	*suspended = (struct suspended){process->serial, fixed, lb_mappings_share(process->code)};
	if (!lb_map_put_pointer(&stale->suspended, process->pid, suspended))
		free_suspended(suspended);
}

static void drop_stale_mappings(struct lb_stale_names *stale, struct lb_process *process)
{
	struct lb_mappings *random = NULL, *fixed = NULL;
	size_t count;
	const struct lb_mapping *mappings = lb_mappings_list(process->code, &count);
	uint64_t started = end_of_startup(mappings, count);

	if (stale->arch != LB_ARCH_X86_64 || !is_randomised(mappings, count))
		count = 0;
	for (size_t i = 0; i < count; i++)
		if (lasts_until_exec(&mappings[i], mappings, started))
			lb_mappings_add(mappings[i].start < FIRST_RANDOM_ADDRESS ? &fixed : &random,
					&mappings[i]);
	process->complete &= !process->code; /* or it would pass for one of the kernel's */
	lb_mappings_drop(&process->data);
	lb_mappings_drop(&process->code);
	process->code = random;
	if (fixed)
		suspend(stale, process, fixed);
}

static void drop_stale_names(struct lb_stale_names *stale)
{
	struct lb_tasks *tasks = stale->tasks;
	LB_CLEANUP(lb_map_release) struct lb_map done = {0};

	lb_map_for_each(entry, &stale->told) {
		struct lb_thread *thread = lb_tasks_find(tasks, entry->value, entry->key);
		struct lb_process *process = lb_map_get_pointer(&tasks->processes, entry->value);

		if (thread)
			lb_thread_rename(thread, "");
		if (process && !lb_map_get(&done, process->pid)) {
			drop_stale_mappings(stale, process);
			lb_map_put(&done, process->pid, 1);
		}
	}
	lb_map_release(&stale->told);
	tasks->changes++;
}

bool lb_stale_names_see_change(struct lb_stale_names *stale, pid_t pid, pid_t tid)
{
	return pid <= 0 || lb_map_put(&stale->told, tid, pid);
}

bool lb_stale_names_advance(struct lb_stale_names *stale, uint64_t time, bool is_sample)
{
	const lb_perf_losses *losses = stale->losses;
	size_t before = stale->next;
	bool was_inside = stale->inside;

	while (stale->next < losses->count && losses->items[stale->next].until <= time)
		stale->next++;
	stale->inside = stale->next < losses->count && losses->items[stale->next].since < time;
	/* During a loss, a record that did arrive may be undone by the next one. */
	if (stale->next == before && !(stale->inside && (is_sample || !was_inside)))
		return false;
	drop_stale_names(stale);
	return true;
}

static bool has_been_in(const struct lb_sample *sample, const struct lb_mappings *mappings)
{
	struct lb_chain kernel, user;

	lb_chain_split(sample, &kernel, &user);
	for (size_t i = 0; i < user.length; i++)
		if (lb_mappings_find(mappings, lb_chain_at(user, i)))
			return true;
	return lb_mappings_find(mappings, sample->ip);
}

void lb_stale_names_see_sample(struct lb_stale_names *stale, const struct lb_sample *sample)
{
	if (!stale->suspended.count || stale->inside)
		return;

	const struct suspended *suspended = lb_map_get_pointer(&stale->suspended, sample->pid);
	struct lb_process *process = lb_map_get_pointer(&stale->tasks->processes, sample->pid);
	size_t count;

	if (!suspended || !process || process->serial != suspended->process ||
	    !has_been_in(sample, suspended->random) ||
	    !lb_stale_names_see_change(stale, sample->pid, sample->tid))
		return;

	const struct lb_mapping *fixed = lb_mappings_list(suspended->fixed, &count);

	for (size_t i = 0; i < count; i++)
		lb_mappings_add(&process->code, &fixed[i]);
	forget_suspended(stale, sample->pid);
}

void lb_stale_names_release(struct lb_stale_names *stale)
{
	lb_map_for_each(entry, &stale->suspended)
		free_suspended(entry->pointer);
	lb_map_release(&stale->suspended);
	lb_map_release(&stale->told);
}
