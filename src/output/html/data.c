/* What viewer/src/data.js starts from: a description in JSON, and the packed columns. */
#include <inttypes.h>
#include <nettle/base64.h>
#include <zlib.h>

#include "analyze/significance.h"
#include "base/clock.h"
#include "base/collections/search.h"
#include "base/text.h"
#include "model/frequency.h"
#include "output/html/parts.h"

#define DAY (24 * LB_HOUR)
#define LONGEST_CALENDAR (400 * DAY)

static long zone_at(uint64_t wall)
{
	struct tm local = {0};

	localtime_r(&(time_t){wall / LB_SECOND}, &local);
	return local.tm_gmtoff;
}

static void put_clock_point(const struct lb_html *html, struct lb_json *json, uint64_t time,
			    uint64_t wall)
{
	uint64_t shifted = wall + zone_at(wall) * LB_SECOND;

	lb_json_begin_object(json);
	lb_html_json_time(html, lb_json_key(json, "time"), time);
	lb_json_unsigned(lb_json_key(json, "day"), shifted / DAY);
	lb_json_unsigned(lb_json_key(json, "ofDay"), shifted % DAY);
	lb_json_signed(lb_json_key(json, "zone"), zone_at(wall));
	lb_json_end_object(json);
}

/* A point for each start or end of daylight saving, which come days apart and on a whole second. */
static void put_zone_changes(const struct lb_html *html, struct lb_json *json,
			     struct lb_clock_point point, uint64_t until)
{
	uint64_t length = LB_MIN(lb_sub_or_zero(until, point.time), LONGEST_CALENDAR);

	for (uint64_t done = 0; done < length; done += DAY) {
		uint64_t first = (point.wall + done) / LB_SECOND;
		size_t seconds = (point.wall + LB_MIN(done + DAY, length)) / LB_SECOND - first + 1;
		long zone = zone_at(first * LB_SECOND);
		size_t same = LB_COUNT_BEFORE(seconds, i, zone_at((first + i) * LB_SECOND) == zone);
		uint64_t wall = (first + same) * LB_SECOND;

		if (same < seconds)
			put_clock_point(html, json, point.time + wall - point.wall, wall);
	}
}

/* Times of day are local to whoever wrote the page, as those in its sentences are. */
static void put_clock(const struct lb_html *html, struct lb_json *json)
{
	const struct lb_clock_point *points = html->meta->clock.items;
	size_t count = html->meta->clock.count;

	lb_json_begin_array(lb_json_key(json, "clock"));
	for (size_t i = 0; i < count; i++) {
		put_clock_point(html, json, points[i].time, points[i].wall);
		put_zone_changes(html, json, points[i],
				 i + 1 < count ? points[i + 1].time : html->meta->covered.until);
	}
	lb_json_end_array(json);
}

static void put_option(struct lb_buffer *words, const char *option, const char *value)
{
	lb_buffer_printf(words, " %s ", option);
	lb_put_shell_word(words, value);
}

static void put_options(struct lb_buffer *words, const char *option, const lb_text_list *values)
{
	lb_vector_for_each(value, values)
		put_option(words, option, *value);
}

static void put_words(struct lb_json *json, struct lb_buffer *words)
{
	lb_json_string(json, lb_buffer_text(words));
	json->text.failed |= words->failed;
	lb_buffer_clear(words);
}

/* The N of NAME#N counts only within those of an archive's files that a command's time needs. */
static void put_lifetime(const struct lb_html *html, struct lb_buffer *words, lb_id container)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer value = {0};
	const struct lb_container *row = lb_get_container(html->catalog, container);
	const char *label = lb_container_list_name(lb_input_containers(html->input), container);
	const char *name = lb_get_string(html->catalog, row->name);

	if (row->instance && strcmp(label, name) != 0 &&
	    lb_members_are_archive(lb_input_members(html->input)))
		lb_buffer_printf(&value, "%s@%" PRIu64, name, row->instance);
	else
		lb_buffer_printf(&value, "%s", label);
	put_option(words, "--container", lb_buffer_text(&value));
	words->failed |= value.failed;
}

static void put_pattern(const struct lb_html *html, struct lb_buffer *words, const char *pattern)
{
	lb_vector_for_each(lifetime, &lb_input_containers(html->input)->lifetimes) {
		if (strcmp(pattern, lb_get_string(html->catalog, lifetime->label)) == 0) {
			put_lifetime(html, words, lifetime->container);
			return;
		}
	}
	put_option(words, "--container", pattern);
}

/* The pieces of the command that prints the same numbers as a selection. */
static void put_command(const struct lb_html *html, struct lb_json *json)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer words = {0};
	const struct lb_filter *filter = lb_input_filter(html->input);

	lb_buffer_printf(&words, "lookback report");
	if (lb_input_members(html->input)->has_extracts)
		lb_buffer_printf(&words, " EXTRACT");
	else
		lb_input_put_operands(html->input, &words);
	lb_vector_for_each(pid, &filter->pids)
		lb_buffer_printf(&words, " --pid %" PRId32, *pid);
	put_options(&words, "--comm", &filter->comms);
	put_options(&words, "--span", &filter->spans);
	lb_vector_for_each(trace, &filter->traces)
		put_option(&words, "--trace", trace->digits);
	put_options(&words, "--debug-dir", &filter->debug_paths);
	if (filter->symfs)
		put_option(&words, "--symfs", filter->symfs);
	put_words(lb_json_key(json, "command"), &words);
	lb_vector_for_each(pattern, &filter->containers)
		put_pattern(html, &words, *pattern);
	put_words(lb_json_key(json, "containerOptions"), &words);
	lb_vector_for_each(tid, &filter->tids)
		lb_buffer_printf(&words, " --tid %" PRId32, *tid);
	put_words(lb_json_key(json, "threadOptions"), &words);
}

static void put_row(const struct lb_html *html, struct lb_json *json, lb_id container)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer option = {0};
	const char *name = lb_container_list_name(lb_input_containers(html->input), container);
	const struct lb_container *row = lb_get_container(html->catalog, container);
	const char *bare_name = container ? lb_get_string(html->catalog, row->name) : name;

	lb_json_begin_object(json);
	lb_html_json_text(lb_json_key(json, "name"), name);
	put_lifetime(html, &option, container);
	put_words(lb_json_key(json, "option"), &option);
	if (strcmp(bare_name, name) != 0) {
		lb_json_begin_object(lb_json_key(json, "namesakes"));
		lb_html_json_text(lb_json_key(json, "name"), bare_name);
		put_option(&option, "--container", bare_name);
		put_words(lb_json_key(json, "option"), &option);
		lb_json_end_object(json);
	}
	lb_json_begin_array(lb_json_key(json, "within"));
	for (size_t i = 0; row->owner && i < html->rows.count; i++) {
		lb_id outer = html->rows.items[i].container;

		if (outer && lb_container_holds(html->catalog, outer, container))
			lb_json_unsigned(json, i);
	}
	lb_json_end_array(json);
	lb_json_end_object(json);
}

/* -1 where the page has no row for it. */
static void put_row_index(const struct lb_html *html, struct lb_json *json, lb_id container)
{
	lb_json_signed(json, (int64_t)lb_map_get(&html->row_of_container, container) - 1);
}

/* A row is one lifetime, and the exits of a container that restarts are spread over many. */
static int64_t scope_row(const struct lb_html *html, const struct lb_finding *finding)
{
	const struct lb_lifetime *lifetime =
		lb_container_list_find(lb_input_containers(html->input), finding->scope);

	if (!lifetime || (finding->stream == LB_STREAM_PROCESS && lifetime->ordinal > 1))
		return -1;
	return (int64_t)lb_map_get(&html->row_of_container, finding->scope) - 1;
}

static void put_finding(const struct lb_html *html, struct lb_json *json,
			const struct lb_finding *finding)
{
	lb_json_begin_object(json);
	lb_html_json_range(html, lb_json_key(json, "range"), finding->range);
	lb_json_string(lb_json_key(json, "kind"), lb_finding_kind_name(finding->kind));
	put_row_index(html, lb_json_key(json, "row"), finding->container);
	lb_json_signed(lb_json_key(json, "scope"), scope_row(html, finding));
	lb_json_begin_array(lb_json_key(json, "chain"));
	for (size_t i = 0; i < finding->chain.count; i++)
		put_row_index(html, json, finding->chain.containers[i]);
	lb_json_end_array(json);
	lb_json_string(lb_json_key(json, "stream"), lb_stream_schemas[finding->stream].name);
	lb_html_json_text(lb_json_key(json, "function"),
			  lb_get_string(html->catalog, finding->function));
	lb_json_end_object(json);
}

static void put_significance(struct lb_json *json)
{
	lb_json_begin_object(lb_json_key(json, "significance"));
	lb_json_real(lb_json_key(json, "falseAlarmRate"), LB_FALSE_ALARM_RATE);
	lb_json_real(lb_json_key(json, "leastChange"), LB_LEAST_CHANGE);
	lb_json_unsigned(lb_json_key(json, "pieces"), LB_PIECES);
	lb_json_end_object(json);
}

/* That nothing happened is another answer than that nobody looked. */
static void put_absent(const struct lb_html *html, struct lb_json *json)
{
	uint32_t recorded = html->meta->streams ?: LB_ALL_STREAMS;

	lb_json_begin_object(lb_json_key(json, "absent"));
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (!(html->streams & recorded & LB_STREAM_BIT(stream)) &&
		    !html->timeline.streams[stream].count)
			lb_json_string(lb_json_key(json, lb_stream_schemas[stream].name),
				       html->streams & LB_STREAM_BIT(stream)
					       ? "not recorded"
					       : "left out by --stream");
	lb_json_end_object(json);
}

static void describe(const struct lb_html *html, struct lb_json *json)
{
	struct lb_range asked = lb_input_asked_range(html->input);

	lb_html_json_range(html, lb_json_key(json, "range"), lb_input_range(html->input));
	lb_json_bool(lb_json_key(json, "cut"), asked.since || asked.until != UINT64_MAX);
	lb_json_bool(lb_json_key(json, "isArchive"),
		     lb_members_are_archive(lb_input_members(html->input)));
	lb_html_json_resolution(html, lb_json_key(json, "resolution"));
	if (html->opens_on_window)
		lb_html_json_range(html, lb_json_key(json, "window"), html->window);
	if (html->meta->trigger.kind)
		lb_html_json_time(html, lb_json_key(json, "trigger"), html->meta->trigger.time);
	lb_json_string(lb_json_key(json, "stream"), lb_stream_schemas[html->stream].name);
	lb_json_real(lb_json_key(json, "frequency"),
		     strtod(lb_meta_get(html->meta, "frequency") ?: "0", NULL));
	lb_json_bool(lb_json_key(json, "rateVaries"),
		     html->resolution.summed.count || lb_frequency_varies(html->meta, NULL));
	put_absent(html, json);
	put_significance(json);
	put_clock(html, json);
	put_command(html, json);
	lb_json_begin_array(lb_json_key(json, "rows"));
	lb_vector_for_each(row, &html->rows)
		put_row(html, json, row->container);
	lb_json_end_array(json);
	lb_json_begin_array(lb_json_key(json, "findings"));
	lb_vector_for_each(finding, &html->explanation->findings)
		put_finding(html, json, finding);
	lb_json_end_array(json);
}

static struct lb_error *put_deflated(struct lb_buffer *out, const struct lb_buffer *packed)
{
	uLongf size = compressBound(packed->size);
	LB_AUTOFREE uint8_t *deflated = malloc(size);

	if (!deflated || packed->failed ||
	    compress2(deflated, &size, packed->bytes, packed->size, Z_BEST_SPEED) != Z_OK)
		return lb_error_no_memory();

	char *digits = (char *)lb_buffer_reserve(out, BASE64_ENCODE_RAW_LENGTH(size));

	if (!digits)
		return lb_error_no_memory();
	base64_encode_raw(digits, size, deflated);
	out->size += BASE64_ENCODE_RAW_LENGTH(size);
	return NULL;
}

struct lb_error *lb_html_data(struct lb_html *html)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {.in_html = true};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer packed = {0};

	lb_json_begin_object(&json);
	describe(html, &json);
	LB_TRY(lb_html_columns(html, &json, &packed));
	lb_json_end_object(&json);
	LB_TRY(lb_json_flush(&json));
	lb_html_put(html, "<script type=\"application/json\" id=\"description\">");
	lb_buffer_put(html->out, json.text.bytes, json.text.size);
	/* Chromium parses megabytes in an attribute several times faster than in an element. */
	lb_html_put(html, "</script>\n<data id=\"columns\" value=\"");
	LB_TRY(put_deflated(html->out, &packed));
	lb_html_put(html, "\"></data>");
	return NULL;
}
