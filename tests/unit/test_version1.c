/*
 * Files that the first release wrote must read the same for ever. Never write them again. Values
 * that a file lacks are left out of the listing, so a new column does not change it.
 */
#include <fcntl.h>

#include "base/text.h"
#include "recording.h"
#include "store/history/history.h"

static void list_row(struct lb_buffer *out, const struct lb_catalog *catalog, enum lb_table table,
		     lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];

	lb_buffer_printf(out, "(");
	if (table == LB_TABLE_STRING)
		lb_put_printable(out, lb_get_string(catalog, id));
	for (size_t i = 0, listed = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];
		uint64_t value = lb_field_get(field, lb_rows_get(&catalog->tables[table], id));

		if (!value)
			continue;
		lb_buffer_printf(out, "%s%s=", listed++ ? " " : "", field->name);
		if (field->is_reference)
			list_row(out, catalog, field->target, value);
		else
			lb_buffer_printf(out, "%" PRIu64, value);
	}
	lb_buffer_printf(out, ")");
}

static void list_event(struct lb_buffer *out, const struct lb_catalog *catalog,
		       const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];

	lb_buffer_printf(out, "%s", schema->name);
	for (size_t i = 0; i < schema->column_count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[schema->columns[i]];
		uint64_t value = event->at[schema->columns[i]];

		if (value == (column->type == LB_TYPE_OPTIONAL ? LB_ABSENT : 0))
			continue;
		lb_buffer_printf(out, " %s=", column->name);
		if (column->type == LB_TYPE_REFERENCE)
			list_row(out, catalog, column->target, value);
		else if (column->type == LB_TYPE_CHOICE)
			lb_buffer_printf(out, "%s", lb_choice_name(schema->columns[i], value));
		else
			lb_buffer_printf(out, "%" PRIu64, value);
	}
	lb_buffer_printf(out, "\n");
}

static void assert_description(const struct lb_meta *meta)
{
	assert_int_equal(meta->covered.since, 5000 * LB_SECOND);
	assert_int_equal(meta->covered.until, 5002 * LB_SECOND);
	assert_int_equal(meta->streams, 0x7f);
	assert_int_equal(meta->clock.count, 1);
	assert_int_equal(meta->clock.items[0].time, 5000 * LB_SECOND);
	assert_int_equal(meta->clock.items[0].wall, 1798185600123456789);
	assert_int_equal(meta->properties.count, 2);
	assert_string_equal(lb_meta_get(meta, "host"), "node-7");
	assert_string_equal(lb_meta_get(meta, "command"), "caf\xe9");
	assert_string_equal(meta->trigger.kind, "crash");
	assert_string_equal(meta->trigger.text, "redis-server died of SIGSEGV");
	assert_string_equal(meta->trigger.container, "cache");
	assert_string_equal(meta->trigger.cgroup, "/pods/a/cache");
	assert_int_equal(meta->trigger.time, 5001900 * LB_MILLISECOND);
	assert_int_equal(meta->trigger.pid, 4242);
	assert_int_equal(meta->notes.list.count, 1);
	assert_string_equal(meta->notes.list.items[0].text, "no hardware counters");
}

static void assert_contents(int fd)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer listing = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer expected = {0};
	const struct lb_container_use *uses;
	size_t count;
	CONTENTS contents;

	assert_ok(read_contents(fd, &contents));
	assert_ok(lb_snapshot_containers(contents.snapshot, &uses, &count));
	assert_int_equal(count, 2);
	assert_int_equal(contents.notes.list.count, 0);
	assert_description(lb_snapshot_meta(contents.snapshot));
	lb_vector_for_each(event, &contents.events)
		list_event(&listing, &contents.catalog, event);
	assert_true(lb_read_file(AT_FDCWD, TEST_DATA "/version1.txt", LB_MIB, &expected));
	assert_string_equal(lb_buffer_text(&listing), lb_buffer_text(&expected));
}

static void a_version_1_snapshot_reads_the_same(void **state)
{
	LB_AUTOCLOSE int fd = open(TEST_DATA "/version1.lbk", O_RDONLY | O_CLOEXEC);

	assert_contents(fd);
}

static void a_version_1_history_recovers_the_same(void **state)
{
	LB_AUTOCLOSE int history = open(TEST_DATA "/version1.history", O_RDONLY | O_CLOEXEC);
	LB_AUTOCLOSE int snapshot = new_file();
	LB_OWNED(lb_excerpt) excerpt = NULL;

	assert_ok(lb_history_recover(history, &excerpt));
	assert_ok(lb_excerpt_save(excerpt, snapshot, NULL));
	assert_contents(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_version_1_snapshot_reads_the_same),
		cmocka_unit_test(a_version_1_history_recovers_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
