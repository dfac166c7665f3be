#include "recorder/saver.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "recorder/triggers/quota.h"
#include "ship/upload/outbox.h"

#define MAX_WAITING 8

struct lb_saver {
	struct lb_loop *loop;
	struct lb_watch watch;
	int done_fd;
	/* The thread exists only while there is work, and touches only `current`. */
	struct lb_save *current;
	LB_VECTOR(struct lb_save *) waiting;
	pthread_t thread;
	bool threaded;
};

static struct lb_error *copy_to(const char *path, int from)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	LB_TRY(lb_atomic_file_open(path, &file));
	if (!lb_copy_file(from, file->fd))
		return lb_error_os(errno, "cannot write %s", path);
	return lb_atomic_file_commit(file);
}

static struct lb_error *write_snapshot(struct lb_save *save)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	if (save->in_memory) {
		save->fd = memfd_create("lookback-snapshot", MFD_CLOEXEC);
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
	struct lb_outbox_entry entry;

	save->fd = -1;
	if (save->upload_queue)
		save->queue_error = lb_outbox_expect(save->upload_queue, save->path, &entry);
	save->error = write_snapshot(save);
	if (save->upload_queue && !save->queue_error)
		save->queue_error = lb_outbox_settle(save->upload_queue, &entry);
	if (!save->error && save->quota_prefix)
		lb_quota_enforce(save->quota_prefix, save->quota, save->path);
}

void lb_save_release(struct lb_save *save)
{
	lb_excerpt_free(save->excerpt);
	lb_error_free(save->error);
	lb_error_free(save->queue_error);
	free(save->path);
	free(save->second_path);
	lb_close(&save->fd);
	*save = (struct lb_save){.fd = -1};
}

static void *work(void *context)
{
	struct lb_saver *saver = context;

	lb_save_perform(saver->current);
	eventfd_write(saver->done_fd, 1);
	return NULL;
}

static void start_next(struct lb_saver *saver)
{
	if (saver->current || !saver->waiting.count)
		return;
	saver->current = saver->waiting.items[0];
	lb_vector_remove_first(&saver->waiting);
	saver->threaded = pthread_create(&saver->thread, NULL, work, saver) == 0;
	if (!saver->threaded)
		work(saver);
}

static void finish_current(struct lb_saver *saver)
{
	eventfd_t count;

	if (saver->threaded)
		pthread_join(saver->thread, NULL);
	eventfd_read(saver->done_fd, &count);

	struct lb_save *save = LB_STEAL(saver->current);

	if (save->done)
		save->done(save->context, save);
	lb_save_release(save);
	free(save);
	/* Or each snapshot's working memory would stay with the recorder for good. */
	malloc_trim(0);
	start_next(saver);
}

static struct lb_error *on_done(struct lb_watch *watch)
{
	struct lb_saver *saver = LB_CONTAINER_OF(watch, struct lb_saver, watch);

	if (saver->current)
		finish_current(saver);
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
	return lb_loop_add(loop, saver->done_fd, EPOLLIN, &saver->watch);
}

struct lb_error *lb_saver_submit(struct lb_saver *saver, const struct lb_save *save)
{
	if (saver->waiting.count >= MAX_WAITING)
		return lb_error_new("too many snapshots are waiting to be written");

	struct lb_save *copy = malloc(sizeof(*copy));

	if (!copy || !lb_vector_push(&saver->waiting, copy)) {
		free(copy);
		return lb_error_no_memory();
	}
	*copy = *save;
	start_next(saver);
	return NULL;
}

void lb_saver_finish(struct lb_saver *saver)
{
	while (saver->current)
		finish_current(saver);
}

void lb_saver_free(struct lb_saver *saver)
{
	if (!saver)
		return;
	lb_saver_finish(saver);
	lb_loop_remove(saver->loop, saver->done_fd);
	lb_close(&saver->done_fd);
	lb_vector_release(&saver->waiting);
	free(saver);
}

char *lb_snapshot_path(const char *prefix, const char *reason)
{
	struct timespec now = lb_timespec(lb_read_clock(CLOCK_REALTIME));
	struct tm local;
	char stamp[32], *path;

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now.tv_sec, &local));
	if (asprintf(&path, "%s%s.%03ld-%s.lbk", prefix, stamp, now.tv_nsec / 1000000, reason) < 0)
		return NULL;
	return path;
}
