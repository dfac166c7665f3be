/* Runs the operator's program on each triggered snapshot. The recorder never waits for it. */
#pragma once

#include <sys/types.h>

#include "ship/consumer.h"

#define LB_MAX_HOOKS 8

/* Set the first four, and zero the rest. Those running when the recorder stops may finish. */
struct lb_hooks {
	struct lb_consumer consumer;
	lb_log_function *say;
	const char *program; /* or NULL */
	uint64_t timeout;
	struct {
		pid_t pid;
		uint64_t deadline;
	} running[LB_MAX_HOOKS];
};

/* Finds out early whether there is such a program. */
struct lb_error *lb_hook_check(const char *program);
/* Its consumer's on_sealed. The path is the program's one argument; there is no shell. */
void lb_hook_run(struct lb_consumer *consumer, const char *path,
		 const struct lb_trigger_info *trigger);
/* Collects those that have ended and kills those that are late. */
void lb_hooks_poll(struct lb_hooks *hooks, uint64_t now);
