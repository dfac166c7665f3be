#include "import/perf_data/kernel.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/text.h"
#include "import/perf_data/kernel_query.h"
#include "import/perf_data/running_kernel.h"
#include "resolve/kernel/kallsyms.h"

#define MODULE_NAME_SIZE 64

/* From "[ext4]" or "/lib/modules/.../snd-hda.ko.xz" to what kallsyms calls it. */
static void name_module(const char *path, char name[MODULE_NAME_SIZE])
{
	lb_copy_text(name, MODULE_NAME_SIZE, path[0] == '[' ? path + 1 : lb_base_name(path));
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
}

static bool is_loaded_at(struct lb_perf_kernel *kernel, const char *name, uint64_t start)
{
	size_t length = strlen(name);

	if (!kernel->loaded.capacity)
		lb_read_file(AT_FDCWD, "/proc/modules", LB_MIB, &kernel->loaded);
	for (const char *line = lb_buffer_text(&kernel->loaded), *end; (end = strchr(line, '\n'));
	     line = end + 1) {
		const char *address = memmem(line, end - line, " 0x", 3);

		if (address && strncmp(line, name, length) == 0 && line[length] == ' ')
			return strtoull(address, NULL, 16) == start;
	}
	return false;
}

/* A module that is built anew and loaded again tends to get its old address. */
static bool is_rebuilt(const struct lb_perf_kernel *kernel, const char *name,
		       const struct lb_mmap_record *map)
{
	char in_record[LB_BUILD_ID_HEX_SIZE], running[LB_BUILD_ID_HEX_SIZE];

	lb_build_id_to_hex(map->build_id, map->build_id_size, in_record);
	lb_running_kernel_build_id(name, running);

	const char *recorded =
		*in_record ? in_record : lb_perf_build_id(kernel->origin->header, map->path);

	return *recorded && *running && !lb_perf_same_build_id(recorded, running);
}

static void add_mapping(struct lb_perf_kernel *kernel, const struct lb_mmap_record *map)
{
	char name[MODULE_NAME_SIZE];

	if (lb_starts_with(map->path, LB_PERF_KERNEL_NAME)) {
		lb_copy_text(kernel->anchor, sizeof(kernel->anchor),
			     map->path + strlen(LB_PERF_KERNEL_NAME));
		kernel->anchor_address = map->file_offset;
		kernel->end = map->start + map->length;
		lb_build_id_to_hex(map->build_id, map->build_id_size, kernel->build_id);
	} else if (map->start && (map->path[0] == '[' || map->path[0] == '/')) {
		name_module(map->path, name);
		lb_code_ranges_add(&kernel->modules, map->start, map->length, name);
		if (is_loaded_at(kernel, name, map->start) && !is_rebuilt(kernel, name, map))
			lb_code_ranges_add(&kernel->unmoved, map->start, map->length, name);
	}
}

static void add_program(struct lb_perf_kernel *kernel, const struct lb_record *record)
{
	struct lb_code_range *program = lb_code_ranges_add(
		&kernel->programs, record->symbol.start, record->symbol.size, record->symbol.name);

	if (program)
		program->added = (struct lb_range){record->time, record->time};
}

void lb_perf_kernel_add(struct lb_perf_kernel *kernel, const struct lb_record *record)
{
	if (record->type == PERF_RECORD_MMAP)
		add_mapping(kernel, &record->mmap);
	else if (record->symbol.removed)
		lb_code_ranges_evict(&kernel->programs, record->symbol.start, 1);
	else
		add_program(kernel, record);
}

bool lb_perf_kernel_forget_programs(struct lb_perf_kernel *kernel)
{
	bool knew_any = kernel->programs.tree;

	lb_code_ranges_release(&kernel->programs);
	return knew_any;
}

static const char *recorded_build_id(const struct lb_perf_kernel *kernel)
{
	return *kernel->build_id ? kernel->build_id
				 : lb_perf_build_id(kernel->origin->header, LB_PERF_KERNEL_NAME);
}

/* -1 unless the running kernel is the recorded one. */
static int open_running_kallsyms(const struct lb_perf_kernel *kernel)
{
	const char *recorded = recorded_build_id(kernel);
	enum lb_evidence host = lb_perf_origin_host(kernel->origin);
	LB_AUTOCLOSE int fd = lb_open("/proc/kallsyms", O_RDONLY);
	char running[LB_BUILD_ID_HEX_SIZE];

	lb_running_kernel_build_id(NULL, running);
	if (*recorded && *running)
		return lb_perf_same_build_id(recorded, running) ? lb_steal_fd(&fd) : -1;
	if (host == LB_DIFFERS || fd < 0)
		return -1;

	/* One release is built many times. perf records where the text, or the data, ends. */
	uint64_t end =
		kernel->end - kernel->anchor_address + lb_kallsyms_address(fd, kernel->anchor);

	return end == lb_kallsyms_address(fd, "_etext") || end == lb_kallsyms_address(fd, "_edata")
		       ? lb_steal_fd(&fd)
		       : -1;
}

static struct lb_error *read_symbols(struct lb_perf_kernel *kernel)
{
	if (!kernel->anchor_address || !*kernel->anchor)
		return lb_error_new("the recording does not say where the kernel was loaded");

	/* The copy first: the kernel takes ten times as long to print the original. */
	LB_AUTOCLOSE int fd =
		lb_perf_cache_open(kernel->origin, recorded_build_id(kernel), "kallsyms");

	if (fd >= 0 && !lb_kallsyms_address(fd, kernel->anchor))
		lb_close(&fd);
	if (fd < 0 && (fd = open_running_kallsyms(kernel)) < 0)
		return lb_error_new("it was recorded on another kernel than this machine's, or "
				    "does not say on which");

	uint64_t anchor = lb_kallsyms_address(fd, kernel->anchor);

	if (!anchor)
		return lb_error_new("kernel.kptr_restrict hides this kernel's addresses");
	kernel->shift = anchor - kernel->anchor_address;
	return lb_kernel_symbols_read_unpacked(fd, &kernel->symbols);
}

/* NULL unless the running kernel has the recorded build id, and can be asked. */
static struct lb_kernel_query *open_query(struct lb_perf_kernel *kernel)
{
	const char *recorded = recorded_build_id(kernel);
	char running[LB_BUILD_ID_HEX_SIZE];

	lb_running_kernel_build_id(NULL, running);
	if (!*recorded || !*running || !lb_perf_same_build_id(recorded, running) ||
	    !kernel->anchor_address)
		return NULL;

	LB_OWNED(lb_kernel_query) query = lb_kernel_query_new();
	uint64_t anchor = query ? lb_kernel_query_address(query, kernel->anchor) : 0;

	kernel->query_shift = anchor - kernel->anchor_address;
	return anchor ? LB_STEAL(query) : NULL;
}

/* `module` is "" for the kernel proper. False where it is left to kallsyms. */
static bool ask_kernel(struct lb_perf_kernel *kernel, uint64_t address, const char *module,
		       const char **name)
{
	const char *owner;

	if (!kernel->tried_query)
		kernel->query = open_query(kernel);
	kernel->tried_query = true;
	if (!kernel->query || lb_kernel_query_failed(kernel->query))
		return false;
	if (!lb_kernel_query_find(kernel->query, address + (*module ? 0 : kernel->query_shift),
				  name, &owner) ||
	    strcmp(owner ?: "", module) != 0)
		*name = NULL;
	return !lb_kernel_query_failed(kernel->query);
}

static const char *name_in(struct lb_kernel_symbols *symbols, uint64_t address, const char *module)
{
	const char *name, *owner;

	if (!symbols || !lb_kernel_symbols_find(symbols, address, &name, &owner))
		return NULL;
	return strcmp(owner ?: "", module) == 0 ? name : NULL;
}

static struct lb_kernel_symbols *running_symbols(struct lb_perf_kernel *kernel)
{
	LB_AUTOCLOSE int fd = kernel->tried_modules ? -1 : open_running_kallsyms(kernel);

	kernel->tried_modules = true;
	if (fd >= 0)
		lb_error_free(lb_kernel_symbols_read_unpacked(fd, &kernel->module_symbols));
	return kernel->module_symbols;
}

/* Only while it is still loaded: perf's copy may be of another load, at another place. */
static const char *name_in_module(struct lb_perf_kernel *kernel, uint64_t address,
				  const char *module)
{
	bool is_unmoved = lb_code_ranges_find(&kernel->unmoved, address);
	const char *name;

	if (is_unmoved && ask_kernel(kernel, address, module, &name))
		return name;
	if (is_unmoved && running_symbols(kernel))
		return name_in(kernel->module_symbols, address, module);
	lb_note(kernel->origin->notes,
		"frames in kernel modules have no names unless the modules are still loaded");
	return NULL;
}

/* perf always asks for the CPU when it records whole CPUs. */
static bool follows_tasks(const struct lb_perf_header *header)
{
	lb_vector_for_each(event, &header->events)
		if (event->attr.sample_type & PERF_SAMPLE_CPU)
			return false;
	return true;
}

/* perf lists the programs that it finds, but hears only of those that recorded tasks unload. */
static const char *name_of_program(struct lb_perf_kernel *kernel,
				   const struct lb_code_range *program, const char *module)
{
	if (program->added.since || !module || !follows_tasks(kernel->origin->header))
		return program->name;

	const char *running;

	if (!ask_kernel(kernel, program->first, module, &running))
		running = name_in(running_symbols(kernel), program->first, module);
	if (running && strcmp(running, program->name) == 0)
		return program->name;
	lb_note(kernel->origin->notes,
		"frames in other processes' BPF programs have no names unless "
		"the programs are still loaded, or perf ran with -a");
	return NULL;
}

const char *lb_perf_kernel_name(struct lb_perf_kernel *kernel, uint64_t address,
				const char **module)
{
	const struct lb_code_range *program =
		lb_code_ranges_overlap(&kernel->programs, address, address);
	const char *name;

	if (program) {
		*module = lb_starts_with(program->name, "bpf_") ? "bpf" : NULL;
		return name_of_program(kernel, program, *module);
	}
	*module = lb_code_ranges_find(&kernel->modules, address);
	if (*module)
		return name_in_module(kernel, address, *module);
	if (ask_kernel(kernel, address, "", &name))
		return name;
	if (!kernel->tried)
		lb_note_error(kernel->origin->notes,
			      lb_error_prefix(read_symbols(kernel), "kernel frames have no names"));
	kernel->tried = true;
	return name_in(kernel->symbols, address + kernel->shift, "");
}

void lb_perf_kernel_release(struct lb_perf_kernel *kernel)
{
	lb_code_ranges_release(&kernel->modules);
	lb_code_ranges_release(&kernel->unmoved);
	lb_code_ranges_release(&kernel->programs);
	lb_buffer_release(&kernel->loaded);
	lb_kernel_query_free(kernel->query);
	lb_kernel_symbols_free(kernel->symbols);
	lb_kernel_symbols_free(kernel->module_symbols);
}
