#include "sources/events/oom_victims.h"

#include <bpf/bpf.h>

#include "capture/bpf/program.h"
#include "sources/lookback_oom.skel.h"

struct lb_oom_victims {
	struct lb_capture *capture;
	struct lookback_oom *skeleton;
	struct lb_bpf bpf;
	uint64_t serial; /* of the last that was queued */
};

struct lb_error *lb_oom_victims_open(struct lb_capture *capture, struct lb_oom_victims **result)
{
	LB_OWNED(lb_oom_victims) victims = calloc(1, sizeof(*victims));

	if (!victims)
		return lb_error_no_memory();
	victims->capture = capture;
	LB_TRY(LB_BPF_OPEN(lookback_oom, victims->skeleton, victims->bpf));
	LB_TRY(lb_bpf_load(&victims->bpf, capture->bpf));
	LB_TRY(lb_bpf_attach(&victims->bpf));
	*result = LB_STEAL(victims);
	return NULL;
}

struct lb_error *lb_oom_victims_harvest(struct lb_oom_victims *victims, uint64_t now,
					lb_queue_handler *handler, void *context)
{
	struct lb_capture *capture = victims->capture;
	struct lb_gap gap = {
		LB_STREAM_EVENT, {capture->harvested, now}, "ring overrun", 0, LB_ABSENT};
	int queue = bpf_map__fd(victims->skeleton->maps.victims);
	struct lb_oom_victim victim;

	while (bpf_map_lookup_and_delete_elem(queue, NULL, &victim) == 0) {
		gap.count += lb_sub_or_zero(victim.serial, victims->serial + 1);
		gap.count += !lb_queue_push(capture->queue, victim.time, &victim, sizeof(victim),
					    handler, context);
		victims->serial = victim.serial;
	}
	return gap.count ? lb_capture_gap(capture, &gap) : NULL;
}

void lb_oom_victims_free(struct lb_oom_victims *victims)
{
	if (!victims)
		return;
	lookback_oom__destroy(victims->skeleton);
	free(victims);
}
