/* Holds a recorder to its budgets: reads what it uses, and sets the governor's rate. */
#pragma once

#include "capture/capture.h"
#include "host/kernel_memory.h"
#include "recorder/budgets/governor.h"
#include "recorder/settings.h"

struct lb_budget {
	/* Set these, and zero the rest. */
	struct lb_capture *capture;
	lb_log_function *say;
	uint64_t history_in_memory; /* its size; 0 for one in a file */

	const struct lb_recorder_settings *settings;
	struct lb_governor governor;
	struct lb_kernel_memory in_kernel;
	uint64_t cpus_measured; /* a digest of the CPUs that were online then */
	uint64_t frequency;	/* the rate in force */
	uint64_t varied_until;	/* from then on it has been the setting's; may be LB_FOREVER */
};

/* At the start, and for new settings. Either way the rate becomes that of the settings. */
void lb_budget_configure(struct lb_budget *budget, const struct lb_recorder_settings *settings);
/* The recorder's and its parsers' own, and what the kernel holds for it. */
uint64_t lb_budget_memory(const struct lb_budget *budget);
/* Just after a harvest, with the CPU samples so far and their rate of late. */
void lb_budget_enforce(struct lb_budget *budget, uint64_t samples, double sample_rate);
/* In its place, during work that is brief and that no lower rate would shorten. */
void lb_budget_excuse(struct lb_budget *budget);
/* Leaves out of `meta` the changes of rate that were over by `since`. */
void lb_budget_forget(const struct lb_budget *budget, struct lb_meta *meta, uint64_t since);
