/* The lifecycle stream's view: containers' starts, ends and replacements, in order of time. */
#include "output/report/report.h"

struct party {
	lb_id container;
	const char *label;
};

struct row {
	uint64_t moment; /* on the input's clock */
	uint64_t time, kind, lifetime;
	size_t position;
	lb_id host;
	struct party own, replaced;
};

struct changes {
	struct lb_sink sink;
	struct lb_input *input;
	LB_VECTOR(struct row) rows;
};

static void release(struct changes *changes)
{
	lb_vector_release(&changes->rows);
}

static struct party party_of(struct lb_input *input, lb_id task)
{
	const struct lb_catalog *catalog = lb_input_catalog(input);
	lb_id container = lb_get_task(catalog, task)->container;
	const struct lb_container_list *list = &lb_input_origin(input)->containers;

	return (struct party){container,
			      container ? lb_container_list_name(list, container) : NULL};
}

static struct lb_error *keep(struct lb_sink *sink, const struct lb_event *event)
{
	struct changes *changes = LB_CONTAINER_OF(sink, struct changes, sink);
	const uint64_t *at = event->at;
	struct row row = {
		.moment = at[LB_COL_TIME],
		.time = lb_input_time_on_host(changes->input, at[LB_COL_TIME]),
		.kind = at[LB_COL_LIFECYCLE_KIND],
		.lifetime = at[LB_COL_LIFETIME],
		.position = changes->rows.count,
		.host = lb_input_origin(changes->input)->host,
		.own = party_of(changes->input, at[LB_COL_TASK]),
		.replaced = party_of(changes->input, at[LB_COL_OTHER_TASK]),
	};

	return lb_vector_push(&changes->rows, row) ? NULL : lb_error_no_memory();
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	return lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_LIFECYCLE),
			     &((struct changes *)context)->sink);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return LB_COMPARE(a->moment, b->moment) ?: LB_COMPARE(a->kind, b->kind)
						    ?: LB_COMPARE(a->position, b->position);
}

static void add_columns(struct lb_sheet *sheet, const char *host)
{
	lb_sheet_column(sheet, NULL, "time", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "time", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, host, host, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "kind", "kind", LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "container", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "container", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "image", "image", LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "replaced", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "replaced", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "replaced_image", "its image", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "duration", "lived", LB_SHOW_DURATION);
}

static void add_party(struct lb_sheet *sheet, const struct lb_catalog *catalog, struct party party)
{
	lb_sheet_text(sheet, party.label);
	lb_sheet_string(sheet, catalog, lb_get_container(catalog, party.container)->name);
	lb_sheet_string(sheet, catalog, lb_get_container(catalog, party.container)->image);
}

struct lb_error *lb_report_lifecycle(struct lb_report *report)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	LB_CLEANUP(release) struct changes changes = {{keep}, report->input};
	const struct lb_catalog *catalog = lb_input_catalog(report->input);

	LB_TRY(lb_input_walk(report->input,
			     (struct lb_visitor){add_input, &changes, .forgets_tasks = true}));
	add_columns(&sheet, lb_input_members(report->input)->host_count > 1 ? "host" : NULL);
	lb_vector_sort(&changes.rows, compare_rows);
	lb_vector_for_each(row, &changes.rows) {
		lb_sheet_moment(&sheet, report->input, row->moment);
		lb_sheet_unsigned(&sheet, row->time);
		lb_sheet_string(&sheet, catalog, row->host);
		lb_sheet_text(&sheet, lb_choice_name(LB_COL_LIFECYCLE_KIND, row->kind));
		add_party(&sheet, catalog, row->own);
		add_party(&sheet, catalog, row->replaced);
		lb_sheet_optional(&sheet, row->lifetime != LB_ABSENT, row->lifetime);
	}
	report->matched = changes.rows.count;
	lb_report_heading(report, "%s change%s among containers",
			  lb_format_count(changes.rows.count).text,
			  changes.rows.count == 1 ? "" : "s");
	return lb_report_sheet(report, &sheet);
}
