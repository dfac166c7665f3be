#include "languages/perf_map/live.h"

#include <fcntl.h>

#include "base/fair_rate.h"
#include "base/io/file.h"
#include "base/io/timer.h"
#include "base/shortage.h"
#include "host/mapped_file.h"
#include "host/proc.h"
#include "languages/perf_map/advice.h"
#include "languages/perf_map/live_file.h"
#include "languages/perf_map/map.h"

#define MAX_PROCESSES 256
#define MAX_MEMORY (24 * LB_MIB)
/* A tenant may have these few even where all the other slots are held by readings that hang. */
#define FEW_PROCESSES 4
/* For so long after a sample, a process keeps its slot from others of its own tenant. */
#define BUSY_TIME (5 * LB_SECOND)
#define IDLE_TIME LB_MINUTE
/* How long the records of a process that was caught may take to reach the resolver. */
#define ARRIVAL_TIME (3 * LB_SECOND)
/* A process could rewrite a large map for ever. Reading gets a burst, then a fiftieth of a CPU. */
#define TIME_PER_CPU_TIME 50
#define READING_BURST (2 * LB_MINUTE)
/* A JIT maps code all the time, with or without a map to find. */
#define SEARCH_INTERVAL (50 * LB_MILLISECOND)
/* Once a reused address has cost a frame its name, the map's lines are dated this finely. */
#define POLL_INTERVAL (20 * LB_MILLISECOND)
#define POLL_TIME (10 * LB_SECOND)
#define MEASURE_INTERVAL (500 * LB_MILLISECOND)
#define MAP_IN_NOTES "a JIT's perf map"

struct maps {
	struct lb_language language;
	struct lb_loop *loop;
	struct lb_parsers *parsers;
	struct lb_file_deadline *deadline;
	struct lb_notes *notes;
	struct lb_timer timer; /* open while the size of any map is polled */
	struct lb_map by_pid;
	struct lb_tenant_finder *tenants;
	struct lb_shares slots;
	struct lb_shares memory;
	struct lb_fair_rate reading;
	uint64_t sample_time;  /* of the latest stack */
	uint64_t needed_since; /* few samples are still to come from before this */
	uint64_t measured_at;  /* the sizes of all maps */
	struct lb_jit_advice advice;
};

/* Brings a map up to date, on a thread: a container's /tmp may be on a file system that hangs. */
struct update {
	int fd; /* its own; O_PATH */
	struct lb_jit_map *map;
	struct lb_jit_growth growth;
	uint64_t needed_since;
	struct lb_parser_process *process;
	uint64_t cost;
	struct lb_error *error;
	enum lb_parser_loss loss;
	bool failed;
};

struct jit {
	pid_t pid;
	lb_tenant_id tenant;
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
	struct lb_parser_trial trial;
	struct lb_error *fault; /* why it has been given up */
};

static struct maps *maps_of(struct lb_language *language)
{
	return LB_CONTAINER_OF(language, struct maps, language);
}

static void run_update(void *job)
{
	struct update *update = job;
	LB_AUTOCLOSE int fd = lb_reopen_regular(update->fd);

	struct lb_parser_session session = {.socket = -1};

	update->failed = fd < 0;
	if (fd >= 0 &&
	    !(update->error = lb_session_begin(&session, update->process,
					       lb_watched_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0))))) {
		lb_jit_map_update(update->map, &session.jit_parser, fd, &update->growth,
				  update->needed_since);
		update->error = LB_STEAL(session.error);
	}
	update->loss = session.loss;
	lb_session_end(&session);
	lb_close(&update->fd);
	lb_parser_process_drop(LB_STEAL(update->process));
	update->cost = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void free_update(void *job)
{
	struct update *update = job;

	lb_close(&update->fd);
	lb_parser_process_drop(update->process);
	lb_error_free(update->error);
	lb_jit_map_free(update->map);
	lb_vector_release(&update->growth.sizes);
	free(update);
}

static bool is_being_read(const struct jit *jit)
{
	return jit->background_job && lb_background_job_is_under_way(jit->background_job);
}

static void drop_map(struct maps *maps, struct jit *jit)
{
	lb_shares_give_back(&maps->memory, jit->tenant, jit->memory);
	jit->memory = 0;
	jit->update = NULL;
	lb_background_job_free(LB_STEAL(jit->background_job));
}

static void free_jit(struct maps *maps, struct jit *jit)
{
	drop_map(maps, jit);
	lb_shares_give_back(&maps->slots, jit->tenant, 1);
	lb_jit_file_release(&jit->file);
	lb_vector_release(&jit->growth.sizes);
	lb_error_free(jit->fault);
	free(jit);
}

static void forget(struct maps *maps, pid_t pid)
{
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, pid);

	if (jit)
		free_jit(maps, jit);
	lb_map_remove(&maps->by_pid, pid);
}

static bool has_served(const struct jit *jit)
{
	return jit->process && jit->file.fd >= 0;
}

/* One that has named nothing goes before one that has, and then the one that was longest idle. */
static struct jit *least_useful(const struct maps *maps, lb_tenant_id tenant)
{
	struct jit *least = NULL;

	lb_map_for_each(entry, &maps->by_pid) {
		struct jit *jit = entry->pointer;

		if (jit->tenant == tenant && !is_being_read(jit) &&
		    (!least || (LB_COMPARE(has_served(jit), has_served(least))
					?: LB_COMPARE(jit->used, least->used)) < 0))
			least = jit;
	}
	return least;
}

static bool take_slot(struct maps *maps, lb_tenant_id tenant, bool for_sample)
{
	if (!lb_shares_fit(&maps->slots, 1)) {
		lb_tenant_id loser = lb_shares_loser(&maps->slots, tenant, 1);
		const struct jit *victim =
			loser != tenant || for_sample ? least_useful(maps, loser) : NULL;

		if (victim &&
		    (loser != tenant || !victim->process || lb_now() > victim->used + BUSY_TIME))
			forget(maps, victim->pid);
		else if (loser == tenant || lb_shares_held(&maps->slots, tenant) >= FEW_PROCESSES)
			return false;
	}
	return lb_shares_take(&maps->slots, tenant, 1);
}

static struct jit *locate(struct maps *maps, pid_t pid, pid_t tid, bool for_sample)
{
	const struct jit *old = lb_map_get_pointer(&maps->by_pid, pid);

	if (old && is_being_read(old))
		return NULL;
	forget(maps, pid);

	lb_tenant_id tenant = maps->tenants->find(maps->tenants, pid, tid);

	if (!take_slot(maps, tenant, for_sample))
		return NULL;

	struct jit *jit = lb_watched(calloc(1, sizeof(*jit)));

	if (!jit) {
		lb_shares_give_back(&maps->slots, tenant, 1);
		return NULL;
	}
	*jit = (struct jit){pid, tenant, .trial.tenant = tenant};
	/* One that is out of reach is kept too, so that it is not sought again for each frame. */
	jit->finished = !lb_jit_file_locate(&jit->file, pid, tid);
	jit->used = lb_now();
	if (lb_map_put_pointer(&maps->by_pid, pid, jit))
		return jit;
	free_jit(maps, jit);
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
	struct maps *maps = LB_CONTAINER_OF(timer, struct maps, timer);
	uint64_t now = lb_now();
	bool any = false;

	lb_map_for_each(entry, &maps->by_pid) {
		struct jit *jit = entry->pointer;

		if (now < jit->polled_until && !jit->finished)
			any |= measure(jit, &(struct statx){0});
	}
	if (!any)
		lb_timer_close(timer);
}

static void start_polling(struct maps *maps, struct jit *jit)
{
	jit->polled_until = lb_now() + POLL_TIME;
	if (!maps->timer.loop &&
	    !lb_note_error(maps->notes, lb_timer_open(&maps->timer, maps->loop, poll_sizes)))
		lb_timer_every(&maps->timer, POLL_INTERVAL);
}

static void see_anonymous_code(struct lb_language *language, pid_t pid, pid_t tid)
{
	struct maps *maps = maps_of(language);
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, pid);

	/* Records come late: the id is another's only if it is in use and the old one is gone. */
	if (!jit || (!lb_jit_file_process_lives(&jit->file) && lb_proc_thread_exists(pid, tid)))
		jit = locate(maps, pid, tid, false);
	if (!jit || jit->finished || jit->file.fd >= 0 ||
	    lb_now() < jit->searched_at + SEARCH_INTERVAL)
		return;
	jit->searched_at = lb_now();
	lb_jit_file_reopen(&jit->file);
	measure(jit, &(struct statx){0});
}

static struct lb_error *start_update(const struct maps *maps, struct jit *jit)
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
	lb_parser_process_drop(LB_STEAL(jit->update->process));
	LB_TRY(lb_parsers_get(maps->parsers, &jit->trial, &jit->update->process, &(uint64_t){0}));
	lb_close(&jit->update->fd);
	jit->update->fd = lb_watched_fd(fcntl(jit->file.fd, F_DUPFD_CLOEXEC, 0));
	lb_jit_growth_move(&jit->update->growth, &jit->growth);
	jit->update->needed_since = maps->needed_since;
	return lb_background_job_start(jit->background_job);
}

/* Entries from a parser that went wrong are not believed, so the map is read from its start. */
static void recover(struct maps *maps, struct jit *jit)
{
	LB_OWNED(lb_error) error = LB_STEAL(jit->update->error);
	bool again =
		lb_parsers_try_again(maps->parsers, &jit->trial, jit->update->loss, (uintptr_t)jit);

	drop_map(maps, jit);
	jit->behind = true;
	jit->finished = !again;
	if (again)
		jit->read_at = 0; /* so that it is read again at once */
	else
		jit->fault = lb_error_prefix(LB_STEAL(error), "no names from " MAP_IN_NOTES);
}

static void give_up_map(struct maps *maps, struct jit *jit)
{
	drop_map(maps, jit);
	jit->finished = jit->too_large = true;
}

static struct jit *largest(const struct maps *maps, lb_tenant_id tenant)
{
	struct jit *most = NULL;

	lb_map_for_each(entry, &maps->by_pid) {
		struct jit *jit = entry->pointer;

		if (jit->tenant == tenant && jit->memory > (most ? most->memory : 0))
			most = jit;
	}
	return most;
}

static void take_memory(struct maps *maps, struct jit *jit, size_t size)
{
	lb_shares_give_back(&maps->memory, jit->tenant, jit->memory);
	jit->memory = 0;
	while (!lb_shares_fit(&maps->memory, size)) {
		lb_tenant_id loser = lb_shares_loser(&maps->memory, jit->tenant, size);
		struct jit *victim = largest(maps, loser);

		if (!victim || (loser == jit->tenant && victim->memory <= size))
			break;
		give_up_map(maps, victim);
	}
	if (lb_shares_fit(&maps->memory, size) && lb_shares_take(&maps->memory, jit->tenant, size))
		jit->memory = size;
	else
		give_up_map(maps, jit);
}

static void finish_update(struct maps *maps, struct jit *jit)
{
	const struct update *update = jit->update;

	maps->deadline->arrivals++;
	if (update->error) {
		recover(maps, jit);
		return;
	}
	jit->trial.attempts = 0;
	lb_fair_rate_charge(&maps->reading, jit->tenant, lb_now(),
			    TIME_PER_CPU_TIME * update->cost);
	jit->behind = update->failed;
	jit->too_large = lb_jit_map_is_partial(update->map);
	take_memory(maps, jit, lb_jit_map_memory(update->map));
}

static void read_map(struct maps *maps, struct jit *jit)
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
	if (!lb_fair_rate_allows(&maps->reading, jit->tenant, lb_now()))
		lb_note(maps->notes,
			"some JIT-compiled code has no names: perf maps change too fast");
	else
		lb_note_error(maps->notes, lb_error_prefix(start_update(maps, jit),
							   "cannot read " MAP_IN_NOTES));
}

/* False while the map is another thread's. */
static bool await_update(struct maps *maps, struct jit *jit)
{
	if (!is_being_read(jit))
		return true;
	if (lb_file_deadline_await(maps->deadline, jit->background_job, jit->read_at)) {
		finish_update(maps, jit);
		return true;
	}
	jit->used = lb_now();
	return false;
}

/* The map of the stack's process, as far up to date as the deadline allows. */
static struct jit *find(struct maps *maps, const struct lb_raw_stack *stack)
{
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, stack->pid);

	if (!jit || (jit->process && jit->process != stack->process))
		jit = stack->has_exited ? NULL : locate(maps, stack->pid, stack->tid, true);
	/* Only here, where the warning goes to the tenant that lacks the names. */
	if (!jit && stack->has_jit_frames && !lb_shares_fit(&maps->slots, 1))
		lb_note(maps->notes, "only %d processes at a time get names for JIT-compiled code",
			MAX_PROCESSES);
	if (!jit || jit->file.started > stack->time)
		return NULL;
	jit->process = stack->process;
	if (await_update(maps, jit) && jit->read_at < stack->time)
		while (!jit->finished) {
			read_map(maps, jit);
			if (!await_update(maps, jit) || jit->read_at)
				break;
		}
	if (jit->fault)
		lb_note_kept_error(maps->notes, LB_NOTE_NAMES, jit->fault);
	if (jit->file.timed_out && jit->file.fd < 0)
		lb_note_unread(maps->notes, MAP_IN_NOTES);
	return jit;
}

static bool lacks_map(void *maps, const struct lb_raw_stack *stack)
{
	struct jit *jit = find(maps, stack);

	/* A sample that has waited is older than the last search. */
	if (jit && jit->file.fd < 0 && !jit->finished)
		read_map(maps, jit);
	return jit && jit->file.fd < 0 && !jit->file.timed_out;
}

/* NULL unless it is still that of the program which forked. */
static struct jit *parents_map(const struct maps *maps, const struct lb_fork_origin *origin)
{
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, origin->pid);

	return jit && jit->process == origin->process && jit->file.fd >= 0 ? jit : NULL;
}

/* Likewise for the process that this one is a copy of. */
static struct jit *find_parent(struct maps *maps, const struct lb_raw_stack *stack)
{
	const struct lb_fork_origin *origin = &stack->origin;
	struct lb_raw_stack parent = {origin->pid, origin->pid, origin->process, stack->time};
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, origin->pid);

	if (jit && jit->process && jit->process != origin->process)
		return NULL;
	return find(maps, &parent) ? parents_map(maps, origin) : NULL;
}

/* A child's own map overrides its parent's, so it is sought even if the child has gone. */
static void reach_through_parent(struct maps *maps, const struct lb_raw_stack *stack)
{
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, stack->pid)
				  ?: locate(maps, stack->pid, stack->tid, true);
	const struct jit *parent = parents_map(maps, &stack->origin);

	if (jit && parent && jit->file.tmp_fd < 0 && !jit->file.timed_out &&
	    lb_jit_file_inherit(&jit->file, &parent->file, stack->origin.time))
		jit->finished = false;
}

static struct lb_awaited_file merge(struct lb_language *language, struct lb_raw_stack *stack)
{
	struct maps *maps = maps_of(language);

	maps->sample_time = stack->time;

	const struct jit *jit = stack->has_jit_frames && stack->origin.pid && !stack->was_walked
					? find_parent(maps, stack)
					: NULL;

	if (jit && is_being_read(jit))
		return (struct lb_awaited_file){MAP_IN_NOTES, jit->read_at};
	if (jit)
		reach_through_parent(maps, stack);
	else
		lb_jit_advice_see_stack(&maps->advice, stack, lacks_map, maps, maps->notes);
	jit = stack->has_jit_frames ? find(maps, stack) : NULL;

	if (jit && is_being_read(jit))
		return (struct lb_awaited_file){MAP_IN_NOTES, jit->read_at};
	if (jit)
		lb_claim_jit_frames(stack, language);
	return (struct lb_awaited_file){0};
}

static bool is_up_to_date(const struct jit *jit)
{
	return jit->update && !jit->behind && !is_being_read(jit);
}

/* Only where it is certain that the process's own map, if there is one, says nothing. */
static const char *name_inherited(const struct maps *maps, const struct jit *own,
				  const struct lb_raw_stack *stack, uint64_t address)
{
	const struct jit *parent =
		lb_is_inherited(stack, address) ? parents_map(maps, &stack->origin) : NULL;
	bool is_silent = own->file.fd < 0 ? own->file.tmp_fd >= 0 && !own->file.timed_out
					  : is_up_to_date(own) && !own->too_large;

	return parent && is_silent && is_up_to_date(parent)
		       ? lb_jit_map_name_since(parent->update->map, address, stack->origin.time)
		       : NULL;
}

static const char *name_frame(struct lb_language *language, const struct lb_raw_stack *stack,
			      const struct lb_raw_frame *frame)
{
	struct maps *maps = maps_of(language);
	struct jit *jit = lb_map_get_pointer(&maps->by_pid, stack->pid);
	bool ambiguous = false;
	const char *name =
		jit->update && !jit->behind
			? lb_jit_map_name(jit->update->map, frame->address, stack->time, &ambiguous)
			: NULL;

	if (!name && jit->too_large)
		lb_note(maps->notes,
			"some JIT-compiled code has no names: its perf map is too large");
	if (ambiguous)
		start_polling(maps, jit);
	return name || ambiguous ? name : name_inherited(maps, jit, stack, frame->address);
}

struct sweep {
	struct maps *maps;
	const struct lb_map *processes;
	uint64_t now;
	bool samples_wait;
};

static bool free_if_unused(struct lb_map_entry *entry, void *context)
{
	const struct sweep *sweep = context;
	struct jit *jit = entry->pointer;
	bool known = lb_map_get(sweep->processes, entry->key);
	uint64_t idle_limit = known ? IDLE_TIME : jit->process ? 0 : ARRIVAL_TIME;

	if (sweep->samples_wait)
		idle_limit = IDLE_TIME;
	if (is_being_read(jit) && lb_background_job_collect(jit->background_job, 0))
		finish_update(sweep->maps, jit);
	/* One that hangs keeps its place, so that their threads are bounded too. */
	if (is_being_read(jit) || sweep->now < jit->used + idle_limit)
		return false;
	free_jit(sweep->maps, jit);
	return true;
}

static void advance(struct lb_language *language, const struct lb_map *processes, bool samples_wait)
{
	struct maps *maps = maps_of(language);
	uint64_t now = lb_now();

	lb_map_remove_if(&maps->by_pid, free_if_unused,
			 &(struct sweep){maps, processes, now, samples_wait});
	maps->needed_since =
		LB_MAX(maps->needed_since,
		       lb_sub_or_zero(maps->sample_time, samples_wait ? LB_LONGEST_WAIT : 0));
	lb_jit_advice_renew(&maps->advice, now);
	if (now < maps->measured_at + MEASURE_INTERVAL)
		return;
	/* A process that is seldom sampled would have its lines dated by its last two samples. */
	maps->measured_at = now;
	lb_map_for_each(entry, &maps->by_pid)
		measure(entry->pointer, &(struct statx){0});
}

static bool let_go(struct lb_language *language, pid_t pid, uint64_t exit_time,
		   uint64_t oldest_waiting)
{
	struct maps *maps = maps_of(language);
	const struct jit *jit = lb_map_get_pointer(&maps->by_pid, pid);

	if (!jit || jit->file.started > exit_time)
		return true;
	if (oldest_waiting <= exit_time || is_being_read(jit))
		return false;
	forget(maps, pid);
	return true;
}

static void free_maps(struct lb_language *language)
{
	struct maps *maps = maps_of(language);

	lb_map_for_each(entry, &maps->by_pid)
		free_jit(maps, entry->pointer);
	lb_map_release(&maps->by_pid);
	lb_shares_release(&maps->slots);
	lb_shares_release(&maps->memory);
	lb_fair_rate_release(&maps->reading);
	lb_timer_close(&maps->timer);
	free(maps);
}

struct lb_error *lb_live_perf_maps_new(struct lb_loop *loop, struct lb_parsers *parsers,
				       struct lb_tenant_finder *tenants, struct lb_notes *notes,
				       struct lb_language **language)
{
	struct maps *maps = malloc(sizeof(*maps));

	if (!maps)
		return lb_error_no_memory();
	*maps = (struct maps){
		.language = {merge, name_frame, free_maps, see_anonymous_code, advance, let_go},
		.loop = loop,
		.parsers = parsers,
		.deadline = parsers->deadline,
		.notes = notes,
		.tenants = tenants,
		.slots.bound = MAX_PROCESSES,
		.memory.bound = MAX_MEMORY,
		.reading.burst = READING_BURST,
	};
	*language = &maps->language;
	return NULL;
}
