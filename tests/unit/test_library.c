/* The public library's own promises. tests/cli/test_library.py compares its answers with the
 * program's. */
#include <errno.h>
#include <lookback/lookback.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SNAPSHOT TEST_DATA "/version1.lbk"

static int open_sample(void **state)
{
	return lookback_open(SNAPSHOT, NULL, (lookback_file **)state) != NULL;
}

static int close_sample(void **state)
{
	lookback_close(*state);
	return 0;
}

static void expect_error(lookback_error *error, int number, const char *words)
{
	assert_non_null(error);
	assert_int_equal(lookback_error_number(error), number);
	if (!strstr(lookback_error_message(error), words))
		fail_msg("%s", lookback_error_message(error));
	lookback_error_free(error);
}

static lookback_cursor *first_of(lookback_file *file, const char *stream)
{
	struct lookback_filter filter = {sizeof(filter), .stream = stream};
	lookback_cursor *cursor;

	assert_null(lookback_select(file, &filter, &cursor));
	assert_true(lookback_next(cursor));
	return cursor;
}

static void errors_name_the_cause(void **state)
{
	struct lookback_filter filter = {sizeof(filter), .since = "teatime"};
	lookback_file *file = *state;
	lookback_cursor *cursor;

	expect_error(lookback_select(file, &filter, &cursor), EINVAL, "the filter's since");
	assert_null(cursor);
	expect_error(lookback_open(TEST_DATA "/absent", NULL, &file), ENOENT, "absent");
	assert_null(file);
	expect_error(
		lookback_open(NULL,
			      &(struct lookback_open_options){sizeof(struct lookback_open_options),
							      .recorder_dir = TEST_DATA "/absent"},
			      &file),
		ENOENT, "no recorder");
	lookback_close(NULL);
	lookback_cursor_free(NULL);
	lookback_error_free(NULL);
}

static size_t count_selected(lookback_file *file, const struct lookback_filter *filter)
{
	lookback_cursor *cursor;
	size_t count = 0;

	assert_null(lookback_select(file, filter, &cursor));
	while (lookback_next(cursor))
		count++;
	lookback_cursor_free(cursor);
	return count;
}

static void structs_of_other_releases_work(void **state)
{
	struct {
		struct lookback_filter known;
		const char *added;
	} later = {{sizeof(later), .stream = "cpu"}};
	struct lookback_filter earlier = {offsetof(struct lookback_filter, container),
					  .stream = "cpu", .container = "not read"};
	lookback_cursor *cursor;

	assert_int_equal(count_selected(*state, &earlier), 2);
	assert_int_equal(count_selected(*state, &later.known), 2);
	later.added = "set";
	expect_error(lookback_select(*state, &later.known, &cursor), EINVAL, "does not know");
	earlier.size = 0;
	expect_error(lookback_select(*state, &earlier, &cursor), EINVAL, "sizeof");
}

static void frames_come_in_any_order(void **state)
{
	lookback_cursor *cursor = first_of(*state, "cpu");
	struct lookback_frame frame = {sizeof(frame)};
	struct lookback_frame brief = {offsetof(struct lookback_frame, binary)};

	assert_true(lookback_stack_frame(cursor, 1, &frame));
	assert_string_equal(frame.function, "main");
	assert_string_equal(frame.binary, "/bin/redis");
	assert_string_equal(frame.build_id, "ab12");
	assert_string_equal(frame.source_file, "server.c");
	assert_int_equal(frame.offset, 4096);
	assert_int_equal(frame.line, 12);
	assert_int_equal(frame.flags, LOOKBACK_FRAME_INLINED);
	assert_false(lookback_stack_frame(cursor, 2, &frame));
	assert_true(lookback_stack_frame(cursor, 0, &frame));
	assert_string_equal(frame.function, "schedule");
	assert_int_equal(frame.flags, LOOKBACK_FRAME_KERNEL);
	assert_true(lookback_stack_frame(cursor, 0, &brief));
	assert_string_equal(brief.function, "schedule");
	assert_null(brief.binary);
	lookback_cursor_free(cursor);
}

static void cursors_do_not_disturb_each_other(void **state)
{
	lookback_cursor *cpu = first_of(*state, "cpu"), *wait = first_of(*state, "wait");
	const char *container = lookback_text(cpu, "container");
	uint64_t number = 7;

	assert_int_not_equal(lookback_stack_id(cpu), lookback_stack_id(wait));
	assert_true(lookback_next(cpu));
	assert_int_equal(lookback_stack_id(cpu), lookback_stack_id(wait));
	assert_false(lookback_number(cpu, "pid", &number));
	assert_false(lookback_number(cpu, "stream", &number));
	assert_int_equal(number, 7);
	assert_false(lookback_next(cpu));
	assert_false(lookback_next(cpu));
	assert_null(lookback_text(cpu, "stream"));
	assert_int_equal(lookback_stack_id(cpu), 0);
	assert_string_equal(lookback_text(wait, "other.comm"), "io");
	lookback_cursor_free(cpu);
	lookback_cursor_free(wait);
	assert_string_equal(container, "cache");
}

static void the_file_describes_itself(void **state)
{
	uint64_t wall;

	assert_string_equal(lookback_property(*state, "host"), "node-7");
	assert_null(lookback_property(*state, "absent"));
	assert_true(lookback_wall_time(*state, 5000000000010, &wall));
	assert_int_equal(wall, 1798185600123456799);
	assert_false(lookback_damaged(*state));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(errors_name_the_cause),
		cmocka_unit_test(structs_of_other_releases_work),
		cmocka_unit_test(frames_come_in_any_order),
		cmocka_unit_test(cursors_do_not_disturb_each_other),
		cmocka_unit_test(the_file_describes_itself),
	};

	return cmocka_run_group_tests(tests, open_sample, close_sample);
}
