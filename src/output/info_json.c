#include "output/info.h"

#include "base/clock.h"
#include "model/resolution.h"

static struct lb_json *member(struct lb_json *json, const char *key)
{
	lb_json_break(json);
	return lb_json_key(json, key);
}

static void put_date(struct lb_json *json, const struct lb_meta *meta, uint64_t time)
{
	lb_json_string(json, meta->clock.count ? lb_format_date(meta, time, 9).text : NULL);
}

static void put_trigger(struct lb_json *json, const struct lb_meta *meta)
{
	const struct lb_trigger_info *trigger = &meta->trigger;

	if (!trigger->kind) {
		lb_json_null(json);
		return;
	}
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "kind"), trigger->kind);
	lb_json_string(lb_json_key(json, "text"), trigger->text);
	lb_json_unsigned(lb_json_key(json, "time"), trigger->time);
	put_date(lb_json_key(json, "date"), meta, trigger->time);
	lb_json_string(lb_json_key(json, "container"), trigger->container);
	lb_json_string(lb_json_key(json, "cgroup"), trigger->cgroup);
	if (trigger->pid)
		lb_json_signed(lb_json_key(json, "pid"), trigger->pid);
	else
		lb_json_null(lb_json_key(json, "pid"));
	lb_json_end_object(json);
}

static void put_time(struct lb_json *json, uint64_t time)
{
	if (time && time != LB_FOREVER)
		lb_json_unsigned(json, time);
	else
		lb_json_null(json);
}

static void put_warning(struct lb_json *json, const struct lb_note *note)
{
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "type"), lb_note_type_names[note->type]);
	lb_json_string(lb_json_key(json, "text"), note->text);
	lb_json_string(lb_json_key(json, "container"), note->owner);
	lb_json_unsigned(lb_json_key(json, "count"), note->count);
	put_time(lb_json_key(json, "first"), note->first);
	put_time(lb_json_key(json, "last"), note->last);
	lb_json_end_object(json);
}

static void put_resolution(struct lb_json *json, const struct lb_meta *meta)
{
	struct lb_resolution resolution;

	if (!lb_resolution_within(meta, LB_ALL_TIME, &resolution)) {
		lb_json_null(json);
		return;
	}
	lb_json_begin_object(json);
	lb_json_unsigned(lb_json_key(json, "start"), resolution.range.since);
	lb_json_unsigned(lb_json_key(json, "end"), resolution.range.until);
	lb_json_unsigned(lb_json_key(json, "one_in"), resolution.one_in);
	lb_json_unsigned(lb_json_key(json, "step"), resolution.step);
	lb_json_end_object(json);
}

static void put_meta(struct lb_json *json, const struct lb_meta *meta)
{
	lb_json_unsigned(member(json, "start"), meta->covered.since);
	lb_json_unsigned(member(json, "end"), meta->covered.until);
	lb_json_unsigned(member(json, "duration"), lb_range_length(meta->covered));
	put_date(member(json, "start_date"), meta, meta->covered.since);
	put_date(member(json, "end_date"), meta, meta->covered.until);
	put_trigger(member(json, "trigger"), meta);
	put_resolution(member(json, "thinned"), meta);
	lb_json_begin_object(member(json, "properties"));
	lb_vector_for_each(property, &meta->properties)
		if (!lb_is_thinning_property(property->key))
			lb_json_string(lb_json_key(json, property->key), property->value);
	lb_json_end_object(json);
	lb_json_begin_array(member(json, "notes"));
	lb_vector_for_each(note, &meta->notes.list)
		lb_json_string(json, note->text);
	lb_json_end_array(json);
	lb_json_begin_array(member(json, "warnings"));
	lb_vector_for_each(note, &meta->notes.list)
		put_warning(json, note);
	lb_json_end_array(json);
}

struct lb_error *lb_write_info_json(const struct lb_info *info, FILE *file)
{
	const struct lb_input_file *source = lb_input_file(info->input);
	LB_CLEANUP(lb_json_release) struct lb_json json = {file};

	lb_json_begin_object(&json);
	lb_json_string(member(&json, "file"), lb_input_name(info->input));
	lb_json_string(member(&json, "format"), source->format);
	lb_json_unsigned(member(&json, "version"), source->version);
	lb_json_unsigned(member(&json, "size"), source->size);
	lb_json_bool(member(&json, "damaged"), lb_input_damaged(info->input));
	put_meta(&json, lb_input_meta(info->input));
	LB_TRY(lb_sheet_put_json(&info->streams, member(&json, "streams")));
	LB_TRY(lb_sheet_put_json(&info->stack_ends, member(&json, "stack_ends")));
	LB_TRY(lb_sheet_put_json(&info->containers, member(&json, "containers")));
	LB_TRY(lb_sheet_put_json(&info->gaps, member(&json, "gaps")));
	lb_json_end_line(&json);
	lb_json_end_object(&json);
	lb_json_end_line(&json);
	return lb_json_flush(&json);
}
