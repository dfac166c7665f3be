/*
 * A writer must know the rows that it has stored, or it would store them again. To know them all
 * would take memory in proportion to the file, so it forgets them whenever its dictionary is full.
 * Later events then store the rows that they need once more, under new ids. That costs space only
 * where there are very many, and lets a reader forget them too.
 */
#include "base/collections/map.h"
#include "store/codec/dictionary.h"
#include "store/codec/encoder.h"
#include "store/codec/meta.h"
#include "store/snapshot/container_uses.h"
#include "store/snapshot/file.h"
#include "store/snapshot/snapshot.h"

/* Enough to pay for a chunk's entropy codes, and few enough to be decoded inside the L2 cache. */
#define EVENTS_PER_CHUNK 8192
#define MAX_DICTIONARY_SIZE (12 * LB_MIB)
/* What a row costs beside its own bytes, in an index that is from a third to two thirds full. */
#define ROW_OVERHEAD 16
/* Of the index, and of the list of containers, which a writer has to keep to the end. */
#define MAX_SUMMARY_SIZE LB_MIB

struct lb_snapshot_writer {
	struct lb_sink sink;
	struct lb_block_writer file;
	struct lb_encoder encoder;
	struct lb_batch batches[LB_STREAM_COUNT];
	lb_container_uses containers;	 /* of the dictionary */
	struct lb_buffer container_list; /* of the dictionaries before it, encoded */
	struct lb_map instances;	 /* of all containers */
	struct lb_buffer description;	 /* the last, encoded */
	uint64_t earlier_size;		 /* of the snapshots before this one */
	bool failed;
};

/* Each table's rows go in blocks of their own, so that a reader can fetch just what it needs. */
static struct lb_error *write_batch(struct lb_snapshot_writer *writer, struct lb_batch *batch)
{
	struct lb_label label = lb_batch_label(batch);

	if (!batch->count)
		return NULL;
	LB_TRY(lb_catalog_check(&writer->encoder.dictionary));
	while (lb_encoder_has_rows(&writer->encoder)) {
		struct lb_label rows = lb_encoder_put_group(&writer->encoder, &writer->file.packer);

		LB_TRY(lb_blocks_put(&writer->file, &rows));
	}
	lb_encoder_put_events(&writer->encoder, batch, &writer->file.packer);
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

/* Stores all that is in the dictionary's ids, and empties it. */
static struct lb_error *end_dictionary(struct lb_snapshot_writer *writer)
{
	struct lb_encoder *encoder = &writer->encoder;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		LB_TRY(write_batch(writer, &writer->batches[stream]));
		lb_batch_release(&writer->batches[stream]);
	}
	for (lb_id id = 1; id < lb_catalog_count(&encoder->dictionary, LB_TABLE_CONTAINER); id++)
		if (!lb_map_put(&writer->instances,
				lb_get_container(&encoder->dictionary, id)->instance, true))
			return lb_error_no_memory();
	lb_container_uses_encode(&writer->containers, encoder->id_offset[LB_TABLE_CONTAINER],
				 &writer->container_list);
	writer->containers.count = 0;
	lb_encoder_forget(encoder);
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
	lb_encoder_restart(&writer->encoder);
	LB_TRY(lb_blocks_begin(&writer->file));
	return write_description(writer);
}

static bool dictionary_is_full(const struct lb_catalog *dictionary)
{
	size_t size = dictionary->strings.block_bytes +
		      dictionary->strings.texts.count * (sizeof(char *) + ROW_OVERHEAD);

	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		size += dictionary->tables[table].stored *
			(dictionary->tables[table].row_size + ROW_OVERHEAD);
	return size >= MAX_DICTIONARY_SIZE;
}

static bool snapshot_is_full(const struct lb_snapshot_writer *writer)
{
	/* A dictionary has far fewer rows than bytes. */
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		if (writer->encoder.id_offset[table] >= LB_MAX_TABLE_ROWS - MAX_DICTIONARY_SIZE)
			return true;
	return LB_MAX(writer->file.index.size, writer->container_list.size) >= MAX_SUMMARY_SIZE;
}

static struct lb_error *make_room(struct lb_snapshot_writer *writer, struct lb_batch *batch)
{
	if (batch->count == EVENTS_PER_CHUNK)
		LB_TRY(write_batch(writer, batch));
	if (writer->file.index.size < MAX_SUMMARY_SIZE &&
	    !dictionary_is_full(&writer->encoder.dictionary))
		return NULL;
	LB_TRY(end_dictionary(writer));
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

static struct lb_error *accept_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_snapshot_writer *writer = LB_CONTAINER_OF(sink, struct lb_snapshot_writer, sink);
	struct lb_batch *batch = &writer->batches[event->stream];
	struct lb_event own = *event;

	LB_TRY(check_usable(writer));
	LB_TRY(remember(writer, make_room(writer, batch)));
	if (!lb_encoder_add(&writer->encoder, batch, &own) ||
	    !lb_container_uses_add(&writer->containers, &writer->encoder.dictionary, &own))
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
	lb_encoder_init(&writer->encoder, catalog);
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
	return remember(writer, end_dictionary(writer) ?: end_snapshot(writer));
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
	lb_vector_release(&writer->containers);
	lb_buffer_release(&writer->container_list);
	lb_map_release(&writer->instances);
	lb_buffer_release(&writer->description);
	lb_encoder_release(&writer->encoder);
	lb_block_writer_release(&writer->file);
	free(writer);
}
