#include "resolve/kernel/frames.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define ENTERS_KERNEL ((uint64_t)1 << 32)
#define IN_EXEC ((uint64_t)1 << 33)
#define IN_KERNEL_PROPER ((uint64_t)1 << 34) /* whose code never changes places */

static lb_id add_module(struct lb_catalog *catalog, const char *name)
{
	char path[80];

	snprintf(path, sizeof(path), "[%s]", name);
	return lb_add_module(catalog, (struct lb_module){.path = lb_add_string(catalog, path),
							 .kind = LB_MODULE_KERNEL});
}

static lb_id module_of(struct lb_kernel *kernel, struct lb_catalog *catalog, const char *name)
{
	if (name && *name)
		return add_module(catalog, name);
	if (!kernel->proper)
		kernel->proper = add_module(catalog, "kernel");
	return kernel->proper;
}

__attribute__((noinline)) static uint64_t
describe(struct lb_kernel *kernel, struct lb_catalog *catalog, uint64_t address, uint64_t time)
{
	const char *name = NULL, *module_name = NULL;
	char unnamed[48];
	uint64_t flags = 0;

	if (kernel->finder)
		name = kernel->finder->kernel_name(kernel->finder, address, &module_name);
	else if (!kernel->is_ours ||
		 !lb_kernel_names_find(&kernel->names, address, time, &name, &module_name))
		name = module_name = NULL;
	if (name)
		flags = (lb_starts_with(name, "asm_") || lb_starts_with(name, "el1h_64_")
				 ? ENTERS_KERNEL
				 : 0) |
			(strstr(name, "execve") ? IN_EXEC : 0) |
			(module_name ? 0 : IN_KERNEL_PROPER);
	else
		snprintf(unnamed, sizeof(unnamed), "[kernel]+0x%" PRIx64, address);

	struct lb_frame frame = {
		.offset = kernel->functions_only ? 0 : address,
		.module = module_of(kernel, catalog, module_name),
		.function = lb_add_string(catalog, name ? name : unnamed),
		.flags = name ? 0 : LB_FRAME_UNNAMED,
	};

	return lb_add_frame(catalog, frame) | flags;
}

static inline uint64_t look_up(struct lb_kernel *kernel, struct lb_catalog *catalog,
			       uint64_t address)
{
	uint64_t known = lb_map_get(&kernel->frames, address);

	if (!known && (known = describe(kernel, catalog, address, LB_FOREVER)))
		lb_map_put(&kernel->frames, address, known);
	return known;
}

struct lb_kernel_frame lb_kernel_frame(struct lb_kernel *kernel, struct lb_catalog *catalog,
				       uint64_t address)
{
	if (kernel->generation != catalog->generation) {
		lb_map_release(&kernel->frames);
		kernel->proper = 0;
		kernel->generation = catalog->generation;
	}

	uint64_t known = look_up(kernel, catalog, address);

	if (!(known & IN_KERNEL_PROPER) && kernel->is_ours) {
		if (lb_kernel_names_check(&kernel->names, address))
			lb_map_clear(&kernel->frames);
		known = kernel->time < lb_kernel_names_changed_at(&kernel->names)
				? describe(kernel, catalog, address, kernel->time)
				: look_up(kernel, catalog, address);
	}
	return (struct lb_kernel_frame){(lb_id)known, known & ENTERS_KERNEL, known & IN_EXEC,
					known & IN_KERNEL_PROPER};
}

void lb_kernel_change_symbol(struct lb_kernel *kernel, uint64_t start, uint64_t end,
			     const char *name)
{
	if (!kernel->is_ours)
		return;
	lb_kernel_names_announce(&kernel->names, start, end, name);
	lb_map_clear(&kernel->frames);
}

void lb_kernel_miss_changes(struct lb_kernel *kernel)
{
	kernel->names.hears_of_all_bpf = false;
	lb_map_clear(&kernel->frames);
}

void lb_kernel_forget_frames(struct lb_kernel *kernel)
{
	lb_map_release(&kernel->frames);
	kernel->version++;
}

void lb_kernel_release(struct lb_kernel *kernel)
{
	lb_kernel_names_release(&kernel->names);
	lb_map_release(&kernel->frames);
}
