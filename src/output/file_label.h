/* A binary or a source file, where there is no room for its path. */
#pragma once

#include "base/text.h"

/* Its base name. Every package has an __init__.py or an index.js, so those keep their directory. */
static inline const char *lb_file_label(const char *path)
{
	const char *name = lb_base_name(path);

	if (name == path || (strcmp(name, "__init__.py") && strcmp(name, "index.js")))
		return name;

	const char *slash = memrchr(path, '/', name - 1 - path);

	return slash ? slash + 1 : path;
}
