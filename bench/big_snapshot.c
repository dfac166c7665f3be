/*
 * Writes a simulated snapshot to standard output: 64 CPUs at 99 Hz, where each container runs one
 * of ten programs. Usage: big_snapshot SAMPLES STACKS CONTAINERS [NAME=NUMBER...]
 *
 *   threads=N  in all; 16 a container by default
 *   all=1      every other stream as well
 *   drift=1    new stacks keep coming and old ones end, as when containers are replaced
 *   host=N     which host it is, from 1; hosts share their stacks and images only
 *   first=N    how many samples came before. Snapshots of one host agree where they overlap.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/text.h"
#include "model/region.h"
#include "store/snapshot/snapshot.h"

#define CPUS 64
#define PERIOD (LB_SECOND / 99)
#define SAMPLES_A_SECOND ((size_t)99 * CPUS)
#define PROGRAMS 10
#define FUNCTIONS 4000
#define DRIFTING_SHARE 50 /* one in so many stacks is in use at a time */
#define WALL_START (1772323200 * LB_SECOND)

static struct {
	size_t samples, stacks, containers, threads, all, drift, host, first;
} shape;
static struct lb_catalog catalog;
static struct lb_snapshot_writer *writer;
static LB_VECTOR(lb_id) stacks, tasks, whole_containers;
static uint64_t random_state;

static void must(struct lb_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "big_snapshot: %s\n", error->message);
	exit(1);
}

static uint64_t below(uint64_t limit)
{
	random_state++;
	return (__uint128_t)lb_stable_hash(&random_state, sizeof(random_state)) * limit >> 64;
}

/* Favours low numbers, as a profile favours a few hot paths. */
static size_t skewed(size_t limit)
{
	double uniform = below(1ULL << 40) / (double)(1ULL << 40);

	return limit * uniform * uniform * uniform;
}

static lb_id numbered(const char *prefix, size_t number)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_%zu", prefix, number);
	return lb_add_string(&catalog, name);
}

/* Stack i is of program i % PROGRAMS, and goes two calls deeper than an earlier one. */
static void make_stacks(void)
{
	must(lb_vector_extend(&stacks, shape.stacks) ? NULL : lb_error_no_memory());
	for (size_t i = 0; i < stacks.count; i++) {
		size_t program = i % PROGRAMS, earlier = i / PROGRAMS;
		/* A program that is new shares only the oldest callers, its libraries'. */
		size_t callers = shape.drift ? LB_MIN(earlier, 100) : earlier;
		lb_id stack = callers ? stacks.items[below(callers) * PROGRAMS + program] : 0;

		for (int depth = 0; depth < 2; depth++) {
			size_t function = program * FUNCTIONS + skewed(FUNCTIONS);
			struct lb_frame frame = {function * 700 + below(3),
						 .function = numbered("service_handle", function)};

			stack = lb_add_stack(
				&catalog, (struct lb_stack){stack, lb_add_frame(&catalog, frame)});
		}
		stacks.items[i] = stack;
	}
}

static size_t container_of(size_t thread)
{
	return thread * shape.containers / shape.threads;
}

static void make_tasks(void)
{
	struct lb_task task = {0};

	for (size_t i = 0; i < shape.threads; i++) {
		size_t number = container_of(i);
		struct lb_container container = {shape.host * shape.containers + number + 1,
						 numbered("tenant", number),
						 .image = numbered("image", number % PROGRAMS),
						 .cgroup = numbered("/tenant", number)};

		task.tid = 100 + shape.host * shape.threads + i;
		if (!i || number != container_of(i - 1)) {
			task.pid = task.tid;
			task.container = lb_add_container(&catalog, container);

			lb_id whole = lb_add_task(&catalog,
						  (struct lb_task){.pid = -1,
								   .tid = -1,
								   .container = task.container});

			must(lb_vector_push(&whole_containers, whole) ? NULL
								      : lb_error_no_memory());
		}
		must(lb_vector_push(&tasks, lb_add_task(&catalog, task)) ? NULL
									 : lb_error_no_memory());
	}
}

static uint64_t time_of(size_t number)
{
	return LB_HOUR + number * (PERIOD / CPUS);
}

static lb_id choose_stack(size_t number, size_t program)
{
	size_t choices = stacks.count / PROGRAMS, in_use = choices / DRIFTING_SHARE + 1;
	size_t choice = shape.drift ? (number - shape.first) * (choices - in_use) / shape.samples +
					      skewed(in_use)
				    : skewed(choices);

	return stacks.items[choice * PROGRAMS + program];
}

static struct lb_event sample(size_t number)
{
	random_state = (shape.host + 1) << 48 | number << 4;

	size_t thread = skewed(tasks.count);
	struct lb_event event = {LB_STREAM_CPU};

	event.at[LB_COL_TIME] = time_of(number) + below(20000);
	event.at[LB_COL_TASK] = tasks.items[thread];
	event.at[LB_COL_CPU] = number % CPUS;
	event.at[LB_COL_WEIGHT] = PERIOD;
	event.at[LB_COL_STACK] = choose_stack(number, container_of(thread) % PROGRAMS);
	event.at[LB_COL_STACK_END] = LB_END_ROOT;
	return event;
}

static void put(struct lb_event event)
{
	must(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
}

static void put_wait(struct lb_event event)
{
	event.stream = LB_STREAM_WAIT;
	event.at[LB_COL_DURATION] = event.at[LB_COL_WEIGHT] =
		10 * LB_MILLISECOND + skewed(200 * LB_MILLISECOND);
	event.at[LB_COL_STATE] = below(LB_WAIT_RUNNABLE + 1);
	event.at[LB_COL_CAUSE] = LB_CAUSE_TASK;
	event.at[LB_COL_OTHER_TASK] = tasks.items[skewed(tasks.count)];
	put(event);
}

static void put_span(struct lb_event event)
{
	event.stream = LB_STREAM_MARK;
	event.at[LB_COL_MARK_KIND] = LB_MARK_SPAN;
	event.at[LB_COL_NAME] = numbered("request", skewed(10));
	event.at[LB_COL_DURATION] = LB_MILLISECOND + skewed(50 * LB_MILLISECOND);
	put(event);
}

static void put_fault(struct lb_event event, bool with_region)
{
	struct lb_region region = {(below(4) + 1) * LB_GIB, 64 * LB_MIB, .basis = LB_BASIS_SMAPS,
				   .small_bytes = 8 * LB_MIB};

	event.stream = LB_STREAM_FAULT;
	event.at[LB_COL_WEIGHT] = 1000;
	event.at[LB_COL_ADDRESS] = region.start + below(region.size);
	event.at[LB_COL_PAGE_SIZE] = 4 * LB_KIB;
	event.at[LB_COL_MAPPING] = lb_add_string(&catalog, "[anon]");
	put(event);
	if (with_region)
		put(lb_region_event(&region, event.at[LB_COL_TIME], event.at[LB_COL_TASK],
				    event.at[LB_COL_MAPPING]));
}

static void put_counters(size_t number)
{
	static const char *const names[] = {"cpu.wait_ns", "cpu.throttled_ns"};
	struct lb_event event = {LB_STREAM_COUNTER,
				 {[LB_COL_TIME] = time_of(number), [LB_COL_PORT] = LB_ABSENT}};

	event.at[LB_COL_SOURCE] = lb_add_string(&catalog, "cgroup");
	event.at[LB_COL_VALUE] = number * 100;
	lb_vector_for_each(task, &whole_containers) {
		for (size_t i = 0; i < LB_COUNT(names); i++) {
			event.at[LB_COL_TASK] = *task;
			event.at[LB_COL_NAME] = lb_add_string(&catalog, names[i]);
			put(event);
		}
	}
}

static void put_other_streams(size_t number, struct lb_event event)
{
	struct lb_gap gap = {
		LB_STREAM_MARK, {time_of(number), time_of(number + 1)}, "ring full", 3, LB_ABSENT};

	if (number % 8 == 0)
		put_wait(event);
	if (number % 8 == 1)
		put_span(event);
	if (number % 16 == 2)
		put_fault(event, number % 64 == 2);
	if (number % SAMPLES_A_SECOND == 0)
		put_counters(number);
	if (number % 1000 == 0)
		put(lb_gap_event(&catalog, &gap));
}

/* Each thread is also taken to sleep for most of the time, as a pool's do. */
static void put_long_sleeps(void)
{
	struct lb_event event = {LB_STREAM_WAIT};
	uint64_t length = time_of(shape.samples) - time_of(0);

	for (size_t i = 0; i < tasks.count; i++) {
		event.at[LB_COL_TIME] = time_of(shape.first) + below(length / 10 + 1);
		event.at[LB_COL_DURATION] = event.at[LB_COL_WEIGHT] = length / 10 * 9;
		event.at[LB_COL_TASK] = tasks.items[i];
		event.at[LB_COL_STACK] = stacks.items[container_of(i) % PROGRAMS];
		put(event);
	}
}

static void read_shape(int argc, char **argv)
{
	static const struct {
		const char *prefix;
		size_t *number;
	} words[] = {{"", &shape.samples},    {"", &shape.stacks},
		     {"", &shape.containers}, {"threads=", &shape.threads},
		     {"all=", &shape.all},    {"drift=", &shape.drift},
		     {"host=", &shape.host},  {"first=", &shape.first}};

	for (int i = 1; i < argc; i++) {
		size_t word = LB_MIN(i - 1, 3);

		while (word < LB_COUNT(words) && !lb_starts_with(argv[i], words[word].prefix))
			word++;
		if (word == LB_COUNT(words))
			must(lb_error_usage("unknown argument '%s'", argv[i]));
		*words[word].number = strtoull(argv[i] + strlen(words[word].prefix), NULL, 10);
	}
	shape.threads = shape.threads ?: 16 * shape.containers;
	if (shape.stacks < PROGRAMS || !shape.containers || shape.threads < shape.containers)
		must(lb_error_usage(
			"usage: big_snapshot SAMPLES STACKS CONTAINERS [NAME=NUMBER...]"));
}

static void finish(void)
{
	LB_CLEANUP(lb_meta_release)
	struct lb_meta meta = {
		.covered = {time_of(shape.first), time_of(shape.first + shape.samples)},
		.streams = shape.all ? LB_ALL_STREAMS : LB_STREAM_BIT(LB_STREAM_CPU),
	};
	struct lb_clock_point start = {LB_HOUR, WALL_START + shape.host};

	must(lb_meta_set(&meta, "frequency", "%d", (int)(LB_SECOND / PERIOD)));
	if (shape.host) {
		must(lb_meta_set(&meta, "host", "node-%zu", shape.host));
		must(lb_vector_push(&meta.clock, start) ? NULL : lb_error_no_memory());
	}
	must(lb_snapshot_writer_finish(writer, &meta));
}

int main(int argc, char **argv)
{
	read_shape(argc, argv);
	lb_catalog_init(&catalog);
	make_stacks();
	make_tasks();
	must(lb_snapshot_writer_new(STDOUT_FILENO, &catalog, &writer));
	for (size_t number = shape.first; number < shape.first + shape.samples; number++) {
		struct lb_event event = sample(number);

		put(event);
		if (shape.all)
			put_other_streams(number, event);
	}
	if (shape.all)
		put_long_sleeps();
	finish();
	return 0;
}
