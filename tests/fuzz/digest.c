#include "digest.h"

#include "base/collections/hash.h"
#include "fuzz.h"
#include "store/snapshot/snapshot.h"

static uint64_t hash_of(struct digest *digest, enum lb_table table, uint64_t id);

static uint64_t hash_row(struct digest *digest, enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t hash = 0;

	if (table == LB_TABLE_STRING) {
		const char *text = lb_get_string(digest->catalog, id);

		return lb_hash_bytes(text, strlen(text));
	}
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];
		uint64_t value =
			lb_field_get(field, lb_rows_get(&digest->catalog->tables[table], id));

		if (field->is_reference) {
			REQUIRE(field->target != table || value < id);
			value = hash_of(digest, field->target, value);
		}
		hash = lb_hash_u64(hash + value);
	}
	return hash;
}

static uint64_t hash_of(struct digest *digest, enum lb_table table, uint64_t id)
{
	if (!id)
		return 0;
	REQUIRE(id < lb_catalog_count(digest->catalog, table));
	REQUIRE(lb_vector_extend(&digest->row_hashes[table], id + 1));
	if (!digest->row_hashes[table].items[id]) {
		uint64_t hash = hash_row(digest, table, id);

		digest->row_hashes[table].items[id] = hash;
	}
	return digest->row_hashes[table].items[id];
}

static struct lb_error *accept(struct lb_sink *sink, const struct lb_event *event)
{
	struct digest *digest = LB_CONTAINER_OF(sink, struct digest, sink);
	uint64_t values[LB_COLUMN_COUNT];

	REQUIRE(event->stream < LB_STREAM_COUNT);
	for (enum lb_column column = 0; column < LB_COLUMN_COUNT; column++) {
		const struct lb_column_schema *schema = &lb_column_schemas[column];

		values[column] = schema->type == LB_TYPE_REFERENCE
					 ? hash_of(digest, schema->target, event->at[column])
					 : event->at[column];
	}
	if (lb_event_overlaps(event, digest->range)) {
		digest->count++;
		digest->sum += lb_hash_bytes(values, sizeof(values)) + event->stream;
	}
	return digest->next ? lb_sink_put(digest->next, event) : NULL;
}

struct digest digest_of(const struct lb_catalog *catalog)
{
	return (struct digest){{accept}, catalog, LB_ALL_TIME};
}

void digest_release(struct digest *digest)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_vector_release(&digest->row_hashes[table]);
}

void digest_whole_snapshot(int fd, struct digest *digest)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot) snapshot = NULL;

	lb_catalog_init(&catalog);
	*digest = digest_of(&catalog);
	REQUIRE_OK(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &catalog, NULL, &snapshot));
	REQUIRE_OK(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &digest->sink));
	REQUIRE(!lb_snapshot_damaged(snapshot));
	digest_release(digest);
	digest->catalog = NULL;
}
