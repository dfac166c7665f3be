/* Reading perf.data: its shortcuts against the long way, and its temporary files. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/io/file.h"
#include "base/io/file_view.h"
#include "check.h"
#include "elf/open.h"
#include "perf/data/reader.h"
#include "perf/data/scratch_cipher.h"
#include "resolve/stacks/pipeline.h"
#include "resolve/tasks/change.h"

#define KERNEL 0xffffffff81000000
#define PIDS 3
#define MAX_CHAIN 12

extern const char __ehdr_start[];

struct world {
	struct lb_file_finder finder;
	struct lb_language language;
	struct lb_catalog catalog;
	struct lb_files files;
	struct lb_tasks tasks;
	struct lb_pipeline pipeline;
	uint64_t random;
	unsigned kernel_version;
	char name[64];
};

static struct lb_binary *open_this_program(struct lb_file_finder *finder, struct lb_file *file)
{
	LB_AUTOCLOSE int fd =
		strcmp(file->path, "/program") ? -1 : open("/proc/self/exe", O_RDONLY);
	struct lb_binary *binary = NULL;

	if (fd >= 0)
		assert_ok(lb_binary_open_unpacked(fd, -1, &binary));
	return binary;
}

static const char *kernel_name(struct lb_file_finder *finder, uint64_t address, const char **module)
{
	struct world *world = LB_CONTAINER_OF(finder, struct world, finder);

	snprintf(world->name, sizeof(world->name), "%s_%u", address & 16 ? "asm_entry" : "work",
		 world->kernel_version);
	return world->name;
}

static struct lb_awaited_file merge_jit(struct lb_language *language, struct lb_raw_stack *stack)
{
	lb_claim_jit_frames(stack, language);
	return (struct lb_awaited_file){0};
}

static const char *jit_name(struct lb_language *language, const struct lb_raw_stack *stack,
			    const struct lb_raw_frame *frame)
{
	struct world *world = LB_CONTAINER_OF(language, struct world, language);

	snprintf(world->name, sizeof(world->name), "jit_of_%d", stack->pid);
	return world->name;
}

static uint64_t pick(struct world *world, uint64_t limit)
{
	return random_below(&world->random, limit);
}

/* Few enough to recur. Where this program is mapped, some are in the first frame of a thread. */
static uint64_t user_address(struct world *world)
{
	uint64_t entry = getauxval(AT_ENTRY) - (uintptr_t)__ehdr_start;
	uint64_t offsets[] = {entry + 8, (uintptr_t)pick - (uintptr_t)__ehdr_start + 4, 0};

	return (1 + pick(world, 2)) * LB_GIB + offsets[pick(world, LB_COUNT(offsets))];
}

static void change_something(struct world *world, uint64_t time)
{
	static const char *const paths[] = {"/program", "/program", "/missing", "//anon"};
	pid_t pid = 1 + pick(world, PIDS);
	struct lb_change change = {LB_CHANGE_CODE_MAPPING, pid, pid, time};

	switch (pick(world, 8)) {
	case 0:
		world->kernel_version++;
		lb_kernel_forget_frames(&world->pipeline.kernel);
		return;
	case 1:
		change.kind = LB_CHANGE_FORK;
		change.parent.pid = change.parent.tid = 1 + pid % PIDS;
		break;
	case 2:
		change.kind = pick(world, 2) ? LB_CHANGE_EXEC : LB_CHANGE_RENAME;
		snprintf(change.comm, sizeof(change.comm), "name%u", (unsigned)time);
		break;
	default:
		change.range.start = (1 + pick(world, 2)) * LB_GIB;
		change.range.end = change.range.start + LB_GIB / 2;
		change.file = lb_file_named(&world->files, paths[pick(world, 4)], "");
	}
	lb_change_apply(&world->tasks, &change);
	lb_change_release(&change);
}

static struct lb_sample make_sample(struct world *world, uint64_t time, uint64_t *chain)
{
	static const uint64_t markers[] = {PERF_CONTEXT_USER, PERF_CONTEXT_KERNEL, PERF_CONTEXT_HV};
	bool in_kernel = pick(world, 3) == 0;
	pid_t pid = 1 + pick(world, PIDS);
	size_t length = 0;

	if (in_kernel) {
		chain[length++] = PERF_CONTEXT_KERNEL;
		for (size_t left = 1 + pick(world, 2); left; left--)
			chain[length++] = KERNEL + 16 * pick(world, 2);
	}
	chain[length++] = PERF_CONTEXT_USER;
	for (size_t left = !in_kernel + pick(world, 4); left; left--)
		chain[length++] = user_address(world);

	uint64_t ip = chain[1];

	if (pick(world, 10) == 0)
		chain[pick(world, length)] = markers[pick(world, LB_COUNT(markers))];
	return (struct lb_sample){
		.misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid,
		.ip = ip,
		.time = time,
		.chain = chain,
		.chain_length = pick(world, 20) ? length : pick(world, 3),
	};
}

/* With an empty cache, and as a sample that is more than a chain and so has to be unwound. */
static struct lb_built_stack build_afresh(struct lb_pipeline *pipeline, struct lb_thread *thread,
					  struct lb_sample sample)
{
	struct lb_stack_cache full = pipeline->cache;

	sample.register_abi = PERF_SAMPLE_REGS_ABI_64;
	pipeline->cache = (struct lb_stack_cache){&(struct lb_cache_slot){0}};

	struct lb_built_stack built;

	lb_pipeline_build(pipeline, thread, &sample, 0, &built);
	pipeline->cache = full;
	return built;
}

static void compare_both_ways(enum lb_arch arch, bool is_recording)
{
	struct world world = {{open_this_program, kernel_name}, {merge_jit, jit_name}};
	struct lb_pipeline *pipeline = &world.pipeline;
	size_t whole_stacks = 0;

	lb_catalog_init(&world.catalog);
	lb_files_init(&world.files, NULL);
	assert_ok(lb_pipeline_init(pipeline, &world.catalog, NULL));
	pipeline->arch = arch;
	pipeline->is_recording = is_recording;
	pipeline->languages = &world.language;
	world.files.finder = pipeline->kernel.finder = &world.finder;

	/* Held, or each new mapping would read it again. */
	struct lb_file *program = lb_file_named(&world.files, "/program", "");

	for (uint64_t time = 1; time < 200000; time++) {
		uint64_t chain[MAX_CHAIN];
		struct lb_sample sample = make_sample(&world, time, chain);
		uint64_t digest = is_recording ? lb_pipeline_prefetch(pipeline, &sample) : 0;

		if (pick(&world, 500) == 0)
			change_something(&world, time);

		struct lb_thread *thread = lb_tasks_get(&world.tasks, sample.pid, sample.tid);
		struct lb_built_stack recalled;

		lb_pipeline_build(pipeline, thread, &sample, digest, &recalled);

		struct lb_built_stack worked_out = build_afresh(pipeline, thread, sample);

		assert_int_equal(recalled.stack, worked_out.stack);
		assert_int_equal(recalled.end, worked_out.end);
		whole_stacks += recalled.end == LB_END_ROOT;
	}
	if (arch == LB_ARCH_NATIVE)
		assert_true(whole_stacks > 10000);
	lb_file_drop(program);
	lb_tasks_release(&world.tasks);
	lb_files_release(&world.files);
	pipeline->languages = NULL;
	lb_pipeline_release(pipeline);
	lb_catalog_release(&world.catalog);
}

static void test_a_cached_sample_is_as_if_worked_out(void **state)
{
	compare_both_ways(LB_ARCH_X86_64, true);
	compare_both_ways(LB_ARCH_ARM64, true);
	compare_both_ways(LB_ARCH_NATIVE, false);
}

/* The first words of blocks 0 and 1 under the key of zeroes: RFC 8439, A.1. */
static void test_the_cipher_is_chacha20(void **state)
{
	uint32_t stream[2][16] = {0};

	lb_scratch_cipher_apply(&(struct lb_scratch_cipher){0}, 0, stream, sizeof(stream));
	assert_int_equal(stream[0][0], 0xade0b876);
	assert_int_equal(stream[0][1], 0x903df1a0);
	assert_int_equal(stream[0][15], 0x8665eeb2);
	assert_int_equal(stream[1][0], 0xbee7079f);
}

static void test_any_piece_can_be_deciphered(void **state)
{
	static const uint8_t zeroes[1000];
	uint8_t bytes[sizeof(zeroes)] = {0};
	struct lb_scratch_cipher cipher;

	assert_ok(lb_scratch_cipher_init(&cipher));
	lb_scratch_cipher_apply(&cipher, LB_GIB << 8, bytes, sizeof(bytes));
	assert_memory_not_equal(bytes, bytes + 256, 256);
	lb_scratch_cipher_apply(&cipher, (LB_GIB << 8) + 301, bytes + 301, sizeof(bytes) - 301);
	lb_scratch_cipher_apply(&cipher, LB_GIB << 8, bytes, 301);
	assert_memory_equal(bytes, zeroes, sizeof(bytes));
}

#define FILE_SAMPLES 1000000

struct numbered_sample {
	struct perf_event_header header;
	uint64_t ip, time;
};

/* Counts the samples that come in order, and cuts the file as soon as it has seen one. */
struct cutter {
	struct lb_perf_reader reader;
	off_t cut; /* bytes to take off the end, or 0 */
	uint64_t in_order;
};

/* Each pair of samples is the wrong way round, and some lie across the ends of blocks. */
static int file_of_samples(void)
{
	struct {
		struct lb_perf_file_header file;
		struct perf_event_attr attr;
		struct lb_perf_section ids;
	} start = {.attr = {.size = sizeof(start.attr),
			    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME}};
	LB_AUTOFREE struct numbered_sample *samples = calloc(FILE_SAMPLES, sizeof(*samples));
	size_t attr_size = sizeof(start) - sizeof(start.file);
	int fd = memfd_create("perf.data", 0);

	start.file = (struct lb_perf_file_header){LB_PERF_MAGIC,
						  sizeof(start.file),
						  attr_size,
						  {sizeof(start.file), attr_size},
						  {sizeof(start), FILE_SAMPLES * sizeof(*samples)}};
	for (uint64_t i = 0; i < FILE_SAMPLES; i++)
		samples[i] = (struct numbered_sample){
			{PERF_RECORD_SAMPLE, 0, sizeof(*samples)}, i ^ 1, (i ^ 1) + 1};
	assert_true(lb_write_all(fd, &start, sizeof(start)));
	assert_true(lb_write_all(fd, samples, start.file.data.size));
	lseek(fd, LB_PERF_MAGIC_SIZE, SEEK_SET);
	return fd;
}

static struct lb_error *count_and_cut(struct lb_perf_reader *reader,
				      const struct lb_perf_record *records, size_t count)
{
	struct cutter *cutter = LB_CONTAINER_OF(reader, struct cutter, reader);
	struct numbered_sample sample;

	if (cutter->cut && !cutter->in_order)
		assert_int_equal(ftruncate(reader->fd, (off_t)reader->size - cutter->cut), 0);
	for (size_t i = 0; i < count; i++) {
		memcpy(&sample, records[i].bytes, sizeof(sample));
		cutter->in_order += sample.ip == cutter->in_order;
	}
	return NULL;
}

static struct lb_error *read_while_cutting(struct cutter cutter)
{
	LB_AUTOCLOSE int fd = file_of_samples();

	cutter.reader = (struct lb_perf_reader){fd, NULL, count_and_cut};

	struct lb_error *error = lb_perf_read(&cutter.reader, (const uint8_t *)LB_PERF_MAGIC);

	lb_perf_header_release(&cutter.reader.header);
	assert_true(error || cutter.in_order == FILE_SAMPLES);
	return error;
}

static void test_a_file_that_shrinks_under_its_view_is_an_error(void **state)
{
	off_t nearly_all = FILE_SAMPLES * sizeof(struct numbered_sample);

	assert_ok(read_while_cutting((struct cutter){0}));
	lb_allow_file_views();
	assert_ok(read_while_cutting((struct cutter){0}));
	assert_fails(read_while_cutting((struct cutter){.cut = nearly_all}), "shrank");
	assert_fails(read_while_cutting((struct cutter){.cut = 8}), "shrank");
	assert_ok(read_while_cutting((struct cutter){0}));
}

static void test_a_view_remembers_a_cut_that_is_gone(void **state)
{
	LB_AUTOCLOSE int fd = file_of_samples();
	struct lb_file_view view;

	lb_allow_file_views();
	assert_true(lb_file_view_open(&view, fd, LB_MIB));
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(*(volatile uint8_t *)view.bytes, 0);
	assert_int_equal(ftruncate(fd, LB_MIB), 0);
	assert_true(view.failed);
	lb_file_view_close(&view);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_cached_sample_is_as_if_worked_out),
		cmocka_unit_test(test_the_cipher_is_chacha20),
		cmocka_unit_test(test_any_piece_can_be_deciphered),
		cmocka_unit_test(test_a_file_that_shrinks_under_its_view_is_an_error),
		cmocka_unit_test(test_a_view_remembers_a_cut_that_is_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
