/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF program tells the recorder. */
#pragma once

#include <stdint.h>

struct lb_oom_victim {
	uint64_t serial; /* from 1, so that a loss shows */
	uint64_t time;
	uint64_t cgroup;
	int32_t pid, tid; /* as the recorder sees them */
};
