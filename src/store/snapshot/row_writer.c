#include "store/snapshot/row_writer.h"

#include "base/collections/hash.h"
#include "store/codec/encoder.h"

#define POSITION_BITS 22
#define POSITION_MASK ((1u << POSITION_BITS) - 1)
#define FEWEST_SLOTS 64

_Static_assert(2 * LB_ROW_WRITER_BUDGET / sizeof(uint64_t) <= 1u << POSITION_BITS,
	       "a slot has room for any position");
_Static_assert(sizeof(struct lb_stack) == sizeof(uint64_t), "a stack row is its own key");

static uint32_t tag_of(uint64_t hash)
{
	return (hash >> 32) & ~POSITION_MASK;
}

/* The slot that has the key, or the free one where it would go. */
static inline uint32_t *probe(const struct lb_written_table *table, uint64_t key, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		uint32_t *slot = &table->slots[i & (table->slot_count - 1)];

		if (!*slot || ((*slot & ~POSITION_MASK) == tag_of(hash) &&
			       table->keys.items[(*slot & POSITION_MASK) - 1] == key))
			return slot;
	}
}

/* The keys have all that the slots had, so the old and the new are never both in memory. */
static bool add_slots(struct lb_row_writer *writer, struct lb_written_table *table)
{
	size_t count = LB_MAX(2 * table->slot_count, FEWEST_SLOTS);

	writer->size += (count - table->slot_count) * sizeof(*table->slots);
	free(table->slots);
	table->slots = calloc(count, sizeof(*table->slots));
	table->slot_count = table->slots ? count : 0;
	for (size_t i = 0; table->slots && i < table->keys.count; i++) {
		uint64_t key = table->keys.items[i], hash = lb_hash_u64(key);

		*probe(table, key, hash) = tag_of(hash) | (i + 1);
	}
	return table->slots;
}

static lb_id fail(struct lb_row_writer *writer)
{
	writer->failed = true;
	return 0;
}

static inline lb_id add(struct lb_row_writer *writer, enum lb_table which, uint64_t key,
			const void *bytes, size_t size)
{
	struct lb_written_table *table = &writer->tables[which];
	uint64_t hash = lb_hash_u64(key);

	if (writer->failed ||
	    (table->keys.count * 5 >= table->slot_count * 4 && !add_slots(writer, table)))
		return fail(writer);

	uint32_t *slot = probe(table, key, hash);

	if (!*slot) {
		lb_buffer_put(&table->waiting, bytes, size);
		if (table->waiting.failed || !lb_vector_push(&table->keys, key))
			return fail(writer);
		*slot = tag_of(hash) | table->keys.count;
		writer->size += sizeof(key);
		writer->waiting_size += size;
	}
	return table->forgotten + (*slot & POSITION_MASK);
}

static const void *row_in(const struct lb_row_source *source, enum lb_table table, lb_id id)
{
	return source->catalog ? lb_rows_get(&source->catalog->tables[table], id)
			       : lb_dictionary_row(source->dictionary, table, id);
}

static lb_id add_string(struct lb_row_writer *writer, struct lb_row_source *source, lb_id id)
{
	const char *text = source->catalog ? lb_get_string(source->catalog, id)
					   : lb_dictionary_text(source->dictionary, id);
	size_t size = strlen(text) + 1;

	return *text ? add(writer, LB_TABLE_STRING, lb_hash_bytes(text, size), text, size) : 0;
}

static lb_id add_stack(struct lb_row_writer *writer, struct lb_row_source *source, lb_id id)
{
	const struct lb_written_table *table = &writer->tables[LB_TABLE_STACK];
	struct lb_stack stack;
	uint64_t key;

	memcpy(&stack, row_in(source, LB_TABLE_STACK, id), sizeof(stack));
	stack.caller = lb_row_writer_add(writer, source, LB_TABLE_STACK, stack.caller);
	stack.frame = lb_row_writer_add(writer, source, LB_TABLE_FRAME, stack.frame);
	memcpy(&key, &stack, sizeof(key));

	/* A chain of calls mostly came in at once, and the next key is in the cache. */
	lb_id next = stack.caller - table->forgotten;

	if (next < table->keys.count && table->keys.items[next] == key)
		return stack.caller + 1;
	return key ? add(writer, LB_TABLE_STACK, key, &key, sizeof(key)) : 0;
}

static lb_id add_frame(struct lb_row_writer *writer, struct lb_row_source *source, lb_id id)
{
	struct lb_frame frame;

	memcpy(&frame, row_in(source, LB_TABLE_FRAME, id), sizeof(frame));
	frame.module = lb_row_writer_add(writer, source, LB_TABLE_MODULE, frame.module);
	frame.function = lb_row_writer_add(writer, source, LB_TABLE_STRING, frame.function);
	frame.source_file = lb_row_writer_add(writer, source, LB_TABLE_STRING, frame.source_file);
	return add(writer, LB_TABLE_FRAME, lb_hash_bytes(&frame, sizeof(frame)), &frame,
		   sizeof(frame));
}

static lb_id add_other(struct lb_row_writer *writer, struct lb_row_source *source,
		       enum lb_table table, lb_id id)
{
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

	memcpy(row, row_in(source, table, id), schema->row_size);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct lb_field *field = &schema->fields[i];

		if (field->is_reference)
			lb_field_set(field, row,
				     lb_row_writer_add(writer, source, field->target,
						       lb_field_get(field, row)));
	}
	return add(writer, table, lb_hash_bytes(row, schema->row_size), row, schema->row_size);
}

/* Recursion is as deep as a stack. Nearly all rows are of the tables that have code of their own.
 */
lb_id lb_row_writer_add_anew(struct lb_row_writer *writer, struct lb_row_source *source,
			     enum lb_table table, lb_id id)
{
	lb_id stored = table == LB_TABLE_STACK	  ? add_stack(writer, source, id)
		       : table == LB_TABLE_FRAME  ? add_frame(writer, source, id)
		       : table == LB_TABLE_STRING ? add_string(writer, source, id)
						  : add_other(writer, source, table, id);

	if (!lb_vector_extend(&source->stored_ids[table], (size_t)id + 1))
		return fail(writer);
	return source->stored_ids[table].items[id] = stored;
}

void lb_row_source_forget(struct lb_row_source *source)
{
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_vector_release(&source->stored_ids[table]);
}

/* Gives how many it took, and the bytes that they had. */
static size_t put_strings(struct lb_row_writer *writer, const char *text, size_t most,
			  struct lb_packer *packer, size_t *size)
{
	if (!lb_vector_reserve(&writer->texts, most)) {
		packer->payload.failed = true;
		return 0;
	}

	const char **texts = writer->texts.items;

	for (size_t i = 0; i < most; i++, text += strlen(text) + 1)
		texts[i] = text;

	size_t count =
		lb_put_strings(packer, writer->tables[LB_TABLE_STRING].put_out + 1, texts, most);

	*size = (count < most ? texts[count] : text) - texts[0];
	return count;
}

struct lb_label lb_row_writer_put_group(struct lb_row_writer *writer, struct lb_packer *packer)
{
	enum lb_table which = 0;

	while (which + 1 < LB_TABLE_COUNT && !writer->tables[which].waiting.size)
		which++;

	struct lb_written_table *table = &writer->tables[which];
	const void *rows = table->waiting.bytes + table->waiting_from;
	size_t first = table->put_out + 1;
	size_t count =
		LB_MIN(table->forgotten + table->keys.count - table->put_out, LB_ROWS_PER_GROUP);
	size_t size = count * lb_table_schemas[which].row_size;

	if (which == LB_TABLE_STRING)
		count = put_strings(writer, rows, count, packer, &size);
	else
		lb_put_rows(packer, which, first, rows, count, &writer->column);
	table->put_out += count;
	table->waiting_from += size;
	writer->waiting_size -= size;
	if (table->waiting_from == table->waiting.size)
		table->waiting.size = table->waiting_from = 0;
	return (struct lb_label){
		LB_CHUNK_ROWS, lb_table_schemas[which].name, {first, table->put_out}};
}

void lb_row_writer_forget(struct lb_row_writer *writer)
{
	for (enum lb_table which = 0; which < LB_TABLE_COUNT; which++) {
		struct lb_written_table *table = &writer->tables[which];

		lb_vector_release(&table->keys);
		free(table->slots);
		lb_buffer_release(&table->waiting);
		*table = (struct lb_written_table){table->put_out, table->put_out};
	}
	writer->size = 0;
}

void lb_row_writer_release(struct lb_row_writer *writer)
{
	lb_row_writer_forget(writer);
	lb_vector_release(&writer->texts);
	lb_vector_release(&writer->column);
	*writer = (struct lb_row_writer){0};
}
