/*
 * Writes the archive of a simulated host (host.h) to DIRECTORY/archive, and its figures to standard
 * output as JSON. Usage: simulated_day DIRECTORY [NAME=NUMBER...]
 *
 *   cpus=64 containers=200
 *   seconds=86400   in all
 *   whole=3600      the last seconds, which are not thinned
 *   sealed=225      the seconds in a file as it is sealed
 *   thinned=1800    and in one that is thinned: a multiple of that
 *   bytes=N         for the archive; 1 GiB
 *   incident=14700  the second in which the burst begins. The stall comes a minute later.
 *   repeats=1       a shortcut: calm thinned files are copies of the first, with later times
 *
 * The sealed files from which the incident's file was thinned are left in DIRECTORY/truth.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host.h"
#include "model/resolution.h"
#include "store/archive/listing.h"
#include "store/snapshot/snapshot.h"
#include "store/thinning/thin.h"

#define START LB_HOUR
#define WALL_START (1772323200 * LB_SECOND) /* 2026-03-01 00:00 UTC */
#define MAX_INPUTS 64
#define FILLED 0.95 /* of the archive's bytes */

static struct {
	uint64_t cpus, containers, seconds, whole, sealed, thinned, bytes, incident, repeats;
} shape = {64, 200, 86400, 3600, 225, 1800, LB_GIB, 14700, 1};
static int archive_fd, truth_fd;
static uint64_t thinning_time, thinned_seconds, thinned_size, most_one_in;

static int check(int result, const char *what)
{
	must(result < 0 ? lb_error_os(errno, "%s", what) : NULL);
	return result;
}

static struct lb_range range_of(uint64_t second, uint64_t seconds)
{
	return (struct lb_range){START + second * LB_SECOND,
				 START + (second + seconds) * LB_SECOND};
}

static struct lb_archive_name name_of(uint64_t second, uint64_t seconds, bool is_thinned)
{
	uint64_t wall = WALL_START + second * LB_SECOND;

	return lb_archive_name(&(struct lb_archive_file){
		.first = second / shape.sealed + 1,
		.last = (second + seconds) / shape.sealed,
		.recorder = 1,
		.writes = 1 + is_thinned,
		.is_thinned = is_thinned,
		.wall = {wall, wall + seconds * LB_SECOND},
		.length = seconds * LB_SECOND,
	});
}

static int create(int directory, struct lb_archive_name name)
{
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

static int seal(int directory, uint64_t second)
{
	int fd = create(directory, name_of(second, shape.sealed, false));
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	describe(&meta, range_of(second, shape.sealed));
	must(lb_snapshot_writer_new(fd, &catalog, &writer));
	for (uint64_t time = meta.covered.since; time < meta.covered.until; time += LB_SECOND)
		host_run_second(time, lb_snapshot_writer_sink(writer));
	host_put_ongoing(meta.covered.until, lb_snapshot_writer_sink(writer));
	must(lb_snapshot_writer_finish(writer, &meta));
	return fd;
}

static int seal_and_thin(uint64_t second, bool keeps_truth)
{
	int inputs[MAX_INPUTS], fd = create(archive_fd, name_of(second, shape.thinned, true));
	struct lb_thinning thinning = {inputs};
	struct lb_thinned result;
	uint64_t size = 0;

	for (uint64_t at = second; at < second + shape.thinned; at += shape.sealed) {
		inputs[thinning.input_count] = seal(truth_fd, at);
		size += lseek(inputs[thinning.input_count++], 0, SEEK_END);
		if (!keeps_truth)
			unlinkat(truth_fd, name_of(at, shape.sealed, false).text, 0);
	}
	thinning.size = thinned_size =
		lb_sub_or_zero(FILLED * shape.bytes, size * shape.whole / shape.thinned) /
		((shape.seconds - shape.whole) / shape.thinned);
	thinning_time -= lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	must(lb_thin(&thinning, fd, &result));
	thinning_time += lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	thinned_seconds += shape.thinned;
	most_one_in = LB_MAX(most_one_in, result.one_in);
	while (thinning.input_count)
		close(inputs[--thinning.input_count]);
	return fd;
}

struct copier {
	struct lb_sink sink;
	struct lb_sink *next;
	uint64_t shift;
};

static struct lb_error *put_later(struct lb_sink *sink, const struct lb_event *event)
{
	struct copier *copier = LB_CONTAINER_OF(sink, struct copier, sink);
	struct lb_event later = *event;

	later.at[LB_COL_TIME] += copier->shift;
	if (event->stream == LB_STREAM_COUNTER)
		later.at[LB_COL_VALUE] = host_repeat_reading(event);
	return lb_sink_put(copier->next, &later);
}

static void repeat(struct lb_snapshot *first, uint64_t second)
{
	LB_AUTOCLOSE int fd = create(archive_fd, name_of(second, shape.thinned, true));
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	describe(&meta, range_of(second, shape.thinned));
	must(lb_resolution_join(&meta, lb_snapshot_meta(first), second * LB_SECOND));
	must(lb_snapshot_writer_new(fd, &catalog, &writer));

	struct copier copier = {{put_later}, lb_snapshot_writer_sink(writer), second * LB_SECOND};

	must(lb_snapshot_scan(first, LB_ALL_STREAMS, LB_ALL_TIME, &copier.sink));
	must(lb_snapshot_writer_finish(writer, &meta));
	host_skip_repeat(shape.thinned * LB_SECOND);
}

static void read_shape(int argc, char **argv)
{
	static const struct {
		const char *prefix;
		uint64_t *number;
	} words[] = {{"cpus=", &shape.cpus},	   {"containers=", &shape.containers},
		     {"seconds=", &shape.seconds}, {"whole=", &shape.whole},
		     {"sealed=", &shape.sealed},   {"thinned=", &shape.thinned},
		     {"bytes=", &shape.bytes},	   {"incident=", &shape.incident},
		     {"repeats=", &shape.repeats}};

	for (int i = 2; i < argc; i++) {
		size_t word = 0;

		while (word < LB_COUNT(words) && !lb_starts_with(argv[i], words[word].prefix))
			word++;
		if (word == LB_COUNT(words))
			must(lb_error_usage("unknown argument '%s'", argv[i]));
		*words[word].number = strtoull(argv[i] + strlen(words[word].prefix), NULL, 10);
	}
	if (argc < 2 || !shape.cpus || shape.cpus > MAX_CPUS ||
	    shape.containers <= STALLING_CONTAINER || !shape.sealed || !shape.thinned ||
	    shape.thinned % shape.sealed || shape.thinned / shape.sealed > MAX_INPUTS ||
	    shape.whole > shape.seconds || (shape.seconds - shape.whole) % shape.thinned)
		must(lb_error_usage("usage: simulated_day DIRECTORY [NAME=NUMBER...]"));
}

static int make_directory(int parent, const char *name)
{
	mkdirat(parent, name, 0755);
	return check(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), name);
}

int main(int argc, char **argv)
{
	LB_OWNED(lb_snapshot) first = NULL;
	uint64_t second = 0;

	read_shape(argc, argv);

	LB_AUTOCLOSE int directory = make_directory(AT_FDCWD, argv[1]);
	uint64_t burst = START + shape.incident * LB_SECOND + 300 * LB_MILLISECOND;

	archive_fd = make_directory(directory, LB_ARCHIVE_DIRECTORY);
	truth_fd = make_directory(directory, "truth");
	host_start(
		(struct host_shape){shape.cpus, shape.containers, START, burst, burst + LB_MINUTE});
	for (; second < shape.seconds - shape.whole; second += shape.thinned) {
		bool has_incident = shape.incident - second < shape.thinned;

		if (first && !has_incident) {
			repeat(first, second);
			continue;
		}

		LB_AUTOCLOSE int fd = seal_and_thin(second, has_incident);

		if (second || has_incident || !shape.repeats)
			continue;
		host_remember_rises();
		must(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &catalog, NULL, &first));
	}
	for (; second < shape.seconds; second += shape.sealed)
		close(seal(archive_fd, second));
	printf("{\"burst\": %.1f, \"stall\": %.1f, \"thinned_size\": %" PRIu64
	       ", \"one_in\": %" PRIu64
	       ", \"thinning_seconds\": %.3f, \"thinned_samples\": %" PRIu64 "}\n",
	       (WALL_START + burst - START) * 1e-9, (WALL_START + burst - START + LB_MINUTE) * 1e-9,
	       thinned_size, most_one_in, thinning_time * 1e-9,
	       thinned_seconds * shape.cpus * FREQUENCY);
	return 0;
}
