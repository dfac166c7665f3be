/* Turns what an arena holds into events and losses, believing none of it unchecked. */
#pragma once

#include "sources/marks/marks.h"

/* One pass over one arena. */
struct lb_mark_pass {
	struct lb_marks *marks;
	struct lb_watched_arena *arena;
	uint64_t now; /* the resolver has come this far */
	struct lb_sink *sink;
	struct lb_loss_tally *losses; /* one for each kind */
	struct lb_credit *credit;
	bool final; /* nothing can wait for a later pass */
	/* Optional. The open spans that were handed over: their ends are then left out. */
	struct lb_map *open_spans;

	/* Private; start them at zero. */
	uint32_t serial;
	lb_id task;
	bool has_told_of_ids;
};

/* How many bytes the ring has taken since it was read; more than its size if it has lapped. */
uint64_t lb_channel_backlog(const struct lb_watched_arena *arena, uint32_t slot,
			    enum lb_mark_channel channel);
/* Hands over the newest `limit` bytes' worth of records after the cursor, and moves that. */
struct lb_error *lb_read_channel(struct lb_mark_pass *pass, uint32_t slot,
				 enum lb_mark_channel channel, struct lb_channel_cursor *cursor,
				 size_t limit);
/* Hands over the slot's spans that were open at `time`, and had been for `min_duration`. */
struct lb_error *lb_read_open_spans(struct lb_mark_pass *pass, uint32_t slot, uint64_t time,
				    uint64_t min_duration);
