/* An arena with one slot, without the hundreds of kilobytes that a few marks leave unused. */
#pragma once

#include "ring/mark_layout.h"

#define IMAGE_SPANS 3

/* The bytes before the head of the main channel follow. */
struct arena_image {
	struct lb_arena_header header;
	struct lb_slot_control control;
	uint64_t span_starts[IMAGE_SPANS];
	struct lb_open_span spans[IMAGE_SPANS];
	char greeting[64]; /* the path of a mapping */

	/* What the recorder does. Zeroes are the usual. */
	uint64_t position;
	uint16_t limit;
	uint8_t channel;
	uint8_t final;
	uint32_t unused;
};
