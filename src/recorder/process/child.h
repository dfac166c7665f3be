/* The command that run records: forked first and held, so that its first instruction is seen. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct lb_child {
	pid_t pid; /* 0 once it has been reaped */
	int gate_fd;
	int wait_status;
};

/* `signal_mask` is the one that the command gets. */
struct lb_error *lb_child_fork(struct lb_child *child, char **words, const sigset_t *signal_mask);
/* Lets it exec. A failure has the errno of the exec. */
struct lb_error *lb_child_start(struct lb_child *child, const char *name);
/* True once it has ended. */
bool lb_child_reap(struct lb_child *child);
/* As a shell would give it. */
int lb_child_exit_status(const struct lb_child *child);
/* Waits for it. One that was never started ends without running. */
void lb_child_release(struct lb_child *child);
