/* When each container row had events. A snapshot stores this, so that a reader needs no scan. */
#pragma once

#include "store/codec/dictionary.h"
#include "store/snapshot/snapshot.h"

/* Indexed by id; `container` is 0 in those that have had no event. */
typedef LB_VECTOR(struct lb_container_use) lb_container_uses;

/* False without memory. */
bool lb_container_uses_add(lb_container_uses *uses, const struct lb_catalog *catalog,
			   const struct lb_event *event);
bool lb_container_uses_widen(lb_container_uses *uses, lb_id container, struct lb_range range);
void lb_container_uses_encode(const lb_container_uses *uses, size_t id_offset,
			      struct lb_buffer *out);
/* Fills `uses` in the ids of the dictionary's catalog. */
struct lb_error *lb_container_uses_decode(struct lb_cursor in, struct lb_dictionary *dictionary,
					  lb_container_uses *uses);
/* Removes the unused entries. The rest are then no longer indexed by id. */
void lb_container_uses_compact(lb_container_uses *uses);
