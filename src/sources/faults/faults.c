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
#define FEWEST_RECORDS 60
#define MAJOR_SHARE 4 /* they wait for a disk, so they come more slowly */

/* A mapping in use is told of this often, so that any part of the history knows of it. */
#define RETELL_TICKS 10
#define MAX_TOLD 65536

struct kind {
	struct lb_paced paced;
	struct lb_map told; /* the large mappings that were */
};

struct faults {
	struct kind minor;
	struct kind major;
	unsigned ticks;
};

/* The process may be gone before anyone reads its smaps; then this is all that is known. */
static struct lb_error *tell_of_mapping(struct lb_paced *paced, const struct lb_sample *sample,
					const struct lb_event *fault)
{
	struct lb_map *told = &LB_CONTAINER_OF(paced, struct kind, paced)->told;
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

static struct lb_error *open_kind(struct kind *kind, const char *name, uint64_t config,
				  size_t burst)
{
	uint64_t period = kind->paced.capture->settings->fault_period;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = period};

	kind->paced.name = name;
	return lb_paced_open(&kind->paced, attr, LB_MAX(burst / period, FEWEST_RECORDS));
}

static struct lb_error *open_faults(struct lb_capture *capture, void **state)
{
	if (!capture->settings->fault_period)
		return NULL;

	struct faults *faults = *state = calloc(1, sizeof(*faults));

	if (!faults)
		return lb_error_no_memory();
	faults->minor.paced = faults->major.paced = (struct lb_paced){
		capture, LB_STREAM_FAULT, .has_address = true, .emitted = tell_of_mapping};
	LB_TRY(open_kind(&faults->minor, "minor", PERF_COUNT_SW_PAGE_FAULTS_MIN, BURST));
	LB_TRY(open_kind(&faults->major, "major", PERF_COUNT_SW_PAGE_FAULTS_MAJ,
			 BURST / MAJOR_SHARE));
	return lb_meta_set(capture->meta, "faults", "%" PRIu64, capture->settings->fault_period);
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct faults *faults = state;

	if (++faults->ticks % RETELL_TICKS == 0) {
		lb_map_release(&faults->minor.told);
		lb_map_release(&faults->major.told);
	}
	LB_TRY(lb_paced_tick(&faults->minor.paced));
	return lb_paced_tick(&faults->major.paced);
}

static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct faults *faults = state;

	if (min_duration)
		return NULL;
	LB_TRY(lb_paced_ongoing(&faults->minor.paced, now, sink));
	return lb_paced_ongoing(&faults->major.paced, now, sink);
}

static void let_go(void *state, bool paused)
{
	struct faults *faults = state;

	lb_paced_let_go(&faults->minor.paced);
	lb_paced_let_go(&faults->major.paced);
}

static void close_faults(void *state)
{
	struct faults *faults = state;

	let_go(faults, true);
	lb_map_release(&faults->minor.told);
	lb_map_release(&faults->major.told);
	free(faults);
}

const struct lb_source lb_fault_source = {
	.name = "faults",
	.open = open_faults,
	.close = close_faults,
	.tick = tick,
	.ongoing = ongoing,
	.pause = let_go,
};
