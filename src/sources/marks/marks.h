/*
 * The source of application marks.
 *
 * An application writes them to memory of its own, and never talks to the recorder, which may be in
 * another namespace, or absent. The kernel's mmap records lead us to that memory, and we poll it.
 * All of it is a tenant's word: it may be garbage, change while it is read, or be a flood. So ids
 * come only from the kernel, and each tenant's reading has a rate limit (tenant.h).
 *
 * arenas.c follows the processes, source.c decides what to read when, records.c turns an arena's
 * contents into events, and writers.c says whose they are.
 */
#pragma once

#include "capture/context.h"
#include "model/translator.h"
#include "sources/marks/arena_file.h"
#include "sources/marks/tenant.h"
#include "sources/marks/trace_ids.h"

/* How far one ring has been read. */
struct lb_channel_cursor {
	uint64_t position;
	uint64_t time;
	uint32_t sequence;
	bool deferred; /* for want of credit, since it was last read */
};

struct lb_slot_cursors {
	struct lb_channel_cursor channels[LB_CHANNEL_COUNT];
};

struct lb_watched_arena {
	struct lb_arena_file file;
	struct lb_marks_tenant *tenant; /* a guess until `process` is known */
	uint64_t inode;
	pid_t pid;
	lb_id process; /* a kept task that stands for no thread; 0 until the resolver gets there */
	uint64_t found_at;
	uint64_t read_at;
	uint64_t dropped;
	LB_VECTOR(struct lb_slot_cursors) slots;

	/* Serial -> kept task. When the first is full it becomes the second. */
	struct lb_map writers;
	struct lb_map older_writers;
	uint64_t searched_at; /* when /proc was last asked about its threads */

	uint64_t main_exit; /* when the main thread exited, or 0 */
	uint64_t ended;	    /* or 0 */
	bool evicted;	    /* it counts as ended, to make room for another tenant's */
	bool replaced;	    /* its pid is another program's now */
};

/* A clue, on its way to the resolver's queue. */
struct lb_mark_news {
	struct lb_arena_clue clue;
	uint64_t time;
	enum lb_mark_loss loss; /* LB_LOSS_COUNT where the arena is open */
};

struct lb_marks {
	struct lb_capture *capture;
	LB_VECTOR(struct lb_watched_arena *) arenas; /* may grow whenever a task is resolved */
	struct lb_map by_inode;
	struct lb_map by_pid; /* how many arenas each has */
	struct lb_map tenants;
	struct lb_trace_budget traces;
	LB_VECTOR(struct lb_mark_news) news;
	size_t max_arenas;
	bool clues_refused;	   /* to a tenant, which has a gap for that */
	uint64_t clues_lost_since; /* clues have been lost since then, or 0 */
	uint64_t next_recovery;
	uint64_t earned_at;   /* when the tenants last got credit */
	uint64_t taken_until; /* marks up to here were read before the settings were reloaded */

	/* Tasks that must outlast both the resolver's memory and the capture's catalog. */
	struct lb_catalog kept;
	struct lb_translator to_kept;
	struct lb_translator from_kept;
	size_t kept_limit;

	uint8_t buffer[LB_MAIN_CHANNEL_SIZE];
	struct lb_shared_record records[LB_MAIN_CHANNEL_SIZE / sizeof(struct lb_tail_header)];
};
