#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "perf/open.h"
#include "perf/record.h"
#include "ring/kernel.h"

#define RING_SIZE 4096
#define MAX_WORDS 24

/* Writes as the kernel does. A record is a header, then its number in every word. */
struct model {
	struct lb_kernel_ring ring;
	uint64_t head;
	uint64_t tail;
	uint64_t position; /* ahead of `head` while records are unpublished */
	uint64_t written;
	uint64_t seed;
	bool stop;
	uint64_t words[RING_SIZE / 8];

	struct lb_ring_reader reader;
	uint64_t copy[LB_RING_MAX_RECORD / 8 + 1];
	size_t copy_size;
	uint64_t last_read;
	uint64_t read;
	void (*while_reading)(struct model *model);
};

static size_t words_in(uint64_t number)
{
	return 2 + number * 2654435761u % (MAX_WORDS - 1);
}

static void put_record(struct model *model, uint64_t position)
{
	uint64_t number = ++model->written;

	for (size_t i = 0; i < words_in(number); i++)
		__atomic_store_n(&model->words[(position / 8 + i) % LB_COUNT(model->words)],
				 i ? number : (uint64_t)words_in(number) * 8 << 48,
				 __ATOMIC_RELAXED);
}

/* Up to three records, as from nested interrupts, that the head does not show yet. */
static void begin_writing(struct model *model)
{
	__atomic_store_n(&model->head, model->position, __ATOMIC_RELEASE);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint64_t nested = 1 + random_below(&model->seed, 3); nested; nested--) {
		model->position -= words_in(model->written + 1) * 8;
		put_record(model, model->position);
	}
}

static void copy_record(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct model *model = reader->context;

	if (model->while_reading)
		model->while_reading(model);
	memcpy(model->copy, bytes, size);
	model->copy_size = size;
}

static void check_record(struct lb_ring_reader *reader, bool whole)
{
	struct model *model = reader->context;
	uint64_t number = model->copy[1];

	if (!whole)
		return;
	assert_true(number > model->last_read);
	assert_int_equal(model->copy_size, words_in(number) * 8);
	assert_int_equal(model->copy[0] >> 48, model->copy_size);
	for (size_t i = 1; i < words_in(number); i++)
		assert_int_equal(model->copy[i], number);
	model->last_read = number;
	model->read++;
}

static int make_model(void **state)
{
	struct model *model = *state = calloc(1, sizeof(*model));

	model->ring = (struct lb_kernel_ring){&model->head, &model->tail, (void *)model->words,
					      RING_SIZE, MAX_WORDS * 8};
	model->reader.record = copy_record;
	model->reader.verdict = check_record;
	model->reader.context = model;
	model->seed = 7;
	return 0;
}

static int free_model(void **state)
{
	lb_ring_reader_release(&((struct model *)*state)->reader);
	free(*state);
	return 0;
}

static void a_reader_that_keeps_up_loses_nothing(void **state)
{
	struct model *model = *state;

	for (int round = 0; round < 5000; round++) {
		for (uint64_t writes = random_below(&model->seed, 5); writes; writes--)
			begin_writing(model);
		assert_int_equal(lb_ring_read_backward(&model->ring, &model->reader).lost_bytes, 0);
	}
	model->head = model->position;
	lb_ring_read_backward(&model->ring, &model->reader);
	assert_int_equal(model->read, model->written);
}

static void sometimes_write(struct model *model)
{
	if (random_below(&model->seed, 4) == 0)
		for (uint64_t writes = random_below(&model->seed, 8); writes; writes--)
			begin_writing(model);
}

static void every_byte_is_read_whole_or_counted_as_lost(void **state)
{
	struct model *model = *state;
	uint64_t bytes = 0, lost = 0;

	model->while_reading = sometimes_write;
	for (int round = 0; round < 20000; round++) {
		for (uint64_t writes = random_below(&model->seed, 40); writes; writes--)
			begin_writing(model);

		struct lb_ring_harvest harvest =
			lb_ring_read_backward(&model->ring, &model->reader);

		bytes += harvest.bytes;
		lost += harvest.lost_bytes;
	}
	assert_true(bytes && lost);
	assert_int_equal(bytes + lost, -model->ring.read_to);
}

static void a_record_that_was_left_is_whole_or_refused(void **state)
{
	struct model *model = *state;
	size_t whole = 0, refused = 0;

	for (int round = 0; round < 5000; round++) {
		begin_writing(model);
		model->head = model->position;
		lb_ring_read_backward(&model->ring, &model->reader);

		uint64_t position = model->reader.position, number = model->last_read;

		for (uint64_t writes = random_below(&model->seed, 40); writes; writes--)
			begin_writing(model);
		if (!lb_ring_copy_left_record(&model->ring, position, model->copy_size,
					      model->copy)) {
			refused++;
			continue;
		}
		whole++;
		for (size_t i = 1; i < words_in(number); i++)
			assert_int_equal(model->copy[i], number);
	}
	assert_true(whole && refused);
}

static bool every_few_can_wait(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	struct model *model = reader->context;

	if (model->while_reading)
		model->while_reading(model);
	return random_below(&model->seed, 6) == 0;
}

static void records_that_wait_are_read_later(void **state)
{
	struct model *model = *state;
	unsigned stops = 0;

	model->reader.can_wait = every_few_can_wait;
	for (int round = 0; round < 5000; round++) {
		if (lb_ring_unread_backward(&model->ring) < RING_SIZE / 2)
			begin_writing(model);

		struct lb_ring_harvest harvest =
			lb_ring_read_backward(&model->ring, &model->reader);

		assert_int_equal(harvest.lost_bytes, 0);
		assert_int_equal(harvest.stopped, lb_ring_unread_backward(&model->ring) > 0);
		stops += harvest.stopped;
	}
	assert_true(stops > 100);
	model->reader.can_wait = NULL;
	model->head = model->position;
	lb_ring_read_backward(&model->ring, &model->reader);
	assert_int_equal(model->read, model->written);
}

static void records_that_wait_too_long_are_counted_as_lost(void **state)
{
	((struct model *)*state)->reader.can_wait = every_few_can_wait;
	every_byte_is_read_whole_or_counted_as_lost(state);
}

static void *write_until_stopped(void *context)
{
	struct model *model = context;

	while (!__atomic_load_n(&model->stop, __ATOMIC_RELAXED))
		begin_writing(model);
	return NULL;
}

static void a_live_writer_never_tears_a_record(void **state)
{
	struct model *model = *state;
	pthread_t writer;

	assert_int_equal(pthread_create(&writer, NULL, write_until_stopped, model), 0);
	for (uint64_t end = lb_now() + LB_SECOND / 2; lb_now() < end || model->read < 100;)
		lb_ring_read_backward(&model->ring, &model->reader);
	__atomic_store_n(&model->stop, true, __ATOMIC_RELAXED);
	pthread_join(writer, NULL);
}

static void copy_and_check(struct lb_ring_reader *reader, const void *bytes, size_t size)
{
	copy_record(reader, bytes, size);
	check_record(reader, true);
}

static void a_forward_ring_tells_when_it_may_have_dropped(void **state)
{
	struct model *model = *state;
	unsigned overflows = 0;

	model->reader.record = copy_and_check;
	for (int round = 0; round < 5000; round++) {
		bool dropped = false;

		for (uint64_t writes = random_below(&model->seed, 50); writes && !dropped;
		     writes--) {
			size_t size = words_in(model->written + 1) * 8;

			dropped = model->head + size - model->tail >= RING_SIZE;
			if (!dropped) {
				put_record(model, model->head);
				model->head += size;
			}
		}

		bool roomy = model->head - model->tail < RING_SIZE / 2;
		bool whole = lb_ring_read_forward(&model->ring, &model->reader);

		assert_true(dropped ? !whole : whole || !roomy);
		assert_int_equal(model->read, model->written);
		overflows += dropped;
	}
	assert_true(overflows > 100);
}

/* The real kernel writes a sample for each fault of a thread that touches pages in turn. */
struct faults {
	struct perf_event_attr attr;
	struct model *model;
	char *pages;
	int fd;
};

#define FAULT_PAGES 64

static void *fault_until_stopped(void *context)
{
	struct faults *faults = context;
	int fd = lb_perf_event_open(&faults->attr, 0, -1, -1);

	__atomic_store_n(&faults->fd, fd < 0 ? -1 : fd, __ATOMIC_RELEASE);
	while (fd >= 0 && !__atomic_load_n(&faults->model->stop, __ATOMIC_RELAXED)) {
		for (int i = 0; i < FAULT_PAGES; i++)
			((volatile char *)faults->pages)[i * getpagesize()] = 1;
		madvise(faults->pages, FAULT_PAGES * getpagesize(), MADV_DONTNEED);
	}
	return NULL;
}

static struct faults faults;

/* A record that was overwritten shows as a bad layout, or as a time out of order. */
static void check_fault(struct lb_ring_reader *reader, bool whole)
{
	struct model *model = reader->context;
	struct lb_sample sample;

	if (!whole)
		return;
	assert_true(lb_sample_parse(&faults.attr, model->copy, model->copy_size, &sample));
	assert_int_equal(sample.pid, getpid());
	assert_true(sample.time >= model->last_read && sample.time <= lb_now());
	assert_int_equal(sample.code_page_size % 4096, 0);
	model->last_read = sample.time;
	model->read++;
}

static void the_kernel_as_the_writer(void **state)
{
	struct model *model = faults.model = *state;
	size_t page = getpagesize();
	pthread_t writer;

	faults.attr = lb_perf_dummy();
	faults.attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	faults.attr.sample_period = faults.attr.write_backward = 1;
	faults.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER |
				  PERF_SAMPLE_CODE_PAGE_SIZE;
	faults.attr.sample_stack_user = 520;
	faults.pages =
		mmap(NULL, FAULT_PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(pthread_create(&writer, NULL, fault_until_stopped, &faults), 0);
	while (!__atomic_load_n(&faults.fd, __ATOMIC_ACQUIRE))
		sched_yield();
	if (faults.fd < 0) {
		pthread_join(writer, NULL);
		print_message("perf_event_open is not allowed here\n");
		skip();
	}

	struct perf_event_mmap_page *control =
		mmap(NULL, 2 * page, PROT_READ, MAP_SHARED, faults.fd, 0);

	assert_ptr_not_equal(control, MAP_FAILED);
	model->ring = (struct lb_kernel_ring){(uint64_t *)&control->data_head, NULL,
					      (uint8_t *)control + page, page, 576};
	model->reader.verdict = check_fault;
	for (uint64_t end = lb_now() + LB_SECOND / 2; lb_now() < end || model->read < 100;)
		lb_ring_read_backward(&model->ring, &model->reader);
	__atomic_store_n(&model->stop, true, __ATOMIC_RELAXED);
	pthread_join(writer, NULL);
}

#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, make_model, free_model)

int main(void)
{
	const struct CMUnitTest tests[] = {
		MODEL_TEST(a_reader_that_keeps_up_loses_nothing),
		MODEL_TEST(every_byte_is_read_whole_or_counted_as_lost),
		MODEL_TEST(a_record_that_was_left_is_whole_or_refused),
		MODEL_TEST(records_that_wait_are_read_later),
		MODEL_TEST(records_that_wait_too_long_are_counted_as_lost),
		MODEL_TEST(a_live_writer_never_tears_a_record),
		MODEL_TEST(a_forward_ring_tells_when_it_may_have_dropped),
		MODEL_TEST(the_kernel_as_the_writer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
