/* Jansson's parser, made safe against a lack of memory. */
#pragma once

#include <errno.h>
#include <jansson.h>

#include "base/shortage.h"

/*
 * NULL for a failure, with errno ENOMEM if that was the cause. Jansson itself reports none, and may
 * go on and leave a character out of a string.
 */
static inline json_t *lb_parse_json(const void *text, size_t size, size_t flags)
{
	errno = 0;

	json_t *value = json_loadb(text, size, flags, NULL);

	if (errno != ENOMEM)
		return value;
	json_decref(value);
	lb_notice_failure(errno = ENOMEM);
	return NULL;
}
