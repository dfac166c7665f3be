#include "host/kernel_memory.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/collections/map.h"
#include "base/io/file.h"
#include "base/text.h"

#define LONGEST_LIST (64 * LB_MIB)

static struct lb_error *add_rings(uint64_t *total)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer mappings = {0};

	if (!lb_read_file(AT_FDCWD, "/proc/self/maps", LONGEST_LIST, &mappings))
		return lb_error_os(errno, "cannot measure the kernel's rings");
	for (char *rest = (char *)lb_buffer_text(&mappings), *line; (line = strsep(&rest, "\n"));) {
		uint64_t start = strtoull(line, &line, 16);

		if (lb_ends_with(line, " anon_inode:[perf_event]"))
			*total += strtoull(line + 1, NULL, 16) - start;
	}
	return NULL;
}

static uint64_t field_of(const char *text, const char *name)
{
	const char *found = strstr(text, name);

	return found ? strtoull(found + strlen(name), NULL, 10) : 0;
}

/* Programs that share a map each have a descriptor for it. */
static struct lb_error *add_maps(uint64_t *total)
{
	LB_CLEANUP(lb_closedir) DIR *descriptors = opendir("/proc/self/fd");
	LB_CLEANUP(lb_map_release) struct lb_map sizes = {0};

	if (!descriptors)
		return lb_error_os(errno, "cannot measure the BPF maps");
	for (struct dirent *entry; (entry = readdir(descriptors));) {
		char target[32] = "", path[sizeof(entry->d_name) + 32], text[1024];

		if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    strcmp(target, "anon_inode:bpf-map") != 0)
			continue;
		snprintf(path, sizeof(path), "/proc/self/fdinfo/%s", entry->d_name);
		if (!lb_read_line(AT_FDCWD, path, text, sizeof(text)))
			return lb_error_os(errno, "cannot measure the BPF maps");
		if (!lb_map_put(&sizes, field_of(text, "map_id:"), field_of(text, "memlock:")))
			return lb_error_no_memory();
	}
	lb_map_for_each(map, &sizes)
		*total += map->value;
	return NULL;
}

struct lb_error *lb_own_kernel_memory(struct lb_kernel_memory *memory)
{
	*memory = (struct lb_kernel_memory){0};
	LB_TRY(add_rings(&memory->rings));
	return add_maps(&memory->maps);
}
