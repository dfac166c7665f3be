#include "host/cgroup/stats.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "base/text.h"
#include "host/cgroup/memory.h"
#include "host/cgroup/throttling.h"

/* A runtime sets up one hierarchy after another, so look for the missing ones often at first. */
#define EAGER_READS 4
#define READS_BETWEEN_SEARCHES 16
/* Memory can be reclaimed from a container that does not run, so it is read whole now and then. */
#define SKIMS_OF_A_LONG_SLEEP 64

enum hierarchy {
	V2,
	V1_CPU,
	V1_CPUACCT,
	V1_MEMORY,
	HIERARCHY_COUNT
};

static const char *const controllers[HIERARCHY_COUNT] = {NULL, "cpu", "cpuacct", "memory"};

#define KEYS(...) ((const struct lb_cgroup_key[]){__VA_ARGS__, {0}})
#define PRESSURE(of)                                                                               \
	KEYS({"some ", LB_STAT_##of##_PRESSURE_SOME, LB_MICROSECOND},                              \
	     {"full ", LB_STAT_##of##_PRESSURE_FULL, LB_MICROSECOND})

static const struct file {
	enum hierarchy hierarchy;
	const char *name;
	const struct lb_cgroup_key *keys;
} files[] = {
	{V2, "cpu.stat", lb_cpu_stat_keys},
	{V2, "memory.current", KEYS({"", LB_STAT_MEMORY_BYTES, 1})},
	{V2, "memory.events", KEYS({"oom_kill ", LB_STAT_MEMORY_OOM_KILLS, 1})},
	{V2, "cpu.pressure", PRESSURE(CPU)},
	{V2, "memory.pressure", PRESSURE(MEMORY)},
	{V2, "io.pressure", PRESSURE(IO)},
	{V1_CPU, "cpu.stat", lb_cpu_stat_keys},
	{V1_CPUACCT, "cpuacct.usage", KEYS({"", LB_STAT_CPU_USAGE, 1})},
	{V1_MEMORY, "memory.usage_in_bytes", KEYS({"", LB_STAT_MEMORY_BYTES, 1})},
	{V1_MEMORY, "memory.oom_control", KEYS({"oom_kill ", LB_STAT_MEMORY_OOM_KILLS, 1})},
};

/* The container's own cgroup in one hierarchy. */
struct counterpart {
	char *path; /* NULL while it has none */
	uint64_t inode;
};

struct lb_cgroup_stats {
	const struct lb_cgroups *cgroups;
	struct lb_shared_cgroups *shared;
	char *root;
	uint64_t reads;
	struct counterpart counterparts[HIERARCHY_COUNT];
	uint32_t missing_files; /* a bit for each, until the next search */
	/* Each stat stays with the file that first gave it, since two never quite agree. */
	const struct file *origins[LB_STAT_COUNT];
	struct lb_cgroup_values last; /* of the last whole read */
	bool idle;		      /* that was equal to the one before */
	bool ran;		      /* since the last search */
	unsigned skims;		      /* since it last ran */
	int fds[LB_COUNT(files)];
	struct lb_cgroup_throttling throttling;
	struct lb_cgroup_memory memory;
};

struct lb_cgroup_stats *lb_cgroup_stats_new(const struct lb_cgroups *cgroups,
					    struct lb_shared_cgroups *shared, const char *path)
{
	LB_OWNED(lb_cgroup_stats) stats = calloc(1, sizeof(*stats));

	if (!stats)
		return NULL;
	for (size_t i = 0; i < LB_COUNT(files); i++)
		stats->fds[i] = -1;
	if (!(stats->root = strdup(path)))
		return NULL;
	stats->cgroups = cgroups;
	stats->shared = shared;
	return LB_STEAL(stats);
}

static void close_files(struct lb_cgroup_stats *stats, const struct file *except)
{
	for (size_t i = 0; i < LB_COUNT(files); i++)
		if (&files[i] != except)
			lb_close(&stats->fds[i]);
	lb_cgroup_throttling_close_files(&stats->throttling);
}

void lb_cgroup_stats_free(struct lb_cgroup_stats *stats)
{
	if (!stats)
		return;
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		free(stats->counterparts[i].path);
	close_files(stats, NULL);
	lb_cgroup_throttling_release(&stats->throttling);
	free(stats->root);
	free(stats);
}

static bool is_mounted(const struct lb_cgroups *cgroups, enum hierarchy hierarchy)
{
	enum lb_cgroup_layout layout = lb_cgroups_layout(cgroups);

	return hierarchy == V2 ? layout == LB_CGROUPS_V2 || layout == LB_CGROUPS_HYBRID
			       : lb_cgroups_on_v1(cgroups, controllers[hierarchy]);
}

static void find_counterpart(struct lb_cgroup_stats *stats, enum hierarchy hierarchy)
{
	struct counterpart *own = &stats->counterparts[hierarchy];
	char path[PATH_MAX];

	/* One under another name is checked again, as other tasks may have joined it. */
	if (!is_mounted(stats->cgroups, hierarchy) ||
	    (own->path && strcmp(own->path, stats->root) == 0))
		return;

	bool found = true;

	if (lb_cgroups_layout(stats->cgroups) == LB_CGROUPS_V2)
		lb_copy_text(path, sizeof(path), stats->root);
	else
		found = lb_cgroups_find_counterpart(stats->cgroups, stats->root,
						    controllers[hierarchy], stats->shared, path,
						    sizeof(path));
	if (found && own->path && strcmp(own->path, path) == 0)
		return;
	free(own->path);
	*own = (struct counterpart){found ? strdup(path) : NULL};
}

/* Fails with ENOENT too where another cgroup has taken the counterpart's name. */
static int open_counterpart(struct lb_cgroup_stats *stats, enum hierarchy hierarchy)
{
	struct counterpart *own = &stats->counterparts[hierarchy];
	LB_AUTOCLOSE int fd =
		lb_cgroups_open_directory(stats->cgroups, controllers[hierarchy], own->path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if (own->inode && own->inode != status.st_ino) {
		errno = ENOENT;
		return -1;
	}
	own->inode = status.st_ino;
	return lb_steal_fd(&fd);
}

static bool read_open_file(struct lb_cgroup_stats *stats, const struct file *file,
			   struct lb_cgroup_values *values)
{
	char text[LB_CGROUP_TEXT_SIZE];

	if (!lb_cgroup_file_read(stats->fds[file - files], text))
		return false;
	for (const struct lb_cgroup_key *key = file->keys; key->start; key++)
		if ((stats->origins[key->stat] ?: file) == file &&
		    lb_cgroup_take(values, key, text))
			stats->origins[key->stat] = file;
	return true;
}

/* Opens *directory_fd if it needs it. False where that fails. */
static bool read_file(struct lb_cgroup_stats *stats, int *directory_fd, const struct file *file,
		      struct lb_cgroup_values *values)
{
	uint32_t bit = 1u << (file - files);
	const struct file *origin = stats->origins[file->keys[0].stat];
	int *fd = &stats->fds[file - files];

	if (stats->missing_files & bit || (origin && origin != file && !file->keys[1].start) ||
	    read_open_file(stats, file, values))
		return true;
	lb_close(fd);
	if (*directory_fd < 0 && (*directory_fd = open_counterpart(stats, file->hierarchy)) < 0)
		return false;
	*fd = lb_open_at(*directory_fd, file->name, O_RDONLY);

	bool readable = read_open_file(stats, file, values);

	if (!readable && (errno == ENOENT || errno == EOPNOTSUPP))
		stats->missing_files |= bit;
	if (!readable || stats->reads <= EAGER_READS || !lb_cgroup_file_may_stay_open(*fd))
		lb_close(fd);
	return true;
}

/* False if the counterpart has gone. */
static bool read_counterpart(struct lb_cgroup_stats *stats, enum hierarchy hierarchy,
			     struct lb_cgroup_values *values)
{
	LB_AUTOCLOSE int directory_fd = -1;

	for (const struct file *file = files; file < files + LB_COUNT(files); file++)
		if (file->hierarchy == hierarchy && !read_file(stats, &directory_fd, file, values))
			return errno != ENOENT && errno != ENODEV;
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

static bool has_changed(const struct lb_cgroup_values *values, const struct lb_cgroup_values *last)
{
	for (int stat = 0; stat < LB_STAT_COUNT; stat++)
		if (values->present & 1u << stat && values->of[stat] != last->of[stat])
			return true;
	return values->present & ~last->present;
}

static void count_all_limits(struct lb_cgroup_stats *stats, bool searches,
			     struct lb_cgroup_values *values)
{
	struct lb_cgroup_throttling *throttling = &stats->throttling;
	const char *root =
		stats->counterparts[is_mounted(stats->cgroups, V1_CPU) ? V1_CPU : V2].path;

	if (!root || !values->present)
		return;

	bool is_first = !throttling->root.present;

	searches |= lb_cgroup_throttling_suspects(throttling, values);
	if (is_first)
		lb_cgroup_throttling_search(throttling, stats->cgroups, root, true);
	lb_cgroup_throttling_update(throttling, stats->cgroups, values);
	/* After the update, so that a limit which has gone still gives its last rise. */
	if (searches && !is_first)
		lb_cgroup_throttling_search(throttling, stats->cgroups, root, false);
	lb_cgroup_throttling_apply(throttling, values);
	values->present |= throttling->totals.present;
	if (stats->reads <= EAGER_READS)
		lb_cgroup_throttling_close_files(throttling);
}

static void add_memory(struct lb_cgroup_stats *stats, bool searches, bool is_thrifty,
		       struct lb_cgroup_values *values)
{
	bool is_v1 = is_mounted(stats->cgroups, V1_MEMORY);
	const char *root = stats->counterparts[is_v1 ? V1_MEMORY : V2].path;

	if (!root || !values->present)
		return;

	bool has_moved = lb_cgroup_memory_has_moved(&stats->memory, values);

	if (values->present & 1u << LB_STAT_MEMORY_BYTES && (searches || has_moved || !is_thrifty))
		lb_cgroup_memory_read(&stats->memory, stats->cgroups, root, values);
	if (!is_v1 && (searches || has_moved))
		lb_cgroup_memory_find_limit(&stats->memory, stats->cgroups, root);
	values->of[LB_STAT_MEMORY_LIMIT] = stats->memory.limit;
	values->present |= stats->memory.limit ? 1u << LB_STAT_MEMORY_LIMIT : 0;
}

static bool read_whole(struct lb_cgroup_stats *stats, bool is_thrifty,
		       struct lb_cgroup_values *values)
{
	bool searches = search_is_due(stats);
	/* Finding a counterpart is costly, and its tasks seldom move without running. */
	bool seeks_counterparts = searches && (stats->ran || stats->reads < EAGER_READS);

	*values = (struct lb_cgroup_values){0};
	stats->reads++;
	/* The root's numbers are the whole host's. */
	if (strcmp(stats->root, "/") == 0)
		return true;
	if (searches) {
		stats->missing_files = 0;
		close_files(stats, NULL);
	}
	for (enum hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
		const struct counterpart *own = &stats->counterparts[hierarchy];

		if (seeks_counterparts)
			find_counterpart(stats, hierarchy);
		if (own->path && !read_counterpart(stats, hierarchy, values) &&
		    strcmp(own->path, stats->root) == 0)
			return false;
	}
	stats->idle = !has_changed(values, &stats->last);
	stats->ran = !stats->idle || (stats->ran && !seeks_counterparts);
	stats->skims = stats->idle ? stats->skims : 0;
	stats->last = *values;
	count_all_limits(stats, seeks_counterparts, values);
	add_memory(stats, searches, is_thrifty, values);
	return values->present || root_exists(stats);
}

bool lb_cgroup_stats_read(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values)
{
	return read_whole(stats, false, values);
}

void lb_cgroup_stats_stagger(struct lb_cgroup_stats *stats)
{
	/* Its first values were new only to us. */
	stats->ran = false;
	stats->skims = READS_BETWEEN_SEARCHES;
	stats->reads = EAGER_READS +
		       lb_hash_bytes(stats->root, strlen(stats->root)) % SKIMS_OF_A_LONG_SLEEP;
}

/* Gives nothing once the cgroup has been removed. */
static void read_usage(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values)
{
	const struct file *usage = stats->origins[LB_STAT_CPU_USAGE];
	LB_AUTOCLOSE int directory_fd = -1;

	close_files(stats, usage);
	if (usage && stats->counterparts[usage->hierarchy].path)
		read_file(stats, &directory_fd, usage, values);
}

static bool whole_read_is_due(const struct lb_cgroup_stats *stats)
{
	return !stats->idle ||
	       (search_is_due(stats) && (stats->skims < READS_BETWEEN_SEARCHES ||
					 stats->reads % SKIMS_OF_A_LONG_SLEEP == 0));
}

bool lb_cgroup_stats_skim(struct lb_cgroup_stats *stats, struct lb_cgroup_values *values)
{
	*values = (struct lb_cgroup_values){0};
	if (!whole_read_is_due(stats))
		read_usage(stats, values);
	if (!values->present || has_changed(values, &stats->last))
		return read_whole(stats, true, values);
	lb_cgroup_throttling_apply(&stats->throttling, values);
	stats->reads++;
	stats->skims++;
	return true;
}
