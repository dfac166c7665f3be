#include "base/io/timer.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"

static struct lb_error *on_expiry(struct lb_watch *watch)
{
	struct lb_timer *timer = LB_CONTAINER_OF(watch, struct lb_timer, watch);
	uint64_t expiries;

	if (read(timer->fd, &expiries, sizeof(expiries)) > 0)
		timer->handler(timer);
	return NULL;
}

struct lb_error *lb_timer_open(struct lb_timer *timer, struct lb_loop *loop,
			       lb_timer_handler *handler)
{
	LB_AUTOCLOSE int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (fd < 0)
		return lb_error_os(errno, "cannot make a timer");
	LB_TRY(lb_loop_add(loop, fd, EPOLLIN, &timer->watch));
	*timer = (struct lb_timer){loop, handler, {on_expiry}, lb_steal_fd(&fd)};
	return NULL;
}

static void set(struct lb_timer *timer, uint64_t delay, uint64_t interval)
{
	/* To the kernel, no delay means never. */
	struct itimerspec times = {.it_value = lb_timespec(LB_MAX(delay, 1)),
				   .it_interval = lb_timespec(interval)};

	timerfd_settime(timer->fd, 0, &times, NULL);
}

void lb_timer_once(struct lb_timer *timer, uint64_t delay)
{
	set(timer, delay, 0);
}

void lb_timer_every(struct lb_timer *timer, uint64_t interval)
{
	set(timer, interval, interval);
}

void lb_timer_close(struct lb_timer *timer)
{
	if (!timer->loop)
		return;
	lb_loop_remove(timer->loop, timer->fd);
	lb_close(&timer->fd);
	timer->loop = NULL;
}
