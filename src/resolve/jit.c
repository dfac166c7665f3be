#include "resolve/jit.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/mapped_file.h"
#include "languages/perf_map/map.h"
#include "resolve/jit_file.h"

#define IDLE_TIME LB_MINUTE
/* How long the records of a process that was caught may take to reach the resolver. */
#define ARRIVAL_TIME (3 * LB_SECOND)
/* A runtime gets this long to start its map. */
#define STARTUP_TIME (500 * LB_MILLISECOND)
/* A process could rewrite a large map for ever. Reading gets a burst, then a fiftieth of a CPU. */
#define TIME_PER_CPU_TIME 50
#define READING_BURST (2 * LB_MINUTE)
/* A runtime maps code all the time, with or without a map to find. */
#define SEARCH_INTERVAL (50 * LB_MILLISECOND)
/* Once a reused address has cost a frame its name, the map's lines are dated this finely. */
#define POLL_INTERVAL (20 * LB_MILLISECOND)
#define POLL_TIME (10 * LB_SECOND)
#define MEASURE_INTERVAL (500 * LB_MILLISECOND)
#define MAP_IN_NOTES "a JIT's perf map"
#define SAMPLES_PER_LOOK 8
#define SIGHTINGS_FOR_HINT 3
#define ADVICE_INTERVAL (10 * LB_SECOND)

/* Brings a map up to date, on a thread: a container's /tmp may be on a file system that hangs. */
struct update {
	int fd; /* its own; O_PATH */
	struct lb_jit_map *map;
	struct lb_jit_growth growth;
	uint64_t needed_since;
	uint64_t cost;
	bool failed;
};

struct jit {
	struct lb_jit_file file;
	struct lb_background_job *background_job;
	struct update *update;	     /* the background job's job; NULL where there is no map */
	struct lb_jit_growth growth; /* since the last update began */
	uint64_t polled_until;
	size_t memory;
	uint64_t process; /* the serial of the one whose samples it has served */
	uint64_t used;
	uint64_t searched_at;
	uint64_t read_at;   /* it has, or is reading, all that was written before this */
	uint64_t inode_key; /* as of then */
	bool behind;	    /* its last reading was put off, or failed, so its names may be stale */
	bool finished;	    /* read after its process had gone */
	bool too_large;
};

static const struct language {
	const char *files; /* an extended glob for the name of its binary */
	const char *advice;
} languages[] = {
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

_Static_assert(LB_COUNT(languages) <= sizeof((struct lb_jits){0}.sightings), "too many runtimes");

static void run_update(void *job)
{
	struct update *update = job;
	LB_AUTOCLOSE int fd = lb_reopen_regular(update->fd);

	update->failed = fd < 0;
	if (fd >= 0)
		lb_jit_map_update(update->map, fd, &update->growth, update->needed_since);
	lb_close(&update->fd);
	update->cost = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void free_update(void *job)
{
	struct update *update = job;

	lb_close(&update->fd);
	lb_jit_map_free(update->map);
	lb_vector_release(&update->growth.sizes);
	free(update);
}

static bool is_being_read(const struct jit *jit)
{
	return jit->background_job && lb_background_job_is_under_way(jit->background_job);
}

static void drop_map(struct lb_jits *jits, struct jit *jit)
{
	jits->memory -= jit->memory;
	jit->memory = 0;
	jit->update = NULL;
	lb_background_job_free(LB_STEAL(jit->background_job));
}

static void free_jit(struct lb_jits *jits, struct jit *jit)
{
	drop_map(jits, jit);
	lb_jit_file_release(&jit->file);
	lb_vector_release(&jit->growth.sizes);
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
	const struct jit *old = lb_map_get_pointer(&jits->by_pid, pid);

	if (old && is_being_read(old))
		return NULL;
	forget(jits, pid);
	if (jits->by_pid.count >= LB_MAX_JIT_PROCESSES) {
		lb_note(jits->notes, "only %d processes at a time get names for JIT-compiled code",
			LB_MAX_JIT_PROCESSES);
		return NULL;
	}

	struct jit *jit = lb_watched(calloc(1, sizeof(*jit)));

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

static bool measure(struct jit *jit, struct statx *status)
{
	uint64_t asked = lb_now();

	return jit->file.fd >= 0 && lb_file_status(jit->file.fd, status) &&
	       lb_jit_growth_add(&jit->growth, status, asked);
}

static void poll_sizes(struct lb_timer *timer)
{
	struct lb_jits *jits = LB_CONTAINER_OF(timer, struct lb_jits, timer);
	uint64_t now = lb_now();
	bool any = false;

	lb_map_for_each(entry, &jits->by_pid) {
		struct jit *jit = entry->pointer;

		if (now < jit->polled_until && !jit->finished)
			any |= measure(jit, &(struct statx){0});
	}
	if (!any)
		lb_timer_close(timer);
}

static void start_polling(struct lb_jits *jits, struct jit *jit)
{
	jit->polled_until = lb_now() + POLL_TIME;
	if (!jits->timer.loop &&
	    !lb_note_error(jits->notes, lb_timer_open(&jits->timer, jits->loop, poll_sizes)))
		lb_timer_every(&jits->timer, POLL_INTERVAL);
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
	if (!jit || jit->finished || jit->file.fd >= 0 ||
	    lb_now() < jit->searched_at + SEARCH_INTERVAL)
		return;
	jit->searched_at = lb_now();
	lb_jit_file_reopen(&jit->file);
	measure(jit, &(struct statx){0});
}

static struct lb_error *start_update(const struct lb_jits *jits, struct jit *jit)
{
	if (!jit->update) {
		struct update *update = calloc(1, sizeof(*update));

		if (!update)
			return lb_error_no_memory();
		update->fd = -1;
		LB_TRY(lb_background_job_new(run_update, free_update, update,
					     &jit->background_job));
		jit->update = update;
	}
	if (!jit->update->map)
		LB_TRY(lb_jit_map_new(&jit->update->map));
	lb_close(&jit->update->fd);
	jit->update->fd = lb_watched_fd(fcntl(jit->file.fd, F_DUPFD_CLOEXEC, 0));
	lb_jit_growth_move(&jit->update->growth, &jit->growth);
	jit->update->needed_since = jits->needed_since;
	return lb_background_job_start(jit->background_job);
}

static void finish_update(struct lb_jits *jits, struct jit *jit)
{
	const struct update *update = jit->update;

	jits->deadline->arrivals++;
	lb_rate_charge(&jits->reading, lb_now(), TIME_PER_CPU_TIME * update->cost);
	jits->memory -= jit->memory;
	jit->memory = lb_jit_map_memory(update->map);
	jits->memory += jit->memory;
	jit->behind = update->failed;
	jit->too_large = lb_jit_map_is_partial(update->map) || jits->memory > LB_MAX_JIT_MEMORY;
	if (jits->memory > LB_MAX_JIT_MEMORY) {
		drop_map(jits, jit);
		jit->finished = true;
	}
}

static void read_map(struct lb_jits *jits, struct jit *jit)
{
	struct statx status;

	jit->used = jit->read_at = lb_now();
	jit->finished = !lb_jit_file_process_lives(&jit->file);
	lb_jit_file_reopen(&jit->file);
	if (!measure(jit, &status)) {
		jit->behind = true;
		return;
	}
	if (!jit->behind && lb_inode_key(&status) == jit->inode_key)
		return;
	jit->inode_key = lb_inode_key(&status);
	jit->behind = true;
	if (!lb_rate_allows(&jits->reading, lb_now(), READING_BURST))
		lb_note(jits->notes,
			"some JIT-compiled code has no names: perf maps change too fast");
	else
		lb_note_error(jits->notes, lb_error_prefix(start_update(jits, jit),
							   "cannot read " MAP_IN_NOTES));
}

/* False while the map is another thread's. */
static bool await_update(struct lb_jits *jits, struct jit *jit)
{
	if (!is_being_read(jit))
		return true;
	if (lb_file_deadline_await(jits->deadline, jit->background_job, jit->read_at)) {
		finish_update(jits, jit);
		return true;
	}
	jit->used = lb_now();
	lb_file_deadline_miss(jits->deadline, MAP_IN_NOTES, jit->read_at, jits->notes);
	return false;
}

static struct jit *find(struct lb_jits *jits, const struct lb_thread *thread)
{
	struct jit *jit = lb_map_get_pointer(&jits->by_pid, thread->process->pid);

	if (!jits->are_ours)
		return NULL;
	if (!jit || (jit->process && jit->process != thread->process->serial))
		jit = thread->exit_time ? NULL : locate(jits, thread->process->pid, thread->tid);
	if (!jit || jit->file.started > jits->sample_time)
		return NULL;
	jit->process = thread->process->serial;
	if (await_update(jits, jit) && !jit->finished && jit->read_at < jits->sample_time) {
		read_map(jits, jit);
		await_update(jits, jit);
	}
	if (jit->file.timed_out && jit->file.fd < 0)
		lb_note_unread(jits->notes, MAP_IN_NOTES);
	return jit;
}

const char *lb_jits_name(struct lb_jits *jits, const struct lb_thread *thread, uint64_t address)
{
	struct jit *jit = find(jits, thread);
	bool ambiguous = false;

	if (!jit)
		return NULL;

	const char *name =
		jit->update && !jit->behind
			? lb_jit_map_name(jit->update->map, address, jits->sample_time, &ambiguous)
			: NULL;

	if (!name && jit->too_large)
		lb_note(jits->notes,
			"some JIT-compiled code has no names: its perf map is too large");
	if (ambiguous)
		start_polling(jits, jit);
	return name;
}

static const struct language *language_of(struct lb_file *file)
{
	for (size_t i = 0; !file->is_no_language && i < LB_COUNT(languages); i++)
		if (fnmatch(languages[i].files, lb_base_name(file->path), FNM_EXTMATCH) == 0)
			return &languages[i];
	file->is_no_language = true;
	return NULL;
}

static void see_mapping(struct lb_jits *jits, const struct lb_thread *thread,
			const struct lb_mapping *mapping)
{
	const struct language *language = language_of(mapping->file);

	/* While its binary is being read, the runtime may still be starting. */
	if (!language || mapping->file->wanted_since ||
	    jits->sightings[language - languages] == SIGHTINGS_FOR_HINT)
		return;

	struct jit *jit = find(jits, thread);

	/* A sample that has waited is older than the last search. */
	if (jit && jit->file.fd < 0 && !jit->finished)
		read_map(jits, jit);
	if (jit && jit->file.fd < 0 && !jit->file.timed_out &&
	    ++jits->sightings[language - languages] == SIGHTINGS_FOR_HINT)
		lb_note(jits->notes, "%s", language->advice);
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
	bool samples_wait;
};

static bool free_if_unused(struct lb_map_entry *entry, void *context)
{
	const struct sweep *sweep = context;
	struct jit *jit = entry->pointer;
	bool known = lb_map_get(&sweep->tasks->processes, entry->key);
	uint64_t idle_limit = known ? IDLE_TIME : jit->process ? 0 : ARRIVAL_TIME;

	if (sweep->samples_wait)
		idle_limit = IDLE_TIME;
	if (is_being_read(jit) && lb_background_job_collect(jit->background_job, 0))
		finish_update(sweep->jits, jit);
	/* One that hangs keeps its place, so that their threads are bounded too. */
	if (is_being_read(jit) || sweep->now < jit->used + idle_limit)
		return false;
	free_jit(sweep->jits, jit);
	return true;
}

void lb_jits_advance(struct lb_jits *jits, const struct lb_tasks *tasks, bool samples_wait)
{
	uint64_t now = lb_now();

	lb_map_remove_if(&jits->by_pid, free_if_unused,
			 &(struct sweep){jits, tasks, now, samples_wait});
	jits->needed_since =
		LB_MAX(jits->needed_since,
		       lb_sub_or_zero(jits->sample_time, samples_wait ? LB_LONGEST_WAIT : 0));
	/* Warnings expire, so the advice is given anew for as long as it applies. */
	if (now > jits->advised_at + ADVICE_INTERVAL) {
		jits->advised_at = now;
		for (size_t i = 0; i < LB_COUNT(languages); i++)
			jits->sightings[i] %= SIGHTINGS_FOR_HINT;
	}
	if (now < jits->measured_at + MEASURE_INTERVAL)
		return;
	/* A process that is seldom sampled would have its lines dated by its last two samples. */
	jits->measured_at = now;
	lb_map_for_each(entry, &jits->by_pid)
		measure(entry->pointer, &(struct statx){0});
}

bool lb_jits_let_go(struct lb_jits *jits, pid_t pid, uint64_t exit_time, uint64_t oldest_waiting)
{
	const struct jit *jit = lb_map_get_pointer(&jits->by_pid, pid);

	if (!jit || jit->file.started > exit_time)
		return true;
	if (oldest_waiting <= exit_time || is_being_read(jit))
		return false;
	forget(jits, pid);
	return true;
}

void lb_jits_release(struct lb_jits *jits)
{
	lb_map_for_each(entry, &jits->by_pid)
		free_jit(jits, entry->pointer);
	lb_map_release(&jits->by_pid);
	lb_timer_close(&jits->timer);
}
