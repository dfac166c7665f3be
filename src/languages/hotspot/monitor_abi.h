/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the waits' BPF program needs to get from a sleeping thread's futex to a monitor's owner. */
#pragma once

#include <stdint.h>

/* A thread sleeps on a futex inside a `ParkEvent` of its own, which is aligned to this. */
#define LB_JVM_EVENT_SIZE 256

/* Offsets. */
struct lb_jvm_monitor_path {
	uint32_t event_thread;
	uint32_t thread_event;
	uint32_t thread_monitor;
	uint32_t monitor_owner;
};
