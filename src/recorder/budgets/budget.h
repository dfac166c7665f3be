/* Holds a recorder to its budgets: reads what it uses, and carries out the governor's rulings. */
#pragma once

#include "model/meta.h"
#include "recorder/budgets/governor.h"

struct lb_recorder;

struct lb_budget {
	struct lb_governor governor;
	uint64_t frequency;	    /* the rate in force */
	uint64_t varied_until;	    /* from then on it has been the setting's; may be LB_FOREVER */
	uint64_t history_in_memory; /* its size; 0 for one in a file */
};

/* At the start, and for new settings. Either way the rate becomes that of the settings. */
void lb_budget_configure(struct lb_recorder *recorder);
/* Just after a harvest. */
void lb_budget_enforce(struct lb_recorder *recorder);
/* Leaves out of `meta` the changes of rate that were over by `since`. */
void lb_budget_forget(const struct lb_budget *budget, struct lb_meta *meta, uint64_t since);

/* The recorder's resident memory, without files and the kernel's rings. */
uint64_t lb_own_memory(void);
