#include "store/codec/encoder.h"
#include "store/codec/meta.h"
#include "store/snapshot/container_uses.h"
#include "store/snapshot/file.h"
#include "store/snapshot/snapshot.h"

/* Enough to pay for a chunk's entropy codes, and few enough to be decoded inside the L2 cache. */
#define EVENTS_PER_CHUNK 8192

struct lb_snapshot_writer {
	struct lb_sink sink;
	struct lb_block_writer file;
	struct lb_encoder encoder;
	struct lb_batch batches[LB_STREAM_COUNT];
	lb_container_uses containers;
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
	if (!lb_encoder_add(&writer->encoder, batch, &own) ||
	    !lb_container_uses_add(&writer->containers, &writer->encoder.dictionary, &own))
		return remember(writer, lb_error_no_memory());
	return batch->count < EVENTS_PER_CHUNK ? NULL
					       : remember(writer, write_batch(writer, batch));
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

struct lb_error *lb_snapshot_writer_describe(struct lb_snapshot_writer *writer,
					     const struct lb_meta *meta)
{
	lb_meta_encode(meta, &writer->file.packer.payload);
	return remember(writer,
			lb_blocks_put(&writer->file, &(struct lb_label){.kind = LB_CHUNK_META}));
}

/* The list only saves a reader a scan, so one that is too long for a block is left out. */
static struct lb_error *write_containers(struct lb_snapshot_writer *writer)
{
	struct lb_buffer *payload = &writer->file.packer.payload;

	lb_container_uses_encode(&writer->containers, payload);
	if (payload->size <= LB_MAX_PAYLOAD_SIZE)
		return lb_blocks_put(&writer->file,
				     &(struct lb_label){.kind = LB_CHUNK_CONTAINERS});
	lb_buffer_clear(payload);
	return NULL;
}

struct lb_error *lb_snapshot_writer_finish(struct lb_snapshot_writer *writer,
					   const struct lb_meta *meta)
{
	LB_TRY(check_usable(writer));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		LB_TRY(remember(writer, write_batch(writer, &writer->batches[stream])));
	LB_TRY(remember(writer, write_containers(writer)));
	LB_TRY(lb_snapshot_writer_describe(writer, meta));
	return remember(writer, lb_blocks_end(&writer->file));
}

uint64_t lb_snapshot_writer_size(const struct lb_snapshot_writer *writer)
{
	return writer->file.size;
}

const struct lb_catalog *lb_snapshot_writer_rows(const struct lb_snapshot_writer *writer)
{
	return &writer->encoder.dictionary;
}

void lb_snapshot_writer_free(struct lb_snapshot_writer *writer)
{
	if (!writer)
		return;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		lb_batch_release(&writer->batches[stream]);
	lb_vector_release(&writer->containers);
	lb_encoder_release(&writer->encoder);
	lb_block_writer_release(&writer->file);
	free(writer);
}
