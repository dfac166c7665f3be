#include "library/library.h"

/* Anything longer is a `size` that was never set. */
#define LARGEST_STRUCT 4096

const char *lookback_error_message(const lookback_error *error)
{
	return error ? ((const struct lb_error *)error)->message : "no error";
}

int lookback_error_number(const lookback_error *error)
{
	const struct lb_error *inner = (const struct lb_error *)error;

	return !inner ? 0 : inner->usage ? EINVAL : inner->os_error;
}

void lookback_error_free(lookback_error *error)
{
	lb_error_free((struct lb_error *)error);
}

struct lb_error *lb_take_sized(void *ours, size_t size, const void *theirs, const char *name)
{
	if (!theirs)
		return NULL;

	size_t given = *(const size_t *)theirs;

	if (given < sizeof(size_t) || given > LARGEST_STRUCT || given % sizeof(size_t))
		return lb_error_usage("the size in struct %s is %zu: set it to the struct's sizeof",
				      name, given);
	for (size_t i = size; i < given; i++)
		if (((const char *)theirs)[i])
			return lb_error_usage("struct %s sets a member that liblookback " LB_VERSION
					      " does not know",
					      name);
	memcpy(ours, theirs, LB_MIN(size, given));
	return NULL;
}
