/*
 * Unwinds the samples of a `perf record --call-graph dwarf` file over and over, for unwind.py.
 * Prints each stack once, as "TID TIME END<tab>OFFSET NAME<tab>...", and then the timings.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/collections/map.h"
#include "base/cursor.h"
#include "base/io/file.h"
#include "binary/unwind/unwind.h"
#include "elf/debug/debug_file.h"
#include "elf/open.h"
#include "perf/record.h"

/* A process's mappings are a list, newest first. Its samples and children share the older part. */
struct mapping {
	struct lb_code_region region;
	const struct mapping *older;
};

struct stack {
	struct lb_code_finder finder;
	const struct mapping *mappings;
	struct lb_user_state state;
	int32_t tid;
	uint64_t time;
};

struct raw_record {
	uint64_t time;
	const void *bytes;
	size_t size;
};

static struct perf_event_attr attr;
static LB_VECTOR(struct raw_record) records;
static LB_VECTOR(struct stack) stacks;
static struct lb_map processes, binaries;
static uint64_t addresses[LB_MAX_STACK_DEPTH];

static void must(bool succeeded, const char *what)
{
	if (!succeeded)
		errx(1, "cannot %s", what);
}

static int compare_times(const void *left, const void *right)
{
	const struct raw_record *a = left, *b = right;

	return a->time != b->time ? LB_COMPARE(a->time, b->time) : LB_COMPARE(a->bytes, b->bytes);
}

/* The file's header gives the offset and size of a section. */
static struct lb_cursor section_at(const struct lb_buffer *file, size_t header_offset)
{
	struct lb_cursor whole = lb_cursor_over(file->bytes, file->size), header = whole;

	lb_cursor_take(&header, header_offset);
	lb_cursor_take(&whole, lb_cursor_u64(&header));
	return lb_cursor_split(&whole, lb_cursor_u64(&header));
}

static void split_records(const struct lb_buffer *file)
{
	struct lb_cursor attributes = section_at(file, 24), data = section_at(file, 40);
	struct perf_event_header header;

	must(lb_cursor_left(&attributes) >= PERF_ATTR_SIZE_VER5, "find the attributes");
	memcpy(&attr, attributes.next, PERF_ATTR_SIZE_VER5);
	while (lb_cursor_left(&data) >= sizeof(header)) {
		struct raw_record record = {.bytes = data.next};

		memcpy(&header, data.next, sizeof(header));
		record.size = header.size;
		must(record.size && lb_cursor_take(&data, record.size), "read a record");
		record.time = lb_record_time(&attr, record.bytes, record.size);
		must(lb_vector_push(&records, record), "keep a record");
	}
	lb_vector_sort(&records, compare_times);
}

static struct lb_binary *binary_at(const char *path)
{
	uint64_t key = lb_hash_bytes(path, strlen(path));
	struct lb_binary *binary = lb_map_get_pointer(&binaries, key);

	if (binary)
		return binary;
	if (strcmp(path, "[vdso]") == 0) {
		lb_error_free(lb_binary_open_vdso(&binary));
	} else {
		LB_AUTOCLOSE int fd = open(path, O_RDONLY), root = open("/", O_PATH);
		LB_AUTOCLOSE int debug_fd =
			lb_binary_find_debug_file(fd, &(struct lb_debug_search){path, &root, 1});

		lb_error_free(lb_binary_open_with_debug_file(fd, debug_fd, &binary));
	}
	must(!binary || lb_map_put_pointer(&binaries, key, binary), "keep a binary");
	return binary;
}

static void add_mapping(int32_t pid, const struct lb_mmap_record *record)
{
	struct mapping *mapping = malloc(sizeof(*mapping));

	must(mapping, "keep a mapping");
	*mapping = (struct mapping){
		{record->start, record->start + record->length, record->file_offset,
		 binary_at(record->path), strcmp(record->path, "//anon") == 0},
		lb_map_get_pointer(&processes, pid),
	};
	must(lb_map_put_pointer(&processes, pid, mapping), "keep a process");
}

static bool find_code(struct lb_code_finder *finder, uint64_t address,
		      struct lb_code_region *region)
{
	const struct mapping *mapping = LB_CONTAINER_OF(finder, struct stack, finder)->mappings;

	while (mapping && (address < mapping->region.start || address >= mapping->region.end))
		mapping = mapping->older;
	if (mapping)
		*region = mapping->region;
	return mapping;
}

static void add_stack(const struct lb_sample *sample)
{
	struct stack stack = {
		{find_code},
		lb_map_get_pointer(&processes, sample->pid),
		{LB_ARCH_NATIVE, sample->register_mask, sample->registers, sample->stack,
		 sample->stack_size},
		sample->tid,
		sample->time,
	};

	must(!sample->register_mask || lb_vector_push(&stacks, stack), "keep a sample");
}

static void replay(const struct raw_record *raw)
{
	struct lb_sample sample;
	struct lb_record record;
	void *inherited;

	if (lb_record_type(raw->bytes) == PERF_RECORD_SAMPLE) {
		must(lb_sample_parse(&attr, raw->bytes, raw->size, &sample), "parse a sample");
		add_stack(&sample);
	} else if (!lb_record_parse(&attr, raw->bytes, raw->size, &record)) {
		return;
	} else if (record.type == PERF_RECORD_MMAP && record.mmap.executable && record.pid > 0) {
		add_mapping(record.pid, &record.mmap);
	} else if (record.type == PERF_RECORD_FORK &&
		   (inherited = lb_map_get_pointer(&processes, record.other.pid))) {
		must(lb_map_put_pointer(&processes, record.pid, inherited), "keep a process");
	}
}

/* Gives the CPU time that one pass over the stacks took. */
static uint64_t unwind_all(void)
{
	struct lb_user_frames frames = {addresses, LB_COUNT(addresses)};
	uint64_t start = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);

	lb_vector_for_each(stack, &stacks)
		lb_unwind(&stack->state, &stack->finder, &frames);
	return lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void print_stack(struct stack *stack)
{
	struct lb_user_frames frames = {addresses, LB_COUNT(addresses)};
	enum lb_stack_end end = lb_unwind(&stack->state, &stack->finder, &frames);

	printf("%d %" PRIu64 " %s", stack->tid, stack->time, lb_choice_name(LB_COL_STACK_END, end));
	for (size_t i = 0; i < frames.count; i++) {
		struct lb_code_region region = {0};
		bool has_file = find_code(&stack->finder, addresses[i], &region) && region.binary;
		uint64_t offset = addresses[i] - region.start + region.file_offset;
		const char *name = has_file ? lb_binary_name(region.binary, offset) : NULL;

		printf("\t%" PRIx64 " %s", offset, name ? name : "[unknown]");
	}
	putchar('\n');
}

int main(int count, char **arguments)
{
	static struct lb_buffer file;
	uint64_t cold, warm = 0, passes = 0;

	must(count == 2 && lb_read_file(AT_FDCWD, arguments[1], 4 * LB_GIB, &file),
	     "read the perf.data file, which is the one argument");
	split_records(&file);
	lb_vector_for_each(record, &records)
		replay(record);
	must(stacks.count, "find a sample");

	cold = unwind_all();
	for (; warm < LB_SECOND / 2; passes++)
		warm += unwind_all();
	lb_vector_for_each(stack, &stacks)
		print_stack(stack);
	printf("%" PRIu64 " %" PRIu64 "\n", cold, warm / passes);
	return 0;
}
