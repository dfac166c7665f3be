#include "ship/upload/converter.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "base/spawn.h"
#include "base/text.h"
#include "model/incident.h"
#include "model/table_files.h"
#include "ship/upload/outbox.h"
#include "store/snapshot/snapshot.h"

#define LOWEST_PRIORITY 19
#define FIRST_DELAY (2 * LB_SECOND)
/* They take four minutes. Those on a full disk do not count. */
#define MOST_FAILURES 8
#define FULL_BELOW (128 * LB_MIB)

struct lb_error *lb_converter_open(struct lb_converter *converter, const char *directory,
				   const char *queue, const char *host, lb_log_function *say)
{
	/* Whoever started us may have ignored it, and then no exit status is kept. */
	signal(SIGCHLD, SIG_DFL);
	*converter = (struct lb_converter){
		.report.is_on = true,
		.archive = lb_aprintf("%s/" LB_ARCHIVE_DIRECTORY, directory),
		.tables = lb_aprintf("%s/" LB_TABLES_DIRECTORY, directory),
		.cursor = lb_aprintf("%s/" LB_TABLES_DIRECTORY "/.converted", directory),
		.queue = queue,
		.host = host,
		.say = say,
	};
	return converter->archive && converter->tables && converter->cursor ? NULL
									    : lb_error_no_memory();
}

static void fail(struct lb_converter *converter, struct lb_error *error)
{
	struct lb_conversion_report *report = &converter->report;

	if (strncmp(report->error, error->message, sizeof(report->error) - 1) != 0)
		converter->say("cannot make tables to upload: %s; it is tried again",
			       error->message);
	lb_copy_text(report->error, sizeof(report->error), error->message);
	converter->retry_at =
		lb_now() + (FIRST_DELAY << LB_MIN(converter->failures, MOST_FAILURES));
	converter->failures++;
	lb_error_free(error);
}

static struct lb_error *enqueue(void *context, const struct lb_table_file *file)
{
	const struct lb_converter *converter = context;

	return file->is_claim ? NULL : lb_outbox_add_table(converter->queue, file);
}

static struct lb_error *recover(struct lb_converter *converter)
{
	struct lb_archive_name name;

	if (lb_read_line(AT_FDCWD, converter->cursor, name.text, sizeof(name.text))) {
		if (!lb_archive_parse_name(name.text, &converter->done))
			converter->done = (struct lb_archive_file){0};
	} else if (errno != ENOENT) {
		return lb_error_os(errno, "cannot read %s", converter->cursor);
	}
	converter->accounted = LB_MAX(converter->accounted, converter->done.last);
	LB_TRY(lb_list_table_files(converter->tables, enqueue, converter));
	converter->has_recovered = true;
	return NULL;
}

static void count_lost(struct lb_converter *converter, uint64_t last, const char *why)
{
	uint64_t count = lb_sub_or_zero(last, converter->accounted);

	if (!count)
		return;
	converter->say("%" PRIu64 " stretch%s will not reach the tables: %s", count,
		       count == 1 ? "" : "es", why);
	converter->report.lost += count;
	converter->accounted = last;
}

/* Sets `next`, which is all zeroes if nothing waits. */
static struct lb_error *look(struct lb_converter *converter)
{
	LB_CLEANUP(lb_vector_release) lb_archive_files files = {0};
	LB_AUTOCLOSE int fd = lb_open(converter->archive, O_RDONLY | O_DIRECTORY);
	struct lb_archive_file *done = &converter->done, *next = &converter->next;

	if (fd < 0 && errno != ENOENT)
		return lb_error_os(errno, "cannot read %s", converter->archive);
	if (fd >= 0)
		LB_TRY(lb_archive_list(fd, LB_ALL_TIME, UINT64_MAX, &files));
	/* Numbers begin again in an archive that somebody has emptied. */
	if (files.count && files.items[files.count - 1].last < done->last &&
	    files.items->recorder != done->recorder && files.items->wall.since > done->wall.since) {
		*done = (struct lb_archive_file){0};
		converter->accounted = converter->after_gap = 0;
	}
	*next = (struct lb_archive_file){0};
	converter->report.waiting = 0;
	lb_vector_for_each(file, &files) {
		if (file->last <= done->last)
			continue;
		converter->report.waiting += file->last - LB_MAX(file->first - 1, done->last);
		if (next->first)
			continue;
		*next = *file;
		if (done->last && !lb_archive_follows(done, file) &&
		    (file == files.items || file->recorder == done->recorder))
			count_lost(converter, file->first - 1, "the archive dropped it first");
	}
	return NULL;
}

/* `choice` is one more option, or NULL. */
static struct lb_error *run_export(struct lb_converter *converter, const char *choice,
				   const char *path, int input_fd)
{
	const char *words[] = {
		"lookback", "export", "--format=parquet", "-o", converter->tables, choice, "--",
		path,	    NULL};
	int ends[2];

	if (!choice)
		memmove(words + 5, words + 6, 3 * sizeof(*words));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return lb_error_os(errno, "cannot run the export");

	LB_AUTOCLOSE int ours = ends[0];
	LB_AUTOCLOSE int theirs = ends[1];
	pid_t pid;
	int failure =
		lb_spawn(&(struct lb_spawn){(char **)words, environ, input_fd, theirs,
					    .program = "/proc/self/exe", .joins_errors = true},
			 &pid);

	if (failure)
		return lb_error_os(failure, "cannot run the export");
	setpriority(PRIO_PROCESS, pid, LOWEST_PRIORITY);
	converter->pid = pid;
	converter->fd = lb_steal_fd(&ours);
	converter->printed_size = 0;
	return NULL;
}

static struct lb_error *export_stretch(struct lb_converter *converter)
{
	const struct lb_archive_file *done = &converter->done;
	LB_AUTOFREE char *path =
		lb_aprintf("%s/%s", converter->archive, lb_archive_name(&converter->next).text);
	uint64_t middle = done->wall.since + lb_range_length(done->wall) / 2;
	char since[48];

	/* If it was joined with earlier ones since, the last one's claims tell where they end. */
	snprintf(since, sizeof(since), "--since=@%" PRIu64 ".%09" PRIu64, middle / LB_SECOND,
		 middle % LB_SECOND);
	return path ? run_export(converter, converter->next.first > done->last ? NULL : since, path,
				 -1)
		    : lb_error_no_memory();
}

/* By the wall clock, which alone goes on through a reboot. */
static struct lb_range missing_time(const struct lb_converter *converter)
{
	const struct lb_archive_file *done = &converter->done, *next = &converter->next;

	return done->last && done->last < next->first && !lb_archive_follows(done, next)
		       ? (struct lb_range){done->wall.until, next->wall.since}
		       : LB_NO_TIME;
}

/* Its clock is read where the gap begins, so that a second try meets the claims of the first. */
static struct lb_error *write_gap(const struct lb_converter *converter, int fd)
{
	struct lb_range time = missing_time(converter);
	bool is_whole = converter->done.last + 1 == converter->next.first;
	struct lb_gap gap = {LB_STREAM_COUNT, time,
			     is_whole ? LB_GAP_NO_RECORDER : LB_GAP_NOT_ARCHIVED, LB_ABSENT,
			     LB_ABSENT};
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {.covered = {time.until, time.until}};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot_writer) writer = NULL;

	lb_catalog_init(&catalog);

	struct lb_event event = lb_gap_event(&catalog, &gap);

	LB_TRY(lb_catalog_check(&catalog));
	LB_TRY(lb_meta_set(&meta, "host", "%s", converter->host));
	if (!lb_vector_push(&meta.clock, ((struct lb_clock_point){time.since, time.since})))
		return lb_error_no_memory();
	LB_TRY(lb_snapshot_writer_new(fd, &catalog, &writer));
	LB_TRY(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	return lb_snapshot_writer_finish(writer, &meta);
}

static struct lb_error *export_gap(struct lb_converter *converter)
{
	LB_AUTOCLOSE int fd = memfd_create("lookback-gap", MFD_CLOEXEC);

	if (fd < 0)
		return lb_error_os(errno, "cannot run the export");
	LB_TRY(write_gap(converter, fd));
	lseek(fd, 0, SEEK_SET);
	return run_export(converter, "--stream=gap", "-", fd);
}

static struct lb_error *start(struct lb_converter *converter)
{
	converter->exports_gap = lb_range_length(missing_time(converter)) &&
				 converter->after_gap != converter->next.first;
	return converter->exports_gap ? export_gap(converter) : export_stretch(converter);
}

bool lb_converter_step(struct lb_converter *converter, bool has_room)
{
	bool recovers = !converter->has_recovered, is_due = lb_now() >= converter->retry_at;

	if (!converter->report.is_on || converter->pid || (recovers && !is_due))
		return false;

	struct lb_error *error = (recovers ? recover(converter) : NULL) ?: look(converter);

	if (!error && !recovers && is_due && has_room && converter->next.first)
		error = start(converter);
	if (error && is_due)
		fail(converter, error);
	else
		lb_error_free(error);
	return recovers;
}

static struct lb_error *drop_older_claim(void *context, const struct lb_table_file *file)
{
	const struct lb_converter *converter = context;

	if (file->is_claim && strcmp(file->name, LB_EMPTY_TABLE) != 0 &&
	    !lb_table_file_is_of(file, converter->done.first, converter->done.last))
		unlink(file->path);
	return NULL;
}

static void forget_failures(struct lb_converter *converter)
{
	converter->failures = converter->retry_at = 0;
	converter->report.error[0] = '\0';
}

static struct lb_error *move_on(struct lb_converter *converter)
{
	LB_OWNED(lb_atomic_file) file = NULL;
	struct lb_archive_name name = lb_archive_name(&converter->next);

	mkdir(converter->tables, 0700);
	LB_TRY(lb_atomic_file_open(converter->cursor, &file));
	if (dprintf(file->fd, "%s\n", name.text) < 0)
		return lb_error_os(errno, "cannot write %s", converter->cursor);
	LB_TRY(lb_atomic_file_commit(file));
	converter->done = converter->next;
	converter->accounted = converter->done.last;
	forget_failures(converter);
	return lb_list_table_files(converter->tables, drop_older_claim, converter);
}

static struct lb_error *describe_failure(struct lb_converter *converter, int status)
{
	static const char prefix[] = "lookback: ";
	const char *last = "the export failed";

	if (WIFSIGNALED(status))
		return lb_error_new("the export died of %s", lb_signal_name(WTERMSIG(status)).text);
	converter->printed[converter->printed_size] = '\0';
	for (char *rest = converter->printed, *line; (line = strsep(&rest, "\n"));)
		if (lb_starts_with(line, prefix))
			last = line + strlen(prefix);
	return lb_error_new("%s", last);
}

static bool is_disk_full(const char *path)
{
	struct statvfs disk;

	return statvfs(path, &disk) == 0 && disk.f_bavail * disk.f_frsize < FULL_BELOW;
}

static struct lb_error *conclude(struct lb_converter *converter, int status)
{
	LB_OWNED(lb_error) error = status ? describe_failure(converter, status) : NULL;

	/* What a failed export has put in place is whole too. */
	converter->has_recovered = false;
	if (error && (converter->failures + 1 < MOST_FAILURES || is_disk_full(converter->archive)))
		return LB_STEAL(error);
	if (converter->exports_gap) {
		if (error)
			converter->say("a gap will not reach the tables: %s", error->message);
		converter->after_gap = converter->next.first;
		forget_failures(converter);
		return NULL;
	}

	uint64_t before = LB_MAX(converter->next.first - 1, converter->accounted);

	LB_TRY(move_on(converter));
	if (error) {
		converter->accounted = before;
		count_lost(converter, converter->done.last, error->message);
	} else {
		converter->report.converted += lb_sub_or_zero(converter->done.last, before);
	}
	return NULL;
}

static int reap(struct lb_converter *converter)
{
	int status = 0;

	lb_close(&converter->fd);
	if (TEMP_FAILURE_RETRY(waitpid(converter->pid, &status, 0)) < 0)
		status = W_EXITCODE(1, 0);
	converter->pid = 0;
	return status;
}

void lb_converter_listen(struct lb_converter *converter)
{
	const size_t half = sizeof(converter->printed) / 2;

	/* Only its last words matter. */
	if (converter->printed_size > half) {
		memmove(converter->printed, converter->printed + converter->printed_size - half,
			half);
		converter->printed_size = half;
	}

	ssize_t size = read(converter->fd, converter->printed + converter->printed_size, half - 1);

	if (size > 0) {
		converter->printed_size += size;
		return;
	}

	struct lb_error *error = conclude(converter, reap(converter));

	if (error)
		fail(converter, error);
}

void lb_converter_stop(struct lb_converter *converter)
{
	if (!converter->pid)
		return;
	kill(converter->pid, SIGKILL);
	reap(converter);
}

void lb_converter_release(struct lb_converter *converter)
{
	lb_converter_stop(converter);
	free(converter->archive);
	free(converter->tables);
	free(converter->cursor);
}
