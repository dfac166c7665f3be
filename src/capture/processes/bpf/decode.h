/* Turns what the BPF program sends into the records that perf would have written. */
#pragma once

#include "capture/processes/bpf/abi.h"
#include "capture/processes/life.h"
#include "host/mapped_file.h"

/* What is known of a mapping's file beyond what perf would say. */
struct lb_file_hints {
	uint64_t key; /* or 0 */
	struct lb_backing_inode backing;
};

struct lb_hook_record {
	struct lb_hook_head head;
	struct lb_record record;   /* of type 0 where the head says all */
	uint32_t parent_namespace; /* of a fork; 0 if the parent is outside the scope */
	struct lb_file_hints file;
	struct lb_life_record life; /* its pid is 0 where there is none; it points into `bytes` */
	char text[LB_HOOK_PATH_MAX + 512]; /* for `record` to point to */
};

/* False if it is cut short. */
bool lb_hook_decode(const void *bytes, size_t size, struct lb_hook_record *decoded);
