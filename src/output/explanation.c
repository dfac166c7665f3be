#include "output/explanation.h"

#include "base/text.h"
#include "output/terminal.h"

#define INDENT "   "

static void put_range(struct lb_buffer *out, const struct lb_meta *meta, struct lb_range range)
{
	lb_buffer_printf(out, "%s to %s (%s)", lb_format_time(meta, range.since, 2).text,
			 lb_format_time(meta, range.until, 2).text,
			 lb_format_duration(lb_range_length(range)).text);
}

static void put_detail(struct lb_buffer *out, const char *detail)
{
	LB_AUTOFREE char *copy = strdup(detail);
	char *rest = NULL;

	out->failed |= !copy;
	for (char *line = copy ? strtok_r(copy, "\n", &rest) : NULL; line;
	     line = strtok_r(NULL, "\n", &rest)) {
		lb_buffer_printf(out, INDENT);
		lb_put_printable(out, line);
		lb_buffer_printf(out, "\n");
	}
}

static void put_findings(struct lb_buffer *out, const struct lb_palette *palette,
			 const struct lb_meta *meta, const struct lb_explanation *explanation)
{
	struct lb_range shown = {UINT64_MAX, 0};
	size_t place = 0;

	lb_vector_for_each(finding, &explanation->findings) {
		if (finding->range.since >= shown.until || finding->range.until <= shown.since) {
			shown = finding->range;
			lb_buffer_printf(out, "%s%s", place ? "\n" : "", palette->accent);
			put_range(out, meta, shown);
			lb_buffer_printf(out, "%s\n", palette->reset);
		}
		lb_buffer_printf(out, "%zu. %s", ++place, palette->bold);
		lb_put_printable(out, finding->summary);
		lb_buffer_printf(out, "%s\n", palette->reset);
		put_detail(out, finding->detail);
		lb_buffer_printf(out, INDENT "%sSee: %s%s\n", palette->dim, finding->command,
				 palette->reset);
	}
}

static void put_trigger(struct lb_buffer *out, const struct lb_meta *meta)
{
	const char *text = meta->trigger.text;

	if (!meta->trigger.kind)
		return;
	lb_buffer_printf(out,
			 "Triggered at %s: ", lb_format_time(meta, meta->trigger.time, 2).text);
	lb_put_printable(out, text && *text ? text : meta->trigger.kind);
	lb_buffer_printf(out, "\n\n");
}

struct lb_error *lb_explanation_write_text(FILE *file, struct lb_input *input,
					   const struct lb_explanation *explanation)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer out = {0};
	const struct lb_meta *meta = lb_input_meta(input);

	put_trigger(&out, meta);
	put_findings(&out, lb_palette_for(file), meta, explanation);
	if (!explanation->findings.count && !explanation->matched) {
		lb_buffer_printf(&out, "No event is selected, so there is nothing to explain.\n");
	} else if (!explanation->findings.count) {
		put_range(&out, meta, explanation->window);
		lb_buffer_printf(&out, ": nothing stands out.\n");
	}
	lb_vector_for_each(caveat, &explanation->caveats.list) {
		lb_buffer_printf(&out,
				 "%sNote: ", caveat == explanation->caveats.list.items ? "\n" : "");
		lb_put_printable(&out, caveat->text);
		lb_buffer_printf(&out, "\n");
	}
	if (out.failed)
		return lb_error_no_memory();
	return fwrite(out.bytes, 1, out.size, file) == out.size
		       ? NULL
		       : lb_error_os(errno, "cannot write the explanation");
}

static void put_json_range(struct lb_json *json, struct lb_range range)
{
	lb_json_begin_object(json);
	lb_json_unsigned(lb_json_key(json, "start"), range.since);
	lb_json_unsigned(lb_json_key(json, "end"), range.until);
	lb_json_end_object(json);
}

static void put_json_finding(struct lb_json *json, const struct lb_catalog *catalog,
			     const struct lb_finding *finding)
{
	lb_id container = lb_get_container(catalog, finding->container)->name;

	lb_json_break(json);
	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "kind"), lb_finding_kind_name(finding->kind));
	lb_json_string(lb_json_key(json, "container"),
		       container ? lb_get_string(catalog, container) : NULL);
	lb_json_string(lb_json_key(json, "function"),
		       finding->function ? lb_get_string(catalog, finding->function) : NULL);
	lb_json_begin_array(lb_json_key(json, "chain"));
	for (size_t i = 0; i < finding->chain.count; i++) {
		lb_id name = lb_get_container(catalog, finding->chain.containers[i])->name;

		lb_json_string(json, name ? lb_get_string(catalog, name) : NULL);
	}
	lb_json_end_array(json);
	lb_json_string(lb_json_key(json, "summary"), finding->summary);
	lb_json_string(lb_json_key(json, "detail"), finding->detail);
	lb_json_string(lb_json_key(json, "command"), finding->command);
	put_json_range(lb_json_key(json, "window"), finding->range);
	lb_json_end_object(json);
}

void lb_explanation_put_json(struct lb_json *json, struct lb_input *input,
			     const struct lb_explanation *explanation)
{
	lb_json_begin_object(json);
	put_json_range(lb_json_key(json, "window"), explanation->window);
	lb_json_begin_array(lb_json_key(json, "findings"));
	lb_vector_for_each(finding, &explanation->findings)
		put_json_finding(json, lb_input_catalog(input), finding);
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "caveats"));
	lb_vector_for_each(caveat, &explanation->caveats.list)
		lb_json_string(json, caveat->text);
	lb_json_end_array(json);
	lb_json_end_object(json);
}
