#include "ship/upload/outbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"

#define STAMP_LENGTH (sizeof("20260131T235959.123Z") - 1)
#define NAME_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T??????.???Z-*.lbk"
#define NOT_FIT_FOR_A_URL "*[!-._0-9A-Za-z]*"

struct hidden_name {
	char text[1 + sizeof(((struct lb_outbox_entry *)0)->name)];
};

static struct hidden_name hidden(const struct lb_outbox_entry *entry)
{
	struct hidden_name name = {"."};

	lb_copy_text(name.text + 1, sizeof(name.text) - 1, entry->name);
	return name;
}

static int open_directory(const char *queue)
{
	return open(queue, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A snapshot's own name has the local time, which says little among many hosts. */
static void name_entry(struct lb_outbox_entry *entry, const char *snapshot_name)
{
	struct timespec now = lb_timespec(lb_read_clock(CLOCK_REALTIME));
	struct tm utc;
	size_t length = strftime(entry->name, sizeof(entry->name), "%Y%m%dT%H%M%S",
				 gmtime_r(&now.tv_sec, &utc));

	snprintf(entry->name + length, sizeof(entry->name) - length, ".%03ldZ%s",
		 now.tv_nsec / 1000000, strchrnul(strchrnul(snapshot_name, '.'), '-'));
}

struct lb_error *lb_outbox_expect(const char *queue, const char *snapshot,
				  struct lb_outbox_entry *entry)
{
	char target[256];

	mkdir(queue, 0700);
	name_entry(entry, lb_base_name(snapshot));
	snprintf(target, sizeof(target), "../snapshots/%s", lb_base_name(snapshot));

	LB_AUTOCLOSE int fd = open_directory(queue);

	if (fd < 0 || symlinkat(target, fd, hidden(entry).text) < 0)
		return lb_error_os(errno, "cannot write to %s", queue);
	fsync(fd);
	return NULL;
}

struct lb_error *lb_outbox_settle(const char *queue, const struct lb_outbox_entry *entry)
{
	LB_AUTOCLOSE int fd = open_directory(queue);
	struct hidden_name name = hidden(entry);
	struct stat status;

	if (fd >= 0 && fstatat(fd, name.text, &status, 0) < 0 && errno == ENOENT &&
	    unlinkat(fd, name.text, 0) == 0)
		return NULL;
	if (fd < 0 || renameat(fd, name.text, fd, entry->name) < 0)
		return lb_error_os(errno, "cannot write to %s", queue);
	return NULL;
}

static bool add_entry(int fd, const char *file, const char *name, lb_outbox_entries *entries)
{
	struct lb_outbox_entry entry = {0};
	struct stat status;

	if (strlen(name) >= sizeof(entry.name) || fnmatch(NAME_PATTERN, name, 0) != 0 ||
	    fnmatch(NOT_FIT_FOR_A_URL, name, 0) == 0)
		return true;
	lb_copy_text(entry.name, sizeof(entry.name), name);
	if (fstatat(fd, file, &status, 0) == 0) {
		entry.size = status.st_size;
		entry.written = lb_nanoseconds(status.st_mtim);
	} else {
		entry.gone = errno == ENOENT;
	}
	return lb_vector_push(entries, entry);
}

static struct lb_error *list(const char *queue, const char *prefix, lb_outbox_entries *entries)
{
	LB_CLEANUP(lb_closedir) DIR *directory = opendir(queue);
	bool added = true;

	if (!directory && errno != ENOENT)
		return lb_error_os(errno, "cannot read %s", queue);
	entries->count = 0;
	for (struct dirent *file; directory && added && (file = readdir(directory));)
		if (lb_starts_with(file->d_name, prefix))
			added = add_entry(dirfd(directory), file->d_name,
					  file->d_name + strlen(prefix), entries);
	return added ? NULL : lb_error_no_memory();
}

struct lb_error *lb_outbox_recover(const char *queue)
{
	LB_CLEANUP(lb_vector_release) lb_outbox_entries expected = {0};

	LB_TRY(list(queue, ".", &expected));
	lb_vector_for_each(entry, &expected)
		LB_TRY(lb_outbox_settle(queue, entry));
	return NULL;
}

static int by_name(const void *left, const void *right)
{
	const struct lb_outbox_entry *a = left, *b = right;

	return strcmp(a->name, b->name);
}

struct lb_error *lb_outbox_list(const char *queue, lb_outbox_entries *entries)
{
	struct lb_error *error = list(queue, "", entries);

	lb_vector_sort(entries, by_name);
	return error;
}

int lb_outbox_open(const char *queue, const struct lb_outbox_entry *entry)
{
	LB_AUTOCLOSE int fd = open_directory(queue);

	return fd < 0 ? -1 : openat(fd, entry->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct lb_error *lb_outbox_remove(const char *queue, const struct lb_outbox_entry *entry)
{
	LB_AUTOCLOSE int fd = open_directory(queue);

	if ((fd < 0 || unlinkat(fd, entry->name, 0) < 0) && errno != ENOENT)
		return lb_error_os(errno, "cannot remove %s/%s", queue, entry->name);
	return NULL;
}

bool lb_outbox_entry_is_of(const struct lb_outbox_entry *entry, const char *kind)
{
	return lb_starts_with(entry->name + STAMP_LENGTH + 1, kind);
}
