#include "ship/upload/outbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "base/text.h"

#define STAMP_LENGTH (sizeof("20260131T235959.123Z") - 1)
#define NAME_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T??????.???Z-*"
#define TABLE_LINK "../" LB_TABLES_DIRECTORY "/"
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
static void name_entry(struct lb_outbox_entry *entry, struct timespec now, const char *rest)
{
	struct tm utc;
	size_t length = strftime(entry->name, sizeof(entry->name), "%Y%m%dT%H%M%S",
				 gmtime_r(&now.tv_sec, &utc));

	snprintf(entry->name + length, sizeof(entry->name) - length, ".%03ldZ%s",
		 now.tv_nsec / 1000000, rest);
}

struct lb_error *lb_outbox_expect(const char *queue, const char *snapshot,
				  struct lb_outbox_entry *entry)
{
	char target[256];

	mkdir(queue, 0700);
	name_entry(entry, lb_timespec(lb_read_clock(CLOCK_REALTIME)),
		   strchrnul(strchrnul(lb_base_name(snapshot), '.'), '-'));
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

struct lb_error *lb_outbox_add_table(const char *queue, const struct lb_table_file *file)
{
	LB_AUTOFREE char *target = lb_aprintf(TABLE_LINK "%s", file->key);
	struct lb_outbox_entry entry;
	struct stat status;
	char rest[40];

	if (!target)
		return lb_error_no_memory();
	if (stat(file->path, &status) < 0)
		return lb_error_os(errno, "cannot read %s", file->path);
	snprintf(rest, sizeof(rest), "-table.%016" PRIx64 LB_TABLE_SUFFIX,
		 lb_stable_hash(file->key, strlen(file->key)));
	name_entry(&entry, status.st_mtim, rest);
	mkdir(queue, 0700);

	LB_AUTOCLOSE int fd = open_directory(queue);

	if (fd < 0 || (symlinkat(target, fd, entry.name) < 0 && errno != EEXIST))
		return lb_error_os(errno, "cannot write to %s", queue);
	return NULL;
}

struct lb_error *lb_outbox_table_key(const char *queue, const struct lb_outbox_entry *entry,
				     struct lb_table_key *key)
{
	LB_AUTOCLOSE int fd = open_directory(queue);
	char target[sizeof(key->text)] = "";

	if (fd < 0 || readlinkat(fd, entry->name, target, sizeof(target) - 1) < 0)
		return lb_error_os(errno, "cannot read %s/%s", queue, entry->name);
	if (fnmatch(TABLE_LINK "*/date=*/*" LB_TABLE_SUFFIX, target, FNM_PATHNAME | FNM_PERIOD) !=
	    0)
		return lb_error_new("%s/%s leads to no table", queue, entry->name);
	lb_copy_text(key->text, sizeof(key->text), target + strlen(TABLE_LINK));
	return NULL;
}

static bool add_entry(int fd, const char *file, const char *name, lb_outbox_entries *entries)
{
	struct lb_outbox_entry entry = {0};
	struct stat status;

	if (strlen(name) >= sizeof(entry.name) || fnmatch(NAME_PATTERN, name, 0) != 0 ||
	    fnmatch(NOT_FIT_FOR_A_URL, name, 0) == 0 ||
	    !(lb_ends_with(name, ".lbk") || lb_ends_with(name, LB_TABLE_SUFFIX)))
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
	struct lb_table_key key = {""};

	if (lb_outbox_entry_is_table(entry) && !entry->gone)
		LB_TRY(lb_outbox_table_key(queue, entry, &key));
	if ((fd < 0 || unlinkat(fd, entry->name, 0) < 0) && errno != ENOENT)
		return lb_error_os(errno, "cannot remove %s/%s", queue, entry->name);
	if (!*key.text)
		return NULL;

	/* A kill just here has it sent again, to the same key. */
	LB_AUTOFREE char *tables = lb_aprintf("%s/../" LB_TABLES_DIRECTORY, queue);

	return tables ? lb_retire_table_file(tables, key.text) : lb_error_no_memory();
}

bool lb_outbox_entry_is_of(const struct lb_outbox_entry *entry, const char *kind)
{
	return lb_starts_with(entry->name + STAMP_LENGTH + 1, kind);
}

bool lb_outbox_entry_is_table(const struct lb_outbox_entry *entry)
{
	return lb_ends_with(entry->name, LB_TABLE_SUFFIX);
}
