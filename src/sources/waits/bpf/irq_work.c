#include "sources/waits/bpf/irq_work.h"

#include "capture/bpf/program.h"
#include "perf/open.h"

static bool is_current(const struct lb_rings *rings, const struct lb_capture *capture)
{
	for (size_t i = 0; rings->cpus && i < rings->cpu_count; i++)
		if (capture->cpus[i] && capture->cpus[i] != rings->cpus[i].incarnation)
			return false;
	return rings->cpus;
}

struct lb_error *lb_waits_irq_work_sync(struct lb_rings *rings, const struct lb_capture *capture,
					const struct bpf_map *map)
{
	if (is_current(rings, capture))
		return NULL;
	rings->attr = lb_perf_dummy();
	rings->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	rings->attr.sample_period = rings->attr.wakeup_events = 1;
	/* It is overwritten, and so is never full. */
	rings->attr.write_backward = true;
	rings->wakeup = LB_WAKE_NEVER;
	rings->host_wide = true;
	rings->loop = capture->loop;
	LB_TRY(lb_rings_sync(rings, capture->scope, capture->cpus, capture->cpu_count));
	for (size_t i = 0; i < rings->cpu_count; i++)
		if (rings->cpus[i].events.count)
			LB_TRY(lb_bpf_set_ring(map, i, rings->cpus[i].events.items[0].fd));
	return NULL;
}
