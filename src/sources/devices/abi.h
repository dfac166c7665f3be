/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the program for disks and the network shares with the recorder. */
#pragma once

#include "capture/bpf/socket_abi.h"

#define LB_DEVICE_ACCOUNTS 1024
#define LB_MAX_DIRTY_FILES 8192
#define LB_MAX_REQUESTS 4096
#define LB_MAX_LISTENERS 4096
#define LB_MAX_OLD_SOCKETS 32768

/* The process that caused a request or opened a socket, as it was then. */
struct lb_io_owner {
	uint64_t cgroup;
	uint64_t tenant;
	int32_t pid; /* 0 where only the cgroup is known */
	uint32_t cgroup_namespace;
	char name[16];
};

enum lb_io_kind {
	LB_IO_READ,
	LB_IO_WRITE,
	LB_IO_DIRTIED, /* counts nothing: the owner is to be looked up while it still lives */
	LB_IO_FILE_REFUSED,
	LB_IO_REQUEST_REFUSED,
	LB_IO_COMPLETION_MISSED,
	/* The rest are the network's. */
	LB_IO_SOCKET_REFUSED,
	LB_IO_LISTENER_REFUSED,
	LB_IO_OLD_SOCKET_REFUSED,
	LB_IO_RETRANSMIT,
	LB_IO_RESET_SENT,
	LB_IO_RESET_RECEIVED,
	LB_IO_FAILED_CONNECT,
	LB_IO_LISTEN_OVERFLOW,
	LB_IO_KIND_COUNT
};

/* Why a connect failed, where the socket has no errno value. */
#define LB_CONNECT_ABANDONED 0
#define LB_CONNECT_NO_PORT 255

/* It has no padding, since the kernel hashes its bytes. */
struct lb_io_key {
	struct lb_io_owner owner;
	union {
		char device[sizeof(struct lb_far_end)];
		struct lb_far_end far;
	};
	uint32_t kind;
	uint32_t error;
};

struct lb_io_amounts {
	uint64_t count;
	uint64_t bytes;
	uint64_t latency;
	uint64_t longest;
	uint64_t time; /* of the latest */
};

/* The recorder writes this. */
struct lb_devices_control {
	uint64_t readings;
	uint64_t opened_before; /* the latest reading */
	uint64_t period;	/* grows once all files that were dirty should have been written */
	uint64_t files_before;	/* this period */
	uint64_t paused;
};

/* The program writes this. */
struct lb_devices_status {
	uint64_t opened; /* accounts */
	uint64_t files;
	uint64_t listeners, old_sockets; /* only these can fall */
	uint64_t unbooked_disk, unbooked_network;
};
