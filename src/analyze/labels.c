/* How people read the values of grouping.h's keys. */
#include <inttypes.h>

#include "analyze/grouping.h"
#include "base/collections/buffer.h"

#define NONE "(none)"
#define UNKNOWN "(unknown)"

static void put_string(struct lb_buffer *out, const struct lb_catalog *catalog, lb_id id,
		       const char *otherwise)
{
	const char *text = id ? lb_get_string(catalog, id) : otherwise;

	lb_buffer_put(out, text, strlen(text));
}

static void put_column(struct lb_buffer *out, const struct lb_catalog *catalog,
		       enum lb_column column, uint64_t value)
{
	const struct lb_column_schema *schema = &lb_column_schemas[column];

	if (schema->type == LB_TYPE_REFERENCE)
		put_string(out, catalog, value, NONE);
	else if (schema->type == LB_TYPE_CHOICE)
		lb_buffer_printf(out, "%s", lb_choice_name(column, value));
	else if (schema->type == LB_TYPE_FLAG)
		lb_buffer_printf(out, "%s%s", value ? "" : "not ", schema->name);
	else if (lb_column_is_size(column))
		lb_buffer_printf(out, "%s", value ? lb_format_size(value).text : UNKNOWN);
	else if (value == LB_ABSENT)
		lb_buffer_printf(out, NONE);
	else
		lb_buffer_printf(out, "%s %" PRIu64, schema->name, value);
}

static void put_label(struct lb_buffer *out, const struct lb_grouping *grouping,
		      const struct lb_key *key, uint64_t value)
{
	const struct lb_catalog *catalog = grouping->catalog;

	if (key->column && key->kind != LB_KEY_COLUMN && !value) {
		lb_buffer_printf(out, NONE);
		return;
	}
	switch (key->kind) {
	case LB_KEY_FUNCTION:
		put_string(out, catalog, value, "(no stack)");
		break;
	case LB_KEY_BINARY:
		put_string(out, catalog, lb_get_module(catalog, value)->path, UNKNOWN);
		break;
	case LB_KEY_LINE:
		put_string(out, catalog, value >> 32, UNKNOWN);
		if (value)
			lb_buffer_printf(out, ":%" PRIu32, (uint32_t)value);
		break;
	case LB_KEY_CONTAINER:
		put_string(out, catalog,
			   lb_map_get(&grouping->container_labels, value)
				   ?: lb_get_container(catalog, value)->name,
			   value ? UNKNOWN : LB_HOST_LABEL);
		break;
	case LB_KEY_PROCESS:
	case LB_KEY_THREAD:
		put_string(out, catalog, lb_get_task(catalog, value)->comm, UNKNOWN);
		if (value)
			lb_buffer_printf(out, " (%d)", lb_get_task(catalog, value)->tid);
		break;
	case LB_KEY_COLUMN:
		put_column(out, catalog, key->column, value);
		break;
	default:
		put_string(out, catalog, value, NONE);
	}
}

static const char *keep(struct lb_grouping *grouping, struct lb_buffer *label)
{
	lb_id id = lb_add_string(grouping->catalog, lb_buffer_text(label));

	grouping->failed |= label->failed;
	return lb_get_string(grouping->catalog, id);
}

const char *lb_key_label(struct lb_grouping *grouping, size_t key, uint64_t value)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer label = {0};

	put_label(&label, grouping, &grouping->keys[key], value);
	return keep(grouping, &label);
}

/* The usual label of a frame is in the catalog already. 0 where it takes more. */
static lb_id lone_function(const struct lb_grouping *grouping, lb_id group)
{
	lb_id name = 0;

	for (size_t i = 0; i < grouping->key_count; i++) {
		if (grouping->keys[i].kind == LB_KEY_FUNCTION)
			name = lb_group_value(grouping, group, i);
		else if (lb_key_is_of_frame(&grouping->keys[i]))
			return 0;
	}
	return name;
}

const char *lb_group_label(struct lb_grouping *grouping, lb_id group, bool of_frame)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer label = {0};
	lb_id name = of_frame ? lone_function(grouping, group) : 0;

	if (name)
		return lb_get_string(grouping->catalog, name);
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (lb_key_is_of_frame(&grouping->keys[i]) != of_frame)
			continue;
		lb_buffer_put(&label, " ", label.size > 0);
		put_label(&label, grouping, &grouping->keys[i], lb_group_value(grouping, group, i));
	}
	return keep(grouping, &label);
}
