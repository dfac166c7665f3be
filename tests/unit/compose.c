/*
 * Writes a snapshot of exactly what standard input describes, for tests/support/composer.py.
 *
 * A line is a table's or stream's name and then NAME=NUMBER words, in which a reference is the
 * position of an earlier row in its table. Text is in hex: "string TEXT", "property KEY TEXT",
 * "note TEXT" and "trigger TIME KIND TEXT CONTAINER CGROUP". Then there are "covered SINCE UNTIL"
 * and "clock TIME WALL".
 */
#include <stdio.h>

#include "store/snapshot/snapshot.h"

static struct lb_catalog catalog;
static struct lb_meta meta;
static LB_VECTOR(lb_id) ids[LB_TABLE_COUNT];
static struct lb_snapshot_writer *writer;

__attribute__((noreturn)) static void die(const char *message)
{
	fprintf(stderr, "compose: %s\n", message);
	exit(1);
}

static void check(struct lb_error *error)
{
	if (error)
		die(error->message);
}

static char *next_word(void)
{
	return strtok(NULL, " =\n");
}

static uint64_t next_number(void)
{
	return strtoull(next_word() ?: "0", NULL, 10);
}

static char *next_text(void)
{
	char *word = next_word();
	size_t length = word ? strlen(word) / 2 : 0;

	for (size_t i = 0; i < length; i++)
		word[i] = strtoul((char[]){word[2 * i], word[2 * i + 1], 0}, NULL, 16);
	if (word)
		word[length] = '\0';
	return word;
}

static lb_id next_reference(enum lb_table table)
{
	uint64_t position = next_number();

	if (position > ids[table].count)
		die("a reference to no row");
	return position ? ids[table].items[position - 1] : 0;
}

static lb_id add_row(enum lb_table table)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)] = {0};

	if (table == LB_TABLE_STRING)
		return lb_add_string(&catalog, next_text());
	for (const char *name; (name = next_word());) {
		const struct lb_field *field = schema->fields;

		while (strcmp(field->name, name) != 0)
			if (++field == schema->fields + schema->field_count)
				die(name);
		lb_field_set(field, row,
			     field->is_reference ? next_reference(field->target) : next_number());
	}
	return lb_rows_add(&catalog.tables[table], row);
}

static void add_event(enum lb_stream stream)
{
	struct lb_event event = {stream};

	for (const char *name; (name = next_word());) {
		const struct lb_column_schema *column = NULL;

		/* Several streams have a "count" or a "kind" of their own. */
		for (enum lb_column each = 0; each < LB_COLUMN_COUNT; each++)
			if (strcmp(lb_column_schemas[each].name, name) == 0 &&
			    (!column || lb_stream_has(stream, each)))
				column = &lb_column_schemas[each];
		if (!column)
			die(name);
		event.at[column - lb_column_schemas] = column->type == LB_TYPE_REFERENCE
							       ? next_reference(column->target)
							       : next_number();
	}
	meta.streams |= LB_STREAM_BIT(stream);
	check(lb_sink_put(lb_snapshot_writer_sink(writer), &event));
}

static void set_trigger(void)
{
	struct lb_trigger_info trigger = {.time = next_number()};

	trigger.kind = next_text();
	trigger.text = next_text();
	trigger.container = next_text();
	trigger.cgroup = next_text();
	check(lb_trigger_info_copy(&meta.trigger, &trigger));
}

static void add_to_meta(const char *kind)
{
	if (strcmp(kind, "trigger") == 0) {
		set_trigger();
	} else if (strcmp(kind, "note") == 0) {
		lb_note(&meta.notes, "%s", next_text());
	} else if (strcmp(kind, "property") == 0) {
		const char *key = next_text();

		check(lb_meta_set(&meta, key, "%s", next_text()));
	} else {
		uint64_t first = next_number(), second = next_number();

		if (strcmp(kind, "covered") == 0)
			meta.covered = (struct lb_range){first, second};
		else if (strcmp(kind, "clock") != 0 ||
			 !lb_vector_push(&meta.clock, (struct lb_clock_point){first, second}))
			die(kind);
	}
}

static void obey(const char *kind)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		if (strcmp(kind, lb_table_schemas[table].name) != 0)
			continue;
		if (!lb_vector_push(&ids[table], add_row(table)))
			die("out of memory");
		return;
	}
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		if (strcmp(kind, lb_stream_schemas[stream].name) == 0) {
			add_event(stream);
			return;
		}
	}
	add_to_meta(kind);
}

int main(void)
{
	LB_AUTOFREE char *line = NULL;
	size_t capacity = 0;

	lb_catalog_init(&catalog);
	check(lb_snapshot_writer_new(STDOUT_FILENO, &catalog, &writer));
	while (getline(&line, &capacity, stdin) > 1)
		obey(strtok(line, " \n"));
	check(lb_snapshot_writer_finish(writer, &meta));
	return 0;
}
