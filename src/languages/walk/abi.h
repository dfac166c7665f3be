/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the recorder and the walkers in BPF tell each other. Both are built from this file. */
#pragma once

#include <stdint.h>

#define LB_WALK_MAX_PROCESSES 4096

/* A recognised process, by its pid. */
struct lb_walk_entry {
	uint64_t language; /* enum lb_language_id */
	uint64_t data[15]; /* that language's own */
};

/* What only the kernel knows of a thread. An ongoing wait brings this in place of a walk. */
struct lb_walk_thread {
	uint64_t pointer; /* to its thread-local storage */
	uint64_t futex;	  /* that it waits on, or 0 */
};

/* A walk is this header, and then its frames, the innermost first. */
struct lb_walk_header {
	uint8_t language;
	uint8_t activity; /* enum lb_activity */
	uint16_t is_whole : 1;
	uint16_t first : 15; /* frames before this offset proved stale; only their parts count */
	uint32_t holder;     /* of the lock that it waits for, by the process's own tid; or 0 */
};

enum lb_walk_flag {
	/* The interpreter was called from C for this frame, so it is the last of a run. */
	LB_WALK_ENTRY = 1,
	/* Its names were not in memory, and `identity` is a hash of their addresses only. */
	LB_WALK_UNREAD = 2,
};

#define LB_WALK_NO_POSITION 0xffffff

struct lb_walk_frame {
	uint64_t code;	   /* the address of the runtime's object for its function */
	uint64_t identity; /* a hash of that address and of the function's names */
	/* For an entry: the low half of an address in the interpreter's C frame, or 0. */
	uint32_t anchor;
	uint32_t position : 24; /* in its code; the language gives it a meaning */
	uint32_t flags : 4;
	uint32_t parts : 4; /* that follow it: none if that identity has been sent lately */
};

/* A name, a path or a table. Its bytes follow, padded to a multiple of 8. */
struct lb_walk_part {
	uint16_t size;
	uint16_t form; /* these two are the language's */
	uint32_t number;
};
