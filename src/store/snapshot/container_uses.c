#include "store/snapshot/container_uses.h"

#include "model/tenant.h"

bool lb_container_uses_widen(lb_container_uses *uses, lb_id container, struct lb_range range)
{
	if (!container)
		return true;
	if (!lb_vector_extend(uses, (size_t)container + 1))
		return false;

	struct lb_container_use *use = &uses->items[container];

	use->range = use->container ? lb_range_join(use->range, range) : range;
	use->container = container;
	return true;
}

static bool widen_with_owner(lb_container_uses *uses, const struct lb_catalog *catalog,
			     lb_id container, struct lb_range range)
{
	return lb_container_uses_widen(uses, container, range) &&
	       lb_container_uses_widen(uses, lb_get_container(catalog, container)->owner, range);
}

bool lb_container_uses_add(lb_container_uses *uses, const struct lb_catalog *catalog,
			   const struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];
	struct lb_range range = {event->at[LB_COL_TIME], lb_event_end(event)};

	for (size_t i = 0; i < stream->column_count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[stream->columns[i]];
		lb_id id = event->at[stream->columns[i]];

		if (column->type != LB_TYPE_REFERENCE || !id)
			continue;
		if (column->target == LB_TABLE_TASK &&
		    !widen_with_owner(uses, catalog, lb_get_task(catalog, id)->container, range))
			return false;
		/* A peer may be younger than the wait that it ends. */
		if (stream->columns[i] == LB_COL_PEER && !lb_is_outside(catalog, id) &&
		    !widen_with_owner(uses, catalog, id,
				      (struct lb_range){range.until, range.until}))
			return false;
	}
	return true;
}

void lb_container_uses_encode(const lb_container_uses *uses, size_t id_offset,
			      struct lb_buffer *out)
{
	lb_vector_for_each(use, uses) {
		if (!use->container)
			continue;
		lb_buffer_put_varint(out, use->container + id_offset);
		lb_buffer_put_varint(out, use->range.since);
		lb_buffer_put_varint(out, use->range.until - use->range.since);
	}
}

struct lb_error *lb_container_uses_decode(struct lb_cursor in, struct lb_dictionary *dictionary,
					  lb_container_uses *uses)
{
	lb_dictionary_follow_catalog(dictionary);
	while (lb_cursor_left(&in)) {
		lb_id id = lb_dictionary_resolve(dictionary, LB_TABLE_CONTAINER,
						 lb_cursor_varint(&in));
		struct lb_range range = {.since = lb_cursor_varint(&in)};

		if (__builtin_add_overflow(range.since, lb_cursor_varint(&in), &range.until) ||
		    in.failed)
			return lb_error_new("the list of containers is malformed");
		if (id != LB_ROW_MISSING && !lb_container_uses_widen(uses, id, range))
			return lb_error_no_memory();
	}
	return lb_catalog_check(dictionary->catalog);
}

void lb_container_uses_compact(lb_container_uses *uses)
{
	size_t kept = 0;

	lb_vector_for_each(use, uses)
		if (use->container)
			uses->items[kept++] = *use;
	uses->count = kept;
}
