#include <inttypes.h>
#include <stdio.h>

#include "library/library.h"
#include "model/fields.h"
#include "read/caveats.h"

struct lookback_cursor {
	const struct lb_catalog *catalog;
	struct lb_timeline timeline;
	struct lb_timeline_walk walk;
	bool on_event;
	struct lb_fields fields; /* empty until one is asked for */
	/* Where the last frame came from, so that a walk outwards takes one step a frame. */
	lb_id innermost, stack;
	size_t depth;
};

/* Goes through the flag's own parser, so that both take the same spellings. */
static struct lb_error *set_member(struct lb_filter *filter, const char *name, const char *text)
{
	for (const struct lb_option *option = lb_filter_options; text && option->name; option++)
		if (!strcmp(option->name, name))
			return lb_error_prefix(option->parse(text, (char *)filter + option->offset),
					       "the filter's %s", name);
	return NULL;
}

static struct lb_error *parse_filter(const struct lookback_filter *given, struct lb_filter *filter)
{
	struct lookback_filter wanted = {0};
	char pid[24];

	LB_TRY(lb_take_sized(&wanted, sizeof(wanted), given, "lookback_filter"));
	snprintf(pid, sizeof(pid), "%" PRId64, wanted.pid);
	LB_TRY(set_member(filter, "stream", wanted.stream));
	LB_TRY(set_member(filter, "container", wanted.container));
	LB_TRY(set_member(filter, "comm", wanted.comm));
	LB_TRY(set_member(filter, "since", wanted.since));
	LB_TRY(set_member(filter, "until", wanted.until));
	return set_member(filter, "pid", wanted.pid ? pid : NULL);
}

static struct lb_error *load(struct lb_input *input, const struct lb_filter *filter,
			     struct lb_timeline *timeline)
{
	uint32_t streams = lb_filter_streams(filter, LB_ALL_STREAMS);

	LB_TRY(lb_input_select(input, filter));
	LB_TRY(lb_input_load(input, streams, timeline));
	return lb_note_gaps(input, streams, lb_input_notes(input));
}

static struct lb_error *select_events(lookback_file *file, const struct lookback_filter *given,
				      struct lb_timeline *timeline)
{
	LB_CLEANUP(lb_filter_release) struct lb_filter filter = {0};

	LB_TRY(parse_filter(given, &filter));

	struct lb_error *error = load(file->input, &filter, timeline);

	/* The input only borrows a filter. Selecting everything cannot fail. */
	lb_error_free(lb_input_select(file->input, &file->everything));
	return error;
}

lookback_error *lookback_select(lookback_file *file, const struct lookback_filter *filter,
				lookback_cursor **result)
{
	lookback_cursor *cursor = calloc(1, sizeof(*cursor));

	*result = NULL;
	if (!cursor)
		return lb_public_error(lb_error_no_memory());
	cursor->catalog = &file->catalog;

	uint64_t shortages = lb_shortage_count();
	struct lb_error *error = select_events(file, filter, &cursor->timeline)
					 ?: lb_shortage_error(lb_shortage_since(shortages));

	if (error)
		lookback_cursor_free(cursor);
	else
		*result = cursor;
	return lb_public_error(error);
}

void lookback_cursor_free(lookback_cursor *cursor)
{
	if (cursor)
		lb_timeline_release(&cursor->timeline);
	free(cursor);
}

bool lookback_next(lookback_cursor *cursor)
{
	cursor->on_event = lb_timeline_next(&cursor->timeline, &cursor->walk);
	cursor->fields.count = 0;
	return cursor->on_event;
}

static struct lb_named_value find_field(lookback_cursor *cursor, const char *name)
{
	static const enum lb_column tasks[] = {LB_COL_OTHER_TASK, LB_COL_HOLDER};
	const struct lb_fields *fields = &cursor->fields;
	struct lb_fields inner;

	if (cursor->on_event && !fields->count)
		lb_event_fields(cursor->catalog, &cursor->walk.event, &cursor->fields);
	for (size_t i = 0; i < LB_COUNT(tasks) && fields != &inner; i++) {
		const char *task = lb_column_schemas[tasks[i]].name;
		size_t length = strlen(task);

		if (strncmp(name, task, length) || name[length] != '.' ||
		    !lb_fields_find(fields, task))
			continue;
		lb_inner_fields(cursor->catalog, lb_fields_find(fields, task), &inner);
		fields = &inner;
		name += length + 1;
	}

	const struct lb_named_value *value = lb_fields_find(fields, name);

	return value ? *value : (struct lb_named_value){.kind = LB_VALUE_NULL};
}

const char *lookback_text(lookback_cursor *cursor, const char *field)
{
	struct lb_named_value value = find_field(cursor, field);

	return value.kind == LB_VALUE_TEXT ? value.text : NULL;
}

bool lookback_number(lookback_cursor *cursor, const char *field, uint64_t *number)
{
	struct lb_named_value value = find_field(cursor, field);
	bool known = value.kind == LB_VALUE_NUMBER || value.kind == LB_VALUE_ADDRESS ||
		     value.kind == LB_VALUE_FLAG ||
		     (value.kind == LB_VALUE_PID && (int64_t)value.number >= 0);

	if (known)
		*number = value.number;
	return known;
}

uint64_t lookback_stack_id(const lookback_cursor *cursor)
{
	return cursor->on_event ? cursor->walk.event.at[LB_COL_STACK] : 0;
}

static struct lookback_frame describe_frame(const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_frame *frame = lb_get_frame(catalog, id);
	const struct lb_module *module = lb_get_module(catalog, frame->module);

	return (struct lookback_frame){
		.function = lb_get_string(catalog, frame->function),
		.binary = lb_get_string(catalog, module->path),
		.build_id = lb_get_string(catalog, module->build_id),
		.source_file = lb_get_string(catalog, frame->source_file),
		.offset = frame->offset,
		.line = frame->line,
		.flags = (frame->flags & LB_FRAME_UNNAMED ? LOOKBACK_FRAME_UNNAMED : 0) |
			 (frame->flags & LB_FRAME_INLINED ? LOOKBACK_FRAME_INLINED : 0) |
			 (module->kind == LB_MODULE_KERNEL ? LOOKBACK_FRAME_KERNEL : 0),
	};
}

static bool find_frame(lookback_cursor *cursor, lb_id stack, size_t depth,
		       struct lookback_frame *frame)
{
	if (depth < cursor->depth || stack != cursor->innermost) {
		cursor->stack = cursor->innermost = stack;
		cursor->depth = 0;
	}
	for (; cursor->stack && cursor->depth < depth; cursor->depth++)
		cursor->stack = lb_get_stack(cursor->catalog, cursor->stack)->caller;
	if (!cursor->stack || frame->size < sizeof(frame->size))
		return false;

	struct lookback_frame whole = describe_frame(
		cursor->catalog, lb_get_stack(cursor->catalog, cursor->stack)->frame);

	/* Members of a later header stay as the caller zeroed them. */
	whole.size = frame->size;
	memcpy(frame, &whole, LB_MIN(sizeof(whole), frame->size));
	return true;
}

bool lookback_stack_frame(lookback_cursor *cursor, size_t depth, struct lookback_frame *frame)
{
	return find_frame(cursor, lookback_stack_id(cursor), depth, frame);
}

bool lookback_field_frame(lookback_cursor *cursor, const char *field, size_t depth,
			  struct lookback_frame *frame)
{
	struct lb_named_value value = find_field(cursor, field);

	return value.kind == LB_VALUE_STACK && find_frame(cursor, value.number, depth, frame);
}
