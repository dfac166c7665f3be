#include "recorder/previous_history.h"

#include "base/units.h"
#include "recorder/snapshots/quota.h"

/* Fails only where the old history is worth keeping, and could not be saved. */
static struct lb_error *save_old_history(struct lb_recorder *recorder,
					 const struct lb_directory *directory)
{
	struct lb_quota quota = {{.after_writing = lb_quota_enforce},
				 directory->snapshot_prefix,
				 recorder->settings->quota};
	LB_CLEANUP(lb_save_release) struct lb_save save = {.consumers = &quota.consumer, .fd = -1};
	LB_OWNED(lb_error) error = lb_directory_recover(directory, &save.excerpt);

	if (error && (error->os_error == ENOENT || error->os_error == ENODATA))
		return NULL;
	if (error && error->os_error)
		return LB_STEAL(error);
	if (error) {
		/* It may be a later version's, or someone's file that only has our name. */
		LB_TRY(lb_directory_set_history_aside(directory));
		recorder->say("nothing can be recovered from %s; it is kept as history.unreadable",
			      error->message);
		return NULL;
	}
	if (!(save.path = lb_quota_path(directory->snapshot_prefix, "recovered", NULL, 0)))
		return lb_error_no_memory();
	lb_save_perform(&save);
	if (save.error)
		return LB_STEAL(save.error);
	recorder->say("saved what the last recorder left as %s (%s)", save.path,
		      lb_format_size(save.totals.bytes).text);
	if (!save.excerpt->is_incomplete)
		return NULL;
	LB_TRY(lb_directory_set_history_aside(directory));
	recorder->say("part of its history could not be read; it is kept as history.unreadable");
	return NULL;
}

/* What cannot be read at all is for save_old_history() to report. */
static void archive_old_history(struct lb_recorder *recorder, const struct lb_directory *directory)
{
	LB_AUTOCLOSE int fd = lb_directory_open_history(directory);
	struct lb_error *error =
		fd < 0 ? (errno == ENOENT ? NULL : lb_error_os(errno, "cannot read it"))
		       : lb_archiver_take_over(&recorder->archiver, fd);

	if (error && error->os_error)
		lb_note(&recorder->meta.notes,
			"the end of the last recorder's history is not in the archive: %s",
			error->message);
	lb_error_free(error);
}

static struct lb_error *open_on_disk(struct lb_recorder *recorder,
				     const struct lb_directory *directory, int *history_fd)
{
	LB_TRY(save_old_history(recorder, directory));
	LB_TRY(lb_directory_new_history(directory, history_fd));

	struct lb_error *error = lb_recorder_open_history(recorder, *history_fd);

	if (error) {
		lb_close(history_fd);
		lb_directory_remove_history(directory);
		return error;
	}
	recorder->scratch_directory = directory->path;
	lb_history_set_scratch_directory(recorder->history, directory->path);
	return NULL;
}

struct lb_error *lb_take_over_history(struct lb_recorder *recorder,
				      const struct lb_directory *directory, int *history_fd)
{
	recorder->archiver = (struct lb_archiver){directory->archive_path, &recorder->meta.notes};
	lb_archiver_configure(&recorder->archiver, recorder->settings);
	archive_old_history(recorder, directory);

	struct lb_error *error = open_on_disk(recorder, directory, history_fd);

	if (!error)
		return NULL;
	lb_note_error_as(
		&recorder->meta.notes, LB_NOTE_HOST,
		lb_error_hint(error,
			      "the history is kept in memory, where recover cannot reach it"));
	return lb_recorder_open_history(recorder, -1);
}
