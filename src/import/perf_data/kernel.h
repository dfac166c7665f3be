/*
 * Names in the kernel that a perf.data file was recorded on. They come from the running kernel, or
 * from perf's copy of kallsyms, if that is the same build, wherever it was loaded in that boot.
 */
#pragma once

#include "base/collections/buffer.h"
#include "binary/code_ranges.h"
#include "import/perf_data/origin.h"
#include "perf/record.h"

/* Set `origin` and zero the rest. */
struct lb_perf_kernel {
	const struct lb_perf_origin *origin;
	char build_id[LB_BUILD_ID_HEX_SIZE];
	char anchor[16]; /* a symbol, such as _text */
	uint64_t anchor_address;
	uint64_t end;
	struct lb_code_ranges modules;	/* "NAME" */
	struct lb_code_ranges unmoved;	/* those that are still loaded where they were */
	struct lb_code_ranges programs; /* BPF, as the records name it */
	struct lb_buffer loaded;	/* /proc/modules */

	bool tried_query, tried, tried_modules;
	struct lb_kernel_query *query; /* while it answers, no symbols are read */
	uint64_t query_shift;
	uint64_t shift; /* from a recorded address to one of `symbols` */
	struct lb_kernel_symbols *symbols;
	struct lb_kernel_symbols *module_symbols;
};

/* Takes a kernel MMAP or a KSYMBOL record. */
void lb_perf_kernel_add(struct lb_perf_kernel *kernel, const struct lb_record *record);
/* For when KSYMBOL records may be lost. True if it knew any. */
bool lb_perf_kernel_forget_programs(struct lb_perf_kernel *kernel);
const char *lb_perf_kernel_name(struct lb_perf_kernel *kernel, uint64_t address,
				const char **module);
void lb_perf_kernel_release(struct lb_perf_kernel *kernel);
