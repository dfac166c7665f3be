/*
 * One column table behind --format table, json and csv. Add the columns, then the cells row by
 * row, then write it. Running out of memory is kept for lb_sheet_write() to report.
 * (The struct is a "sheet" because lb_table names the catalog's tables.)
 *
 * Text is aligned, in units for people, and safe for a terminal. JSON is an array of objects and
 * CSV has a header line; both give raw numbers: nanoseconds and bytes.
 */
#pragma once

#include "base/option.h"
#include "model/catalog.h"
#include "model/counter.h"
#include "output/json.h"

enum lb_format {
	LB_FORMAT_TABLE,
	LB_FORMAT_JSON,
	LB_FORMAT_CSV,
};

lb_option_parser lb_option_format; /* enum lb_format */

/* How people see a column's numbers. Any column can hold text and nulls. */
enum lb_show {
	LB_SHOW_TEXT,	  /* aligned left, unlike the rest */
	LB_SHOW_NUMBER,	  /* 12345, or 0.25 */
	LB_SHOW_COUNT,	  /* 12,345 */
	LB_SHOW_DURATION, /* 380 ms */
	LB_SHOW_SIZE,	  /* 2 MiB */
	LB_SHOW_PERCENT,  /* 12.5%, from a real of 0 to 100 */
	LB_SHOW_BAR,	  /* the same as a bar */
};

enum lb_show lb_show_for(enum lb_counter_unit unit);
/* The nearest whole number that a cell can hold. */
uint64_t lb_rounded(double number);

struct lb_sheet_column {
	const char *key;   /* in JSON and CSV; NULL leaves the column out of them */
	const char *title; /* in text, in capitals; NULL leaves the column out of it */
	enum lb_show show;
};

/* All zeroes is an empty table. */
struct lb_sheet {
	size_t limit;	      /* text shows this many rows and counts the rest; 0 for all */
	size_t rows_left_out; /* further rows, past the limit, that were never added */
	bool without_titles;  /* in text */

	/* Private. */
	LB_VECTOR(struct lb_sheet_column) columns;
	LB_VECTOR(struct lb_cell) cells;
	struct lb_buffer texts;
	bool failed;
};

/* Borrows `key` and `title`. */
void lb_sheet_column(struct lb_sheet *sheet, const char *key, const char *title, enum lb_show show);

/* Each fills the next cell. Text is copied, and NULL is a null, which people see as "-". */
void lb_sheet_text(struct lb_sheet *sheet, const char *text);
void lb_sheet_unsigned(struct lb_sheet *sheet, uint64_t number);
void lb_sheet_signed(struct lb_sheet *sheet, int64_t number);
void lb_sheet_real(struct lb_sheet *sheet, double number);
void lb_sheet_bool(struct lb_sheet *sheet, bool flag);
void lb_sheet_null(struct lb_sheet *sheet);
/* These give a null for id 0, and where the number is not `known`. */
void lb_sheet_string(struct lb_sheet *sheet, const struct lb_catalog *catalog, lb_id string);
void lb_sheet_optional(struct lb_sheet *sheet, bool known, uint64_t number);

/* Shows the cell that was filled last in a unit of its own, in place of its column's. */
void lb_sheet_show_as(struct lb_sheet *sheet, enum lb_show show);

size_t lb_sheet_row_count(const struct lb_sheet *sheet);
struct lb_error *lb_sheet_write(const struct lb_sheet *sheet, enum lb_format format, FILE *file);
/* The array of rows, as one value of a larger document. */
struct lb_error *lb_sheet_put_json(const struct lb_sheet *sheet, struct lb_json *json);
void lb_sheet_release(struct lb_sheet *sheet);
