#include "output/event_json.h"

#include <inttypes.h>

#include "model/fields.h"

static void put_stack(struct lb_json *json, const struct lb_catalog *catalog, lb_id id)
{
	lb_json_begin_array(json);
	for (; id; id = lb_get_stack(catalog, id)->caller) {
		lb_id frame = lb_get_stack(catalog, id)->frame;

		lb_json_string(json,
			       lb_get_string(catalog, lb_get_frame(catalog, frame)->function));
	}
	lb_json_end_array(json);
}

static void put_fields(struct lb_json *json, const struct lb_catalog *catalog,
		       const struct lb_fields *fields);

static void put_value(struct lb_json *json, const struct lb_catalog *catalog,
		      const struct lb_named_value *value)
{
	struct lb_fields inner;
	char address[24];

	switch (value->kind) {
	case LB_VALUE_NULL:
		lb_json_null(json);
		break;
	case LB_VALUE_NUMBER:
		lb_json_unsigned(json, value->number);
		break;
	case LB_VALUE_PID:
		lb_json_signed(json, (int64_t)value->number);
		break;
	case LB_VALUE_ADDRESS:
		snprintf(address, sizeof(address), "0x%" PRIx64, value->number);
		lb_json_string(json, address);
		break;
	case LB_VALUE_FLAG:
		lb_json_bool(json, value->number);
		break;
	case LB_VALUE_TEXT:
		lb_json_string(json, value->text);
		break;
	case LB_VALUE_STACK:
		put_stack(json, catalog, value->number);
		break;
	case LB_VALUE_TASK:
		lb_inner_fields(catalog, value, &inner);
		put_fields(json, catalog, &inner);
		break;
	}
}

static void put_fields(struct lb_json *json, const struct lb_catalog *catalog,
		       const struct lb_fields *fields)
{
	lb_json_begin_object(json);
	for (size_t i = 0; i < fields->count; i++)
		put_value(lb_json_key(json, fields->items[i].name), catalog, &fields->items[i]);
	lb_json_end_object(json);
}

void lb_json_event(struct lb_json *json, const struct lb_catalog *catalog,
		   const struct lb_event *event)
{
	struct lb_fields fields;

	lb_event_fields(catalog, event, &fields);
	put_fields(json, catalog, &fields);
}
