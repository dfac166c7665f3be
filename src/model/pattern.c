#include "model/pattern.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

bool lb_name_fits(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool lb_id_fits(const char *pattern, const char *id, const char *name, size_t shortest)
{
	size_t length = strlen(pattern);

	return length >= shortest && strcmp(id, name) != 0 && strncasecmp(id, pattern, length) == 0;
}
