#include <stdio.h>

#include "base/units.h"
#include "doctor/doctor.h"
#include "host/namespaces.h"
#include "host/proc.h"
#include "output/table.h"
#include "output/terminal.h"
#include "programs/lookback/command.h"

struct arguments {
	enum lb_format format;
	pid_t pid;
};

static struct lb_error *print_table(const lb_check_results *results, enum lb_format format)
{
	static const char *const verdicts[] = {
		[LB_WORKS] = "ok", [LB_LIMITED] = "limited", [LB_OFF] = "off"};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	lb_sheet_column(&sheet, "feature", "FEATURE", LB_SHOW_TEXT);
	lb_sheet_column(&sheet, "status", "STATUS", LB_SHOW_TEXT);
	lb_sheet_column(&sheet, "detail", "DETAIL", LB_SHOW_TEXT);
	lb_sheet_column(&sheet, "fix", NULL, LB_SHOW_TEXT);
	lb_vector_for_each(result, results) {
		lb_sheet_text(&sheet, result->feature);
		lb_sheet_text(&sheet, verdicts[result->verdict]);
		lb_sheet_text(&sheet, result->detail);
		lb_sheet_text(&sheet, *result->fix ? result->fix : NULL);
	}
	return lb_sheet_write(&sheet, format, stdout);
}

static bool is_first_with_its_fix(const lb_check_results *results,
				  const struct lb_check_result *this)
{
	for (const struct lb_check_result *other = results->items; other < this; other++)
		if (strcmp(other->fix, this->fix) == 0)
			return false;
	return true;
}

/* Each fix once, under all the features that it mends. */
static void print_fixes(const lb_check_results *results)
{
	const struct lb_palette *palette = lb_palette_for(stdout);

	lb_vector_for_each(first, results) {
		if (!*first->fix || !is_first_with_its_fix(results, first))
			continue;
		printf("\n%sFor", palette->bold);
		lb_vector_for_each(other, results)
			if (strcmp(other->fix, first->fix) == 0)
				printf("%s %s", other == first ? "" : ",", other->feature);
		printf(":%s\n  %s\n", palette->reset, first->fix);
	}
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	const struct arguments *arguments = parsed;
	LB_CLEANUP(lb_vector_release) lb_check_results results = {0};

	/* As record does. A failure shows in the check of cgroups. */
	lb_error_free(lb_join_host_cgroup_namespace());
	LB_TRY(lb_run_checks(arguments->pid, &results));
	LB_TRY(print_table(&results, arguments->format));
	if (arguments->format == LB_FORMAT_TABLE)
		print_fixes(&results);
	*exit_status = results.count && results.items[0].verdict == LB_OFF;
	return NULL;
}

static struct lb_error *parse_pid(const char *text, void *field)
{
	uint64_t pid;

	LB_TRY(lb_parse_count(text, 1, INT32_MAX, &pid));
	*(pid_t *)field = pid;
	return lb_proc_state(pid) ? NULL : lb_error_usage("there is no process %s", text);
}

static const struct lb_option options[] = {
	{"format", 'f', "FORMAT", lb_option_format, offsetof(struct arguments, format),
	 "table, json or csv"},
	{"pid", 0, "PID", parse_pid, offsetof(struct arguments, pid),
	 "look for runtimes only in this process and its descendants"},
	{0},
};

const struct lb_command lb_doctor_command = {
	.name = "doctor",
	.summary = "show what works here, what doesn't, and the fix",
	.synopsis = "[OPTION...]",
	.description =
		"Tries each feature as the present user, and changes nothing. A feature that is\n"
		"off leaves the rest working. Exits with 1 only if nothing can be sampled.",
	.examples = "lookback doctor\n"
		    "sudo lookback doctor --format json",
	.groups = {{"Options", options}},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
