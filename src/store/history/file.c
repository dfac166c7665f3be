#include "store/history/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"
#include "store/codec/decoder.h"
#include "store/codec/meta.h"

#define MAGIC "\x89LBH\r\n\x1a\n"
#define MAGIC_SIZE 8
#define VERSION 1
#define PREAMBLE_SIZE (MAGIC_SIZE + sizeof(uint32_t))
/* Parts never share a page, so a torn write of one cannot spoil another. */
#define PAGE (4 * LB_KIB)
#define MIN_META_SLOT (8 * LB_KIB)
#define MAX_META_SLOT (256 * LB_KIB)
#define SHORTENED_TEXT_LENGTH 400
#define MOST_LOST_TO_A_POWER_CUT (5 * LB_SECOND)

_Static_assert(LB_SHARE_COUNT <= LB_MAX_SHARES, "each stream needs a share");
_Static_assert(sizeof(struct lb_stream_ring_state) == 56, "it is stored as it is");

struct slot_head {
	uint64_t checksum; /* of the rest of the head, and the contents */
	uint64_t sequence;
	uint64_t size;
};

void lb_history_file_plan(struct lb_history_file *file, int fd, uint64_t size)
{
	uint64_t meta_size = LB_MIN(size / 64 / PAGE * PAGE, MAX_META_SLOT);
	unsigned total_weight = 0;

	*file = (struct lb_history_file){
		.fd = fd,
		.size = size,
		.salt = lb_hash_u64(lb_now()),
		.state_slots = {PAGE, PAGE},
		.meta_slots = {3 * PAGE, LB_MAX(meta_size, MIN_META_SLOT)},
		.share_count = LB_SHARE_COUNT,
	};

	uint64_t offset = file->meta_slots.offset + 2 * file->meta_slots.size;
	/* Beside these, each has one page, or a small history would have none for a rare stream. */
	uint64_t pages = (size - offset) / PAGE - LB_SHARE_COUNT;

	for (size_t i = 0; i < LB_SHARE_COUNT; i++)
		total_weight += lb_stream_schemas[i].history_share;
	for (size_t i = 0; i < LB_SHARE_COUNT; i++) {
		uint64_t share =
			(1 + pages * lb_stream_schemas[i].history_share / total_weight) * PAGE;

		file->shares[i] = (struct lb_share){i, offset, share};
		offset += share;
	}
}

struct lb_tail_ring lb_history_file_ring(const struct lb_history_file *file, size_t share)
{
	return (struct lb_tail_ring){
		.capacity = file->shares[share].size,
		.salt = file->salt + share,
		.fd = file->fd,
		.offset = file->shares[share].offset,
		.writer = file->writer,
	};
}

void lb_history_file_release(struct lb_history_file *file)
{
	lb_write_behind_free(LB_STEAL(file->writer));
	lb_buffer_release(&file->scratch);
}

static struct lb_buffer *begin_slot(struct lb_history_file *file)
{
	lb_buffer_clear(&file->scratch);
	lb_buffer_put(&file->scratch, &(struct slot_head){0}, sizeof(struct slot_head));
	return &file->scratch;
}

static uint64_t slot_checksum(const struct lb_buffer *slot, uint64_t salt)
{
	return XXH3_64bits_withSeed(slot->bytes + sizeof(uint64_t), slot->size - sizeof(uint64_t),
				    salt);
}

static struct lb_error *write_error(int os_error)
{
	return lb_error_os(os_error, "cannot write the history");
}

static struct lb_error *finish_slot(struct lb_buffer *slot, uint64_t sequence, uint64_t salt)
{
	struct slot_head *head = (struct slot_head *)slot->bytes;

	if (slot->failed)
		return lb_error_no_memory();
	*head = (struct slot_head){.sequence = sequence, .size = slot->size - sizeof(*head)};
	head->checksum = slot_checksum(slot, salt);
	return NULL;
}

/* A failed write is tried again in the same slot, which leaves the other one whole. */
static struct lb_error *write_next_slot(struct lb_history_file *file, struct lb_slot_pair *pair)
{
	struct lb_buffer *slot = &file->scratch;

	LB_TRY(finish_slot(slot, pair->writes + 1, file->salt));
	if (!lb_write_behind_put(file->writer, slot->bytes, slot->size,
				 pair->offset + pair->writes % 2 * pair->size))
		return write_error(errno);
	pair->writes++;
	return NULL;
}

static bool read_into_scratch(struct lb_history_file *file, size_t size, uint64_t offset)
{
	lb_buffer_clear(&file->scratch);
	if (lb_buffer_reserve(&file->scratch, size) &&
	    lb_read_all_at(file->fd, file->scratch.bytes, size, offset)) {
		file->scratch.size = size;
		return true;
	}
	/* The other causes are an offset that the file does not have. */
	if (errno == EIO || errno == ENOMEM)
		file->read_error = errno;
	return false;
}

/* Gives the slot's sequence number, or 0 if it is not whole. */
static uint64_t read_slot(struct lb_history_file *file, uint64_t offset, uint64_t room,
			  uint64_t salt, struct lb_cursor *contents)
{
	struct lb_buffer *slot = &file->scratch;
	struct slot_head head;

	if (room < sizeof(head) || !read_into_scratch(file, sizeof(head), offset))
		return 0;
	memcpy(&head, slot->bytes, sizeof(head));
	if (head.size > room - sizeof(head) ||
	    !read_into_scratch(file, sizeof(head) + head.size, offset) ||
	    head.checksum != slot_checksum(slot, salt))
		return 0;
	*contents = lb_cursor_over(slot->bytes + sizeof(head), head.size);
	return head.sequence;
}

static bool read_newest_slot(struct lb_history_file *file, const struct lb_slot_pair *pair,
			     struct lb_cursor *contents)
{
	uint64_t first = read_slot(file, pair->offset, pair->size, file->salt, contents);

	return read_slot(file, pair->offset + pair->size, pair->size, file->salt, contents) >
		       first ||
	       read_slot(file, pair->offset, pair->size, file->salt, contents);
}

static void put_layout(const struct lb_history_file *file, struct lb_buffer *out)
{
	lb_buffer_put(out, &file->salt, sizeof(file->salt));
	lb_buffer_put_varint(out, file->state_slots.offset);
	lb_buffer_put_varint(out, file->state_slots.size);
	lb_buffer_put_varint(out, file->meta_slots.offset);
	lb_buffer_put_varint(out, file->meta_slots.size);
	lb_buffer_put_varint(out, file->share_count);
	for (size_t i = 0; i < file->share_count; i++) {
		lb_buffer_put_string(out, lb_stream_schemas[file->shares[i].stream].name);
		lb_buffer_put_varint(out, file->shares[i].offset);
		lb_buffer_put_varint(out, file->shares[i].size);
	}
}

struct lb_error *lb_history_file_create(struct lb_history_file *file)
{
	uint8_t preamble[PREAMBLE_SIZE] = MAGIC;
	int failure;

	do
		failure = posix_fallocate(file->fd, 0, file->size);
	while (failure == EINTR);
	if (failure) {
		/* A disk that was nearly full must not stay full of what we got. */
		TEMP_FAILURE_RETRY(ftruncate(file->fd, 0));
		return lb_error_hint(lb_error_os(failure, "cannot set aside %s for the history",
						 lb_format_size(file->size).text),
				     "free some space, or lower --history-size");
	}
	preamble[MAGIC_SIZE] = VERSION;
	put_layout(file, begin_slot(file));
	LB_TRY(finish_slot(&file->scratch, 1, 0));
	/* Synced first: without its header, nothing of the file could be read after a power cut. */
	if (!lb_write_all_at(file->fd, file->scratch.bytes, file->scratch.size, PREAMBLE_SIZE) ||
	    !lb_write_all_at(file->fd, preamble, sizeof(preamble), 0) || fdatasync(file->fd) < 0)
		return write_error(errno);
	return lb_write_behind_new(file->fd, &file->writer);
}

struct lb_error *lb_history_file_flush(struct lb_history_file *file)
{
	int failure = lb_write_behind_flush(file->writer);

	if (failure)
		return write_error(failure);
	if (lb_write_behind_lag(file->writer) > MOST_LOST_TO_A_POWER_CUT)
		return lb_error_new("the history's disk fell behind: a power cut then would have "
				    "lost more than %s",
				    lb_format_duration(MOST_LOST_TO_A_POWER_CUT).text);
	return NULL;
}

static bool read_layout(struct lb_history_file *file, struct lb_cursor in, struct lb_notes *notes)
{
	file->salt = lb_cursor_u64(&in);
	file->state_slots.offset = lb_cursor_varint(&in);
	file->state_slots.size = lb_cursor_varint(&in);
	file->meta_slots.offset = lb_cursor_varint(&in);
	file->meta_slots.size = lb_cursor_varint(&in);
	file->share_count = lb_cursor_varint(&in);
	if (file->share_count > LB_MAX_SHARES || file->state_slots.size > LB_MAX_PAYLOAD_SIZE ||
	    file->meta_slots.size > LB_MAX_PAYLOAD_SIZE)
		return false;
	for (size_t i = 0; i < file->share_count; i++) {
		const char *name = lb_cursor_string(&in);
		struct lb_share *share = &file->shares[i];

		share->stream = lb_stream_named(name);
		share->offset = lb_cursor_varint(&in);
		share->size = lb_cursor_varint(&in);
		if (!share->size)
			return false;
		if (share->stream == LB_STREAM_COUNT)
			lb_note_unknown(notes, "stream", name);
	}
	return !in.failed;
}

static struct lb_error *nothing_recorded(void)
{
	return lb_error_os(ENODATA, "the history holds no recording");
}

struct lb_error *lb_history_file_open(struct lb_history_file *file, int fd, struct lb_notes *notes)
{
	uint8_t preamble[PREAMBLE_SIZE] = {0};
	struct lb_cursor layout;
	struct stat status;
	uint32_t version;

	if (fstat(fd, &status) < 0 || pread(fd, preamble, sizeof(preamble), 0) < 0)
		return lb_error_os(errno, "cannot read the history");
	file->fd = fd;
	file->size = status.st_size;
	if (memcmp(preamble, (uint8_t[PREAMBLE_SIZE]){0}, sizeof(preamble)) == 0)
		return nothing_recorded();
	if (memcmp(preamble, MAGIC, MAGIC_SIZE) != 0)
		return lb_error_new("not a history: the magic number at offset 0 is wrong");
	memcpy(&version, preamble + MAGIC_SIZE, sizeof(version));
	if (version != VERSION)
		return lb_error_hint(lb_error_new("the history has format version %u, and this "
						  "lookback reads version %d",
						  version, VERSION),
				     "use the lookback that recorded it, or a later one");
	if (!read_slot(file, PREAMBLE_SIZE, PAGE - PREAMBLE_SIZE, 0, &layout) ||
	    !read_layout(file, layout, notes))
		return lb_error_new("the history's header, at offset %zu, is damaged",
				    PREAMBLE_SIZE);
	return NULL;
}

static size_t state_size(const struct lb_history_file *file)
{
	return offsetof(struct lb_history_state, stream_rings) +
	       file->share_count * sizeof(struct lb_stream_ring_state);
}

static size_t cut_size(const struct lb_history_file *file)
{
	return offsetof(struct lb_history_cut, positions) + file->share_count * sizeof(uint64_t);
}

struct lb_error *lb_history_file_put_state(struct lb_history_file *file,
					   const struct lb_history_state *state)
{
	lb_buffer_put(begin_slot(file), state, state_size(file));
	lb_buffer_put(&file->scratch, &state->evicted, sizeof(state->evicted));
	lb_buffer_put(&file->scratch, &state->sealed, cut_size(file));
	lb_buffer_put(&file->scratch, &state->sealing, cut_size(file));
	return write_next_slot(file, &file->state_slots);
}

/* The first state goes to the first slot, so the second is blank unless one was once whole. */
static bool had_state(struct lb_history_file *file)
{
	struct slot_head head;

	return !lb_read_all_at(file->fd, &head, sizeof(head),
			       file->state_slots.offset + file->state_slots.size) ||
	       head.sequence;
}

struct lb_error *lb_history_file_get_state(struct lb_history_file *file,
					   struct lb_history_state *state)
{
	struct lb_cursor in;

	if (read_newest_slot(file, &file->state_slots, &in) &&
	    lb_cursor_left(&in) >= state_size(file)) {
		memcpy(state, in.next, state_size(file));
		in.next += state_size(file);
		state->evicted = lb_cursor_u64(&in); /* 0 where the state ends before it */
		state->sealed = state->sealing = (struct lb_history_cut){0};
		if (lb_cursor_left(&in) >= 2 * cut_size(file)) {
			memcpy(&state->sealed, in.next, cut_size(file));
			memcpy(&state->sealing, in.next + cut_size(file), cut_size(file));
		}
		return NULL;
	}
	if (!had_state(file))
		return nothing_recorded();
	return lb_error_new("both copies of the history's state, from offset %" PRIu64
			    ", are damaged",
			    file->state_slots.offset);
}

/* A copy with at most `most` of each list, and no long text. */
static struct lb_error *shorten(const struct lb_meta *meta, size_t most, struct lb_meta *copy)
{
	copy->streams = meta->streams;
	lb_note(&copy->notes, "the recording's description was shortened to fit its history");
	for (size_t i = lb_sub_or_zero(meta->clock.count, most); i < meta->clock.count; i++)
		if (!lb_vector_push(&copy->clock, meta->clock.items[i]))
			return lb_error_no_memory();
	for (size_t i = 0; i < LB_MIN(most, meta->properties.count); i++)
		LB_TRY(lb_meta_set(copy, meta->properties.items[i].key, "%.*s",
				   SHORTENED_TEXT_LENGTH, meta->properties.items[i].value));
	for (size_t i = 0; i < LB_MIN(most, meta->notes.list.count); i++) {
		struct lb_note note = meta->notes.list.items[i];
		char text[SHORTENED_TEXT_LENGTH + 1];

		lb_copy_text(text, sizeof(text), note.text);
		note.text = text;
		lb_notes_add(&copy->notes, &note);
	}
	return NULL;
}

struct lb_error *lb_history_file_put_meta(struct lb_history_file *file, const struct lb_meta *meta)
{
	lb_meta_encode(meta, begin_slot(file));
	for (size_t most = LB_MAX_PROPERTIES; file->scratch.size > file->meta_slots.size;
	     most /= 2) {
		LB_CLEANUP(lb_meta_release) struct lb_meta shorter = {0};

		LB_TRY(shorten(meta, most, &shorter));
		lb_meta_encode(&shorter, begin_slot(file));
	}
	return write_next_slot(file, &file->meta_slots);
}

struct lb_error *lb_history_file_get_meta(struct lb_history_file *file, struct lb_meta *meta,
					  struct lb_notes *notes)
{
	struct lb_cursor in;

	if (!read_newest_slot(file, &file->meta_slots, &in))
		return lb_error_new("both copies of it are damaged");
	return lb_meta_decode(in, meta, notes);
}
