/* One check of one feature, and its result. */
#pragma once

#include "host/cgroup/cgroups.h"
#include "perf/open.h"

enum lb_verdict {
	LB_WORKS,
	LB_LIMITED,
	LB_OFF,
};

struct lb_check_result {
	const char *feature; /* "waits"; a constant, which scripts depend on */
	enum lb_verdict verdict;
	char detail[512]; /* what there is, or what is missing and why */
	char fix[256];	  /* "" where there is nothing to do */
};

/* What several checks need, found once. */
struct lb_host_facts {
	struct lb_cgroups *cgroups;
	struct lb_perf_abilities abilities;
	pid_t family; /* the only process to look into, with its descendants; or 0 for all */
};

struct lb_check {
	const char *feature;
	struct lb_check_result (*run)(const struct lb_host_facts *host);
	bool needs_sampling;
};

/* Each table ends with an empty row. */
extern const struct lb_check lb_sampling_checks[];
extern const struct lb_check lb_container_checks[];
extern const struct lb_check lb_stream_checks[];
extern const struct lb_check lb_runtime_checks[];
extern const struct lb_check lb_companion_checks[];

/* `format` gives the detail. The feature is left for whoever runs the check. */
struct lb_check_result lb_check_result(enum lb_verdict verdict, const char *fix, const char *format,
				       ...) LB_PRINTF(3, 4);
#define lb_works(...) lb_check_result(LB_WORKS, "", __VA_ARGS__)
#define lb_limited(fix, ...) lb_check_result(LB_LIMITED, fix, __VA_ARGS__)
#define lb_off(fix, ...) lb_check_result(LB_OFF, fix, __VA_ARGS__)
/* Takes the detail and the fix from an error, and frees it. */
struct lb_check_result lb_failed(enum lb_verdict verdict, struct lb_error *error);

/* Opens an event without enabling it, and closes it again. 0, or the errno value. */
int lb_try_event(struct perf_event_attr attr, pid_t tid, int cgroup_fd);
