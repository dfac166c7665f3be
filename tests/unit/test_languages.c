/* What all readers of runtimes share, and every saved image of each. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/abandonable.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "check.h"
#include "elf/parser.h"
#include "languages/image.h"
#include "languages/live_memory.h"
#include "languages/memory_backing.h"

/* A runtime for tests, which is this program: its frames are a list that this symbol leads to. */
struct toy_frame {
	const struct toy_frame *caller;
	const char *name;
};

static const struct toy_frame outer = {NULL, "outer"}, inner = {&outer, "inner"};
const struct toy_frame *toy_top_frame = &inner;
_Thread_local int toy_thread_local;

static enum lb_vm_status attach_toy(struct lb_vm *vm)
{
	return LB_VM_READY;
}

static void merge_toy(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	uint64_t frame = lb_memory_u64(vm->memory, lb_vm_symbol(vm, "toy_top*").address);
	char name[32];

	for (; frame; frame = lb_memory_u64(vm->memory, frame))
		if (lb_memory_string(vm->memory, lb_memory_u64(vm->memory, frame + 8), name,
				     sizeof(name)))
			lb_vm_add_frame(stack, 0, lb_vm_remember(vm, frame, name, "toy", NULL, 0),
					1, 0);
}

static const struct lb_vm_reader toy = {"Toy",
					LB_LANGUAGE_PERL,
					(const char *const[]){"toy_top_frame", NULL},
					(const char *const[]){"toy_t*", ".rodata", NULL},
					.attach = attach_toy,
					.merge = merge_toy};
static const struct lb_vm_reader *const toy_readers[] = {&toy, NULL};

static void load_own_symbols(struct lb_vm_symbols *symbols, const char *wanted)
{
	LB_AUTOCLOSE int fd = lb_open("/proc/self/exe", O_RDONLY);
	LB_OWNED(lb_parser) parser = NULL;

	assert_ok(lb_parser_new(fd, -1, false, &parser));
	assert_ok(lb_parser_find_names(parser, fd, wanted));
	lb_buffer_put(&symbols->found, parser->named_symbols.bytes, parser->named_symbols.size);
	assert_true(lb_vm_symbols_index(symbols, toy_readers));
}

static void symbols_are_found_by_name_and_prefix(void **unused)
{
	LB_CLEANUP(lb_vm_symbols_release) struct lb_vm_symbols symbols = {0};
	LB_CLEANUP(lb_vm_symbols_release) struct lb_vm_symbols near_misses = {0};

	load_own_symbols(&symbols, "toy_t*\n.rodata\nmain\nwaitpid\n");
	assert_ptr_equal(symbols.reader, &toy);
	assert_int_equal(symbols.sorted.count, 3);
	/* A sanitizer pads each variable. */
	assert_in_range(lb_vm_symbols_find(&symbols, "toy_top_frame")->size, sizeof(void *), 32);
	assert_true(lb_vm_symbols_find(&symbols, "toy_th*")->is_offset);
	assert_non_null(lb_vm_symbols_find(&symbols, ".rodata"));
	load_own_symbols(&near_misses, "toy_top\ntop_frame\n");
	assert_int_equal(near_misses.found.size, 0);
	assert_null(near_misses.reader);
}

static struct lb_memory_blocks blocks;

static void open_live(struct lb_live_memory *live, pid_t pid)
{
	lb_live_memory_init(live, &blocks);
	assert_int_equal(lb_live_memory_open(live, pid, pid, lb_now()), 0);
	live->time_left = LB_FOREVER;
	lb_memory_renew_allowance(&live->memory);
}

static void a_walk_is_saved_and_replayed_without_its_process(void **unused)
{
	LB_CLEANUP(lb_vm_symbols_release) struct lb_vm_symbols symbols = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer image = {0};
	LB_CLEANUP(lb_live_memory_close) struct lb_live_memory live;
	const char *expected = "0 inner toy:1\n0 outer toy:1\n";
	struct lb_vm_binary binary = {&symbols};
	struct lb_vm_instance instance = {{1, LB_ARCH_NATIVE, &live.memory}, &binary};
	struct lb_walk_record record = {&instance};
	struct lb_replay replay = {0};

	open_live(&live, getpid());
	load_own_symbols(&symbols, "toy_t*\n");
	instance.vm.bias =
		(uintptr_t)&toy_top_frame - lb_vm_symbols_find(&symbols, "toy_top*")->value;
	assert_false(lb_image_capture(&record, "0 other toy:1\n", &image));
	lb_buffer_clear(&image);
	assert_true(lb_image_capture(&record, expected, &image));
	assert_in_range(image.size, 1, LB_KIB);
	assert_false(lb_image_replay(image.bytes, image.size - 1, toy_readers, false, &replay));
	assert_true(lb_image_replay(image.bytes, image.size, toy_readers, false, &replay));
	assert_string_equal(lb_buffer_text(&replay.actual), expected);
	lb_buffer_release(&replay.actual);
}

static void a_cycle_ends_with_the_allowance(void **unused)
{
	static const void *cycle = &cycle;
	LB_CLEANUP(lb_live_memory_close) struct lb_live_memory live;
	size_t steps = 0;

	open_live(&live, getpid());
	for (uint64_t at = (uintptr_t)&cycle; (at = lb_memory_u64(&live.memory, at));)
		steps++;
	assert_int_equal(steps, LB_MAX_MEMORY_READS);
}

static void memory_is_of_one_process_and_one_program(void **unused)
{
	LB_CLEANUP(lb_live_memory_close) struct lb_live_memory live;
	uint64_t before = lb_now() - LB_SECOND, address = (uintptr_t)&toy_top_frame;
	int go[2], gone[2];
	char byte;

	assert_int_equal(pipe(go) | pipe2(gone, O_CLOEXEC), 0);

	pid_t child = fork();

	if (!child)
		_exit(read(go[0], &byte, 1) == 1 && execlp("sleep", "sleep", "60", NULL));
	close(gone[1]);
	lb_live_memory_init(&live, &blocks);
	/* A sample from before it began was another process's. */
	assert_int_equal(lb_live_memory_open(&live, child, child, before), ESRCH);
	open_live(&live, child);
	assert_int_equal(lb_memory_u64(&live.memory, address), (uintptr_t)&inner);
	assert_true(write(go[1], "", 1) == 1 && read(gone[0], &byte, 1) == 0);
	lb_memory_refresh(&live.memory);
	assert_int_equal(lb_memory_u64(&live.memory, address), 0);
	assert_int_equal(live.fd, -1);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

struct blocker {
	int pipe[2];
	int calls_ended;
};

static void read_twice(void *context)
{
	struct blocker *blocker = context;

	for (int fd = blocker->pipe[0]; blocker->calls_ended < 2; blocker->calls_ended++) {
		char byte;

		lb_blocking_begin();
		if (read(fd, &byte, 1) < 0)
			abort();
		lb_blocking_end(-1);
	}
}

static void work_that_blocks_is_left_and_never_goes_on(void **unused)
{
	struct blocker blocker = {0};
	struct lb_background_job *abandoned;

	assert_int_equal(pipe(blocker.pipe), 0);
	assert_int_equal(write(blocker.pipe[1], "", 1), 1);
	assert_ok(lb_call_abandonable(read_twice, &blocker, &abandoned));
	assert_non_null(abandoned);

	int before = blocker.calls_ended;

	close(blocker.pipe[1]);
	assert_true(lb_background_job_collect(abandoned, lb_now() + LB_MINUTE));
	assert_int_equal(blocker.calls_ended, before);
	assert_in_range(before, 0, 1);
	lb_background_job_free(abandoned);
}

static void a_cache_keeps_what_is_in_use(void **unused)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares shares = {LB_MIB};
	struct lb_code_cache cache = {&shares, 7};
	struct lb_vm_code *first = lb_code_cache_put(&cache, 0, &(struct lb_vm_code){"old", "a"});

	lb_code_cache_put(&cache, 0, &(struct lb_vm_code){"hot", "a"});
	assert_string_equal(first->function, "old");
	for (uint64_t key = 1; key < 100; key++) {
		lb_code_cache_begin_walk(&cache);
		lb_code_cache_put(&cache, key, &(struct lb_vm_code){"cold", "a"});
		lb_code_cache_get(&cache, 0);
	}
	lb_code_cache_evict(&cache);
	assert_string_equal(lb_code_cache_get(&cache, 0)->function, "hot");
	assert_null(lb_code_cache_get(&cache, 1));
	assert_int_equal(lb_shares_held(&shares, 7), cache.memory);
	for (uint64_t key = 100; key < 200; key++)
		lb_code_cache_put(&cache, key, &(struct lb_vm_code){.size = LB_MIB});
	assert_true(cache.was_full);
	assert_in_range(shares.total, LB_MIB, 5 * LB_MIB);
	lb_code_cache_release(&cache);
	assert_int_equal(shares.total, 0);
}

static void every_image_gives_its_frames(void **unused)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer image = {0};
	glob_t files = {0};

	glob(TEST_DATA "/images/*/*.image", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];
		struct lb_replay replay = {0};

		if (!lb_read_file(AT_FDCWD, path, LB_MIB, &image) ||
		    !lb_image_replay(image.bytes, image.size, lb_vm_readers, false, &replay))
			fail_msg("%s is no image of a known runtime", path);
		else if (strcmp(lb_buffer_text(&replay.actual), replay.expected))
			fail_msg("%s gave\n%sinstead of\n%s", path, lb_buffer_text(&replay.actual),
				 replay.expected);
		lb_buffer_release(&replay.actual);
	}
	globfree(&files);
}

static void the_names_of_all_readers_fit(void **unused)
{
	for (const struct lb_vm_reader *const *reader = lb_vm_readers; *reader; reader++)
		for (const char *const *name = (*reader)->symbols; *name; name++) {
			assert_true(strcspn(*name, "*") >= 4);
			assert_non_null(strstr(lb_vm_wanted_names(), *name));
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_found_by_name_and_prefix),
		cmocka_unit_test(a_walk_is_saved_and_replayed_without_its_process),
		cmocka_unit_test(a_cycle_ends_with_the_allowance),
		cmocka_unit_test(memory_is_of_one_process_and_one_program),
		cmocka_unit_test(work_that_blocks_is_left_and_never_goes_on),
		cmocka_unit_test(a_cache_keeps_what_is_in_use),
		cmocka_unit_test(every_image_gives_its_frames),
		cmocka_unit_test(the_names_of_all_readers_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
