#include "sources/events/deaths_by_bpf.h"

#include <bpf/bpf.h>
#include <signal.h>

#include "capture/bpf/filter.h"
#include "model/incident.h"
#include "sources/lookback_deaths.skel.h"

struct lb_bpf_deaths {
	struct lb_capture *capture;
	struct lookback_deaths *skeleton;
	struct lb_bpf bpf;
	uint64_t serial; /* of the last that was queued */
};

struct lb_error *lb_bpf_deaths_open(struct lb_capture *capture, struct lb_bpf_deaths **result)
{
	LB_OWNED(lb_bpf_deaths) deaths = calloc(1, sizeof(*deaths));

	if (!deaths)
		return lb_error_no_memory();
	deaths->capture = capture;
	LB_TRY(LB_BPF_OPEN(lookback_deaths, deaths->skeleton, deaths->bpf));
	for (int signal = 1; signal < SIGRTMIN; signal++)
		deaths->skeleton->rodata->crash_signals |= (uint64_t)lb_signal_is_crash(signal)
							   << signal;
	LB_TRY(lb_bpf_load(&deaths->bpf, capture->bpf));
	LB_TRY(lb_bpf_attach(&deaths->bpf));
	*result = LB_STEAL(deaths);
	return NULL;
}

struct lb_error *lb_bpf_deaths_harvest(struct lb_bpf_deaths *deaths, uint64_t now,
				       lb_queue_handler *handler, void *context)
{
	struct lb_capture *capture = deaths->capture;
	struct lb_gap gap = {
		LB_STREAM_EVENT, {capture->harvested, now}, "ring overrun", 0, LB_ABSENT};
	int queue = bpf_map__fd(deaths->skeleton->maps.victims);
	struct lb_oom_victim victim;

	while (bpf_map_lookup_and_delete_elem(queue, NULL, &victim) == 0) {
		gap.count += lb_sub_or_zero(victim.serial, deaths->serial + 1);
		gap.count += !lb_queue_push(capture->queue, victim.time, &victim, sizeof(victim),
					    handler, context);
		deaths->serial = victim.serial;
	}
	return gap.count ? lb_capture_gap(capture, &gap) : NULL;
}

void lb_bpf_deaths_free(struct lb_bpf_deaths *deaths)
{
	if (!deaths)
		return;
	lookback_deaths__destroy(deaths->skeleton);
	free(deaths);
}
