/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the recorder tells every BPF program. Both are built from this file. */
#pragma once

#include <stdint.h>

#define LB_BPF_MAX_CGROUPS 4096
/* Of `scope_words`: a bit for each pid that a kernel can give out... */
#define LB_BPF_PID_WORDS (4 * 1024 * 1024 / 64)
/* ...or verdicts on cgroups, and after them the version of `members` for which they hold. */
#define LB_BPF_VERDICTS 4096

/* Zero with no members takes in nobody, so a filter that was not set up keeps nothing. */
enum lb_bpf_scope_kind {
	LB_BPF_PROCESSES, /* `members` holds the first pids; their descendants are in it too */
	LB_BPF_CGROUPS,	  /* `members` holds the ids of subtrees' roots */
	LB_BPF_EVERYTHING,
};

/* Fixed before loading, so that the verifier drops the code that does not apply. */
struct lb_bpf_scope {
	uint32_t kind;
	uint32_t cgroup_v1; /* ids are those of the v1 perf_event hierarchy */
};
