#include "host/cgroup/throttling.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

/* A tenant can nest cgroups without end. */
#define MAX_DEPTH 4
#define MAX_LEVELS 8
#define SUSPECT_WAIT (100 * LB_MILLISECOND)

enum role {
	ABOVE, /* a limit that the container shares with others */
	BELOW, /* a limit on all of its tasks */
	LOCAL, /* the cpu.stat.local of the innermost cgroup that has them all */
};

struct lb_cpu_level {
	enum role role;
	char *path;
	int stat_fd;
	int usage_fd; /* in version 1 */
	bool found;   /* by the latest search */
	struct lb_cgroup_values last;
};

static const enum lb_cgroup_stat counted[] = {LB_STAT_CPU_PERIODS, LB_STAT_CPU_THROTTLED_PERIODS,
					      LB_STAT_CPU_THROTTLED};

static bool read_text(const struct lb_cgroups *cgroups, const char *controller, const char *path,
		      const char *name, int *fd, char text[LB_CGROUP_TEXT_SIZE])
{
	if (lb_cgroup_file_read(*fd, text))
		return true;

	LB_AUTOCLOSE int directory_fd = lb_cgroups_open_directory(cgroups, controller, path);

	lb_close(fd);
	*fd = directory_fd < 0 ? -1 : lb_open_at(directory_fd, name, O_RDONLY);

	bool readable = lb_cgroup_file_read(*fd, text);

	if (!readable || !lb_cgroup_file_may_stay_open(*fd))
		lb_close(fd);
	return readable;
}

static struct lb_cgroup_values read_level(const struct lb_cgroups *cgroups,
					  struct lb_cpu_level *level)
{
	struct lb_cgroup_values values = {0};
	char text[LB_CGROUP_TEXT_SIZE];

	if (!read_text(cgroups, "cpu", level->path,
		       level->role == LOCAL ? "cpu.stat.local" : "cpu.stat", &level->stat_fd, text))
		return values;
	for (const struct lb_cgroup_key *key = lb_cpu_stat_keys; key->start; key++)
		lb_cgroup_take(&values, key, text);
	if (level->role == ABOVE && lb_cgroups_on_v1(cgroups, "cpu") &&
	    read_text(cgroups, "cpuacct", level->path, "cpuacct.usage", &level->usage_fd, text))
		lb_cgroup_take(&values, &(struct lb_cgroup_key){"", LB_STAT_CPU_USAGE, 1}, text);
	return values;
}

static void close_level(struct lb_cpu_level *level)
{
	lb_close(&level->stat_fd);
	lb_close(&level->usage_fd);
}

static void remove_level(struct lb_cgroup_throttling *throttling, size_t index)
{
	close_level(&throttling->levels.items[index]);
	free(throttling->levels.items[index].path);
	lb_vector_swap_remove(&throttling->levels, index);
}

struct search {
	struct lb_cgroup_throttling *throttling;
	const struct lb_cgroups *cgroups;
	bool with_past;
	unsigned depth;
	char local[PATH_MAX]; /* "" while there is none */
};

static void add_level(struct search *search, enum role role, const char *path)
{
	struct lb_cgroup_throttling *throttling = search->throttling;

	lb_vector_for_each(known, &throttling->levels) {
		if (known->role == role && strcmp(known->path, path) == 0) {
			known->found = true;
			return;
		}
	}
	if (role == ABOVE && throttling->levels.count >= MAX_LEVELS)
		return;

	struct lb_cpu_level level = {role, lb_watched(strdup(path)), -1, -1, .found = true};

	if (!level.path || !lb_vector_push(&throttling->levels, level)) {
		free(level.path);
		return;
	}

	struct lb_cpu_level *added = &throttling->levels.items[throttling->levels.count - 1];

	if (!search->with_past)
		added->last = read_level(search->cgroups, added);
}

/* Without one, version 2 says "max" and version 1 says -1. */
static bool has_quota(const struct lb_cgroups *cgroups, int directory_fd)
{
	const char *name = lb_cgroups_on_v1(cgroups, "cpu") ? "cpu.cfs_quota_us" : "cpu.max";
	char line[64];

	return directory_fd >= 0 && lb_read_line(directory_fd, name, line, sizeof(line)) &&
	       isdigit((uint8_t)*line);
}

/* Each child adds a link. */
static bool has_all_tasks_in_one_child(int directory_fd)
{
	struct stat status;
	char first[16];

	return fstat(directory_fd, &status) == 0 && status.st_nlink == 3 &&
	       !(lb_read_line(directory_fd, "cgroup.procs", first, sizeof(first)) && *first);
}

static bool visit_only_child(int directory_fd, const char *path, void *context)
{
	struct search *search = context;
	char line[64];

	if (search->depth && has_quota(search->cgroups, directory_fd))
		add_level(search, BELOW, path);
	/* It is empty where the cgroup lacks the controller. */
	if (lb_read_line(directory_fd, "cpu.stat.local", line, sizeof(line)) && *line)
		lb_copy_text(search->local, sizeof(search->local), path);
	return search->depth++ < MAX_DEPTH && has_all_tasks_in_one_child(directory_fd);
}

static void search_above(struct search *search, const char *root)
{
	char path[PATH_MAX];

	lb_copy_text(path, sizeof(path), root);
	for (char *slash; (slash = strrchr(path, '/'));) {
		*slash = '\0';

		const char *parent = *path ? path : "/";
		LB_AUTOCLOSE int fd = lb_cgroups_open_directory(search->cgroups, "cpu", parent);

		if (has_quota(search->cgroups, fd))
			add_level(search, ABOVE, parent);
	}
}

void lb_cgroup_throttling_search(struct lb_cgroup_throttling *throttling,
				 const struct lb_cgroups *cgroups, const char *root, bool with_past)
{
	struct search search = {throttling, cgroups, with_past};
	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(cgroups, "cpu", root);

	if (fd < 0)
		return;
	lb_vector_for_each(level, &throttling->levels)
		level->found = false;
	lb_error_free(lb_cgroup_walk(fd, root, visit_only_child, &search));
	if (*search.local)
		add_level(&search, LOCAL, search.local);
	search_above(&search, root);
	for (size_t i = throttling->levels.count; i--;)
		if (!throttling->levels.items[i].found)
			remove_level(throttling, i);
}

static uint64_t rise_of(enum lb_cgroup_stat stat, const struct lb_cgroup_values *now,
			const struct lb_cgroup_values *last)
{
	return lb_sub_or_zero(now->of[stat], last->of[stat]);
}

/* Raises each of `most` to a share of its rise since `last`, which then takes the new values. */
static void take_largest(struct lb_cgroup_values *most, const struct lb_cgroup_values *now,
			 struct lb_cgroup_values *last, double share)
{
	for (size_t i = 0; i < LB_COUNT(counted); i++) {
		uint64_t rise = round(rise_of(counted[i], now, last) * share);

		most->of[counted[i]] = LB_MAX(most->of[counted[i]], rise);
		most->present |= now->present & 1u << counted[i];
	}
	for (int stat = 0; stat < LB_STAT_COUNT; stat++)
		if (now->present & 1u << stat)
			last->of[stat] = now->of[stat];
	last->present |= now->present;
}

static struct lb_cpu_level *find_local(const struct lb_cgroup_throttling *throttling)
{
	lb_vector_for_each(level, &throttling->levels)
		if (level->role == LOCAL)
			return level;
	return NULL;
}

bool lb_cgroup_throttling_suspects(const struct lb_cgroup_throttling *throttling,
				   const struct lb_cgroup_values *root)
{
	return !throttling->levels.count &&
	       rise_of(LB_STAT_CPU_PRESSURE_SOME, root, &throttling->root) >
		       rise_of(LB_STAT_CPU_THROTTLED, root, &throttling->root) + SUSPECT_WAIT;
}

void lb_cgroup_throttling_update(struct lb_cgroup_throttling *throttling,
				 const struct lb_cgroups *cgroups,
				 const struct lb_cgroup_values *root)
{
	uint64_t used = rise_of(LB_STAT_CPU_USAGE, root, &throttling->root);
	struct lb_cpu_level *local = find_local(throttling);
	struct lb_cgroup_values most = {0}, exact = {0};

	take_largest(&most, root, &throttling->root, 1);

	uint64_t own = most.of[LB_STAT_CPU_THROTTLED];

	if (local) {
		struct lb_cgroup_values now = read_level(cgroups, local);

		take_largest(&exact, &now, &local->last, 1);
	}
	lb_vector_for_each(level, &throttling->levels) {
		/* A pod's file is costly to read, and nearly every pod has a limit. */
		bool is_free = !used || (exact.present && !exact.of[LB_STAT_CPU_THROTTLED]);

		if (level->role == LOCAL || (level->role == ABOVE && is_free))
			continue;

		struct lb_cgroup_values now = read_level(cgroups, level);
		uint64_t all_used = rise_of(LB_STAT_CPU_USAGE, &now, &level->last);
		/* A shared limit's time is split by CPU use, so an idle neighbour gets none. */
		double share = all_used ? LB_MIN((double)used / all_used, 1) : 0;

		take_largest(&most, &now, &level->last, level->role == ABOVE ? share : 1);
	}
	/* The cgroup that had all the tasks may have got a sibling since the last search. */
	if (exact.present)
		most.of[LB_STAT_CPU_THROTTLED] = LB_MAX(exact.of[LB_STAT_CPU_THROTTLED], own);
	throttling->totals.present |= most.present;
	for (size_t i = 0; i < LB_COUNT(counted); i++)
		throttling->totals.of[counted[i]] += most.of[counted[i]];
}

void lb_cgroup_throttling_apply(const struct lb_cgroup_throttling *throttling,
				struct lb_cgroup_values *values)
{
	for (size_t i = 0; i < LB_COUNT(counted); i++)
		values->of[counted[i]] = throttling->totals.of[counted[i]];
}

void lb_cgroup_throttling_close_files(struct lb_cgroup_throttling *throttling)
{
	lb_vector_for_each(level, &throttling->levels)
		close_level(level);
}

void lb_cgroup_throttling_release(struct lb_cgroup_throttling *throttling)
{
	while (throttling->levels.count)
		remove_level(throttling, 0);
	lb_vector_release(&throttling->levels);
}
