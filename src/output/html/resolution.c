/* What viewer/src/resolution.js reads: where the page or the recording itself lacks events. */
#include "model/resolution.h"

#include "output/html/parts.h"

static void put_thinned(const struct lb_html *html, struct lb_json *json)
{
	const char *parts = lb_meta_get(html->meta, LB_THINNED_PROPERTY);

	lb_json_begin_array(lb_json_key(json, "thinned"));
	for (struct lb_resolution part; lb_resolution_take(&parts, &part);) {
		part.range = lb_range_common(part.range, lb_input_range(html->input));
		if (!lb_range_length(part.range))
			continue;
		lb_json_begin_object(json);
		lb_html_json_range(html, lb_json_key(json, "range"), part.range);
		lb_json_unsigned(lb_json_key(json, "oneIn"), part.one_in);
		lb_json_unsigned(lb_json_key(json, "step"), part.step);
		lb_json_string(lb_json_key(json, "text"), lb_describe_resolution(part).text);
		lb_json_end_object(json);
	}
	lb_json_end_array(json);
}

/* Those that a report's command lacks. The file is another, so that this page stays. */
static void put_view_options(const struct lb_html *html, struct lb_json *json)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer words = {0};
	const struct lb_filter *filter = lb_input_filter(html->input);

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (filter->streams & LB_STREAM_BIT(stream))
			lb_buffer_printf(&words, " --stream %s", lb_stream_schemas[stream].name);
	if (filter->containers.count)
		lb_buffer_printf(&words, " --unredacted");
	if (!filter->folds)
		lb_buffer_printf(&words, " --runtime-frames");
	lb_buffer_printf(&words, " -o detail.html");
	lb_json_string(lb_json_key(json, "viewOptions"), lb_buffer_text(&words));
	json->text.failed |= words.failed;
}

void lb_html_json_resolution(const struct lb_html *html, struct lb_json *json)
{
	const struct lb_html_resolution *resolution = &html->resolution;

	lb_json_begin_object(json);
	lb_json_begin_array(lb_json_key(json, "summed"));
	lb_vector_for_each(range, &resolution->summed)
		lb_html_json_range(html, json, *range);
	lb_json_end_array(json);
	lb_html_json_time(html, lb_json_key(json, "start"), resolution->start);
	lb_json_unsigned(lb_json_key(json, "step"), resolution->step);
	lb_json_begin_array(lb_json_key(json, "estimated"));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (resolution->estimated & LB_STREAM_BIT(stream))
			lb_json_string(json, lb_stream_schemas[stream].name);
	lb_json_end_array(json);
	put_thinned(html, json);
	put_view_options(html, json);
	lb_json_end_object(json);
}
