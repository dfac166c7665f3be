#include "base/io/loop.h"

#include <sys/epoll.h>

#include "base/clock.h"

struct lb_error *lb_loop_open(struct lb_loop *loop)
{
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return loop->epoll_fd < 0 ? lb_error_os(errno, "cannot make an event loop") : NULL;
}

struct lb_error *lb_loop_add(struct lb_loop *loop, int fd, uint32_t events, struct lb_watch *watch)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};

	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return lb_error_os(errno, "cannot watch a descriptor");
	return NULL;
}

void lb_loop_remove(struct lb_loop *loop, int fd)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

struct lb_error *lb_loop_wait(struct lb_loop *loop, uint64_t deadline)
{
	uint64_t left = lb_sub_or_zero(deadline, lb_now());
	int milliseconds = (LB_MIN(left, LB_HOUR) + LB_MILLISECOND - 1) / LB_MILLISECOND;
	struct epoll_event event;
	int count = epoll_wait(loop->epoll_fd, &event, 1, milliseconds);

	if (count < 0 && errno != EINTR)
		return lb_error_os(errno, "cannot wait for events");
	if (count <= 0)
		return NULL;

	struct lb_watch *watch = event.data.ptr;

	return watch->ready(watch);
}

void lb_loop_close(struct lb_loop *loop)
{
	lb_close(&loop->epoll_fd);
}
