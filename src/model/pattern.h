/* How what a user typed fits a name: the same for recording, triggers and reading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * The fewest digits that count as the start of an id. A reader knows every container, and lets an
 * exact name shut out ids. A recorder cannot know what is yet to start, so it asks for one more.
 */
#define LB_ID_PREFIX_READING 3
#define LB_ID_PREFIX_RECORDING 4

/* The name itself, or a glob. */
bool lb_name_fits(const char *pattern, const char *name);
/* Never where the id is the name: "cache" must not bring in "cache-staging". */
bool lb_id_fits(const char *pattern, const char *id, const char *name, size_t shortest);
