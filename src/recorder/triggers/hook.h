/* Runs the operator's program on each triggered snapshot. The recorder never waits for it. */
#pragma once

#include <sys/types.h>

#include "model/meta.h"

#define LB_MAX_HOOKS 8

/* All zeroes is none running. Those still running when the recorder stops are left to finish. */
struct lb_hooks {
	struct {
		pid_t pid;
		uint64_t deadline;
	} running[LB_MAX_HOOKS];
};

/* Finds out early whether there is such a program. */
struct lb_error *lb_hook_check(const char *program);
/* The path is its one argument; there is no shell. */
struct lb_error *lb_hook_start(struct lb_hooks *hooks, const char *program, const char *path,
			       const struct lb_trigger_info *trigger, uint64_t deadline);
/* Collects those that have ended and kills those that are late. Gives one failure at a time. */
struct lb_error *lb_hooks_tend(struct lb_hooks *hooks, uint64_t now);
