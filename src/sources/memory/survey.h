/*
 * Decides which processes to look at, and takes in what a round has found.
 *
 * Looking costs the recorder's CPU time, which tenants share. A process can also hold its lock for
 * ever, and the round with it. That round is then left behind, and its tenant's pages are not
 * looked up for a while, so that the others' still are.
 */
#pragma once

#include "base/background_job.h"
#include "base/fair_rate.h"
#include "model/tenant.h"
#include "sources/memory/holders.h"

/* Set `holders`, and zero the rest. */
struct lb_memory_survey {
	struct lb_holders *holders;
	struct lb_background_job *job;
	struct lb_memory_round *round; /* the job's while that is under way */
	uint64_t time;		       /* that the round stands for */
	struct lb_fair_rate cpu_time, overdue_cpu_time;
	uint64_t time_per_cpu_time; /* of the first of those */
	struct lb_map stuck_until;  /* by tenant */
	struct lb_tenant_losses losses;
};

/* Starts a round, unless one is under way, over those that are due or else over `all`. */
struct lb_error *lb_memory_survey_start(struct lb_memory_survey *survey, uint64_t now, bool all);
/* If the round is done by `deadline`. With a `snapshot`, censuses are left to the caller. */
struct lb_error *lb_memory_survey_collect(struct lb_memory_survey *survey, uint64_t deadline,
					  struct lb_sink *snapshot);
void lb_memory_survey_release(struct lb_memory_survey *survey);
