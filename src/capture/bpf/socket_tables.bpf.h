/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The tables of socket.bpf.h. capture/bpf/sampling.c makes them, and others get them by name. */
#pragma once

#include "capture/bpf/socket_abi.h"
#include "capture/bpf/tenant.bpf.h"

#define MAX_CONNECTIONS 16384

struct connection {
	struct lb_socket_owner opener, acceptor;
	uint32_t opener_has_closed, acceptor_has_closed;
};

/* By owner_key(): the sockets that tasks in the scope have opened, or listen on. */
DEFINE_MAP(socket_owners, LRU_HASH, uint64_t, struct lb_socket_owner, MAX_CONNECTIONS);
/* By connection_key(): the connections that they have opened. */
DEFINE_MAP(connections, LRU_HASH, uint64_t, struct connection, MAX_CONNECTIONS);
