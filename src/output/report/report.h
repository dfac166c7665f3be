/*
 * `lookback report`. A view is one way to report on a stream; report.c has the table of them, and
 * each is in a file of its own.
 */
#pragma once

#include "analyze/profile.h"
#include "output/table.h"
#include "read/input/input.h"

enum lb_report_format {
	LB_REPORT_TABLE = LB_FORMAT_TABLE,
	LB_REPORT_JSON = LB_FORMAT_JSON,
	LB_REPORT_CSV = LB_FORMAT_CSV,
	/* These three show whole stacks. */
	LB_REPORT_TREE,
	LB_REPORT_FOLDED,
	LB_REPORT_SVG,
};

enum lb_report_sort {
	LB_SORT_SELF,
	LB_SORT_TOTAL,
	LB_SORT_NAME,
};

struct lb_report {
	struct lb_input *input;
	enum lb_stream stream;
	const char *view; /* NULL for the stream's own */
	const char *by;	  /* NULL for the view's own keys */
	enum lb_report_format format;
	enum lb_report_sort sort;
	uint64_t limit;	    /* of a table's rows; 0 for all */
	double min_percent; /* of a tree's branches */
	FILE *file;

	bool matched; /* a view sets it where there was anything to report on */
};

struct lb_error *lb_report_write(struct lb_report *report);

typedef struct lb_error *lb_report_view(struct lb_report *report);

lb_report_view lb_report_profile; /* shares by any keys, in any format */
lb_report_view lb_report_timeline;
lb_report_view lb_report_waits;
lb_report_view lb_report_spans;
lb_report_view lb_report_counters;
lb_report_view lb_report_gaps;
lb_report_view lb_report_lifecycle;
lb_report_view lb_report_disks;
lb_report_view lb_report_slow_files;
lb_report_view lb_report_network;
lb_report_view lb_report_huge_pages;

/* What views share. */

/* In a table for people, a first line: "WHAT, 03:12:05 to 03:12:10 (5 s)". */
void lb_report_heading(const struct lb_report *report, const char *format, ...) LB_PRINTF(2, 3);
/* Appends the second half of that line, with lb_format_time or lb_format_date. */
void lb_report_put_when(const struct lb_report *report, typeof(lb_format_time) *format,
			struct lb_buffer *out);
/* Writes it in the report's format and within its limit. People are not shown an empty one. */
struct lb_error *lb_report_sheet(const struct lb_report *report, struct lb_sheet *sheet);

/* A key's columns in a table, and its cells in a row. An optional key has none. */
void lb_sheet_key_columns(struct lb_sheet *sheet, const struct lb_grouping *grouping, size_t key);
void lb_sheet_key_cells(struct lb_sheet *sheet, struct lb_grouping *grouping, size_t key,
			uint64_t value);
/* A cell for people, with a time as a scan gives it. */
void lb_sheet_moment(struct lb_sheet *sheet, const struct lb_input *input, uint64_t time);
/* Fills an empty sheet with the selected gaps. */
struct lb_error *lb_sheet_gaps(struct lb_sheet *sheet, struct lb_input *input);
