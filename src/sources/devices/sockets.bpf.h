/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Whose a TCP socket is.
 *
 * Its troubles happen in interrupts, where the current task is a stranger, and its network
 * namespace may be a whole pod's or the host's. So a socket is given its owner when a task in the
 * scope connects or listens with it, and an accepted one inherits its listener's. That hangs from
 * the socket itself, in no table that a tenant could fill.
 *
 * Newer kernels let no iterator hang anything from a socket. So those that were open before are in
 * a table, by their addresses. No hook is sure to run, so an address is forgotten both when its
 * socket closes and when another begins there.
 */
#pragma once

#include "accounts.bpf.h"
#include "capture/bpf/socket.bpf.h"

#define SOCKET_STORAGE_MAP 24
#define INHERIT_ON_ACCEPT (1 << 9)
#define MORE_OF(socket) ((struct sock___io *)(socket))

struct owned_socket {
	struct lb_io_owner owner;
	uint32_t retransmits; /* that have been counted */
};

struct listener {
	struct lb_io_owner owner;
	uint32_t drops; /* likewise */
};

struct {
	__uint(type, SOCKET_STORAGE_MAP);
	__uint(map_flags, BPF_F_NO_PREALLOC | INHERIT_ON_ACCEPT);
	__type(key, int);
	__type(value, struct owned_socket);
} owned_sockets SEC(".maps");

/* A listener is also here under its place_key(), for the connections that it will accept. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, uint64_t);
	__type(value, struct owned_socket);
	__uint(max_entries, LB_MAX_OLD_SOCKETS);
} old_sockets SEC(".maps");

DEFINE_MAP(listeners, HASH, uint64_t, struct listener, LB_MAX_LISTENERS);

/* NULL unless it is in the scope. */
static __always_inline struct owned_socket *find_socket(struct sock *socket)
{
	uint64_t address = (uint64_t)socket;

	return bpf_sk_storage_get(&owned_sockets, socket, NULL, 0)
		       ?: bpf_map_lookup_elem(&old_sockets, &address);
}

static __always_inline uint32_t retransmits_of(uint64_t socket)
{
	return BPF_CORE_READ((struct tcp_sock___io *)socket, total_retrans);
}

static __always_inline uint32_t drops_of(uint64_t socket)
{
	return BPF_CORE_READ(MORE_OF(socket), sk_drops.counter);
}

/* A closing socket has given its port back, but this copy stays. */
static __always_inline uint16_t own_port(uint64_t socket)
{
	return __builtin_bswap16(BPF_CORE_READ((struct inet_sock___io *)socket, inet_sport));
}

/* Of what a connection has in common with its listener. It is odd, and no address is. */
static __always_inline uint64_t place_key(uint64_t socket, bool any_address)
{
	uint64_t host = any_address ? 0 : SOCK(socket, __sk_common.skc_rcv_saddr);

	return (owner_key(socket, LB_SOCKET_LISTENING) * 0x9e3779b97f4a7c15 + (host << 1)) | 1;
}

__noinline int add_listener(uint64_t socket, const struct lb_io_owner *owner)
{
	if (!owner)
		return 0;

	struct listener listener = {*owner, drops_of(socket)};
	struct holdings *holdings = holdings_of(owner->tenant);

	if (bpf_map_lookup_elem(&listeners, &socket))
		return 0;
	if (holdings && take_one(&holdings->listeners, 0, status.listeners, LB_MAX_LISTENERS) &&
	    !bpf_map_update_elem(&listeners, &socket, &listener, BPF_NOEXIST))
		__sync_fetch_and_add(&status.listeners, 1);
	else
		book_notice(owner, LB_IO_LISTENER_REFUSED);
	return 0;
}

static __always_inline void forget_listener(uint64_t socket)
{
	struct listener *listener = bpf_map_lookup_elem(&listeners, &socket);

	if (!listener)
		return;

	struct holdings *holdings = holdings_of(listener->owner.tenant);

	if (bpf_map_delete_elem(&listeners, &socket))
		return;
	__sync_fetch_and_add(&status.listeners, -1);
	if (holdings && holdings->listeners.count)
		holdings->listeners.count--;
}

static __always_inline void forget_old(uint64_t key)
{
	if (bpf_map_lookup_elem(&old_sockets, &key) && !bpf_map_delete_elem(&old_sockets, &key))
		__sync_fetch_and_add(&status.old_sockets, -1);
}

static __always_inline void own(struct sock *socket, const struct lb_io_owner *owner)
{
	struct owned_socket *owned =
		bpf_sk_storage_get(&owned_sockets, socket, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (owned)
		*owned = (struct owned_socket){*owner, retransmits_of(address_of(socket))};
	else
		book_notice(owner, LB_IO_SOCKET_REFUSED);
}

/* In the caller of connect() or listen(). */
static __always_inline void begin_socket(struct sock *socket, bool listens)
{
	bool is_recorded = in_scope(bpf_get_current_task_btf());
	struct lb_io_owner owner = {0};

	forget_old((uint64_t)socket);
	if (listens)
		forget_listener((uint64_t)socket);
	/* An older listener may have had this port, on this address or on all. */
	if (listens && !is_recorded) {
		forget_old(place_key(address_of(socket), false));
		forget_old(place_key(address_of(socket), true));
	}
	if (!is_recorded)
		return;
	describe_current(&owner);
	own(socket, &owner);
	if (listens)
		add_listener(address_of(socket), &owner);
}

/* It starts with the retransmits of its SYN-ACK, which were counted as they happened. */
static __always_inline void accept_socket(struct sock *socket)
{
	struct owned_socket *owned = bpf_sk_storage_get(&owned_sockets, socket, NULL, 0);
	uint64_t key;

	forget_old((uint64_t)socket);
	if (owned)
		owned->retransmits = retransmits_of(address_of(socket));
	if (owned || !status.old_sockets)
		return;
	key = place_key(address_of(socket), true);
	if (!(owned = bpf_map_lookup_elem(&old_sockets, &key))) {
		key = place_key(address_of(socket), false);
		owned = bpf_map_lookup_elem(&old_sockets, &key);
	}
	if (owned)
		own(socket, &owned->owner);
}

static __always_inline void add_old(uint64_t key, const struct owned_socket *owned)
{
	struct holdings *holdings = holdings_of(owned->owner.tenant);

	if (holdings &&
	    take_one(&holdings->old_sockets, 0, status.old_sockets, LB_MAX_OLD_SOCKETS) &&
	    !bpf_map_update_elem(&old_sockets, &key, owned, BPF_NOEXIST))
		__sync_fetch_and_add(&status.old_sockets, 1);
	else if (!bpf_map_lookup_elem(&old_sockets, &key))
		book_notice(&owned->owner, LB_IO_OLD_SOCKET_REFUSED);
}

/* For the sockets that are older than the recording, or than their task's place in the scope. */
SEC("iter/task_file")
int adopt_socket(struct bpf_iter__task_file___io *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	struct owned_socket owned = {0};
	struct socket *wrapper;
	uint64_t socket;

	if (!task || !file || !in_scope(task) || !(wrapper = (void *)bpf_sock_from_file(file)))
		return 0;
	socket = (uint64_t)BPF_CORE_READ(wrapper, sk);
	if (!is_tcp(socket) || SOCK(socket, __sk_common.skc_state) == TCP_CLOSE ||
	    bpf_map_lookup_elem(&old_sockets, &socket))
		return 0;
	describe_task(address_of(task), &owned.owner);
	owned.retransmits = retransmits_of(socket);
	add_old(socket, &owned);
	if (SOCK(socket, __sk_common.skc_state) == TCP_LISTEN) {
		add_old(place_key(socket, false), &owned);
		add_listener(socket, &owned.owner);
	}
	return 0;
}
