#include "resolve/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "binary/kernel_symbols.h"

#define ENTERS_KERNEL ((uint64_t)1 << 32)
#define IN_EXEC ((uint64_t)1 << 33)

static void read_symbols(struct lb_kernel *kernel)
{
	LB_AUTOCLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	struct lb_error *error = fd < 0 ? lb_error_os(errno, "cannot read /proc/kallsyms")
					: lb_kernel_symbols_read(fd, &kernel->symbols);

	kernel->tried = true;
	lb_note_error(kernel->notes, lb_error_prefix(error, "kernel frames have no names"));
}

static uint64_t describe(struct lb_kernel *kernel, struct lb_catalog *catalog, uint64_t address)
{
	const char *name = NULL, *module_name = NULL;
	char path[80], unnamed[48];
	uint64_t flags = 0;

	if (kernel->is_ours && !kernel->tried)
		read_symbols(kernel);
	if (kernel->symbols &&
	    lb_kernel_symbols_find(kernel->symbols, address, &name, &module_name))
		flags = (lb_starts_with(name, "asm_") || lb_starts_with(name, "el1h_64_")
				 ? ENTERS_KERNEL
				 : 0) |
			(strstr(name, "execve") ? IN_EXEC : 0);
	else
		name = module_name = NULL;
	snprintf(path, sizeof(path), "[%s]", module_name && *module_name ? module_name : "kernel");
	snprintf(unnamed, sizeof(unnamed), "[kernel]+0x%" PRIx64, address);

	struct lb_module module = {.path = lb_add_string(catalog, path), .kind = LB_MODULE_KERNEL};
	struct lb_frame frame = {
		.offset = address,
		.module = lb_add_module(catalog, module),
		.function = lb_add_string(catalog, name ? name : unnamed),
		.flags = name ? 0 : LB_FRAME_UNNAMED,
	};

	return lb_add_frame(catalog, frame) | flags;
}

struct lb_kernel_frame lb_kernel_frame(struct lb_kernel *kernel, struct lb_catalog *catalog,
				       uint64_t address)
{
	if (kernel->generation != catalog->generation) {
		lb_map_release(&kernel->frames);
		kernel->generation = catalog->generation;
	}

	uint64_t known = lb_map_get(&kernel->frames, address);

	if (!known && (known = describe(kernel, catalog, address)))
		lb_map_put(&kernel->frames, address, known);
	return (struct lb_kernel_frame){(lb_id)known, known & ENTERS_KERNEL, known & IN_EXEC};
}

void lb_kernel_change_symbol(struct lb_kernel *kernel, uint64_t start, uint64_t end,
			     const char *name)
{
	if (!kernel->symbols)
		return;
	if (name)
		lb_kernel_symbols_add(kernel->symbols, start, end - start, name, "bpf");
	else
		lb_kernel_symbols_remove(kernel->symbols, start);
	lb_map_clear(&kernel->frames);
}

void lb_kernel_release(struct lb_kernel *kernel)
{
	lb_kernel_symbols_free(kernel->symbols);
	lb_map_release(&kernel->frames);
}
