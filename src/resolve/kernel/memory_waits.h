/* A wait for memory can come inside any call, so only its kernel stack tells it apart. */
#pragma once

#include "model/event.h"

/* Where `stack` shows one, it replaces whatever target the call gave the sleep. */
void lb_put_memory_target(struct lb_catalog *catalog, lb_id stack, struct lb_event *wait);
