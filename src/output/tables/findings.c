/* The table of what explain finds in each recording. */
#include "base/clock.h"
#include "explain/explain.h"
#include "output/tables/source.h"

/* Evidence takes about a hundred bytes for each. */
#define MOST_EVENTS 400000

enum column {
	HOST,
	RECORDER,
	TIME,
	DURATION,
	RANK,
	KIND,
	CONTAINER,
	INSTANCE,
	IMAGE,
	POD,
	POD_NAMESPACE,
	FUNCTION,
	CHAIN,
	SUMMARY,
	DETAIL,
	COMMAND,
	COLUMN_COUNT
};

static const struct lb_parquet_column columns[COLUMN_COUNT] = {
	[HOST] = {"host", LB_PARQUET_TEXT},
	[RECORDER] = {"recorder", LB_PARQUET_TEXT},
	[TIME] = {"time", LB_PARQUET_TIME},
	[DURATION] = {"duration", LB_PARQUET_INTEGER},
	[RANK] = {"rank", LB_PARQUET_INTEGER},
	[KIND] = {"kind", LB_PARQUET_TEXT},
	[CONTAINER] = {"container", LB_PARQUET_TEXT},
	[INSTANCE] = {"instance", LB_PARQUET_INTEGER},
	[IMAGE] = {"image", LB_PARQUET_TEXT},
	[POD] = {"pod", LB_PARQUET_TEXT},
	[POD_NAMESPACE] = {"pod_namespace", LB_PARQUET_TEXT},
	[FUNCTION] = {"function", LB_PARQUET_TEXT},
	[CHAIN] = {"chain", LB_PARQUET_TEXTS},
	[SUMMARY] = {"summary", LB_PARQUET_TEXT},
	[DETAIL] = {"detail", LB_PARQUET_TEXT},
	[COMMAND] = {"command", LB_PARQUET_TEXT},
};

const struct lb_parquet_column *lb_findings_columns(size_t *count)
{
	*count = COLUMN_COUNT;
	return columns;
}

struct table {
	struct lb_table_source *source;
	struct lb_parts parts;
	struct lb_parquet_group group;
};

struct row {
	const struct lb_finding *finding;
	uint64_t rank, wall;
	uint32_t part;
};

static void put_chain(struct table *table, const struct lb_chain *chain)
{
	const struct lb_catalog *catalog = lb_input_catalog(table->source->input);
	uint64_t indexes[LB_LONGEST_CHAIN];

	for (size_t i = 0; i < chain->count; i++) {
		lb_id name = lb_get_container(catalog, chain->containers[i])->name;

		indexes[i] = lb_parquet_index(&table->group, name,
					      name ? lb_get_string(catalog, name) : LB_HOST_LABEL);
	}
	lb_parquet_put_list(&table->group, indexes, chain->count);
}

static void put_value(struct table *table, const struct row *row, enum column column)
{
	const struct lb_table_source *source = table->source;
	const struct lb_catalog *catalog = lb_input_catalog(source->input);
	const struct lb_finding *finding = row->finding;
	const struct lb_container *container = lb_get_container(catalog, finding->container);
	const uint64_t numbers[COLUMN_COUNT] = {
		[TIME] = row->wall / LB_MICROSECOND,
		[DURATION] = lb_range_length(finding->range),
		[RANK] = row->rank,
		[INSTANCE] = container->instance,
	};
	const char *const texts[COLUMN_COUNT] = {
		[HOST] = source->labels.host,
		[RECORDER] = source->labels.recorder,
		[KIND] = lb_finding_kind_name(finding->kind),
		[CONTAINER] = lb_get_string(catalog, container->name),
		[IMAGE] = lb_get_string(catalog, container->image),
		[POD] = lb_get_string(catalog, container->pod),
		[POD_NAMESPACE] = lb_get_string(catalog, container->pod_namespace),
		[FUNCTION] = lb_get_string(catalog, finding->function),
		[SUMMARY] = finding->summary,
		[DETAIL] = finding->detail,
		[COMMAND] = finding->command,
	};
	const char *text = texts[column];

	if (column == CHAIN)
		put_chain(table, &finding->chain);
	else if (columns[column].type == LB_PARQUET_TEXT)
		lb_parquet_put_text(&table->group, text && *text ? text : NULL);
	else if (column == INSTANCE && !finding->container)
		lb_parquet_put_null(&table->group, true, 1);
	else
		lb_parquet_put(&table->group, numbers[column], 1);
}

static struct lb_error *put_rows(struct table *table, const struct row *rows, size_t count,
				 uint32_t part)
{
	bool has_any = false;

	for (size_t i = 0; i < count; i++)
		has_any |= rows[i].part == part;
	for (enum column column = 0; has_any && column < COLUMN_COUNT; column++) {
		LB_TRY(lb_parquet_begin(&table->group, &columns[column]));
		for (size_t i = 0; i < count; i++)
			if (rows[i].part == part)
				put_value(table, &rows[i], column);
		LB_TRY(lb_parquet_end(&table->group));
	}
	return has_any ? lb_parquet_write(table->parts.files[part], &table->group) : NULL;
}

/* Two files seldom agree on when an incident began, so any claim on its time stands for it. */
static bool is_claimed(const struct lb_table_source *source, struct lb_range range)
{
	lb_vector_for_each(claim, &source->near)
		if (claim->table == LB_FINDINGS_TABLE && !claim->is_neighbour &&
		    lb_ranges_overlap(claim->time, range))
			return true;
	return false;
}

static struct lb_error *explain(void *context, struct lb_input *input)
{
	LB_CLEANUP(lb_explanation_release) struct lb_explanation explanation = {0};
	struct table *table = context;
	struct lb_range covered = lb_source_time(table->source);
	struct row rows[LB_MOST_FINDINGS];
	size_t count = 0;

	LB_TRY(lb_explain_within(input, MOST_EVENTS, &explanation));
	for (size_t i = 0; i < LB_MIN(explanation.findings.count, LB_COUNT(rows)); i++) {
		const struct lb_finding *finding = &explanation.findings.items[i];
		struct lb_range range = lb_selected_part(covered, finding->range);

		if (is_claimed(table->source, range))
			continue;
		LB_TRY(lb_parts_enter(&table->parts, range.since));

		uint32_t part = table->parts.recent;

		rows[count++] = (struct row){finding, i + 1,
					     range.since + table->parts.all[part]->to_wall, part};
	}
	LB_TRY(lb_catalog_check(lb_input_catalog(input)));
	for (uint32_t part = 0; part < table->parts.count; part++)
		LB_TRY(put_rows(table, rows, count, part));
	table->source->export->rows += count;
	return NULL;
}

static void release(struct table *table)
{
	lb_parts_release(&table->parts);
	lb_parquet_group_release(&table->group);
}

struct lb_error *lb_write_findings_table(struct lb_table_source *source)
{
	LB_CLEANUP(release)
	struct table table = {
		source,
		{source->claims, &source->claimant, LB_FINDINGS_TABLE, columns, COLUMN_COUNT}};

	for (size_t i = 0; i < source->member_count; i++)
		LB_TRY(lb_input_visit(source->input, source->members[i], explain, &table));
	return lb_parts_commit(&table.parts, lb_source_time(source));
}
