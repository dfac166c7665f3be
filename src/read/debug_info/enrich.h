/*
 * Richer stacks from debug files, found by the build ids that a recording keeps: names for unnamed
 * frames, inlined functions and source lines. A frame that nothing is known about stays as it was.
 */
#pragma once

#include "base/notes.h"
#include "base/option.h"
#include "model/catalog.h"

struct lb_enricher;

/* Whether there is anywhere to look for them. */
bool lb_has_debug_files(const lb_text_list *debug_paths);

/*
 * Gives NULL where there is nowhere to look: no paths, and no DEBUGINFOD_URLS. It borrows all its
 * arguments, and the catalog must not be cleared while it lives.
 */
struct lb_error *lb_enricher_new(const lb_text_list *debug_paths, struct lb_catalog *catalog,
				 struct lb_notes *notes, struct lb_enricher **enricher);
void lb_enricher_free(struct lb_enricher *enricher);
LB_DEFINE_OWNER(lb_enricher)

/* Replaces the id of a stack of `task` with that of its richer form. */
struct lb_error *lb_enrich_stack(struct lb_enricher *enricher, const void *origin, lb_id task,
				 lb_id *stack);
