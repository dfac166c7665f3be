/*
 * The store's cost on simulated CPU samples: two CPUs at 99 Hz, with timer jitter, in a program of
 * 4,000 functions whose stacks are about 20 deep. Usage: store_cost DIRECTORY
 */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "base/clock.h"
#include "store/history/history.h"
#include "store/snapshot/snapshot.h"

#define PERIOD (LB_SECOND / 99)
#define FUNCTIONS 4000
#define CALL_PATHS 8000
#define SAMPLES_PER_FLUSH 99
#define SPAN (5 * LB_MINUTE)

static struct lb_catalog catalog;
static lb_id paths[CALL_PATHS];
static const char *directory;

static void must(struct lb_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "store_cost: %s\n", error->message);
	exit(1);
}

static double cpu_ms(void)
{
	return (double)lb_read_clock(CLOCK_PROCESS_CPUTIME_ID) / LB_MILLISECOND;
}

static int new_file(void)
{
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	must(fd < 0 ? lb_error_os(errno, "cannot make a file in %s", directory) : NULL);
	return fd;
}

/* Favours low numbers, as a profile favours a few hot paths. */
static unsigned skewed(unsigned limit)
{
	double uniform = drand48();

	return limit * uniform * uniform * uniform;
}

static lb_id call(lb_id caller, unsigned function, unsigned site)
{
	char name[64];

	snprintf(name, sizeof(name), "service_%x_handle_%x", function % 61, function * 2654435761u);

	struct lb_frame frame = {function * 700 + site * 5,
				 .function = lb_add_string(&catalog, name)};

	return lb_add_stack(&catalog, (struct lb_stack){caller, lb_add_frame(&catalog, frame)});
}

static void make_program(void)
{
	lb_catalog_init(&catalog);
	for (size_t i = 0; i < CALL_PATHS; i++) {
		paths[i] = i ? paths[lrand48() % i] : 0;
		for (int depth = 0; depth < 2; depth++)
			paths[i] = call(paths[i], skewed(FUNCTIONS), lrand48() % 3);
	}
}

static struct lb_event sample(uint64_t number)
{
	unsigned path = skewed(CALL_PATHS), cpu = number % 2;
	struct lb_task task = {.pid = 100, .tid = 100 + skewed(16)};
	struct lb_event event = {LB_STREAM_CPU};

	event.at[LB_COL_TIME] = LB_HOUR + number / 2 * PERIOD + cpu * 3141592 + lrand48() % 20000;
	event.at[LB_COL_TASK] = lb_add_task(&catalog, task);
	event.at[LB_COL_CPU] = cpu;
	event.at[LB_COL_WEIGHT] = PERIOD;
	event.at[LB_COL_STACK] = call(paths[path], path % FUNCTIONS, skewed(6));
	event.at[LB_COL_STACK_END] = LB_END_ROOT;
	return event;
}

static struct lb_error *ignore(struct lb_sink *sink, const struct lb_event *event)
{
	return NULL;
}

static double scan_ms(int fd, struct lb_range range)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog rows;
	LB_OWNED(lb_snapshot) snapshot = NULL;
	double start = cpu_ms();

	lb_catalog_init(&rows);
	must(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &rows, NULL, &snapshot));
	must(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, range, &(struct lb_sink){ignore}));
	return cpu_ms() - start;
}

static void measure_snapshot(uint64_t samples)
{
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_AUTOCLOSE int fd = new_file();
	uint64_t end = sample(samples).at[LB_COL_TIME];

	must(lb_snapshot_writer_new(fd, &catalog, &writer));
	for (uint64_t i = 0; i < samples; i++) {
		struct lb_event event = sample(i);

		must(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}
	must(lb_snapshot_writer_finish(writer, &(struct lb_meta){0}));
	printf("%" PRIu64 " samples: %.1f bytes each, scan %.1f ms, last second "
	       "%.1f ms\n",
	       samples, (double)lb_snapshot_writer_size(writer) / samples, scan_ms(fd, LB_ALL_TIME),
	       scan_ms(fd, (struct lb_range){end - LB_SECOND, end}));
}

static double record_ms(struct lb_history *history, uint64_t first, struct lb_meta *meta)
{
	struct lb_event events[SAMPLES_PER_FLUSH];

	for (size_t i = 0; i < SAMPLES_PER_FLUSH; i++)
		events[i] = sample(first + i);
	meta->covered.until = events[SAMPLES_PER_FLUSH - 1].at[LB_COL_TIME];

	double start = cpu_ms();

	for (size_t i = 0; i < SAMPLES_PER_FLUSH; i++)
		must(lb_sink_put(lb_history_sink(history), &events[i]));
	must(lb_history_flush(history, meta));
	return cpu_ms() - start;
}

static size_t heap_size(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd - lb_catalog_memory(&catalog);
}

static void measure_history(void)
{
	LB_AUTOCLOSE int history_fd = new_file(), snapshot_fd = new_file();
	LB_OWNED(lb_history) history = NULL;
	LB_OWNED(lb_excerpt) excerpt = NULL;
	struct lb_meta meta = {.covered.since = LB_HOUR};
	struct lb_excerpt_totals totals;
	size_t heap = 0, seconds = 3600;
	double spent = 0;

	must(lb_history_new(history_fd, 64 * LB_MIB, SPAN, &catalog, &history));
	for (size_t flush = 0; flush < 2 * seconds; flush++) {
		spent += record_ms(history, flush * SAMPLES_PER_FLUSH, &meta);
		heap = LB_MAX(heap, heap_size());
	}
	printf("history: %.3f ms of CPU a recorded second (caches warm), %zu KiB of heap\n",
	       spent / seconds, heap / 1024);

	double start = cpu_ms();

	must(lb_history_excerpt(history, LB_ALL_TIME, &excerpt));

	double borrowed = cpu_ms();

	must(lb_excerpt_save(excerpt, snapshot_fd, &totals));
	printf("five minutes, %" PRIu64 " samples: borrow %.1f ms, save %.1f ms\n",
	       totals.events[LB_STREAM_CPU], borrowed - start, cpu_ms() - borrowed);
}

int main(int argc, char **argv)
{
	directory = argc > 1 ? argv[1] : ".";
	make_program();
	measure_history();
	measure_snapshot(100000);
	measure_snapshot(10000000);
	return 0;
}
