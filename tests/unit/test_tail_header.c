#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "check.h"
#include "ring/tail_header.h"

#define DATA_OFFSET 4096
#define MAX_CAPACITY 16384

struct fixture {
	struct lb_shared_ring ring;
	struct lb_tail_control *control;
	uint8_t *data;
	uint64_t seed;
	bool stop;
	uint8_t buffer[MAX_CAPACITY];
};

static uint64_t mix(uint64_t value)
{
	return next_random(&value);
}

static void open_ring(struct fixture *f, uint64_t seed)
{
	size_t capacity = MAX_CAPACITY >> seed % 5;
	int fd = memfd_create("ring", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, DATA_OFFSET + capacity), 0);
	f->control = mmap(NULL, DATA_OFFSET + capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(f->control, MAP_FAILED);
	f->data = (uint8_t *)f->control + DATA_OFFSET;
	f->ring = (struct lb_shared_ring){f->control, fd, DATA_OFFSET, capacity};
	f->seed = mix(seed);
	f->stop = false;
}

static void close_ring(struct fixture *f)
{
	munmap(f->control, DATA_OFFSET + f->ring.capacity);
	close(f->ring.fd);
}

/* Every byte of a record follows from the seed and its number, so a torn one cannot pass. */
static size_t payload_of(const struct fixture *f, uint64_t number, uint8_t *payload)
{
	uint64_t key = mix(f->seed + number);
	size_t size = key % (LB_TAIL_MAX_PAYLOAD + 1);

	memset(payload, 0, LB_TAIL_MAX_PAYLOAD);
	memset(payload, (uint8_t)(key >> 32) | 1, size);
	return size;
}

static size_t write_number(struct fixture *f, uint64_t number)
{
	uint8_t payload[LB_TAIL_MAX_PAYLOAD];
	size_t size = payload_of(f, number, payload);
	struct lb_tail_header header = {.time = mix(number), .value = number};

	lb_tail_write(f->control, f->data, f->ring.capacity, header, payload, size);
	return sizeof(header) + (size + 7) / 8 * 8;
}

struct reading {
	uint64_t head, newest, count, bytes;
	bool complete;
};

/* Reads, and checks that the records are whole and consecutive. */
static struct reading read_checked(struct fixture *f, uint64_t since, size_t limit)
{
	struct lb_shared_copy copy = lb_tail_read(&f->ring, since, f->buffer, limit);
	struct reading reading = {.head = copy.head, .complete = copy.complete};
	struct lb_shared_record record;
	uint8_t payload[LB_TAIL_MAX_PAYLOAD];

	for (; lb_tail_previous(&copy, &record); reading.count++) {
		if (!reading.count)
			reading.newest = record.header.value;
		assert_int_equal(record.header.value, reading.newest - reading.count);
		assert_int_equal(record.header.sequence, (uint32_t)record.header.value);
		assert_int_equal(record.header.time, mix(record.header.value));
		assert_int_equal(record.payload_size,
				 (payload_of(f, record.header.value, payload) + 7) / 8 * 8);
		assert_int_equal(memcmp(record.payload, payload, record.payload_size), 0);
		reading.bytes += record.header.size;
	}
	assert_false(copy.damaged);
	return reading;
}

static void every_record_that_fits_is_read(void **state)
{
	struct fixture f;
	size_t sizes[600];

	for (uint64_t seed = 0; seed < 20; seed++) {
		open_ring(&f, seed);
		for (size_t number = 0; number < LB_COUNT(sizes); number++) {
			size_t limit = number % 2 ? f.ring.capacity : mix(number) % f.ring.capacity;
			size_t fitting = 0, bytes = 0;

			sizes[number] = write_number(&f, number);
			while (fitting <= number && bytes + sizes[number - fitting] <= limit)
				bytes += sizes[number - fitting++];

			struct reading reading = read_checked(&f, 0, limit);

			assert_int_equal(reading.count, fitting);
			assert_int_equal(reading.complete, fitting == number + 1);
			assert_true(!fitting || reading.newest == number);
		}
		close_ring(&f);
	}
}

static void equal_records_fill_the_ring_to_the_last_byte(void **state)
{
	struct fixture f;
	struct lb_shared_record record;
	size_t count = 0;

	open_ring(&f, 0);
	f.control->head = f.control->reserved = 24; /* so that records straddle the end */
	for (int i = 0; i < 1000; i++)
		lb_tail_write(f.control, f.data, MAX_CAPACITY, (struct lb_tail_header){0},
			      "thirty-two bytes of payload here", 32);
	for (struct lb_shared_copy copy = lb_tail_read(&f.ring, 0, f.buffer, MAX_CAPACITY);
	     lb_tail_previous(&copy, &record); count++)
		assert_memory_equal(record.payload, "thirty-two bytes of payload here", 32);
	assert_int_equal(count, MAX_CAPACITY / 64);
	close_ring(&f);
}

static void *write_until_stopped(void *argument)
{
	struct fixture *f = argument;

	for (uint64_t number = 0; !__atomic_load_n(&f->stop, __ATOMIC_RELAXED); number++) {
		write_number(f, number);
		if (mix(number) % 4096 == 0)
			usleep(1);
	}
	return NULL;
}

static void a_live_writer_tears_nothing_and_every_loss_shows(void **state)
{
	struct fixture f;
	pthread_t writer;

	for (uint64_t seed = 0; seed < 10; seed++) {
		uint64_t position = 0, next = 0, laps = 0;

		open_ring(&f, seed);
		assert_int_equal(pthread_create(&writer, NULL, write_until_stopped, &f), 0);
		while (next < 300000 || !laps) {
			struct reading reading = read_checked(&f, position, f.ring.capacity);

			if (!reading.count)
				continue;
			assert_true(reading.newest + 1 - reading.count >= next);
			assert_int_equal(reading.complete,
					 reading.newest + 1 - reading.count == next);
			laps += !reading.complete;
			position = reading.head;
			next = reading.newest + 1;
		}
		__atomic_store_n(&f.stop, true, __ATOMIC_RELAXED);
		pthread_join(writer, NULL);
		close_ring(&f);
	}
}

static void a_killed_writer_costs_only_the_record_under_way(void **state)
{
	struct fixture f;

	for (uint64_t seed = 0; seed < 50; seed++) {
		open_ring(&f, seed);
		pid_t writer = fork();

		assert_true(writer >= 0);
		if (writer == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			write_until_stopped(&f);
		}
		while (lb_tail_head(&f.ring) < 2 * f.ring.capacity)
			usleep(100);
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);

		struct reading reading = read_checked(&f, 0, f.ring.capacity);

		assert_in_range(f.control->sequence - (uint32_t)reading.newest, 1, 2);
		assert_true(reading.bytes > f.ring.capacity - 2 * LB_TAIL_MAX_RECORD);
		close_ring(&f);
	}
}

static void garbage_never_leads_outside_the_copy(void **state)
{
	struct fixture f;
	struct lb_shared_record record;
	size_t damaged = 0;

	for (uint64_t seed = 0; seed < 2000; seed++) {
		open_ring(&f, seed);
		for (uint64_t number = 0; number < 200; number++)
			write_number(&f, number);
		for (uint64_t i = 0; i < seed % 500; i++)
			f.data[mix(f.seed + i) % f.ring.capacity] = mix(f.seed - i);
		if (seed % 7 == 0)
			f.control->head = mix(seed) >> seed % 64;
		if (seed % 11 == 0)
			f.control->reserved = mix(seed) >> seed % 64;

		struct lb_shared_copy copy = lb_tail_read(&f.ring, seed, f.buffer, f.ring.capacity);

		while (lb_tail_previous(&copy, &record)) {
			assert_true(record.payload >= f.buffer);
			assert_true(record.payload_size <= LB_TAIL_MAX_PAYLOAD);
			assert_true(record.payload + record.header.size <=
				    f.buffer + f.ring.capacity);
		}
		damaged += copy.damaged;
		close_ring(&f);
	}
	assert_true(damaged > 1000);
}

static void a_shrunken_file_is_damage(void **state)
{
	struct fixture f;

	open_ring(&f, 0);
	write_number(&f, 0);
	assert_int_equal(ftruncate(f.ring.fd, DATA_OFFSET), 0);

	struct lb_shared_copy copy = lb_tail_read(&f.ring, 0, f.buffer, MAX_CAPACITY);

	assert_true(copy.damaged);
	assert_int_equal(copy.size, 0);
	close_ring(&f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_record_that_fits_is_read),
		cmocka_unit_test(equal_records_fill_the_ring_to_the_last_byte),
		cmocka_unit_test(a_live_writer_tears_nothing_and_every_loss_shows),
		cmocka_unit_test(a_killed_writer_costs_only_the_record_under_way),
		cmocka_unit_test(garbage_never_leads_outside_the_copy),
		cmocka_unit_test(a_shrunken_file_is_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
