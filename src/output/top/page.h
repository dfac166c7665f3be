/*
 * One of top's tables for one interval, with nothing of how it is drawn.
 *
 * A page refers to no catalog and holds no pointer but to its own rows and texts, so the process
 * that read it can hand it over as bytes. Its times are on the wall clock; where the recording has
 * none, on its own.
 */
#pragma once

#include "base/units.h"
#include "model/meta.h"
#include "output/table.h"
#include "output/top/columns.h"

#define LB_TREND_STEPS 10
#define LB_TOP_NO_RECORDER "No recorder is running. Start one with: sudo lookback record --all"

/* Tells a row from the others, on the pages of other times too. */
struct lb_top_identity {
	uint64_t name; /* a hash; 0 for no row */
	uint64_t instance;
};

struct lb_top_cell {
	double number; /* NaN where it is unknown */
	size_t text;   /* 0 for none */
};

struct lb_top_row {
	struct lb_top_identity identity;
	size_t name;	   /* of a container, without what tells its lifetimes apart */
	uint32_t has_lost; /* the streams that have a gap */
	bool is_rough;	   /* its time is thinned, and few of its samples are left */
	double trend[LB_TREND_STEPS];
	struct lb_top_cell cells[LB_TOP_COLUMN_COUNT];
};

struct lb_top_heading {
	enum lb_top_tab tab;
	struct lb_top_identity container; /* unless the tab is of them all */
	bool has_wall_clock;
	struct lb_range reach; /* of the whole record */
	uint64_t asked_at;     /* when its reading began, by this host's clock */
	struct lb_range shown;
	uint64_t recorded; /* of that time */
	uint32_t streams;  /* that were being recorded */
	uint64_t one_in;   /* where the time is thinned, as struct lb_resolution has it; else 0 */
	size_t host, input_name;
};

/* All zeroes is empty. */
struct lb_top_page {
	struct lb_top_heading heading;
	LB_VECTOR(struct lb_top_row) rows;
	struct lb_buffer texts; /* which the rest know by their offsets; a failure stays in it */
};

/* Gives a row whose numbers are all unknown, or NULL without memory. */
struct lb_top_row *lb_top_add_row(struct lb_top_page *page);
size_t lb_top_add_text(struct lb_top_page *page, const char *text);
/* NULL for 0. As raw as the tenant made it. */
const char *lb_top_text(const struct lb_top_page *page, size_t text);
/* The same row, or failing that the last of its name. NULL where there is neither. */
const struct lb_top_row *lb_top_find_row(const struct lb_top_page *page,
					 struct lb_top_identity identity);
/* Whether the record went on when it was read. */
bool lb_top_reaches_present(const struct lb_top_page *page);
bool lb_top_is_recorded(const struct lb_top_page *page, enum lb_top_column column);
/* Whether a row's figure may be too low, for a gap. */
bool lb_top_has_lost(const struct lb_top_row *row, enum lb_top_column column);
/* The highest number first, or texts by the alphabet. What is unknown comes last either way. */
void lb_top_sort(struct lb_top_page *page, enum lb_top_column column, bool reversed);
/* Whether any of the row's texts has `wanted` in it, in any letter case. */
bool lb_top_row_matches(const struct lb_top_page *page, const struct lb_top_row *row,
			const char *wanted);
/* As lb_format_time() or lb_format_date() does. */
struct lb_short_text lb_top_format_time(const struct lb_top_heading *heading, uint64_t time,
					int decimals, bool dated);

struct lb_error *lb_top_page_send(const struct lb_top_page *page, int fd);
/* Fills an empty page from the start of a file that this same program wrote. */
struct lb_error *lb_top_page_receive(struct lb_top_page *page, int fd);
/* Of the containers' table. */
struct lb_error *lb_top_page_print(const struct lb_top_page *page, enum lb_format format,
				   FILE *file);
void lb_top_page_release(struct lb_top_page *page);
