/*
 * Fills a history with events that share as little as a tenant can make them, and saves it while
 * the recording goes on. Leaves DIRECTORY/history and DIRECTORY/saved.lbk, and prints the cost.
 * Usage: full_history DIRECTORY stacks|names|tasks MIB
 */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "store/history/history.h"

#define DEPTH 900
#define FUNCTIONS 64
#define NAME_SIZE 1000
#define BYTES_PER_FLUSH (128 * LB_KIB)

static struct lb_catalog catalog;
static struct lb_history *history;
static struct lb_meta meta = {{LB_HOUR, LB_HOUR}, .streams = LB_STREAM_BIT(LB_STREAM_CPU)};
static const char *shape;
static struct lb_excerpt *excerpt;
static struct lb_excerpt_totals totals;
static uint64_t save_time;

static void must(struct lb_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "full_history: %s\n", error->message);
	exit(1);
}

static int create(const char *name)
{
	int fd = open(name, O_CREAT | O_TRUNC | O_RDWR | O_CLOEXEC, 0600);

	must(fd < 0 ? lb_error_os(errno, "cannot make %s", name) : NULL);
	return fd;
}

static lb_id random_name(size_t size)
{
	char name[NAME_SIZE + 1] = {0};

	for (size_t i = 0; i < size; i++)
		name[i] = 'a' + lrand48() % 26;
	return lb_add_string(&catalog, name);
}

static lb_id call(lb_id caller, lb_id function)
{
	lb_id frame = lb_add_frame(&catalog, (struct lb_frame){.function = function});

	return lb_add_stack(&catalog, (struct lb_stack){caller, frame});
}

static lb_id deep_stack(void)
{
	lb_id frames[FUNCTIONS], stack = 0;

	for (size_t i = 0; i < FUNCTIONS; i++) {
		char name[] = {'f', 'a' + i / 8, 'a' + i % 8, '\0'};

		frames[i] = lb_add_frame(
			&catalog, (struct lb_frame){.function = lb_add_string(&catalog, name)});
	}
	for (size_t i = 0; i < DEPTH; i++)
		stack = lb_add_stack(&catalog,
				     (struct lb_stack){stack, frames[lrand48() % FUNCTIONS]});
	return stack;
}

static void record_one(void)
{
	struct lb_container container = {1, lb_add_string(&catalog, "tenant")};
	struct lb_task task = {
		.pid = 100, .tid = 100, .container = lb_add_container(&catalog, container)};
	struct lb_event event = {LB_STREAM_CPU};

	if (strcmp(shape, "tasks") == 0) {
		task.tid = lrand48() % 4000000;
		task.comm = random_name(15);
	}
	event.at[LB_COL_TIME] = meta.covered.until += LB_MILLISECOND;
	event.at[LB_COL_WEIGHT] = LB_MILLISECOND;
	event.at[LB_COL_TASK] = lb_add_task(&catalog, task);
	event.at[LB_COL_STACK] = strcmp(shape, "stacks") == 0 ? deep_stack()
				 : strcmp(shape, "names") == 0
					 ? call(0, random_name(NAME_SIZE))
					 : call(0, lb_add_string(&catalog, "main"));
	must(lb_sink_put(lb_history_sink(history), &event));
	if (lb_catalog_memory(&catalog) > LB_MIB)
		lb_catalog_clear(&catalog);
}

static uint64_t written(void)
{
	return lb_history_use_of(history, LB_STREAM_CPU).written;
}

static void record(void)
{
	for (uint64_t end = written() + BYTES_PER_FLUSH; written() < end;)
		record_one();
	/* A disk that lags costs nothing here. A loss would show as a gap. */
	lb_error_free(lb_history_flush(history, &meta));
	lb_history_wait(history);
}

static void save(void *state)
{
	LB_AUTOCLOSE int fd = create("saved.lbk");

	must(lb_excerpt_save(excerpt, fd, &totals));
	save_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static long peak_bytes(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss * 1024;
}

int main(int argc, char **argv)
{
	struct lb_background_job *job;

	must(argc != 4 || chdir(argv[1]) < 0 ? lb_error_new("see the usage in full_history.c")
					     : NULL);
	shape = argv[2];
	/* As in the recorder. */
	mallopt(M_MMAP_THRESHOLD, 256 * LB_KIB);
	mallopt(M_ARENA_MAX, 1);
	lb_catalog_init(&catalog);
	must(lb_history_new(create("history"), strtoull(argv[3], NULL, 10) * LB_MIB, 1000 * LB_HOUR,
			    &catalog, &history));
	while (written() < lb_history_use_of(history, LB_STREAM_CPU).share / 4 * 3)
		record();

	uint64_t events = (meta.covered.until - meta.covered.since) / LB_MILLISECOND;
	uint64_t loop_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID), size = written();
	long steady = peak_bytes();

	must(lb_history_excerpt(history, LB_ALL_TIME, &excerpt));
	loop_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - loop_time;
	/* As if it had to wait its turn: the ring overwrites a third of it before the save begins.
	 */
	while (written() < size / 3 * 5)
		record();
	must(lb_background_job_new(save, NULL, &totals, &job));
	must(lb_background_job_start(job));
	while (!lb_background_job_collect(job, lb_now() + 100 * LB_MILLISECOND))
		record();
	printf("{\"events\": %" PRIu64 ", \"saved\": %" PRIu64 ", \"loop_ns\": %" PRIu64
	       ", \"save_ns\": %" PRIu64 ", \"extra_bytes\": %ld}\n",
	       events, totals.events[LB_STREAM_CPU], loop_time, save_time, peak_bytes() - steady);
	lb_background_job_free(job);
	lb_excerpt_free(excerpt);
	lb_history_free(history);
	return 0;
}
