#include "base/cursor.h"
#include "perf/record.h"

/* Newer than the headers that we build against. */
#define FORMAT_LOST (1u << 4)
#define BRANCH_HW_INDEX (1u << 17)
#define BRANCH_COUNTERS (1u << 19)

#define WORD sizeof(uint64_t)
/* The fields that a sample of `perf record -g` can have. */
#define UP_TO_CHAIN ((uint64_t)(PERF_SAMPLE_RAW - 1) | PERF_SAMPLE_IDENTIFIER)

static uint64_t read_if(struct lb_cursor *cursor, uint64_t present)
{
	return present ? lb_cursor_u64(cursor) : 0;
}

static void parse_fixed_part(struct lb_cursor *cursor, uint64_t type, struct lb_sample *sample)
{
	sample->id = read_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = read_if(cursor, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID) {
		uint64_t ids = lb_cursor_u64(cursor);

		sample->pid = (int32_t)ids;
		sample->tid = (int32_t)(ids >> 32);
	}
	sample->time = read_if(cursor, type & PERF_SAMPLE_TIME);
	sample->address = read_if(cursor, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		sample->id = lb_cursor_u64(cursor);
	read_if(cursor, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		sample->cpu = (uint32_t)lb_cursor_u64(cursor);
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = lb_cursor_u64(cursor);
}

static void skip_counter_values(struct lb_cursor *cursor, uint64_t format)
{
	uint64_t counters = format & PERF_FORMAT_GROUP ? lb_cursor_u64(cursor) : 1;

	read_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	read_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	lb_cursor_take_array(cursor, counters,
			     (1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST)) * WORD);
}

static void skip_branches(struct lb_cursor *cursor, uint64_t branch_type)
{
	uint64_t count = lb_cursor_u64(cursor);

	read_if(cursor, branch_type & BRANCH_HW_INDEX);
	lb_cursor_take_array(cursor, count, (3 + !!(branch_type & BRANCH_COUNTERS)) * WORD);
}

static void parse_user_state(struct lb_cursor *cursor, const struct perf_event_attr *attr,
			     struct lb_sample *sample)
{
	sample->register_abi = read_if(cursor, attr->sample_type & PERF_SAMPLE_REGS_USER);
	if (sample->register_abi) {
		sample->register_mask = attr->sample_regs_user;
		sample->registers = lb_cursor_take_array(
			cursor, __builtin_popcountll(sample->register_mask), WORD);
	}
	sample->stack_space = read_if(cursor, attr->sample_type & PERF_SAMPLE_STACK_USER);
	if (sample->stack_space) {
		sample->stack = lb_cursor_take(cursor, sample->stack_space);
		sample->stack_size = lb_cursor_u64(cursor);
		if (sample->stack_size > sample->stack_space)
			lb_cursor_fail(cursor);
	}
}

static void parse_last_part(struct lb_cursor *cursor, const struct perf_event_attr *attr,
			    struct lb_sample *sample)
{
	uint64_t type = attr->sample_type;

	read_if(cursor, type & PERF_SAMPLE_WEIGHT_TYPE);
	read_if(cursor, type & PERF_SAMPLE_DATA_SRC);
	read_if(cursor, type & PERF_SAMPLE_TRANSACTION);
	if (read_if(cursor, type & PERF_SAMPLE_REGS_INTR))
		lb_cursor_take_array(cursor, __builtin_popcountll(attr->sample_regs_intr), WORD);
	read_if(cursor, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = read_if(cursor, type & PERF_SAMPLE_CGROUP);
	sample->data_page_size = read_if(cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = read_if(cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE);
}

/* Apart, so that the short path keeps its cursor in registers. */
__attribute__((noinline)) static struct lb_cursor
parse_after_chain(struct lb_cursor cursor, const struct perf_event_attr *attr,
		  struct lb_sample *sample)
{
	if (attr->sample_type & PERF_SAMPLE_RAW) {
		sample->raw_size = lb_cursor_u32(&cursor);
		sample->raw = lb_cursor_take(&cursor, sample->raw_size);
	}
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&cursor, attr->branch_sample_type);
	parse_user_state(&cursor, attr, sample);
	parse_last_part(&cursor, attr, sample);
	return cursor;
}

/* Field by field: gcc clears a whole struct with an instruction that is slow to start. */
static void set_defaults(const struct perf_event_attr *attr, struct lb_sample *sample)
{
	sample->pid = sample->tid = -1;
	sample->cpu = LB_NO_CPU;
	sample->period = attr->sample_period;
	sample->cgroup_id = sample->data_page_size = sample->code_page_size = 0;
	sample->chain = sample->raw = sample->registers = sample->stack = NULL;
	sample->chain_length = sample->raw_size = sample->stack_size = sample->stack_space = 0;
	sample->register_abi = sample->register_mask = 0;
	sample->language = NULL;
	sample->language_size = 0;
	sample->is_wait = false;
	sample->stillness = NULL;
}

bool lb_sample_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct lb_sample *sample)
{
	struct lb_cursor cursor = lb_cursor_over(bytes, size);
	uint64_t type = attr->sample_type;

	set_defaults(attr, sample);
	sample->misc = lb_cursor_u64(&cursor) >> 8 * offsetof(struct perf_event_header, misc);
	parse_fixed_part(&cursor, type, sample);
	if (type & PERF_SAMPLE_READ)
		skip_counter_values(&cursor, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->chain_length = lb_cursor_u64(&cursor);
		sample->chain = lb_cursor_take_array(&cursor, sample->chain_length, WORD);
	}
	if (type & ~UP_TO_CHAIN)
		cursor = parse_after_chain(cursor, attr, sample);
	sample->size = size - lb_cursor_left(&cursor);
	return !cursor.failed;
}

size_t lb_sample_compact(const struct perf_event_attr *attr, const void *bytes, size_t size,
			 void *copy)
{
	struct lb_sample sample;

	if (!lb_sample_parse(attr, bytes, size, &sample))
		return 0;

	/* At least a word, since an empty space would change the record's layout. */
	uint64_t kept = LB_MAX((sample.stack_size + WORD - 1) / WORD * WORD, WORD);

	if (kept >= sample.stack_space) {
		memcpy(copy, bytes, size);
		return size;
	}

	size_t before = (const uint8_t *)sample.stack - (const uint8_t *)bytes;
	size_t after = size - before - sample.stack_space;
	uint8_t *out = copy;

	memcpy(out, bytes, before + kept);
	memcpy(out + before - WORD, &kept, WORD);
	memcpy(out + before + kept, (const uint8_t *)bytes + size - after, after);
	return before + kept + after;
}

bool lb_header_is_wiped(const void *bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	return !header.size;
}

void lb_sample_restore_header(const struct perf_event_attr *attr, void *bytes, size_t size)
{
	struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, size};
	struct lb_sample sample;

	lb_sample_parse(attr, bytes, size, &sample);

	struct lb_cursor chain = lb_cursor_over(sample.chain, sample.chain_length * WORD);

	if (lb_cursor_u64(&chain) == PERF_CONTEXT_USER)
		header.misc = PERF_RECORD_MISC_USER;
	memcpy(bytes, &header, sizeof(header));
}
