/*
 * The programs that talk to the network for the recorder. They are apart from it
 * so that such code runs with no privilege and far from other processes' stacks, so that no other
 * command pays to load their libraries, and so that a static lookback can use them.
 *
 * A companion's standard input is what it works on. Its standard output is a SOCK_SEQPACKET socket
 * to the recorder, and it ends when that closes. It may be of a later release than the recorder,
 * since a package is upgraded under one that runs, so what they say to each other may only grow.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct lb_companion_kind {
	const char *program;
	const char *library; /* without which a build lacks it */
};

extern const struct lb_companion_kind lb_upload_companion, lb_push_companion, lb_metrics_companion;

/* All zeroes while none is running. */
struct lb_companion {
	pid_t pid;
	int fd;
};

/* Runs it once, to see that it is there and can load its libraries. It names them in `version`. */
struct lb_error *lb_companion_check(const struct lb_companion_kind *kind, char *version,
				    size_t size);
/* It takes at most two arguments; NULL for fewer. */
struct lb_error *lb_companion_start(struct lb_companion *companion,
				    const struct lb_companion_kind *kind, int input_fd,
				    const char *first, const char *second);
/* Neither blocks. Receiving gives "" where the companion has ended without a word. */
bool lb_companion_send(const struct lb_companion *companion, const void *bytes, size_t size);
void lb_companion_receive(const struct lb_companion *companion, char *text, size_t size);
/* Ends it, whatever it is doing. Gives the signal with which it had crashed, or 0. */
int lb_companion_stop(struct lb_companion *companion);
