#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/memory/regions.h"
#include "host/proc.h"

#define STATUS_LIMIT LB_MIB
/* The kernel stops, and drops the lock, at the first mapping that fills the reader's buffer. */
#define READ_SIZE 512

struct entry {
	struct lb_region region;
	uint64_t resident;
	uint64_t kernel_page_size;
	bool eligible;
	char mapping[PATH_MAX];
};

static uint64_t status_bytes(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 10) * LB_KIB : 0;
}

bool lb_read_footprint(pid_t pid, struct lb_footprint *footprint)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer contents = {0};

	if (!lb_read_file(AT_FDCWD, lb_proc_path(pid, "status").text, STATUS_LIMIT, &contents))
		return false;

	const char *status = lb_buffer_text(&contents);

	*footprint = (struct lb_footprint){
		.pid = pid,
		.anonymous = status_bytes(status, "\nRssAnon:"),
		.shared = status_bytes(status, "\nRssShmem:"),
		.hugetlb = status_bytes(status, "\nHugetlbPages:"),
		.files = status_bytes(status, "\nRssFile:"),
		.page_tables = status_bytes(status, "\nVmPTE:"),
		.refuses_thp = strstr(status, "\nTHP_enabled:\t0"),
	};
	footprint->memory = footprint->anonymous + footprint->shared + footprint->hugetlb;
	return footprint->page_tables;
}

static void begin_entry(struct entry *entry, char *line)
{
	struct lb_mmap_record mapping;

	entry->region = (struct lb_region){0};
	if (!lb_proc_parse_mapping(line, &mapping))
		return;
	lb_copy_text(entry->mapping, sizeof(entry->mapping), mapping.path);
	entry->region = (struct lb_region){
		.start = mapping.start,
		.size = mapping.length,
		.backing = lb_backing_by_name(entry->mapping, mapping.flags & MAP_SHARED),
		.basis = LB_BASIS_SMAPS,
	};
	entry->eligible = false;
}

static void add_figure(struct entry *entry, char *line)
{
	const char *key = strsep(&line, ":");
	uint64_t number = line ? strtoull(line, NULL, 10) : 0;

	if (strcmp(key, "Rss") == 0)
		entry->resident = number * LB_KIB;
	else if (strcmp(key, "KernelPageSize") == 0)
		entry->kernel_page_size = number * LB_KIB;
	else if (strcmp(key, "THPeligible") == 0)
		entry->eligible = number;
	else if (strcmp(key, "AnonHugePages") == 0 || lb_ends_with(key, "PmdMapped") ||
		 lb_ends_with(key, "_Hugetlb"))
		entry->region.huge_bytes += number * LB_KIB;
}

static enum lb_thp_state thp_state(const struct entry *entry, const char *flags, bool refuses_thp)
{
	if (entry->eligible)
		return LB_THP_ELIGIBLE;
	if (refuses_thp)
		return LB_THP_PROCESS_REFUSED;
	if (strstr(flags, " nh"))
		return LB_THP_REFUSED;
	return strstr(flags, " hg") ? LB_THP_ADVISED_IN_VAIN : LB_THP_INELIGIBLE;
}

static void finish_entry(struct lb_region_reader *reader, struct entry *entry, const char *flags,
			 bool refuses_thp)
{
	struct lb_region *region = &entry->region;

	region->thp = thp_state(entry, flags, refuses_thp);
	if (strstr(flags, " ht")) {
		region->backing = LB_BACKING_HUGETLB;
		region->huge_page_size = entry->kernel_page_size;
		region->small_bytes = entry->resident; /* which leaves hugetlb pages out */
	} else {
		region->huge_page_size = reader->thp_size;
		region->small_bytes = lb_sub_or_zero(entry->resident, region->huge_bytes);
	}
	reader->found(reader, region, entry->mapping);
}

static bool read_entries(struct lb_region_reader *reader, FILE *smaps, bool refuses_thp)
{
	LB_AUTOFREE char *line = NULL;
	struct entry entry = {0};
	size_t capacity = 0;

	while (getline(&line, &capacity, smaps) > 0) {
		if (!isupper((unsigned char)line[0])) {
			errno = ETIME;
			if (lb_now() > reader->deadline)
				return false;
			begin_entry(&entry, line);
		} else if (entry.region.size < LB_LARGE_MAPPING) {
			continue;
		} else if (lb_starts_with(line, "VmFlags:")) {
			finish_entry(reader, &entry, line, refuses_thp);
		} else {
			add_figure(&entry, line);
		}
	}
	return !ferror(smaps);
}

bool lb_count_regions(struct lb_region_reader *reader, const struct lb_footprint *process)
{
	FILE *smaps = lb_watched(fopen(lb_proc_path(process->pid, "smaps").text, "re"));
	char buffer[READ_SIZE];

	if (!smaps)
		return false;
	setvbuf(smaps, buffer, _IOFBF, sizeof(buffer));

	bool whole = read_entries(reader, smaps, process->refuses_thp);
	int cause = errno;

	fclose(smaps);
	errno = cause;
	return whole;
}
