#include "recorder/snapshots/saver.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "base/io/scratch.h"
#include "base/text.h"

#define MAX_WAITING 8
#define MAX_SIZE_IN_MEMORY (4 * LB_MIB)

struct lb_saver {
	struct lb_loop *loop;
	struct lb_watch watch;
	int done_fd;
	struct lb_background_job *job;
	struct lb_save saves[1 + MAX_WAITING]; /* the first is the job's */
	size_t count;
};

static struct lb_error *copy_to(const char *path, int from)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	LB_TRY(lb_atomic_file_open(path, &file));
	if (!lb_copy_file(from, file->fd))
		return lb_error_os(errno, "cannot write %s", path);
	return lb_atomic_file_commit(file);
}

/* A full or broken disk may be the very incident, so memory is the last resort for any size. */
static int open_nameless(const struct lb_save *save)
{
	uint64_t size = lb_excerpt_size(save->excerpt);
	LB_AUTOCLOSE int fd =
		size > MAX_SIZE_IN_MEMORY ? lb_open_scratch(save->scratch_directory) : -1;

	if (fd >= 0 && (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) == 0 || errno == EOPNOTSUPP))
		return lb_steal_fd(&fd);
	return memfd_create("lookback-snapshot", MFD_CLOEXEC);
}

static struct lb_error *write_snapshot(struct lb_save *save)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	if (save->is_nameless) {
		save->fd = open_nameless(save);
		if (save->fd < 0)
			return lb_error_os(errno, "cannot make a snapshot");
		return lb_excerpt_save(save->excerpt, save->fd, &save->totals);
	}
	LB_TRY(lb_atomic_file_open(save->path, &file));
	LB_TRY(lb_error_prefix(lb_excerpt_save(save->excerpt, file->fd, &save->totals), "%s",
			       save->path));
	LB_TRY(lb_atomic_file_commit(file));
	return save->second_path ? copy_to(save->second_path, file->fd) : NULL;
}

void lb_save_perform(struct lb_save *save)
{
	save->fd = -1;
	lb_tell_consumers(save->consumers, before_writing, save->path);
	save->error = write_snapshot(save);
	lb_tell_consumers(save->consumers, after_writing, save->path, !save->error);
}

void lb_save_report(struct lb_save *save)
{
	if (save->done)
		save->done(save->context, save);
	if (!save->error)
		lb_tell_consumers(save->consumers, on_sealed, save->path,
				  &save->excerpt->meta.trigger);
}

void lb_save_release(struct lb_save *save)
{
	lb_excerpt_free(save->excerpt);
	lb_error_free(save->error);
	free(save->path);
	free(save->second_path);
	lb_close(&save->fd);
	*save = (struct lb_save){.fd = -1};
}

static void work(void *state)
{
	struct lb_saver *saver = state;

	lb_save_perform(saver->saves);
	lb_excerpt_return_records(saver->saves->excerpt);
	eventfd_write(saver->done_fd, 1);
}

static void start_first(struct lb_saver *saver)
{
	LB_OWNED(lb_error) no_thread = lb_background_job_start(saver->job);

	if (no_thread)
		work(saver);
}

static void finish_first(struct lb_saver *saver)
{
	lb_background_job_collect(saver->job, LB_FOREVER);
	eventfd_read(saver->done_fd, &(eventfd_t){0});
	lb_save_report(saver->saves);
	lb_save_release(saver->saves);
	memmove(saver->saves, saver->saves + 1, --saver->count * sizeof(*saver->saves));
	/* Or each snapshot's working memory would stay with the recorder for good. */
	malloc_trim(0);
	if (saver->count)
		start_first(saver);
}

static struct lb_error *on_done(struct lb_watch *watch)
{
	struct lb_saver *saver = LB_CONTAINER_OF(watch, struct lb_saver, watch);

	if (saver->count)
		finish_first(saver);
	return NULL;
}

struct lb_error *lb_saver_new(struct lb_loop *loop, struct lb_saver **made)
{
	struct lb_saver *saver = *made = calloc(1, sizeof(*saver));

	if (!saver)
		return lb_error_no_memory();
	saver->loop = loop;
	saver->watch.ready = on_done;
	saver->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (saver->done_fd < 0)
		return lb_error_os(errno, "cannot make an eventfd");
	LB_TRY(lb_background_job_new(work, NULL, saver, &saver->job));
	return lb_loop_add(loop, saver->done_fd, EPOLLIN, &saver->watch);
}

struct lb_error *lb_saver_submit(struct lb_saver *saver, const struct lb_save *save)
{
	if (saver->count == LB_COUNT(saver->saves))
		return lb_error_new("too many snapshots are waiting to be written");
	saver->saves[saver->count++] = *save;
	if (saver->count == 1)
		start_first(saver);
	return NULL;
}

void lb_saver_finish(struct lb_saver *saver)
{
	while (saver->count)
		finish_first(saver);
}

void lb_saver_free(struct lb_saver *saver)
{
	if (!saver)
		return;
	lb_saver_finish(saver);
	lb_loop_remove(saver->loop, saver->done_fd);
	lb_close(&saver->done_fd);
	lb_background_job_free(saver->job);
	free(saver);
}

char *lb_snapshot_path(const char *prefix, const char *reason)
{
	struct timespec now = lb_timespec(lb_read_clock(CLOCK_REALTIME));
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now.tv_sec, &local));
	return lb_aprintf("%s%s.%03ld-%s.lbk", prefix, stamp, now.tv_nsec / 1000000, reason);
}
