#include "base/collections/vector.h"

#include "base/shortage.h"

bool lb_vector_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = LB_MAX(wanted, *capacity + *capacity / 2 + 4);
	void *items;

	/* memcpy, because the pointer's real type is the caller's. */
	memcpy(&items, items_address, sizeof(items));
	items = lb_watched(reallocarray(items, grown, item_size));
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return true;
}

void lb_vector_release(void *vector)
{
	LB_VECTOR(void) any;

	memcpy(&any, vector, sizeof(any));
	free(any.items);
	memset(vector, 0, sizeof(any));
}
