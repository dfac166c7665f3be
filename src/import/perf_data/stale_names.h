/*
 * Takes from perf.data's tasks the names that a lost record may have made stale. There is no /proc
 * to ask again, so it leaves the mappings that no record can have changed. Set the first three
 * members and zero the rest.
 */
#pragma once

#include "binary/unwind/unwind.h"
#include "import/perf_data/gaps.h"
#include "resolve/tasks/tasks.h"

struct lb_stale_names {
	struct lb_tasks *tasks;
	const lb_perf_losses *losses;
	enum lb_arch arch;
	size_t next; /* the first loss that is not over */
	bool inside;
	struct lb_map told;	 /* tid -> pid, for the records since names were last dropped */
	struct lb_map suspended; /* by pid */
};

/* Call it for each record about a task. False without memory. */
bool lb_stale_names_see_change(struct lb_stale_names *stale, pid_t pid, pid_t tid);
/* Call it before each record. True if all that records have told so far has been dropped as stale.
 */
bool lb_stale_names_advance(struct lb_stale_names *stale, uint64_t time, bool is_sample);
/* Gives a process back what a sample shows to be still true. */
void lb_stale_names_see_sample(struct lb_stale_names *stale, const struct lb_sample *sample);
void lb_stale_names_release(struct lb_stale_names *stale);
