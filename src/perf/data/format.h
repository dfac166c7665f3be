/* What perf adds to the kernel's records to make a file: the numbers that its format fixes. */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

#define LB_PERF_MAGIC "PERFILE2"
#define LB_PERF_MAGIC_SIZE 8
#define LB_PERF_PIPE_HEADER_SIZE 16
#define LB_PERF_FEATURE_WORDS 4
#define LB_PERF_BUILD_ID_SIZE 20
/* In a build id record's `misc`: the byte after the id holds its length. */
#define LB_PERF_MISC_BUILD_ID_SIZE (1 << 15)
#define LB_PERF_KERNEL_NAME "[kernel.kallsyms]"

struct lb_perf_section {
	uint64_t offset;
	uint64_t size;
};

/* A table of sections, one for each feature bit, follows the data. */
struct lb_perf_file_header {
	char magic[LB_PERF_MAGIC_SIZE];
	uint64_t size;
	uint64_t attr_size; /* with the section of ids that follows each */
	struct lb_perf_section attrs;
	struct lb_perf_section data; /* its size stays 0 until perf record ends well */
	struct lb_perf_section event_types;
	uint64_t features[LB_PERF_FEATURE_WORDS];
};

enum lb_perf_record_type {
	LB_PERF_RECORD_DEFERRED_CHAIN = 22,
	LB_PERF_RECORD_ATTR = 64, /* from here on they are perf's own, and have no time */
	LB_PERF_RECORD_EVENT_TYPE = 65,
	LB_PERF_RECORD_TRACING_DATA = 66,
	LB_PERF_RECORD_BUILD_ID = 67,
	LB_PERF_RECORD_FINISHED_ROUND = 68,
	LB_PERF_RECORD_AUXTRACE = 71,
	LB_PERF_RECORD_EVENT_UPDATE = 78,
	LB_PERF_RECORD_FEATURE = 80,
	LB_PERF_RECORD_COMPRESSED = 81,
	LB_PERF_RECORD_COMPRESSED2 = 83,
};

enum lb_perf_feature {
	LB_PERF_FEATURE_BUILD_ID = 2,
	LB_PERF_FEATURE_HOSTNAME = 3,
	LB_PERF_FEATURE_OSRELEASE = 4,
	LB_PERF_FEATURE_VERSION = 5,
	LB_PERF_FEATURE_ARCH = 6,
	LB_PERF_FEATURE_NRCPUS = 7,
	LB_PERF_FEATURE_CMDLINE = 11,
	LB_PERF_FEATURE_EVENT_DESC = 12,
	LB_PERF_FEATURE_DIR_FORMAT = 24,
	LB_PERF_FEATURE_CLOCK_DATA = 29,
};
