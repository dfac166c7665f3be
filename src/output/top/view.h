/*
 * What the user of top is looking at, and what each key does to that. It neither reads nor draws.
 *
 * A key only changes what is wanted. The page that answers it comes later, and the old one stays
 * until then, so no key waits for a read.
 */
#pragma once

#include "output/top/fill.h"

#define LB_TOP_INPUT_SIZE 128

enum lb_top_overlay {
	LB_OVERLAY_NONE,
	LB_OVERLAY_HELP,
	LB_OVERLAY_EXPLANATION,
	LB_OVERLAY_WARNINGS,
	LB_OVERLAY_ROW,
};

enum lb_top_prompt {
	LB_PROMPT_NONE,
	LB_PROMPT_FILTER,
	LB_PROMPT_TIME,
};

/* Where the user is in one tab. */
struct lb_top_place {
	enum lb_top_column sorted_by;
	bool reversed;
	char filter[LB_TOP_INPUT_SIZE];
	struct lb_top_identity selected; /* none while it stays with the first row */
	size_t cursor, first_row;	 /* among the rows that pass the filter */
};

enum lb_top_time_kind {
	LB_TOP_AT_END,	   /* of the record, wherever that has moved */
	LB_TOP_AT_PRESENT, /* the same, where that is known to be now */
	LB_TOP_AROUND,	   /* a moment as it was typed; if unset, the trigger or else the end */
	LB_TOP_ENDING_AT,  /* a moment on the clock of pages */
};

struct lb_top_time {
	enum lb_top_time_kind kind;
	struct lb_moment moment;
};

struct lb_top_view {
	/* What is wanted. */
	struct lb_top_question question;
	struct lb_top_time time;

	/* What has been read. */
	struct lb_top_page page;
	struct lb_buffer warnings; /* a line each, about that page */
	struct lb_buffer explanation;
	bool is_of_host;   /* so its end may move on */
	bool has_recorder; /* and does, as far as is known */
	bool is_reading;   /* for so long that the user should be told */
	bool is_explaining;

	struct lb_top_place places[LB_TAB_COUNT];
	struct lb_buffer container;		   /* the name of the one that is open */
	LB_VECTOR(const struct lb_top_row *) rows; /* the page's that pass the filter */
	enum lb_top_overlay overlay;
	size_t overlay_line;
	enum lb_top_prompt prompt;
	char input[LB_TOP_INPUT_SIZE];
	char complaint[256]; /* until the next key or page */
	size_t page_length;  /* in rows, as last drawn */
};

/* Bits: what a key leaves for the caller to do. */
enum lb_top_request {
	LB_TOP_READ = 1,
	LB_TOP_EXPLAIN = 2,
	LB_TOP_REPAINT = 4,
	LB_TOP_QUIT = 8,
};

/* Set `time` and `is_of_host` first, and zero the rest. */
void lb_top_view_init(struct lb_top_view *view, uint64_t interval);
unsigned lb_top_view_press(struct lb_top_view *view, uint32_t key);
/* Takes over both. The page `is_wanted` unless a key has asked for another meanwhile. */
void lb_top_view_take(struct lb_top_view *view, struct lb_top_page *page,
		      struct lb_buffer *warnings, bool is_wanted);
/* The page that is wanted cannot be had. */
void lb_top_view_fail(struct lb_top_view *view, const struct lb_error *error);
void lb_top_view_complain(struct lb_top_view *view, const char *text);
/* Whether the page is of the tab and the container that are wanted, if not yet of the time. */
bool lb_top_view_has_table(const struct lb_top_view *view);
/* The interval that is wanted, as far as that is known. */
struct lb_range lb_top_view_range(const struct lb_top_view *view);
/* NULL where there is no row. */
const struct lb_top_row *lb_top_view_selection(const struct lb_top_view *view);
void lb_top_view_release(struct lb_top_view *view);
