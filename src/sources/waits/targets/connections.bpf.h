/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Fills the tables of capture/bpf/socket.bpf.h. It runs when a TCP socket changes its state, and
 * never for a packet.
 *
 * A handshake ends in a softirq, on any task's back. So who owns a socket is noted earlier, when a
 * task in the scope connects or listens, and a socket without such a note is outside. Only an
 * opener adds a connection, so those that come from other hosts take no room.
 */
#pragma once

#include "sources/waits/targets/call.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter__task_file {
	struct task_struct *task;
	struct file *file;
};

#pragma clang attribute pop

static __always_inline void note_owner(uint64_t sk, uint32_t role)
{
	struct task_struct *current = bpf_get_current_task_btf();
	uint64_t key = owner_key(sk, role);

	if (in_scope(current)) {
		struct lb_socket_owner owner = as_owner(current);

		bpf_map_update_elem(&socket_owners, &key, &owner, 0);
	} else if (bpf_map_lookup_elem(&socket_owners, &key)) {
		bpf_map_delete_elem(&socket_owners, &key);
	}
}

static __noinline void add_end(uint64_t sk, uint32_t role, const struct lb_socket_owner *owner)
{
	uint64_t key = connection_key(sk, role);
	struct connection fresh = {*owner}, *known = bpf_map_lookup_elem(&connections, &key);

	if (known && role == LB_SOCKET_ACCEPTED)
		known->acceptor = fresh.opener;
	else if (known)
		known->opener = fresh.opener;
	else if (role == LB_SOCKET_OPENED)
		bpf_map_update_elem(&connections, &key, &fresh, BPF_NOEXIST);
}

/* The end that is still open may yet be woken by this, and ask who it was. */
static __noinline void close_end(uint64_t sk, uint32_t role)
{
	uint64_t key = connection_key(sk, role);
	struct connection *known = bpf_map_lookup_elem(&connections, &key);

	if (!known)
		return;
	if (role == LB_SOCKET_OPENED)
		known->opener_has_closed = true;
	else
		known->acceptor_has_closed = true;
	if (known->opener_has_closed && (known->acceptor_has_closed || !known->acceptor.cgroup))
		bpf_map_delete_elem(&connections, &key);
}

static __always_inline void note_close(uint64_t sk, uint32_t before)
{
	uint64_t key = owner_key(sk, LB_SOCKET_OPENED);
	bool is_opener = bpf_map_lookup_elem(&socket_owners, &key);

	if (is_opener)
		bpf_map_delete_elem(&socket_owners, &key);
	else
		key = owner_key(sk, LB_SOCKET_ACCEPTED);
	/* A reset closes both ends before the waiter has run. Such entries are left to age. */
	if (before != TCP_ESTABLISHED && (is_opener || bpf_map_lookup_elem(&socket_owners, &key)))
		close_end(sk, is_opener ? LB_SOCKET_OPENED : LB_SOCKET_ACCEPTED);
}

SEC("raw_tp/inet_sock_set_state")
int on_socket_state(uint64_t *arguments)
{
	uint64_t sk = arguments[0];
	uint32_t before = arguments[1], after = arguments[2];

	if (after == TCP_SYN_SENT || after == TCP_LISTEN) {
		note_owner(sk, after == TCP_LISTEN ? LB_SOCKET_LISTENING : LB_SOCKET_OPENED);
	} else if (after == TCP_ESTABLISHED) {
		uint32_t role = before == TCP_SYN_SENT ? LB_SOCKET_OPENED : LB_SOCKET_ACCEPTED;
		uint64_t key = owner_key(sk, role);
		const struct lb_socket_owner *owner = bpf_map_lookup_elem(&socket_owners, &key);

		if (owner && is_tcp(sk))
			add_end(sk, role, owner);
	} else if (after == TCP_CLOSE) {
		note_close(sk, before);
	}
	return 0;
}

/* For sockets that are older than their task's being in the scope. */
SEC("iter/task_file")
int adopt_sockets(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	uint64_t sk, key;

	if (!task || !file || !in_scope(task) || !(sk = socket_of((uint64_t)file)) || !is_tcp(sk) ||
	    SOCK(sk, __sk_common.skc_state) == TCP_CLOSE)
		return 0;

	struct lb_socket_owner owner = as_owner(task);
	uint32_t role = tcp_role(sk);

	if (control.adopts_acceptors != (role == LB_SOCKET_ACCEPTED))
		return 0;
	key = owner_key(sk, role);
	if (role != LB_SOCKET_ACCEPTED)
		bpf_map_update_elem(&socket_owners, &key, &owner, 0);
	if (role != LB_SOCKET_LISTENING && SOCK(sk, __sk_common.skc_state) != TCP_SYN_SENT)
		add_end(sk, role, &owner);
	return 0;
}
