/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF program tells of a wait's target. It and the recorder are built from this file. */
#pragma once

#include "capture/bpf/socket_abi.h"

#define LB_WAITS_CALL_NUMBERS 512
#define LB_WAITS_TEXT_SIZE 384

/* What a system call waits on. */
enum lb_waits_call {
	LB_CALL_OTHER,
	LB_CALL_DESCRIPTOR, /* its first argument */
	LB_CALL_SENDFILE,
	LB_CALL_EPOLL,
	LB_CALL_POLL,
	LB_CALL_FUTEX,
	LB_CALL_SLEEP,
	LB_CALL_WAIT4,
	LB_CALL_WAITID,
	LB_CALL_NONE, /* the thread is in no call, as in a page fault */
};

enum lb_waits_target_form {
	LB_FORM_UNKNOWN,
	LB_FORM_FILE,	/* `text` has its path's names, innermost first, each with a NUL */
	LB_FORM_FIFO,	/* likewise */
	LB_FORM_LOOKUP, /* `text` is the path that the call was given */
	LB_FORM_PIPE,	/* `number` is its inode */
	LB_FORM_SOCKET, /* `text` is a Unix address; `number` the jiffies since a request */
	LB_FORM_FUTEX,	/* `number` is its address */
	LB_FORM_CHILD,	/* `text` is its name */
	LB_FORM_TIMER,
	LB_FORM_POLL,
};

struct lb_waits_target {
	struct lb_far_end far;
	uint64_t number;
	uint16_t form;
	uint16_t text_size;
	uint16_t is_partial;   /* the path lacks its outer names */
	uint16_t waker_is_far; /* the waker was in a call on the far socket */
	char text[LB_WAITS_TEXT_SIZE];
};
