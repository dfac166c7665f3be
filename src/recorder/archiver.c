#include "recorder/archiver.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/background_job.h"
#include "base/units.h"
#include "store/thinning/thin.h"

/* Each file repeats the names that it uses, and each cut unwinds every waiting thread. */
#define LONGEST_STRETCH (4 * LB_MINUTE)
#define SHORTEST_STRETCH LB_SECOND
#define STRETCHES_PER_SPAN 8
#define RETRY_INTERVAL (10 * LB_SECOND)

static void seal(struct lb_archiver *archiver)
{
	const struct lb_stretch *stretch = &archiver->stretch;

	lb_tell_consumers(archiver->consumers, before_writing, stretch->path);
	archiver->error = lb_archive_seal(&archiver->archive, stretch->excerpt, stretch->path);
	lb_tell_consumers(archiver->consumers, after_writing, stretch->path, !archiver->error);
	lb_excerpt_return_records(stretch->excerpt);
}

static void work(void *state)
{
	struct lb_archiver *archiver = state;

	if (archiver->is_sealing)
		seal(archiver);
	else
		archiver->error = lb_archive_tend(&archiver->archive, &archiver->is_tended);
	eventfd_write(archiver->done_fd, 1);
}

static void take_results(struct lb_archiver *archiver)
{
	struct lb_archive *archive = &archiver->archive;

	archiver->limit = archive->limit;
	archiver->reach = archive->reach;
	lb_vector_for_each(note, &archive->notes.list)
		lb_note(archiver->notes, "%s", note->text);
	lb_notes_release(&archive->notes);
	if (archive->reach.whole < LB_MIN(archive->reach.covered, archive->retention.detail) &&
	    archive->reach.will_be_whole <
		    LB_MIN(archive->retention.detail, archive->retention.span))
		lb_note(archiver->notes,
			"the last %s do not fit whole in the archive's %s, so thinning begins "
			"sooner; raise --keep-size",
			lb_format_duration(archive->retention.detail).text,
			lb_format_size(archive->limit).text);
}

static void forget_stretch(struct lb_archiver *archiver)
{
	lb_excerpt_free(archiver->stretch.excerpt);
	free(archiver->stretch.path);
	archiver->stretch = (struct lb_stretch){0};
}

/* Its events stay in the history, and the next stretch begins where this one did. */
static void fail(struct lb_archiver *archiver, struct lb_error *error)
{
	lb_note_error(archiver->notes, lb_error_prefix(error, "cannot add to the archive"));
	archiver->failures++;
	archiver->retry_at = lb_now() + LB_MIN(RETRY_INTERVAL, archiver->interval);
	forget_stretch(archiver);
}

static void announce(struct lb_archiver *archiver)
{
	const struct lb_stretch *stretch = &archiver->stretch;

	archiver->newest = stretch->excerpt->stretch;
	lb_tell_consumers(archiver->consumers, on_sealed, stretch->path,
			  &stretch->excerpt->meta.trigger);
	forget_stretch(archiver);
}

static void finish_sealing(struct lb_archiver *archiver)
{
	archiver->needs_tending = true;
	if (archiver->error) {
		fail(archiver, LB_STEAL(archiver->error));
		return;
	}
	lb_history_end_sealing(archiver->history);
	archiver->sealed++;
	archiver->sealed_until = archiver->stretch.excerpt->meta.covered.until;
	archiver->retry_at = 0;
	for (; archiver->triggers_in_stretch; archiver->triggers_in_stretch--)
		lb_vector_remove_first(&archiver->triggers);
	announce(archiver);
}

static void finish_job(struct lb_archiver *archiver)
{
	lb_background_job_collect(archiver->job, LB_FOREVER);
	eventfd_read(archiver->done_fd, &(eventfd_t){0});
	if (archiver->is_sealing && archiver->stretch.excerpt)
		finish_sealing(archiver);
	else if (!lb_note_error(archiver->notes, LB_STEAL(archiver->error)))
		archiver->needs_tending |= !archiver->is_tended;
	take_results(archiver);
	/* Or the working memory would stay with the recorder for good. */
	malloc_trim(0);
}

static void start_next(struct lb_archiver *archiver)
{
	bool tends = archiver->needs_tending && lb_archiver_is_on(archiver) &&
		     !archiver->archive.is_cancelled;

	if (!archiver->job || lb_background_job_is_under_way(archiver->job) ||
	    (!archiver->stretch.path && !tends))
		return;
	archiver->is_sealing = archiver->stretch.path;
	archiver->needs_tending &= archiver->is_sealing;
	if (lb_archiver_is_on(archiver))
		archiver->archive.retention = archiver->retention;

	struct lb_error *error = lb_background_job_start(archiver->job);

	if (error && archiver->is_sealing)
		fail(archiver, error);
	else
		lb_note_error(archiver->notes, error);
}

static struct lb_error *on_done(struct lb_watch *watch)
{
	struct lb_archiver *archiver = LB_CONTAINER_OF(watch, struct lb_archiver, watch);

	if (lb_background_job_is_under_way(archiver->job))
		finish_job(archiver);
	start_next(archiver);
	return NULL;
}

void lb_archiver_configure(struct lb_archiver *archiver,
			   const struct lb_recorder_settings *settings)
{
	/* A stretch is well within the history, so that it has the notes and clocks of its time. */
	uint64_t interval =
		LB_MIN(settings->history / 5 * 4, settings->keep.span / STRETCHES_PER_SPAN);

	if (!archiver->path)
		return;
	/* A number is left out, so that nobody takes the files around the time off for neighbours.
	 */
	if (!lb_archiver_is_on(archiver) && archiver->sealed)
		archiver->last_number++;
	archiver->retention = settings->keep;
	archiver->interval = LB_MAX(LB_MIN(interval, LONGEST_STRETCH), SHORTEST_STRETCH);
	archiver->needs_tending = true;
	if (archiver->history)
		lb_history_set_archived(archiver->history, lb_archiver_is_on(archiver));
	start_next(archiver);
}

/* While no job is under way. */
static struct lb_error *refresh(struct lb_archiver *archiver)
{
	archiver->archive.retention = archiver->retention;
	LB_TRY(lb_archive_refresh(&archiver->archive));
	archiver->last_number = LB_MAX(archiver->last_number, archiver->archive.newest);
	take_results(archiver);
	return NULL;
}

static struct lb_error *name_stretch(struct lb_archiver *archiver, bool lacks_ongoing)
{
	struct lb_stretch *stretch = &archiver->stretch;

	stretch->path = lb_archive_path_for(&archiver->archive, stretch->excerpt, lacks_ongoing);
	return stretch->path ? NULL : lb_error_no_memory();
}

static struct lb_error *seal_what_is_left(struct lb_archiver *archiver, int history_fd)
{
	struct lb_excerpt **excerpt = &archiver->stretch.excerpt;

	LB_TRY(refresh(archiver));
	LB_TRY(lb_history_recover_unsealed(history_fd, &archiver->archive.files, excerpt));
	(*excerpt)->stretch = archiver->last_number =
		LB_MAX((*excerpt)->stretch, archiver->last_number + 1);
	LB_TRY(name_stretch(archiver, true));
	seal(archiver);
	take_results(archiver);
	LB_TRY(LB_STEAL(archiver->error));
	announce(archiver);
	return NULL;
}

struct lb_error *lb_archiver_take_over(struct lb_archiver *archiver, int history_fd)
{
	if (!lb_archiver_is_on(archiver))
		return NULL;
	archiver->archive.path = archiver->path;

	LB_OWNED(lb_error) error = seal_what_is_left(archiver, history_fd);

	forget_stretch(archiver);
	return error && error->os_error != ENODATA ? LB_STEAL(error) : NULL;
}

struct lb_error *lb_archiver_start(struct lb_archiver *archiver, struct lb_history *history,
				   struct lb_loop *loop)
{
	if (!archiver->path)
		return NULL;
	archiver->archive.path = archiver->path;
	archiver->history = history;
	archiver->last_cut = lb_now();
	archiver->watch.ready = on_done;
	archiver->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (archiver->done_fd < 0)
		return lb_error_os(errno, "cannot make an eventfd");
	archiver->loop = loop;
	LB_TRY(lb_loop_add(loop, archiver->done_fd, EPOLLIN, &archiver->watch));
	LB_TRY(lb_background_job_new(work, NULL, archiver, &archiver->job));
	lb_history_set_archived(history, lb_archiver_is_on(archiver));
	/* One that is off now may be read, or turned on. */
	if (lb_archiver_is_on(archiver) || access(archiver->path, F_OK) == 0)
		lb_note_error(archiver->notes, refresh(archiver));
	archiver->newest = archiver->last_number;
	archiver->needs_tending = archiver->reach.files;
	start_next(archiver);
	return NULL;
}

void lb_archiver_note_trigger(struct lb_archiver *archiver, uint64_t time)
{
	if (lb_archiver_is_on(archiver) &&
	    archiver->triggers.count < LB_MAX_TRIGGERS_IN_A_STRETCH &&
	    !lb_vector_push(&archiver->triggers, time))
		lb_note_error(archiver->notes, lb_error_no_memory());
}

bool lb_archiver_is_due(const struct lb_archiver *archiver, uint64_t now)
{
	if (!lb_archiver_is_on(archiver) || archiver->stretch.excerpt ||
	    now < LB_MAX(archiver->retry_at, archiver->last_cut + SHORTEST_STRETCH))
		return false;
	return archiver->retry_at || now >= archiver->last_cut + archiver->interval ||
	       lb_history_needs_sealing(archiver->history);
}

bool lb_archiver_is_thinning(const struct lb_archiver *archiver)
{
	return archiver->job && lb_background_job_is_under_way(archiver->job) &&
	       !archiver->is_sealing;
}

struct lb_excerpt *lb_archiver_cut(struct lb_archiver *archiver)
{
	archiver->last_cut = lb_now();

	struct lb_error *error = lb_history_begin_sealing(
		archiver->history, ++archiver->last_number, &archiver->stretch.excerpt);

	if (error)
		fail(archiver, error);
	return archiver->stretch.excerpt;
}

static struct lb_error *describe_triggers(struct lb_archiver *archiver)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer times = {0};

	lb_vector_for_each(time, &archiver->triggers)
		lb_buffer_printf(&times, "%s%" PRIu64, times.size ? " " : "", *time);
	if (times.failed)
		return lb_error_no_memory();
	archiver->triggers_in_stretch = archiver->triggers.count;
	return times.size ? lb_meta_set(&archiver->stretch.excerpt->meta, LB_TRIGGERS_PROPERTY,
					"%s", lb_buffer_text(&times))
			  : NULL;
}

void lb_archiver_submit(struct lb_archiver *archiver, bool lacks_ongoing)
{
	struct lb_error *error =
		describe_triggers(archiver) ?: name_stretch(archiver, lacks_ongoing);

	if (error)
		fail(archiver, error);
	start_next(archiver);
}

bool lb_archiver_finish(struct lb_archiver *archiver)
{
	archiver->archive.is_cancelled = true;
	while (archiver->job && lb_background_job_is_under_way(archiver->job))
		on_done(&archiver->watch);
	return archiver->job && lb_archiver_is_on(archiver);
}

void lb_archiver_release(struct lb_archiver *archiver)
{
	lb_archiver_finish(archiver);
	lb_background_job_free(LB_STEAL(archiver->job));
	if (archiver->loop) {
		lb_loop_remove(archiver->loop, archiver->done_fd);
		lb_close(&archiver->done_fd);
	}
	lb_vector_release(&archiver->triggers);
	lb_archive_release(&archiver->archive);
}
