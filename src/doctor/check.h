/* What the checks behind doctor.h share. */
#pragma once

#include "doctor/doctor.h"
#include "host/cgroup/cgroups.h"
#include "perf/open.h"

struct lb_patient {
	struct lb_cgroups *cgroups;
	struct lb_perf_abilities abilities;
};

struct lb_check {
	const char *feature;
	void (*run)(const struct lb_patient *patient, struct lb_diagnosis *diagnosis);
	bool needs_sampling;
};

/* Each table ends with an empty row. */
extern const struct lb_check lb_sampling_checks[];
extern const struct lb_check lb_container_checks[];
extern const struct lb_check lb_stream_checks[];
extern const struct lb_check lb_companion_checks[];

void lb_diagnose(struct lb_diagnosis *diagnosis, enum lb_verdict verdict, const char *format, ...)
	LB_PRINTF(3, 4);
void lb_prescribe(struct lb_diagnosis *diagnosis, const char *fix);
/* Takes the detail and the fix from an error, if there is one, and frees it. True if there was. */
bool lb_diagnose_error(struct lb_diagnosis *diagnosis, enum lb_verdict verdict,
		       struct lb_error *error);

/* Opens an event without enabling it, and closes it again. 0, or the errno value. */
int lb_try_event(struct perf_event_attr attr, pid_t tid, int cgroup_fd);
