/* The public functions. After a thread's first call, nothing here enters the kernel. */
#pragma GCC visibility push(default)
#include <lookback/marks.h>
#pragma GCC visibility pop

#include <sched.h>

#include "base/clock.h"
#include "marks/thread.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLISTED LB_ARENA_OPEN_SPANS

/* What a lookback_span holds: all that its record needs, so that any number can be open. */
struct span {
	uint64_t start;
	uint32_t epoch; /* 0 for "no span" */
	uint32_t slot;
	uint32_t entry;	      /* in that slot's list of open spans, or UNLISTED */
	uint32_t name_length; /* with any ids after it */
	struct lb_open_span about;
};

union span_handle {
	lookback_span handle;
	struct span span;
};

_Static_assert(sizeof(struct span) == sizeof(lookback_span), "the handle's size is ABI");

static inline uint32_t current_cpu(void)
{
#ifndef __x86_64__
	/* Here the vDSO has no getcpu(), so without rseq it would be a system call. */
	extern const unsigned int __rseq_size __attribute__((weak));

	if (!&__rseq_size || !__rseq_size)
		return LB_ARENA_NO_CPU;
#endif
	return sched_getcpu();
}

/* Never cuts inside a UTF-8 character. */
static inline size_t name_length(const char *name, size_t limit)
{
	size_t length = strnlen(name, limit);

	if (length == limit)
		while (length > limit - 3 && (name[length] & 0xc0) == 0x80)
			length--;
	return length;
}

/*
 * False if this call interrupted one that is writing to the channel. Testing and setting need not
 * be one step, as a handler that comes between them has left the channel free again when it
 * returns.
 */
ALWAYS_INLINE bool write_to_channel(enum lb_mark_channel channel, struct lb_tail_header header,
				    const char *name, size_t length)
{
	const void *frame = __builtin_frame_address(0), *user = lb_self.channel_users[channel];

	/* A user with this very frame is gone: a handler left it by longjmp(). */
	if (__builtin_expect(user && user != frame, 0))
		return false;
	lb_self.channel_users[channel] = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	lb_tail_write(&lb_self.control->channels[channel],
		      (uint8_t *)lb_self.data + lb_channel_offset(channel),
		      lb_channel_size(channel), header, name, length);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	lb_self.channel_users[channel] = NULL;
	return true;
}

static __attribute__((cold, noinline)) void
write_nested(struct lb_arena *arena, struct lb_tail_header header, const char *name, size_t length)
{
	for (enum lb_mark_channel channel = LB_CHANNEL_NESTED;
	     lb_self.control && channel < LB_CHANNEL_COUNT; channel++)
		if (write_to_channel(channel, header, name, length))
			return;
	__atomic_fetch_add(&arena->control->header.dropped, 1, __ATOMIC_RELAXED);
}

ALWAYS_INLINE void write_record(struct lb_arena *arena, enum lb_mark_channel channel,
				struct lb_tail_header header, const char *name, size_t length)
{
	if (!lb_self.control || !write_to_channel(channel, header, name, length))
		write_nested(arena, header, name, length);
}

ALWAYS_INLINE void write_point(enum lb_mark_channel channel, enum lb_record_kind kind,
			       const char *name, uint64_t value)
{
	struct lb_arena *arena = lb_thread_enter();

	if (arena) {
		const char *text = name ? name : "";
		size_t length = name_length(text, LB_TAIL_MAX_PAYLOAD);
		uint32_t cpu = current_cpu();
		struct lb_tail_header header = {.time = lb_now(),
						.value = value,
						.writer = lb_self.serial,
						.cpu = cpu,
						.kind = kind};

		write_record(arena, channel, header, text, length);
	}
	lb_thread_leave();
}

void lookback_mark(const char *name, uint64_t value)
{
	write_point(LB_CHANNEL_MAIN, LB_RECORD_MARK, name, value);
}

void lookback_trigger(const char *reason)
{
	write_point(LB_CHANNEL_TRIGGER, LB_RECORD_TRIGGER, reason, 0);
}

static bool swap_start(uint64_t *start, uint64_t from, uint64_t to)
{
	return __atomic_load_n(start, __ATOMIC_RELAXED) == from &&
	       __atomic_compare_exchange_n(start, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

static void cover_entry(uint32_t *used, uint32_t entry)
{
	uint32_t seen = __atomic_load_n(used, __ATOMIC_RELAXED);

	while (seen <= entry && !__atomic_compare_exchange_n(used, &seen, entry + 1, true,
							     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

/*
 * Open spans are in a list of their own. Were a beginning a record, a flood could overwrite it and
 * hide a stuck request, or overwrite its end and make a finished one look stuck.
 */
static uint32_t list_span(const struct span *span)
{
	struct lb_slot_data *data = lb_self.data;

	for (uint32_t entry = 0; entry < LB_ARENA_OPEN_SPANS; entry++) {
		if (!swap_start(&data->span_starts[entry], LB_SPAN_FREE, LB_SPAN_CLAIMED))
			continue;
		__atomic_thread_fence(__ATOMIC_RELEASE); /* the claim shows before the changes */
		data->spans[entry] = span->about;
		cover_entry(&lb_self.control->spans_used, entry);
		__atomic_store_n(&data->span_starts[entry], span->start, __ATOMIC_RELEASE);
		return entry;
	}
	__atomic_fetch_add(&lb_self.control->spans_unlisted, 1, __ATOMIC_RELAXED);
	return UNLISTED;
}

static void unlist_span(struct lb_arena *arena, const struct span *span)
{
	if (span->slot >= __atomic_load_n(&arena->slots_used, __ATOMIC_RELAXED))
		return;
	if (span->entry >= UNLISTED) {
		__atomic_fetch_sub(&arena->control->slots[span->slot].spans_unlisted, 1,
				   __ATOMIC_RELAXED);
		return;
	}
	uint64_t *start = &lb_arena_slot(arena, span->slot)->span_starts[span->entry];

	/* If the span is ended twice, the entry may be another's by now. */
	if (__atomic_load_n(start, __ATOMIC_RELAXED) == span->start)
		__atomic_store_n(start, LB_SPAN_FREE, __ATOMIC_RELEASE);
}

static inline void append_ids(struct span *span, const uint8_t *trace_id, const uint8_t *span_id)
{
	struct lb_trace_ids ids = {0};
	size_t offset = lb_trace_ids_offset(span->name_length);

	memcpy(ids.trace, trace_id, sizeof(ids.trace));
	if (span_id)
		memcpy(ids.span, span_id, sizeof(ids.span));
	memcpy(span->about.name + offset, &ids, sizeof(ids));
	span->name_length = offset + sizeof(ids);
}

ALWAYS_INLINE lookback_span begin_span(const char *name, const uint8_t *trace_id,
				       const uint8_t *span_id)
{
	union span_handle result = {0};
	struct span *span = &result.span;
	struct lb_arena *arena = lb_thread_enter();

	if (arena) {
		const char *text = name ? name : "";

		span->name_length =
			name_length(text, trace_id ? LB_ARENA_TRACED_NAME : LB_ARENA_SPAN_NAME);
		memcpy(span->about.name, text, span->name_length);
		if (trace_id)
			append_ids(span, trace_id, span_id);
		span->about.writer = lb_self.serial;
		span->about.cpu = current_cpu();
		span->epoch = arena->epoch;
		span->slot = lb_self.slot;
		span->start = lb_now();
		span->entry = lb_self.control ? list_span(span) : UNLISTED;
	}
	lb_thread_leave();
	return result.handle;
}

lookback_span lookback_begin(const char *name)
{
	return begin_span(name, NULL, NULL);
}

lookback_span lookback_begin_traced(const char *name, const uint8_t *trace_id,
				    const uint8_t *span_id)
{
	return begin_span(name, trace_id, span_id);
}

static void end_span(const struct span *span, uint64_t now)
{
	struct lb_arena *arena = lb_thread_enter();
	struct lb_tail_header header = {.time = span->start,
					.value = lb_sub_or_zero(now, span->start),
					.writer = span->about.writer,
					.cpu = span->about.cpu,
					.kind = LB_RECORD_SPAN};

	if (arena) {
		if (span->epoch == arena->epoch)
			unlist_span(arena, span);
		else /* It began before a fork, and the parent's copy of it is still open. */
			header.writer = lb_self.serial;
		write_record(arena, LB_CHANNEL_MAIN, header, span->about.name,
			     LB_MIN(span->name_length, sizeof(span->about.name)));
	}
	lb_thread_leave();
}

void lookback_end(lookback_span span)
{
	union span_handle given = {.handle = span};

	if (given.span.epoch)
		end_span(&given.span, lb_now());
}
