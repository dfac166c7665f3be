#include "sources/marks/records.h"

#include "base/clock.h"
#include "base/io/file.h"
#include "model/tenant.h"
#include "sources/marks/writers.h"

#define MAX_CPU 65535
#define TOO_MANY_IDS                                                                               \
	"too many traced spans: those of the commonest lengths do not all keep their ids"

static void lose(struct lb_mark_pass *pass, enum lb_mark_loss loss, struct lb_range range,
		 uint64_t count, uint32_t serial)
{
	lb_id writer = lb_writers_find(pass->arena, serial);
	uint64_t start = LB_MAX(pass->marks->capture->started, pass->marks->taken_until);

	/* What was overwritten before anybody was recording is no loss. */
	if (range.until >= start && count)
		lb_loss_add(&pass->losses[loss],
			    (struct lb_range){LB_MIN(LB_MAX(range.since, start), range.until),
					      range.until},
			    count, writer ? writer : pass->arena->process);
}

static uint64_t our_time(const struct lb_mark_pass *pass, uint64_t time)
{
	return time - pass->arena->file.clock_offset;
}

static uint64_t written_at(const struct lb_mark_pass *pass, const struct lb_tail_header *header)
{
	uint64_t time = our_time(pass, header->time);

	if (header->kind == LB_RECORD_SPAN && __builtin_add_overflow(time, header->value, &time))
		return UINT64_MAX;
	return time;
}

static uint64_t span_key(uint32_t serial, uint64_t start)
{
	return lb_hash_u64(start) + serial;
}

static void add_trace(struct lb_mark_pass *pass, struct lb_event *span, const char *name,
		      size_t name_size)
{
	struct lb_capture *capture = pass->marks->capture;
	size_t offset = lb_trace_ids_offset(strnlen(name, name_size));

	if (offset + sizeof(struct lb_trace_ids) > name_size ||
	    lb_put_trace_ids(&pass->marks->traces, capture->catalog, (const void *)(name + offset),
			     pass->now, span) ||
	    pass->has_told_of_ids)
		return;
	pass->has_told_of_ids = true;
	lb_notes_add_for(&capture->meta->notes, capture->catalog, span->at[LB_COL_TASK],
			 (struct lb_note){LB_NOTE_FAILURE, (char *)TOO_MANY_IDS, NULL, pass->now,
					  pass->now, 1});
}

static struct lb_event event_from(struct lb_mark_pass *pass, const struct lb_tail_header *header,
				  const void *name, size_t name_size, bool is_ongoing)
{
	struct lb_catalog *catalog = pass->marks->capture->catalog;
	struct lb_event event = {.stream = LB_STREAM_MARK};
	bool is_span = header->kind == LB_RECORD_SPAN;

	if (!pass->task || pass->serial != header->writer) {
		pass->serial = header->writer;
		pass->task = lb_writer_task(pass->marks, pass->arena, header->writer, pass->now);
	}
	event.at[LB_COL_TIME] = our_time(pass, header->time);
	event.at[LB_COL_TASK] = pass->task;
	event.at[LB_COL_CPU] = header->cpu <= MAX_CPU ? header->cpu : LB_ABSENT;
	event.at[LB_COL_NAME] = lb_strings_add(&catalog->strings, name, name_size);
	event.at[is_span ? LB_COL_DURATION : LB_COL_VALUE] = header->value;
	event.at[LB_COL_MARK_KIND] = is_span				 ? LB_MARK_SPAN
				     : header->kind == LB_RECORD_TRIGGER ? LB_MARK_TRIGGER
									 : LB_MARK_POINT;
	event.at[LB_COL_ONGOING] = is_ongoing;
	if (is_span)
		add_trace(pass, &event, name, name_size);
	return event;
}

static struct lb_error *hand_over(struct lb_mark_pass *pass, const struct lb_shared_record *record)
{
	const struct lb_tail_header *header = &record->header;
	const struct lb_range *pause = &pass->marks->capture->pause;
	uint64_t end = written_at(pass, header);

	/* A kind that a later library added is no damage. */
	if (header->kind > LB_RECORD_TRIGGER || end <= pass->marks->taken_until ||
	    (our_time(pass, header->time) > pause->since && end < pause->until))
		return NULL;
	if (header->kind == LB_RECORD_SPAN && pass->open_spans &&
	    lb_map_get(pass->open_spans, span_key(header->writer, header->time)))
		return NULL;

	struct lb_event event =
		event_from(pass, header, record->payload, record->payload_size, false);

	return lb_sink_put(pass->sink, &event);
}

/* Fills marks->records, newest first, as far back as they make sense. */
static size_t parse(struct lb_mark_pass *pass, struct lb_shared_copy *copy, uint64_t read_at)
{
	struct lb_shared_record *records = pass->marks->records, record;
	size_t count = 0;

	while (lb_tail_previous(copy, &record)) {
		if (!record.header.kind || written_at(pass, &record.header) > read_at) {
			copy->damaged = true;
			break;
		}
		records[count++] = record;
	}
	return count;
}

/* A thread that began after `now` may have a greeting that is still on its way. */
static bool must_wait(const struct lb_mark_pass *pass, const struct lb_tail_header *header)
{
	return !pass->final && written_at(pass, header) >= pass->now &&
	       !lb_writers_find(pass->arena, header->writer);
}

/* Accounts for what lay between the cursor and the oldest record that could be read. */
static void note_skipped(struct lb_mark_pass *pass, struct lb_channel_cursor *cursor,
			 const struct lb_shared_copy *copy, const struct lb_tail_header *oldest,
			 uint64_t read_at)
{
	struct lb_range range = {cursor->time ? cursor->time : pass->arena->found_at,
				 oldest ? written_at(pass, oldest) : read_at};
	enum lb_mark_loss loss = cursor->deferred ? LB_LOSS_FLOOD : LB_LOSS_OVERWRITTEN;

	if (copy->damaged) {
		range.until = read_at;
		lose(pass, LB_LOSS_DAMAGED, range, LB_ABSENT, 0);
	} else if (!oldest) {
		lose(pass, loss, range, LB_ABSENT, 0);
	} else if (!copy->complete) {
		lose(pass, loss, range, (uint32_t)(oldest->sequence - cursor->sequence),
		     oldest->writer);
	}
}

uint64_t lb_channel_backlog(const struct lb_watched_arena *arena, uint32_t slot,
			    enum lb_mark_channel channel)
{
	struct lb_shared_ring ring = lb_arena_file_channel(&arena->file, slot, channel);

	return lb_tail_head(&ring) - arena->slots.items[slot].channels[channel].position;
}

struct lb_error *lb_read_channel(struct lb_mark_pass *pass, uint32_t slot,
				 enum lb_mark_channel channel, struct lb_channel_cursor *cursor,
				 size_t limit)
{
	struct lb_shared_ring ring = lb_arena_file_channel(&pass->arena->file, slot, channel);
	struct lb_shared_copy copy =
		lb_tail_read(&ring, cursor->position, pass->marks->buffer, limit);
	const struct lb_shared_record *records = pass->marks->records;
	uint64_t read_at = lb_now();
	size_t count = parse(pass, &copy, read_at);

	lb_credit_charge(pass->credit, LB_COST_OF_CALL + copy.bytes_read);
	/* Lapped at every attempt: the next pass will tell how much was lost. */
	if (!count && !copy.damaged && !pass->final && limit)
		return NULL;
	note_skipped(pass, cursor, &copy, count ? &records[count - 1].header : NULL, read_at);
	cursor->deferred = false;
	cursor->position = copy.head;
	for (size_t i = 0; i < count; i++)
		cursor->position -= records[i].header.size;
	while (count--) {
		const struct lb_tail_header *header = &records[count].header;

		cursor->sequence = header->sequence;
		cursor->time = written_at(pass, header);
		if (must_wait(pass, header))
			break;
		cursor->position += header->size;
		cursor->sequence++;
		LB_TRY(hand_over(pass, &records[count]));
	}
	return NULL;
}

struct span_list {
	uint64_t starts[LB_ARENA_OPEN_SPANS];
	struct lb_open_span spans[LB_ARENA_OPEN_SPANS];
	uint64_t starts_after[LB_ARENA_OPEN_SPANS];
};

static bool read_slot_part(struct lb_mark_pass *pass, uint32_t slot, size_t offset, void *to,
			   size_t size)
{
	lb_credit_charge(pass->credit, LB_COST_OF_CALL + size);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return lb_read_all_at(pass->arena->file.fd, to, size, lb_slot_offset(slot) + offset);
}

static bool began_by(const struct lb_mark_pass *pass, uint64_t start, uint64_t time)
{
	return start > LB_SPAN_CLAIMED && our_time(pass, start) <= time;
}

/* Gives how many entries there are to look at. One whose start stayed the same is whole. */
static size_t read_span_list(struct lb_mark_pass *pass, uint32_t slot, uint64_t latest_start,
			     struct span_list *list)
{
	const size_t starts = offsetof(struct lb_slot_data, span_starts);
	size_t count = __atomic_load_n(&pass->arena->file.control->slots[slot].spans_used,
				       __ATOMIC_RELAXED);

	count = LB_MIN(count, LB_ARENA_OPEN_SPANS);
	if (!count || !read_slot_part(pass, slot, starts, list->starts, count * sizeof(uint64_t)))
		return 0;
	while (count && !began_by(pass, list->starts[count - 1], latest_start))
		count--;
	if (!count ||
	    !read_slot_part(pass, slot, offsetof(struct lb_slot_data, spans), list->spans,
			    count * sizeof(list->spans[0])) ||
	    !read_slot_part(pass, slot, starts, list->starts_after, count * sizeof(uint64_t)))
		return 0;
	return count;
}

struct lb_error *lb_read_open_spans(struct lb_mark_pass *pass, uint32_t slot, uint64_t time,
				    uint64_t min_duration)
{
	const struct lb_slot_control *control = &pass->arena->file.control->slots[slot];
	uint64_t latest_start = lb_sub_or_zero(time, min_duration);
	struct span_list list;
	size_t count = read_span_list(pass, slot, latest_start, &list);

	lose(pass, LB_LOSS_OPEN_SPANS, (struct lb_range){time, time},
	     __atomic_load_n(&control->spans_unlisted, __ATOMIC_RELAXED), 0);
	for (size_t i = 0; i < count; i++) {
		const struct lb_open_span *span = &list.spans[i];
		uint64_t start = list.starts[i];

		if (!began_by(pass, start, latest_start) || start != list.starts_after[i])
			continue;

		struct lb_tail_header header = {start, time - our_time(pass, start), span->writer,
						span->cpu, .kind = LB_RECORD_SPAN};
		struct lb_event event =
			event_from(pass, &header, span->name, sizeof(span->name), true);

		if (pass->open_spans)
			lb_map_put(pass->open_spans, span_key(span->writer, start), 1);
		LB_TRY(lb_sink_put(pass->sink, &event));
	}
	return NULL;
}
