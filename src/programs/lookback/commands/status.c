#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/client.h"
#include "output/table.h"
#include "programs/lookback/recording.h"

struct arguments {
	const char *directory;
	enum lb_format format;
};

static uint64_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Every text in a reply is printable. */
static const char *text(const json_t *object, const char *key)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value ? value : "";
}

static void print_coverage(const json_t *status)
{
	const char *name;
	json_t *stream;

	printf("covers     the last %s, of at most %s\n",
	       lb_format_duration(number(status, "covered")).text,
	       lb_format_duration(number(status, "history")).text);
	json_object_foreach(json_object_get(status, "streams"), name,
			    stream) if (number(stream, "covered") < number(status, "covered"))
		printf("           but only %s of the %s stream, whose share is full\n",
		       lb_format_duration(number(stream, "covered")).text, name);
}

static struct lb_short_text local_time(uint64_t wall)
{
	time_t seconds = wall / LB_SECOND;
	struct lb_short_text when;
	struct tm local;

	strftime(when.text, sizeof(when.text), "%F %T", localtime_r(&seconds, &local));
	return when;
}

static struct lb_short_text duration(const json_t *object, const char *key)
{
	return lb_format_duration(number(object, key));
}

static void print_archive(const json_t *archive)
{
	if (json_is_null(archive))
		printf("archive    off\n");
	if (!json_is_object(archive))
		return;
	printf("archive    %s since %s, in %s of %s; ", duration(archive, "covered").text,
	       local_time(number(archive, "since")).text,
	       lb_format_size(number(archive, "size")).text,
	       lb_format_size(number(archive, "keep_size")).text);
	if (number(archive, "whole") < number(archive, "covered"))
		printf("thinned before the last %s\n", duration(archive, "whole").text);
	else
		printf("every event\n");
	if (!number(archive, "will_cover"))
		return;
	printf("           at this rate it will hold %s", duration(archive, "will_cover").text);
	if (number(archive, "will_keep_one_in") > 1)
		printf(": the last %s whole, and about 1/%s of the rest\n",
		       duration(archive, "will_be_whole").text,
		       lb_format_count(number(archive, "will_keep_one_in")).text);
	else
		printf(", with every event\n");
}

static void print_triggers(const json_t *status)
{
	const json_t *triggers = json_object_get(status, "triggers");

	printf("triggers   %s waiting for their snapshot, %s held back by the cooldown\n",
	       lb_format_count(number(status, "triggers_pending")).text,
	       lb_format_count(number(status, "triggers_suppressed")).text);
	for (size_t i = 0; i < json_array_size(triggers); i++) {
		const json_t *trigger = json_array_get(triggers, i);

		printf("  %s  %s\n    %s%s\n", local_time(number(trigger, "wall_time")).text,
		       text(trigger, "text"), text(trigger, "snapshot"), text(trigger, "error"));
	}
}

/* Of uploads or pushes. */
static void print_failure(const json_t *queue)
{
	if (!*text(queue, "error"))
		return;
	printf("           %s: %s", text(queue, "state"), text(queue, "error"));
	if (number(queue, "retry_in"))
		printf("; next try in %s", duration(queue, "retry_in").text);
	else if (json_is_integer(json_object_get(queue, "retry_in")))
		printf("; trying again now");
	putchar('\n');
}

static void print_tables(const json_t *tables)
{
	if (!json_is_object(tables))
		return;
	printf("tables     %s stretches waiting, %s converted, %s lost\n",
	       lb_format_count(number(tables, "waiting")).text,
	       lb_format_count(number(tables, "converted")).text,
	       lb_format_count(number(tables, "lost")).text);
	if (*text(tables, "error"))
		printf("           %s\n", text(tables, "error"));
}

static void print_uploads(const json_t *uploads)
{
	if (!json_is_object(uploads))
		return;
	printf("uploads    %s queued (%s), %s uploaded, %s lost; to %s\n",
	       lb_format_count(number(uploads, "queued")).text,
	       lb_format_size(number(uploads, "queued_bytes")).text,
	       lb_format_count(number(uploads, "uploaded")).text,
	       lb_format_count(number(uploads, "lost")).text, text(uploads, "url"));
	print_failure(uploads);
}

static void print_pushes(const json_t *pushes)
{
	if (!json_is_object(pushes))
		return;
	printf("pushes     %s events queued, %s pushed, %s dropped; to %s\n",
	       lb_format_count(number(pushes, "queued")).text,
	       lb_format_count(number(pushes, "pushed")).text,
	       lb_format_count(number(pushes, "dropped")).text, text(pushes, "url"));
	if (number(pushes, "rejected_profiles"))
		printf("           profiles that the receiver rejected: %s\n",
		       lb_format_count(number(pushes, "rejected_profiles")).text);
	print_failure(pushes);
}

static void print_warnings(const json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const json_t *warning = json_array_get(warnings, i);
		const char *owner = text(warning, "container");

		printf("note       %s%s%s", owner, *owner ? ": " : "", text(warning, "text"));
		if (number(warning, "last") && number(warning, "count") > 1)
			printf(" (%s times)", lb_format_count(number(warning, "count")).text);
		putchar('\n');
	}
}

static void print_for_people(const json_t *status)
{
	uint64_t uptime = number(status, "uptime");

	printf("state      %s: %s, for %s (pid %d)\n", text(status, "state"), text(status, "scope"),
	       lb_format_duration(uptime).text, (int)number(status, "pid"));
	printf("rate       %s samples a second, at %s Hz\n",
	       lb_format_count(number(status, "sample_rate")).text,
	       lb_format_count(number(status, "frequency")).text);
	if (number(status, "frequency") < number(status, "full_frequency"))
		printf("           lowered from %s Hz to stay within the budgets\n",
		       lb_format_count(number(status, "full_frequency")).text);
	print_coverage(status);
	print_archive(json_object_get(status, "archive"));
	if (number(status, "gaps"))
		printf("lost       %s gaps, with at least %s events\n",
		       lb_format_count(number(status, "gaps")).text,
		       lb_format_count(number(status, "lost_events")).text);
	else
		printf("lost       nothing\n");
	printf("costs      %.2f%% of one CPU, %s of memory, with %s of rings and %s of BPF maps\n",
	       100.0 * number(status, "cpu_time") / LB_MAX(uptime, 1),
	       lb_format_size(number(status, "memory")).text,
	       lb_format_size(number(status, "ring_memory")).text,
	       lb_format_size(number(status, "bpf_memory")).text);
	print_uploads(json_object_get(status, "uploads"));
	print_tables(json_object_get(json_object_get(status, "uploads"), "tables"));
	print_pushes(json_object_get(status, "pushes"));
	print_triggers(status);
	print_warnings(json_object_get(status, "warnings"));
}

/* One row, of the fields that are not lists. */
static struct lb_error *print_csv(json_t *status)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	const char *key;
	json_t *value;

	json_object_foreach(status, key, value) if (json_is_string(value) || json_is_integer(value))
		lb_sheet_column(&sheet, key, NULL, LB_SHOW_NUMBER);
	json_object_foreach(status, key, value)
	{
		if (json_is_string(value))
			lb_sheet_text(&sheet, json_string_value(value));
		else if (json_is_integer(value))
			lb_sheet_signed(&sheet, json_integer_value(value));
	}
	return lb_sheet_write(&sheet, LB_FORMAT_CSV, stdout);
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	json_auto_t *request = json_pack("{ss}", "command", "status");
	json_auto_t *status = NULL;

	LB_TRY(lb_control_ask(arguments->directory, request, &status, NULL));
	*exit_status = strcmp(text(status, "state"), "recording") != 0;
	if (arguments->format == LB_FORMAT_CSV)
		return print_csv(status);
	if (arguments->format == LB_FORMAT_TABLE) {
		print_for_people(status);
		return NULL;
	}
	json_dumpf(status, stdout, JSON_INDENT(2));
	putchar('\n');
	return NULL;
}

static const struct lb_option options[] = {
	LB_DIR_OPTION(struct arguments),
	{"format", 'f', "FORMAT", lb_option_format, offsetof(struct arguments, format),
	 "table (the default), json or csv"},
	{0},
};

const struct lb_command lb_status_command = {
	.name = "status",
	.summary = "show how a recorder is doing",
	.synopsis = "[--dir DIR] [--format FORMAT]",
	.description =
		"Shows a recorder's rate, the time that it really covers, what it lost, what it\n"
		"costs and its last triggers. Exits 0 only while it is sampling: not before it\n"
		"has started, and not during a pause.",
	.examples = "sudo lookback status\n"
		    "until lookback status --dir /var/tmp/web >/dev/null 2>&1; do sleep 0.1; done",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
