/*
 * Names JIT-compiled frames from a perf map that was written after they were recorded, as a JVM's
 * usually is. Set the first three members and zero the rest.
 */
#pragma once

#include "base/collections/map.h"
#include "elf/debug/debug_store.h"
#include "model/catalog.h"

struct lb_late_maps {
	struct lb_catalog *catalog;
	struct lb_debug_store *store;
	struct lb_notes *notes;
	struct lb_map by_pid;
};

/* Replaces the id of a stack of that task. `origin` is the same for the files of one recorder. */
struct lb_error *lb_late_maps_apply(struct lb_late_maps *maps, const void *origin, lb_id task,
				    lb_id *stack);
void lb_late_maps_release(struct lb_late_maps *maps);
