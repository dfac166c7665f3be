#include "sources/sources.h"

extern const struct lb_source lb_cpu_source;
extern const struct lb_source lb_waits_source;
extern const struct lb_source lb_cgroup_counters_source;
extern const struct lb_source lb_devices_source;
extern const struct lb_source lb_fault_source;
extern const struct lb_source lb_event_source;
extern const struct lb_source lb_region_source;
extern const struct lb_source lb_memory_source;
extern const struct lb_source lb_rdma_source;
extern const struct lb_source lb_marks_source;
extern const struct lb_source lb_deaths_source;
extern const struct lb_source lb_process_source;
extern const struct lb_source lb_set_id_source;
extern const struct lb_source lb_unmapped_source;

/* The CPU comes first, so that it has the first call on ring memory and on the queue. */
/* clang-format off */
const struct lb_source *const lb_sources[] = {
	&lb_cpu_source,
	&lb_waits_source,
	&lb_cgroup_counters_source,
	&lb_devices_source,
	&lb_fault_source,
	&lb_event_source,
	&lb_region_source,
	&lb_rdma_source,
	&lb_marks_source,
	&lb_deaths_source,
	&lb_memory_source,
	&lb_process_source,
	&lb_set_id_source,
	&lb_unmapped_source,
	NULL,
};
/* clang-format on */
