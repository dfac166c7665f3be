#include "store/codec/meta.h"

#include "store/codec/decoder.h"

static void put_number(struct lb_buffer *out, uint64_t number)
{
	lb_buffer_put(out, &number, sizeof(number));
}

/* Gives where the entry's body begins, for end_entry(). */
static size_t begin_entry(struct lb_buffer *out, const char *name)
{
	lb_buffer_put_string(out, name);
	lb_buffer_put(out, &(uint32_t){0}, sizeof(uint32_t));
	return out->size;
}

static void end_entry(struct lb_buffer *out, size_t body)
{
	uint32_t size = out->size - body;

	if (!out->failed)
		memcpy(out->bytes + body - sizeof(size), &size, sizeof(size));
}

static void put_numbers_entry(struct lb_buffer *out, const char *name, uint64_t first,
			      uint64_t second)
{
	size_t body = begin_entry(out, name);

	put_number(out, first);
	put_number(out, second);
	end_entry(out, body);
}

static void put_texts_entry(struct lb_buffer *out, const char *name, const char *first,
			    const char *second)
{
	size_t body = begin_entry(out, name);

	lb_buffer_put_string(out, first);
	if (second)
		lb_buffer_put_string(out, second);
	end_entry(out, body);
}

static void put_trigger(struct lb_buffer *out, const struct lb_trigger_info *trigger)
{
	size_t body = begin_entry(out, "trigger");

	lb_buffer_put_string(out, trigger->kind);
	lb_buffer_put_string(out, trigger->text);
	lb_buffer_put_string(out, trigger->container);
	lb_buffer_put_string(out, trigger->cgroup);
	put_number(out, trigger->time);
	lb_buffer_put(out, &trigger->pid, sizeof(trigger->pid));
	end_entry(out, body);
}

static void put_note(struct lb_buffer *out, const struct lb_note *note)
{
	size_t body = begin_entry(out, "note");

	lb_buffer_put_string(out, note->text);
	lb_buffer_put_string(out, lb_note_type_names[note->type]);
	lb_buffer_put_string(out, note->owner);
	put_number(out, note->first);
	put_number(out, note->last);
	put_number(out, note->count);
	end_entry(out, body);
}

void lb_meta_encode(const struct lb_meta *meta, struct lb_buffer *out)
{
	put_numbers_entry(out, "covered", meta->covered.since, meta->covered.until);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (meta->streams & LB_STREAM_BIT(stream))
			put_texts_entry(out, "stream", lb_stream_schemas[stream].name, NULL);
	for (size_t i = lb_sub_or_zero(meta->clock.count, LB_MAX_CLOCK_POINTS);
	     i < meta->clock.count; i++)
		put_numbers_entry(out, "clock", meta->clock.items[i].time,
				  meta->clock.items[i].wall);
	for (size_t i = 0; i < LB_MIN(meta->properties.count, LB_MAX_PROPERTIES); i++)
		put_texts_entry(out, "property", meta->properties.items[i].key,
				meta->properties.items[i].value);
	if (meta->trigger.kind)
		put_trigger(out, &meta->trigger);
	lb_vector_for_each(note, &meta->notes.list)
		put_note(out, note);
}

static struct lb_error *read_covered(struct lb_cursor *in, struct lb_meta *meta)
{
	meta->covered.since = lb_cursor_u64(in);
	meta->covered.until = lb_cursor_u64(in);
	/* Every reader subtracts the two. */
	meta->covered.since = LB_MIN(meta->covered.since, meta->covered.until);
	return NULL;
}

static struct lb_error *read_stream(struct lb_cursor *in, struct lb_meta *meta)
{
	meta->streams |= LB_STREAM_BIT(lb_stream_named(lb_cursor_string(in))) & LB_ALL_STREAMS;
	return NULL;
}

static struct lb_error *read_clock(struct lb_cursor *in, struct lb_meta *meta)
{
	struct lb_clock_point point = {.time = lb_cursor_u64(in)};

	point.wall = lb_cursor_u64(in);
	return lb_vector_push(&meta->clock, point) ? NULL : lb_error_no_memory();
}

static struct lb_error *read_property(struct lb_cursor *in, struct lb_meta *meta)
{
	const char *key = lb_cursor_string(in);

	return lb_meta_set(meta, key, "%s", lb_cursor_string(in));
}

static char *text_or_null(struct lb_cursor *in)
{
	const char *text = lb_cursor_string(in);

	return *text ? (char *)text : NULL;
}

static struct lb_error *read_trigger(struct lb_cursor *in, struct lb_meta *meta)
{
	struct lb_trigger_info borrowed = {.kind = (char *)lb_cursor_string(in)};

	borrowed.text = (char *)lb_cursor_string(in);
	borrowed.container = text_or_null(in);
	borrowed.cgroup = text_or_null(in);
	borrowed.time = lb_cursor_u64(in);
	borrowed.pid = (int32_t)lb_cursor_u32(in);
	return lb_trigger_info_copy(&meta->trigger, &borrowed);
}

static struct lb_error *read_note(struct lb_cursor *in, struct lb_meta *meta)
{
	struct lb_note note = {.text = (char *)lb_cursor_string(in), .count = 1};

	if (lb_cursor_left(in)) {
		const char *name = lb_cursor_string(in);

		for (enum lb_note_type type = 0; type < LB_NOTE_TYPE_COUNT; type++)
			if (strcmp(lb_note_type_names[type], name) == 0)
				note.type = type;
		note.owner = text_or_null(in);
		note.first = lb_cursor_u64(in);
		note.last = lb_cursor_u64(in);
		note.count = lb_cursor_u64(in);
	}
	lb_notes_add(&meta->notes, &note);
	return NULL;
}

static const struct entry_type {
	const char *name;
	struct lb_error *(*read)(struct lb_cursor *in, struct lb_meta *meta);
	unsigned limit;
} entry_types[] = {
	{"covered", read_covered, 1},
	{"stream", read_stream, 256},
	{"clock", read_clock, LB_MAX_CLOCK_POINTS},
	{"property", read_property, LB_MAX_PROPERTIES},
	{"trigger", read_trigger, 1},
	{"note", read_note, 1024},
};

static struct lb_error *read_entries(struct lb_cursor *in, struct lb_meta *meta,
				     struct lb_notes *notes)
{
	unsigned counts[LB_COUNT(entry_types)] = {0};

	while (lb_cursor_left(in)) {
		const char *name = lb_cursor_string(in);
		struct lb_cursor body = lb_cursor_split(in, lb_cursor_u32(in));
		size_t type = 0;

		while (type < LB_COUNT(entry_types) && strcmp(entry_types[type].name, name) != 0)
			type++;
		if (in->failed)
			return lb_error_new("the description ends too soon");
		if (type == LB_COUNT(entry_types)) {
			lb_note_unknown(notes, "detail", name);
			continue;
		}
		if (++counts[type] > entry_types[type].limit)
			return lb_error_new("its '%s' entries are past the limit of %u", name,
					    entry_types[type].limit);
		LB_TRY(entry_types[type].read(&body, meta));
		if (body.failed)
			return lb_error_new("its '%s' entry ends too soon", name);
	}
	return NULL;
}

struct lb_error *lb_meta_decode(struct lb_cursor in, struct lb_meta *meta, struct lb_notes *notes)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta decoded = {0};

	LB_TRY(read_entries(&in, &decoded, notes));
	lb_meta_release(meta);
	*meta = decoded;
	decoded = (struct lb_meta){0};
	return NULL;
}
