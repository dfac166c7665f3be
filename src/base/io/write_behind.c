#include "base/io/write_behind.h"

#include <pthread.h>
#include <string.h>

#include "base/background_job.h"
#include "base/collections/buffer.h"
#include "base/io/file.h"
#include "base/io/scratch.h"

/* So much is written without waiting for a flush. A buffer that grew past it is not kept. */
#define BATCH_SIZE (256 * LB_KIB)

/* In a buffer, each is followed by its bytes. */
struct write {
	uint64_t offset;
	uint64_t size;
};

/* Two threads, so that a slow sync keeps nothing from the page cache. */
struct lb_write_behind {
	_Atomic int fd;
	bool is_scratch;
	const char *scratch_directory;
	struct lb_background_job *writer;
	struct lb_background_job *syncer;

	pthread_mutex_t lock; /* of all below; neither thread holds it during I/O */
	pthread_cond_t for_writer, for_syncer, written;
	struct lb_buffer waiting;
	struct lb_buffer batch; /* older than those */
	size_t batch_done;
	uint64_t batches_retired;
	bool wanted, writing, closing;
	int stuck_on; /* why the batch is unfinished */
	int failure;  /* yet to be told */
	/* When the oldest flush at each stage was asked for, or LB_FOREVER. */
	uint64_t waiting_since, batch_since, cached_since, syncing_since;
};

static struct write write_at(const struct lb_buffer *writes, size_t at)
{
	struct write write;

	memcpy(&write, writes->bytes + at, sizeof(write));
	return write;
}

static int write_batch(struct lb_write_behind *file)
{
	if (file->is_scratch && file->fd < 0) {
		file->fd = lb_open_scratch(file->scratch_directory);
		if (file->fd < 0)
			return errno;
	}
	while (file->batch_done < file->batch.size) {
		struct write write = write_at(&file->batch, file->batch_done);

		if (!lb_write_all_at(file->fd, file->batch.bytes + file->batch_done + sizeof(write),
				     write.size, write.offset))
			return errno;
		file->batch_done += sizeof(write) + write.size;
	}
	return 0;
}

static void take_batch(struct lb_write_behind *file)
{
	struct lb_buffer empty = file->batch;

	file->batch = file->waiting;
	file->waiting = empty;
	file->batch_done = 0;
	file->batch_since = file->waiting_since;
	file->waiting_since = LB_FOREVER;
}

static void retire_batch(struct lb_write_behind *file)
{
	lb_buffer_clear(&file->batch);
	file->batches_retired++;
	if (file->cached_since == LB_FOREVER)
		pthread_cond_signal(&file->for_syncer);
	file->cached_since = LB_MIN(file->cached_since, file->batch_since);
	file->batch_since = LB_FOREVER;
}

static void write_all(struct lb_write_behind *file)
{
	/* First the rest of a batch that failed. */
	for (bool fresh = false; !fresh;) {
		if ((fresh = !file->batch.size))
			take_batch(file);
		pthread_mutex_unlock(&file->lock);

		int failure = write_batch(file);

		pthread_mutex_lock(&file->lock);
		file->stuck_on = failure;
		if (failure) {
			file->failure = failure;
			return;
		}
		retire_batch(file);
	}
}

static void keep_writing(void *state)
{
	struct lb_write_behind *file = state;

	pthread_mutex_lock(&file->lock);
	while (!file->closing) {
		if (!file->wanted) {
			pthread_cond_wait(&file->for_writer, &file->lock);
			continue;
		}
		file->wanted = false;
		file->writing = true;
		write_all(file);
		file->writing = false;
		pthread_cond_signal(&file->written);
	}
	pthread_mutex_unlock(&file->lock);
}

static void sync_cached(struct lb_write_behind *file)
{
	file->syncing_since = file->cached_since;
	file->cached_since = LB_FOREVER;
	pthread_mutex_unlock(&file->lock);

	int failure = fdatasync(file->fd) < 0 ? errno : 0;

	pthread_mutex_lock(&file->lock);
	file->syncing_since = LB_FOREVER;
	file->failure = failure ? failure : file->failure;
}

static void keep_syncing(void *state)
{
	struct lb_write_behind *file = state;
	uint64_t next = 0;

	pthread_mutex_lock(&file->lock);
	while (!file->closing || file->cached_since != LB_FOREVER) {
		struct timespec until = lb_timespec(next);

		if (!file->closing && lb_now() < next) {
			pthread_cond_clockwait(&file->for_syncer, &file->lock, CLOCK_MONOTONIC,
					       &until);
		} else if (file->cached_since == LB_FOREVER) {
			pthread_cond_wait(&file->for_syncer, &file->lock);
		} else {
			next = lb_now() + LB_SYNC_INTERVAL;
			sync_cached(file);
		}
	}
	pthread_mutex_unlock(&file->lock);
}

static struct lb_error *start(void (*work)(void *state), struct lb_write_behind *file,
			      struct lb_background_job **job)
{
	LB_TRY(lb_background_job_new(work, NULL, file, job));
	return lb_background_job_start(*job);
}

static struct lb_error *make(int fd, const char *scratch_directory, struct lb_write_behind **result)
{
	struct lb_write_behind *file = malloc(sizeof(*file));

	if (!file)
		return lb_error_no_memory();
	*file = (struct lb_write_behind){
		.fd = fd,
		.is_scratch = fd < 0,
		.scratch_directory = scratch_directory,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.for_writer = PTHREAD_COND_INITIALIZER,
		.for_syncer = PTHREAD_COND_INITIALIZER,
		.written = PTHREAD_COND_INITIALIZER,
		.waiting_since = LB_FOREVER,
		.batch_since = LB_FOREVER,
		.cached_since = LB_FOREVER,
		.syncing_since = LB_FOREVER,
	};

	struct lb_error *error = (fd < 0 ? NULL : start(keep_syncing, file, &file->syncer))
					 ?: start(keep_writing, file, &file->writer);

	if (error)
		lb_write_behind_free(file);
	else
		*result = file;
	return error;
}

struct lb_error *lb_write_behind_new(int fd, struct lb_write_behind **file)
{
	return make(fd, NULL, file);
}

struct lb_error *lb_write_behind_new_scratch(const char *directory, struct lb_write_behind **file)
{
	return make(-1, directory, file);
}

void lb_write_behind_free(struct lb_write_behind *file)
{
	if (!file)
		return;
	if (!file->is_scratch && file->writer && lb_background_job_is_under_way(file->writer)) {
		lb_write_behind_flush(file);
		lb_write_behind_wait(file);
	}
	pthread_mutex_lock(&file->lock);
	file->closing = true;
	pthread_cond_signal(&file->for_writer);
	pthread_cond_signal(&file->for_syncer);
	pthread_mutex_unlock(&file->lock);
	lb_background_job_finish(file->writer, LB_FOREVER);
	lb_background_job_finish(file->syncer, LB_FOREVER);
	if (file->is_scratch && file->fd >= 0)
		close(file->fd);
	lb_buffer_release(&file->waiting);
	lb_buffer_release(&file->batch);
	free(file);
}

/* Unlocks, and only then wakes the writer, which would otherwise wait for the lock at once. */
static void unlock_and_write(struct lb_write_behind *file)
{
	file->wanted = true;
	file->waiting_since = LB_MIN(file->waiting_since, lb_now());
	pthread_mutex_unlock(&file->lock);
	pthread_cond_signal(&file->for_writer);
}

static int enqueue(struct lb_write_behind *file, struct write write, const void *bytes)
{
	if (file->batch.size + file->waiting.size >= LB_MAX_UNWRITTEN)
		return file->stuck_on ? file->stuck_on : ENOBUFS;
	if (!lb_buffer_reserve(&file->waiting, sizeof(write) + write.size)) {
		file->waiting.failed = false;
		return ENOMEM;
	}
	lb_buffer_put(&file->waiting, &write, sizeof(write));
	lb_buffer_put(&file->waiting, bytes, write.size);
	return 0;
}

bool lb_write_behind_put(struct lb_write_behind *file, const void *bytes, size_t size,
			 uint64_t offset)
{
	if (!size)
		return true;
	pthread_mutex_lock(&file->lock);

	int failure = enqueue(file, (struct write){offset, size}, bytes);

	if (file->waiting.size >= BATCH_SIZE && !file->stuck_on)
		unlock_and_write(file);
	else
		pthread_mutex_unlock(&file->lock);
	errno = failure;
	return !failure;
}

static void apply(const struct lb_buffer *writes, uint8_t *bytes, size_t size, uint64_t offset)
{
	for (size_t at = 0; at < writes->size;) {
		struct write write = write_at(writes, at);
		uint64_t first = LB_MAX(offset, write.offset);
		uint64_t end = LB_MIN(offset + size, write.offset + write.size);

		at += sizeof(write);
		if (first < end)
			memcpy(bytes + (first - offset),
			       writes->bytes + at + (first - write.offset), end - first);
		at += write.size;
	}
}

bool lb_write_behind_read(struct lb_write_behind *file, void *bytes, size_t size, uint64_t offset)
{
	uint64_t retired;
	bool whole;

	/* Without the lock, which a put must not wait for; again if a batch was retired meanwhile.
	 */
	pthread_mutex_lock(&file->lock);
	do {
		retired = file->batches_retired;
		pthread_mutex_unlock(&file->lock);
		whole = lb_read_all_at(file->fd, bytes, size, offset);
		pthread_mutex_lock(&file->lock);
	} while (retired != file->batches_retired);
	apply(&file->batch, bytes, size, offset);
	apply(&file->waiting, bytes, size, offset);
	pthread_mutex_unlock(&file->lock);
	return whole;
}

int lb_write_behind_flush(struct lb_write_behind *file)
{
	pthread_mutex_lock(&file->lock);

	int failure = file->failure;

	file->failure = 0;
	if (!file->writing && !file->batch.size && file->batch.capacity > BATCH_SIZE)
		lb_buffer_release(&file->batch);
	unlock_and_write(file);
	return failure;
}

void lb_write_behind_wait(struct lb_write_behind *file)
{
	pthread_mutex_lock(&file->lock);
	while (file->wanted || file->writing)
		pthread_cond_wait(&file->written, &file->lock);
	pthread_mutex_unlock(&file->lock);
}

uint64_t lb_write_behind_lag(struct lb_write_behind *file)
{
	pthread_mutex_lock(&file->lock);

	uint64_t unwritten = LB_MIN(file->waiting_since, file->batch_since);
	uint64_t unsynced = LB_MIN(file->cached_since, file->syncing_since);

	pthread_mutex_unlock(&file->lock);
	return lb_sub_or_zero(lb_now(), LB_MIN(unwritten, unsynced));
}
