/* Waits for descriptors and calls their handlers. */
#pragma once

#include "base/error.h"

/* Embed one in a struct and get back to that with LB_CONTAINER_OF. */
struct lb_watch {
	struct lb_error *(*ready)(struct lb_watch *watch);
};

struct lb_loop {
	int epoll_fd;
};

struct lb_error *lb_loop_open(struct lb_loop *loop);
/* `events` are epoll's, such as EPOLLIN. The watch must stay where it is until it is removed. */
struct lb_error *lb_loop_add(struct lb_loop *loop, int fd, uint32_t events, struct lb_watch *watch);
void lb_loop_remove(struct lb_loop *loop, int fd);
/* Calls one handler, or none if `deadline` comes first. A handler may remove any watch. */
struct lb_error *lb_loop_wait(struct lb_loop *loop, uint64_t deadline);
void lb_loop_close(struct lb_loop *loop);
