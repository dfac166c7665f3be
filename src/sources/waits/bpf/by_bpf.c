/*
 * Waits from the BPF program: keeps it on the scope, and takes what it sends.
 *
 * Switches are far too many to send, so the program times them in the kernel. Three things come
 * back, each its own way: a wait that has ended, as a perf sample with stacks (record.h) and
 * perhaps another of its waker (waker_stacks.h); a
 * wait that still lasts, from a task iterator (ongoing.h); and the short delays, as
 * totals in a map (cgroup_totals.h). A thread that never runs meets no hook, so an iterator adopts
 * the sleepers at the start, and whenever tasks have changed cgroups.
 */
#include "capture/sampler/sampler.h"
#include "sources/waits/bpf/cgroup_totals.h"
#include "sources/waits/bpf/irq_work.h"
#include "sources/waits/bpf/ongoing.h"
#include "sources/waits/bpf/record.h"
#include "sources/waits/method.h"

#define RING_SIZE LB_MIB
#define SHORT_RECORDS 100

struct by_bpf {
	struct lb_capture *capture;
	struct lb_waits_program program;
	struct lb_waits_accounts accounts;
	struct lb_waker_stacks wakers;
	struct lb_rings irq_work;
	struct lb_range starting;
	uint64_t migrations;
	uint64_t scope_version;
};

static struct lb_error *on_sample(void *context, const struct lb_sample *sample)
{
	struct by_bpf *waits = context;
	struct lb_waits_record record;
	uint64_t time;

	if (sample->raw_size == sizeof(time)) {
		memcpy(&time, sample->raw, sizeof(time));
		return lb_waker_stacks_add(&waits->wakers, sample, time);
	}
	if (sample->raw_size < sizeof(record))
		return NULL;
	memcpy(&record, sample->raw, sizeof(record));
	if (record.flags & LB_WAITS_KILLED)
		lb_waits_backdate(&record, waits->starting);
	if (!lb_waits_cut(&record, waits->capture->started, waits->capture->settings->waits))
		return NULL;
	return lb_waits_emit(waits->capture->resolver, sample, &record,
			     waits->capture->settings->waits, &waits->wakers, &waits->wakers.waits);
}

struct lb_sampler_spec lb_waits_sampler_spec(void)
{
	return (struct lb_sampler_spec){
		.stream = LB_STREAM_WAIT,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_BPF_OUTPUT,
		.attr.sample_period = 1,
		.by_bpf = LB_BPF_WAITS,
		.ring_records = SHORT_RECORDS,
		.ring_bytes = RING_SIZE,
	};
}

static struct lb_error *open_rings(struct by_bpf *waits)
{
	struct lb_sampler_spec spec = lb_waits_sampler_spec();

	spec.context = waits;
	spec.on_sample = on_sample;
	return lb_sampler_open(waits->capture, &spec);
}

static struct lb_error *follow_cpus(struct by_bpf *waits)
{
	struct lookback_waits *skeleton = waits->program.skeleton;

	if (!skeleton->rodata->config.by_irq_work)
		return NULL;
	return lb_waits_irq_work_sync(&waits->irq_work, waits->capture,
				      skeleton->maps.irq_work_rings);
}

/* Only an opener adds a connection, so the openers go first. */
static struct lb_error *adopt_sockets(struct lookback_waits *skeleton)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer nothing = {0};

	for (int acceptors = false; skeleton->links.adopt_sockets && acceptors <= true;
	     acceptors++) {
		skeleton->bss->control.adopts_acceptors = acceptors;
		if (!lb_bpf_iterate(skeleton->links.adopt_sockets, &nothing))
			return lb_error_os(errno, "cannot go through the sockets with BPF");
	}
	return NULL;
}

/* Starts timing the threads that are in the scope but have not run since they entered it. */
static struct lb_error *adopt(struct by_bpf *waits)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer nothing = {0};

	if (!lb_bpf_iterate(waits->program.skeleton->links.adopt, &nothing))
		return lb_error_os(errno, "cannot go through the threads with BPF");
	return adopt_sockets(waits->program.skeleton);
}

static struct lb_error *open_bpf(struct lb_capture *capture, void **state)
{
	struct by_bpf *waits;

	if (!capture->bpf)
		return lb_error_new("%s", capture->no_bpf->message);
	*state = waits = calloc(1, sizeof(*waits));
	if (!waits)
		return lb_error_no_memory();
	waits->capture = waits->accounts.totals.capture = capture;
	lb_waker_stacks_init(&waits->wakers, capture->resolver, &capture->emitter);
	waits->scope_version = lb_bpf_filter_version(capture->bpf);
	LB_TRY(lb_waits_program_start(&waits->program, capture->settings->waits, capture->scope,
				      capture->bpf));
	LB_TRY(follow_cpus(waits));
	LB_TRY(adopt(waits));
	waits->starting = (struct lb_range){capture->harvested, lb_now()};
	waits->accounts.skeleton = waits->program.skeleton;
	waits->accounts.read_at = capture->harvested;
	/* Last, so that no failure leaves a sampler behind. */
	return open_rings(waits);
}

struct lb_error *lb_waits_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter)
{
	struct lb_waits_program program = {0};
	struct lb_error *error = lb_waits_program_start(&program, LB_SECOND, scope, filter);

	lookback_waits__destroy(program.skeleton);
	return error;
}

static void close_bpf(void *state)
{
	struct by_bpf *waits = state;

	lb_waits_accounts_release(&waits->accounts);
	lb_waker_stacks_release(&waits->wakers);
	lookback_waits__destroy(waits->program.skeleton);
	lb_rings_close(&waits->irq_work);
	free(waits);
}

static bool scope_changed(const struct by_bpf *waits)
{
	return waits->scope_version != lb_bpf_filter_version(waits->capture->bpf);
}

static struct lb_error *follow_scope(void *state, uint64_t now)
{
	struct by_bpf *waits = state;
	uint64_t migrations = waits->program.skeleton->bss->status.migrations;

	if (!scope_changed(waits) && migrations == waits->migrations)
		return NULL;
	waits->migrations = migrations;
	waits->scope_version = lb_bpf_filter_version(waits->capture->bpf);
	return adopt(waits);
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

	/* A loss cannot wait for the next poll, as this harvest may be a snapshot's. */
	status = waits->program.skeleton->bss->status;
	/* Totals stay in the map until they are read, so a full queue only delays them. */
	if (poll || status.unsent != waits->accounts.status.unsent)
		lb_queue_push(waits->capture->queue, now, &now, sizeof(now), read_accounts,
			      &waits->accounts);
	lb_waker_stacks_age(&waits->wakers, waits->capture->harvested);
	LB_TRY(follow_cpus(waits));
	/* Cgroup migrations can be frequent, so those wait for the tick. */
	return scope_changed(waits) ? follow_scope(waits, now) : NULL;
}

static struct lb_error *ongoing(void *state, uint64_t now, struct lb_range began,
				struct lb_sink *sink)
{
	struct by_bpf *waits = state;

	/* A thread that has been moved out of the scope in its sleep must not show. */
	LB_TRY(follow_scope(waits, now));
	return lb_waits_list_ongoing(&(struct lb_waits_listing){
		waits->capture, waits->program.skeleton, sink, now, began, waits->starting});
}

static void pause_bpf(void *state, bool paused)
{
	struct by_bpf *waits = state;

	waits->accounts.near_pause = true;
}

const struct lb_waits_method lb_waits_by_bpf = {
	"BPF", open_bpf, close_bpf, harvest, follow_scope, ongoing, pause_bpf,
};
