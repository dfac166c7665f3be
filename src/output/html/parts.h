/* What the files behind html.h share. */
#pragma once

#include "explain/explain.h"
#include "output/html/budget/budget.h"
#include "output/json.h"

#define LB_HTML_NO_FUNCTION "(no stack)"

/* A row of the timeline. */
struct lb_html_row {
	lb_id container;
	size_t rank; /* of the first finding that is about it */
	uint64_t samples;
	size_t arrival;
};

struct lb_html {
	struct lb_input *input;
	const struct lb_catalog *catalog;
	const struct lb_meta *meta;
	const struct lb_explanation *explanation;
	uint32_t streams;
	struct lb_timeline timeline;
	struct lb_html_resolution resolution;
	LB_VECTOR(struct lb_html_row) rows;
	struct lb_map row_of_container; /* its index, plus one */

	/* What the page opens on. */
	struct lb_range window; /* of the table that needs no script */
	bool has_window;	/* it is not all the time */
	bool opens_on_window;
	enum lb_stream stream;

	struct lb_buffer *out;
};

/* viewer/page.html with its style and script inside. Each <!--@NAME--> in it is a part to write. */
extern const unsigned char lb_html_template[];

typedef struct lb_error *lb_html_part(struct lb_html *html);

lb_html_part lb_html_title, lb_html_facts, lb_html_findings, lb_html_warnings, lb_html_rows;
lb_html_part lb_html_window, lb_html_table, lb_html_mappings;
lb_html_part lb_html_data;

/*
 * Appends `markup` with each "%s" replaced by the next argument as text, safe in an element or in a
 * double-quoted attribute. There is no other conversion.
 */
void lb_html_put(struct lb_html *html, const char *markup, ...) LB_PRINTF(2, 3);
/* Writes a name as it reads in a report. */
void lb_html_json_text(struct lb_json *json, const char *text);
/* Writes a time as the script counts it: from the recording's start, which it may precede. */
void lb_html_json_time(const struct lb_html *html, struct lb_json *json, uint64_t time);
void lb_html_json_range(const struct lb_html *html, struct lb_json *json, struct lb_range range);
void lb_html_json_resolution(const struct lb_html *html, struct lb_json *json);

/* Appends every column to `packed`, and describes them in members of the open object. */
struct lb_error *lb_html_columns(const struct lb_html *html, struct lb_json *json,
				 struct lb_buffer *packed);
