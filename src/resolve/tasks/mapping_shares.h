/*
 * Bounds all processes' mappings together (base/shares.h). No record tells of an unmapping, so a
 * tenant could otherwise fill tables that cost it nothing, and copy them with each fork.
 */
#pragma once

#include "resolve/tasks/tasks.h"

#define LB_MAX_ALL_MAPPINGS 2097152

/* Call it when tables have grown by `added`. It may empty the largest tenant's largest tables. */
void lb_share_mappings(struct lb_tasks *tasks, size_t added);
