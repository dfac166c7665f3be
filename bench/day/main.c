/*
 * Writes the archive of a simulated host (host.h) to DIRECTORY/archive, and its figures to standard
 * output as JSON. Usage: simulated_day DIRECTORY [NAME=NUMBER...]
 *
 *   cpus=64 containers=200
 *   seconds=86400   how long it runs, and --keep
 *   whole=3600      --keep-detail
 *   bytes=N         --keep-size; 1 GiB
 *   sealed=225      the seconds in a file as it is sealed
 *   incident=14700  the second in which the burst begins. The stall comes a minute later.
 *   repeats=1       a shortcut: calm thinned files copy the first, or its start, to later times
 *
 * The archive's rules first run through the whole time on sizes alone, taking each sealed file to
 * be as large as the first and each thinning to hit its size. Then the files that are left are
 * made. The sealed files from which the incident's was thinned are left in DIRECTORY/truth.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host.h"
#include "model/resolution.h"
#include "store/archive/retention.h"
#include "store/snapshot/snapshot.h"
#include "store/thinning/thin.h"

#define START LB_HOUR
#define WALL_START (1772323200 * LB_SECOND) /* 2026-03-01 00:00 UTC */
#define ALIKE 0.1 /* a repeat may be this much larger than its place, or smaller */

static struct {
	uint64_t cpus, containers, seconds, whole, sealed, bytes, incident, repeats;
} shape = {64, 200, 86400, 3600, 225, LB_GIB, 14700, 1};
static int archive_fd, truth_fd;
static uint64_t thinning_time, thinned_length, most_one_in;

static int check(int result, const char *what)
{
	must(result < 0 ? lb_error_os(errno, "%s", what) : NULL);
	return result;
}

static struct lb_archive_file sealed_file(uint64_t number)
{
	uint64_t length = shape.sealed * LB_SECOND, wall = WALL_START + (number - 1) * length;

	return (struct lb_archive_file){.first = number,
					.last = number,
					.recorder = 1,
					.writes = 1,
					.wall = {wall, wall + length},
					.length = length};
}

static struct lb_range time_of(const struct lb_archive_file *file)
{
	return (struct lb_range){file->wall.since - WALL_START + START,
				 file->wall.until - WALL_START + START};
}

static int create(int directory, const struct lb_archive_file *file)
{
	struct lb_archive_name name = lb_archive_name(file);

	return check(openat(directory, name.text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644),
		     name.text);
}

static void describe(struct lb_meta *meta, struct lb_range covered)
{
	struct lb_clock_point start = {START, WALL_START};

	meta->covered = covered;
	meta->streams = LB_STREAM_BIT(LB_STREAM_CPU) | LB_STREAM_BIT(LB_STREAM_WAIT) |
			LB_STREAM_BIT(LB_STREAM_FAULT) | LB_STREAM_BIT(LB_STREAM_COUNTER) |
			LB_GAP_BIT;
	must(lb_meta_set(meta, "host", "simulated"));
	must(lb_meta_set(meta, "frequency", "%d", FREQUENCY));
	must(lb_vector_push(&meta->clock, start) ? NULL : lb_error_no_memory());
}

static int seal(int directory, struct lb_archive_file file, bool keeps_name)
{
	int fd = create(directory, &file);
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	if (!keeps_name)
		unlinkat(directory, lb_archive_name(&file).text, 0);
	describe(&meta, time_of(&file));
	must(lb_snapshot_writer_new(fd, &catalog, &writer));
	for (uint64_t time = meta.covered.since; time < meta.covered.until; time += LB_SECOND)
		host_run_second(time, lb_snapshot_writer_sink(writer));
	host_put_ongoing(meta.covered.until, lb_snapshot_writer_sink(writer));
	must(lb_snapshot_writer_finish(writer, &meta));
	return fd;
}

static int seal_and_thin(const struct lb_archive_file *file, bool keeps_truth)
{
	int fd = create(archive_fd, file);
	LB_CLEANUP(lb_vector_release) LB_VECTOR(int) inputs = {0};
	struct lb_thinned result;

	for (uint64_t number = file->first; number <= file->last; number++) {
		if (!lb_vector_push(&inputs, seal(truth_fd, sealed_file(number), keeps_truth)))
			must(lb_error_no_memory());
		if (!thinned_length && inputs.count <= MAX_PARTS)
			host_remember_rises(inputs.count);
	}
	thinning_time -= lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	must(lb_thin(&(struct lb_thinning){inputs.items, inputs.count, file->size}, fd, &result));
	thinning_time += lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	thinned_length += file->length;
	most_one_in = LB_MAX(most_one_in, result.one_in);
	lb_vector_for_each(input, &inputs)
		close(*input);
	return fd;
}

struct copier {
	struct lb_sink sink;
	struct lb_sink *next;
	uint64_t shift, until;
};

static struct lb_error *put_later(struct lb_sink *sink, const struct lb_event *event)
{
	struct copier *copier = LB_CONTAINER_OF(sink, struct copier, sink);
	struct lb_event later = *event;

	later.at[LB_COL_TIME] += copier->shift;
	if (lb_event_end(&later) > copier->until)
		return NULL;
	if (event->stream == LB_STREAM_COUNTER)
		later.at[LB_COL_VALUE] = host_repeat_reading(event);
	return lb_sink_put(copier->next, &later);
}

static void repeat(struct lb_snapshot *first, const struct lb_archive_file *file)
{
	LB_AUTOCLOSE int fd = create(archive_fd, file);
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	uint64_t shift = time_of(file).since - lb_snapshot_meta(first)->covered.since;

	describe(&meta, time_of(file));
	must(lb_resolution_join(&meta, lb_snapshot_meta(first), shift));
	must(lb_snapshot_writer_new(fd, &catalog, &writer));

	struct copier copier = {
		{put_later}, lb_snapshot_writer_sink(writer), shift, meta.covered.until};

	must(lb_snapshot_scan(first, LB_ALL_STREAMS, LB_ALL_TIME, &copier.sink));
	must(lb_snapshot_writer_finish(writer, &meta));
	host_skip_repeat(file->last - file->first + 1, file->length);
}

static void take_step(lb_archive_files *files, struct lb_archive_step step)
{
	struct lb_archive_file *first = &files->items[step.first], *end = first + step.count;
	struct lb_archive_file *kept = first;

	if (step.action == LB_ARCHIVE_REWRITE) {
		for (const struct lb_archive_file *each = first + 1; each < end; each++) {
			first->last = each->last;
			first->wall.until = each->wall.until;
			first->length += each->length;
			first->size += each->size;
		}
		first->writes++;
		first->is_thinned |= step.size < first->size;
		first->size = LB_MIN(first->size, step.size);
		kept++;
	}
	memmove(kept, end, (files->items + files->count - end) * sizeof(*end));
	files->count -= end - kept;
}

static void plan_files(lb_archive_files *files, uint64_t sealed_size)
{
	struct lb_retention rules = {shape.seconds * LB_SECOND, shape.bytes,
				     shape.whole * LB_SECOND};

	for (uint64_t number = 1; number <= shape.seconds / shape.sealed; number++) {
		struct lb_archive_file file = sealed_file(number);
		struct lb_archive_step step;

		file.size = sealed_size;
		must(lb_vector_push(files, file) ? NULL : lb_error_no_memory());
		while ((step = lb_retention_next(&rules, files)).action != LB_ARCHIVE_REST)
			take_step(files, step);
	}
}

static double rate_of(const struct lb_archive_file *file)
{
	return (double)file->size / file->length;
}

static void make_files(const lb_archive_files *files, uint64_t burst)
{
	const struct lb_archive_file *oldest = files->items;
	LB_OWNED(lb_snapshot) first = NULL;

	lb_vector_for_each(file, files) {
		bool has_incident = lb_range_holds(time_of(file), burst);
		bool is_calm = !lb_ranges_overlap(time_of(file),
						  (struct lb_range){burst, burst + 2 * LB_MINUTE});

		if (file->writes == 1) {
			close(seal(archive_fd, *file, true));
		} else if (first && is_calm && file->length <= oldest->length &&
			   fabs(rate_of(oldest) / rate_of(file) - 1) <= ALIKE) {
			repeat(first, file);
		} else {
			LB_AUTOCLOSE int fd = seal_and_thin(file, has_incident);

			if (file != oldest || !is_calm || !shape.repeats ||
			    file->last - file->first >= MAX_PARTS)
				continue;
			must(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &catalog, NULL,
						   &first));
		}
	}
}

static void read_shape(int argc, char **argv)
{
	static const struct {
		const char *prefix;
		uint64_t *number;
	} words[] = {{"cpus=", &shape.cpus},	     {"containers=", &shape.containers},
		     {"seconds=", &shape.seconds},   {"whole=", &shape.whole},
		     {"sealed=", &shape.sealed},     {"bytes=", &shape.bytes},
		     {"incident=", &shape.incident}, {"repeats=", &shape.repeats}};

	for (int i = 2; i < argc; i++) {
		size_t word = 0;

		while (word < LB_COUNT(words) && !lb_starts_with(argv[i], words[word].prefix))
			word++;
		if (word == LB_COUNT(words))
			must(lb_error_usage("unknown argument '%s'", argv[i]));
		*words[word].number = strtoull(argv[i] + strlen(words[word].prefix), NULL, 10);
	}
	if (argc < 2 || !shape.cpus || shape.cpus > MAX_CPUS ||
	    shape.containers <= STALLING_CONTAINER || !shape.sealed || shape.seconds < shape.sealed)
		must(lb_error_usage("usage: simulated_day DIRECTORY [NAME=NUMBER...]"));
}

static int make_directory(int parent, const char *name)
{
	mkdirat(parent, name, 0755);
	return check(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), name);
}

int main(int argc, char **argv)
{
	LB_CLEANUP(lb_vector_release) lb_archive_files files = {0};

	read_shape(argc, argv);

	LB_AUTOCLOSE int directory = make_directory(AT_FDCWD, argv[1]);
	uint64_t burst = START + shape.incident * LB_SECOND + 300 * LB_MILLISECOND;

	archive_fd = make_directory(directory, LB_ARCHIVE_DIRECTORY);
	truth_fd = make_directory(directory, "truth");
	host_make((struct host_shape){shape.cpus, shape.containers, burst, burst + LB_MINUTE});
	host_start(START);

	LB_AUTOCLOSE int trial = seal(truth_fd, sealed_file(1), false);

	plan_files(&files, lseek(trial, 0, SEEK_END));
	host_start(time_of(files.items).since);
	make_files(&files, burst);
	printf("{\"burst\": %.1f, \"stall\": %.1f, \"one_in\": %" PRIu64
	       ", \"thinning_seconds\": %.3f, \"thinned_samples\": %" PRIu64 "}\n",
	       (WALL_START + burst - START) * 1e-9, (WALL_START + burst - START + LB_MINUTE) * 1e-9,
	       most_one_in, thinning_time * 1e-9,
	       thinned_length / LB_SECOND * shape.cpus * FREQUENCY);
	return 0;
}
