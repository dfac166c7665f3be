/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A socket's far end, and who has that if it is on this host.
 *
 * Addresses cannot pair the two ends of a TCP connection: every namespace has its own, and NAT
 * rewrites them. The two initial sequence numbers can. They are random, both ends see the same, and
 * each can work them out at any time from its counts of bytes. The tables are filled by
 * sources/waits/targets/connections.bpf.h. A missing entry costs a name, and gives no wrong one.
 *
 * Sockets are bare addresses here, since most are reached through a table of descriptors.
 */
#pragma once

#include "capture/bpf/socket_tables.bpf.h"

#define IPPROTO_TCP 6
#define IPPROTO_UDP 17

enum {
	TCP_ESTABLISHED = 1,
	TCP_SYN_SENT = 2,
	TCP_SYN_RECV = 3,
	TCP_CLOSE = 7,
	TCP_LISTEN = 10,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr {
};

struct sock_common {
	uint32_t skc_daddr, skc_rcv_saddr;
	uint16_t skc_dport, skc_num, skc_family;
	uint8_t skc_state;
	struct {
		struct net *net;
	} skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock_cgroup_data {
	struct cgroup *cgroup;
};

struct sk_buff_head {
	struct sk_buff *next;
	uint32_t qlen;
};

struct sock {
	struct sock_common __sk_common;
	struct sock_cgroup_data sk_cgrp_data;
	struct sk_buff_head sk_receive_queue;
	struct socket *sk_socket;
	struct pid *sk_peer_pid;
	uint32_t sk_max_ack_backlog;
	uint16_t sk_protocol, sk_type;
	uint8_t sk_shutdown;
};

struct socket {
	struct sock *sk;
};

struct tcp_sock {
	uint32_t rcv_nxt, snd_nxt, snd_una, lsndtime;
	uint64_t bytes_received, bytes_acked, bytes_sent, bytes_retrans;
};

#pragma clang attribute pop

/* `address` is worked out first, or fields of our own structs in it would be relocated too. */
#define READ_AT(type, address, ...)                                                                \
	({                                                                                         \
		struct type *object_ = (void *)(address);                                          \
		BPF_CORE_READ(object_, __VA_ARGS__);                                               \
	})
#define SOCK(sk, ...) READ_AT(sock, sk, __VA_ARGS__)
#define TCP_SOCK(sk, field) READ_AT(tcp_sock, sk, field)

static __always_inline bool is_tcp(uint64_t sk)
{
	return SOCK(sk, sk_protocol) == IPPROTO_TCP && SOCK(sk, sk_type) == 1 &&
	       (SOCK(sk, __sk_common.skc_family) | 8) == LB_AF_INET6; /* or LB_AF_INET */
}

/*
 * An accepted socket is a copy of its listener, backlog and all. Should that be 0, the counts tell:
 * only an opener's SYN is among the bytes that were acknowledged.
 */
__noinline int tcp_role(uint64_t sk)
{
	uint8_t state = SOCK(sk, __sk_common.skc_state);
	uint32_t numbered =
		TCP_SOCK(sk, snd_nxt) - TCP_SOCK(sk, snd_una) + TCP_SOCK(sk, bytes_acked);
	uint32_t data = TCP_SOCK(sk, bytes_sent) - TCP_SOCK(sk, bytes_retrans);

	if (state == TCP_LISTEN)
		return LB_SOCKET_LISTENING;
	return SOCK(sk, sk_max_ack_backlog) || (state == TCP_ESTABLISHED && numbered == data)
		       ? LB_SOCKET_ACCEPTED
		       : LB_SOCKET_OPENED;
}

/* A listener's is made of what its connections inherit. */
static __noinline uint64_t owner_key(uint64_t sk, uint32_t role)
{
	uint64_t key = (uint64_t)SOCK(sk, __sk_common.skc_net.net);

	if (role == LB_SOCKET_OPENED)
		return sk;
	key = key * 0x9e3779b97f4a7c15 + SOCK(sk, __sk_common.skc_num);
	if (bpf_core_field_exists(((struct sock *)0)->sk_cgrp_data.cgroup))
		key += SOCK(sk, sk_cgrp_data.cgroup, kn, id) << 16;
	return key;
}

/* The number of the opener's first byte, and of the acceptor's. */
static __noinline uint64_t connection_key(uint64_t sk, uint32_t role)
{
	uint32_t own = TCP_SOCK(sk, snd_una) - TCP_SOCK(sk, bytes_acked);
	uint32_t far = TCP_SOCK(sk, rcv_nxt) - TCP_SOCK(sk, bytes_received);

	return role == LB_SOCKET_OPENED ? (uint64_t)(own + 1) << 32 | far
					: (uint64_t)far << 32 | own;
}

/* Of a TCP socket's own end. NULL unless that is in the scope. */
static __always_inline struct lb_socket_owner *socket_owner_of(uint64_t sk)
{
	uint64_t key = owner_key(sk, tcp_role(sk));

	return bpf_map_lookup_elem(&socket_owners, &key);
}

static __always_inline struct lb_socket_owner as_owner(const struct task_struct *task)
{
	return (struct lb_socket_owner){cgroup_id_of(task),
					BPF_CORE_READ(task, nsproxy, cgroup_ns, ns.inum)};
}

static __always_inline void read_address(uint64_t sk, struct lb_far_end *far)
{
	struct sock_common *common = (void *)sk;
	bool own = far->role == LB_SOCKET_LISTENING;

	far->port = own ? BPF_CORE_READ(common, skc_num)
			: __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	if (far->family == LB_AF_INET)
		*(uint32_t *)far->address = own ? BPF_CORE_READ(common, skc_rcv_saddr)
						: BPF_CORE_READ(common, skc_daddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr) && own)
		bpf_core_read(far->address, sizeof(far->address), &common->skc_v6_rcv_saddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(far->address, sizeof(far->address), &common->skc_v6_daddr);
}

static __always_inline bool is_loopback(const struct lb_far_end *far)
{
	const uint64_t *halves = (const void *)far->address;

	if (far->family == LB_AF_INET)
		return far->address[0] == 127;
	return !halves[0] && (halves[1] == 1ULL << 56 || (halves[1] << 24 >> 24) == 0x7fffff0000);
}

/* `sk` is a full socket of IPv4 or IPv6, which the caller has found to be in the scope. */
__noinline int describe_far_end(uint64_t sk, struct lb_far_end *far)
{
	const struct connection *connection;
	uint64_t key;

	if (!far)
		return 0;
	*far = (struct lb_far_end){.family = SOCK(sk, __sk_common.skc_family)};
	far->role = is_tcp(sk) ? tcp_role(sk) : LB_SOCKET_NO_ROLE;
	read_address(sk, far);
	if (far->role != LB_SOCKET_OPENED && far->role != LB_SOCKET_ACCEPTED)
		return 0;
	key = connection_key(sk, far->role);
	if (!(connection = bpf_map_lookup_elem(&connections, &key)))
		return 0;
	far->owner = far->role == LB_SOCKET_OPENED ? connection->acceptor : connection->opener;
	/*
	 * The far end has taken data, so its handshake is over, and was not seen. Where the whole
	 * host is recorded, that can only be because the table has dropped its listener.
	 */
	far->owner.is_outside = scope.kind != LB_BPF_EVERYTHING && !far->owner.cgroup &&
				is_loopback(far) && TCP_SOCK(sk, bytes_acked) > 1;
	return 0;
}
