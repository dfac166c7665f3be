/* Says what to switch on in a language runtime that writes no perf map. Start from zeroes. */
#pragma once

#include "base/notes.h"
#include "languages/language.h"

struct lb_jit_advice {
	uint64_t samples;
	uint64_t given_at;
	uint8_t sightings[8];	   /* of each known language, without its map */
	uint64_t other_files[256]; /* direct-mapped: the keys of files that are no language's */
};

/* lacks_map() is asked only about a stack that goes through a known language's binary. */
void lb_jit_advice_see_stack(struct lb_jit_advice *advice, const struct lb_raw_stack *stack,
			     bool (*lacks_map)(void *context, const struct lb_raw_stack *stack),
			     void *context, struct lb_notes *notes);
/* Warnings expire, so the advice is given anew for as long as it applies. */
void lb_jit_advice_renew(struct lb_jit_advice *advice, uint64_t now);
