/* The part of file_list.h that is about archives, and the history that goes on from one. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/io/file.h"
#include "base/text.h"
#include "control/client.h"
#include "control/place.h"
#include "read/files/file_list.h"
#include "store/history/history.h"

static struct lb_error *keep_open(struct lb_file_list *files, int fd)
{
	if (lb_vector_push(&files->fds, fd))
		return NULL;
	close(fd);
	return lb_error_no_memory();
}

static struct lb_error *add(struct lb_file_list *files, const char *directory, const char *name,
			    const struct lb_archive_file *stretch)
{
	struct lb_listed_file file = {
		lb_aprintf("%s%s%s", directory, lb_ends_with(directory, "/") ? "" : "/", name),
		LB_LISTED_BY_NAME, true, *stretch};

	if (file.path && lb_vector_push(&files->all, file))
		return NULL;
	free(file.path);
	return lb_error_no_memory();
}

/* *fd is the list's, or -1 where there is no such directory. */
static struct lb_error *hold(const char *path, struct lb_file_list *files, int *fd)
{
	*fd = lb_open(path, O_RDONLY | O_DIRECTORY);
	if (*fd < 0)
		return errno == ENOENT ? NULL : lb_error_os(errno, "cannot read %s", path);
	lb_archive_hold(*fd);
	return keep_open(files, *fd);
}

static struct lb_error *list(const char *path, int fd, uint64_t newest, lb_archive_files *sealed)
{
	sealed->count = 0;
	return fd < 0 ? NULL
		      : lb_error_prefix(lb_archive_list(fd, LB_ALL_TIME, newest, sealed), "%s",
					path);
}

static struct lb_error *add_all(struct lb_file_list *files, const char *path,
				const lb_archive_files *sealed)
{
	lb_vector_for_each(stretch, sealed)
		LB_TRY(add(files, path, lb_archive_name(stretch).text, stretch));
	return NULL;
}

struct lb_error *lb_list_archive(const char *path, struct lb_file_list *files)
{
	LB_CLEANUP(lb_vector_release) lb_archive_files sealed = {0};
	int fd;

	LB_TRY(hold(path, files, &fd));
	LB_TRY(list(path, fd, UINT64_MAX, &sealed));
	return add_all(files, path, &sealed);
}

/* By the wall clock. An event's time says nothing until the files are open. */
static struct lb_error *find_wanted(const struct lb_input_request *request,
				    const struct lb_reach *reach, struct lb_range *wanted)
{
	struct lb_moment since = request->since, until = request->until;

	LB_TRY(lb_reach_pin_both(reach, &since, &until));
	*wanted = lb_range_widen(
		(struct lb_range){since.kind == LB_MOMENT_WALL ? since.nanoseconds : 0,
				  until.kind == LB_MOMENT_WALL ? until.nanoseconds : UINT64_MAX},
		request->before, request->after);
	if (wanted->since > wanted->until)
		*wanted = LB_ALL_TIME; /* the selection refuses that, in its own words */
	return NULL;
}

/* The nearest file on either side of a time that none covers tells how long the gap is. */
static void drop_other_times(struct lb_file_list *files, struct lb_range wanted)
{
	uint64_t start_before = 0, end_after = UINT64_MAX;
	struct lb_range late = lb_range_widen(wanted, LB_ARCHIVE_LATENESS, LB_ARCHIVE_LATENESS);
	size_t count = files->all.count;

	lb_vector_for_each(file, &files->all) {
		struct lb_range wall = file->stretch.wall;

		if (wall.since <= wanted.since)
			start_before = LB_MAX(start_before, wall.since);
		if (wall.until >= wanted.until)
			end_after = LB_MIN(end_after, wall.until);
	}
	lb_vector_for_each(file, &files->all) {
		struct lb_range wall = file->stretch.wall;

		if (!lb_ranges_overlap(wall, late) && wall.since != start_before &&
		    wall.until != end_after)
			free(LB_STEAL(file->path));
	}
	lb_vector_remove_if(file, &files->all, !file->path);
	files->reach.is_partly_open |= files->all.count < count;
}

struct lb_error *lb_keep_wanted_files(const struct lb_input_request *request,
				      struct lb_file_list *files)
{
	struct lb_range wanted;

	lb_vector_for_each(file, &files->all)
		if (!file->in_archive)
			return NULL;
	lb_vector_for_each(file, &files->all)
		files->reach.wall = lb_range_join(files->reach.wall, file->stretch.wall);
	if (!files->all.count)
		return NULL;
	LB_TRY(find_wanted(request, &files->reach, &wanted));
	drop_other_times(files, wanted);
	return NULL;
}

struct own_record {
	struct lb_file_list *files;
	struct lb_notes *notes;
	int directory_fd;
	bool skips_ongoing;
	char *archive_path;
	int archive_fd;
	lb_archive_files sealed;
	struct lb_archive_file unsealed;
};

static void release(struct own_record *own)
{
	lb_close(&own->directory_fd);
	free(own->archive_path);
	lb_vector_release(&own->sealed);
}

static uint64_t sealed_until(const struct own_record *own)
{
	return own->sealed.count ? own->sealed.items[own->sealed.count - 1].wall.until : 0;
}

/* `last` is 0 for all that is not sealed. */
static struct lb_error *ask_recorder(struct own_record *own, uint64_t last, int *fd)
{
	json_auto_t *request = json_pack("{sssbsbsI}", "command", "snap", "unsealed", true,
					 "ongoing", !own->skips_ongoing, "last", (json_int_t)last);
	json_auto_t *reply = NULL;

	LB_TRY(lb_control_ask(own->files->directory, request, &reply, fd));

	json_t *newest = json_object_get(reply, "newest");

	own->unsealed.wall.until = lb_read_clock(CLOCK_REALTIME);
	return list(own->archive_path, own->archive_fd,
		    newest ? (uint64_t)json_integer_value(newest) : UINT64_MAX, &own->sealed);
}

/* Leaves *fd at -1 where all has been sealed. */
static struct lb_error *read_history_file(struct own_record *own, int *fd)
{
	LB_AUTOCLOSE int history =
		lb_open_at(own->directory_fd, LB_HISTORY_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	LB_OWNED(lb_excerpt) excerpt = NULL;

	if (history < 0)
		return errno == ENOENT ? NULL : lb_error_os(errno, "cannot open it");
	LB_TRY(list(own->archive_path, own->archive_fd, UINT64_MAX, &own->sealed));

	LB_OWNED(lb_error) error = lb_history_recover_unsealed(history, &own->sealed, &excerpt);

	if (error)
		return error->os_error == ENODATA ? NULL : LB_STEAL(error);

	LB_AUTOCLOSE int copy = memfd_create("lookback-history", MFD_CLOEXEC);

	if (copy < 0)
		return lb_error_os(errno, "cannot keep it in memory");
	LB_TRY(lb_excerpt_save(excerpt, copy, NULL));
	own->unsealed.lacks_ongoing = true;
	own->unsealed.wall.until = sealed_until(own);
	lb_meta_wall_time(&excerpt->meta, excerpt->meta.covered.until, &own->unsealed.wall.until);
	*fd = lb_steal_fd(&copy);
	return NULL;
}

static void note_silence(struct own_record *own, const struct lb_error *silence, uint64_t end)
{
	if (silence->os_error != ESRCH)
		lb_note(own->notes, "%s, so its last seconds and ongoing waits are missing",
			silence->message);
	else if (end)
		lb_note(own->notes, "%s, so nothing is recorded after %s", silence->message,
			lb_format_wall(end, 0).text);
}

/* A recorder that is stuck has still written its file. */
static struct lb_error *add_unsealed(struct own_record *own, uint64_t last)
{
	struct lb_file_list *files = own->files;
	LB_AUTOCLOSE int fd = -1;
	LB_OWNED(lb_error) silence = ask_recorder(own, last, &fd);

	if (silence && (silence->os_error == ENOMEM || silence->os_error == EACCES))
		return LB_STEAL(silence);
	if (silence) {
		lb_close(&fd);

		struct lb_error *error = lb_error_prefix(read_history_file(own, &fd),
							 "%s/" LB_HISTORY_FILE, files->directory);

		if (error && (error->os_error == ENOMEM || !own->sealed.count))
			return error;
		lb_note_error(own->notes, error);
		note_silence(own, silence, fd < 0 ? sealed_until(own) : own->unsealed.wall.until);
	}
	LB_TRY(add_all(files, own->archive_path, &own->sealed));
	if (fd < 0)
		return NULL;
	own->unsealed.wall.since =
		LB_MIN(sealed_until(own) ?: UINT64_MAX, own->unsealed.wall.until);
	files->unsealed_fd = fd;
	LB_TRY(keep_open(files, lb_steal_fd(&fd)));
	return add(files, files->directory, LB_HISTORY_FILE, &own->unsealed);
}

/* The recorder has to encode what it is asked for, so it is asked for no more than is needed. */
static struct lb_error *list_own(struct own_record *own, const struct lb_input_request *request)
{
	struct lb_file_list *files = own->files;
	uint64_t now = files->reach.now, end = sealed_until(own);
	struct lb_reach guess = {{own->sealed.count ? own->sealed.items[0].wall.since : now, now},
				 now};
	struct lb_range wanted = LB_ALL_TIME;

	if (own->sealed.count && request->since.kind != LB_MOMENT_BEFORE_END &&
	    request->until.kind != LB_MOMENT_BEFORE_END)
		LB_TRY(find_wanted(request, &guess, &wanted));
	else if (request->since.kind == LB_MOMENT_WALL &&
		 (!request->until.kind || request->until.kind == LB_MOMENT_WALL))
		wanted.since = lb_sub_or_zero(request->since.nanoseconds, request->before);
	if (lb_range_widen(wanted, 0, LB_ARCHIVE_LATENESS).until < end) {
		files->reach.is_partly_open = true;
		return add_all(files, own->archive_path, &own->sealed);
	}
	if (wanted.since <= end + LB_ARCHIVE_LATENESS || wanted.since >= now)
		return add_unsealed(own, 0);
	files->reach.is_partly_open = true;
	return add_unsealed(own, now - wanted.since + LB_SECOND);
}

struct lb_error *lb_list_own_record(const struct lb_input_request *request, struct lb_notes *notes,
				    struct lb_file_list *files)
{
	LB_CLEANUP(release) struct own_record own = {files, notes, -1, request->skips_ongoing};

	files->reach.now = lb_read_clock(CLOCK_REALTIME);
	files->directory = lb_recorder_directory(request->directory);
	if (files->directory)
		own.archive_path = lb_aprintf("%s/" LB_ARCHIVE_DIRECTORY, files->directory);
	if (!own.archive_path)
		return lb_error_no_memory();
	LB_TRY(lb_open_recorder_directory(files->directory, &own.directory_fd));
	LB_TRY(hold(own.archive_path, files, &own.archive_fd));
	LB_TRY(list(own.archive_path, own.archive_fd, UINT64_MAX, &own.sealed));
	LB_TRY(list_own(&own, request));
	if (files->all.count)
		return NULL;
	return lb_error_hint(
		lb_error_new("no recorder has recorded anything in %s", files->directory),
		"start one with lookback record, give its --dir, or name a file");
}
