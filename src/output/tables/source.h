/* One recording on its way into the tables. */
#pragma once

#include "output/tables/parts.h"
#include "output/tables/request.h"
#include "output/tables/rows.h"

struct lb_table_source {
	struct lb_input *input;
	struct lb_tables_export *export;
	struct lb_claims *claims;

	/* Several where it was too much for one snapshot. */
	const struct lb_member *const *members;
	size_t member_count;

	struct lb_meta meta;
	struct lb_claimant claimant;
	char recorder[17];
	struct lb_table_labels labels;
	struct lb_range asked;
	struct lb_range unbroken; /* the recorded time around its own */
	lb_claim_list near;	  /* of every table */

	/* What the stretch before it had as ongoing, by lb_ongoing_key(); NULL if that is unknown.
	 */
	const struct lb_map *ongoing_before;
};

/* A thread is in one wait at a time, whose start may be an estimate that changes. */
static inline uint64_t lb_ongoing_key(const struct lb_catalog *catalog,
				      const struct lb_event *event)
{
	return lb_hash_pair(event->stream == LB_STREAM_WAIT ? 0 : event->at[LB_COL_TIME] + 1,
			    lb_get_task(catalog, event->at[LB_COL_TASK])->tid);
}

/* The part of its time that is selected. It may be empty. */
static inline struct lb_range lb_source_time(const struct lb_table_source *source)
{
	return lb_range_common(source->meta.covered, source->asked);
}

/* Each adds to its table what is not claimed. */
struct lb_error *lb_write_stream_table(struct lb_table_source *source, enum lb_stream stream);
struct lb_error *lb_write_findings_table(struct lb_table_source *source);

const struct lb_parquet_column *lb_findings_columns(size_t *count);
