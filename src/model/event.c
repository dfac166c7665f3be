#include "model/event.h"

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
static const char *const mark_kinds[] = {"mark", "span", "trigger", NULL};
static const char *const backings[] = {"anonymous", "shared", "file", "hugetlb", NULL};
static const char *const bases[] = {"mmap", "smaps", "pagemap", NULL};
static const char *const thp_states[] = {
	"unknown", "eligible", "ineligible", "advised_in_vain", "refused", "process_refused", NULL,
};

#define REFERENCE(table) .type = LB_TYPE_REFERENCE, .target = LB_TABLE_##table
#define CHOICE(names) .type = LB_TYPE_CHOICE, .choices = (names)

const struct lb_column_schema lb_column_schemas[LB_COLUMN_COUNT] = {
	[LB_COL_TIME] = {"time", LB_TYPE_NUMBER},
	[LB_COL_DURATION] = {"duration", LB_TYPE_NUMBER},
	[LB_COL_TASK] = {"task", REFERENCE(TASK)},
	[LB_COL_CPU] = {"cpu", LB_TYPE_OPTIONAL},
	[LB_COL_WEIGHT] = {"weight", LB_TYPE_NUMBER},
	[LB_COL_STACK] = {"stack", REFERENCE(STACK)},
	[LB_COL_STACK_END] = {"stack_end", CHOICE(stack_ends)},
	[LB_COL_ONGOING] = {"ongoing", LB_TYPE_FLAG},
	[LB_COL_STATE] = {"state", CHOICE(wait_states)},
	[LB_COL_CAUSE] = {"cause", CHOICE(wait_causes)},
	[LB_COL_OTHER_TASK] = {"other", REFERENCE(TASK)},
	[LB_COL_ADDRESS] = {"address", LB_TYPE_ADDRESS},
	[LB_COL_PAGE_SIZE] = {"page_size", LB_TYPE_NUMBER},
	[LB_COL_CODE_PAGE_SIZE] = {"code_page_size", LB_TYPE_NUMBER},
	[LB_COL_MAPPING] = {"mapping", REFERENCE(STRING)},
	[LB_COL_NAME] = {"name", REFERENCE(STRING)},
	[LB_COL_VALUE] = {"value", LB_TYPE_NUMBER},
	[LB_COL_MARK_KIND] = {"kind", CHOICE(mark_kinds)},
	[LB_COL_SOURCE] = {"source", REFERENCE(STRING)},
	[LB_COL_DEVICE] = {"device", REFERENCE(STRING)},
	[LB_COL_PORT] = {"port", LB_TYPE_OPTIONAL},
	[LB_COL_LOST_STREAM] = {"lost", REFERENCE(STRING)},
	[LB_COL_REASON] = {"reason", REFERENCE(STRING)},
	[LB_COL_LOST_COUNT] = {"count", LB_TYPE_OPTIONAL},
	[LB_COL_SIZE] = {"size", LB_TYPE_NUMBER},
	[LB_COL_BACKING] = {"backing", CHOICE(backings)},
	[LB_COL_BASIS] = {"basis", CHOICE(bases)},
	[LB_COL_THP] = {"thp", CHOICE(thp_states)},
	[LB_COL_SMALL_BYTES] = {"small_bytes", LB_TYPE_OPTIONAL},
	[LB_COL_HUGE_BYTES] = {"huge_bytes", LB_TYPE_OPTIONAL},
	[LB_COL_HUGE_PAGE_SIZE] = {"huge_page_size", LB_TYPE_NUMBER},
};

#define COLUMNS(...)                                                                               \
	(const enum lb_column[]){LB_COL_TIME, __VA_ARGS__},                                        \
		LB_COUNT(((const enum lb_column[]){LB_COL_TIME, __VA_ARGS__}))
#define SAMPLE LB_COL_TASK, LB_COL_CPU, LB_COL_WEIGHT, LB_COL_STACK, LB_COL_STACK_END
#define MEMORY LB_COL_ADDRESS, LB_COL_PAGE_SIZE, LB_COL_CODE_PAGE_SIZE, LB_COL_MAPPING

const struct lb_stream_schema lb_stream_schemas[LB_STREAM_COUNT] = {
	[LB_STREAM_CPU] = {"cpu", COLUMNS(SAMPLE)},
	[LB_STREAM_WAIT] = {"wait", COLUMNS(SAMPLE, LB_COL_DURATION, LB_COL_STATE, LB_COL_ONGOING,
					    LB_COL_CAUSE, LB_COL_OTHER_TASK)},
	[LB_STREAM_FAULT] = {"fault", COLUMNS(SAMPLE, LB_COL_NAME, MEMORY)},
	[LB_STREAM_MARK] = {"mark", COLUMNS(LB_COL_TASK, LB_COL_CPU, LB_COL_MARK_KIND, LB_COL_NAME,
					    LB_COL_VALUE, LB_COL_DURATION, LB_COL_ONGOING)},
	[LB_STREAM_COUNTER] = {"counter", COLUMNS(LB_COL_TASK, LB_COL_SOURCE, LB_COL_DEVICE,
						  LB_COL_PORT, LB_COL_NAME, LB_COL_VALUE)},
	[LB_STREAM_EVENT] = {"event", COLUMNS(SAMPLE, LB_COL_NAME, LB_COL_VALUE, MEMORY)},
	[LB_STREAM_GAP] = {"gap", COLUMNS(LB_COL_DURATION, LB_COL_LOST_STREAM, LB_COL_REASON,
					  LB_COL_LOST_COUNT, LB_COL_CPU, LB_COL_TASK)},
	[LB_STREAM_REGION] = {"region",
			      COLUMNS(LB_COL_TASK, LB_COL_ADDRESS, LB_COL_SIZE, LB_COL_MAPPING,
				      LB_COL_BACKING, LB_COL_BASIS, LB_COL_THP, LB_COL_SMALL_BYTES,
				      LB_COL_HUGE_BYTES, LB_COL_HUGE_PAGE_SIZE)},
};

const char *lb_choice_name(enum lb_column column, uint64_t value)
{
	for (const char *const *name = lb_column_schemas[column].choices; *name; name++)
		if (value-- == 0)
			return *name;
	return "unknown";
}

bool lb_stream_has(enum lb_stream stream, enum lb_column column)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];

	for (size_t i = 0; i < schema->column_count; i++)
		if (schema->columns[i] == column)
			return true;
	return false;
}

struct lb_event lb_gap_event(struct lb_catalog *catalog, const struct lb_gap *gap)
{
	struct lb_event event = {.stream = LB_STREAM_GAP};

	event.at[LB_COL_TIME] = gap->range.since;
	event.at[LB_COL_DURATION] = lb_sub_or_zero(gap->range.until, gap->range.since);
	if (gap->stream < LB_STREAM_COUNT)
		event.at[LB_COL_LOST_STREAM] =
			lb_add_string(catalog, lb_stream_schemas[gap->stream].name);
	event.at[LB_COL_REASON] = lb_add_string(catalog, gap->reason);
	event.at[LB_COL_LOST_COUNT] = gap->count;
	event.at[LB_COL_CPU] = gap->cpu;
	event.at[LB_COL_TASK] = gap->task;
	return event;
}

enum lb_stream lb_stream_named(const char *name)
{
	enum lb_stream stream = 0;

	while (stream < LB_STREAM_COUNT && strcmp(lb_stream_schemas[stream].name, name) != 0)
		stream++;
	return stream;
}
