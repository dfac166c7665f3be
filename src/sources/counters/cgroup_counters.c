/*
 * Each container's cgroup counters, once a second.
 *
 * The containers are those of the scope's processes. Where the scope is a cgroup, it and the
 * cgroups below it stand in for the containers of processes that have none.
 *
 * Many containers take long to read, and process records must not wait meanwhile, so a round is
 * done in slices with pauses between. They have a timer of their own, as a harvest for each would
 * cost as much again.
 */
#include <limits.h>

#include "base/clock.h"
#include "base/io/timer.h"
#include "capture/source.h"
#include "host/cgroup/io.h"
#include "host/cgroup/stats.h"
#include "model/tenant.h"

#define SLICE (2 * LB_MILLISECOND)
#define LONGEST_SLICE (20 * LB_MILLISECOND)
#define BETWEEN_SLICES (2 * LB_MILLISECOND)
/* Tenants can nest any number of containers, and share these. Those around them are always read. */
#define MAX_NESTED 256
/* Among more containers than this, idle ones are only skimmed. */
#define FEW_CONTAINERS 32
#define NO_CONTAINER UINT64_MAX

struct container {
	struct lb_cgroup_stats *stats; /* NULL where its cgroup holds more than it */
	struct lb_cgroup_io io;
	uint64_t instance;
	uint64_t cid;
	uint64_t last_round; /* in which it had a process */
	/* Its row, and the catalog's generation at the time. */
	lb_id task;
	uint64_t generation;

	struct lb_cgroup_values known; /* the last value of each */
	uint32_t last_present;
	uint64_t read_at;
};

/* What a process says of a cgroup that it is in. */
struct claim {
	lb_id container; /* or 0 */
	lb_id root;
	uint64_t cid;
	lb_id task; /* the process, where the cgroup is a nested one */
};

struct counters {
	struct lb_capture *capture;
	struct lb_map containers;    /* hash of the root's path -> struct container */
	LB_VECTOR(uint64_t) pending; /* the keys yet to be read in this round */
	uint64_t round;
	uint64_t round_began;
	uint64_t sliced_at;
	uint64_t generation;		/* of the catalog, when the containers were last listed */
	LB_VECTOR(struct claim) nested; /* while the containers are being listed */
	struct lb_tenant_losses unread; /* in this round */
	bool out_of_reach;		/* a container's cgroup was, in this round */
	struct lb_shared_cgroups shared;
	struct lb_timer timer;
};

static void free_container(struct container *container)
{
	lb_cgroup_stats_free(container->stats);
	lb_cgroup_io_release(&container->io);
	free(container);
}

/* A bare cgroup namespace may be rooted in a cgroup that is not its own, such as our session's. */
static bool holds_the_recorder(const struct lb_capture *capture, const char *root)
{
	char path[PATH_MAX];

	return lb_cgroups_path_of_task(capture->cgroups, getpid(), path, sizeof(path), NULL) &&
	       lb_cgroup_contains(root, path);
}

static struct container *add_container(struct counters *counters, uint64_t key, const char *root,
				       bool is_bare_namespace)
{
	struct container *container =
		lb_map_get_or_add(&counters->containers, key, sizeof(*container));

	if (container && (!is_bare_namespace || !holds_the_recorder(counters->capture, root)))
		container->stats =
			lb_cgroup_stats_new(counters->capture->cgroups, &counters->shared, root);
	return container;
}

static uint64_t key_of(const struct counters *counters, struct claim claim)
{
	const char *root = lb_get_string(counters->capture->catalog, claim.root);

	return lb_hash_bytes(root, strlen(root));
}

/* Of several claims to one cgroup, the oldest container's wins. */
static struct lb_error *track(struct counters *counters, struct claim claim)
{
	struct lb_catalog *catalog = counters->capture->catalog;
	const struct lb_container *row = lb_get_container(catalog, claim.container);
	const char *root = lb_get_string(catalog, claim.root);
	uint64_t key = key_of(counters, claim);
	uint64_t instance = claim.container ? row->instance : NO_CONTAINER;
	struct container *container = lb_map_get_pointer(&counters->containers, key);
	bool listed = container && container->last_round == counters->round;

	if (!*root || (listed && instance > container->instance))
		return NULL;
	if (!container && !lb_cgroups_can_reach(counters->capture->cgroups, root)) {
		counters->out_of_reach = true;
		return NULL;
	}
	container =
		container ?: add_container(counters, key, root, claim.container && !row->runtime);
	if (!container)
		return lb_error_no_memory();
	/* A runtime's own process passes through with the host's namespace. */
	if (container->instance != instance || !container->cid ||
	    (claim.cid &&
	     lb_namespace_is_hosts(&counters->capture->tasks->namespaces, container->cid)))
		container->cid = claim.cid;

	struct lb_task task = {container->cid, -1, -1, .container = claim.container,
			       .cgroup = claim.root};

	container->instance = instance;
	container->last_round = counters->round;
	container->generation = catalog->generation;
	container->task = lb_add_task(catalog, task);
	return NULL;
}

static struct lb_error *track_later(struct counters *counters, struct claim claim)
{
	return lb_vector_push(&counters->nested, claim) ? NULL : lb_error_no_memory();
}

static struct lb_error *track_cgroups(struct counters *counters, lb_id id,
				      const struct lb_task *task)
{
	struct lb_catalog *catalog = counters->capture->catalog;
	const struct lb_scope *scope = counters->capture->scope;

	if (scope->kind != LB_SCOPE_CGROUP ||
	    !lb_cgroup_contains(scope->cgroup_path, lb_get_string(catalog, task->cgroup)))
		return NULL;
	LB_TRY(track(counters,
		     (struct claim){0, lb_add_string(catalog, scope->cgroup_path), task->cid}));
	return track_later(counters, (struct claim){0, task->cgroup, task->cid, id});
}

static struct lb_error *track_process(void *context, lb_id id)
{
	struct counters *counters = context;
	const struct lb_catalog *catalog = counters->capture->catalog;
	struct lb_task task = *lb_get_task(catalog, id);
	struct lb_container own = *lb_get_container(catalog, task.container);

	if (!task.container)
		return track_cgroups(counters, id, &task);
	if (!own.owner)
		return track(counters, (struct claim){task.container, own.cgroup, task.cid});
	LB_TRY(track(counters,
		     (struct claim){own.owner, lb_get_container(catalog, own.owner)->cgroup}));
	return track_later(counters, (struct claim){task.container, own.cgroup, task.cid, id});
}

static bool is_listed(const struct counters *counters, struct claim claim)
{
	const struct container *container =
		lb_map_get_pointer(&counters->containers, key_of(counters, claim));

	return container && container->last_round == counters->round;
}

static bool count_nested(const struct counters *counters, struct lb_shares *demands)
{
	LB_CLEANUP(lb_map_release) struct lb_map roots = {0};

	lb_vector_for_each(claim, &counters->nested)
		if (!lb_map_get(&roots, claim->root) &&
		    !(lb_map_put(&roots, claim->root, true) &&
		      lb_shares_take(demands,
				     lb_task_tenant(counters->capture->catalog, claim->task), 1)))
			return false;
	return true;
}

/* With `again`, the round has its containers, which only need new rows. */
static struct lb_error *track_nested(struct counters *counters, bool again)
{
	const struct lb_catalog *catalog = counters->capture->catalog;
	LB_CLEANUP(lb_shares_release) struct lb_shares demands = {MAX_NESTED};
	LB_CLEANUP(lb_shares_release) struct lb_shares granted = {0};
	struct lb_gap gap = {LB_STREAM_COUNTER,
			     {counters->round_began, counters->round_began + LB_SECOND},
			     "too many nested cgroups",
			     LB_ABSENT};

	if (!count_nested(counters, &demands))
		return lb_error_no_memory();

	uint64_t level = lb_fair_level(&demands) ?: 1;

	lb_vector_for_each(claim, &counters->nested) {
		lb_tenant_id tenant = lb_task_tenant(catalog, gap.task = claim->task);
		bool listed = is_listed(counters, *claim);

		if (listed || (!again && lb_shares_held(&granted, tenant) < level)) {
			if (!lb_shares_take(&granted, tenant, !listed))
				return lb_error_no_memory();
			LB_TRY(track(counters, *claim));
		} else if (!again && !lb_tenant_losses_add(&counters->unread, catalog, &gap)) {
			return lb_error_no_memory();
		}
	}
	return NULL;
}

static struct lb_error *list_containers(struct counters *counters, uint64_t now, bool again)
{
	counters->generation = counters->capture->catalog->generation;
	counters->nested.count = 0;
	LB_TRY(lb_resolver_each(counters->capture->resolver, LB_EACH_PROCESS, now, track_process,
				counters));
	return track_nested(counters, again);
}

static struct lb_error *emit(struct lb_capture *capture, lb_id task, uint64_t time,
			     const struct lb_cgroup_values *values)
{
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	event.at[LB_COL_TIME] = time;
	event.at[LB_COL_TASK] = task;
	event.at[LB_COL_SOURCE] = lb_add_string(capture->catalog, "cgroup");
	event.at[LB_COL_PORT] = LB_ABSENT;
	for (int stat = 0; stat < LB_STAT_COUNT; stat++) {
		if (!(values->present & 1u << stat))
			continue;
		event.at[LB_COL_NAME] = lb_add_string(capture->catalog, lb_cgroup_stat_names[stat]);
		event.at[LB_COL_VALUE] = values->of[stat];
		LB_TRY(lb_capture_emit(capture, &event));
	}
	return NULL;
}

/*
 * What was not read while a container slept stood still until it woke. Without those old values, a
 * trigger would have nothing to compare with, and `explain` would spread a rise over the sleep.
 */
static struct lb_error *emit_reading(struct lb_capture *capture, struct container *container,
				     const struct lb_cgroup_values *values)
{
	struct lb_cgroup_values unread = container->known;
	uint64_t last_read_at = container->read_at;

	unread.present &= values->present & ~container->last_present & ~LB_MEMORY_LEVELS;
	if (values->of[LB_STAT_CPU_USAGE] != unread.of[LB_STAT_CPU_USAGE])
		LB_TRY(emit(capture, container->task, last_read_at, &unread));
	for (int stat = 0; stat < LB_STAT_COUNT; stat++)
		if (values->present & 1u << stat)
			container->known.of[stat] = values->of[stat];
	container->known.present |= container->last_present = values->present;
	container->read_at = lb_now();
	return emit(capture, container->task, container->read_at, values);
}

/* The disk stream's source has better ones, where it runs. Among many, the idle are passed over. */
static void add_disk_counters(struct counters *counters, struct container *container, bool many,
			      struct lb_cgroup_values *values)
{
	const struct lb_capture *capture = counters->capture;
	lb_id root = lb_get_task(capture->catalog, container->task)->cgroup;

	if (!(capture->meta->streams & LB_STREAM_BIT(LB_STREAM_DISK)) &&
	    (!many || values->of[LB_STAT_CPU_USAGE] != container->known.of[LB_STAT_CPU_USAGE]))
		lb_cgroup_io_read(&container->io, capture->cgroups, &counters->shared,
				  lb_get_string(capture->catalog, root), values);
}

static struct lb_error *read_container(struct counters *counters, uint64_t key)
{
	struct container *container = lb_map_get_pointer(&counters->containers, key);
	bool many = counters->containers.count > FEW_CONTAINERS;
	struct lb_cgroup_values values;

	if (!container->stats || container->generation != counters->generation)
		return NULL;
	if (!(many ? lb_cgroup_stats_skim(container->stats, &values)
		   : lb_cgroup_stats_read(container->stats, &values))) {
		lb_map_remove(&counters->containers, key);
		free_container(container);
		return NULL;
	}
	if (many && counters->round == 1)
		lb_cgroup_stats_stagger(container->stats);
	add_disk_counters(counters, container, many, &values);
	return emit_reading(counters->capture, container, &values);
}

static struct lb_error *read_slice(struct counters *counters, uint64_t now)
{
	if (!counters->pending.count)
		return NULL;
	if (counters->generation != counters->capture->catalog->generation)
		LB_TRY(list_containers(counters, now, true));

	/* Where harvests keep it waiting, it must do more at a time to finish in a second. */
	uint64_t length = LB_MIN((lb_now() - counters->sliced_at) / 2, LONGEST_SLICE);

	for (uint64_t end = lb_now() + LB_MAX(length, SLICE);
	     counters->pending.count && lb_now() < end;)
		LB_TRY(read_container(counters,
				      counters->pending.items[--counters->pending.count]));
	return NULL;
}

static void resume_round(struct counters *counters, uint64_t now)
{
	lb_note_error(&counters->capture->meta->notes, read_slice(counters, now));
	counters->sliced_at = lb_now();
	if (counters->pending.count)
		lb_timer_once(&counters->timer, BETWEEN_SLICES);
}

static void on_timer(struct lb_timer *timer)
{
	struct counters *counters = LB_CONTAINER_OF(timer, struct counters, timer);

	resume_round(counters, counters->capture->harvested);
}

/* One that has just lost its last process is read once more, as an OOM kill may have done it. */
static bool free_if_empty(struct lb_map_entry *entry, void *context)
{
	const struct counters *counters = context;
	struct container *container = entry->pointer;

	if (container->last_round + 1 >= counters->round)
		return false;
	free_container(container);
	return true;
}

static struct lb_error *report_unread(struct counters *counters, uint64_t now, const char *reason)
{
	return lb_capture_loss(counters->capture, LB_STREAM_COUNTER,
			       (struct lb_range){counters->round_began, now}, reason);
}

static struct lb_error *begin_round(void *state, uint64_t now)
{
	struct counters *counters = state;

	if (counters->pending.count)
		return report_unread(counters, now, "cgroup counters fell behind");
	LB_TRY(lb_tenant_losses_flush(&counters->unread, counters->capture->catalog,
				      &counters->capture->emitter));
	if (counters->out_of_reach)
		LB_TRY(report_unread(counters, now, "cgroup not mounted"));
	counters->out_of_reach = false;
	counters->round++;
	counters->round_began = now;
	if (lb_capture_is_paused(counters->capture))
		return NULL;
	LB_TRY(list_containers(counters, now, false));
	lb_map_remove_if(&counters->containers, free_if_empty, counters);
	lb_map_for_each(entry, &counters->containers)
		if (!lb_vector_push(&counters->pending, entry->key))
			return lb_error_no_memory();
	counters->sliced_at = lb_now();
	resume_round(counters, now);
	return NULL;
}

static struct lb_error *open_counters(struct lb_capture *capture, void **state)
{
	struct counters *counters;

	if (lb_cgroups_layout(capture->cgroups) == LB_CGROUPS_NONE)
		return lb_error_new("no cgroup file system is mounted");
	*state = counters = calloc(1, sizeof(*counters));
	if (!counters)
		return lb_error_no_memory();
	counters->capture = capture;
	LB_TRY(lb_timer_open(&counters->timer, capture->loop, on_timer));
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_COUNTER);
	return NULL;
}

static void close_counters(void *state)
{
	struct counters *counters = state;

	lb_map_for_each(entry, &counters->containers)
		free_container(entry->pointer);
	lb_map_release(&counters->containers);
	lb_vector_release(&counters->pending);
	lb_vector_release(&counters->nested);
	lb_tenant_losses_release(&counters->unread);
	lb_timer_close(&counters->timer);
	free(counters);
}

const struct lb_source lb_cgroup_counters_source = {
	.name = "cgroup counters",
	.open = open_counters,
	.close = close_counters,
	.tick = begin_round,
};
