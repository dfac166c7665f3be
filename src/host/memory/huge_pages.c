#include "host/memory/huge_pages.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io/file.h"
#include "model/region.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define POOL_PREFIX "/sys/kernel/mm/hugepages/hugepages-"

static uint64_t number_at(int directory, const char *path)
{
	int64_t number;

	return lb_read_number(directory, path, &number) && number > 0 ? number : 0;
}

uint64_t lb_thp_size(void)
{
	return number_at(AT_FDCWD, THP "hpage_pmd_size");
}

/* The word in brackets of "always [madvise] never", or NULL. */
static const char *read_choice(const char *path, char *line, size_t size)
{
	char *choice = lb_read_line(AT_FDCWD, path, line, size) ? strchr(line, '[') : NULL;

	if (!choice)
		return NULL;
	choice[strcspn(choice, "]")] = '\0';
	return choice + 1;
}

/* From Linux 6.8 on each size has a setting of its own, which may override the general one. */
static struct lb_error *describe_mode(struct lb_meta *meta, const char *key, const char *setting)
{
	char path[128], line[128];

	snprintf(path, sizeof(path), THP "hugepages-%" PRIu64 "kB/%s", lb_thp_size() / LB_KIB,
		 setting);

	const char *mode = read_choice(path, line, sizeof(line));

	if (!mode || strcmp(mode, "inherit") == 0) {
		snprintf(path, sizeof(path), THP "%s", setting);
		mode = read_choice(path, line, sizeof(line));
	}
	return mode ? lb_meta_set(meta, key, "%s", mode) : NULL;
}

static struct lb_error *describe_pools(struct lb_meta *meta)
{
	LB_CLEANUP(globfree) glob_t pools = {0};
	uint64_t total = 0, available = 0;

	if (glob(POOL_PREFIX "*kB", 0, NULL, &pools) != 0)
		return NULL;
	for (size_t i = 0; i < pools.gl_pathc; i++) {
		LB_AUTOCLOSE int pool = lb_open(pools.gl_pathv[i], O_PATH | O_DIRECTORY);
		uint64_t size =
			strtoull(pools.gl_pathv[i] + strlen(POOL_PREFIX), NULL, 10) * LB_KIB;

		total += size * number_at(pool, "nr_hugepages");
		available += size * lb_sub_or_zero(number_at(pool, "free_hugepages"),
						   number_at(pool, "resv_hugepages"));
	}
	LB_TRY(lb_meta_set(meta, LB_PROPERTY_POOL_TOTAL, "%" PRIu64, total));
	return lb_meta_set(meta, LB_PROPERTY_POOL_FREE, "%" PRIu64, available);
}

struct lb_error *lb_describe_huge_pages(struct lb_meta *meta)
{
	uint64_t size = lb_thp_size();

	LB_TRY(describe_mode(meta, LB_PROPERTY_THP, "enabled"));
	LB_TRY(describe_mode(meta, LB_PROPERTY_THP_SHARED, "shmem_enabled"));
	if (size)
		LB_TRY(lb_meta_set(meta, LB_PROPERTY_THP_SIZE, "%" PRIu64, size));
	return describe_pools(meta);
}
