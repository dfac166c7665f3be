#include "host.h"

#include <math.h>
#include <stdio.h>

#include "store/thinning/plan.h"

#define PROGRAMS 20
#define FUNCTIONS 3000 /* in each program, as are the next two */
#define PATHS 4000
#define SHARED_FRAMES 22
#define OFFSETS 8 /* at which a path's innermost function is sampled */
#define THREADS 16
#define PERIOD (LB_SECOND / FREQUENCY)
#define CHOICES 65536
#define SAMPLES_PER_FAULT 64
#define SECONDS_PER_COLLECTION 120
#define COLLECTION_LENGTH (200 * LB_MILLISECOND)

enum place {
	IDLE,
	LOCK,
	DISK,
	STALL,
	PLACES
};

static const char *const counter_names[] = {
	"cpu.usage_ns",		 "cpu.periods",
	"cpu.wait_ns",		 "pressure.cpu.some_ns",
	"io.write_bytes",	 "memory.bytes",
	"memory.anon",		 "memory.limit",
	"cpu.throttled_periods", "cpu.throttled_ns",
	"memory.oom_kills",	 "pressure.memory.some_ns",
	"pressure.io.some_ns",	 "pressure.memory.full_ns",
	"pressure.io.full_ns",
};
enum {
	USAGE,
	PERIODS,
	QUEUED,
	PRESSURE,
	WRITTEN,
	MEMORY,
	ANON,
	LIMIT
};
#define COUNTERS LB_COUNT(counter_names)

static struct program {
	lb_id samples[PATHS][OFFSETS], waits[PLACES], collection, burst;
} programs[PROGRAMS];

static struct container {
	lb_id whole;
	struct thread {
		lb_id task;
		uint64_t since, until;
		enum place place;
		bool is_runnable;
	} threads[THREADS];
	uint64_t counters[COUNTERS], rises[MAX_PARTS + 1][MEMORY];
} * containers;

struct lb_catalog catalog;
static struct host_shape shape;
static uint16_t container_choices[CHOICES], path_choices[CHOICES];
static lb_id counter_ids[COUNTERS], source;
static uint64_t random_state;

void must(struct lb_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "simulated_day: %s\n", error->message);
	exit(1);
}

static uint64_t below(uint64_t limit)
{
	return (__uint128_t)lb_next_random(&random_state) * limit >> 64;
}

static uint64_t exponential(uint64_t mean)
{
	return -log((below(1 << 30) + 1) * 0x1p-30) * mean;
}

static lb_id numbered(const char *prefix, size_t number)
{
	char name[96];

	snprintf(name, sizeof(name), "%s%zu", prefix, number);
	return lb_add_string(&catalog, name);
}

static lb_id call(lb_id caller, lb_id module, lb_id function, uint64_t offset)
{
	struct lb_frame frame = {function * 900 + offset, module, function};

	return lb_add_stack(&catalog, (struct lb_stack){caller, lb_add_frame(&catalog, frame)});
}

/* Calls each of the names in turn. */
static lb_id call_all(lb_id stack, lb_id module, const char *names)
{
	for (size_t length; (length = strcspn(names, " ")); names += length + !!names[length])
		stack = call(stack, module, lb_strings_add(&catalog.strings, names, length), 17);
	return stack;
}

static lb_id any_function(size_t program)
{
	static const char *const words[] = {"Cart",   "Order", "Index",	 "Session",
					    "Query",  "Cache", "parse",	 "encode",
					    "lookup", "flush", "render", "merge"};
	size_t number = below(FUNCTIONS);
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "shop%zu::%sService::%s_", program, words[number % 6],
		 words[6 + number / 6 % 6]);
	return numbered(prefix, number);
}

static void make_program(size_t number)
{
	struct program *program = &programs[number];
	lb_id module = lb_add_module(&catalog, (struct lb_module){numbered("/srv/shop", number)});
	lb_id libc = lb_add_module(&catalog, (struct lb_module){numbered("/lib/libc.so.", 6)});
	lb_id root = call_all(0, libc, "clone3 start_thread"), paths[PATHS];
	lb_id loop = call_all(root, module, "run_worker");

	root = loop;
	for (size_t depth = 0; depth < SHARED_FRAMES; depth++)
		root = call(root, module, numbered("framework::Middleware::handle_", depth), 33);
	for (size_t path = 0; path < PATHS; path++) {
		lb_id stack = path < 8 ? root : paths[below(path)], leaf = any_function(number);

		for (int depth = 0; depth < 3; depth++)
			stack = call(stack, module, any_function(number), 40 * below(3));
		paths[path] = stack;
		for (size_t offset = 0; offset < OFFSETS; offset++)
			program->samples[path][offset] = call(stack, module, leaf, 7 * offset);
	}
	program->waits[IDLE] = call_all(loop, libc, "epoll_wait");
	program->waits[LOCK] = call_all(paths[0], libc, "pthread_mutex_lock __lll_lock_wait");
	program->waits[DISK] = call_all(paths[1], libc, "fdatasync");
	program->waits[STALL] = call_all(call_all(paths[2], module, "reserve_stock"), libc,
					 "pthread_mutex_lock __lll_lock_wait");
	program->collection = call_all(loop, module, "collect_garbage");
	program->burst = call_all(root, module, "rebuild_index");
}

static void make_container(size_t number)
{
	struct lb_container row = {number + 1, numbered("shop-", number),
				   .runtime = lb_add_string(&catalog, "containerd"),
				   .image = numbered("shop/service", number % PROGRAMS),
				   .cgroup = numbered("/kubepods/shop-", number)};
	struct lb_task task = {4026532000 + number, -1, -1,
			       .container = lb_add_container(&catalog, row), .cgroup = row.cgroup};
	struct container *container = &containers[number];

	container->whole = lb_add_task(&catalog, task);
	task.pid = 1000 + 100 * number;
	task.process_name = task.comm = numbered("service", number % PROGRAMS);
	for (size_t i = 0; i < THREADS; i++) {
		task.tid = task.pid + i;
		container->threads[i].task = lb_add_task(&catalog, task);
	}
}

static void fill_by_zipf(uint16_t *choices, size_t count)
{
	for (size_t i = 0; i < CHOICES; i++)
		choices[i] = 2 * pow(count / 2.0 + 1, (i + 0.5) / CHOICES) - 2;
}

void host_make(struct host_shape given)
{
	shape = given;
	lb_catalog_init(&catalog);
	if (!(containers = calloc(shape.containers, sizeof(*containers))))
		must(lb_error_no_memory());
	for (size_t i = 0; i < LB_MIN(PROGRAMS, shape.containers); i++)
		make_program(i);
	for (size_t i = 0; i < shape.containers; i++)
		make_container(i);
	for (size_t i = 0; i < COUNTERS; i++)
		counter_ids[i] = lb_add_string(&catalog, counter_names[i]);
	source = lb_add_string(&catalog, "cgroup");
	fill_by_zipf(container_choices, shape.containers);
	fill_by_zipf(path_choices, PATHS);
	must(lb_catalog_check(&catalog));
}

void host_start(uint64_t time)
{
	for (struct container *each = containers; each < containers + shape.containers; each++) {
		memset(each->counters, 0, sizeof(each->counters));
		each->counters[LIMIT] = 2 * LB_GIB;
		for (size_t i = 0; i < THREADS; i++)
			each->threads[i] = (struct thread){each->threads[i].task, time,
							   time + exponential(LB_SECOND)};
	}
}

static void run_cpus(uint64_t second, struct lb_sink *sink)
{
	struct lb_event sample = {LB_STREAM_CPU,
				  {[LB_COL_WEIGHT] = PERIOD, [LB_COL_STACK_END] = LB_END_ROOT}};
	size_t collecting[MAX_CPUS] = {0};

	for (size_t cpu = 0; cpu < shape.cpus; cpu++)
		collecting[cpu] = below(SECONDS_PER_COLLECTION * shape.cpus);
	for (size_t i = 0; i < FREQUENCY * shape.cpus; i++) {
		size_t cpu = i % shape.cpus, number = container_choices[below(CHOICES)];
		uint64_t time = second + i * PERIOD / shape.cpus + below(20 * LB_MICROSECOND);
		bool bursts = !cpu && time - shape.burst < INCIDENT_LENGTH;
		bool collects =
			collecting[cpu] < shape.containers && time - second < COLLECTION_LENGTH;

		number = bursts ? BURSTING_CONTAINER : collects ? collecting[cpu] : number;
		if (number == STALLING_CONTAINER && time - shape.stall < INCIDENT_LENGTH)
			continue;

		const struct program *program = &programs[number % PROGRAMS];

		sample.at[LB_COL_TIME] = time;
		sample.at[LB_COL_CPU] = cpu;
		sample.at[LB_COL_TASK] =
			containers[number].threads[bursts || collects ? 0 : below(THREADS)].task;
		sample.at[LB_COL_STACK] =
			bursts	   ? program->burst
			: collects ? program->collection
				   : program->samples[path_choices[below(CHOICES)]][__builtin_ctzll(
					     below(256) | 1 << (OFFSETS - 1))];
		containers[number].counters[USAGE] += PERIOD;
		must(lb_sink_put(sink, &sample));
		if (below(SAMPLES_PER_FAULT))
			continue;

		struct lb_event fault = sample;

		fault.stream = LB_STREAM_FAULT;
		fault.at[LB_COL_WEIGHT] = 100;
		fault.at[LB_COL_ADDRESS] = 0x7f0000000000 + below(LB_GIB);
		fault.at[LB_COL_PAGE_SIZE] = 4 * LB_KIB;
		must(lb_sink_put(sink, &fault));
	}
}

static void put_wait(size_t number, const struct thread *thread, uint64_t until,
		     struct lb_sink *sink)
{
	const struct program *program = &programs[number % PROGRAMS];
	struct lb_event wait = {LB_STREAM_WAIT};

	wait.at[LB_COL_TIME] = thread->since;
	wait.at[LB_COL_DURATION] = wait.at[LB_COL_WEIGHT] = until - thread->since;
	wait.at[LB_COL_ONGOING] = until < thread->until;
	wait.at[LB_COL_TASK] = thread->task;
	wait.at[LB_COL_CPU] = below(shape.cpus);
	wait.at[LB_COL_STACK] = program->waits[thread->place];
	wait.at[LB_COL_STACK_END] = LB_END_ROOT;
	wait.at[LB_COL_STATE] = thread->place == DISK ? LB_WAIT_IO : LB_WAIT_SLEEPING;
	wait.at[LB_COL_CAUSE] = LB_CAUSE_INTERRUPT;
	if (thread->is_runnable) {
		wait.at[LB_COL_STATE] = LB_WAIT_RUNNABLE;
		wait.at[LB_COL_STACK] = program->samples[path_choices[below(CHOICES)]][0];
	}
	if (thread->is_runnable || thread->place == LOCK || thread->place == STALL) {
		wait.at[LB_COL_CAUSE] = LB_CAUSE_TASK;
		wait.at[LB_COL_OTHER_TASK] =
			containers[thread->is_runnable ? container_choices[below(CHOICES)] : number]
				.threads[below(THREADS)]
				.task;
	}
	must(lb_sink_put(sink, &wait));
}

/* About ten waits a second in each container, of which six are idle. */
static void run_thread(size_t number, struct thread *thread, uint64_t end, struct lb_sink *sink)
{
	while (thread->until < end) {
		uint64_t kind = below(10), since = thread->until + exponential(LB_MILLISECOND);

		put_wait(number, thread, thread->until, sink);
		*thread = (struct thread){thread->task, since, since + 10 * LB_MILLISECOND,
					  kind < 6   ? IDLE
					  : kind < 8 ? LOCK
						     : DISK,
					  kind == 9};
		thread->until += exponential(kind < 6 ? 5 * LB_SECOND / 2 : 5 * LB_MILLISECOND);
		if (number != STALLING_CONTAINER)
			continue;
		if (since - shape.stall < INCIDENT_LENGTH / 2)
			*thread = (struct thread){thread->task, since,
						  shape.stall + INCIDENT_LENGTH, STALL};
		else if (since < shape.stall && thread->until > shape.stall &&
			 thread - containers[number].threads < THREADS / 4)
			thread->until = shape.stall;
	}
}

static void read_counters(struct container *container, uint64_t time, struct lb_sink *sink)
{
	uint64_t *values = container->counters, queued = exponential(15000) * LB_MICROSECOND;
	struct lb_event reading = {LB_STREAM_COUNTER,
				   {[LB_COL_TIME] = time,
				    [LB_COL_TASK] = container->whole,
				    [LB_COL_SOURCE] = source,
				    [LB_COL_PORT] = LB_ABSENT}};

	values[PERIODS] += 10;
	values[QUEUED] += queued;
	values[PRESSURE] += queued / 2;
	values[WRITTEN] += 4 * LB_KIB * below(50);
	values[ANON] = 300 * LB_MIB + 4 * LB_KIB * below(5000);
	values[MEMORY] = values[ANON] + 100 * LB_MIB;
	for (size_t i = 0; i < COUNTERS; i++) {
		reading.at[LB_COL_NAME] = counter_ids[i];
		reading.at[LB_COL_VALUE] = values[i];
		must(lb_sink_put(sink, &reading));
	}
}

void host_run_second(uint64_t time, struct lb_sink *sink)
{
	run_cpus(time, sink);
	for (size_t number = 0; number < shape.containers; number++) {
		for (size_t i = 0; i < THREADS; i++)
			run_thread(number, &containers[number].threads[i], time + LB_SECOND, sink);
		read_counters(&containers[number],
			      time + 950 * LB_MILLISECOND + number * 30000 + below(10000), sink);
	}
}

void host_put_ongoing(uint64_t time, struct lb_sink *sink)
{
	for (size_t number = 0; number < shape.containers; number++)
		for (size_t i = 0; i < THREADS; i++)
			if (containers[number].threads[i].since < time)
				put_wait(number, &containers[number].threads[i], time, sink);
}

void host_remember_rises(size_t parts)
{
	for (size_t number = 0; number < shape.containers; number++)
		memcpy(containers[number].rises[parts], containers[number].counters,
		       MEMORY * sizeof(uint64_t));
}

uint64_t host_repeat_reading(const struct lb_event *reading)
{
	lb_id row = lb_get_task(&catalog, reading->at[LB_COL_TASK])->container;
	const struct container *container =
		&containers[lb_get_container(&catalog, row)->instance - 1];

	for (size_t i = 0; i < MEMORY; i++)
		if (counter_ids[i] == reading->at[LB_COL_NAME])
			return reading->at[LB_COL_VALUE] + container->counters[i];
	return reading->at[LB_COL_VALUE];
}

void host_skip_repeat(size_t parts, uint64_t length)
{
	for (struct container *each = containers; each < containers + shape.containers; each++) {
		for (size_t i = 0; i < MEMORY; i++)
			each->counters[i] += each->rises[parts][i];
		for (size_t i = 0; i < THREADS; i++) {
			each->threads[i].since += length;
			each->threads[i].until += length;
		}
	}
}
