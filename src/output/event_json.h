/* An event as the JSON object that docs/reference/events.md describes. */
#pragma once

#include "model/event.h"
#include "output/json.h"

void lb_json_event(struct lb_json *json, const struct lb_catalog *catalog,
		   const struct lb_event *event);
