/*
 * Growable arrays of any type. All zeroes is an empty vector. Growing moves the items, so refer to
 * them by index. The macros evaluate the vector more than once.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LB_VECTOR(type)                                                                            \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

bool lb_vector_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

/* These three give false, or NULL, without memory, and leave the vector as it was. */
#define lb_vector_reserve(vector, wanted)                                                          \
	((wanted) <= (vector)->capacity ||                                                         \
	 lb_vector_grow(&(vector)->items, &(vector)->capacity, wanted, sizeof(*(vector)->items)))

#define lb_vector_push(vector, ...)                                                                \
	(lb_vector_reserve(vector, (vector)->count + 1) &&                                         \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Adds a zeroed item and gives its address. */
#define lb_vector_append(vector)                                                                   \
	((typeof((vector)->items))(lb_vector_reserve(vector, (vector)->count + 1)                  \
					   ? memset(&(vector)->items[(vector)->count++], 0,        \
						    sizeof(*(vector)->items))                      \
					   : NULL))

/* Grows the vector to at least `wanted` items; the new ones are zero. */
#define lb_vector_extend(vector, wanted)                                                           \
	((wanted) <= (vector)->count ||                                                            \
	 (lb_vector_reserve(vector, wanted) &&                                                     \
	  (memset((vector)->items + (vector)->count, 0,                                            \
		  ((wanted) - (vector)->count) * sizeof(*(vector)->items)),                        \
	   (vector)->count = (wanted), true)))

/* Removes an item by moving the last one into its place. */
#define lb_vector_swap_remove(vector, index)                                                       \
	((void)((vector)->items[index] = (vector)->items[(vector)->count - 1]),                    \
	 (void)(vector)->count--)

#define lb_vector_remove_first(vector)                                                             \
	((void)memmove((vector)->items, (vector)->items + 1,                                       \
		       --(vector)->count * sizeof(*(vector)->items)))

#define lb_vector_sort(vector, compare)                                                            \
	((vector)->count > 1                                                                       \
		 ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)      \
		 : (void)0)

#define lb_vector_for_each(item, vector)                                                           \
	for (typeof(*(vector)->items) *item = (vector)->items;                                     \
	     item && item < (vector)->items + (vector)->count; item++)

/* Removes each `item`, a pointer, for which `is_unwanted` is true. The rest keep their order. */
#define lb_vector_remove_if(item, vector, is_unwanted)                                             \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
		lb_vector_for_each(item, vector)                                                   \
			if (!(is_unwanted))                                                        \
				(vector)->items[kept_++] = *item;                                  \
		(vector)->count = kept_;                                                           \
	} while (0)

/* Frees the items of any vector and leaves it empty. Also serves as an LB_CLEANUP function. */
void lb_vector_release(void *vector);
