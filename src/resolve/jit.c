#include "resolve/jit.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/jit_map.h"
#include "resolve/jit_file.h"

#define IDLE_TIME LB_MINUTE
/* How long the records of a process that was caught may take to reach the resolver. */
#define ARRIVAL_TIME (3 * LB_SECOND)
/* A runtime gets this long to start its map. */
#define STARTUP_TIME (500 * LB_MILLISECOND)
/* A process could rewrite a large map for ever. Reading gets a burst, then a fiftieth of a CPU. */
#define REST_PER_WORK 50
#define MAX_REST (2 * LB_MINUTE)
#define SAMPLES_PER_LOOK 8
#define SIGHTINGS_FOR_HINT 3

struct jit {
	struct lb_jit_file file;
	struct lb_jit_map *map;
	const struct lb_process *process; /* whose samples it has served; only ever compared */
	uint64_t used;
	uint64_t round; /* in which it was last read */
	bool behind;	/* its last reading was put off, so its names may be stale */
	bool finished;	/* read after its process had gone */
};

static const struct runtime {
	const char *files; /* an extended glob for the name of its binary */
	const char *advice;
} runtimes[] = {
	{"@(node|nodejs|libnode.so*)",
	 "JavaScript functions have no names: start node with --perf-basic-prof "
	 "--interpreted-frames-native-stack"},
	{"libjvm.so", "Java methods have no names: start java with -XX:+PreserveFramePointer, and "
		      "run `jcmd PID Compiler.perfmap` from time to time"},
	{"?(lib)python3.@(1[2-9]|[2-9][0-9])*",
	 "Python functions have no names: start python with -X perf, or set PYTHONPERFSUPPORT=1"},
	{"libcoreclr.so", ".NET methods have no names: set DOTNET_PerfMapEnabled=1"},
	{"beam.smp", "Erlang functions have no names: start erl with +JPperf map"},
};

_Static_assert(LB_COUNT(runtimes) <= sizeof((struct lb_jits){0}.sightings), "too many runtimes");

static void drop_map(struct lb_jits *jits, struct jit *jit)
{
	if (jit->map)
		jits->memory -= lb_jit_map_memory(jit->map);
	lb_jit_map_free(LB_STEAL(jit->map));
}

static void free_jit(struct lb_jits *jits, struct jit *jit)
{
	drop_map(jits, jit);
	lb_jit_file_release(&jit->file);
	free(jit);
}

static void forget(struct lb_jits *jits, pid_t pid)
{
	struct jit *jit = lb_map_get_pointer(&jits->by_pid, pid);

	if (jit)
		free_jit(jits, jit);
	lb_map_remove(&jits->by_pid, pid);
}

static struct jit *locate(struct lb_jits *jits, pid_t pid, pid_t tid)
{
	forget(jits, pid);
	if (jits->by_pid.count >= LB_MAX_JIT_PROCESSES) {
		lb_note(jits->notes, "only %d processes at a time get names for JIT-compiled code",
			LB_MAX_JIT_PROCESSES);
		return NULL;
	}

	struct jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	/* One that is out of reach is kept too, so that it is not sought again for each frame. */
	jit->finished = !lb_jit_file_locate(&jit->file, pid, tid);
	jit->used = lb_now();
	if (lb_map_put_pointer(&jits->by_pid, pid, jit))
		return jit;
	free_jit(jits, jit);
	return NULL;
}

void lb_jits_catch(struct lb_jits *jits, pid_t pid, pid_t tid)
{
	struct jit *jit = lb_map_get_pointer(&jits->by_pid, pid);

	if (!jits->are_ours)
		return;
	/* Records come late: the id is another's only if something has it and the old one is gone.
	 */
	if (!jit || (!lb_jit_file_process_lives(&jit->file) && lb_proc_thread_exists(pid, tid)))
		jit = locate(jits, pid, tid);
	if (jit && !jit->finished && jit->file.fd < 0)
		lb_jit_file_reopen(&jit->file);
}

static void update_map(struct lb_jits *jits, struct jit *jit)
{
	uint64_t before = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);

	lb_jit_map_update(jit->map, jit->file.fd);
	jits->rested_at = LB_MAX(jits->rested_at, lb_now()) +
			  REST_PER_WORK * (lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
}

static void read_map(struct lb_jits *jits, struct jit *jit)
{
	jit->behind = jits->rested_at > lb_now() + MAX_REST;
	if (jit->behind) {
		lb_note(jits->notes,
			"some JIT-compiled code has no names: perf maps change too fast");
		return;
	}
	jit->finished = !lb_jit_file_process_lives(&jit->file);
	lb_jit_file_reopen(&jit->file);
	if (jit->file.fd < 0)
		return;
	if (jit->map)
		jits->memory -= lb_jit_map_memory(jit->map);
	else if (lb_note_error(jits->notes, lb_jit_map_new(&jit->map)))
		return;
	update_map(jits, jit);
	jits->memory += lb_jit_map_memory(jit->map);
	if (lb_jit_map_is_partial(jit->map) || jits->memory > LB_MAX_JIT_MEMORY)
		lb_note(jits->notes,
			"some JIT-compiled code has no names: its perf map is too large");
	if (jits->memory > LB_MAX_JIT_MEMORY) {
		drop_map(jits, jit);
		jit->finished = true;
	}
}

static struct jit *find(struct lb_jits *jits, const struct lb_thread *thread)
{
	struct jit *jit = lb_map_get_pointer(&jits->by_pid, thread->process->pid);

	if (!jits->are_ours)
		return NULL;
	if (!jit || (jit->process && jit->process != thread->process))
		jit = thread->exit_time ? NULL : locate(jits, thread->process->pid, thread->tid);
	if (!jit || jit->file.started > jits->sample_time)
		return NULL;
	jit->process = thread->process;
	if (jit->round != jits->round && !jit->finished) {
		jit->round = jits->round;
		jit->used = lb_now();
		read_map(jits, jit);
	}
	return jit;
}

const char *lb_jits_name(struct lb_jits *jits, const struct lb_thread *thread, uint64_t address)
{
	const struct jit *jit = find(jits, thread);

	return jit && jit->map && !jit->behind ? lb_jit_map_name(jit->map, address) : NULL;
}

static void see_mapping(struct lb_jits *jits, const struct lb_thread *thread,
			const struct lb_mapping *mapping)
{
	for (size_t i = 0; i < LB_COUNT(runtimes); i++) {
		if (jits->sightings[i] == SIGHTINGS_FOR_HINT ||
		    fnmatch(runtimes[i].files, lb_base_name(mapping->file->path), FNM_EXTMATCH) !=
			    0)
			continue;

		const struct jit *jit = find(jits, thread);

		if (jit && jit->file.fd < 0 && !jit->behind &&
		    ++jits->sightings[i] == SIGHTINGS_FOR_HINT)
			lb_note(jits->notes, "%s", runtimes[i].advice);
	}
}

void lb_jits_see_stack(struct lb_jits *jits, const struct lb_thread *thread, uint64_t time,
		       const uint64_t *addresses, size_t count)
{
	const struct lb_mapping *previous = NULL;

	jits->sample_time = time;
	if (!jits->are_ours || ++jits->samples % SAMPLES_PER_LOOK)
		return;
	for (size_t i = 0; i < count; i++) {
		if (previous && addresses[i] - previous->start < previous->end - previous->start)
			continue;
		previous = lb_mappings_find(thread->process->code, addresses[i]);
		if (previous && previous->time + STARTUP_TIME < time)
			see_mapping(jits, thread, previous);
	}
}

struct sweep {
	struct lb_jits *jits;
	const struct lb_tasks *tasks;
	uint64_t now;
};

static bool free_if_unused(struct lb_map_entry *entry, void *context)
{
	const struct sweep *sweep = context;
	struct jit *jit = entry->pointer;
	bool known = lb_map_get(&sweep->tasks->processes, entry->key);
	uint64_t patience = known ? IDLE_TIME : jit->process ? 0 : ARRIVAL_TIME;

	if (sweep->now < jit->used + patience)
		return false;
	free_jit(sweep->jits, jit);
	return true;
}

void lb_jits_advance(struct lb_jits *jits, const struct lb_tasks *tasks)
{
	jits->round++;
	lb_map_remove_if(&jits->by_pid, free_if_unused, &(struct sweep){jits, tasks, lb_now()});
}

void lb_jits_release(struct lb_jits *jits)
{
	lb_map_for_each(entry, &jits->by_pid)
		free_jit(jits, entry->pointer);
	lb_map_release(&jits->by_pid);
}
