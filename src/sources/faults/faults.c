/*
 * The fault stream. It takes minor and major faults, which the kernel counts once the page is
 * there; "page-faults" fires before that, when a first touch has no page size yet.
 */
#include <inttypes.h>

#include "capture/sampler/paced.h"
#include "capture/source.h"
#include "model/region.h"

/* At --faults 1 a ring holds this many, so a burst is whole even if the recorder gets no CPU. */
#define BURST 6000
#define MAJOR_SHARE 4 /* they wait for a disk, so they come more slowly */
/* With BPF. A record takes a quarter of its ring at most, so this allows the longest copy. */
#define LEAST_RING (256 * LB_KIB)

/* A mapping in use is told of this often, so that any part of the history knows of it. */
#define RETELL_TICKS 10
#define MAX_TOLD 65536

struct faults {
	struct lb_paced_set kinds;
	struct lb_map told[2]; /* the large mappings that were, for each kind */
	unsigned ticks;
};

/* The process may be gone before anyone reads its smaps; then this is all that is known. */
static struct lb_error *tell_of_mapping(struct lb_paced *paced, const struct lb_sample *sample,
					const struct lb_event *fault)
{
	struct lb_map *told = paced->context;
	const struct lb_thread *thread =
		lb_tasks_find(paced->capture->tasks, sample->pid, sample->tid);
	const struct lb_mapping *mapping =
		thread ? lb_mappings_find(thread->process->data, sample->address) : NULL;

	if (!mapping || mapping->end - mapping->start < LB_LARGE_MAPPING || told->count >= MAX_TOLD)
		return NULL;

	const char *path = mapping->file->path;
	uint64_t identity[] = {sample->pid, mapping->start, mapping->end, mapping->time};
	uint64_t key = lb_hash_bytes(identity, sizeof(identity));

	if (lb_map_get(told, key) ||
	    strcmp(path, lb_get_string(paced->capture->catalog, fault->at[LB_COL_MAPPING])) != 0)
		return NULL;
	if (!lb_map_put(told, key, 1))
		return lb_error_no_memory();

	struct lb_region region = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.backing = lb_backing_by_name(path, true),
		.basis = LB_BASIS_MMAP,
		.small_bytes = LB_ABSENT,
		.huge_bytes = LB_ABSENT,
	};
	struct lb_event event = lb_region_event(&region, sample->time, fault->at[LB_COL_TASK],
						fault->at[LB_COL_MAPPING]);

	return lb_capture_emit(paced->capture, &event);
}

static struct lb_error *open_kind(struct lb_capture *capture, struct faults *faults, bool is_major)
{
	uint64_t period = capture->settings->fault_period;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = is_major ? PERF_COUNT_SW_PAGE_FAULTS_MAJ : PERF_COUNT_SW_PAGE_FAULTS_MIN,
		.sample_period = period,
	};
	struct lb_paced kind = {capture,
				LB_STREAM_FAULT,
				is_major ? "major" : "minor",
				.has_address = true,
				.by_bpf = is_major ? LB_BPF_MAJOR_FAULTS : LB_BPF_MINOR_FAULTS,
				.least_ring = is_major ? LEAST_RING / 2 : LEAST_RING,
				.emitted = tell_of_mapping,
				.context = &faults->told[faults->kinds.count]};

	return lb_paced_add(&faults->kinds, kind, attr,
			    BURST / (is_major ? MAJOR_SHARE : 1) / period);
}

static struct lb_error *open_faults(struct lb_capture *capture, void **state)
{
	if (!capture->settings->fault_period)
		return NULL;

	struct faults *faults = *state = calloc(1, sizeof(*faults));

	if (!faults)
		return lb_error_no_memory();
	LB_TRY(open_kind(capture, faults, false));
	LB_TRY(open_kind(capture, faults, true));
	return lb_meta_set(capture->meta, "faults", "%" PRIu64, capture->settings->fault_period);
}

static void forget_told(struct faults *faults)
{
	for (size_t i = 0; i < LB_COUNT(faults->told); i++)
		lb_map_release(&faults->told[i]);
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct faults *faults = state;

	if (++faults->ticks % RETELL_TICKS == 0)
		forget_told(faults);
	return lb_paced_tick(faults, now);
}

static void close_faults(void *state)
{
	forget_told(state);
	lb_paced_close(state);
}

const struct lb_source lb_fault_source = {
	.name = "faults",
	.open = open_faults,
	.close = close_faults,
	.tick = tick,
	.ongoing = lb_paced_ongoing,
	.pause = lb_paced_pause,
};
