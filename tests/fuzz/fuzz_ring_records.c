/* An event's attributes, and then the kernel's records for it, read through both kinds of ring. */
#include "fuzz.h"
#include "mutation.h"
#include "perf/record.h"
#include "ring/kernel.h"

#define RING_SIZE (16 * LB_KIB)
#define ATTR_SIZE PERF_ATTR_SIZE_VER7

static struct perf_event_attr attr;
static uint64_t bytes_seen, bytes_whole, last_size;

static bool lies_within(const void *part, size_t part_size, const uint8_t *whole, size_t size)
{
	return !part || ((const uint8_t *)part >= whole &&
			 part_size <= size - (size_t)((const uint8_t *)part - whole));
}

static void check_compacted(const struct lb_sample *sample, const uint8_t *bytes, size_t size)
{
	LB_AUTOFREE uint8_t *copy = fuzz_copy(bytes, size);
	size_t copy_size = lb_sample_compact(&attr, bytes, size, copy);
	struct lb_sample same;

	REQUIRE(copy_size <= size && lb_sample_parse(&attr, copy, copy_size, &same));
	REQUIRE(same.time == sample->time && same.cgroup_id == sample->cgroup_id &&
		same.code_page_size == sample->code_page_size);
	REQUIRE(same.stack_size == sample->stack_size);
	REQUIRE(!same.stack_size || memcmp(same.stack, sample->stack, same.stack_size) == 0);
}

static void check_sample(const uint8_t *bytes, size_t size)
{
	struct lb_sample sample;

	if (!lb_sample_parse(&attr, bytes, size, &sample))
		return;
	REQUIRE(sample.size <= size && sample.chain_length <= size);
	REQUIRE(lies_within(sample.chain, sample.chain_length * sizeof(uint64_t), bytes, size));
	REQUIRE(lies_within(sample.raw, sample.raw_size, bytes, size));
	REQUIRE(lies_within(sample.stack, sample.stack_size, bytes, size));
	REQUIRE(lies_within(sample.registers,
			    __builtin_popcountll(sample.register_mask) * sizeof(uint64_t), bytes,
			    size));
	REQUIRE(lb_record_time(&attr, bytes, size) == sample.time);
	check_compacted(&sample, bytes, size);
}

static const char *text_of(const struct lb_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
		return record->mmap.path;
	case PERF_RECORD_COMM:
		return record->comm;
	case PERF_RECORD_CGROUP:
		return record->cgroup.path;
	case PERF_RECORD_KSYMBOL:
		return record->symbol.name;
	default:
		return NULL;
	}
}

static void check_other(const uint8_t *bytes, size_t size)
{
	uint64_t time = lb_record_time(&attr, bytes, size);
	struct lb_record record;

	if (!lb_record_parse(&attr, bytes, size, &record))
		return;

	const char *text = text_of(&record);

	REQUIRE(record.time == time);
	REQUIRE(!text || lies_within(text, strlen(text) + 1, bytes, size));
	REQUIRE(record.type != PERF_RECORD_MMAP ||
		lies_within(record.mmap.build_id, record.mmap.build_id_size, bytes, size));
}

static void see_record(struct lb_ring_reader *reader, const void *shared, size_t size)
{
	LB_AUTOFREE uint8_t *bytes = fuzz_copy(shared, size);

	REQUIRE(size >= sizeof(struct perf_event_header));
	bytes_seen += last_size = size;
	if (lb_header_is_wiped(bytes))
		lb_sample_restore_header(&attr, bytes, size);
	if (lb_record_type(bytes) == PERF_RECORD_SAMPLE)
		check_sample(bytes, size);
	else
		check_other(bytes, size);
}

static void hear_verdict(struct lb_ring_reader *reader, bool whole)
{
	bytes_whole += whole ? last_size : 0;
}

static size_t measure(struct lb_ring_reader *reader, const void *bytes, size_t available)
{
	struct lb_sample sample;

	if (!lb_sample_parse(&attr, bytes, available, &sample) || !lb_header_is_wiped(bytes))
		return 0;
	return sample.size % sizeof(uint64_t) ? 0 : sample.size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct lb_ring_reader reader = {see_record, hear_verdict, measure};
	static uint64_t memory[RING_SIZE / sizeof(uint64_t)];
	struct lb_cursor in = lb_cursor_over(data, size);

	fuzz_take(&in, &attr, ATTR_SIZE);

	/* The records straddle the end of the ring. */
	uint64_t length = LB_MIN(lb_cursor_left(&in), RING_SIZE) / 8 * 8;
	uint64_t before_end = length / 16 * 8, start = -before_end, head = start + length, tail = 0;
	struct lb_kernel_ring ring = {&head,	 &tail,	     (uint8_t *)memory,
				      RING_SIZE, 4 * LB_KIB, start};

	memset(memory, 0, sizeof(memory));
	fuzz_take(&in, (uint8_t *)memory + RING_SIZE - before_end, before_end);
	fuzz_take(&in, memory, length - before_end);

	bytes_seen = bytes_whole = 0;
	REQUIRE(!lb_ring_read_forward(&ring, &reader) || bytes_seen == length);
	REQUIRE(tail == head);

	head = start;

	struct lb_ring_harvest harvest = lb_ring_read_backward(&ring, &reader);

	REQUIRE(harvest.bytes == bytes_whole && harvest.bytes + harvest.lost_bytes == length);
	lb_ring_reader_release(&reader);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	if (size < ATTR_SIZE || !one_in(&seed, 4))
		return mutate_laid_out(data, size, max_size, seed);
	mutate_in_place(data, ATTR_SIZE, &seed);
	return size;
}
