#include "perf/data/header.h"

#include <inttypes.h>

#include "base/io/file.h"
#include "base/text.h"

#define WORD sizeof(uint64_t)
#define MAX_SECTION_SIZE (64 * LB_MIB)
#define MAX_IDS (16 * LB_MIB)
#define UPDATE_NAME 2

static lb_id take_text(struct lb_perf_header *header, struct lb_cursor *cursor, size_t size)
{
	const char *text = lb_cursor_take(cursor, size);

	return text ? lb_strings_add(&header->strings, text, size) : 0;
}

static lb_id take_sized_text(struct lb_perf_header *header, struct lb_cursor *cursor)
{
	return take_text(header, cursor, lb_cursor_u32(cursor));
}

static struct lb_error *add_event(struct lb_perf_header *header, struct lb_cursor attr,
				  struct lb_cursor ids)
{
	if (lb_cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
		return lb_error_new("an event's description is too short");
	if (header->events.count == LB_PERF_MAX_EVENTS || header->event_of_id.count > MAX_IDS)
		return lb_error_new("there are too many events");

	struct lb_perf_event *event = lb_vector_append(&header->events);

	if (!event)
		return lb_error_no_memory();
	memcpy(&event->attr, attr.next, LB_MIN(lb_cursor_left(&attr), sizeof(event->attr)));
	header->context_comes_last |= event->attr.write_backward;
	while (lb_cursor_left(&ids) >= WORD)
		if (!lb_map_put(&header->event_of_id, lb_cursor_u64(&ids), header->events.count))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *add_build_id(struct lb_perf_header *header, uint16_t misc,
				     struct lb_cursor *body)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	char hex[LB_BUILD_ID_HEX_SIZE];

	lb_cursor_u32(body); /* the machine */

	const uint8_t *id = lb_cursor_take(body, LB_PERF_BUILD_ID_SIZE);
	size_t size = lb_cursor_u32(body) & 0xff;
	lb_id path = take_text(header, body, lb_cursor_left(body));

	if (body->failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	lb_build_id_to_hex(id, misc & LB_PERF_MISC_BUILD_ID_SIZE ? size : LB_PERF_BUILD_ID_SIZE,
			   hex);

	lb_id text = lb_strings_add(&header->strings, hex, sizeof(hex));
	lb_id earlier = lb_map_get(&header->build_ids, path);

	if (!hex[strspn(hex, "0")] || !text)
		return NULL;
	if (earlier && earlier != text && !lb_map_put(&header->contested, path, 1))
		return lb_error_no_memory();
	return lb_map_put(&header->build_ids, path, text) ? NULL : lb_error_no_memory();
}

static struct lb_error *parse_build_ids(struct lb_perf_header *header, struct lb_cursor *cursor)
{
	while (lb_cursor_left(cursor)) {
		lb_cursor_u32(cursor);

		uint16_t misc = lb_cursor_u16(cursor);
		size_t size = lb_cursor_u16(cursor);
		struct lb_cursor body =
			lb_cursor_split(cursor, size - sizeof(struct perf_event_header));

		LB_TRY(add_build_id(header, misc, &body));
	}
	return NULL;
}

static bool is_cgroup_option(const char *word)
{
	return lb_starts_with(word, "--cgroup") ||
	       (word[0] == '-' && word[1 + strspn(word + 1, "agq")] == 'G');
}

static struct lb_error *parse_command(struct lb_perf_header *header, struct lb_cursor *cursor)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer command = {0};
	struct lb_cursor whole = *cursor;
	bool in_workload = false;

	for (uint32_t left = lb_cursor_u32(cursor); left && !cursor->failed; left--) {
		const char *word = lb_perf_text(header, take_sized_text(header, cursor));

		lb_buffer_printf(&command, "%s%s", command.size ? " " : "", word);
		header->context_comes_last |= strcmp(word, "--tail-synthesize") == 0;
		in_workload |= strcmp(word, "--") == 0;
		header->has_cgroup_events |= !in_workload && is_cgroup_option(word);
	}
	header->command = lb_strings_add(&header->strings, lb_buffer_text(&command), command.size);
	if (cursor->failed) {
		/* hiperf writes one string instead of a list. */
		header->command = take_sized_text(header, &whole);
		*cursor = whole;
	}
	return command.failed ? lb_error_no_memory() : NULL;
}

static void parse_event_names(struct lb_perf_header *header, struct lb_cursor *cursor)
{
	uint32_t count = lb_cursor_u32(cursor), attr_size = lb_cursor_u32(cursor);

	for (size_t i = 0; i < count && !cursor->failed; i++) {
		lb_cursor_take(cursor, attr_size);

		uint32_t id_count = lb_cursor_u32(cursor);
		lb_id name = take_sized_text(header, cursor);
		struct lb_cursor ids = lb_cursor_split(cursor, id_count * WORD);
		size_t known = lb_map_get(&header->event_of_id, lb_cursor_u64(&ids));
		size_t index = known ? known - 1 : i;

		if (index < header->events.count)
			header->events.items[index].name = name;
	}
}

static struct lb_error *parse_feature(struct lb_perf_header *header, uint64_t feature,
				      struct lb_cursor *cursor)
{
	switch (feature) {
	case LB_PERF_FEATURE_BUILD_ID:
		return parse_build_ids(header, cursor);
	case LB_PERF_FEATURE_HOSTNAME:
		header->host = take_sized_text(header, cursor);
		break;
	case LB_PERF_FEATURE_OSRELEASE:
		header->release = take_sized_text(header, cursor);
		break;
	case LB_PERF_FEATURE_VERSION:
		header->version = take_sized_text(header, cursor);
		break;
	case LB_PERF_FEATURE_ARCH:
		header->arch = take_sized_text(header, cursor);
		break;
	case LB_PERF_FEATURE_NRCPUS:
		lb_cursor_u32(cursor); /* those present; then those online */
		header->cpus = lb_cursor_u32(cursor);
		break;
	case LB_PERF_FEATURE_CMDLINE:
		return parse_command(header, cursor);
	case LB_PERF_FEATURE_EVENT_DESC:
		parse_event_names(header, cursor);
		break;
	case LB_PERF_FEATURE_CLOCK_DATA:
		lb_cursor_u64(cursor); /* a version and the clock's id */
		header->clock_wall = lb_cursor_u64(cursor);
		header->clock_time = lb_cursor_u64(cursor);
		break;
	}
	return NULL;
}

static bool is_wanted(uint64_t feature)
{
	return (feature >= LB_PERF_FEATURE_BUILD_ID && feature <= LB_PERF_FEATURE_NRCPUS) ||
	       feature == LB_PERF_FEATURE_CMDLINE || feature == LB_PERF_FEATURE_EVENT_DESC ||
	       feature == LB_PERF_FEATURE_CLOCK_DATA;
}

static struct lb_error *add_feature(struct lb_perf_header *header, uint64_t feature,
				    struct lb_cursor cursor)
{
	if (!lb_cursor_left(&cursor))
		return NULL;
	LB_TRY(parse_feature(header, feature, &cursor));
	if (cursor.failed && feature == LB_PERF_FEATURE_BUILD_ID)
		return lb_error_new("its table of build ids is malformed");
	header->is_partial |= cursor.failed;
	return header->strings.failed ? lb_error_no_memory() : NULL;
}

static struct lb_error *add_attr_record(struct lb_perf_header *header, struct lb_cursor body)
{
	struct lb_cursor peek = body;

	lb_cursor_u32(&peek);

	struct lb_cursor attr = lb_cursor_split(&body, lb_cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);

	return add_event(header, attr, body);
}

static void update_event(struct lb_perf_header *header, struct lb_cursor body)
{
	uint64_t what = lb_cursor_u64(&body);
	size_t known = lb_map_get(&header->event_of_id, lb_cursor_u64(&body));

	if (what == UPDATE_NAME && known)
		header->events.items[known - 1].name =
			take_text(header, &body, lb_cursor_left(&body));
}

/* How pipes named their tracepoints before they carried features. */
static void name_tracepoint(struct lb_perf_header *header, struct lb_cursor body)
{
	uint64_t config = lb_cursor_u64(&body);
	lb_id name = take_text(header, &body, lb_cursor_left(&body));

	lb_vector_for_each(event, &header->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config)
			event->name = name;
}

struct lb_error *lb_perf_header_add(struct lb_perf_header *header, uint32_t type, uint16_t misc,
				    struct lb_cursor body)
{
	uint64_t feature;

	switch (type) {
	case LB_PERF_RECORD_ATTR:
		return add_attr_record(header, body);
	case LB_PERF_RECORD_BUILD_ID:
		return add_build_id(header, misc, &body);
	case LB_PERF_RECORD_FEATURE:
		feature = lb_cursor_u64(&body);
		return add_feature(header, feature, body);
	case LB_PERF_RECORD_EVENT_UPDATE:
		update_event(header, body);
		break;
	case LB_PERF_RECORD_EVENT_TYPE:
		name_tracepoint(header, body);
		break;
	}
	return NULL;
}

struct file {
	int fd;
	uint64_t size;
};

static struct lb_error *check_section(struct file file, struct lb_perf_section section)
{
	if (!section.size ||
	    (section.offset <= file.size && section.size <= file.size - section.offset))
		return NULL;
	return lb_error_new("it is cut short at offset %" PRIu64 ": a section of %" PRIu64
			    " bytes starts at offset %" PRIu64,
			    file.size, section.size, section.offset);
}

static struct lb_error *read_section(struct file file, struct lb_perf_section section,
				     struct lb_buffer *buffer, struct lb_cursor *cursor)
{
	LB_TRY(check_section(file, section));
	if (section.size > MAX_SECTION_SIZE)
		return lb_error_new("the section at offset %" PRIu64 " is over the limit of 64 MiB",
				    section.offset);

	uint8_t *bytes = lb_buffer_reserve(buffer, section.size + 1);

	if (!bytes)
		return lb_error_no_memory();
	if (!lb_read_all_at(file.fd, bytes, section.size, section.offset))
		return lb_error_os(errno, "at offset %" PRIu64, section.offset);
	*cursor = lb_cursor_over(bytes, section.size);
	return NULL;
}

static struct lb_perf_section take_section(struct lb_cursor *cursor)
{
	uint64_t offset = lb_cursor_u64(cursor);

	return (struct lb_perf_section){offset, lb_cursor_u64(cursor)};
}

static struct lb_error *read_events(struct lb_perf_header *header, struct file file,
				    const struct lb_perf_file_header *start)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer table = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	struct lb_cursor attrs, ids;
	uint64_t id_bytes = 0;

	if (start->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct lb_perf_section) ||
	    !start->attrs.size || start->attrs.size % start->attr_size)
		return lb_error_new(
			"it is corrupt at offset 16: the sizes of its events are wrong");
	LB_TRY(read_section(file, start->attrs, &table, &attrs));
	while (lb_cursor_left(&attrs)) {
		struct lb_cursor attr =
			lb_cursor_split(&attrs, start->attr_size - sizeof(struct lb_perf_section));

		LB_TRY(read_section(file, take_section(&attrs), &list, &ids));
		if ((id_bytes += lb_cursor_left(&ids)) > file.size)
			return lb_error_new("it is corrupt at offset %" PRIu64
					    ": its lists of ids overlap",
					    start->attrs.offset);
		LB_TRY(lb_error_prefix(add_event(header, attr, ids), "at offset %" PRIu64,
				       start->attrs.offset));
	}
	return NULL;
}

static bool has_feature(const struct lb_perf_file_header *start, unsigned feature)
{
	return start->features[feature / 64] >> feature % 64 & 1;
}

struct lb_error *lb_perf_second_file(uint64_t offset)
{
	return lb_error_hint(lb_error_new("a second perf.data starts at offset %" PRIu64, offset),
			     "name each file, instead of joining them");
}

static struct lb_error *check_nothing_follows(struct file file, uint64_t end)
{
	char magic[LB_PERF_MAGIC_SIZE];

	if (end + sizeof(magic) > file.size)
		return NULL;
	if (!lb_read_all_at(file.fd, magic, sizeof(magic), end))
		return lb_error_os(errno, "at offset %" PRIu64, end);
	return memcmp(magic, LB_PERF_MAGIC, sizeof(magic)) ? NULL : lb_perf_second_file(end);
}

static struct lb_error *read_features(struct lb_perf_header *header, struct file file,
				      const struct lb_perf_file_header *start)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer table = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer contents = {0};
	struct lb_perf_section index = {start->data.offset + start->data.size};
	struct lb_cursor sections, cursor;

	for (size_t i = 0; i < LB_PERF_FEATURE_WORDS; i++)
		index.size += __builtin_popcountll(start->features[i]) * sizeof(index);
	LB_TRY(read_section(file, index, &table, &sections));

	uint64_t end = index.offset + index.size;

	for (unsigned feature = 0; feature < 64 * LB_PERF_FEATURE_WORDS; feature++) {
		if (!has_feature(start, feature))
			continue;

		struct lb_perf_section section = take_section(&sections);

		LB_TRY(check_section(file, section));
		if (section.size)
			end = LB_MAX(end, section.offset + section.size);
		if (!is_wanted(feature))
			continue;
		LB_TRY(read_section(file, section, &contents, &cursor));
		LB_TRY(lb_error_prefix(add_feature(header, feature, cursor),
				       "it is corrupt at offset %" PRIu64, section.offset));
	}
	return check_nothing_follows(file, end);
}

struct lb_error *lb_perf_header_read(struct lb_perf_header *header, int fd, uint64_t file_size,
				     const struct lb_perf_file_header *start)
{
	struct file file = {fd, file_size};

	if (has_feature(start, LB_PERF_FEATURE_DIR_FORMAT))
		return lb_error_hint(lb_error_new("it is one part of a perf record --threads run"),
				     "record without --threads");
	LB_TRY(read_events(header, file, start));
	LB_TRY(check_section(file, start->data));
	return start->data.size ? read_features(header, file, start) : NULL;
}

void lb_perf_header_release(struct lb_perf_header *header)
{
	lb_vector_release(&header->events);
	lb_map_release(&header->event_of_id);
	lb_strings_release(&header->strings);
	lb_map_release(&header->build_ids);
	lb_map_release(&header->contested);
}
