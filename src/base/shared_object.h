/*
 * Libraries that are loaded on first use. Linked in, they and all that they need would cost every
 * start milliseconds. The static build cannot load any: it links shared_object_static.c instead.
 */
#pragma once

#include "base/error.h"

struct lb_import {
	const char *name;
	void *pointer; /* the address of the function pointer that is to be set */
};

/* Sets all of `imports`, which end with an empty row, or none. The library stays loaded. */
struct lb_error *lb_shared_object_load(const char *soname, const struct lb_import *imports);
