/* Prints the streams, their fields and the other lists of names as JSON, for reference.py. */
#include <jansson.h>
#include <stdio.h>

#include "base/notes.h"
#include "explain/finding.h"
#include "model/fields.h"
#include "recorder/triggers/rule.h"

static json_t *describe_column(const struct lb_column_schema *column)
{
	const char *target =
		column->type == LB_TYPE_REFERENCE ? lb_table_schemas[column->target].name : "";
	json_t *choices = json_array();

	for (const char *const *choice = column->choices; choice && *choice; choice++)
		json_array_append_new(choices, json_string(*choice));
	return json_pack("{ss ss sb ss so}", "name", column->name, "summary", column->summary,
			 "optional", column->type == LB_TYPE_OPTIONAL, "target", target, "choices",
			 choices);
}

static json_t *describe_stream(const struct lb_stream_schema *stream)
{
	json_t *columns = json_array();

	for (size_t i = 0; i < stream->column_count; i++)
		json_array_append_new(columns,
				      describe_column(&lb_column_schemas[stream->columns[i]]));
	return json_pack("{ss ss so}", "name", stream->name, "summary", stream->summary, "columns",
			 columns);
}

/* Some fields appear only where they are known, so this task has a value for each. */
static json_t *list_task_fields(void)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	json_t *names = json_array();
	struct lb_fields fields;

	lb_catalog_init(&catalog);

	lb_id text = lb_add_string(&catalog, "known");
	struct lb_container container = {1, text, text, text, text, text, text, text};

	container.owner = lb_add_container(&catalog, container);

	struct lb_task task = {1, 1, 1, text, text, lb_add_container(&catalog, container), text};

	lb_task_fields(&catalog, lb_add_task(&catalog, task), &fields);
	for (size_t i = 0; i < fields.count; i++)
		json_array_append_new(names, json_string(fields.items[i].name));
	return names;
}

int main(void)
{
	json_t *streams = json_array(), *triggers = json_array(), *warnings = json_array();
	json_t *findings = json_array();

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		json_array_append_new(streams, describe_stream(&lb_stream_schemas[stream]));
	for (enum lb_trigger_kind kind = 0; kind < LB_TRIGGER_KIND_COUNT; kind++)
		json_array_append_new(triggers, json_string(lb_trigger_kind_name(kind)));
	for (enum lb_note_type type = 0; type < LB_NOTE_TYPE_COUNT; type++)
		json_array_append_new(warnings, json_string(lb_note_type_names[type]));
	for (enum lb_finding_kind kind = 0; kind < LB_FINDING_KIND_COUNT; kind++)
		json_array_append_new(findings, json_string(lb_finding_kind_name(kind)));

	json_auto_t *all =
		json_pack("{so s{so so so so}}", "streams", streams, "lists", "fields of a task",
			  list_task_fields(), "trigger kinds", triggers, "warning types", warnings,
			  "finding kinds", findings);

	return json_dumpf(all, stdout, JSON_INDENT(1)) < 0 || fflush(stdout) == EOF;
}
