/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What a walker is written with. It compiles for BPF, where it reads the current thread at the
 * instant of a sample, and for the recorder, where it reads a sleeping thread or a saved image.
 *
 * An interpreter keeps its frames on the heap, and reuses a function's address, and those of its
 * names, as soon as it has freed them. So no address identifies a function. A walker reads the
 * names of every frame, and hashes them. The first sample with that hash takes the names along,
 * which also serves a process that is dead before the recorder looks.
 *
 * The verifier follows every turn of a loop, but checks a global function only once. So a walker
 * has no loops: it is a step function, which keeps its place in `state` and is called until it
 * gives false. A WALK_FUNCTION is global. It gives an int, and must check its pointers for NULL.
 * The kernel allows 8 nested calls and 512 bytes of stack in all, so a step may nest only three,
 * walk_copy() among them, with about 200 bytes.
 */
#pragma once

#include <stdbool.h>

#include "languages/walk/abi.h"
#include "model/language_ids.h"

#define WALK_MAX_STEPS 2048
#define WALK_MAX_STACK (64 * 1024)
#define WALK_MAX_OBJECT 256
#define WALK_MAX_PART 1024
/* A walk takes no more long parts, then no names, then no frames, once it has these sizes. */
#define WALK_ROOM_FOR_TABLES (6 * 1024)
#define WALK_ROOM_FOR_NAMES (10 * 1024)
#define WALK_ROOM_FOR_FRAMES (13 * 1024)
#define WALK_ROOM (WALK_ROOM_FOR_FRAMES + 1280)

struct lb_memory;

struct lb_walk {
	union {
		struct lb_walk_header header;
		uint8_t bytes[WALK_ROOM + sizeof(struct lb_walk_part) + WALK_MAX_PART + 8];
	};
	uint8_t object[WALK_MAX_OBJECT + 8]; /* see walk_load() */

	/* These start as zeroes, up to `salt`. */
	uint64_t size;	 /* of the header and the frames */
	uint64_t tail;	 /* the end of the next frame's parts */
	uint64_t latest; /* the offset of the last frame */
	uint64_t hash;	 /* of the next frame's addresses and parts */
	uint64_t addresses_hash;
	uint64_t parts;
	struct lb_walk_frame next;
	uint64_t state[10];

	uint64_t salt; /* of the process's keys in the memo */
	struct lb_walk_thread thread;
	uint64_t stack_pointer, stack_size, r14, r15; /* in BPF only */
	struct lb_walk_entry entry;
	struct lb_memory *memory; /* NULL in BPF */
};

/* Asks whether a futex is the interpreter's one lock. */
struct lb_walk_lock {
	struct lb_memory *memory;
	struct lb_walk_thread thread;

	uint64_t holder;   /* the pointer of the thread that has it, or had it last; or 0 */
	uint64_t interval; /* after which a waiter wakes by itself, in ns */
	uint32_t is_held;
	uint32_t is_certain; /* otherwise a thread also waits there as it gives the lock up */
};

static inline uint64_t walk_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

#ifdef __bpf__

#define WALK_FUNCTION __noinline
#define WALK_INLINE static __always_inline
/* Makes the compiler forget what it knows of a value, such as a bound that the verifier needs. */
#define WALK_OPAQUE(variable) barrier_var(variable)
#define WALK_MEMO_SLOTS 16384

/* What has been sent, and where threads' states are. Losing an entry only costs time. */
DEFINE_MAP(walk_memo, ARRAY, uint32_t, uint64_t, WALK_MEMO_SLOTS);

WALK_INLINE bool walk_read(struct lb_memory *memory, uint64_t address, void *bytes, uint64_t size)
{
	return !bpf_probe_read_user(bytes, size, (void *)address);
}

/* It overwrites the object. One that is too long or cannot be read has the greatest length. */
WALK_INLINE uint64_t walk_string_length(struct lb_walk *walk, uint64_t address)
{
	long size = bpf_probe_read_user_str(walk->object, WALK_MAX_OBJECT, (void *)address);

	return size > 0 ? size - 1 : WALK_MAX_OBJECT - 1;
}

/* Swaps what the memo has for `key`. It gives noise where that has been lost. */
WALK_INLINE uint64_t walk_memo_swap(const struct lb_walk *walk, uint64_t key, uint64_t value)
{
	uint64_t salted = walk_mix(walk->salt, key), *slot, old;
	uint32_t index = salted % WALK_MEMO_SLOTS;

	if (!(slot = bpf_map_lookup_elem(&walk_memo, &index)))
		return 0;
	old = *slot ^ salted;
	if (value && value != old)
		*slot = value ^ salted;
	return old;
}

#else

#include <string.h>

#include "languages/memory.h"

#define WALK_FUNCTION static inline
#define WALK_INLINE static inline
#define WALK_OPAQUE(variable)

WALK_INLINE bool walk_read(struct lb_memory *memory, uint64_t address, void *bytes, uint64_t size)
{
	return lb_memory_read(memory, address, bytes, size);
}

WALK_INLINE uint64_t walk_string_length(struct lb_walk *walk, uint64_t address)
{
	char *text = (char *)walk->object;

	return lb_memory_string(walk->memory, address, text, WALK_MAX_OBJECT) ? strlen(text)
									      : WALK_MAX_OBJECT - 1;
}

/* The recorder has no memo. All counts as sent, since it can ask for any names that it lacks. */
WALK_INLINE uint64_t walk_memo_swap(const struct lb_walk *walk, uint64_t key, uint64_t value)
{
	return value;
}

#endif

WALK_INLINE void walk_start(struct lb_walk *walk)
{
	walk->header = (struct lb_walk_header){walk->entry.language};
	__builtin_memset(&walk->size, 0,
			 __builtin_offsetof(struct lb_walk, salt) -
				 __builtin_offsetof(struct lb_walk, size));
	walk->size = sizeof(walk->header);
}

/* Reading. A read that fails gives zeroes. */

WALK_INLINE uint64_t walk_read_u64(struct lb_memory *memory, uint64_t address)
{
	uint64_t value;

	walk_read(memory, address, &value, sizeof(value));
	return value;
}

WALK_INLINE uint32_t walk_read_u32(struct lb_memory *memory, uint64_t address)
{
	uint32_t value;

	walk_read(memory, address, &value, sizeof(value));
	return value;
}

/* Reads the start of an object, for walk_field(). One read costs the same as one field's. */
WALK_INLINE bool walk_load(struct lb_walk *walk, uint64_t address, uint8_t size)
{
	return walk_read(walk->memory, address, walk->object, size);
}

#define walk_field(walk, type, offset)                                                             \
	(*(type *)&(walk)->object[(offset) & (WALK_MAX_OBJECT - sizeof(type))])

/* Describing a function: begin, mix in its addresses, copy its names, and identify it. */

WALK_INLINE void walk_begin_code(struct lb_walk *walk, uint64_t code, uint64_t addresses)
{
	walk->next = (struct lb_walk_frame){code};
	walk->hash = walk->addresses_hash = walk_mix(addresses, code);
	walk->tail = walk->size + sizeof(walk->next);
	walk->parts = 0;
}

/* Adds a part to the next frame, and hashes it. What is past WALK_MAX_PART is left out. */
WALK_FUNCTION int walk_copy(struct lb_walk *walk, uint64_t address, uint64_t size, uint32_t form,
			    uint32_t number)
{
	uint64_t tail, hash, *words;

	if (!walk)
		return false;
	tail = walk->tail;
	WALK_OPAQUE(size);
	if (size > WALK_MAX_PART)
		size = WALK_MAX_PART;
	WALK_OPAQUE(size);
	if (tail > WALK_ROOM)
		return false;
	words = (uint64_t *)&walk->bytes[tail];
	__builtin_memcpy(words, (&(struct lb_walk_part){size, form, number}), sizeof(*words));
	words[1 + size / 8] = 0;
	if (size && !walk_read(walk->memory, address, words + 1, size))
		return false;
	size = sizeof(struct lb_walk_part) + (size + 7) / 8 * 8;
	walk->tail = tail + size;
	walk->parts++;

	hash = walk->hash;
	for (uint64_t i = 0; i <= WALK_MAX_PART / 8 && i * 8 < size; i++)
		hash = walk_mix(hash, words[i]);
	walk->hash = hash;
	return true;
}

/* `was_read` says whether all parts were copied. True if they will be sent; more may then follow.
 */
WALK_INLINE bool walk_identify(struct lb_walk *walk, bool was_read)
{
	walk->next.identity = was_read ? walk->hash : walk->addresses_hash;
	walk->next.flags = was_read ? 0 : LB_WALK_UNREAD;
	if (!was_read || walk->size > WALK_ROOM_FOR_NAMES)
		return false;
	walk->next.parts = walk_memo_swap(walk, walk->hash, 1) != 1;
	return walk->next.parts;
}

/* Frames */

/* For the function that was described last. False if the walk is full. */
WALK_FUNCTION int walk_add_frame(struct lb_walk *walk, uint64_t position)
{
	if (!walk)
		return false;

	uint64_t size = walk->size;
	struct lb_walk_frame *frame;

	if (size > WALK_ROOM_FOR_FRAMES)
		return false;
	walk->next.position = position < LB_WALK_NO_POSITION ? position : LB_WALK_NO_POSITION;
	walk->next.parts = walk->next.parts ? walk->parts : 0;
	frame = (struct lb_walk_frame *)&walk->bytes[size];
	/* Or clang forgets that it is aligned, and copies it by bytes, through the stack. */
	WALK_OPAQUE(frame);
	*frame = walk->next;
	walk->latest = size;
	walk->size = walk->next.parts ? walk->tail : size + sizeof(*frame);
	walk->next.parts = 0;
	return true;
}

/* Marks the last frame as an entry, unless it is one. `anchor` is 0 where the runtime has none. */
WALK_INLINE void walk_end_run(struct lb_walk *walk, uint64_t anchor)
{
	uint64_t latest = walk->latest;
	struct lb_walk_frame *frame;

	if (!latest || latest > WALK_ROOM_FOR_FRAMES)
		return;
	frame = (struct lb_walk_frame *)&walk->bytes[latest];
	frame->flags |= LB_WALK_ENTRY;
	frame->anchor = anchor;
	walk->latest = 0;
}

WALK_INLINE void walk_discard_frames(struct lb_walk *walk)
{
	walk->header.first = walk->size;
	walk->latest = 0;
}
