#include "model/column.h"

static const char *const stack_ends[] = {
	[LB_END_UNKNOWN] = "unknown",
	[LB_END_ROOT] = "root",
	[LB_END_STACK_COPY] = "stack_copy_ended",
	[LB_END_NO_UNWIND_INFO] = "no_unwind_info",
	[LB_END_NO_BINARY] = "no_binary",
	[LB_END_UNMAPPED] = "unmapped",
	[LB_END_BAD_FRAME] = "bad_frame",
	[LB_END_TOO_DEEP] = "too_deep",
	[LB_END_FRAME_POINTERS] = "frame_pointers_ended",
	[LB_END_NO_USER_STACK] = "no_user_stack",
	[LB_END_UNSUPPORTED] = "unsupported",
	NULL,
};
static const char *const wait_states[] = {"sleeping", "io", "runnable", NULL};
static const char *const wait_causes[] = {"unknown", "task", "outside", "interrupt", "quota", NULL};
static const char *const activities[] = {"none", "gc", "safepoint", "gil", "monitor", NULL};
static const char *const target_kinds[] = {
	"unknown", "lock", "file", "socket", "pipe", "child", "timer", "poll", "memory", NULL,
};
static const char *const connections[] = {"unknown", "opened", "accepted", "listening", NULL};
static const char *const process_kinds[] = {"exec", "exit", NULL};
static const char *const lifecycle_kinds[] = {"start", "end", "replace", NULL};
static const char *const directions[] = {"read", "write", NULL};
static const char *const network_kinds[] = {
	"retransmit", "reset_sent", "reset_received", "failed_connect", "listen_overflow", NULL,
};
static const char *const mark_kinds[] = {"mark", "span", "trigger", NULL};
static const char *const backings[] = {"anonymous", "shared", "file", "hugetlb", NULL};
static const char *const bases[] = {"mmap", "smaps", "pagemap", NULL};
static const char *const thp_states[] = {
	"unknown", "eligible", "ineligible", "advised_in_vain", "refused", "process_refused", NULL,
};

#define REFERENCE(table) .type = LB_TYPE_REFERENCE, .target = LB_TABLE_##table
#define CHOICE(names) .type = LB_TYPE_CHOICE, .choices = (names)

const struct lb_column_schema lb_column_schemas[LB_COLUMN_COUNT] = {
	[LB_COL_TIME] = {"time", "When it happened; the start, for what has a duration",
			 LB_TYPE_NUMBER},
	[LB_COL_DURATION] = {"duration", "How long it lasted", LB_TYPE_NUMBER},
	[LB_COL_TASK] = {"task", "The thread or container that it is about", REFERENCE(TASK)},
	[LB_COL_CPU] = {"cpu", "The CPU's number", LB_TYPE_OPTIONAL},
	[LB_COL_WEIGHT] = {"weight", "How much the sample stands for: its period", LB_TYPE_NUMBER},
	[LB_COL_STACK] = {"stack", "Function names, innermost first", REFERENCE(STACK)},
	[LB_COL_STACK_END] = {"stack_end", "Why unwinding stopped", CHOICE(stack_ends)},
	[LB_COL_ONGOING] = {"ongoing", "It had not ended at the snapshot", LB_TYPE_FLAG},
	[LB_COL_STATE] = {"state", "What the thread was waiting for", CHOICE(wait_states)},
	[LB_COL_CAUSE] = {"cause", "What ended a sleep or held the CPU", CHOICE(wait_causes)},
	[LB_COL_OTHER_TASK] = {"other",
			       "The waker, whoever had the CPU, the parent, or what was replaced",
			       REFERENCE(TASK)},
	[LB_COL_ADDRESS] = {"address", "The data's address", LB_TYPE_ADDRESS},
	[LB_COL_PAGE_SIZE] = {"page_size", "Of the page behind the data", LB_TYPE_NUMBER},
	[LB_COL_CODE_PAGE_SIZE] = {"code_page_size", "Of the page behind the instruction",
				   LB_TYPE_NUMBER},
	[LB_COL_MAPPING] = {"mapping", "The mapping that holds the address", REFERENCE(STRING)},
	[LB_COL_NAME] = {"name", "Of the perf event, mark or counter", REFERENCE(STRING)},
	[LB_COL_VALUE] = {"value", "Of the perf event, mark or counter", LB_TYPE_NUMBER},
	[LB_COL_MARK_KIND] = {"kind", "What the application marked", CHOICE(mark_kinds)},
	[LB_COL_TRACE_ID] = {"trace_id", "Of a traced span: 32 hexadecimal digits, or (not kept)",
			     REFERENCE(STRING)},
	[LB_COL_SPAN_ID] = {"span_id", "Its own id in that trace: 16 digits", REFERENCE(STRING)},
	[LB_COL_SOURCE] = {"source", "Where the counter was read", REFERENCE(STRING)},
	[LB_COL_DEVICE] = {"device", "The disk, or the device of an RDMA counter",
			   REFERENCE(STRING)},
	[LB_COL_PORT] = {"port", "Of an RDMA counter", LB_TYPE_OPTIONAL},
	[LB_COL_LOST_STREAM] = {"lost", "The stream that lost events; none for all",
				REFERENCE(STRING)},
	[LB_COL_REASON] = {"reason", "A few words on why", REFERENCE(STRING)},
	[LB_COL_LOST_COUNT] = {"count", "How many events were lost", LB_TYPE_OPTIONAL},
	[LB_COL_SIZE] = {"size", "Of the mapping", LB_TYPE_NUMBER},
	[LB_COL_BACKING] = {"backing", "What the mapping is of", CHOICE(backings)},
	[LB_COL_BASIS] = {"basis", "Where the figures come from", CHOICE(bases)},
	[LB_COL_THP] = {"thp", "Whether it may have transparent huge pages", CHOICE(thp_states)},
	[LB_COL_SMALL_BYTES] = {"small_bytes", "How much is on small pages", LB_TYPE_OPTIONAL},
	[LB_COL_HUGE_BYTES] = {"huge_bytes", "How much is on huge pages", LB_TYPE_OPTIONAL},
	[LB_COL_HUGE_PAGE_SIZE] = {"huge_page_size", "What its huge pages have, or would have",
				   LB_TYPE_NUMBER},
	[LB_COL_ACTIVITY] = {"activity", "What a language's runtime was doing to the thread",
			     CHOICE(activities)},
	[LB_COL_TARGET_KIND] = {"target_kind", "What the thread was waiting on",
				CHOICE(target_kinds)},
	[LB_COL_TARGET] = {"target",
			   "Which one: a path, a socket's far end, a lock's address, or GIL",
			   REFERENCE(STRING)},
	[LB_COL_HOLDER] = {"holder", "The thread that held that lock", REFERENCE(TASK)},
	[LB_COL_PEER] = {"peer", "The container at a local socket's far end", REFERENCE(CONTAINER)},
	[LB_COL_OTHER_STACK] = {"other_stack", "Where the thread that ended the wait was",
				REFERENCE(STACK)},
	[LB_COL_STANDS_FOR] = {"count", "How many like it the event stands for", LB_TYPE_NUMBER},
	[LB_COL_CONNECTION] = {"connection", "How the thread's process came by that socket",
			       CHOICE(connections)},
	[LB_COL_SINCE_REQUEST] =
		{"since_request",
		 "How long before the wait's end an opened connection last sent data",
		 LB_TYPE_NUMBER},
	[LB_COL_PROCESS_KIND] = {"kind", "What the process did", CHOICE(process_kinds)},
	[LB_COL_PARENT] = {"parent", "The parent's pid", LB_TYPE_OPTIONAL},
	[LB_COL_STATUS] = {"status", "The exit status", LB_TYPE_OPTIONAL},
	[LB_COL_SIGNAL] = {"signal", "The signal that ended the process", LB_TYPE_OPTIONAL},
	[LB_COL_LIFETIME] = {"duration", "How long it had lived when it ended", LB_TYPE_OPTIONAL},
	[LB_COL_ARGUMENTS] = {"arguments", "The command line, with --arguments", REFERENCE(STRING)},
	[LB_COL_LIFECYCLE_KIND] = {"kind", "What the container did", CHOICE(lifecycle_kinds)},
	[LB_COL_DIRECTION] = {"direction", "Of the data", CHOICE(directions)},
	[LB_COL_OPERATIONS] = {"operations", "How many requests the device completed",
			       LB_TYPE_NUMBER},
	[LB_COL_LATENCY] = {"latency", "The time that they took, added up", LB_TYPE_NUMBER},
	[LB_COL_LONGEST] = {"longest", "The time that the slowest took", LB_TYPE_NUMBER},
	[LB_COL_NETWORK_KIND] = {"kind", "What went wrong with a connection",
				 CHOICE(network_kinds)},
};

const char *lb_choice_name(enum lb_column column, uint64_t value)
{
	for (const char *const *name = lb_column_schemas[column].choices; *name; name++)
		if (value-- == 0)
			return *name;
	return "unknown";
}
