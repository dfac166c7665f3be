/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What socket.bpf.h tells the recorder. Both are built from this file. */
#pragma once

#include <stdint.h>

/* The same on every architecture. */
#define LB_AF_UNIX 1
#define LB_AF_INET 2
#define LB_AF_INET6 10

/* In the order of enum lb_connection. */
enum lb_socket_role {
	LB_SOCKET_NO_ROLE,
	LB_SOCKET_OPENED,
	LB_SOCKET_ACCEPTED,
	LB_SOCKET_LISTENING,
};

/* Where the task was that opened a socket, or its listener. All zeroes is not known. */
struct lb_socket_owner {
	uint64_t cgroup;
	uint32_t cgroup_namespace;
	uint32_t is_outside; /* of the scope, and so nothing else is told */
};

/* It has no padding. A listener gives its own address. */
struct lb_far_end {
	struct lb_socket_owner owner;
	uint8_t address[16]; /* IPv4 takes the first four */
	uint16_t family;
	uint16_t port; /* 0 where there is no address */
	uint32_t role;
};
