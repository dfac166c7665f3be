/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Up to Java 23, one of a monitor's waiters wakes after 1, 8, 64, 512 and then each 1,000 ms, in
 * case its owner has left without waking anyone. So even a deadlock looks like many short waits.
 */
#pragma once

#include "languages/hotspot/monitor_abi.h"
#include "languages/walk/walk.h"

/* False unless the current thread waits on `futex` for a monitor. *owner is 0 if that is free. */
static __always_inline bool jvm_monitor_owner(const struct lb_walk_entry *entry, uint64_t futex,
					      uint64_t *owner)
{
	const struct lb_jvm_monitor_path *path = (const void *)entry->data;
	uint64_t event = futex & ~(uint64_t)(LB_JVM_EVENT_SIZE - 1);
	uint64_t thread = walk_read_u64(NULL, event + path->event_thread), monitor;

	if (!thread || walk_read_u64(NULL, thread + path->thread_event) != event ||
	    !(monitor = walk_read_u64(NULL, thread + path->thread_monitor)))
		return false;
	*owner = walk_read_u64(NULL, monitor + path->monitor_owner);
	return true;
}
