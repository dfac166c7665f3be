#include "host/events/tracefs.h"

#include "check.h"

static struct lb_tracepoint *find_or_skip(const char *name)
{
	struct lb_tracepoint *tracepoint = NULL;
	struct lb_error *error = lb_tracepoint_find(name, &tracepoint);

	if (error && !error->usage) {
		print_message("%s\n", error->message);
		lb_error_free(error);
		skip();
	}
	assert_ok(error);
	return tracepoint;
}

static void fields_have_their_places(void **state)
{
	LB_OWNED(lb_tracepoint) tracepoint = find_or_skip("signal:signal_generate");
	const struct lb_tracepoint_field *sig = lb_tracepoint_field(tracepoint, "sig");
	const struct lb_tracepoint_field *comm = lb_tracepoint_field(tracepoint, "comm");
	uint8_t record[64] = {0};
	int64_t number = 0;

	assert_int_equal(lb_tracepoint_field(tracepoint, "common_pid")->offset, 4);
	assert_int_equal(sig->size, 4);
	assert_int_equal(comm->size, 16);
	assert_null(lb_tracepoint_field(tracepoint, "signal"));

	memcpy(record + sig->offset, &(int32_t){-11}, sizeof(int32_t));
	assert_true(lb_tracepoint_number(sig, lb_cursor_over(record, sizeof(record)), &number));
	assert_int_equal(number, -11);
	assert_false(lb_tracepoint_number(sig, lb_cursor_over(record, sig->offset + 3), &number));
	assert_false(lb_tracepoint_number(comm, lb_cursor_over(record, sizeof(record)), &number));
}

static void every_spelling_finds_the_same_tracepoint(void **state)
{
	static const char *const spellings[] = {"sched/sched_switch", "SCHED:Sched_Switch",
						"sched_switch"};
	LB_OWNED(lb_tracepoint) exact = find_or_skip("sched:sched_switch");

	for (size_t i = 0; i < LB_COUNT(spellings); i++) {
		LB_OWNED(lb_tracepoint) other = find_or_skip(spellings[i]);

		assert_string_equal(other->name, "sched:sched_switch");
		assert_int_equal(other->id, exact->id);
	}
}

static void a_mistyped_name_gets_a_suggestion(void **state)
{
	LB_OWNED(lb_tracepoint) tracepoint = find_or_skip("sched:sched_switch");
	LB_OWNED(lb_error) error = lb_tracepoint_find("sched:sched_swich", &tracepoint);

	assert_string_equal(error->hint, "did you mean 'sched:sched_switch'?");
	lb_error_free(error);
	error = lb_tracepoint_find("nothing:like_any", &tracepoint);
	assert_null(error->hint);
	assert_fails(lb_tracepoint_find("sched:../sched/sched_switch", &tracepoint),
		     "no tracepoint");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_have_their_places),
		cmocka_unit_test(every_spelling_finds_the_same_tracepoint),
		cmocka_unit_test(a_mistyped_name_gets_a_suggestion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
