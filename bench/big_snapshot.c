/*
 * Writes simulated CPU samples to standard output: 64 CPUs at 99 Hz, where each container runs one
 * of ten programs in 16 threads. Usage: big_snapshot SAMPLES STACKS CONTAINERS
 */
#include <stdio.h>

#include "base/clock.h"
#include "store/snapshot.h"

#define CPUS 64
#define PERIOD (LB_SECOND / 99)
#define PROGRAMS 10
#define THREADS 16
#define FUNCTIONS 4000

static struct lb_catalog catalog;
static LB_VECTOR(lb_id) stacks, tasks;

static void must(struct lb_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "big_snapshot: %s\n", error->message);
	exit(1);
}

/* Favours low numbers, as a profile favours a few hot paths. */
static size_t skewed(size_t limit)
{
	double uniform = drand48();

	return limit * uniform * uniform * uniform;
}

static lb_id numbered(const char *prefix, size_t number)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_%zu", prefix, number);
	return lb_add_string(&catalog, name);
}

/* Stack i is of program i % PROGRAMS, and goes two calls deeper than an earlier one. */
static void make_stacks(size_t count)
{
	must(lb_vector_extend(&stacks, count) ? NULL : lb_error_no_memory());
	for (size_t i = 0; i < count; i++) {
		size_t program = i % PROGRAMS, earlier = i / PROGRAMS;
		lb_id stack = earlier ? stacks.items[lrand48() % earlier * PROGRAMS + program] : 0;

		for (int depth = 0; depth < 2; depth++) {
			size_t function = program * FUNCTIONS + skewed(FUNCTIONS);
			struct lb_frame frame = {function * 700 + lrand48() % 3,
						 .function = numbered("service_handle", function)};

			stack = lb_add_stack(
				&catalog, (struct lb_stack){stack, lb_add_frame(&catalog, frame)});
		}
		stacks.items[i] = stack;
	}
}

static void make_tasks(size_t containers)
{
	must(lb_vector_extend(&tasks, containers * THREADS) ? NULL : lb_error_no_memory());
	for (size_t i = 0; i < tasks.count; i++) {
		struct lb_container container = {i / THREADS + 1, numbered("tenant", i / THREADS)};
		struct lb_task task = {.pid = 100 + i - i % THREADS, .tid = 100 + i};

		task.container = lb_add_container(&catalog, container);
		tasks.items[i] = lb_add_task(&catalog, task);
	}
}

static struct lb_event sample(size_t number)
{
	size_t task = skewed(tasks.count), program = task / THREADS % PROGRAMS;
	struct lb_event event = {LB_STREAM_CPU};

	event.at[LB_COL_TIME] = LB_HOUR + number * (PERIOD / CPUS) + lrand48() % 20000;
	event.at[LB_COL_TASK] = tasks.items[task];
	event.at[LB_COL_CPU] = number % CPUS;
	event.at[LB_COL_WEIGHT] = PERIOD;
	event.at[LB_COL_STACK] = stacks.items[skewed(stacks.count / PROGRAMS) * PROGRAMS + program];
	event.at[LB_COL_STACK_END] = LB_END_ROOT;
	return event;
}

int main(int argc, char **argv)
{
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	size_t sizes[3] = {0};

	for (int i = 1; i < argc && i <= 3; i++)
		sizes[i - 1] = strtoull(argv[i], NULL, 10);
	if (sizes[1] < PROGRAMS || !sizes[2])
		must(lb_error_usage("usage: big_snapshot SAMPLES STACKS CONTAINERS"));
	lb_catalog_init(&catalog);
	make_stacks(sizes[1]);
	make_tasks(sizes[2]);
	must(lb_snapshot_writer_new(STDOUT_FILENO, &catalog, &writer));
	for (size_t i = 0; i < sizes[0]; i++) {
		struct lb_event event = sample(i);

		must(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
	}

	struct lb_meta meta = {.covered = {LB_HOUR, LB_HOUR + sizes[0] * (PERIOD / CPUS)}};

	must(lb_meta_set(&meta, "frequency", "%d", (int)(LB_SECOND / PERIOD)));
	must(lb_snapshot_writer_finish(writer, &meta));
	lb_meta_release(&meta);
	return 0;
}
