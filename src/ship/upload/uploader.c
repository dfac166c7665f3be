#include "ship/upload/uploader.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "model/rdma_counter.h"

#define FIRST_DELAY_AFTER_OUTAGE LB_SECOND
#define FIRST_DELAY_AFTER_REFUSAL LB_MINUTE
#define LONGEST_DELAY (5 * LB_MINUTE)
#define CREDENTIALS_POLL LB_SECOND
#define TIME_TO_STOP LB_SECOND

/*
 * Snapshots go first, and each kind waits out only its own failures. A bucket may take one and not
 * the other, since their keys differ.
 */
enum kind {
	SNAPSHOTS,
	TABLES,
	KIND_COUNT
};

/* All zeroes after a success. */
struct backoff {
	enum lb_upload_verdict failure;
	char reason[sizeof(((struct lb_attempt *)0)->reason)];
	uint64_t delay, retry_at;
};

struct lb_uploader {
	char *queue, *host;
	lb_log_function *say;
	int wake_fd;
	struct lb_background_job *job; /* which owns all this */
	atomic_bool stopping;

	pthread_mutex_t lock; /* never held over a system call */
	struct lb_upload_report published;

	/* For the snapshot that is being saved. */
	struct lb_consumer consumer;
	struct lb_outbox_entry expected;
	struct lb_error *queue_error;

	/* The loop's own. */
	struct lb_consumer stretch_consumer;
	bool sends_tables;
	uint64_t never_queued;
	uint64_t never_queued_without_rdma;

	/* The thread's own. */
	struct lb_destination destination;
	struct lb_converter converter;
	struct lb_attempt attempt; /* the present one, or the last */
	lb_outbox_entries entries;
	bool entries_are_stale;
	bool unreadable; /* the queue was, when it was last scanned */
	struct backoff backoffs[KIND_COUNT];
	struct lb_outbox_entry failed[KIND_COUNT]; /* the later ones have their turn before it */
	struct lb_upload_report report;
};

/* The size of a table, or its being there, can tell of RDMA counters too. */
static bool may_tell_of_rdma(const struct lb_outbox_entry *entry)
{
	return lb_outbox_entry_is_of(entry, LB_RDMA_TRIGGER) || lb_outbox_entry_is_table(entry);
}

static void count_in(struct lb_upload_tally *tally, enum lb_upload_verdict verdict)
{
	tally->uploaded += verdict == LB_UPLOAD_STORED;
	tally->outages += verdict == LB_UPLOAD_OUTAGE;
	tally->refusals += verdict == LB_UPLOAD_REFUSED;
	tally->failure = verdict == LB_UPLOAD_STORED ? 0 : verdict;
}

static void count_attempt(struct lb_upload_report *report, const struct lb_attempt *attempt)
{
	count_in(&report->all, attempt->verdict);
	if (!may_tell_of_rdma(&attempt->entry))
		count_in(&report->without_rdma, attempt->verdict);
}

static void count_queued(struct lb_upload_tally *tally, const lb_outbox_entries *entries,
			 bool without_rdma)
{
	tally->queued = tally->queued_bytes = tally->oldest = 0;
	lb_vector_for_each(entry, entries) {
		if (without_rdma && may_tell_of_rdma(entry))
			continue;
		tally->queued++;
		tally->queued_bytes += entry->size;
		tally->oldest = tally->oldest ?: entry->written;
	}
	if (!tally->queued)
		tally->failure = 0;
}

static enum kind kind_of(const struct lb_outbox_entry *entry)
{
	return lb_outbox_entry_is_table(entry) ? TABLES : SNAPSHOTS;
}

/* The oldest; but after a failure each in turn, so that a bad one blocks no other. */
static const struct lb_outbox_entry *next_of(const struct lb_uploader *uploader, enum kind kind)
{
	const struct lb_outbox_entry *oldest = NULL;

	lb_vector_for_each(entry, &uploader->entries) {
		if (kind_of(entry) != kind)
			continue;
		if (strcmp(entry->name, uploader->failed[kind].name) > 0)
			return entry;
		oldest = oldest ?: entry;
	}
	return oldest;
}

/* The success of one kind does not hide that the other fails. */
static void report_failure(struct lb_uploader *uploader)
{
	struct lb_upload_report *report = &uploader->report;

	report->all.failure = 0;
	for (enum kind kind = 0; kind < KIND_COUNT && !report->all.failure; kind++) {
		const struct backoff *backoff = &uploader->backoffs[kind];

		report->all.failure = next_of(uploader, kind) ? backoff->failure : 0;
		report->retry_at = backoff->retry_at;
		lb_copy_text(report->reason, sizeof(report->reason), backoff->reason);
	}
}

static void publish(struct lb_uploader *uploader)
{
	report_failure(uploader);
	count_queued(&uploader->report.all, &uploader->entries, false);
	count_queued(&uploader->report.without_rdma, &uploader->entries, true);
	uploader->report.tables = uploader->converter.report;
	pthread_mutex_lock(&uploader->lock);
	uploader->published = uploader->report;
	pthread_mutex_unlock(&uploader->lock);
}

static void tell(struct lb_uploader *uploader, struct lb_error *error)
{
	if (error)
		uploader->say("uploads: %s", error->message);
	lb_error_free(error);
}

static bool is_being_sent(const struct lb_uploader *uploader, const struct lb_outbox_entry *entry)
{
	return uploader->attempt.companion.pid &&
	       strcmp(entry->name, uploader->attempt.entry.name) == 0;
}

static void rescan(struct lb_uploader *uploader)
{
	LB_OWNED(lb_error) error = lb_outbox_list(uploader->queue, &uploader->entries);
	size_t kept = 0;

	if (error && !uploader->unreadable)
		uploader->say("uploads: %s", error->message);
	uploader->entries_are_stale = uploader->unreadable = error;
	if (error) {
		for (enum kind kind = 0; kind < KIND_COUNT; kind++)
			uploader->backoffs[kind].retry_at =
				LB_MAX(uploader->backoffs[kind].retry_at, lb_now() + LB_SECOND);
		return;
	}
	lb_vector_for_each(entry, &uploader->entries) {
		if (!entry->gone || is_being_sent(uploader, entry)) {
			uploader->entries.items[kept++] = *entry;
			continue;
		}
		uploader->say("%s was never uploaded: --quota or somebody removed it first",
			      entry->name);
		uploader->report.all.lost++;
		uploader->report.without_rdma.lost += !may_tell_of_rdma(entry);
		tell(uploader, lb_outbox_remove(uploader->queue, entry));
	}
	uploader->entries.count = kept;
}

static void note_success(struct lb_uploader *uploader)
{
	struct lb_attempt *attempt = &uploader->attempt;

	tell(uploader, lb_outbox_remove(uploader->queue, &attempt->entry));
	lb_vector_remove_if(entry, &uploader->entries, !strcmp(entry->name, attempt->entry.name));
	if (!lb_outbox_entry_is_table(&attempt->entry))
		uploader->say("uploaded %s (%s)", lb_buffer_text(&attempt->url),
			      lb_format_size(attempt->entry.size).text);
	count_attempt(&uploader->report, attempt);
	uploader->backoffs[kind_of(&attempt->entry)] = (struct backoff){0};
}

static void note_failure(struct lb_uploader *uploader)
{
	const struct lb_attempt *attempt = &uploader->attempt;
	enum kind kind = kind_of(&attempt->entry);
	struct backoff *backoff = &uploader->backoffs[kind];
	bool refused = attempt->verdict == LB_UPLOAD_REFUSED;
	uint64_t first_delay = refused ? FIRST_DELAY_AFTER_REFUSAL : FIRST_DELAY_AFTER_OUTAGE;

	if (backoff->failure != attempt->verdict)
		backoff->delay = 0;
	if (!backoff->delay || strcmp(backoff->reason, attempt->reason) != 0)
		uploader->say("%s: %s; %s stay queued, and are tried again",
			      refused ? "an upload was refused" : "the storage is unavailable",
			      attempt->reason, kind == TABLES ? "tables" : "snapshots");
	backoff->failure = attempt->verdict;
	lb_copy_text(backoff->reason, sizeof(backoff->reason), attempt->reason);
	count_attempt(&uploader->report, attempt);
	backoff->delay = LB_MIN(LB_MAX(2 * backoff->delay, first_delay), LONGEST_DELAY);

	/* Spread, or all the hosts that one outage stopped would come back in step. */
	uint64_t now = lb_now();

	backoff->retry_at = now + backoff->delay - lb_hash_u64(now) % (backoff->delay / 2);
	uploader->failed[kind] = attempt->entry;
	uploader->entries_are_stale = true;
}

static void begin_attempt(struct lb_uploader *uploader, const struct lb_outbox_entry *entry)
{
	char *failed = uploader->failed[kind_of(entry)].name;

	if (strcmp(entry->name, failed) <= 0)
		*failed = '\0'; /* all have had their turn */
	uploader->attempt.entry = *entry;
	if (lb_attempt_begin(&uploader->attempt, &uploader->destination, uploader->queue))
		return;
	if (uploader->attempt.entry.gone)
		uploader->entries_are_stale = true;
	else
		note_failure(uploader);
}

static void end_attempt(struct lb_uploader *uploader)
{
	lb_attempt_end(&uploader->attempt);
	if (uploader->attempt.verdict == LB_UPLOAD_STORED)
		note_success(uploader);
	else
		note_failure(uploader);
}

static void send_what_is_due(struct lb_uploader *uploader)
{
	if (!uploader->entries.count || uploader->attempt.companion.pid)
		return;
	if (lb_destination_has_new_credentials(&uploader->destination))
		uploader->backoffs[SNAPSHOTS].retry_at = uploader->backoffs[TABLES].retry_at = 0;
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		const struct lb_outbox_entry *entry = next_of(uploader, kind);

		if (entry && lb_now() >= uploader->backoffs[kind].retry_at) {
			begin_attempt(uploader, entry);
			return;
		}
	}
}

static uint64_t next_look(const struct lb_uploader *uploader, uint64_t now)
{
	uint64_t converts_at = uploader->converter.retry_at;
	uint64_t time = converts_at > now ? LB_MIN(converts_at, now + LB_MINUTE) : now + LB_MINUTE;

	for (enum kind kind = 0; kind < KIND_COUNT && !uploader->attempt.companion.pid; kind++)
		if (next_of(uploader, kind))
			time = LB_MIN(time, LB_MIN(uploader->backoffs[kind].retry_at,
						   now + CREDENTIALS_POLL));
	return time;
}

static void wait_for_work(struct lb_uploader *uploader)
{
	const struct lb_companion *companion = &uploader->attempt.companion;
	struct lb_converter *converter = &uploader->converter;
	struct pollfd sources[] = {{uploader->wake_fd, POLLIN},
				   {companion->pid ? companion->fd : -1, POLLIN},
				   {converter->pid ? converter->fd : -1, POLLIN}};
	uint64_t now = lb_now();
	struct timespec timeout = lb_timespec(lb_sub_or_zero(next_look(uploader, now), now));
	eventfd_t count;

	ppoll(sources, LB_COUNT(sources), &timeout, NULL);
	if (eventfd_read(uploader->wake_fd, &count) == 0)
		uploader->entries_are_stale = true;
	if (sources[1].revents)
		end_attempt(uploader);
	if (sources[2].revents)
		lb_converter_listen(converter);
}

static bool has_room_for_tables(const struct lb_uploader *uploader)
{
	return !next_of(uploader, TABLES) && !uploader->unreadable;
}

static void work(void *context)
{
	struct lb_uploader *uploader = context;

	for (rescan(uploader); !uploader->stopping; wait_for_work(uploader)) {
		if (uploader->entries_are_stale)
			rescan(uploader);
		send_what_is_due(uploader);
		if (uploader->entries_are_stale)
			rescan(uploader);
		while (lb_converter_step(&uploader->converter, has_room_for_tables(uploader)))
			rescan(uploader);
		publish(uploader);
	}
	lb_converter_stop(&uploader->converter);
	lb_companion_stop(&uploader->attempt.companion);
	rescan(uploader);
	if (uploader->entries.count)
		uploader->say("%zu left to upload; the next recorder in this directory does that",
			      uploader->entries.count);
}

static void expect(struct lb_consumer *consumer, const char *path)
{
	struct lb_uploader *uploader = LB_CONTAINER_OF(consumer, struct lb_uploader, consumer);

	lb_error_free(uploader->queue_error);
	uploader->queue_error = lb_outbox_expect(uploader->queue, path, &uploader->expected);
}

static void settle(struct lb_consumer *consumer, const char *path, bool is_sealed)
{
	struct lb_uploader *uploader = LB_CONTAINER_OF(consumer, struct lb_uploader, consumer);

	if (!uploader->queue_error)
		uploader->queue_error = lb_outbox_settle(uploader->queue, &uploader->expected);
}

static void on_sealed(struct lb_consumer *consumer, const char *path,
		      const struct lb_trigger_info *trigger)
{
	struct lb_uploader *uploader = LB_CONTAINER_OF(consumer, struct lb_uploader, consumer);

	if (uploader->queue_error) {
		uploader->say("%s will not be uploaded: %s", path, uploader->queue_error->message);
		uploader->never_queued++;
		uploader->never_queued_without_rdma += strcmp(trigger->kind, LB_RDMA_TRIGGER) != 0;
	}
	/* Even so, since the quota may have removed some that were queued. */
	eventfd_write(uploader->wake_fd, 1);
}

static void on_stretch(struct lb_consumer *consumer, const char *path,
		       const struct lb_trigger_info *trigger)
{
	eventfd_write(LB_CONTAINER_OF(consumer, struct lb_uploader, stretch_consumer)->wake_fd, 1);
}

static void free_uploader(void *state)
{
	struct lb_uploader *uploader = state;

	lb_attempt_release(&uploader->attempt);
	lb_converter_release(&uploader->converter);
	lb_destination_release(&uploader->destination);
	lb_vector_release(&uploader->entries);
	lb_error_free(uploader->queue_error);
	lb_close(&uploader->wake_fd);
	pthread_mutex_destroy(&uploader->lock);
	free(uploader->queue);
	free(uploader->host);
	free(uploader);
}

struct lb_error *lb_uploader_new(const struct lb_upload_settings *settings, const char *host,
				 struct lb_uploader **made)
{
	struct lb_uploader *uploader = calloc(1, sizeof(*uploader));

	if (!uploader)
		return lb_error_no_memory();
	pthread_mutex_init(&uploader->lock, NULL);
	uploader->consumer = (struct lb_consumer){expect, settle, on_sealed};
	uploader->stretch_consumer.on_sealed = on_stretch;
	uploader->sends_tables = uploader->published.tables.is_on = settings->tables;
	uploader->wake_fd = -1;
	LB_TRY(lb_background_job_new(work, free_uploader, uploader, &uploader->job));
	*made = uploader;
	if (!(uploader->host = strdup(host)))
		return lb_error_no_memory();
	uploader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (uploader->wake_fd < 0)
		return lb_error_os(errno, "cannot make an eventfd");
	LB_TRY(lb_destination_open(&uploader->destination, settings, host));
	uploader->published.address = uploader->report.address = uploader->destination.address;
	return NULL;
}

struct lb_error *lb_uploader_start(struct lb_uploader *uploader, const char *directory,
				   lb_log_function *say)
{
	uploader->say = say;
	uploader->queue = lb_aprintf("%s/" LB_OUTBOX_DIRECTORY, directory);
	if (!uploader->queue)
		return lb_error_no_memory();
	if (uploader->sends_tables)
		LB_TRY(lb_converter_open(&uploader->converter, directory, uploader->queue,
					 uploader->host, say));
	tell(uploader, lb_outbox_recover(uploader->queue));
	return lb_error_prefix(lb_background_job_start(uploader->job), "cannot upload");
}

void lb_uploader_free(struct lb_uploader *uploader)
{
	if (!uploader)
		return;
	uploader->stopping = true;
	eventfd_write(uploader->wake_fd, 1);
	lb_background_job_finish(uploader->job, lb_now() + TIME_TO_STOP);
}

struct lb_consumer *lb_uploader_consumer(struct lb_uploader *uploader)
{
	return &uploader->consumer;
}

struct lb_consumer *lb_uploader_stretch_consumer(struct lb_uploader *uploader)
{
	return &uploader->stretch_consumer;
}

struct lb_upload_report lb_uploader_report(struct lb_uploader *uploader)
{
	pthread_mutex_lock(&uploader->lock);

	struct lb_upload_report report = uploader->published;

	pthread_mutex_unlock(&uploader->lock);
	report.all.lost += uploader->never_queued;
	report.without_rdma.lost += uploader->never_queued_without_rdma;
	return report;
}
