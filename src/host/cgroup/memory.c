#include "host/cgroup/memory.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/text.h"

#define STAT_SIZE 4096
/* Version 1 has no word for it, and gives the largest number that it can. */
#define UNLIMITED ((uint64_t)1 << 62)

static const struct lb_cgroup_key v2_keys[] = {
	{"anon ", LB_STAT_MEMORY_ANON, 1},
	{"file ", LB_STAT_MEMORY_FILE, 1},
	{"shmem ", LB_STAT_MEMORY_SHARED, 1},
	{0},
};

static const struct lb_cgroup_key v1_keys[] = {
	{"total_rss ", LB_STAT_MEMORY_ANON, 1},
	{"total_cache ", LB_STAT_MEMORY_FILE, 1},
	{"total_shmem ", LB_STAT_MEMORY_SHARED, 1},
	{0},
};

static const struct lb_cgroup_key v1_limit = {"hierarchical_memory_limit ", LB_STAT_MEMORY_LIMIT,
					      1};

bool lb_cgroup_memory_has_moved(const struct lb_cgroup_memory *memory,
				const struct lb_cgroup_values *values)
{
	uint64_t total = values->of[LB_STAT_MEMORY_BYTES];

	return LB_MAX(total, memory->total) - LB_MIN(total, memory->total) >
	       LB_MAX(total / 64, LB_MIB);
}

void lb_cgroup_memory_read(struct lb_cgroup_memory *memory, const struct lb_cgroups *cgroups,
			   const char *path, struct lb_cgroup_values *values)
{
	LB_AUTOCLOSE int directory = lb_cgroups_open_directory(cgroups, "memory", path);
	bool is_v1 = lb_cgroups_on_v1(cgroups, "memory");
	struct lb_cgroup_values found = {0};
	char text[STAT_SIZE];

	if (directory < 0)
		return;

	LB_AUTOCLOSE int fd = lb_open_at(directory, "memory.stat", O_RDONLY);
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

	if (length < 0)
		return;
	text[length] = '\0';
	memory->total = values->of[LB_STAT_MEMORY_BYTES];
	for (const struct lb_cgroup_key *key = is_v1 ? v1_keys : v2_keys; key->start; key++)
		lb_cgroup_take(values, key, text);
	if (is_v1 && lb_cgroup_take(&found, &v1_limit, text))
		memory->limit = found.of[v1_limit.stat] < UNLIMITED ? found.of[v1_limit.stat] : 0;
}

void lb_cgroup_memory_find_limit(struct lb_cgroup_memory *memory, const struct lb_cgroups *cgroups,
				 const char *path)
{
	char ancestor[PATH_MAX];

	memory->limit = 0;
	lb_copy_text(ancestor, sizeof(ancestor), path);
	/* Up to "/", which in a cgroup namespace can have a limit. */
	for (char *end = strchr(ancestor, '\0'); end; end = strrchr(ancestor, '/')) {
		*end = '\0';

		LB_AUTOCLOSE int directory =
			lb_cgroups_open_directory(cgroups, "memory", *ancestor ? ancestor : "/");
		int64_t limit;

		if (directory >= 0 && lb_read_number(directory, "memory.max", &limit) && limit > 0)
			memory->limit = LB_MIN(memory->limit ?: UINT64_MAX, (uint64_t)limit);
	}
}
