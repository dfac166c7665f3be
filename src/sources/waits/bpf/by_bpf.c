/* Waits from the BPF program: keeps it on the scope, and takes what it sends. */
#include <linux/capability.h>

#include "capture/sampler/sampler.h"
#include "host/cpus.h"
#include "sources/waits/bpf/cgroup_totals.h"
#include "sources/waits/bpf/ongoing.h"
#include "sources/waits/bpf/record.h"
#include "sources/waits/method.h"

/* Rings are for bursts, and the fewer CPUs there are, the more of a burst lands on each. */
#define ALL_RINGS (16 * LB_MIB)
#define LARGEST_RING (8 * LB_MIB)
#define SMALLEST_RING (2 * LB_MIB)
/* Waits come at random, so among many CPUs a ring of 16 is often lapped within one harvest. */
#define FEWEST_RECORDS 32

struct by_bpf {
	struct lb_capture *capture;
	struct lb_waits_program *program;
	struct lb_waits_accounts accounts;
	size_t ring_records;
	struct lb_range starting;
	LB_VECTOR(uint64_t) cgroups; /* the members that the program has */
	uint64_t scope_version;
	uint64_t migrations;
};

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct by_bpf *waits = context;
	struct lb_waits_record record;

	if (sample->raw_size < sizeof(record))
		return NULL;
	memcpy(&record, sample->raw, sizeof(record));
	if (record.flags & LB_WAITS_KILLED)
		lb_waits_backdate(&record, waits->starting);
	if (!lb_waits_cut(&record, waits->capture->started, waits->capture->settings->waits))
		return NULL;
	return lb_waits_emit(waits->capture->resolver, sample, &record,
			     waits->capture->settings->waits, false, &waits->capture->emitter);
}

static struct lb_error *on_open(void *context, unsigned cpu, int fd)
{
	struct by_bpf *waits = context;

	return lb_waits_program_set_ring(waits->program, cpu, fd);
}

struct lb_sampler_spec lb_waits_sampler_spec(void)
{
	size_t share = ALL_RINGS / lb_cpus_online();

	return (struct lb_sampler_spec){
		.stream = LB_STREAM_WAIT,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_BPF_OUTPUT,
		.attr.sample_period = 1,
		.attr.sample_type = PERF_SAMPLE_RAW,
		.raw_size = sizeof(struct lb_waits_record) + sizeof(uint64_t),
		.ring_bytes = LB_MIN(LB_MAX(share, SMALLEST_RING), LARGEST_RING),
		.fewest_records = FEWEST_RECORDS,
		.host_wide = true,
	};
}

static struct lb_error *open_rings(struct by_bpf *waits)
{
	struct lb_sampler_spec spec = lb_waits_sampler_spec();
	struct lb_sampler *sampler;

	spec.context = waits;
	spec.on_sample = on_sample;
	spec.on_open = on_open;
	spec.opened = &sampler;
	LB_TRY(lb_sampler_open(waits->capture, &spec));
	waits->ring_records = lb_sampler_capacity(sampler);
	lb_waits_program_harvested(waits->program, waits->ring_records);
	return NULL;
}

static struct lb_error *follow_cgroups(struct by_bpf *waits)
{
	const struct lb_scope *scope = waits->capture->scope;

	lb_vector_for_each(id, &waits->cgroups)
		if (!lb_scope_has_cgroup(scope, *id))
			lb_waits_program_remove_member(waits->program, *id);
	waits->cgroups.count = 0;
	lb_vector_for_each(target, &scope->targets) {
		if (!lb_vector_push(&waits->cgroups, target->cgroup_id))
			return lb_error_no_memory();
		LB_TRY(lb_waits_program_add_member(waits->program, target->cgroup_id));
	}
	waits->scope_version = scope->version;
	return NULL;
}

static enum lb_waits_scope kind_of(const struct lb_scope *scope)
{
	if (scope->kind == LB_SCOPE_ALL)
		return LB_WAITS_EVERYTHING;
	return scope->kind == LB_SCOPE_PROCESS ? LB_WAITS_PROCESSES : LB_WAITS_CGROUPS;
}

static struct lb_error *load(struct by_bpf *waits)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list pids = {0};
	struct lb_capture *capture = waits->capture;
	struct lb_waits_config config = {
		.threshold = capture->settings->waits,
		.scope = kind_of(capture->scope),
		.cgroup_v1 = lb_cgroups_on_v1(capture->cgroups, "perf_event"),
		.held = capture->scope->held,
	};

	if (config.scope == LB_WAITS_PROCESSES)
		LB_TRY(lb_scope_list_processes(capture->scope, &pids));
	LB_TRY(lb_waits_program_load(config, pids.count, &waits->program));
	lb_vector_for_each(pid, &pids)
		LB_TRY(lb_waits_program_add_member(waits->program, *pid));
	if (config.scope == LB_WAITS_CGROUPS)
		LB_TRY(follow_cgroups(waits));
	return lb_waits_program_attach(waits->program);
}

static struct lb_error *open_bpf(struct lb_capture *capture, void **state)
{
	struct by_bpf *waits;

	if (!lb_has_capability(CAP_SYS_ADMIN) &&
	    !(lb_has_capability(CAP_BPF) && lb_has_capability(CAP_PERFMON)))
		return lb_error_new("BPF needs root, or CAP_BPF and CAP_PERFMON");
	*state = waits = calloc(1, sizeof(*waits));
	if (!waits)
		return lb_error_no_memory();
	waits->capture = waits->accounts.totals.capture = capture;
	LB_TRY(load(waits));
	LB_TRY(lb_waits_program_adopt(waits->program));
	waits->starting = (struct lb_range){capture->harvested, lb_now()};
	waits->accounts.program = waits->program;
	waits->accounts.read_at = capture->harvested;
	/* Last, so that no failure leaves a sampler behind. */
	return open_rings(waits);
}

static void close_bpf(void *state)
{
	struct by_bpf *waits = state;

	lb_waits_accounts_release(&waits->accounts);
	lb_waits_program_free(waits->program);
	lb_vector_release(&waits->cgroups);
	free(waits);
}

static struct lb_error *follow_scope(void *state, uint64_t now)
{
	struct by_bpf *waits = state;
	const struct lb_scope *scope = waits->capture->scope;
	uint64_t migrations = lb_waits_program_status(waits->program).migrations;

	if (kind_of(scope) != LB_WAITS_CGROUPS ||
	    (scope->version == waits->scope_version && migrations == waits->migrations))
		return NULL;
	waits->migrations = migrations;
	LB_TRY(follow_cgroups(waits));
	return lb_waits_program_adopt(waits->program);
}

static struct lb_error *read_accounts(void *accounts, const void *unused, size_t size)
{
	/* The totals are those of this moment, which a stall can put well after the harvest's. */
	return lb_waits_accounts_read(accounts, lb_now());
}

static struct lb_error *harvest(void *state, uint64_t now, bool poll)
{
	struct by_bpf *waits = state;
	struct lb_waits_status status;

	lb_waits_program_harvested(waits->program, waits->ring_records);
	/* A loss cannot wait for the next poll, as this harvest may be a snapshot's. */
	status = lb_waits_program_status(waits->program);
	/* Totals are cumulative, so a full queue only delays them. */
	if (poll || status.dropped != waits->accounts.status.dropped ||
	    status.unsent != waits->accounts.status.unsent)
		lb_queue_push(waits->capture->queue, now, &now, sizeof(now), read_accounts,
			      &waits->accounts);
	/* Cgroup migrations can be frequent, so those wait for the tick. */
	return waits->scope_version == waits->capture->scope->version ? NULL
								      : follow_scope(waits, now);
}

static struct lb_error *ongoing(void *state, uint64_t now, struct lb_range began,
				struct lb_sink *sink)
{
	struct by_bpf *waits = state;

	/* A thread that has been moved out of the scope in its sleep must not show. */
	LB_TRY(follow_scope(waits, now));
	return lb_waits_list_ongoing(&(struct lb_waits_listing){waits->capture, waits->program,
								sink, now, began, waits->starting});
}

static void pause_bpf(void *state, bool paused)
{
	struct by_bpf *waits = state;

	waits->accounts.near_pause = true;
}

const struct lb_waits_method lb_waits_by_bpf = {
	"BPF", open_bpf, close_bpf, harvest, follow_scope, ongoing, pause_bpf,
};
