/*
 * The arena: the memory that liblookback-marks writes and the recorder reads. Any release of one
 * meets any release of the other, so this is a stored format.
 * docs/internals/marks-layout.md specifies it.
 */
#pragma once

#include "ring/tail_header.h"

#define LB_ARENA_NAME "lookback-marks"
/* Then "FD:INODE:SERIAL". A thread maps a file of this name so that the kernel reports its id. */
#define LB_ARENA_GREETING "lookback-thread:"
/* How many milliseconds a first mark waits for a recorder to open the arena. */
#define LB_ARENA_WAIT_VARIABLE "LOOKBACK_MARKS_WAIT_MS"

#define LB_ARENA_MAGIC 0x00534b52414d424cULL /* "LBMARKS" */
#define LB_ARENA_VERSION 1
#define LB_ARENA_MAX_SLOTS 4095
#define LB_ARENA_OPEN_SPANS 256
#define LB_ARENA_SPAN_NAME 96
#define LB_ARENA_NO_CPU UINT32_MAX

enum lb_record_kind {
	LB_RECORD_MARK = 1,
	LB_RECORD_SPAN, /* written at its end; the time is its start and the value its duration */
	LB_RECORD_TRIGGER,
};

/*
 * A thread has several rings, so that each has one writer at a time even when a signal handler
 * interrupts a mark, and so that a flood of marks cannot overwrite a trigger.
 */
enum lb_mark_channel {
	LB_CHANNEL_MAIN,
	LB_CHANNEL_TRIGGER,
	LB_CHANNEL_NESTED,
	LB_CHANNEL_NESTED_TWICE,
	LB_CHANNEL_COUNT
};

#define LB_MAIN_CHANNEL_SIZE (256 * LB_KIB)
#define LB_SIDE_CHANNEL_SIZE (32 * LB_KIB)

struct lb_arena_header {
	uint64_t magic;
	uint32_t version;
	uint32_t slot_count;
	uint32_t pid; /* of its maker, in that process's own PID namespace */
	uint32_t slots_used;
	uint64_t dropped; /* marks that found no slot or no free channel */
	uint8_t unused[96];
};

/* A slot serves one thread at a time. Its next owner carries on where the last one stopped. */
struct lb_slot_control {
	uint64_t owner; /* serial << 32 | the thread's id in its own PID namespace */
	uint32_t spans_used;
	uint32_t spans_unlisted; /* open spans for which the list had no room */
	struct lb_tail_control channels[LB_CHANNEL_COUNT];
	uint8_t unused[16];
};

struct lb_arena_control {
	struct lb_arena_header header;
	struct lb_slot_control slots[LB_ARENA_MAX_SLOTS];
};

#define LB_SPAN_FREE 0
#define LB_SPAN_CLAIMED 1

/*
 * In a traced span, these follow the name's NUL at the next multiple of 8 bytes. A reader that does
 * not know of them still sees an ordinary span.
 */
struct lb_trace_ids {
	uint8_t trace[16];
	uint8_t span[8];
};

#define LB_ARENA_TRACED_NAME (LB_ARENA_SPAN_NAME - sizeof(struct lb_trace_ids) - 1)

static inline size_t lb_trace_ids_offset(size_t name_length)
{
	return (name_length / 8 + 1) * 8;
}

struct lb_open_span {
	uint32_t writer;
	uint32_t cpu;
	char name[LB_ARENA_SPAN_NAME]; /* ends with a NUL where it is shorter */
};

struct lb_slot_data {
	uint64_t span_starts[LB_ARENA_OPEN_SPANS]; /* a time, or one of LB_SPAN_* */
	struct lb_open_span spans[LB_ARENA_OPEN_SPANS];
	uint8_t unused[4 * LB_KIB];
	uint8_t main_channel[LB_MAIN_CHANNEL_SIZE];
	uint8_t side_channels[LB_CHANNEL_COUNT - 1][LB_SIDE_CHANNEL_SIZE];
};

/* Both are whole pages for any page size up to 64 KiB. */
_Static_assert(sizeof(struct lb_arena_control) == 512 * LB_KIB, "the layout is fixed");
_Static_assert(sizeof(struct lb_slot_data) == 384 * LB_KIB, "the layout is fixed");

/* Where a slot's data starts, and so also the size of an arena with that many slots. */
static inline uint64_t lb_slot_offset(uint32_t slot)
{
	return sizeof(struct lb_arena_control) + (uint64_t)slot * sizeof(struct lb_slot_data);
}

/* From the start of the slot's data. */
static inline size_t lb_channel_offset(enum lb_mark_channel channel)
{
	if (channel == LB_CHANNEL_MAIN)
		return offsetof(struct lb_slot_data, main_channel);
	return offsetof(struct lb_slot_data, side_channels) + (channel - 1) * LB_SIDE_CHANNEL_SIZE;
}

static inline size_t lb_channel_size(enum lb_mark_channel channel)
{
	return channel == LB_CHANNEL_MAIN ? LB_MAIN_CHANNEL_SIZE : LB_SIDE_CHANNEL_SIZE;
}
