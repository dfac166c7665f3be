#include "output/export/perf_layout.h"

#include <ctype.h>
#include <stdio.h>

#define FIRST_ADDRESS 0x100000000000
#define ALIGNMENT (64 * LB_KIB)
#define LARGEST_OFFSET (64 * LB_GIB)
/* perf takes it for the kernel's, and no real kernel is there. */
#define FIRST_KERNEL_ADDRESS 0xfe00000000000000

static bool is_in_a_file(const struct lb_perf_layout *layout, const struct lb_frame *frame)
{
	uint32_t kind = lb_get_module(layout->catalog, frame->module)->kind;

	return frame->module && (kind == LB_MODULE_FILE || kind == LB_MODULE_VDSO) &&
	       frame->offset < LARGEST_OFFSET;
}

bool lb_perf_layout_add(struct lb_perf_layout *layout, const struct lb_frame *frame,
			bool in_container)
{
	if (!lb_vector_extend(&layout->modules, (size_t)frame->module + 1))
		return false;

	struct lb_placed_module *module = &layout->modules.items[frame->module];
	uint16_t hash = frame->flags >> LB_FRAME_LAYOUT_SHIFT;

	module->layout_hash = module->layout_hash ?: hash;
	module->is_mixed |= hash && hash != module->layout_hash;
	if (is_in_a_file(layout, frame))
		module->size = LB_MAX(module->size, (frame->offset / ALIGNMENT + 1) * ALIGNMENT);
	module->in_container |= in_container;
	return true;
}

static void decode_build_id(const char *hex, struct lb_placed_module *module)
{
	for (; isxdigit((uint8_t)hex[0]) && isxdigit((uint8_t)hex[1]) &&
	       module->build_id_size < LB_PERF_BUILD_ID_SIZE;
	     hex += 2)
		module->build_id[module->build_id_size++] =
			strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

bool lb_perf_layout_place(struct lb_perf_layout *layout)
{
	LB_CLEANUP(lb_map_release) struct lb_map taken = {0};
	uint64_t address = FIRST_ADDRESS;

	for (lb_id id = 1; id < layout->modules.count; id++) {
		const struct lb_module *module = lb_get_module(layout->catalog, id);
		const char *path = lb_get_string(layout->catalog, module->path);
		struct lb_placed_module *placed = &layout->modules.items[id];

		if (!placed->size)
			continue;
		placed->start = address;
		address += placed->size + ALIGNMENT;
		if (!placed->is_mixed)
			decode_build_id(lb_get_string(layout->catalog, module->build_id), placed);

		bool misleads = placed->is_mixed || lb_map_get(&taken, module->path) ||
				(placed->in_container && !placed->build_id_size);

		if (asprintf(&placed->path, misleads ? "%.4000s#%u" : "%.4000s", path, id) < 0) {
			placed->path = NULL;
			return false;
		}
		if (!misleads && !lb_map_put(&taken, module->path, 1))
			return false;
	}
	return true;
}

bool lb_perf_layout_has_symbol(const struct lb_perf_layout *layout, const struct lb_frame *frame)
{
	uint32_t kind = lb_get_module(layout->catalog, frame->module)->kind;

	return kind == LB_MODULE_SOURCE ||
	       (kind == LB_MODULE_KERNEL && !(frame->flags & LB_FRAME_UNNAMED));
}

uint64_t lb_perf_layout_address(const struct lb_perf_layout *layout, const struct lb_frame *frame)
{
	if (is_in_a_file(layout, frame))
		return layout->modules.items[frame->module].start + frame->offset;
	if (!lb_perf_layout_has_symbol(layout, frame))
		return frame->offset;
	return FIRST_KERNEL_ADDRESS + (uint64_t)frame->function * LB_KERNEL_FUNCTION_SIZE +
	       LB_KERNEL_FUNCTION_SIZE / 2;
}

void lb_perf_layout_release(struct lb_perf_layout *layout)
{
	lb_vector_for_each(module, &layout->modules)
		free(module->path);
	lb_vector_release(&layout->modules);
}
