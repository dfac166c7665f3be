#include "output/info.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/resolution.h"
#include "output/report/report.h"

static void add_time(struct lb_sheet *sheet, const struct lb_meta *meta, bool known, uint64_t time)
{
	lb_sheet_text(sheet, known ? lb_format_time(meta, time, 1).text : NULL);
	lb_sheet_optional(sheet, known, time);
}

static void add_time_columns(struct lb_sheet *sheet)
{
	lb_sheet_column(sheet, NULL, "first", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "first", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, "last", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "last", NULL, LB_SHOW_NUMBER);
}

/* Null where the whole is nothing. */
static void add_percent(struct lb_sheet *sheet, uint64_t part, uint64_t whole)
{
	lb_sheet_real(sheet, whole ? 100.0 * part / whole : NAN);
}

static void list_streams(struct lb_info *info)
{
	const struct lb_meta *meta = lb_input_meta(info->input);
	struct lb_sheet *sheet = &info->streams;

	lb_sheet_column(sheet, "stream", "stream", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "events", "events", LB_SHOW_COUNT);
	add_time_columns(sheet);
	lb_sheet_column(sheet, "whole_percent", "whole stacks", LB_SHOW_PERCENT);
	lb_sheet_column(sheet, "named_percent", "fully named", LB_SHOW_PERCENT);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		const struct lb_stream_totals *counts = &info->counts.streams[stream];
		uint64_t stacks = lb_stream_has(stream, LB_COL_STACK) ? counts->events : 0;

		if (!counts->events &&
		    (stream == LB_STREAM_GAP || !(meta->streams & LB_STREAM_BIT(stream))))
			continue;
		lb_sheet_text(sheet, lb_stream_schemas[stream].name);
		lb_sheet_unsigned(sheet, counts->events);
		add_time(sheet, meta, counts->events, counts->seen.since);
		add_time(sheet, meta, counts->events, counts->seen.until);
		add_percent(sheet, counts->stack_ends[LB_END_ROOT], stacks);
		add_percent(sheet, counts->named, stacks);
	}
}

static void list_stack_ends(struct lb_info *info)
{
	struct lb_sheet *sheet = &info->stack_ends;

	lb_sheet_column(sheet, "stream", "stream", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "events", "events", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "percent", "share", LB_SHOW_PERCENT);
	lb_sheet_column(sheet, "stack_end", "why the stack is not whole", LB_SHOW_TEXT);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		const struct lb_stream_totals *counts = &info->counts.streams[stream];

		for (size_t end = 0; end < LB_COUNTED_STACK_ENDS; end++) {
			if (end == LB_END_ROOT || !counts->stack_ends[end] ||
			    !lb_stream_has(stream, LB_COL_STACK))
				continue;
			lb_sheet_text(sheet, lb_stream_schemas[stream].name);
			lb_sheet_unsigned(sheet, counts->stack_ends[end]);
			add_percent(sheet, counts->stack_ends[end], counts->events);
			lb_sheet_text(sheet, lb_choice_name(LB_COL_STACK_END, end));
		}
	}
}

/* The strings of a container's row. People see a column only if some container has it. */
static const struct detail {
	const char *key;
	bool for_people;
	size_t offset;
} details[] = {
	{"container", false, offsetof(struct lb_container, name)},
	{"container_id", false, offsetof(struct lb_container, runtime_id)},
	{"runtime", true, offsetof(struct lb_container, runtime)},
	{"pod_namespace", true, offsetof(struct lb_container, pod_namespace)},
	{"pod", true, offsetof(struct lb_container, pod)},
	{"image", true, offsetof(struct lb_container, image)},
	{"cgroup", true, offsetof(struct lb_container, cgroup)},
};

static const char *detail_of(const struct lb_catalog *catalog, lb_id container,
			     const struct detail *detail)
{
	lb_id id;

	memcpy(&id, (const char *)lb_get_container(catalog, container) + detail->offset,
	       sizeof(id));
	return id ? lb_get_string(catalog, id) : NULL;
}

static void add_container_columns(struct lb_sheet *sheet, const struct lb_container_list *list)
{
	bool nested = false;

	lb_vector_for_each(lifetime, &list->lifetimes)
		nested |= lb_get_container(list->catalog, lifetime->container)->owner != 0;
	lb_sheet_column(sheet, "label", "container", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "instance", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "cpu_samples", "cpu samples", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "events", "events", LB_SHOW_COUNT);
	add_time_columns(sheet);
	lb_sheet_column(sheet, "owner", nested ? "nested in" : NULL, LB_SHOW_TEXT);
	for (const struct detail *detail = details; detail < details + LB_COUNT(details);
	     detail++) {
		bool known = false;

		lb_vector_for_each(lifetime, &list->lifetimes)
			known |= detail_of(list->catalog, lifetime->container, detail) != NULL;
		lb_sheet_column(sheet, detail->key,
				known && detail->for_people ? detail->key : NULL, LB_SHOW_TEXT);
	}
}

static void list_containers(struct lb_info *info)
{
	const struct lb_container_list *list = lb_input_containers(info->input);
	struct lb_sheet *sheet = &info->containers;

	add_container_columns(sheet, list);
	lb_vector_for_each(lifetime, &list->lifetimes) {
		lb_id id = lifetime->container, owner = lb_get_container(list->catalog, id)->owner;
		const uint64_t *events = info->counts.containers.items[id].events;
		uint64_t all = 0;

		for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
			all += events[stream];
		lb_sheet_text(sheet, lb_container_list_name(list, id));
		lb_sheet_unsigned(sheet, lb_get_container(list->catalog, id)->instance);
		lb_sheet_unsigned(sheet, events[LB_STREAM_CPU]);
		lb_sheet_unsigned(sheet, all);
		add_time(sheet, lb_input_meta(info->input), true, lifetime->seen.since);
		add_time(sheet, lb_input_meta(info->input), true, lifetime->seen.until);
		lb_sheet_text(sheet, owner ? lb_container_list_name(list, owner) : NULL);
		for (size_t i = 0; i < LB_COUNT(details); i++)
			lb_sheet_text(sheet, detail_of(list->catalog, id, &details[i]));
	}
}

/* Moves `value` into a line of its own. */
static void add_fact(struct lb_sheet *facts, const char *name, struct lb_buffer *value)
{
	lb_sheet_text(facts, name);
	lb_sheet_text(facts, lb_buffer_text(value));
	facts->failed |= value->failed;
	lb_buffer_clear(value);
}

static void describe_note(const struct lb_meta *meta, const struct lb_note *note,
			  struct lb_buffer *text)
{
	if (note->owner)
		lb_buffer_printf(text, "%s: ", note->owner);
	lb_buffer_printf(text, "%s", note->text);
	if (!note->last || note->last == LB_FOREVER)
		return;
	lb_buffer_printf(text, " (");
	if (note->count > 1)
		lb_buffer_printf(text, "%s times, last ", lb_format_count(note->count).text);
	lb_buffer_printf(text, "at %s)", lb_format_time(meta, note->last, 0).text);
}

static void list_facts(const struct lb_info *info, struct lb_sheet *facts)
{
	const struct lb_meta *meta = lb_input_meta(info->input);
	const struct lb_input_file *file = lb_input_file(info->input);
	const struct lb_trigger_info *trigger = &meta->trigger;
	uint64_t gaps = info->counts.streams[LB_STREAM_GAP].events;
	bool damaged = lb_input_damaged(info->input);
	struct lb_resolution resolution;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer value = {0};

	lb_buffer_printf(&value, "%s (%s, %s%s)", lb_input_name(info->input), file->format,
			 lb_format_size(file->size).text, damaged ? ", DAMAGED" : "");
	add_fact(facts, "file", &value);
	lb_buffer_printf(&value, "%s to %s (%s)", lb_format_date(meta, meta->covered.since, 1).text,
			 lb_format_time(meta, meta->covered.until, 1).text,
			 lb_format_duration(lb_range_length(meta->covered)).text);
	add_fact(facts, "covers", &value);
	if (gaps)
		lb_buffer_printf(&value, "%s gap%s, listed below", lb_format_count(gaps).text,
				 gaps == 1 ? "" : "s");
	else
		lb_buffer_printf(&value, damaged ? "what the warnings say" : "nothing");
	add_fact(facts, "lost", &value);
	if (trigger->kind) {
		lb_buffer_printf(&value, "%s at %s%s%s: %s", trigger->kind,
				 lb_format_time(meta, trigger->time, 3).text,
				 trigger->container ? " in " : "", trigger->container ?: "",
				 trigger->text ?: "");
		add_fact(facts, "trigger", &value);
	}
	if (lb_resolution_within(meta, lb_input_range(info->input), &resolution)) {
		lb_buffer_printf(&value, "%s to %s: %s",
				 lb_format_date(meta, resolution.range.since, 0).text,
				 lb_format_date(meta, resolution.range.until, 0).text,
				 lb_describe_resolution(resolution).text);
		add_fact(facts, "thinned", &value);
	}
	lb_vector_for_each(property, &meta->properties) {
		if (lb_is_thinning_property(property->key))
			continue;
		lb_sheet_text(facts, property->key);
		lb_sheet_text(facts, property->value);
	}
	lb_vector_for_each(note, &meta->notes.list) {
		describe_note(meta, note, &value);
		add_fact(facts, "note", &value);
	}
}

static struct lb_error *write_text(struct lb_info *info, size_t limit, FILE *file)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet facts = {.without_titles = true};
	struct lb_sheet *sheets[] = {&info->streams, &info->stack_ends, &info->containers,
				     &info->gaps};

	lb_sheet_column(&facts, NULL, "", LB_SHOW_TEXT);
	lb_sheet_column(&facts, NULL, "", LB_SHOW_TEXT);
	list_facts(info, &facts);
	LB_TRY(lb_sheet_write(&facts, LB_FORMAT_TABLE, file));
	for (size_t i = 0; i < LB_COUNT(sheets); i++) {
		if (!lb_sheet_row_count(sheets[i]) && !sheets[i]->failed)
			continue;
		sheets[i]->limit = limit;
		putc('\n', file);
		LB_TRY(lb_sheet_write(sheets[i], LB_FORMAT_TABLE, file));
	}
	return NULL;
}

static void release(struct lb_info *info)
{
	lb_stream_counts_release(&info->counts);
	lb_sheet_release(&info->streams);
	lb_sheet_release(&info->containers);
	lb_sheet_release(&info->stack_ends);
	lb_sheet_release(&info->gaps);
}

struct lb_error *lb_write_info(struct lb_input *input, enum lb_format format, size_t limit,
			       FILE *file)
{
	LB_CLEANUP(release) struct lb_info info = {input};

	LB_TRY(lb_stream_counts_load(&info.counts, input));
	LB_TRY(lb_sheet_gaps(&info.gaps, input));
	list_streams(&info);
	list_stack_ends(&info);
	list_containers(&info);
	if (format == LB_FORMAT_CSV)
		return lb_sheet_write(&info.streams, format, file);
	return format == LB_FORMAT_JSON ? lb_write_info_json(&info, file)
					: write_text(&info, limit, file);
}
