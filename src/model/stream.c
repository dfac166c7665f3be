#include "model/stream.h"

#include <stdio.h>

#define COLUMNS(...)                                                                               \
	.columns = (const enum lb_column[]){LB_COL_TIME, __VA_ARGS__},                             \
	.column_count = LB_COUNT(((const enum lb_column[]){LB_COL_TIME, __VA_ARGS__}))
#define SAMPLE                                                                                     \
	LB_COL_TASK, LB_COL_CPU, LB_COL_WEIGHT, LB_COL_STACK, LB_COL_STACK_END, LB_COL_ACTIVITY
#define MEMORY LB_COL_ADDRESS, LB_COL_PAGE_SIZE, LB_COL_CODE_PAGE_SIZE, LB_COL_MAPPING

/* Spelled out apart from the lists above, so that a column added there stays hidden. */
#define SEE(name) LB_COLUMN_BIT(LB_COL_##name)
#define SEE_TASK (SEE(TIME) | SEE(TASK))
#define SEE_SAMPLE (SEE_TASK | SEE(CPU) | SEE(WEIGHT) | SEE(STACK) | SEE(STACK_END) | SEE(ACTIVITY))
#define SEE_MEMORY (SEE(ADDRESS) | SEE(PAGE_SIZE) | SEE(CODE_PAGE_SIZE) | SEE(MAPPING))
#define SEE_LASTING (SEE(DURATION) | SEE(ONGOING))

#define USED_THROUGHOUT (LB_USE_DIFF | LB_USE_EXPLAIN | LB_USE_HTML | LB_USE_METRICS)

/* clang-format off */
const struct lb_stream_schema lb_stream_schemas[LB_STREAM_COUNT] = {
	[LB_STREAM_CPU] = {
		"cpu", "A sample of a thread that was running",
		COLUMNS(SAMPLE),
		.tenant_columns = SEE_SAMPLE,
		.history_share = 24,
		.uses = USED_THROUGHOUT,
		.weighs = LB_WEIGHS_CPU_TIME,
		.thinning = LB_THIN_SAMPLES,
		.keys = "function",
	},
	[LB_STREAM_WAIT] = {
		"wait", "A time in which a thread slept, or wanted a CPU",
		COLUMNS(SAMPLE, LB_COL_DURATION, LB_COL_STATE, LB_COL_ONGOING, LB_COL_CAUSE,
			LB_COL_OTHER_TASK, LB_COL_TARGET_KIND, LB_COL_TARGET,
			LB_COL_HOLDER, LB_COL_PEER, LB_COL_OTHER_STACK, LB_COL_STANDS_FOR,
			LB_COL_CONNECTION, LB_COL_SINCE_REQUEST),
		.tenant_columns = SEE_SAMPLE | SEE_LASTING | SEE(STATE) | SEE(CAUSE) |
				  SEE(OTHER_TASK) | SEE(TARGET_KIND) | SEE(TARGET) |
				  SEE(PEER) | SEE(CONNECTION) | SEE(SINCE_REQUEST) |
				  SEE(HOLDER) | SEE(OTHER_STACK) | SEE(STANDS_FOR),
		.history_share = 16,
		.uses = USED_THROUGHOUT | LB_USE_SUMMARY,
		.weighs = LB_WEIGHS_DURATION,
		.noun = "waits",
		.thinning = LB_THIN_LASTING,
		.keys = "state,function",
		.label = LB_COL_STATE,
	},
	[LB_STREAM_FAULT] = {
		"fault", "A sample of page faults",
		COLUMNS(SAMPLE, LB_COL_NAME, MEMORY),
		.tenant_columns = SEE_SAMPLE | SEE_MEMORY | SEE(NAME),
		.history_share = 5,
		.uses = USED_THROUGHOUT | LB_USE_SUMMARY,
		.weighs = LB_WEIGHS_COUNT,
		.counted = "faults",
		.caveat = "faults are first touches, not accesses",
		.thinning = LB_THIN_SAMPLES,
		.keys = "page_size,mapping,function",
	},
	[LB_STREAM_MARK] = {
		"mark", "A mark, span or trigger that an application wrote",
		COLUMNS(LB_COL_TASK, LB_COL_CPU, LB_COL_MARK_KIND, LB_COL_NAME, LB_COL_VALUE,
			LB_COL_DURATION, LB_COL_ONGOING, LB_COL_TRACE_ID, LB_COL_SPAN_ID),
		.tenant_columns = SEE_TASK | SEE_LASTING | SEE(CPU) | SEE(MARK_KIND) | SEE(NAME) |
				  SEE(VALUE) | SEE(TRACE_ID) | SEE(SPAN_ID),
		.history_share = 10,
		.uses = USED_THROUGHOUT | LB_USE_SUMMARY,
		.weighs = LB_WEIGHS_DURATION,
		.noun = "marks",
		.thinning = LB_THIN_LASTING,
		.keys = "name",
		.mixes_names = true,
	},
	[LB_STREAM_COUNTER] = {
		"counter", "A reading of a cgroup's or an RDMA device's counter",
		COLUMNS(LB_COL_TASK, LB_COL_SOURCE, LB_COL_DEVICE, LB_COL_PORT, LB_COL_NAME,
			LB_COL_VALUE),
		.tenant_columns = SEE_TASK | SEE(SOURCE) | SEE(NAME) | SEE(VALUE),
		.history_share = 7,
		.uses = LB_USE_EXPLAIN | LB_USE_HTML,
		.noun = "readings",
		.thinning = LB_THIN_READINGS,
		.keys = "name",
		.is_readings = true,
		.task_is_optional = true,
	},
	[LB_STREAM_EVENT] = {
		"event", "A sample of another perf event, a crash or an OOM kill",
		COLUMNS(SAMPLE, LB_COL_NAME, LB_COL_VALUE, MEMORY),
		/* Not the value: a tracepoint's can be anything that the kernel knows. */
		.tenant_columns = SEE_SAMPLE | SEE_MEMORY | SEE(NAME),
		.history_share = 5,
		.uses = USED_THROUGHOUT | LB_USE_SUMMARY,
		.weighs = LB_WEIGHS_COUNT,
		.counted = "events",
		.thinning = LB_THIN_SAMPLES,
		.keys = "name,function",
		.mixes_names = true,
	},
	[LB_STREAM_GAP] = {
		"gap", "A time in which something was not recorded",
		COLUMNS(LB_COL_DURATION, LB_COL_LOST_STREAM, LB_COL_REASON, LB_COL_LOST_COUNT,
			LB_COL_CPU, LB_COL_TASK),
		.tenant_columns = SEE_TASK | SEE(DURATION) | SEE(LOST_STREAM) | SEE(REASON) |
				  SEE(LOST_COUNT),
		.history_share = 2,
		.uses = LB_USE_HTML,
		.weighs = LB_WEIGHS_DURATION,
		.noun = "gaps",
		.keys = "lost,reason",
		.task_is_optional = true,
		.label = LB_COL_REASON,
	},
	[LB_STREAM_REGION] = {
		"region", "A large mapping, and how much of it is on each size of page",
		COLUMNS(LB_COL_TASK, LB_COL_ADDRESS, LB_COL_SIZE, LB_COL_MAPPING, LB_COL_BACKING,
			LB_COL_BASIS, LB_COL_THP, LB_COL_SMALL_BYTES, LB_COL_HUGE_BYTES,
			LB_COL_HUGE_PAGE_SIZE),
		.tenant_columns = SEE_TASK | SEE(ADDRESS) | SEE(SIZE) | SEE(MAPPING) |
				  SEE(BACKING) | SEE(BASIS) | SEE(THP) | SEE(SMALL_BYTES) |
				  SEE(HUGE_BYTES) | SEE(HUGE_PAGE_SIZE),
		.history_share = 5,
		.uses = LB_USE_METRICS,
		.noun = "events",
		.thinning = LB_THIN_CENSUSES,
		.keys = "",
		.identity = LB_COL_ADDRESS,
	},
	[LB_STREAM_PROCESS] = {
		"process", "An exec or an exit",
		COLUMNS(LB_COL_TASK, LB_COL_WEIGHT, LB_COL_PROCESS_KIND, LB_COL_NAME, LB_COL_PARENT,
			LB_COL_STATUS, LB_COL_SIGNAL, LB_COL_LIFETIME, LB_COL_ARGUMENTS,
			LB_COL_OTHER_TASK),
		.tenant_columns = SEE_TASK | SEE(WEIGHT) | SEE(PROCESS_KIND) | SEE(NAME) |
				  SEE(PARENT) | SEE(STATUS) | SEE(SIGNAL) | SEE(LIFETIME) |
				  SEE(ARGUMENTS) | SEE(OTHER_TASK),
		.history_share = 3,
		.uses = LB_USE_DIFF | LB_USE_EXPLAIN | LB_USE_HTML,
		.weighs = LB_WEIGHS_COUNT,
		.thinning = LB_THIN_SUMS,
		.counted = "execs and exits",
		.keys = "kind,name,status,signal",
		.task_is_optional = true,
	},
	[LB_STREAM_LIFECYCLE] = {
		"lifecycle", "A container's start or end, or its taking another's place",
		COLUMNS(LB_COL_TASK, LB_COL_LIFECYCLE_KIND, LB_COL_LIFETIME, LB_COL_OTHER_TASK),
		.tenant_columns = SEE_TASK | SEE(LIFECYCLE_KIND) | SEE(LIFETIME) | SEE(OTHER_TASK),
		.history_share = 1,
		.uses = LB_USE_HTML,
		.noun = "starts and ends",
		.keys = "kind",
		.task_is_optional = true,
		.label = LB_COL_LIFECYCLE_KIND,
	},
	[LB_STREAM_MEMORY] = {
		"memory", "Memory that is resident, and where it was first touched",
		COLUMNS(LB_COL_TASK, LB_COL_WEIGHT, LB_COL_STACK, LB_COL_STACK_END, LB_COL_BACKING),
		.tenant_columns = SEE_TASK | SEE(WEIGHT) | SEE(STACK) | SEE(STACK_END) | SEE(BACKING),
		.history_share = 4,
		.uses = LB_USE_DIFF | LB_USE_EXPLAIN,
		.weighs = LB_WEIGHS_BYTES,
		.thinning = LB_THIN_CENSUSES,
		.caveat = "by first touch; a runtime's heap reuses pages for other callers",
		.keys = "function",
		.is_census = true,
	},
	[LB_STREAM_DISK] = {
		"disk", "What a process read from a device or wrote to it, in about a second",
		COLUMNS(LB_COL_TASK, LB_COL_WEIGHT, LB_COL_DEVICE, LB_COL_DIRECTION,
			LB_COL_OPERATIONS, LB_COL_LATENCY, LB_COL_LONGEST),
		.tenant_columns = SEE_TASK | SEE(WEIGHT) | SEE(DEVICE) | SEE(DIRECTION) |
				  SEE(OPERATIONS) | SEE(LATENCY) | SEE(LONGEST),
		.history_share = 2,
		.uses = LB_USE_DIFF | LB_USE_EXPLAIN | LB_USE_HTML,
		.weighs = LB_WEIGHS_BYTES,
		.thinning = LB_THIN_SUMS,
		.keys = "device,direction",
		.task_is_optional = true,
		.label = LB_COL_DIRECTION,
		.identity = LB_COL_DIRECTION,
	},
	[LB_STREAM_NETWORK] = {
		"network", "Retransmits, resets, failed connects or listen overflows with one far end",
		COLUMNS(LB_COL_TASK, LB_COL_WEIGHT, LB_COL_NETWORK_KIND, LB_COL_REASON, LB_COL_TARGET,
			LB_COL_PEER, LB_COL_CONNECTION),
		.tenant_columns = SEE_TASK | SEE(WEIGHT) | SEE(NETWORK_KIND) | SEE(REASON) |
				  SEE(TARGET) | SEE(PEER) | SEE(CONNECTION),
		.history_share = 1,
		.uses = LB_USE_DIFF | LB_USE_EXPLAIN | LB_USE_HTML,
		.weighs = LB_WEIGHS_COUNT,
		.thinning = LB_THIN_SUMS,
		.counted = "network errors",
		.keys = "kind,reason?,target,peer?",
		.task_is_optional = true,
		.label = LB_COL_NETWORK_KIND,
		.identity = LB_COL_NETWORK_KIND,
	},
};
/* clang-format on */

enum lb_stream lb_stream_named(const char *name)
{
	enum lb_stream stream = 0;

	while (stream < LB_STREAM_COUNT && strcmp(lb_stream_schemas[stream].name, name) != 0)
		stream++;
	return stream;
}

bool lb_stream_has(enum lb_stream stream, enum lb_column column)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];

	for (size_t i = 0; i < schema->column_count; i++)
		if (schema->columns[i] == column)
			return true;
	return false;
}

uint32_t lb_streams_with(enum lb_column column)
{
	uint32_t streams = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		streams |= lb_stream_has(stream, column) ? LB_STREAM_BIT(stream) : 0;
	return streams;
}

uint32_t lb_streams_for(enum lb_stream_use use)
{
	uint32_t streams = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		streams |= lb_stream_schemas[stream].uses & use ? LB_STREAM_BIT(stream) : 0;
	return streams;
}

struct lb_stream_names lb_name_streams(uint32_t streams, const char *conjunction)
{
	struct lb_stream_names names = {""};

	while (streams) {
		/* Gaps are about the others, so they come last. */
		enum lb_stream stream = __builtin_ctz(streams & ~LB_GAP_BIT ?: streams);
		size_t length = strlen(names.text), room = sizeof(names.text) - length;
		const char *name = lb_stream_schemas[stream].name;

		streams &= ~LB_STREAM_BIT(stream);
		if (length && !streams)
			snprintf(names.text + length, room, " %s %s", conjunction, name);
		else
			snprintf(names.text + length, room, "%s%s", length ? ", " : "", name);
	}
	return names;
}
