#include "check.h"

#include "model/meta.h"
#include "model/pattern.h"
#include "model/translator.h"

static lb_id push_frame(struct lb_catalog *catalog, lb_id caller, const char *function)
{
	struct lb_frame frame = {.function = lb_add_string(catalog, function)};

	return lb_add_stack(catalog, (struct lb_stack){caller, lb_add_frame(catalog, frame)});
}

static const char *innermost(const struct lb_catalog *catalog, lb_id stack)
{
	lb_id frame = lb_get_stack(catalog, stack)->frame;

	return lb_get_string(catalog, lb_get_frame(catalog, frame)->function);
}

static void translation_copies_only_what_is_used(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog from = {0};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog to = {0};
	LB_CLEANUP(lb_translator_release) struct lb_translator translator = {&from, &to};

	lb_catalog_init(&from);
	lb_catalog_init(&to);

	lb_id root = push_frame(&from, 0, "main");

	push_frame(&from, root, "unused");

	lb_id copy = lb_translate(&translator, LB_TABLE_STACK, push_frame(&from, root, "work"));

	assert_string_equal(innermost(&to, copy), "work");
	assert_string_equal(innermost(&to, lb_get_stack(&to, copy)->caller), "main");
	assert_int_equal(lb_strings_find(&to.strings, "unused"), 0);

	/* After a clearing the same id means something else. */
	lb_catalog_clear(&from);
	assert_int_equal(push_frame(&from, 0, "other"), root);
	assert_string_equal(innermost(&to, lb_translate(&translator, LB_TABLE_STACK, root)),
			    "other");
}

static void wall_time_follows_a_stepped_clock(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	uint64_t wall;

	assert_false(lb_meta_wall_time(&meta, 5, &wall));
	assert_true(lb_vector_push(&meta.clock, (struct lb_clock_point){10, 1000}));
	assert_true(lb_vector_push(&meta.clock, (struct lb_clock_point){20, 500}));
	assert_true(lb_meta_wall_time(&meta, 5, &wall));
	assert_int_equal(wall, 995);
	assert_true(lb_meta_wall_time(&meta, 25, &wall));
	assert_int_equal(wall, 505);
}

static void an_id_prefix_never_stands_for_a_longer_name(void **state)
{
	assert_true(lb_id_fits("3F9A", "3f9a07", "cache", LB_ID_PREFIX_RECORDING));
	assert_false(lb_id_fits("3f9", "3f9a07", "cache", LB_ID_PREFIX_RECORDING));
	assert_true(lb_id_fits("3f9", "3f9a07", "cache", LB_ID_PREFIX_READING));
	assert_false(lb_id_fits("cache", "cache-staging", "cache-staging", LB_ID_PREFIX_READING));
	assert_true(lb_name_fits("cache*", "cache-staging"));
	assert_true(lb_name_fits("a[1]", "a[1]"));
}

static void each_row_of_a_stream_is_complete(void **state)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		const struct lb_stream_schema *row = &lb_stream_schemas[stream];
		bool sums_weights =
			row->weighs != LB_WEIGHS_NOTHING && row->weighs != LB_WEIGHS_DURATION;

		assert_true(row->name && row->summary && row->keys && row->history_share);
		assert_int_equal(lb_stream_named(row->name), stream);
		assert_int_equal(row->counted != NULL, row->weighs == LB_WEIGHS_COUNT);
		assert_int_equal(lb_stream_has(stream, LB_COL_DURATION),
				 row->weighs == LB_WEIGHS_DURATION);
		assert_int_equal(lb_stream_has(stream, LB_COL_WEIGHT),
				 sums_weights || lb_stream_has(stream, LB_COL_STACK));
		assert_true(!row->mixes_names || lb_stream_has(stream, LB_COL_NAME));
		assert_true(lb_stream_has(stream, row->label) &&
			    lb_stream_has(stream, row->identity));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(translation_copies_only_what_is_used),
		cmocka_unit_test(each_row_of_a_stream_is_complete),
		cmocka_unit_test(wall_time_follows_a_stepped_clock),
		cmocka_unit_test(an_id_prefix_never_stands_for_a_longer_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
