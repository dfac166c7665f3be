/* Calls a handler from an event loop, once after a delay or again and again. */
#pragma once

#include "base/io/loop.h"

struct lb_timer;

/* Embed the timer in a struct and get back to that with LB_CONTAINER_OF. */
typedef void lb_timer_handler(struct lb_timer *timer);

/* All zeroes is a closed one. While it is open, it must stay where it is. */
struct lb_timer {
	struct lb_loop *loop;
	lb_timer_handler *handler;
	struct lb_watch watch;
	int fd;
};

struct lb_error *lb_timer_open(struct lb_timer *timer, struct lb_loop *loop,
			       lb_timer_handler *handler);
/* Each replaces any earlier setting. Calls that a busy loop has missed are not made up for. */
void lb_timer_once(struct lb_timer *timer, uint64_t delay);
void lb_timer_every(struct lb_timer *timer, uint64_t interval);
void lb_timer_close(struct lb_timer *timer);
