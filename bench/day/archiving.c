/*
 * What the archive costs on a simulated host (host.h). It records into a history of the usual size,
 * seals it as the recorder does, and thins the files to a tenth. Prints the figures as JSON.
 * Usage: archiving DIRECTORY [CPUS [MINUTES]]
 */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/io/scratch.h"
#include "host.h"
#include "store/archive/archive.h"
#include "store/history/history.h"
#include "store/thinning/thin.h"

#define START LB_HOUR
#define SPAN (5 * LB_MINUTE)
#define STRETCH (4 * LB_MINUTE)
#define BYTES_A_SAMPLE 140

static struct lb_archive archive = {"archive", {24 * LB_HOUR, LB_GIB, LB_HOUR}};
static struct lb_history *history;
static int sealed[LB_MAX_MERGED_FILES];
static size_t sealed_count;
static uint64_t sealing_time, overwritten;

static uint64_t cpu_time(void)
{
	return lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static long peak_bytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss * 1024;
}

static void seal(void)
{
	LB_OWNED(lb_excerpt) stretch = NULL;

	must(sealed_count == LB_COUNT(sealed) ? lb_error_new("too many minutes") : NULL);
	sealing_time -= cpu_time();
	must(lb_history_begin_sealing(history, archive.newest + 1, &stretch));

	LB_AUTOFREE char *path = lb_archive_path_for(&archive, stretch, true);

	must(lb_archive_seal(&archive, stretch, path));
	lb_history_end_sealing(history);
	sealing_time += cpu_time();
	overwritten += stretch->meta.notes.list.count;
	sealed[sealed_count++] = open(path, O_RDONLY | O_CLOEXEC);
	unlink(path);
}

/* How long it takes until the first ring begins to evict. */
static double seconds_held(uint64_t length, enum lb_stream *shortest)
{
	double least = INFINITY;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		struct lb_history_use use = lb_history_use_of(history, stream);
		double held = 7.0 / 8 * use.share / LB_MAX(use.written, 1) * length / LB_SECOND;

		*shortest = held < least ? stream : *shortest;
		least = LB_MIN(least, held);
	}
	return least;
}

int main(int argc, char **argv)
{
	uint64_t cpus = argc > 2 ? strtoull(argv[2], NULL, 10) : 64;
	uint64_t length = (argc > 3 ? strtoull(argv[3], NULL, 10) : 4) * LB_MINUTE;
	uint64_t samples_a_span = cpus * FREQUENCY * SPAN / LB_SECOND;
	struct lb_meta meta = {{START, START}, .streams = LB_ALL_STREAMS};

	must(argc < 2 || chdir(argv[1]) < 0 || !cpus || cpus > MAX_CPUS || !length
		     ? lb_error_new("see the usage in archiving.c")
		     : NULL);
	/* As in the recorder. */
	mallopt(M_MMAP_THRESHOLD, 256 * LB_KIB);
	mallopt(M_ARENA_MAX, 1);
	host_make((struct host_shape){cpus, 200, LB_FOREVER / 2, LB_FOREVER / 2});
	host_start(START);
	must(lb_history_new(lb_open_scratch("."),
			    LB_MAX(64 * LB_MIB, samples_a_span * BYTES_A_SAMPLE), SPAN, &catalog,
			    &history));
	lb_history_set_archived(history, true);
	must(lb_archive_refresh(&archive));

	long steady = 0;

	for (uint64_t last_cut = START; meta.covered.until < START + length;) {
		host_run_second(meta.covered.until, lb_history_sink(history));
		meta.covered.until += LB_SECOND;
		lb_error_free(lb_history_flush(history, &meta));
		lb_history_wait(history);
		if (meta.covered.until < LB_MIN(last_cut + STRETCH, START + length) &&
		    !lb_history_needs_sealing(history))
			continue;
		steady = steady ?: peak_bytes();
		seal();
		last_cut = meta.covered.until;
	}

	uint64_t size = 0, thinning_time = cpu_time();
	struct lb_thinned thinned;

	for (size_t i = 0; i < sealed_count; i++)
		size += lseek(sealed[i], 0, SEEK_END);
	must(lb_thin(&(struct lb_thinning){sealed, sealed_count, size / 10}, lb_open_scratch("."),
		     &thinned));
	thinning_time = cpu_time() - thinning_time;

	enum lb_stream shortest = 0;
	double held = seconds_held(length, &shortest);

	printf("{\"history_seconds\": %.0f, \"first_to_fill\": \"%s\", ", held,
	       lb_stream_schemas[shortest].name);
	printf("\"files\": %zu, \"overwritten\": %" PRIu64 ", \"mib_an_hour\": %.0f, "
	       "\"sealing_percent\": %.4f, \"thinning_percent\": %.4f, \"extra_bytes\": %ld}\n",
	       sealed_count, overwritten, (double)size / LB_MIB * LB_HOUR / length,
	       100.0 * sealing_time / (cpus * length), 100.0 * thinning_time / (cpus * length),
	       peak_bytes() - steady);
	lb_history_free(history);
	return 0;
}
