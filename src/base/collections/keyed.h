/* A vector whose items are also found by a key, through a map from the key to the index plus one.
 */
#pragma once

#include "base/collections/map.h"
#include "base/collections/vector.h"

/*
 * The address of the item for `key`. If there is none, the last argument is evaluated and becomes
 * it. NULL without memory.
 */
#define lb_keyed_item(map, vector, key, ...)                                                       \
	({                                                                                         \
		uint64_t key_ = (key), place_ = lb_map_get(map, key_);                             \
		if (!place_ && lb_vector_push(vector, __VA_ARGS__) &&                              \
		    lb_map_put(map, key_, (vector)->count))                                        \
			place_ = (vector)->count;                                                  \
		place_ ? &(vector)->items[place_ - 1] : NULL;                                      \
	})
