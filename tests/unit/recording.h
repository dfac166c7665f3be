/* Made-up recordings for the tests of store/, and a way to compare them across catalogs. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "check.h"
#include "store/snapshot/snapshot.h"

/* Numbers of every length, the extremes among them. */
static inline uint64_t random_number(uint64_t *seed)
{
	uint64_t shift = random_below(seed, 70), bits = next_random(seed);

	return shift < 64 ? bits >> shift : -(bits & 1);
}

static inline lb_id random_string(struct lb_catalog *catalog, uint64_t *seed)
{
	char text[32];

	snprintf(text, sizeof(text), "name\xff\n%" PRIu64, random_below(seed, 300));
	return random_below(seed, 10) ? lb_add_string(catalog, text) : 0;
}

/* Works from the schemas, so that a new field is tested without a word here. */
static inline lb_id random_row(struct lb_catalog *catalog, enum lb_table table, uint64_t *seed,
			       unsigned ancestors)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)] = {0};
	uint64_t own_seed = random_below(seed, 40) + 100 * table;

	if (table == LB_TABLE_STRING)
		return random_string(catalog, seed);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		if (!field->is_reference)
			lb_field_set(field, row, random_number(&own_seed));
		else if (field->target != table)
			lb_field_set(field, row, random_row(catalog, field->target, &own_seed, 1));
		else if (ancestors)
			lb_field_set(field, row, random_row(catalog, table, seed, ancestors - 1));
	}
	return lb_rows_add(&catalog->tables[table], row);
}

static inline struct lb_event random_event(struct lb_catalog *catalog, enum lb_stream stream,
					   uint64_t time, uint64_t *seed)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
	struct lb_event event = {.stream = stream, .at[LB_COL_TIME] = time};

	for (size_t i = 1; i < schema->column_count; i++) {
		enum lb_column column = schema->columns[i];
		const struct lb_column_schema *about = &lb_column_schemas[column];

		if (about->type == LB_TYPE_REFERENCE)
			/* A container's owner has no owner. */
			event.at[column] = random_row(
				catalog, about->target, seed,
				random_below(seed, about->target == LB_TABLE_CONTAINER ? 2 : 3));
		else if (column == LB_COL_DURATION)
			event.at[column] = random_below(seed, LB_MILLISECOND);
		else
			event.at[column] = random_number(seed);
	}
	return event;
}

static inline uint64_t mix(uint64_t digest, uint64_t value)
{
	uint64_t state = digest * 31 + value;

	return next_random(&state);
}

static inline uint64_t row_digest(const struct lb_catalog *catalog, enum lb_table table,
				  uint64_t id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t digest = 0;

	assert_true(id < lb_catalog_count(catalog, table));
	if (table == LB_TABLE_STRING)
		for (const char *byte = lb_get_string(catalog, id); *byte; byte++)
			digest = digest * 257 + (uint8_t)*byte;
	for (size_t i = 0; id && i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];
		uint64_t value = lb_field_get(field, lb_rows_get(&catalog->tables[table], id));

		digest = mix(digest, field->is_reference ? row_digest(catalog, field->target, value)
							 : value);
	}
	return digest;
}

/* Depends on all that an event says, and on none of its ids. */
static inline uint64_t event_digest(const struct lb_catalog *catalog, const struct lb_event *event)
{
	uint64_t digest = event->stream;

	for (enum lb_column column = 0; column < LB_COLUMN_COUNT; column++) {
		const struct lb_column_schema *about = &lb_column_schemas[column];

		digest = mix(digest, about->type == LB_TYPE_REFERENCE
					     ? row_digest(catalog, about->target, event->at[column])
					     : event->at[column]);
	}
	return digest;
}

/* All that a snapshot holds. It must not move. */
struct contents {
	struct lb_sink sink;
	struct lb_catalog catalog;
	struct lb_notes notes;
	struct lb_snapshot *snapshot;
	LB_VECTOR(struct lb_event) events;
	uint64_t counts[LB_STREAM_COUNT];
	uint64_t digest; /* the sum of the events' */
};

static inline struct lb_error *collect(struct lb_sink *sink, const struct lb_event *event)
{
	struct contents *contents = LB_CONTAINER_OF(sink, struct contents, sink);

	contents->counts[event->stream]++;
	contents->digest += event_digest(&contents->catalog, event);
	return lb_vector_push(&contents->events, *event) ? NULL : lb_error_no_memory();
}

static inline struct lb_error *read_part(int fd, uint32_t streams, struct lb_range range,
					 struct contents *contents)
{
	*contents = (struct contents){.sink = {collect}};
	lb_catalog_init(&contents->catalog);
	LB_TRY(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &contents->catalog,
				     &contents->notes, &contents->snapshot));
	return lb_snapshot_scan(contents->snapshot, streams, range, &contents->sink);
}

static inline struct lb_error *read_contents(int fd, struct contents *contents)
{
	return read_part(fd, LB_ALL_STREAMS, LB_ALL_TIME, contents);
}

static inline void release_contents(struct contents *contents)
{
	lb_snapshot_free(contents->snapshot);
	lb_catalog_release(&contents->catalog);
	lb_notes_release(&contents->notes);
	lb_vector_release(&contents->events);
}

#define CONTENTS LB_CLEANUP(release_contents) struct contents

static inline bool has_note(const struct lb_notes *notes, const char *words)
{
	lb_vector_for_each(note, &notes->list)
		if (strstr(note->text, words))
			return true;
	return false;
}

static inline int new_file(void)
{
	int fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	assert_true(fd >= 0);
	return fd;
}

static inline void flip_bits(int fd, uint64_t offset, uint8_t bits)
{
	uint8_t byte;

	assert_true(lb_read_all_at(fd, &byte, 1, offset));
	byte ^= bits;
	assert_true(lb_write_all_at(fd, &byte, 1, offset));
}
