/*
 * Addresses for exported frames. A recording keeps offsets in files, so each binary gets a made-up
 * place, the same in every process, and perf finds its functions there.
 */
#pragma once

#include "base/collections/map.h"
#include "model/catalog.h"
#include "perf/data/format.h"

#define LB_KERNEL_FUNCTION_SIZE 16

struct lb_placed_module {
	uint64_t start;
	uint64_t size;
	/*
	 * perf knows a binary by its path alone. So a path that another binary has taken, or one
	 * in a container that no build id vouches for, is changed to lead nowhere.
	 */
	char *path;
	uint8_t build_id[LB_PERF_BUILD_ID_SIZE];
	uint8_t build_id_size;
	bool in_container;
	uint16_t layout_hash;
	bool is_mixed; /* different programs had its path and build id, so neither vouches for it */
};

/* Set `catalog` and zero the rest. Add every frame, then place them. */
struct lb_perf_layout {
	const struct lb_catalog *catalog;
	LB_VECTOR(struct lb_placed_module) modules; /* by id; those with a size are used */
};

bool lb_perf_layout_add(struct lb_perf_layout *layout, const struct lb_frame *frame,
			bool in_container);
bool lb_perf_layout_place(struct lb_perf_layout *layout);
/* Whether its name goes in the file, as a kernel symbol. */
bool lb_perf_layout_has_symbol(const struct lb_perf_layout *layout, const struct lb_frame *frame);
uint64_t lb_perf_layout_address(const struct lb_perf_layout *layout, const struct lb_frame *frame);
void lb_perf_layout_release(struct lb_perf_layout *layout);
