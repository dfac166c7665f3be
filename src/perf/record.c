#include "perf/record.h"

#include "base/cursor.h"

#define WORD sizeof(uint64_t)
#define HEADER_SIZE sizeof(struct perf_event_header)
#define BUILD_ID_SPACE 20

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t size_of_fields(uint64_t fields)
{
	return __builtin_popcountll(fields) * WORD;
}

static uint64_t trailer_fields(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
}

static void parse_task(struct lb_cursor *cursor, struct lb_record *record)
{
	record->pid = lb_cursor_u32(cursor);
	record->tid = lb_cursor_u32(cursor);
}

static void parse_trailer(struct lb_cursor *cursor, uint64_t fields, struct lb_record *record)
{
	if (fields & PERF_SAMPLE_TID)
		parse_task(cursor, record);
	record->writer_tid = record->tid;
	if (fields & PERF_SAMPLE_TIME)
		record->time = lb_cursor_u64(cursor);
	lb_cursor_take(cursor, size_of_fields(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (fields & PERF_SAMPLE_CPU)
		record->cpu = lb_cursor_u32(cursor);
}

static void parse_file_identity(struct lb_cursor *cursor, uint16_t misc, struct lb_mmap_record *map)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = lb_cursor_u32(cursor) & 0xff;

		map->build_id_size = LB_MIN(size, BUILD_ID_SPACE);
		map->build_id = lb_cursor_take(cursor, BUILD_ID_SPACE);
		return;
	}
	map->major = lb_cursor_u32(cursor);
	map->minor = lb_cursor_u32(cursor);
	map->inode = lb_cursor_u64(cursor);
	map->generation = lb_cursor_u64(cursor);
}

static void parse_mmap(struct lb_cursor *cursor, struct lb_record *record)
{
	struct lb_mmap_record *map = &record->mmap;

	parse_task(cursor, record);
	map->start = lb_cursor_u64(cursor);
	map->length = lb_cursor_u64(cursor);
	map->file_offset = lb_cursor_u64(cursor);
	map->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		parse_file_identity(cursor, record->misc, map);
		lb_cursor_u32(cursor); /* the protection */
		map->flags = lb_cursor_u32(cursor);
	}
	map->path = lb_cursor_string(cursor);
	record->type = PERF_RECORD_MMAP;
}

static void parse_fork_or_exit(struct lb_cursor *cursor, struct lb_record *record)
{
	record->pid = lb_cursor_u32(cursor);
	record->other.pid = lb_cursor_u32(cursor);
	record->tid = lb_cursor_u32(cursor);
	record->other.tid = lb_cursor_u32(cursor);
}

static void parse_namespaces(struct lb_cursor *cursor, struct lb_record *record)
{
	parse_task(cursor, record);
	if (lb_cursor_u64(cursor) <= CGROUP_NS_INDEX)
		return;
	/* Pairs of device and inode. */
	lb_cursor_take(cursor, (CGROUP_NS_INDEX * 2 + 1) * WORD);
	record->cgroup_namespace = lb_cursor_u64(cursor);
}

static void parse_kernel_symbol(struct lb_cursor *cursor, struct lb_record *record)
{
	record->symbol.start = lb_cursor_u64(cursor);
	record->symbol.size = lb_cursor_u32(cursor);
	lb_cursor_u16(cursor); /* its type */
	record->symbol.removed = lb_cursor_u16(cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	record->symbol.name = lb_cursor_string(cursor);
}

static void parse_body(struct lb_cursor *cursor, struct lb_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		parse_mmap(cursor, record);
		break;
	case PERF_RECORD_COMM:
		parse_task(cursor, record);
		record->comm = lb_cursor_string(cursor);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		parse_fork_or_exit(cursor, record);
		break;
	case PERF_RECORD_NAMESPACES:
		parse_namespaces(cursor, record);
		break;
	case PERF_RECORD_CGROUP:
		record->cgroup.id = lb_cursor_u64(cursor);
		record->cgroup.path = lb_cursor_string(cursor);
		break;
	case PERF_RECORD_KSYMBOL:
		parse_kernel_symbol(cursor, record);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->other.pid = lb_cursor_u32(cursor);
		record->other.tid = lb_cursor_u32(cursor);
		break;
	case PERF_RECORD_LOST:
		lb_cursor_u64(cursor); /* the event's id */
		record->lost = lb_cursor_u64(cursor);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		lb_cursor_take(cursor,
			       2 * WORD); /* the time again, and the id of the inherited event */
		record->throttled_counter = lb_cursor_u64(cursor);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost = lb_cursor_u64(cursor);
		break;
	}
}

bool lb_record_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct lb_record *record)
{
	struct lb_cursor cursor = lb_cursor_over(bytes, size);
	uint64_t fields = trailer_fields(attr);

	memset(record, 0, sizeof(*record));
	record->pid = record->tid = -1;
	record->cpu = LB_NO_CPU;
	record->type = lb_cursor_u32(&cursor);
	record->misc = lb_cursor_u16(&cursor);
	lb_cursor_u16(&cursor);

	struct lb_cursor body =
		lb_cursor_split(&cursor, lb_cursor_left(&cursor) - size_of_fields(fields));

	parse_trailer(&cursor, fields, record);
	parse_body(&body, record);
	return !body.failed && !cursor.failed;
}

uint32_t lb_record_type(const void *bytes)
{
	struct lb_cursor cursor = lb_cursor_over(bytes, HEADER_SIZE);

	return lb_cursor_u32(&cursor);
}

uint64_t lb_record_time(const struct perf_event_attr *attr, const void *bytes, size_t size)
{
	struct lb_cursor cursor = lb_cursor_over(bytes, size);
	bool is_sample = lb_cursor_u32(&cursor) == PERF_RECORD_SAMPLE;
	uint64_t fields = is_sample ? attr->sample_type : trailer_fields(attr);
	uint64_t words_before = !!(fields & PERF_SAMPLE_IDENTIFIER) + !!(fields & PERF_SAMPLE_IP) +
				!!(fields & PERF_SAMPLE_TID);

	if (!(fields & PERF_SAMPLE_TIME))
		return 0;
	cursor = lb_cursor_over(bytes, size);
	lb_cursor_take(&cursor, is_sample ? HEADER_SIZE + words_before * WORD
					  : size - size_of_fields(fields & ~PERF_SAMPLE_TID));
	return lb_cursor_u64(&cursor);
}
