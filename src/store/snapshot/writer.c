/*
 * A writer must know the rows that it has stored, or it would store them again. To know them all
 * would take memory in proportion to the file, so it forgets them whenever they fill their budget.
 * Later events then store the rows that they need once more, under new ids. That costs space only
 * where there are very many, and lets a reader forget them too.
 */
#include "base/collections/map.h"
#include "store/codec/encoder.h"
#include "store/codec/meta.h"
#include "store/snapshot/container_uses.h"
#include "store/snapshot/file.h"
#include "store/snapshot/row_writer.h"
#include "store/snapshot/snapshot.h"

/* Enough to pay for a chunk's entropy codes, and few enough to be decoded inside the L2 cache. */
#define EVENTS_PER_CHUNK 8192
#define MAX_WAITING_SIZE LB_MIB /* of rows */
/* Of the index, and of the list of containers, which a writer has to keep to the end. */
#define MAX_SUMMARY_SIZE LB_MIB
/* What a container takes beside its row: its uses, and its instance. */
#define CONTAINER_COST 256

struct lb_snapshot_writer {
	struct lb_sink sink;
	struct lb_block_writer file;
	struct lb_row_writer rows;
	struct lb_row_source catalog, dictionary;
	uint64_t generation; /* of the catalog */
	struct lb_batch batches[LB_STREAM_COUNT];
	lb_container_uses recent_containers; /* by the catalog's ids */
	lb_container_uses containers;	     /* by their place among the rows that are remembered */
	struct lb_buffer container_list;     /* of the rows before those, encoded */
	struct lb_map instances;	     /* of all containers */
	struct lb_buffer description;	     /* the last, encoded */
	uint64_t earlier_size;		     /* of the snapshots before this one */
	bool failed;
};

/* Each table's rows go in blocks of their own, so that a reader can fetch just what it needs. */
static struct lb_error *write_rows(struct lb_snapshot_writer *writer)
{
	while (writer->rows.waiting_size) {
		struct lb_label label =
			lb_row_writer_put_group(&writer->rows, &writer->file.packer);

		LB_TRY(lb_blocks_put(&writer->file, &label));
	}
	return NULL;
}

static struct lb_error *write_batch(struct lb_snapshot_writer *writer, struct lb_batch *batch)
{
	struct lb_label label = lb_batch_label(batch);

	if (!batch->count)
		return NULL;
	LB_TRY(write_rows(writer));
	lb_batch_put(batch, &writer->file.packer, &writer->rows.column);
	lb_batch_clear(batch);
	return lb_blocks_put(&writer->file, &label);
}

static struct lb_error *write_payload(struct lb_snapshot_writer *writer, enum lb_chunk_kind kind,
				      const struct lb_buffer *payload)
{
	if (payload->failed)
		return lb_error_no_memory();
	lb_buffer_put(&writer->file.packer.payload, payload->bytes, payload->size);
	return lb_blocks_put(&writer->file, &(struct lb_label){.kind = kind});
}

static struct lb_error *write_description(struct lb_snapshot_writer *writer)
{
	return writer->description.size || writer->description.failed
		       ? write_payload(writer, LB_CHUNK_META, &writer->description)
		       : NULL;
}

/* It does not look at the catalog, which may have been cleared by now. */
static struct lb_error *forget_catalog(struct lb_snapshot_writer *writer)
{
	const lb_id *stored_ids = writer->catalog.stored_ids[LB_TABLE_CONTAINER].items;
	lb_id forgotten = writer->rows.tables[LB_TABLE_CONTAINER].forgotten;

	lb_vector_for_each(use, &writer->recent_containers)
		if (use->container &&
		    !lb_container_uses_widen(&writer->containers,
					     stored_ids[use->container] - forgotten, use->range))
			return lb_error_no_memory();
	writer->recent_containers.count = 0;
	lb_row_source_forget(&writer->catalog);
	writer->generation = writer->catalog.catalog->generation;
	return NULL;
}

/* Stores all that refers to the rows so far, and forgets those. */
static struct lb_error *forget_rows(struct lb_snapshot_writer *writer)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		LB_TRY(write_batch(writer, &writer->batches[stream]));
		lb_batch_release(&writer->batches[stream]);
	}
	LB_TRY(forget_catalog(writer));
	lb_container_uses_encode(&writer->containers,
				 writer->rows.tables[LB_TABLE_CONTAINER].forgotten,
				 &writer->container_list);
	writer->containers.count = 0;
	lb_row_source_forget(&writer->dictionary);
	lb_row_writer_forget(&writer->rows);
	return NULL;
}

static struct lb_error *end_snapshot(struct lb_snapshot_writer *writer)
{
	LB_TRY(write_payload(writer, LB_CHUNK_CONTAINERS, &writer->container_list));
	LB_TRY(write_description(writer));
	return lb_blocks_end(&writer->file);
}

static struct lb_error *begin_next_snapshot(struct lb_snapshot_writer *writer)
{
	LB_TRY(end_snapshot(writer));
	writer->earlier_size += writer->file.size;
	lb_buffer_clear(&writer->container_list);
	lb_row_writer_release(&writer->rows);
	LB_TRY(lb_blocks_begin(&writer->file));
	return write_description(writer);
}

static bool rows_are_full(const struct lb_snapshot_writer *writer)
{
	return writer->rows.size +
		       writer->rows.tables[LB_TABLE_CONTAINER].keys.count * CONTAINER_COST >=
	       LB_ROW_WRITER_BUDGET;
}

static bool snapshot_is_full(const struct lb_snapshot_writer *writer)
{
	/* It remembers far fewer rows than bytes. */
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		if (writer->rows.tables[table].put_out >= LB_MAX_TABLE_ROWS - LB_ROW_WRITER_BUDGET)
			return true;
	return LB_MAX(writer->file.index.size, writer->container_list.size) >= MAX_SUMMARY_SIZE;
}

static struct lb_error *make_room(struct lb_snapshot_writer *writer, struct lb_batch *batch)
{
	if (batch->count == EVENTS_PER_CHUNK)
		LB_TRY(write_batch(writer, batch));
	if (writer->rows.waiting_size >= MAX_WAITING_SIZE)
		LB_TRY(write_rows(writer));
	if (writer->generation != writer->catalog.catalog->generation)
		LB_TRY(forget_catalog(writer));
	if (writer->file.index.size < MAX_SUMMARY_SIZE && !rows_are_full(writer))
		return NULL;
	LB_TRY(forget_rows(writer));
	return snapshot_is_full(writer) ? begin_next_snapshot(writer) : NULL;
}

/* A file with a hole in it must never get a trailer, even if its caller goes on. */
static struct lb_error *remember(struct lb_snapshot_writer *writer, struct lb_error *error)
{
	writer->failed |= error != NULL;
	return error;
}

static struct lb_error *check_usable(const struct lb_snapshot_writer *writer)
{
	return writer->failed ? lb_error_new("part of the snapshot could not be written") : NULL;
}

static bool add_event(struct lb_snapshot_writer *writer, struct lb_event event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event.stream];
	struct lb_row_source *stacks =
		writer->dictionary.dictionary ? &writer->dictionary : &writer->catalog;

	for (size_t i = 0; i < stream->column_count; i++) {
		const struct lb_column_schema *column = &lb_column_schemas[stream->columns[i]];
		uint64_t *value = &event.at[stream->columns[i]];

		if (column->type == LB_TYPE_REFERENCE)
			*value = lb_row_writer_add(
				&writer->rows,
				column->target == LB_TABLE_STACK ? stacks : &writer->catalog,
				column->target, *value);
	}
	return !writer->rows.failed && lb_batch_add(&writer->batches[event.stream], &event);
}

static bool note_instance(struct lb_snapshot_writer *writer, lb_id id)
{
	return !id || lb_map_put(&writer->instances,
				 lb_get_container(writer->catalog.catalog, id)->instance, true);
}

/* Of an event that has brought a container's row. */
static bool note_instances(struct lb_snapshot_writer *writer, const struct lb_event *event)
{
	const struct lb_stream_schema *stream = &lb_stream_schemas[event->stream];
	const struct lb_catalog *catalog = writer->catalog.catalog;

	for (size_t i = 0; i < stream->column_count; i++) {
		enum lb_table target = lb_column_schemas[stream->columns[i]].target;
		lb_id id = event->at[stream->columns[i]];

		if (target == LB_TABLE_TASK)
			id = lb_get_task(catalog, id)->container;
		else if (target != LB_TABLE_CONTAINER)
			continue;
		if (!note_instance(writer, id) ||
		    !note_instance(writer, lb_get_container(catalog, id)->owner))
			return false;
	}
	return true;
}

static struct lb_error *accept_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_snapshot_writer *writer = LB_CONTAINER_OF(sink, struct lb_snapshot_writer, sink);
	const size_t *containers = &writer->rows.tables[LB_TABLE_CONTAINER].keys.count;

	LB_TRY(check_usable(writer));
	LB_TRY(remember(writer, make_room(writer, &writer->batches[event->stream])));

	size_t known = *containers;

	if (!add_event(writer, *event) || (*containers > known && !note_instances(writer, event)) ||
	    !lb_container_uses_add(&writer->recent_containers, writer->catalog.catalog, event))
		return remember(writer, lb_error_no_memory());
	return NULL;
}

struct lb_error *lb_snapshot_writer_new(int fd, const struct lb_catalog *catalog,
					struct lb_snapshot_writer **result)
{
	LB_OWNED(lb_snapshot_writer) writer = calloc(1, sizeof(*writer));

	if (!writer)
		return lb_error_no_memory();
	writer->sink.accept = accept_event;
	writer->file.fd = fd;
	writer->catalog.catalog = catalog;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		writer->batches[stream].stream = stream;
	LB_TRY(lb_blocks_begin(&writer->file));
	*result = LB_STEAL(writer);
	return NULL;
}

struct lb_sink *lb_snapshot_writer_sink(struct lb_snapshot_writer *writer)
{
	return &writer->sink;
}

void lb_snapshot_writer_take_stacks_from(struct lb_snapshot_writer *writer,
					 const struct lb_dictionary *dictionary)
{
	lb_row_source_forget(&writer->dictionary);
	writer->dictionary.dictionary = dictionary;
}

static void set_description(struct lb_snapshot_writer *writer, const struct lb_meta *meta)
{
	lb_buffer_clear(&writer->description);
	lb_meta_encode(meta, &writer->description);
}

struct lb_error *lb_snapshot_writer_describe(struct lb_snapshot_writer *writer,
					     const struct lb_meta *meta)
{
	set_description(writer, meta);
	return remember(writer, write_description(writer));
}

struct lb_error *lb_snapshot_writer_finish(struct lb_snapshot_writer *writer,
					   const struct lb_meta *meta)
{
	LB_TRY(check_usable(writer));
	set_description(writer, meta);
	return remember(writer, forget_rows(writer) ?: end_snapshot(writer));
}

uint64_t lb_snapshot_writer_size(const struct lb_snapshot_writer *writer)
{
	return writer->earlier_size + writer->file.size;
}

uint64_t lb_snapshot_writer_containers(const struct lb_snapshot_writer *writer)
{
	return writer->instances.count;
}

void lb_snapshot_writer_free(struct lb_snapshot_writer *writer)
{
	if (!writer)
		return;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		lb_batch_release(&writer->batches[stream]);
	lb_vector_release(&writer->recent_containers);
	lb_vector_release(&writer->containers);
	lb_buffer_release(&writer->container_list);
	lb_map_release(&writer->instances);
	lb_buffer_release(&writer->description);
	lb_row_source_forget(&writer->catalog);
	lb_row_source_forget(&writer->dictionary);
	lb_row_writer_release(&writer->rows);
	lb_block_writer_release(&writer->file);
	free(writer);
}
