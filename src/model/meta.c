#include "model/meta.h"

#include "base/text.h"

static struct lb_property *find_property(const struct lb_meta *meta, const char *key)
{
	lb_vector_for_each(property, &meta->properties)
		if (strcmp(property->key, key) == 0)
			return property;
	return NULL;
}

struct lb_error *lb_meta_set(struct lb_meta *meta, const char *key, const char *format, ...)
{
	struct lb_property *known = find_property(meta, key);
	char *value = LB_FORMAT_ARGUMENTS(format);

	if (!value)
		return lb_error_no_memory();
	if (known) {
		free(known->value);
		known->value = value;
		return NULL;
	}

	struct lb_property added = {strdup(key), value};

	if (added.key && lb_vector_push(&meta->properties, added))
		return NULL;
	free(added.key);
	free(value);
	return lb_error_no_memory();
}

const char *lb_meta_get(const struct lb_meta *meta, const char *key)
{
	const struct lb_property *property = find_property(meta, key);

	return property ? property->value : NULL;
}

bool lb_meta_weighs_time(const struct lb_meta *meta, enum lb_stream stream)
{
	enum lb_weight weighs = lb_stream_schemas[stream].weighs;

	return weighs == LB_WEIGHS_CPU_TIME ? !lb_meta_get(meta, LB_PROPERTY_CPU_UNIT)
					    : weighs == LB_WEIGHS_DURATION;
}

bool lb_meta_wall_time(const struct lb_meta *meta, uint64_t time, uint64_t *wall)
{
	if (!meta->clock.count)
		return false;

	const struct lb_clock_point *in_force = meta->clock.items;

	lb_vector_for_each(point, &meta->clock)
		if (point->time <= time)
			in_force = point;
	*wall = in_force->wall + (time - in_force->time);
	return true;
}

static bool copy_text(char **to, const char *from)
{
	*to = from ? strdup(from) : NULL;
	return *to || !from;
}

struct lb_error *lb_trigger_info_copy(struct lb_trigger_info *to,
				      const struct lb_trigger_info *from)
{
	to->time = from->time;
	to->pid = from->pid;
	if (copy_text(&to->kind, from->kind) && copy_text(&to->text, from->text) &&
	    copy_text(&to->container, from->container) && copy_text(&to->cgroup, from->cgroup))
		return NULL;
	return lb_error_no_memory();
}

struct lb_error *lb_meta_copy(struct lb_meta *to, const struct lb_meta *from)
{
	to->covered = from->covered;
	to->streams = from->streams;
	lb_vector_for_each(point, &from->clock)
		if (!lb_vector_push(&to->clock, *point))
			return lb_error_no_memory();
	lb_vector_for_each(property, &from->properties)
		LB_TRY(lb_meta_set(to, property->key, "%s", property->value));
	lb_notes_add_all(&to->notes, &from->notes);
	return lb_trigger_info_copy(&to->trigger, &from->trigger);
}

void lb_trigger_info_release(struct lb_trigger_info *trigger)
{
	free(trigger->kind);
	free(trigger->text);
	free(trigger->container);
	free(trigger->cgroup);
	*trigger = (struct lb_trigger_info){0};
}

void lb_meta_release(struct lb_meta *meta)
{
	lb_vector_for_each(property, &meta->properties) {
		free(property->key);
		free(property->value);
	}
	lb_vector_release(&meta->properties);
	lb_vector_release(&meta->clock);
	lb_trigger_info_release(&meta->trigger);
	lb_notes_release(&meta->notes);
	*meta = (struct lb_meta){0};
}
