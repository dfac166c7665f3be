#include "recorder/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "base/text.h"
#include "control/place.h"
#include "ship/upload/outbox.h"

#define HISTORY LB_HISTORY_FILE
#define UNREADABLE "history.unreadable"
#define SNAPSHOTS "snapshots"
#define PRIVATE 0700
/* A recorder that was just killed holds its lock until the kernel has freed its rings. */
#define LOCK_TIMEOUT LB_SECOND

static struct lb_error *set_paths(struct lb_directory *directory, const char *path)
{
	*directory = (struct lb_directory){.path = lb_recorder_directory(path), .fd = -1};
	if (!directory->path)
		return lb_error_no_memory();
	directory->snapshot_prefix = lb_aprintf("%s/" SNAPSHOTS "/", directory->path);
	directory->archive_path = lb_aprintf("%s/" LB_ARCHIVE_DIRECTORY, directory->path);
	return directory->snapshot_prefix && directory->archive_path ? NULL : lb_error_no_memory();
}

struct lb_error *lb_directory_open(struct lb_directory *directory, const char *path)
{
	LB_TRY(set_paths(directory, path));
	return lb_open_recorder_directory(directory->path, &directory->fd);
}

static bool make_directory(const char *path, mode_t mode)
{
	if (mkdir(path, mode) < 0)
		return errno == EEXIST;
	lb_sync_name(path);
	return true;
}

static void make_with_parents(char *path)
{
	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		make_directory(path, slash[1] ? 0755 : PRIVATE);
		*slash = '/';
	}
}

static bool holds_only_ours(const struct lb_directory *directory)
{
	static const char *const ours[] = {".",
					   "..",
					   HISTORY,
					   UNREADABLE,
					   SNAPSHOTS,
					   "control",
					   LB_OUTBOX_DIRECTORY,
					   LB_ARCHIVE_DIRECTORY,
					   "lost+found"};
	LB_CLEANUP(lb_closedir) DIR *listing = opendir(directory->path);
	bool known = listing;

	for (struct dirent *entry; known && (entry = readdir(listing));) {
		known = false;
		for (size_t i = 0; i < LB_COUNT(ours); i++)
			known |= strcmp(entry->d_name, ours[i]) == 0;
	}
	return known;
}

static struct lb_error *make_private(const struct lb_directory *directory)
{
	struct stat status;

	if (fstat(directory->fd, &status) < 0)
		return lb_error_os(errno, "cannot use %s", directory->path);
	if (status.st_uid != geteuid())
		return lb_error_hint(lb_error_new("%s belongs to another user", directory->path),
				     "give --dir a new directory");
	/* Closing a directory such as /tmp to others would break the host. */
	if ((status.st_mode & ACCESSPERMS & ~PRIVATE) && !holds_only_ours(directory))
		return lb_error_hint(lb_error_new("%s is open to other users and holds other files",
						  directory->path),
				     "give --dir a new directory, or chmod 700 this one");
	if (fchmod(directory->fd, PRIVATE) < 0)
		return lb_error_os(errno, "cannot make %s private", directory->path);
	return NULL;
}

static struct lb_error *make_snapshots_directory(const struct lb_directory *directory)
{
	if (mkdirat(directory->fd, SNAPSHOTS, PRIVATE) < 0 && errno != EEXIST && errno != ENOSPC)
		return lb_error_os(errno, "cannot make %s", directory->snapshot_prefix);
	/* The last recorder's history is about to be saved there, and removed. */
	fsync(directory->fd);
	return NULL;
}

struct lb_error *lb_directory_claim(struct lb_directory *directory, const char *path)
{
	LB_TRY(set_paths(directory, path));
	make_with_parents(directory->path);
	if (!make_directory(directory->path, PRIVATE))
		return lb_error_os(errno, "cannot make %s", directory->path);
	directory->fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory->fd < 0)
		return lb_error_os(errno, "cannot use %s", directory->path);
	LB_TRY(lb_error_hint(lb_directory_lock(directory), "stop it, or give another --dir"));
	LB_TRY(make_private(directory));
	return make_snapshots_directory(directory);
}

struct lb_error *lb_directory_lock(const struct lb_directory *directory)
{
	uint64_t deadline = lb_now() + LOCK_TIMEOUT;

	while (flock(directory->fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return lb_error_os(errno, "cannot lock %s", directory->path);
		if (lb_now() > deadline)
			return lb_error_new("a recorder is already running in %s", directory->path);
		usleep(20000);
	}
	return NULL;
}

int lb_directory_open_history(const struct lb_directory *directory)
{
	return openat(directory->fd, HISTORY, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

struct lb_error *lb_directory_recover(const struct lb_directory *directory,
				      struct lb_excerpt **excerpt)
{
	LB_AUTOCLOSE int fd = lb_directory_open_history(directory);

	if (fd < 0)
		return lb_error_os(errno, "cannot read %s/" HISTORY, directory->path);
	return lb_error_prefix(lb_history_recover(fd, excerpt), "%s/" HISTORY, directory->path);
}

struct lb_error *lb_directory_set_history_aside(const struct lb_directory *directory)
{
	if (renameat(directory->fd, HISTORY, directory->fd, UNREADABLE) < 0)
		return lb_error_os(errno, "cannot rename %s/" HISTORY, directory->path);
	return NULL;
}

void lb_directory_remove_history(const struct lb_directory *directory)
{
	unlinkat(directory->fd, HISTORY, 0);
}

struct lb_error *lb_directory_new_history(const struct lb_directory *directory, int *fd)
{
	lb_directory_remove_history(directory);
	*fd = openat(directory->fd, HISTORY, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (*fd < 0)
		return lb_error_os(errno, "cannot make %s/" HISTORY, directory->path);
	/* Syncing a file need not sync its name. */
	fsync(directory->fd);
	return NULL;
}

void lb_directory_release(struct lb_directory *directory)
{
	if (directory->path)
		lb_close(&directory->fd);
	free(LB_STEAL(directory->path));
	free(LB_STEAL(directory->snapshot_prefix));
	free(LB_STEAL(directory->archive_path));
}
