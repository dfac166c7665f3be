/* The wait stream's view: where the application waited and why, with the usual waits set apart. */
#include "analyze/waits/summary.h"
#include "base/text.h"
#include "model/language.h"
#include "output/report/report.h"
#include "output/terminal.h"

/* The usual waits are context, so people see only the largest few unless they ask for all. */
#define USUAL_ROWS 10
/* Below this share of a row's time, its main cause is only "partly" the cause. */
#define SOLE_CAUSE_PERCENT 80

struct waits {
	struct lb_grouping grouping;
	struct lb_wait_summary summary;
	struct lb_input *input;
};

static void release(struct waits *waits)
{
	lb_wait_summary_release(&waits->summary);
	lb_grouping_release(&waits->grouping);
}

static void put_other(struct lb_buffer *out, const struct lb_catalog *catalog,
		      const struct lb_wait_row *row)
{
	const struct lb_task *other = lb_get_task(catalog, row->other);
	lb_id name = other->process_name ?: other->comm;

	lb_buffer_printf(out, "%s", name ? lb_get_string(catalog, name) : "a process");
	if (other->pid > 0) /* it loses its id at the very end of its exit */
		lb_buffer_printf(out, " (%d)", other->pid);
	if (other->container)
		lb_buffer_printf(
			out, " in %s",
			lb_get_string(catalog, lb_get_container(catalog, other->container)->name));
	else if (lb_get_task(catalog, row->longest_task)->container)
		lb_buffer_printf(out, " on the host");
}

static void put_activity(struct lb_buffer *out, const struct lb_catalog *catalog,
			 const struct lb_wait_row *row)
{
	const struct lb_task *holder = lb_get_task(catalog, row->longest_holder);

	lb_buffer_printf(out, "%s", lb_activity_phrase(row->place.activity));
	if (row->longest_holder)
		lb_buffer_printf(out, ", %sheld by %s (%d)", row->count > 1 ? "the longest " : "",
				 lb_get_string(catalog, holder->comm), holder->tid);
	if (out->size && row->cause != LB_CAUSE_UNKNOWN)
		lb_buffer_printf(out, "; ");
}

/* LONGEST has only what lies in the heading's time. */
static void put_rest(struct lb_buffer *why, const struct lb_wait_row *row)
{
	struct lb_short_text whole = lb_format_duration(lb_range_length(row->longest_range));
	bool is_cut = strcmp(whole.text, lb_format_duration(row->longest).text) != 0;

	if (!is_cut && !row->longest_is_earlier)
		return;
	lb_buffer_printf(why, "%s%s%s this period", why->size ? "; " : "",
			 row->count > 1 ? "the longest " : "",
			 row->longest_is_earlier ? "began before" : "outlasted");
	if (is_cut)
		lb_buffer_printf(why, " (%s in all)", whole.text);
}

static void add_why(struct lb_sheet *sheet, const struct lb_catalog *catalog,
		    const struct lb_wait_row *row)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer why = {0};
	const char *verb = row->runnable ? "CPU taken by" : "woken by";

	put_activity(&why, catalog, row);
	if (row->cause != LB_CAUSE_UNKNOWN && row->caused < row->total / 100 * SOLE_CAUSE_PERCENT)
		lb_buffer_printf(&why, "partly ");
	if (row->cause == LB_CAUSE_TASK) {
		lb_buffer_printf(&why, "%s ", verb);
		put_other(&why, catalog, row);
		if (row->other_function && !row->place.usual)
			lb_buffer_printf(&why, ", from %s",
					 lb_get_string(catalog, row->other_function));
	} else if (row->cause == LB_CAUSE_OUTSIDE) {
		lb_buffer_printf(&why, "%s a task outside", verb);
	} else if (row->cause == LB_CAUSE_INTERRUPT) {
		lb_buffer_printf(&why, row->target.kind == LB_TARGET_SOCKET
					       ? "woken by a packet or a timeout"
					       : "woken by a timer or device");
	} else if (row->cause == LB_CAUSE_QUOTA) {
		lb_buffer_printf(&why, "held by its own CPU quota");
	}
	if (row->ongoing)
		lb_buffer_printf(&why, "%s%s ongoing", why.size ? "; " : "",
				 lb_format_count(row->ongoing).text);
	put_rest(&why, row);
	lb_sheet_text(sheet, why.size ? lb_buffer_text(&why) : NULL);
}

/* A path or an address speaks for itself. */
static void add_target(struct lb_sheet *sheet, const struct lb_catalog *catalog,
		       const struct lb_wait_target *target)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	const char *name = lb_get_string(catalog, target->target);
	const char *word = target->kind ? lb_choice_name(LB_COL_TARGET_KIND, target->kind) : NULL;

	if (target->connection == LB_CONNECTION_ACCEPTED)
		word = "client";
	else if (target->connection == LB_CONNECTION_LISTENING)
		word = "listener";
	else if (*name && target->kind != LB_TARGET_CHILD && !lb_starts_with(name, "0x"))
		word = NULL;
	lb_buffer_printf(&text, "%s%s%s", word ?: "", word && *name ? " " : "", name);
	lb_sheet_text(sheet, text.size ? lb_buffer_text(&text) : NULL);
}

/* People see a column only if some row of the section has something in it. */
static struct lb_wait_target any_target(const struct waits *waits, bool usual)
{
	struct lb_wait_target any = {0};

	lb_vector_for_each(row, &waits->summary.rows) {
		any.kind |= row->place.usual == usual && row->target.kind;
		any.peer |= row->place.usual == usual && row->target.peer;
	}
	return any;
}

/* NULL where --by has already made a column of that name. */
static const char *unless_key(const struct lb_grouping *grouping, const char *name)
{
	for (size_t key = 0; key < grouping->key_count; key++)
		if (strcmp(grouping->keys[key].name, name) == 0)
			return NULL;
	return name;
}

static void add_columns(struct lb_sheet *sheet, const struct waits *waits, bool usual)
{
	const struct lb_grouping *grouping = &waits->grouping;
	struct lb_wait_target any = any_target(waits, usual);

	lb_sheet_column(sheet, NULL, "longest", LB_SHOW_DURATION);
	lb_sheet_column(sheet, "longest", NULL, LB_SHOW_DURATION);
	lb_sheet_column(sheet, "longest_time", NULL, LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, usual ? NULL : "began", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "typical", usual ? "typical" : NULL, LB_SHOW_DURATION);
	lb_sheet_column(sheet, "count", "count", LB_SHOW_COUNT);
	lb_sheet_column(sheet, "total", "total", LB_SHOW_DURATION);
	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_columns(sheet, grouping, key);
	lb_sheet_column(sheet, "call", lb_grouping_has(grouping, LB_KEY_FUNCTION) ? "in" : NULL,
			LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, any.kind ? unless_key(grouping, "target") : NULL,
			LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, any.peer ? unless_key(grouping, "peer") : NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, NULL, "why", LB_SHOW_TEXT);
	lb_sheet_column(sheet, "usual", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "ongoing"), NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, unless_key(grouping, "cause"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "caused", NULL, LB_SHOW_DURATION);
	lb_sheet_column(sheet, "other_process", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "other_container", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "activity"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "other_function", NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "target_kind"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "target"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "peer"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, unless_key(grouping, "connection"), NULL, LB_SHOW_TEXT);
	lb_sheet_column(sheet, "longest_within", NULL, LB_SHOW_DURATION);
}

static void add_row(struct lb_sheet *sheet, struct waits *waits, const struct lb_wait_row *row)
{
	struct lb_grouping *grouping = &waits->grouping;
	const struct lb_catalog *catalog = grouping->catalog;
	const struct lb_task *other = lb_get_task(catalog, row->other);

	lb_sheet_unsigned(sheet, row->longest);
	lb_sheet_unsigned(sheet, lb_range_length(row->longest_whole));
	lb_sheet_unsigned(sheet, row->longest_whole.since);
	lb_sheet_moment(sheet, waits->input, row->longest_range.since);
	lb_sheet_optional(sheet, row->typical, row->typical);
	lb_sheet_unsigned(sheet, row->count);
	lb_sheet_unsigned(sheet, row->total);
	for (size_t key = 0; key < grouping->key_count; key++)
		lb_sheet_key_cells(sheet, grouping, key,
				   grouping->keys[key].kind == LB_KEY_FUNCTION
					   ? row->place.function
					   : lb_group_value(grouping, row->place.group, key));
	lb_sheet_string(sheet, catalog, row->place.call);
	add_target(sheet, catalog, &row->target);
	lb_sheet_text(sheet, row->target.peer
				     ? lb_container_list_name(lb_input_containers(waits->input),
							      row->target.peer)
				     : NULL);
	add_why(sheet, catalog, row);
	lb_sheet_bool(sheet, row->place.usual);
	lb_sheet_unsigned(sheet, row->ongoing);
	lb_sheet_text(sheet, lb_choice_name(LB_COL_CAUSE, row->cause));
	lb_sheet_unsigned(sheet, row->caused);
	lb_sheet_string(sheet, catalog, other->process_name);
	lb_sheet_string(sheet, catalog, lb_get_container(catalog, other->container)->name);
	lb_sheet_text(sheet, lb_choice_name(LB_COL_ACTIVITY, row->place.activity));
	lb_sheet_string(sheet, catalog, row->other_function);
	lb_sheet_text(sheet, lb_choice_name(LB_COL_TARGET_KIND, row->target.kind));
	lb_sheet_string(sheet, catalog, row->target.target);
	lb_sheet_string(sheet, catalog, lb_get_container(catalog, row->target.peer)->name);
	lb_sheet_text(sheet, lb_choice_name(LB_COL_CONNECTION, row->target.connection));
	lb_sheet_unsigned(sheet, row->longest);
}

static struct lb_error *write_for_programs(const struct lb_report *report, struct waits *waits)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	add_columns(&sheet, waits, false);
	lb_vector_for_each(row, &waits->summary.rows)
		add_row(&sheet, waits, row);
	return lb_report_sheet(report, &sheet);
}

static struct lb_error *write_section(const struct lb_report *report, struct waits *waits,
				      bool usual)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	const struct lb_palette *palette = lb_palette_for(report->file);
	struct lb_report section = *report;

	add_columns(&sheet, waits, usual);
	lb_vector_for_each(row, &waits->summary.rows)
		if (row->place.usual == usual)
			add_row(&sheet, waits, row);
	if (!usual && !lb_sheet_row_count(&sheet))
		fputs("No wait stands out.\n", report->file);
	if (usual && lb_sheet_row_count(&sheet)) {
		fprintf(report->file, "\n%sUsual for their stack%s\n\n", palette->bold,
			palette->reset);
		section.limit = LB_MIN(report->limit, USUAL_ROWS);
	}
	return lb_report_sheet(&section, &sheet);
}

static struct lb_error *write_for_people(const struct lb_report *report, struct waits *waits)
{
	uint64_t all = 0, usual = 0;

	lb_vector_for_each(row, &waits->summary.rows) {
		all += row->count;
		usual += row->place.usual ? row->count : 0;
	}
	lb_report_heading(report, "%s wait%s, %s of them unusual", lb_format_count(all).text,
			  all == 1 ? "" : "s", lb_format_count(all - usual).text);
	if (!all)
		return NULL;
	LB_TRY(write_section(report, waits, false));
	return write_section(report, waits, true);
}

static struct lb_error *add_input(void *summary, struct lb_input *input)
{
	return lb_wait_summary_load(summary, input);
}

struct lb_error *lb_report_waits(struct lb_report *report)
{
	LB_CLEANUP(release)
	struct waits waits = {.summary = {&waits.grouping, .by_target = !report->by},
			      .input = report->input};

	LB_TRY(lb_grouping_add_keys(&waits.grouping, LB_STREAM_WAIT,
				    report->by ?: "state,host?,container?,process?,function"));
	/* These are about every frame, and this view knows one for each wait. */
	if (lb_grouping_has(&waits.grouping, LB_KEY_BINARY) ||
	    lb_grouping_has(&waits.grouping, LB_KEY_LINE))
		return lb_report_profile(report);
	LB_TRY(lb_input_walk(report->input, (struct lb_visitor){add_input, &waits.summary}));
	lb_wait_summary_finish(&waits.summary);
	report->matched = waits.summary.rows.count;
	return report->format == LB_REPORT_TABLE ? write_for_people(report, &waits)
						 : write_for_programs(report, &waits);
}
