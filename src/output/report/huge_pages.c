/* The huge-page view: each large mapping's page sizes, and why the small pages are small. */
#include <inttypes.h>

#include "analyze/page_sizes/reason.h"
#include "base/text.h"
#include "output/report/report.h"
#include "output/terminal.h"

#define LINE_WIDTH 100

struct row {
	struct lb_page_usage usage; /* first, so that rows sort as usages do */
	const struct lb_page_reason *reason;
	const struct lb_origin *origin;
};

typedef LB_VECTOR(struct row) row_list;

struct survey {
	struct lb_notes *notes;
	row_list rows;
	size_t files;
	struct lb_map shown_from; /* a mapping -> the number of the file that has its row */
};

static void release(struct survey *survey)
{
	lb_vector_release(&survey->rows);
	lb_map_release(&survey->shown_from);
}

/* A row is a state and not a sum, so of a recorder's files only the latest to show it counts. */
static bool add_usage(struct survey *survey, struct lb_input *input,
		      const struct lb_page_usage *usage)
{
	struct row row = {*usage, lb_page_reason(usage, lb_input_meta(input)),
			  lb_input_origin(input)};
	const uint64_t identity[] = {(uintptr_t)row.origin,
				     lb_get_task(lb_input_catalog(input), usage->task)->pid,
				     usage->mapping, usage->region.start};
	uint64_t key = lb_hash_bytes(identity, sizeof(identity));
	size_t file = lb_map_get(&survey->shown_from, key);

	return (file && file != survey->files) ||
	       (lb_map_put(&survey->shown_from, key, survey->files) &&
		lb_vector_push(&survey->rows, row));
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct survey *survey = context;
	LB_CLEANUP(lb_vector_release) lb_page_usages usages = {0};
	const char *unread = lb_meta_get(lb_input_meta(input), LB_PROPERTY_UNREAD);

	if (unread && strcmp(unread, "0") != 0)
		lb_note(survey->notes,
			"%s: the memory of %s process(es) was left out of the latest reading, so "
			"their figures are older, or missing",
			lb_input_name(input), unread);
	survey->files++;
	LB_TRY(lb_page_usages_load(input, &usages));
	lb_vector_for_each(usage, &usages)
		if (!add_usage(survey, input, usage))
			return lb_error_no_memory();
	return NULL;
}

static void add_columns(struct lb_sheet *sheet, const char *host, bool has_containers)
{
	lb_sheet_column(sheet, "small_bytes", "small", LB_SHOW_SIZE);
	lb_sheet_column(sheet, "huge_bytes", "huge", LB_SHOW_SIZE);
	lb_sheet_column(sheet, "huge_page_size", "page", LB_SHOW_SIZE);
	lb_sheet_column(sheet, "size", "mapped", LB_SHOW_SIZE);
	lb_sheet_column(sheet, host, host, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, has_containers ? "container" : NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "container", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "process", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "process", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "pid", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "processes", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, "mapping", "mapping", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "address", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "backing", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "from", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "basis", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "estimate", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "reason", "likely reason", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "cause", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "remedy", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "first_touched_by", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "small pages first touched by", LB_SHOW_TEXT);
}

static void add_owner(struct lb_sheet *sheet, const struct row *row)
{
	const struct lb_catalog *catalog = row->origin->containers.catalog;
	const struct lb_task *task = lb_get_task(catalog, row->usage.task);
	const char *process = lb_get_string(catalog, task->process_name ?: task->comm);
	const char *container =
		lb_get_string(catalog, lb_get_container(catalog, task->container)->name);
	char label[128];

	if (row->usage.processes > 1)
		snprintf(label, sizeof(label), "%.64s (%d and %zu more)", process, task->pid,
			 row->usage.processes - 1);
	else
		snprintf(label, sizeof(label), "%.64s (%d)", process, task->pid);
	lb_sheet_string(sheet, catalog, row->origin->host);
	lb_sheet_text(sheet, task->container ? lb_container_list_name(&row->origin->containers,
								      task->container)
					     : NULL);
	lb_sheet_text(sheet, task->container ? container : NULL);
	lb_sheet_text(sheet, label);
	lb_sheet_text(sheet, *process ? process : NULL);
	lb_sheet_signed(sheet, task->pid);
	lb_sheet_unsigned(sheet, row->usage.processes);
}

static void add_basis(struct lb_sheet *sheet, const struct lb_page_usage *usage)
{
	char basis[32] = "~faults";

	if (usage->region.basis != LB_BASIS_MMAP)
		snprintf(basis, sizeof(basis), "~%s%s",
			 lb_choice_name(LB_COL_BASIS, usage->region.basis),
			 usage->samples ? "+faults" : "");
	lb_sheet_text(sheet, basis + !usage->is_estimate);
	lb_sheet_text(sheet, basis + 1);
	lb_sheet_bool(sheet, usage->is_estimate);
}

static void add_touchers(struct lb_sheet *sheet, const struct lb_catalog *catalog,
			 const struct lb_toucher *touchers)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};

	for (size_t i = 0; i < LB_MAX_TOUCHERS && touchers[i].function; i++)
		lb_buffer_printf(&list, "%s%s (%s)", i ? ", " : "",
				 lb_get_string(catalog, touchers[i].function),
				 lb_format_size(touchers[i].bytes).text);
	lb_sheet_text(sheet, list.size ? lb_get_string(catalog, touchers[0].function) : NULL);
	lb_sheet_text(sheet, list.size ? lb_buffer_text(&list) : NULL);
}

static void add_row(struct lb_sheet *sheet, const struct row *row)
{
	const struct lb_catalog *catalog = row->origin->containers.catalog;
	const struct lb_page_usage *usage = &row->usage;
	struct lb_page_reason reason = row->reason ? *row->reason : (struct lb_page_reason){0};
	char address[24];

	snprintf(address, sizeof(address), "0x%" PRIx64, usage->region.start);
	lb_sheet_unsigned(sheet, usage->small_bytes);
	lb_sheet_unsigned(sheet, usage->huge_bytes);
	lb_sheet_optional(sheet, usage->huge_bytes && usage->region.huge_page_size,
			  usage->region.huge_page_size);
	lb_sheet_optional(sheet, usage->region.size, usage->region.size);
	add_owner(sheet, row);
	lb_sheet_string(sheet, catalog, usage->mapping);
	lb_sheet_text(sheet, usage->region.size ? address : NULL);
	lb_sheet_text(sheet, lb_choice_name(LB_COL_BACKING, usage->region.backing));
	add_basis(sheet, usage);
	lb_sheet_text(sheet, reason.name);
	lb_sheet_text(sheet, reason.cause);
	lb_sheet_text(sheet, reason.remedy);
	add_touchers(sheet, catalog, usage->touchers);
}

static void write_paragraph(FILE *file, const char *indent, const char *text)
{
	for (int column = 0; *text;) {
		int length = strcspn(text, " ");

		if (column && column + 1 + length > LINE_WIDTH) {
			fputc('\n', file);
			column = 0;
		}
		column += fprintf(file, "%s%.*s", column ? " " : indent, length, text);
		text += length + (text[length] == ' ');
	}
	fputc('\n', file);
}

static void write_reasons(const struct lb_report *report, const row_list *rows)
{
	const struct lb_palette *palette = lb_palette_for(report->file);
	size_t shown = report->limit ? LB_MIN(report->limit, rows->count) : rows->count;
	LB_CLEANUP(lb_map_release) struct lb_map given = {0};

	for (size_t i = 0; i < shown; i++) {
		const struct lb_page_reason *reason = rows->items[i].reason;

		if (!reason || lb_map_get(&given, (uintptr_t)reason))
			continue;
		lb_map_put(&given, (uintptr_t)reason, true); /* or else it is only given again */
		fprintf(report->file, "\n%s%s%s\n", palette->bold, reason->name, palette->reset);
		write_paragraph(report->file, "  ", reason->cause);
		write_paragraph(report->file, "  ", reason->remedy);
	}
}

static struct lb_short_text size_property(const struct lb_meta *meta, const char *key)
{
	return lb_format_size(strtoull(lb_meta_get(meta, key) ?: "", NULL, 10));
}

static void write_footnotes(const struct lb_report *report)
{
	const struct lb_meta *meta = lb_input_meta(report->input);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	if (lb_meta_get(meta, LB_PROPERTY_THP)) {
		lb_buffer_printf(&text, "The THP mode was ");
		lb_put_printable(&text, lb_meta_get(meta, LB_PROPERTY_THP));
		lb_buffer_printf(&text, ", and for shared memory ");
		lb_put_printable(&text, lb_meta_get(meta, LB_PROPERTY_THP_SHARED) ?: "unknown");
		lb_buffer_printf(&text, ". ");
	}
	if (lb_meta_get(meta, LB_PROPERTY_POOL_TOTAL))
		lb_buffer_printf(&text, "The hugetlb pool had %s available of %s. ",
				 size_property(meta, LB_PROPERTY_POOL_FREE).text,
				 size_property(meta, LB_PROPERTY_POOL_TOTAL).text);
	lb_buffer_printf(&text,
			 "Faults are first touches, not accesses: they say who brought a page "
			 "in, not how much it is used. A ~ marks figures scaled up from a sample.");
	fputc('\n', report->file);
	write_paragraph(report->file, "", lb_buffer_text(&text));
}

struct lb_error *lb_report_huge_pages(struct lb_report *report)
{
	LB_CLEANUP(release) struct survey survey = {lb_input_notes(report->input)};
	row_list *rows = &survey.rows;
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	uint64_t small = 0, huge = 0;
	bool has_containers = false;

	LB_TRY(lb_input_walk(report->input,
			     (struct lb_visitor){add_input, &survey, .takes_repeats = true}));
	lb_vector_sort(rows, lb_page_usage_compare);
	lb_vector_for_each(row, rows) {
		small += row->usage.small_bytes;
		huge += row->usage.huge_bytes;
		has_containers |=
			lb_get_task(lb_input_catalog(report->input), row->usage.task)->container;
	}
	add_columns(&sheet, lb_input_members(report->input)->host_count > 1 ? "host" : NULL,
		    has_containers);
	lb_vector_for_each(row, rows)
		add_row(&sheet, row);
	report->matched = rows->count;
	if (rows->count)
		lb_report_heading(report, "Large mappings: %s on small pages and %s on huge pages",
				  lb_format_size(small).text, lb_format_size(huge).text);
	else
		lb_report_heading(report, "No large mapping was seen in use");
	LB_TRY(lb_report_sheet(report, &sheet));
	if (report->format == LB_REPORT_TABLE && rows->count) {
		write_reasons(report, rows);
		write_footnotes(report);
	}
	return NULL;
}
