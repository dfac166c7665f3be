/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Counts what goes wrong with TCP connections. A socket without an owner is never looked at.
 *
 * No hook tells of a SYN that a full queue turns away. The listener counts those itself, and the
 * recorder runs a program that visits the listeners.
 */
#pragma once

#include "sockets.bpf.h"

static __always_inline void count_for(const struct lb_io_owner *owner, uint64_t socket,
				      enum lb_io_kind kind, uint64_t count, int error)
{
	struct lb_io_key key = {*owner, .kind = kind, .error = error};

	describe_far_end(socket, &key.far);
	/* A client's port says nothing, and would make an account for each connection. */
	if (key.far.role == LB_SOCKET_ACCEPTED)
		key.far.port = 0;
	if (key.far.role == LB_SOCKET_LISTENING)
		key.far.port = own_port(socket);
	book(&key, count, 0, 0);
}

/* By the socket's own count, which is of segments, and has those that never left the host too. */
static __always_inline void count_retransmits(struct owned_socket *owned, struct sock *socket)
{
	uint32_t total = retransmits_of(address_of(socket));

	if (total > owned->retransmits)
		count_for(&owned->owner, address_of(socket), LB_IO_RETRANSMIT,
			  total - owned->retransmits, 0);
	owned->retransmits = total;
}

static __always_inline void count_overflows(struct listener *listener, uint64_t socket)
{
	uint32_t total = drops_of(socket), more = total - listener->drops;

	listener->drops = total;
	if (more)
		count_for(&listener->owner, socket, LB_IO_LISTEN_OVERFLOW, more, 0);
}

static __always_inline int why_connect_failed(struct sock *socket)
{
	if (!own_port(address_of(socket)))
		return LB_CONNECT_NO_PORT;
	return MORE_OF(socket)->sk_err ?: MORE_OF(socket)->sk_err_soft;
}

static __always_inline void close_listener(uint64_t socket)
{
	struct listener *listener = bpf_map_lookup_elem(&listeners, &socket);

	if (!listener)
		return;
	count_overflows(listener, socket);
	forget_listener(socket);
}

static __always_inline void close_socket(struct sock *socket, int state)
{
	struct owned_socket *owned = find_socket(socket);

	if (!owned)
		return;
	if (state == TCP_LISTEN)
		close_listener(address_of(socket));
	else if (state != TCP_SYN_RECV)
		count_retransmits(owned, socket);
	if (state == TCP_SYN_SENT)
		count_for(&owned->owner, address_of(socket), LB_IO_FAILED_CONNECT, 1,
			  why_connect_failed(socket));
	forget_old((uint64_t)socket);
}

SEC("tp_btf/inet_sock_set_state")
int on_socket_state(uint64_t *arguments)
{
	struct sock *socket = (void *)arguments[0];
	int from = arguments[1], to = arguments[2];

	if (socket->sk_protocol != IPPROTO_TCP || from == to)
		return 0;
	if (to == TCP_CLOSE)
		close_socket(socket, from);
	else if (from == TCP_CLOSE && (to == TCP_SYN_SENT || to == TCP_LISTEN))
		begin_socket(socket, to == TCP_LISTEN);
	else if (from == TCP_SYN_RECV)
		accept_socket(socket);
	return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int on_retransmit(uint64_t *arguments)
{
	struct sock *socket = (void *)arguments[0];
	struct owned_socket *owned = find_socket(socket);

	if (owned)
		count_retransmits(owned, socket);
	return 0;
}

SEC("tp_btf/tcp_retransmit_synack")
int on_synack_again(uint64_t *arguments)
{
	struct owned_socket *owned = find_socket((void *)arguments[0]);

	if (!owned)
		return 0;

	struct lb_io_key key = {owned->owner, .kind = LB_IO_RETRANSMIT};
	uint64_t request = address_of((void *)arguments[1]);

	key.far.family = SOCK(request, __sk_common.skc_family);
	key.far.role = LB_SOCKET_ACCEPTED;
	read_address(request, &key.far);
	key.far.port = 0;
	book(&key, 1, 0, 0);
	return 0;
}

/* The socket may be NULL, or the remnant of a closed one. Neither has an owner. */
SEC("tp_btf/tcp_send_reset")
int on_reset_sent(uint64_t *arguments)
{
	struct sock *socket = (void *)arguments[0];
	struct owned_socket *owned = socket ? find_socket(socket) : NULL;

	if (owned)
		count_for(&owned->owner, address_of(socket), LB_IO_RESET_SENT, 1, 0);
	return 0;
}

/* One that refuses a connect counts as that. */
SEC("tp_btf/tcp_receive_reset")
int on_reset(uint64_t *arguments)
{
	struct sock *socket = (void *)arguments[0];
	struct owned_socket *owned = find_socket(socket);

	if (owned && socket->__sk_common.skc_state != TCP_SYN_SENT)
		count_for(&owned->owner, address_of(socket), LB_IO_RESET_RECEIVED, 1, 0);
	return 0;
}

static long visit_listener(void *map, uint64_t *socket, struct listener *listener, void *unused)
{
	if (SOCK(*socket, __sk_common.skc_state) == TCP_LISTEN)
		count_overflows(listener, *socket);
	else
		forget_listener(*socket);
	return 0;
}

/* The recorder runs this itself, before each reading. */
SEC("raw_tp")
int visit_listeners(void *context)
{
	bpf_for_each_map_elem(&listeners, visit_listener, NULL, 0);
	return 0;
}
