#include "host/cgroup_stats.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* A runtime sets up one hierarchy after another, so look for the missing ones often at first. */
#define EAGER_READS 4
#define READS_BETWEEN_SEARCHES 16
#define MAX_KEYS 4

const char *const lb_cgroup_stat_names[LB_STAT_COUNT] = {
	[LB_STAT_CPU_USAGE] = "cpu.usage_ns",
	[LB_STAT_CPU_PERIODS] = "cpu.periods",
	[LB_STAT_CPU_THROTTLED_PERIODS] = "cpu.throttled_periods",
	[LB_STAT_CPU_THROTTLED] = "cpu.throttled_ns",
	[LB_STAT_MEMORY_BYTES] = "memory.bytes",
	[LB_STAT_MEMORY_OOM_KILLS] = "memory.oom_kills",
	[LB_STAT_CPU_PRESSURE_SOME] = "pressure.cpu.some_ns",
	[LB_STAT_CPU_PRESSURE_FULL] = "pressure.cpu.full_ns",
	[LB_STAT_MEMORY_PRESSURE_SOME] = "pressure.memory.some_ns",
	[LB_STAT_MEMORY_PRESSURE_FULL] = "pressure.memory.full_ns",
	[LB_STAT_IO_PRESSURE_SOME] = "pressure.io.some_ns",
	[LB_STAT_IO_PRESSURE_FULL] = "pressure.io.full_ns",
};

enum hierarchy {
	V2,
	V1_CPU,
	V1_CPUACCT,
	V1_MEMORY,
	HIERARCHY_COUNT
};

static const char *const controllers[HIERARCHY_COUNT] = {NULL, "cpu", "cpuacct", "memory"};

/* The number that ends the line which starts with `start`, times `scale`. */
struct key {
	const char *start;
	enum lb_cgroup_stat stat;
	uint64_t scale;
};

static const struct file {
	enum hierarchy hierarchy;
	const char *name;
	struct key keys[MAX_KEYS];
} files[] = {
	{V2,
	 "cpu.stat",
	 {{"usage_usec ", LB_STAT_CPU_USAGE, LB_MICROSECOND},
	  {"nr_periods ", LB_STAT_CPU_PERIODS, 1},
	  {"nr_throttled ", LB_STAT_CPU_THROTTLED_PERIODS, 1},
	  {"throttled_usec ", LB_STAT_CPU_THROTTLED, LB_MICROSECOND}}},
	{V2, "memory.current", {{"", LB_STAT_MEMORY_BYTES, 1}}},
	{V2, "memory.events", {{"oom_kill ", LB_STAT_MEMORY_OOM_KILLS, 1}}},
	{V2,
	 "cpu.pressure",
	 {{"some ", LB_STAT_CPU_PRESSURE_SOME, LB_MICROSECOND},
	  {"full ", LB_STAT_CPU_PRESSURE_FULL, LB_MICROSECOND}}},
	{V2,
	 "memory.pressure",
	 {{"some ", LB_STAT_MEMORY_PRESSURE_SOME, LB_MICROSECOND},
	  {"full ", LB_STAT_MEMORY_PRESSURE_FULL, LB_MICROSECOND}}},
	{V2,
	 "io.pressure",
	 {{"some ", LB_STAT_IO_PRESSURE_SOME, LB_MICROSECOND},
	  {"full ", LB_STAT_IO_PRESSURE_FULL, LB_MICROSECOND}}},
	{V1_CPU,
	 "cpu.stat",
	 {{"nr_periods ", LB_STAT_CPU_PERIODS, 1},
	  {"nr_throttled ", LB_STAT_CPU_THROTTLED_PERIODS, 1},
	  {"throttled_time ", LB_STAT_CPU_THROTTLED, 1}}},
	{V1_CPUACCT, "cpuacct.usage", {{"", LB_STAT_CPU_USAGE, 1}}},
	{V1_MEMORY, "memory.usage_in_bytes", {{"", LB_STAT_MEMORY_BYTES, 1}}},
	{V1_MEMORY, "memory.oom_control", {{"oom_kill ", LB_STAT_MEMORY_OOM_KILLS, 1}}},
};

/* The container's own cgroup in one hierarchy. */
struct place {
	char *path; /* NULL while it has none */
	uint64_t inode;
};

struct lb_cgroup_stats {
	const struct lb_cgroups *cgroups;
	struct lb_shared_cgroups *shared;
	char *root;
	uint64_t reads;
	struct place places[HIERARCHY_COUNT];
	uint32_t missing_files; /* a bit for each, until the next search */
	/* Each stat stays with the file that first gave it, since two never quite agree. */
	const struct file *origins[LB_STAT_COUNT];
	struct lb_cgroup_values last; /* of the last whole read */
	bool idle;		      /* that was equal to the one before */
};

struct lb_cgroup_stats *lb_cgroup_stats_new(const struct lb_cgroups *cgroups,
					    struct lb_shared_cgroups *shared, const char *path)
{
	LB_OWNED(lb_cgroup_stats) stats = calloc(1, sizeof(*stats));

	if (!stats || !(stats->root = strdup(path)))
		return NULL;
	stats->cgroups = cgroups;
	stats->shared = shared;
	return LB_STEAL(stats);
}

void lb_cgroup_stats_free(struct lb_cgroup_stats *stats)
{
	if (!stats)
		return;
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		free(stats->places[i].path);
	free(stats->root);
	free(stats);
}

static bool is_mounted(const struct lb_cgroups *cgroups, enum hierarchy hierarchy)
{
	enum lb_cgroup_layout layout = lb_cgroups_layout(cgroups);

	return hierarchy == V2 ? layout == LB_CGROUPS_V2 || layout == LB_CGROUPS_HYBRID
			       : lb_cgroups_on_v1(cgroups, controllers[hierarchy]);
}

static void find_place(struct lb_cgroup_stats *stats, enum hierarchy hierarchy)
{
	struct place *place = &stats->places[hierarchy];
	char twin[PATH_MAX];

	/* One under another name is checked again, as other tasks may have joined it. */
	if (!is_mounted(stats->cgroups, hierarchy) ||
	    (place->path && strcmp(place->path, stats->root) == 0))
		return;

	bool found = true;

	if (lb_cgroups_layout(stats->cgroups) == LB_CGROUPS_V2)
		lb_copy_text(twin, sizeof(twin), stats->root);
	else
		found = lb_cgroups_find_twin(stats->cgroups, stats->root, controllers[hierarchy],
					     stats->shared, twin, sizeof(twin));
	if (found && place->path && strcmp(place->path, twin) == 0)
		return;
	free(place->path);
	*place = (struct place){found ? strdup(twin) : NULL};
}

static bool find_number(const char *text, const char *start, uint64_t *number)
{
	while (!lb_starts_with(text, start)) {
		text = strchr(text, '\n');
		if (!text++)
			return false;
	}

	const char *end = strchrnul(text, '\n'), *digits = end;

	while (digits > text && digits[-1] >= '0' && digits[-1] <= '9')
		digits--;
	*number = strtoull(digits, NULL, 10);
	return digits < end;
}

static void read_file(struct lb_cgroup_stats *stats, int directory_fd, const struct file *file,
		      struct lb_cgroup_values *values)
{
	uint32_t bit = 1u << (file - files);
	const struct file *origin = stats->origins[file->keys[0].stat];
	char text[1024];

	if (stats->missing_files & bit || (origin && origin != file && !file->keys[1].start))
		return;
	if (!lb_read_line(directory_fd, file->name, text, sizeof(text))) {
		if (errno == ENOENT || errno == EOPNOTSUPP)
			stats->missing_files |= bit;
		return;
	}
	for (const struct key *key = file->keys; key < file->keys + MAX_KEYS && key->start; key++) {
		uint64_t number;

		if ((stats->origins[key->stat] ?: file) != file ||
		    !find_number(text, key->start, &number))
			continue;
		stats->origins[key->stat] = file;
		values->of[key->stat] = number * key->scale;
		values->present |= 1u << key->stat;
	}
}

/* Reads all its files, or `only` that one. False if the place has gone. */
static bool read_place(struct lb_cgroup_stats *stats, enum hierarchy hierarchy,
		       const struct file *only, struct lb_cgroup_values *values)
{
	struct place *place = &stats->places[hierarchy];
	LB_AUTOCLOSE int fd =
		lb_cgroups_open_directory(stats->cgroups, controllers[hierarchy], place->path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno != ENOENT && errno != ENODEV;
	if (place->inode && place->inode != status.st_ino)
		return false;
	place->inode = status.st_ino;
	for (size_t i = 0; i < LB_COUNT(files); i++)
		if (files[i].hierarchy == hierarchy && (!only || only == &files[i]))
			read_file(stats, fd, &files[i], values);
	return true;
}

static bool root_exists(const struct lb_cgroup_stats *stats)
{
	LB_AUTOCLOSE int fd = lb_cgroups_open_anywhere(stats->cgroups, stats->root);

	return fd >= 0;
}

static bool search_is_due(const struct lb_cgroup_stats *stats)
{
	return stats->reads < EAGER_READS || stats->reads % READS_BETWEEN_SEARCHES == 0;
}

static bool is_news(const struct lb_cgroup_values *values, const struct lb_cgroup_values *last)
{
	for (int stat = 0; stat < LB_STAT_COUNT; stat++)
		if (values->present & 1u << stat && values->of[stat] != last->of[stat])
			return true;
	return values->present & ~last->present;
}

bool lb_cgroup_stats_read(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values)
{
	bool searches = search_is_due(stats);

	*values = (struct lb_cgroup_values){0};
	stats->reads++;
	/* The root's numbers are the whole host's. */
	if (strcmp(stats->root, "/") == 0)
		return true;
	if (searches)
		stats->missing_files = 0;
	for (enum hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
		const struct place *place = &stats->places[hierarchy];

		if (searches)
			find_place(stats, hierarchy);
		if (place->path && !read_place(stats, hierarchy, NULL, values) &&
		    strcmp(place->path, stats->root) == 0)
			return false;
	}
	stats->idle = !is_news(values, &stats->last);
	stats->last = *values;
	return values->present || root_exists(stats);
}

bool lb_cgroup_stats_skim(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values)
{
	const struct file *usage = stats->origins[LB_STAT_CPU_USAGE];

	*values = (struct lb_cgroup_values){0};
	if (stats->idle && !search_is_due(stats) && usage && stats->places[usage->hierarchy].path)
		read_place(stats, usage->hierarchy, usage, values);
	if (!values->present || is_news(values, &stats->last))
		return lb_cgroup_stats_read(stats, values);
	stats->reads++;
	return true;
}
