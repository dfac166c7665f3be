/*
 * Tells a service manager how the recorder is, by the protocol of sd_notify(3). That is one
 * datagram, which systemd promises to keep; libsystemd would rule out the static build.
 */
#pragma once

#include <sys/un.h>

#include "base/io/timer.h"

/* Start from LB_SUPERVISOR_INIT. Where there is no service manager, every call does nothing. */
struct lb_supervisor {
	int socket_fd;
	struct sockaddr_un address;
	unsigned address_size;
	uint64_t timeout; /* of its watchdog; 0 for none */
	struct lb_timer timer;
};

#define LB_SUPERVISOR_INIT ((struct lb_supervisor){.socket_fd = -1})

/* Takes its variables out of the environment, which hooks inherit: call it before any thread. */
struct lb_error *lb_supervisor_find(struct lb_supervisor *supervisor);
/* Feeds the watchdog for as long as `loop` turns, so that a recorder that is stuck gets ended. */
struct lb_error *lb_supervisor_feed_from(struct lb_supervisor *supervisor, struct lb_loop *loop);
void lb_supervisor_release(struct lb_supervisor *supervisor);

/* After the start, and after each reload. The status is what `systemctl status` shows. */
void lb_supervisor_ready(const struct lb_supervisor *supervisor, const char *status);
void lb_supervisor_reloading(const struct lb_supervisor *supervisor);
void lb_supervisor_stopping(const struct lb_supervisor *supervisor);
