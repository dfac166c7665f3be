/* Other tools' formats. Each is in a file of its own, and writes the files' selected events. */
#pragma once

#include <stdio.h>

#include "analyze/grouping.h"
#include "read/input/input.h"

struct lb_export {
	struct lb_input *input;
	uint32_t streams;
	const char *by;	 /* keys to sum by, or NULL; for pprof and speedscope */
	FILE *file;	 /* the caller checks it for errors; it need not be seekable */
	uint64_t events; /* how many were written, without gaps */
};

/* These four take only streams with stacks. */
struct lb_error *lb_export_pprof(struct lb_export *export);
struct lb_error *lb_export_perf(struct lb_export *export); /* refuses several boots */
struct lb_error *lb_export_speedscope(struct lb_export *export);
struct lb_error *lb_export_otlp(struct lb_export *export);
struct lb_error *lb_export_trace(struct lb_export *export);

/* Adds a list of keys, none of which may be of a frame. */
struct lb_error *lb_export_add_keys(struct lb_grouping *grouping, enum lb_stream stream,
				    const char *list);
/* As lb_input_scan(), but a duration weighs only its selected and recorded part, as in reports. */
struct lb_error *lb_export_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink);
/* "nanoseconds", "cycles" or "count". */
const char *lb_export_unit(const struct lb_export *export, enum lb_stream stream);
/* Fills `frames` with a stack's, innermost first, and gives their number. */
size_t lb_list_frames(const struct lb_catalog *catalog, lb_id stack,
		      lb_id frames[LB_MAX_STACK_DEPTH]);
