/* The questions that header.h answers once a header is read. */

#include "perf/data/header.h"
#include "perf/record.h"

#define WORD sizeof(uint64_t)

/* perf sees to it that the id is in the same place for every event, so the first one tells. */
static uint64_t id_of(const struct perf_event_attr *attr, const uint8_t *record, size_t size)
{
	struct lb_cursor cursor = lb_cursor_over(record, size);
	uint64_t type = attr->sample_type;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (type & PERF_SAMPLE_IDENTIFIER)
		before = after = 0;
	else if (!(type & PERF_SAMPLE_ID))
		return 0;
	if (lb_record_type(record) == PERF_RECORD_SAMPLE)
		lb_cursor_take(&cursor, (1 + __builtin_popcountll(type & before)) * WORD);
	else if (attr->sample_id_all)
		lb_cursor_take(&cursor, size - (1 + __builtin_popcountll(type & after)) * WORD);
	else
		return 0;
	return lb_cursor_u64(&cursor);
}

bool lb_perf_find_event(const struct lb_perf_header *header, const uint8_t *record, size_t size,
			size_t *index)
{
	*index = 0;
	if (header->events.count < 2 || !header->event_of_id.count)
		return header->events.count > 0;

	uint64_t id = id_of(&header->events.items[0].attr, record, size);
	size_t known = lb_map_get(&header->event_of_id, id);

	if (known)
		*index = known - 1;
	/* What perf makes up itself has no id. */
	return known || !id || lb_record_type(record) != PERF_RECORD_SAMPLE;
}

const char *lb_perf_build_id(const struct lb_perf_header *header, const char *path)
{
	lb_id known = lb_strings_find(&header->strings, path);

	return lb_perf_text(header, known ? lb_map_get(&header->build_ids, known) : 0);
}

void lb_build_id_to_hex(const uint8_t *id, size_t size, char hex[LB_BUILD_ID_HEX_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < LB_MIN(size, LB_PERF_BUILD_ID_SIZE); i++) {
		*hex++ = digits[id[i] >> 4];
		*hex++ = digits[id[i] & 15];
	}
	*hex = '\0';
}

bool lb_perf_same_build_id(const char *recorded, const char *actual)
{
	size_t length = strnlen(actual, LB_BUILD_ID_HEX_SIZE - 1);

	return length && strncmp(recorded, actual, length) == 0 &&
	       !recorded[length + strspn(recorded + length, "0")];
}
