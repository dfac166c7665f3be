#include "output/tables/tables.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "output/tables/schema.h"
#include "output/tables/source.h"

/* Stretches that are no farther apart follow each other. */
#define SEAM LB_MILLISECOND

struct run {
	struct lb_input *input;
	struct lb_tables_export *export;
	uint32_t tables;
	struct lb_claims claims;
	LB_VECTOR(const struct lb_member *) members;
	struct lb_catalog_mark mark;
	uint64_t latest_wall;

	/* The last stretch that it has seen, and what was ongoing at its end. */
	const struct lb_member *stretch;
	uint64_t stretch_number;
	struct lb_map ongoing;
};

static void release_run(struct run *run)
{
	lb_claims_release(&run->claims);
	lb_vector_release(&run->members);
	lb_map_release(&run->ongoing);
}

static void release_source(struct lb_table_source *source)
{
	lb_meta_release(&source->meta);
	lb_vector_release(&source->near);
}

/* Hashes are added up, so that the order of values does not matter. */
static uint32_t hash_value(char kind, const void *bytes, size_t size)
{
	return lb_stable_hash((uint64_t[]){kind, lb_stable_hash(bytes, size)},
			      2 * sizeof(uint64_t));
}

static uint32_t hash_selection(const struct lb_tables_export *export)
{
	const struct lb_filter *filter = export->filter;
	uint32_t hash = export->is_unredacted && filter->containers.count;

	lb_vector_for_each(name, &filter->containers)
		hash += hash_value('c', *name, strlen(*name));
	lb_vector_for_each(name, &filter->comms)
		hash += hash_value('n', *name, strlen(*name));
	lb_vector_for_each(name, &filter->spans)
		hash += hash_value('s', *name, strlen(*name));
	lb_vector_for_each(trace, &filter->traces)
		hash += hash_value('r', trace->digits, strlen(trace->digits));
	lb_vector_for_each(pid, &filter->pids)
		hash += hash_value('p', pid, sizeof(*pid));
	lb_vector_for_each(tid, &filter->tids)
		hash += hash_value('t', tid, sizeof(*tid));
	return hash;
}

static uint32_t hash_tenant(struct lb_input *input)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	uint32_t least = UINT32_MAX;

	/* Not their sum: a later extract may have more of them. */
	lb_vector_for_each(lifetime, &lb_input_containers(input)->lifetimes) {
		const struct lb_container *row = lb_get_container(catalog, lifetime->container);
		const char *name = lb_get_string(catalog, row->name);

		if (!row->owner)
			least = LB_MIN(least, hash_value('c', name, strlen(name)));
	}
	return least ?: 1;
}

static const char *host_of(const struct lb_input *input, const struct lb_origin *origin)
{
	return origin->host ? lb_get_string(lb_input_catalog(input), origin->host) : NULL;
}

/* An archive's file is one wherever it is named. */
static struct lb_range stretches_of(const struct lb_member *member)
{
	struct lb_archive_file file = member->listed->stretch;

	if (!member->listed->in_archive &&
	    !lb_archive_parse_name(lb_base_name(member->path), &file))
		return (struct lb_range){0};
	return (struct lb_range){file.first, file.last};
}

static struct lb_error *describe(void *context, struct lb_input *input)
{
	struct lb_table_source *source = context;
	const struct lb_member *member = source->members[0];
	struct lb_meta *meta = &source->meta;

	LB_TRY(lb_meta_copy(meta, lb_input_meta(input)));
	if (!meta->clock.count) {
		lb_note(lb_input_notes(input), "%s has no wall clock, so its times count from 1970",
			lb_input_name(input));
		if (!lb_vector_push(&meta->clock, ((struct lb_clock_point){meta->covered.since,
									   meta->covered.since})))
			return lb_error_no_memory();
	}
	source->claimant = (struct lb_claimant){meta, host_of(input, lb_input_origin(input)),
						member->of_tenant ? hash_tenant(input) : 0,
						stretches_of(member)};
	snprintf(source->recorder, sizeof(source->recorder), "%016" PRIx64,
		 lb_claimant_id(&source->claimant));
	source->labels = (struct lb_table_labels){
		source->claimant.host, source->recorder,
		lb_meta_weighs_time(meta, LB_STREAM_CPU) ? "nanoseconds" : "cycles"};
	source->asked = lb_input_asked_range(input);
	/* Later samples may still be on their way, and the next export will have them all. */
	if (lb_is_unsealed(member->listed))
		source->asked.until = LB_MIN(source->asked.until, meta->covered.until);
	source->unbroken = meta->covered;
	lb_vector_for_each(range, &lb_input_origin(input)->covered)
		if (lb_ranges_overlap(*range, meta->covered))
			source->unbroken = lb_range_join(source->unbroken, *range);
	return NULL;
}

static void follow_stretch(const struct run *run, struct lb_table_source *source)
{
	const struct lb_member *member = source->members[0], *before = run->stretch;

	if (!before || before->origin != member->origin ||
	    !lb_range_holds(
		    lb_range_widen((struct lb_range){before->covered.until, before->covered.until},
				   SEAM, SEAM),
		    member->covered.since))
		return;
	source->ongoing_before = &run->ongoing;
	/* It may yet get any later number. */
	if (lb_is_unsealed(member->listed))
		source->claimant.stretches = (struct lb_range){run->stretch_number + 1, UINT64_MAX};
}

static struct lb_error *consult_claims(const struct run *run, struct lb_table_source *source)
{
	const struct lb_member *member = source->members[0];
	struct lb_range covered = source->meta.covered;
	struct lb_range extent = lb_shift_range(member->extent, member->shift);

	extent.since = LB_MIN(extent.since, member->hole_reason ? member->hole.since : UINT64_MAX);
	LB_TRY(lb_claims_find(&run->claims, &source->claimant,
			      lb_range_widen(lb_range_join(extent, covered), SEAM, SEAM),
			      &source->near));
	lb_vector_for_each(claim, &source->near) {
		if (claim->tenant && claim->tenant != source->claimant.tenant &&
		    lb_range_overlap(claim->time, lb_source_time(source)))
			return lb_error_hint(
				lb_error_new("%s has a tenant's extract of the time of %s, and "
					     "cannot take both",
					     run->export->directory, member->path),
				"give each tenant's extracts a directory of their own");
		if (claim->is_neighbour && claim->time.until + SEAM >= covered.since)
			source->unbroken.since = LB_MIN(source->unbroken.since, claim->time.since);
	}
	return NULL;
}

static bool is_written(const struct lb_table_source *source, unsigned table)
{
	struct lb_range left = lb_source_time(source);

	lb_vector_for_each(claim, &source->near) {
		if (claim->table != table || claim->is_neighbour ||
		    !lb_range_holds(claim->time, left.since))
			continue;
		source->export->was_there = true;
		if (claim->time.until >= left.until)
			return true;
		left.since = claim->time.until + 1;
	}
	return false;
}

struct ongoing_sink {
	struct lb_sink sink;
	struct run *run;
};

static struct lb_error *note_ongoing(struct lb_sink *sink, const struct lb_event *event)
{
	struct run *run = LB_CONTAINER_OF(sink, struct ongoing_sink, sink)->run;
	uint64_t key = lb_ongoing_key(lb_input_catalog(run->input), event);

	return !event->at[LB_COL_ONGOING] || lb_map_put(&run->ongoing, key, true)
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *list_ongoing(void *run, struct lb_input *input)
{
	uint64_t end = lb_input_meta(input)->covered.until;
	struct ongoing_sink sink = {{note_ongoing}, run};

	lb_input_skip_stacks(input, LB_ALL_STREAMS);
	return lb_input_scan_all(input, lb_streams_with(LB_COL_ONGOING),
				 (struct lb_range){lb_sub_or_zero(end, LB_SECOND), UINT64_MAX},
				 &sink.sink);
}

static struct lb_error *remember_stretch(struct run *run, const struct lb_table_source *source)
{
	run->stretch = source->members[0];
	run->stretch_number = source->claimant.stretches.until;
	lb_map_clear(&run->ongoing);
	for (size_t i = 0; i < source->member_count; i++)
		LB_TRY(lb_input_visit(run->input, source->members[i], list_ongoing, run));
	return NULL;
}

static struct lb_error *write_table(struct lb_table_source *source, unsigned table)
{
	struct lb_range time = lb_source_time(source);

	if (is_written(source, table))
		return NULL;
	if (table != LB_FINDINGS_TABLE)
		return lb_write_stream_table(source, table);
	return lb_range_length(time) ? lb_write_findings_table(source) : NULL;
}

static struct lb_error *write_source(struct run *run, const struct lb_member *const *members,
				     size_t count)
{
	LB_CLEANUP(release_source)
	struct lb_table_source source = {run->input, run->export, &run->claims, members, count};
	uint64_t wall = 0;

	LB_TRY(lb_input_visit(run->input, members[0], describe, &source));
	if (!source.claimant.meta)
		return NULL; /* it has gone, and a note says so */
	lb_meta_wall_time(&source.meta, source.meta.covered.until, &wall);
	run->latest_wall = LB_MAX(run->latest_wall, wall);
	follow_stretch(run, &source);
	LB_TRY(consult_claims(run, &source));
	/* Gaps come last, when any damage has been met. */
	for (unsigned i = 1; i <= LB_TABLES; i++) {
		unsigned table = (LB_STREAM_GAP + i) % LB_TABLES;

		if (run->tables & 1u << table)
			LB_TRY(write_table(&source, table));
		LB_TRY(lb_input_forget_since(run->input, &run->mark));
	}
	return source.claimant.stretches.since ? remember_stretch(run, &source) : NULL;
}

/* Thinned time speaks first, as in a report; and an extract comes after its source. */
static int compare_members(const void *left, const void *right)
{
	static const int turn[] = {
		[LB_THINNED] = 0, [LB_WHOLE] = 1, [LB_THINNED_PART] = 2, [LB_WHOLE_PART] = 3};
	const struct lb_member *a = *(const struct lb_member *const *)left;
	const struct lb_member *b = *(const struct lb_member *const *)right;
	const int orders[] = {
		LB_COMPARE(a->origin, b->origin),
		LB_COMPARE(turn[a->standing], turn[b->standing]),
		LB_COMPARE(a->covered.since, b->covered.since),
		LB_COMPARE(b->covered.until, a->covered.until),
		a->listed == b->listed ? 0 : LB_COMPARE(b->part.end, a->part.end),
	};

	for (size_t i = 0; i < LB_COUNT(orders); i++)
		if (orders[i])
			return orders[i];
	return LB_COMPARE(a->position, b->position);
}

/* Snapshots in a row share their time and no event, unless one is a copy of the other. */
static bool goes_on_in(const struct lb_member *a, const struct lb_member *b)
{
	return a->listed == b->listed && a->origin == b->origin && a->standing == b->standing &&
	       !memcmp(&a->covered, &b->covered, sizeof(a->covered)) &&
	       a->part.end - a->part.start != b->part.end - b->part.start;
}

static struct lb_error *write_empty(struct run *run, unsigned table)
{
	struct lb_parts parts = {&run->claims, .table = table};
	struct lb_table_layout layout;

	if (table == LB_FINDINGS_TABLE) {
		parts.columns = lb_findings_columns(&parts.column_count);
	} else {
		LB_TRY(lb_lay_out_table(table, &layout));
		parts.columns = layout.columns;
		parts.column_count = layout.count;
	}
	return lb_parts_write_empty(&parts, run->latest_wall);
}

/* Losses are never filtered out, and findings rest on every stream. */
static uint32_t choose_tables(const struct lb_filter *filter)
{
	bool explains = !filter->streams && !lb_filter_needs_spans(filter);

	return lb_filter_streams(filter, LB_ALL_STREAMS) | LB_GAP_BIT |
	       explains << LB_FINDINGS_TABLE;
}

static struct lb_error *prepare(struct run *run)
{
	const struct lb_members *files = lb_input_members(run->input);

	lb_vector_for_each(origin, &files->origins)
		LB_TRY(lb_claims_expect(&run->claims, host_of(run->input, origin)));
	lb_vector_for_each(member, &files->all)
		if (!lb_vector_push(&run->members, member))
			return lb_error_no_memory();
	lb_vector_sort(&run->members, compare_members);
	run->mark = lb_catalog_mark(lb_input_catalog(run->input));
	return lb_claims_open(&run->claims);
}

struct lb_error *lb_export_tables(struct lb_input *input, struct lb_tables_export *export)
{
	LB_CLEANUP(release_run)
	struct run run = {input, export, choose_tables(export->filter),
			  .claims = {export->directory, hash_selection(export)}};
	const struct lb_input_request *request = &lb_input_members(input)->request;

	LB_TRY(prepare(&run));
	for (size_t first = 0, end; first < run.members.count; first = end) {
		const struct lb_member **members = run.members.items;

		for (end = first + 1;
		     end < run.members.count && goes_on_in(members[end - 1], members[end]); end++)
			;
		LB_TRY(write_source(&run, members + first, end - first));
		if (request->progress && run.members.count > 1)
			request->progress(end, run.members.count);
	}
	for (unsigned table = 0; table < LB_TABLES; table++)
		if (run.tables & 1u << table && !run.claims.has_files[table])
			LB_TRY(write_empty(&run, table));
	return NULL;
}
