/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the sampling program tells the unwinder of Go. Both are built from this file. */
#pragma once

#include <stdint.h>

/* Its first byte is no language's id, so no reader of a runtime takes it for a walk. */
#define LB_GO_SYSTEM_STACK_TAG 0x6f4700

/*
 * When C calls back into Go, the thread returns to the goroutine's stack and leaves the C frames on
 * its own. A sample's language bytes are then this, followed by a copy of those frames.
 */
struct lb_go_system_stack {
	uint64_t tag;
	uint64_t start;
};
