#include "store/archive/listing.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/units.h"

#define LACKS_ONGOING "_no-ongoing"

static struct lb_short_text format_time(uint64_t wall)
{
	time_t seconds = wall / LB_SECOND;
	struct lb_short_text stamp;
	struct tm utc;
	size_t length =
		strftime(stamp.text, sizeof(stamp.text), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));

	snprintf(stamp.text + length, sizeof(stamp.text) - length, ".%03uZ",
		 (unsigned)(wall % LB_SECOND / LB_MILLISECOND));
	return stamp;
}

static uint64_t parse_time(const char *stamp)
{
	struct tm utc = {0};
	const char *rest = strptime(stamp, "%Y%m%dT%H%M%S.", &utc);

	return rest ? timegm(&utc) * LB_SECOND + strtoull(rest, NULL, 10) * LB_MILLISECOND : 0;
}

struct lb_archive_name lb_archive_name(const struct lb_archive_file *file)
{
	struct lb_archive_name name;

	snprintf(name.text, sizeof(name.text),
		 "%08" PRIu64 "-%08" PRIu64 "_%.20s-%.20s_%" PRIu64 "ms_%08" PRIx32 "_%s%u%s.lbk",
		 file->first, file->last, format_time(file->wall.since).text,
		 format_time(file->wall.until).text, file->length / LB_MILLISECOND, file->recorder,
		 file->is_thinned ? "thinned" : "whole", file->writes,
		 file->lacks_ongoing ? LACKS_ONGOING : "");
	return name;
}

bool lb_archive_parse_name(const char *name, struct lb_archive_file *file)
{
	char first[19], last[19], since[21], until[21], length[14], recorder[9], detail[8],
		writes[2];

	if (sscanf(name, "%18[0-9]-%18[0-9]_%20[^-]-%20[^_]_%13[0-9]ms_%8[0-9a-f]_%7[a-z]%1[1-9]",
		   first, last, since, until, length, recorder, detail, writes) != 8)
		return false;
	*file = (struct lb_archive_file){
		.first = strtoull(first, NULL, 10),
		.last = strtoull(last, NULL, 10),
		.recorder = strtoul(recorder, NULL, 16),
		.writes = writes[0] - '0',
		.is_thinned = strcmp(detail, "thinned") == 0,
		.lacks_ongoing = strstr(name, LACKS_ONGOING),
		.wall = {parse_time(since), parse_time(until)},
		.length = strtoull(length, NULL, 10) * LB_MILLISECOND,
	};
	return file->first && file->first <= file->last &&
	       strcmp(lb_archive_name(file).text, name) == 0;
}

/* A file comes before those that it replaces. */
static int compare_files(const void *left, const void *right)
{
	const struct lb_archive_file *a = left, *b = right;
	int order = LB_COMPARE(a->first, b->first) ?: LB_COMPARE(a->recorder, b->recorder);

	return order ?: LB_COMPARE(b->last, a->last) ?: LB_COMPARE(b->writes, a->writes);
}

static void mark_replaced(lb_archive_files *files)
{
	const struct lb_archive_file *counted = NULL;

	lb_vector_sort(files, compare_files);
	lb_vector_for_each(file, files) {
		file->is_replaced = counted && counted->recorder == file->recorder &&
				    file->last <= counted->last && file->writes < counted->writes;
		if (!file->is_replaced)
			counted = file;
	}
}

static struct lb_error *unlistable(void)
{
	return lb_error_os(errno, "cannot list the archive");
}

static struct lb_error *read_names(int directory_fd, uint64_t newest, lb_archive_files *files)
{
	LB_AUTOCLOSE int fd = lb_open_at(directory_fd, ".", O_RDONLY | O_DIRECTORY);
	LB_CLEANUP(lb_closedir) DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return unlistable();
	lb_steal_fd(&fd);
	for (struct dirent *entry; errno = 0, (entry = readdir(listing));) {
		struct lb_archive_file file;
		struct stat status;

		if (!lb_archive_parse_name(entry->d_name, &file) || file.last > newest)
			continue;
		if (fstatat(directory_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
			if (errno == ENOENT)
				continue;
			return unlistable();
		}
		file.size = (status.st_size + LB_ARCHIVE_BLOCK_SIZE - 1) / LB_ARCHIVE_BLOCK_SIZE *
			    LB_ARCHIVE_BLOCK_SIZE;
		if (S_ISREG(status.st_mode) && !lb_vector_push(files, file))
			return lb_error_no_memory();
	}
	if (errno)
		return unlistable();
	mark_replaced(files);
	return NULL;
}

struct lb_error *lb_archive_list_all(int directory_fd, lb_archive_files *files)
{
	return read_names(directory_fd, UINT64_MAX, files);
}

struct lb_error *lb_archive_list(int directory_fd, struct lb_range wall, uint64_t newest,
				 lb_archive_files *files)
{
	wall = lb_range_widen(wall, LB_ARCHIVE_LATENESS, LB_ARCHIVE_LATENESS);
	LB_TRY(read_names(directory_fd, newest, files));
	lb_vector_remove_if(file, files, file->is_replaced || !lb_ranges_overlap(file->wall, wall));
	return NULL;
}

/* An attempt at sealing that failed leaves a number unused, and no time uncovered. */
bool lb_archive_follows(const struct lb_archive_file *earlier, const struct lb_archive_file *later)
{
	return earlier->recorder == later->recorder && earlier->last < later->first &&
	       (earlier->last + 1 == later->first || earlier->wall.until == later->wall.since);
}

void lb_archive_hold(int directory_fd)
{
	TEMP_FAILURE_RETRY(flock(directory_fd, LOCK_SH));
}
