#include "base/io/atomic_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"

#define STAGING_PREFIX ".lookback-"

static int open_directory_of(const char *path, int flags)
{
	LB_AUTOFREE char *directory = strndup(path, lb_base_name(path) - path);

	return directory ? open(*directory ? directory : ".", flags | O_CLOEXEC, 0600) : -1;
}

static bool open_staging(struct lb_atomic_file *file)
{
	int directory_length = lb_base_name(file->path) - file->path;

	file->staging_path = lb_aprintf("%.*s" STAGING_PREFIX "%d-%" PRIx64, directory_length,
					file->path, gettid(), lb_now());
	if (!file->staging_path)
		return false;
	/* A file without a name leaves nothing behind if we are killed. */
	file->fd = open_directory_of(file->path, O_TMPFILE | O_RDWR);
	if (file->fd < 0) {
		file->fd = open(file->staging_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		file->staged = file->fd >= 0;
	}
	return file->fd >= 0;
}

static bool open_output(struct lb_atomic_file *file, const char *path)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (!exists && (errno != ENOENT || !*lb_base_name(path)))
		return false;

	bool direct = exists && !S_ISREG(status.st_mode);

	file->path = exists && !direct ? realpath(path, NULL) : strdup(path);
	if (!file->path)
		return false;
	if (!direct)
		return open_staging(file);
	file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return file->fd >= 0;
}

struct lb_error *lb_atomic_file_open(const char *path, struct lb_atomic_file **opened)
{
	LB_OWNED(lb_atomic_file) file = calloc(1, sizeof(*file));

	if (!file)
		return lb_error_no_memory();
	file->fd = -1;
	if (!open_output(file, path))
		return lb_error_os(errno, "cannot write %s", path);
	*opened = LB_STEAL(file);
	return NULL;
}

static bool stage(struct lb_atomic_file *file)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
	file->staged = file->staged ||
		       linkat(AT_FDCWD, link, AT_FDCWD, file->staging_path, AT_SYMLINK_FOLLOW) == 0;
	return file->staged;
}

struct lb_error *lb_atomic_file_commit(struct lb_atomic_file *file)
{
	if (!file->staging_path)
		return NULL;
	if (fsync(file->fd) < 0 || !stage(file) || rename(file->staging_path, file->path) < 0)
		return lb_error_os(errno, "cannot write %s", file->path);
	file->staged = false;
	/* It is in place either way. Its inode was synced with no link, for fsck to remove. */
	fsync(file->fd);
	lb_sync_name(file->path);
	return NULL;
}

void lb_remove_staged_files(const char *directory)
{
	LB_CLEANUP(lb_closedir) DIR *listing = opendir(directory);

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		int length = 0;

		sscanf(entry->d_name, STAGING_PREFIX "%*[0-9]-%*[0-9a-f]%n", &length);
		if (length && !entry->d_name[length])
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
}

void lb_sync_name(const char *path)
{
	LB_AUTOCLOSE int directory_fd = open_directory_of(path, O_RDONLY | O_DIRECTORY);

	if (directory_fd >= 0)
		fsync(directory_fd);
}

void lb_atomic_file_free(struct lb_atomic_file *file)
{
	if (!file)
		return;
	if (file->staged)
		unlink(file->staging_path);
	lb_close(&file->fd);
	free(file->staging_path);
	free(file->path);
	free(file);
}
