#include "output/export/perf_file.h"

#include <limits.h>
#include <time.h>

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define MAX_FEATURES 8

static size_t padded_size(const char *text, size_t limit)
{
	return (strnlen(text, limit) / WORD + 1) * WORD;
}

void lb_perf_put_text(struct lb_buffer *buffer, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	lb_buffer_put(buffer, text, length);
	lb_buffer_put(buffer, &(uint64_t){0}, padded_size(text, limit) - length);
}

size_t lb_perf_begin_record(struct lb_buffer *buffer, uint32_t type, uint16_t misc)
{
	size_t position = buffer->size;

	lb_buffer_put(buffer, &(struct perf_event_header){type, misc},
		      sizeof(struct perf_event_header));
	return position;
}

void lb_perf_end_record(struct lb_buffer *buffer, size_t position)
{
	uint16_t size = buffer->size - position;

	if (!buffer->failed)
		memcpy(buffer->bytes + position + offsetof(struct perf_event_header, size), &size,
		       sizeof(size));
}

/* perf has counters of its own for two of the streams. */
static void choose_counter(const struct lb_meta *meta, enum lb_stream stream,
			   struct lb_perf_file_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->type = PERF_TYPE_SOFTWARE;
	if (stream == LB_STREAM_CPU && lb_meta_get(meta, LB_PROPERTY_CPU_UNIT)) {
		attr->type = PERF_TYPE_HARDWARE;
		attr->config = PERF_COUNT_HW_CPU_CYCLES;
		event->name = "cycles";
	} else if (stream == LB_STREAM_CPU) {
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		event->name = "cpu-clock";
	} else if (stream == LB_STREAM_FAULT) {
		attr->config = PERF_COUNT_SW_PAGE_FAULTS;
		attr->sample_type |= LB_PERF_EXPORT_MEMORY_FIELDS;
	} else {
		/* Only the name is known. As a tracepoint, perf would want its format too. */
		attr->type = PERF_TYPE_RAW;
	}
}

bool lb_perf_file_add_event(struct lb_perf_file *file, enum lb_stream stream, const char *name,
			    bool has_addresses)
{
	struct lb_perf_file_event *event = lb_vector_append(&file->events);

	if (!event)
		return false;
	event->name = *name ? name : lb_stream_schemas[stream].name;
	event->attr = (struct perf_event_attr){
		.size = sizeof(event->attr),
		.sample_period = 1,
		.sample_type =
			LB_PERF_EXPORT_FIELDS | (has_addresses ? LB_PERF_EXPORT_MEMORY_FIELDS : 0),
		/* Or perf report misses its kallsyms, and says that it cannot name the kernel. */
		.exclude_kernel = true,
		.sample_id_all = true,
		.comm_exec = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	choose_counter(file->meta, stream, event);
	return true;
}

void lb_perf_file_add_build_id(struct lb_perf_file *file, const char *path, const uint8_t *id,
			       uint8_t size)
{
	struct lb_buffer *table = &file->build_ids;
	size_t record =
		lb_perf_begin_record(table, 0, PERF_RECORD_MISC_USER | LB_PERF_MISC_BUILD_ID_SIZE);

	lb_put_as(int32_t, table, -1); /* the host, not a guest */
	lb_buffer_put(table, id, LB_PERF_BUILD_ID_SIZE);
	lb_put_as(uint32_t, table, size);
	lb_perf_put_text(table, path, PATH_MAX - WORD - 1);
	lb_perf_end_record(table, record);
}

static void put_sized_text(struct lb_buffer *buffer, const char *text)
{
	lb_put_as(uint32_t, buffer, padded_size(text, NAME_MAX));
	lb_perf_put_text(buffer, text, NAME_MAX);
}

static void put_property(const struct lb_perf_file *file, const char *key, struct lb_buffer *out)
{
	const char *value = lb_meta_get(file->meta, key);

	if (value)
		put_sized_text(out, value);
}

static void put_event_names(const struct lb_perf_file *file, struct lb_buffer *out)
{
	lb_put_as(uint32_t, out, file->events.count);
	lb_put_as(uint32_t, out, sizeof(struct perf_event_attr));
	for (size_t i = 0; i < file->events.count; i++) {
		lb_buffer_put(out, &file->events.items[i].attr, sizeof(struct perf_event_attr));
		lb_put_as(uint32_t, out, 1);
		put_sized_text(out, file->events.items[i].name);
		lb_put_as(uint64_t, out, i + 1);
	}
}

static void put_clock(const struct lb_meta *meta, struct lb_buffer *out)
{
	if (!meta->clock.count)
		return;
	lb_put_as(uint32_t, out, 1); /* the feature's version */
	lb_put_as(uint32_t, out, CLOCK_MONOTONIC);
	lb_put_as(uint64_t, out, meta->clock.items[meta->clock.count - 1].wall);
	lb_put_as(uint64_t, out, meta->clock.items[meta->clock.count - 1].time);
}

/* Writes nothing for a feature that the file lacks. */
static void put_feature(const struct lb_perf_file *file, unsigned feature, struct lb_buffer *out)
{
	if (feature == LB_PERF_FEATURE_BUILD_ID && file->build_ids.size)
		lb_buffer_put(out, file->build_ids.bytes, file->build_ids.size);
	else if (feature == LB_PERF_FEATURE_HOSTNAME)
		put_property(file, "host", out);
	else if (feature == LB_PERF_FEATURE_OSRELEASE)
		put_property(file, "kernel", out);
	else if (feature == LB_PERF_FEATURE_ARCH)
		put_property(file, "arch", out);
	else if (feature == LB_PERF_FEATURE_EVENT_DESC)
		put_event_names(file, out);
	else if (feature == LB_PERF_FEATURE_CLOCK_DATA)
		put_clock(file->meta, out);
}

static void put_features(const struct lb_perf_file *file, struct lb_perf_file_header *header,
			 struct lb_buffer *after)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer contents = {0};
	struct lb_perf_section sections[MAX_FEATURES];
	size_t count = 0;

	for (unsigned feature = 0; feature <= LB_PERF_FEATURE_CLOCK_DATA; feature++) {
		size_t start = contents.size;

		put_feature(file, feature, &contents);
		if (contents.size == start)
			continue;
		header->features[0] |= (uint64_t)1 << feature;
		sections[count++] = (struct lb_perf_section){start, contents.size - start};
	}
	for (size_t i = 0; i < count; i++) {
		sections[i].offset +=
			header->data.offset + header->data.size + count * sizeof(*sections);
		lb_buffer_put(after, &sections[i], sizeof(*sections));
	}
	lb_buffer_put(after, lb_buffer_text(&contents), contents.size);
	after->failed |= contents.failed || file->build_ids.failed;
}

void lb_perf_file_frame(const struct lb_perf_file *file, uint64_t data_size,
			struct lb_buffer *before, struct lb_buffer *after)
{
	size_t count = file->events.count;
	struct lb_perf_file_header header = {
		.magic = LB_PERF_MAGIC,
		.size = sizeof(header),
		.attr_size = sizeof(struct perf_event_attr) + sizeof(struct lb_perf_section),
	};

	header.attrs =
		(struct lb_perf_section){header.size + count * WORD, count * header.attr_size};
	header.data = (struct lb_perf_section){header.attrs.offset + header.attrs.size, data_size};
	put_features(file, &header, after);
	lb_buffer_put(before, &header, sizeof(header));
	for (size_t i = 0; i < count; i++)
		lb_put_as(uint64_t, before, i + 1);
	for (size_t i = 0; i < count; i++) {
		struct lb_perf_section ids = {header.size + i * WORD, WORD};

		lb_buffer_put(before, &file->events.items[i].attr, sizeof(struct perf_event_attr));
		lb_buffer_put(before, &ids, sizeof(ids));
	}
}

void lb_perf_file_release(struct lb_perf_file *file)
{
	lb_vector_release(&file->events);
	lb_buffer_release(&file->build_ids);
}
