/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sockets as targets, and whether two are each other's far end. Only headers are read of packets.
 */
#pragma once

#include "sources/waits/targets/call.bpf.h"

#define SOCK_BINDPORT_LOCK 8
#define UDP_CHECKSUM 6
#define UNIX_PATH_MAX 108
#define IPV4_SOURCE 12
#define IPV6_SOURCE 8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sock___locks {
	uint8_t sk_userlocks;
};

struct sk_buff {
	uint8_t *head;
	uint16_t transport_header, network_header;
	uint16_t csum_start, csum_offset;
	struct sock *sk;
};

struct request_sock {
	struct sock *sk;
};

struct inet_connection_sock {
	struct {
		struct request_sock *rskq_accept_head;
	} icsk_accept_queue;
	struct {
		uint32_t lrcvtime;
	} icsk_ack;
};

struct unix_address {
	int len;
	struct {
	} name[];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct pid___tasks {
	struct {
		void *first;
	} tasks[1];
};

#pragma clang attribute pop

#define FAMILY(sk) SOCK(sk, __sk_common.skc_family)

static __always_inline bool is_udp(uint64_t sk)
{
	return SOCK(sk, sk_protocol) == IPPROTO_UDP && (FAMILY(sk) | 8) == LB_AF_INET6;
}

static __always_inline bool is_listening(uint64_t sk)
{
	return SOCK(sk, __sk_common.skc_state) == TCP_LISTEN;
}

/* 0 for none, and where Unix sockets are a module, whose types are not known here. */
static __noinline uint64_t unix_peer(uint64_t sk)
{
	if (!bpf_core_type_exists(struct unix_sock) || FAMILY(sk) != LB_AF_UNIX)
		return 0;
	return (uint64_t)READ_AT(unix_sock, sk, peer);
}

static __noinline struct unix_address *unix_address_of(uint64_t sk)
{
	if (!bpf_core_type_exists(struct unix_sock) || FAMILY(sk) != LB_AF_UNIX)
		return NULL;
	return READ_AT(unix_sock, sk, addr);
}

static __always_inline struct sk_buff *first_packet(uint64_t sk)
{
	return SOCK(sk, sk_receive_queue.qlen) ? SOCK(sk, sk_receive_queue.next) : NULL;
}

/* The connection that a listener will accept next, or 0. */
static __noinline uint64_t next_to_accept(uint64_t sk)
{
	if (is_tcp(sk))
		return (uint64_t)READ_AT(inet_connection_sock, sk,
					 icsk_accept_queue.rskq_accept_head, sk);
	return (uint64_t)READ_AT(sk_buff, first_packet(sk), sk);
}

static __always_inline uint16_t source_port(struct sk_buff *packet)
{
	uint8_t *header = BPF_CORE_READ(packet, head) + BPF_CORE_READ(packet, transport_header);
	uint16_t port = 0;

	bpf_probe_read_kernel(&port, sizeof(port), header);
	return __builtin_bswap16(port);
}

static __always_inline bool has_input(uint64_t sk)
{
	return first_packet(sk) || SOCK(sk, sk_shutdown) ||
	       (is_listening(sk) && next_to_accept(sk));
}

/* Whether it is the far end's turn: a client's to ask, or a server's to answer. */
static __always_inline bool expects_input(uint64_t sk)
{
	if (!is_tcp(sk))
		return unix_peer(sk) && unix_address_of(sk);

	int role = tcp_role(sk);
	uint32_t received = READ_AT(inet_connection_sock, sk, icsk_ack.lrcvtime);

	if (role != LB_SOCKET_OPENED)
		return role == LB_SOCKET_ACCEPTED;
	return TCP_SOCK(sk, bytes_sent) &&
	       (!TCP_SOCK(sk, bytes_received) || (int32_t)(TCP_SOCK(sk, lsndtime) - received) > 0);
}

/* In jiffies. An idle connection that the far end closes has had its answer long ago. */
static __always_inline uint32_t since_request(uint64_t sk)
{
	uint32_t sent = TCP_SOCK(sk, lsndtime);
	int32_t answer = READ_AT(inet_connection_sock, sk, icsk_ack.lrcvtime) - sent;

	if (answer >= 0 && SOCK(sk, sk_shutdown) && TCP_SOCK(sk, bytes_received))
		return answer ?: 1;
	return bpf_jiffies64() - sent;
}

static __always_inline void describe_tcp(uint64_t sk, struct lb_waits_target *target)
{
	struct lb_far_end caller = {0};
	uint64_t next;

	describe_far_end(sk, &target->far);
	if (target->far.role == LB_SOCKET_OPENED && TCP_SOCK(sk, bytes_sent))
		target->number = since_request(sk);
	if (target->far.role == LB_SOCKET_LISTENING && (next = next_to_accept(sk))) {
		describe_far_end(next, &caller);
		target->far.owner = caller.owner;
	}
}

/* One that is not connected has the far end of the datagram that woke it. A server chose its port.
 */
static __always_inline void describe_udp(uint64_t sk, struct lb_far_end *far)
{
	bool serves = BPF_CORE_READ_BITFIELD_PROBED((struct sock___locks *)sk, sk_userlocks) &
		      SOCK_BINDPORT_LOCK;
	struct sk_buff *packet = first_packet(sk);
	uint8_t *header, version = 0;

	far->role = LB_SOCKET_OPENED;
	if (serves && !SOCK(sk, __sk_common.skc_dport))
		far->role = packet ? LB_SOCKET_ACCEPTED : LB_SOCKET_LISTENING;
	read_address(sk, far);
	if (far->port || !packet)
		return;
	header = BPF_CORE_READ(packet, head) + BPF_CORE_READ(packet, network_header);
	bpf_probe_read_kernel(&version, sizeof(version), header);
	far->port = source_port(packet);
	far->family = version >> 4 == 4 ? LB_AF_INET : LB_AF_INET6;
	if (far->family == LB_AF_INET)
		bpf_probe_read_kernel(far->address, sizeof(uint32_t), header + IPV4_SOURCE);
	else
		bpf_probe_read_kernel(far->address, sizeof(far->address), header + IPV6_SOURCE);
}

/* The process that connected, or that listened, if it still lives. */
static __always_inline void find_unix_owner(uint64_t sk, struct lb_socket_owner *owner)
{
	struct pid___tasks *pid = (void *)SOCK(sk, sk_peer_pid);
	void *link = BPF_CORE_READ(pid, tasks[0].first);
	struct task_struct *task =
		link - bpf_core_field_offset(struct task_struct___call, pid_links);

	if (link && address_in_scope(task))
		*owner = as_owner(task);
	else
		owner->is_outside = link != NULL;
}

/* An accepted socket has its listener's address. A pair has none, and may have been handed on. */
static __always_inline void describe_unix(uint64_t sk, struct lb_waits_target *target)
{
	uint64_t peer = unix_peer(sk);
	struct unix_address *own = unix_address_of(sk), *far = unix_address_of(peer);
	struct unix_address *address = far ?: own;
	uint64_t size;

	if (!bpf_core_type_exists(struct unix_sock) || !address)
		return;
	target->far.role = far ? (own ? LB_SOCKET_NO_ROLE : LB_SOCKET_OPENED)
			       : (peer ? LB_SOCKET_ACCEPTED : LB_SOCKET_LISTENING);
	size = BPF_CORE_READ(address, len) - sizeof(uint16_t);
	barrier_var(size);
	if (size <= UNIX_PATH_MAX &&
	    !bpf_probe_read_kernel(target->text, size, (void *)address->name + sizeof(uint16_t)))
		target->text_size = size;
	if (peer || is_listening(sk))
		find_unix_owner(peer ? sk : next_to_accept(sk), &target->far.owner);
}

__noinline int describe_socket(uint64_t sk, struct lb_waits_target *target)
{
	if (!target)
		return 0;
	target->form = LB_FORM_SOCKET;
	target->far.family = FAMILY(sk);
	if (is_tcp(sk))
		describe_tcp(sk, target);
	else if (is_udp(sk))
		describe_udp(sk, &target->far);
	else
		describe_unix(sk, target);
	return 0;
}

/* Only a packet that has been on no wire still says where its checksum is to go. */
static __always_inline bool sent_first_datagram(uint64_t sender, uint64_t sk)
{
	struct sk_buff *packet = first_packet(sk);

	return packet && BPF_CORE_READ(packet, csum_offset) == UDP_CHECKSUM &&
	       BPF_CORE_READ(packet, csum_start) == BPF_CORE_READ(packet, transport_header) &&
	       source_port(packet) == SOCK(sender, __sk_common.skc_num);
}

__noinline int is_far_socket(uint64_t far, uint64_t sk)
{
	if (is_udp(sk))
		return is_udp(far) && sent_first_datagram(far, sk);
	if (is_listening(sk) && !(sk = next_to_accept(sk)))
		return false;
	if (!is_tcp(sk))
		return unix_peer(far) == sk;

	int role = tcp_role(sk);

	return is_tcp(far) &&
	       connection_key(sk, role) ==
		       connection_key(far, LB_SOCKET_OPENED + LB_SOCKET_ACCEPTED - role);
}
