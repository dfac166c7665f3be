/* What the kernel holds for this process, which its resident size leaves out. */
#pragma once

#include "base/error.h"

struct lb_kernel_memory {
	uint64_t rings; /* of perf events */
	uint64_t maps;	/* of BPF programs, as the kernel rates them */
};

/* It looks at every descriptor, so keep the answer. */
struct lb_error *lb_own_kernel_memory(struct lb_kernel_memory *memory);
