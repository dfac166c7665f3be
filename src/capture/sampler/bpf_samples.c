#include "capture/sampler/bpf_samples.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "model/tenant.h"

/* Of a ring, in eighths. Between the two lies the time that a woken recorder may take to come. */
#define WAKE_MARK 3
#define CUT_MARK 5
#define SHORTEST_COPY 512
/* Most stacks are whole in this. */
#define USUAL_SHORT_RECORD (4 * LB_KIB)
#define LARGEST_RECORD (LB_RING_MAX_RECORD & ~7u)
/* The ring's reader keeps this far from a writer: a record, its twin, and a notice of a loss. */
#define COMPANY 256
/* A recorder that runs harvests at least once a second. */
#define STALL (3 * LB_SECOND / 2)

size_t lb_bpf_ring_size(size_t records)
{
	return records * USUAL_SHORT_RECORD * 8 / (8 - CUT_MARK);
}

/* The event keeps its period, and the fields that tell its other records apart. */
static void move_to_trigger(struct lb_rings *rings, int program)
{
	const uint64_t of_access =
		PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	struct perf_event_attr *trigger = &rings->trigger;

	*trigger = rings->attr;
	trigger->sample_type &=
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | of_access;
	trigger->sample_regs_user = trigger->sample_stack_user = 0;
	/* The program must see every tick, to tell which the kernel kept from it. */
	trigger->exclude_idle = false;
	rings->program = program;
	rings->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	rings->attr.sample_type &= ~of_access;
}

void lb_bpf_samples_prepare(struct lb_bpf_samples *samples, struct lb_capture *capture,
			    struct lb_rings *rings, size_t records, size_t other_fields)
{
	struct perf_event_attr *attr = &rings->attr;
	size_t largest = LB_MIN(rings->size / 4, LARGEST_RECORD) - COMPANY;
	struct lb_bpf_control control = {
		.largest_raw = lb_sub_or_zero(largest, other_fields),
		.longest_copy = attr->sample_stack_user,
		.wake_at = rings->size / 8 * WAKE_MARK,
		.cut_at = rings->size / 8 * CUT_MARK,
		.full_at = rings->size - largest - COMPANY,
	};

	control.shortest_copy = LB_MAX(lb_sub_or_zero((control.full_at - control.cut_at) / records,
						      LB_BPF_RECORD_OVERHEAD),
				       SHORTEST_COPY);
	samples->control = &capture->sampling.controls[samples->sampler];
	/* Not from zero, or a CPU could go on counting what it wrote into an earlier ring. */
	control.harvests = samples->control->harvests + 1;
	/* A refusal that an earlier sampler left in the map would take in all that follow it. */
	control.refusals = 1;
	*samples->control = control;

	if (attr->config != PERF_COUNT_SW_BPF_OUTPUT)
		move_to_trigger(rings, capture->sampling.program);
	attr->sample_type = (attr->sample_type | PERF_SAMPLE_RAW) & ~PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = 0;
	rings->max_record = largest + COMPANY;
	rings->has_one_writer = rings->host_wide = true;
	rings->wakeup = LB_WAKE_WHEN_ASKED;
	rings->outputs = capture->sampling.outputs;
	rings->sampler = samples->sampler;
}

uint64_t lb_bpf_sample_namespace(const struct lb_sample *sample)
{
	struct lb_bpf_sample header = {0};

	if (sample->raw_size >= sizeof(header))
		memcpy(&header, sample->raw, sizeof(header));
	return header.cgroup_namespace;
}

bool lb_bpf_sample_unpack(const struct lb_bpf_samples *samples, struct lb_sample *sample)
{
	struct lb_cursor raw = lb_cursor_over(sample->raw, sample->raw_size);
	const void *first = lb_cursor_take(&raw, sizeof(struct lb_bpf_sample));
	struct lb_bpf_sample header;
	struct lb_bpf_access access;

	if (!first)
		return false;
	memcpy(&header, first, sizeof(header));
	if (sample->tid < 0 && sample->pid > 0 && header.tid)
		sample->tid = header.tid;
	sample->raw = lb_cursor_take(&raw, sample->raw_size = header.own_size);
	sample->language = lb_cursor_take(&raw, sample->language_size = header.language_size);
	if (samples->control->longest_copy && sample->register_abi) {
		sample->stack = lb_cursor_take(&raw, header.stack_size);
		sample->stack_size = sample->stack_space = header.stack_size;
	}
	if (raw.failed)
		return false;
	if (samples->sampler == LB_BPF_MINOR_FAULTS || samples->sampler == LB_BPF_MAJOR_FAULTS) {
		memcpy(&access, sample->raw, sizeof(access));
		sample->address = access.address;
		sample->data_page_size = access.data_page_size;
		sample->code_page_size = access.code_page_size;
	}
	return true;
}

void lb_bpf_join_twin(const struct lb_rings *rings, const void *twin, void *record, size_t size)
{
	struct lb_sample sizes, fault;
	struct lb_bpf_access access;

	if (!lb_sample_parse(&rings->trigger, twin, LB_TWIN_SIZE, &sizes) ||
	    !lb_sample_parse(&rings->attr, record, size, &fault) || fault.tid != sizes.tid ||
	    fault.raw_size < sizeof(struct lb_bpf_sample) + sizeof(access))
		return;

	uint8_t *own = (uint8_t *)fault.raw + sizeof(struct lb_bpf_sample);

	memcpy(&access, own, sizeof(access));
	if (access.address != sizes.address)
		return;
	access.data_page_size = sizes.data_page_size;
	access.code_page_size = sizes.code_page_size;
	memcpy(own, &access, sizeof(access));
}

/* `period` is the time since the harvest before. */
static const char *reason_of(const struct lb_bpf_tenant_key *key, struct lb_range period)
{
	if (key->reason == LB_BPF_OVER_RATE)
		return key->sampler == LB_BPF_WAITS ? "rate limit" : "too many events";
	return period.until - period.since > STALL ? "recorder stalled" : "ring overrun";
}

static struct lb_error *report_refusal(struct lb_capture *capture, struct lb_gap gap,
				       const struct lb_bpf_tenant_key *key)
{
	struct lb_bpf_refusal refusal;

	if (bpf_map_lookup_and_delete_elem(capture->sampling.refusals, key, &refusal))
		return lb_error_os(errno, "cannot read a BPF map");
	gap.reason = reason_of(key, gap.range);
	gap.range = (struct lb_range){refusal.time, lb_now()};
	gap.count = refusal.count;
	gap.task = lb_whole_tenant(capture->catalog,
				   lb_resolve_task(capture->resolver, refusal.pid, refusal.tid,
						   refusal.cgroup, refusal.time));
	return lb_capture_gap(capture, &gap);
}

struct lb_error *lb_bpf_samples_report(struct lb_bpf_samples *samples, struct lb_capture *capture,
				       enum lb_stream stream, struct lb_range range)
{
	uint64_t dropped = samples->control->dropped, refusals = samples->control->refusals;
	struct lb_gap gap = {stream, range, "dropped by the kernel", dropped - samples->dropped,
			     LB_ABSENT};
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_bpf_tenant_key) keys = {0};
	struct lb_bpf_tenant_key key, *after = NULL;

	samples->dropped = dropped;
	if (gap.count)
		LB_TRY(lb_capture_gap(capture, &gap));
	if (refusals == samples->refusals)
		return NULL;
	/* All the keys first: after a deleted one, the kernel would start again. */
	for (; bpf_map_get_next_key(capture->sampling.refusals, after, &key) == 0; after = &key)
		if (key.sampler == samples->sampler && !lb_vector_push(&keys, key))
			return lb_error_no_memory();
	lb_vector_for_each(each, &keys)
		LB_TRY(report_refusal(capture, gap, each));
	samples->refusals = refusals;
	return NULL;
}
