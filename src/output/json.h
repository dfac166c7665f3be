/*
 * Writes JSON as it goes, placing the commas itself. Whatever bytes a string holds, the result is
 * valid JSON that cannot steer a terminal: a byte that is not UTF-8 becomes U+FFFD. Failures are
 * kept for lb_json_flush(), so a writer checks once.
 */
#pragma once

#include <stdio.h>

#include "base/collections/buffer.h"
#include "base/error.h"

/* Set the first two and zero the rest. */
struct lb_json {
	FILE *file;   /* NULL keeps everything in `text` */
	bool in_html; /* also escape < > and &, so that no string can end a <script> */
	struct lb_buffer text;
	bool after_value;
	int write_error;
};

void lb_json_begin_object(struct lb_json *json);
void lb_json_end_object(struct lb_json *json);
void lb_json_begin_array(struct lb_json *json);
void lb_json_end_array(struct lb_json *json);
/* Returns `json`, for lb_json_bool(lb_json_key(json, "ongoing"), true). */
struct lb_json *lb_json_key(struct lb_json *json, const char *key);

/* NULL is written as null. */
void lb_json_string(struct lb_json *json, const char *text);
void lb_json_unsigned(struct lb_json *json, uint64_t number);
void lb_json_signed(struct lb_json *json, int64_t number);
/* 1500 is written as 1.500. */
void lb_json_thousandths(struct lb_json *json, uint64_t thousandths);
/* Ten significant digits; null unless it is finite. */
void lb_json_real(struct lb_json *json, double number);
void lb_json_bool(struct lb_json *json, bool flag);
void lb_json_null(struct lb_json *json);
/* A value, or some members of an object, already encoded. */
void lb_json_raw(struct lb_json *json, const void *encoded, size_t size);

/* Starts the next member or item on a new line. */
void lb_json_break(struct lb_json *json);
/* Ends a document with a newline. Another may follow. */
void lb_json_end_line(struct lb_json *json);

/* Writes out what is pending, and reports any failure so far. */
struct lb_error *lb_json_flush(struct lb_json *json);
void lb_json_release(struct lb_json *json);
