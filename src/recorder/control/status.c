#include "recorder/control/status.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "confined/process.h"
#include "control/message.h"
#include "recorder/push/pusher.h"
#include "ship/upload/uploader.h"

#define MAX_WARNINGS_SIZE (32 * LB_KIB)

uint64_t lb_recorder_covered(const struct lb_recorder *recorder, enum lb_stream stream,
			     uint64_t now)
{
	uint64_t since = LB_MAX(recorder->capture.started,
				lb_history_whole_since(recorder->history, stream));

	return LB_MIN(lb_sub_or_zero(now, since), recorder->settings->history);
}

static json_t *describe_streams(const struct lb_recorder *recorder, uint64_t now)
{
	json_t *streams = json_object();

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (recorder->meta.streams & LB_STREAM_BIT(stream))
			json_object_set_new(
				streams, lb_stream_schemas[stream].name,
				json_pack("{sIsI}", "events",
					  (json_int_t)recorder->totals.events[stream], "covered",
					  (json_int_t)lb_recorder_covered(recorder, stream, now)));
	return streams;
}

static json_t *text_or_null(const char *text)
{
	return text ? lb_message_text(text) : json_null();
}

static json_t *time_or_null(uint64_t time)
{
	return time && time != LB_FOREVER ? json_integer(time) : json_null();
}

static json_t *describe_note(const struct lb_note *note)
{
	return json_pack("{sssososIsoso}", "type", lb_note_type_names[note->type], "text",
			 lb_message_text(note->text), "container", text_or_null(note->owner),
			 "count", (json_int_t)note->count, "first", time_or_null(note->first),
			 "last", time_or_null(note->last));
}

/* Tenants choose much of this text, and the reply must fit in one message all the same. */
static void add_warnings(json_t *status, const struct lb_notes *notes)
{
	json_t *texts = json_array(), *warnings = json_array();
	size_t size = 0;

	lb_vector_for_each(note, &notes->list) {
		json_t *warning = describe_note(note);

		size += json_dumpb(warning, NULL, 0, JSON_COMPACT);
		if (size > MAX_WARNINGS_SIZE) {
			json_decref(warning);
			warning = describe_note(&(struct lb_note){
				.text = (char *)"further warnings are in any snapshot's info",
				.count = notes->list.items + notes->list.count - note});
		}
		json_array_append(texts, json_object_get(warning, "text"));
		json_array_append_new(warnings, warning);
		if (size > MAX_WARNINGS_SIZE)
			break;
	}
	json_object_set_new(status, "notes", texts);
	json_object_set_new(status, "warnings", warnings);
}

static json_t *list_triggers(const struct lb_recorder *recorder)
{
	json_t *list = json_array();

	lb_vector_for_each(outcome, &recorder->triggers.log) {
		const struct lb_trigger_info *info = &outcome->info;
		uint64_t wall = 0;

		lb_meta_wall_time(&recorder->meta, info->time, &wall);
		json_array_append_new(list, json_pack("{sssIsIsosososo}", "kind", info->kind,
						      "time", (json_int_t)info->time, "wall_time",
						      (json_int_t)wall, "container",
						      text_or_null(info->container), "text",
						      text_or_null(info->text), "snapshot",
						      text_or_null(outcome->path), "error",
						      text_or_null(outcome->failure)));
	}
	return list;
}

static json_t *describe_tables(const struct lb_conversion_report *tables)
{
	if (!tables->is_on)
		return json_null();
	return json_pack("{sIsIsIso}", "waiting", (json_int_t)tables->waiting, "converted",
			 (json_int_t)tables->converted, "lost", (json_int_t)tables->lost, "error",
			 text_or_null(*tables->error ? tables->error : NULL));
}

static json_t *describe_uploads(struct lb_uploader *uploader, uint64_t now)
{
	if (!uploader)
		return json_null();

	struct lb_upload_report report = lb_uploader_report(uploader);
	const struct lb_upload_tally *tally = &report.all;
	const char *failure = tally->failure == LB_UPLOAD_REFUSED ? "refused" : "outage";

	return json_pack(
		"{sosssIsIsIsIsIsIsososo}", "url", lb_message_text(report.address), "state",
		tally->failure ? failure : "ok", "queued", (json_int_t)tally->queued,
		"queued_bytes", (json_int_t)tally->queued_bytes, "uploaded",
		(json_int_t)tally->uploaded, "lost", (json_int_t)tally->lost, "outages",
		(json_int_t)tally->outages, "refusals", (json_int_t)tally->refusals, "error",
		text_or_null(tally->failure ? report.reason : NULL), "retry_in",
		tally->failure ? json_integer(lb_sub_or_zero(report.retry_at, now)) : json_null(),
		"tables", describe_tables(&report.tables));
}

static json_t *number_if(bool is_known, uint64_t number)
{
	return is_known ? json_integer(LB_MIN(number, INT64_MAX)) : json_null();
}

static json_t *describe_pushes(const struct lb_pusher *pusher, uint64_t now)
{
	static const char *const states[] = {
		[LB_PUSH_OK] = "ok", [LB_PUSH_OUTAGE] = "outage", [LB_PUSH_REFUSED] = "refused"};

	if (!pusher)
		return json_null();

	const struct lb_push_report *report = lb_pusher_report(pusher);

	return json_pack(
		"{sosssIsIsIsIsIsIsIsoso}", "url", lb_message_text(report->url), "state",
		states[report->state], "queued", (json_int_t)report->queued, "queued_bytes",
		(json_int_t)report->queued_bytes, "pushed", (json_int_t)report->pushed, "dropped",
		(json_int_t)report->dropped, "rejected_profiles",
		(json_int_t)report->rejected_profiles, "outages", (json_int_t)report->outages,
		"refusals", (json_int_t)report->refusals, "error",
		text_or_null(report->state == LB_PUSH_OK ? NULL : report->reason), "retry_in",
		number_if(report->state == LB_PUSH_OUTAGE, lb_sub_or_zero(report->retry_at, now)));
}

struct lb_archive_reach lb_recorder_reach(const struct lb_recorder *recorder, uint64_t now)
{
	const struct lb_archiver *archiver = &recorder->archiver;
	struct lb_archive_reach reach = archiver->reach;
	uint64_t unsealed_since = archiver->sealed_until ?: recorder->capture.started;
	uint64_t unsealed =
		LB_MIN(lb_sub_or_zero(now, unsealed_since), recorder->settings->history);

	if (!reach.files)
		lb_meta_wall_time(&recorder->meta, now - unsealed, &reach.since);
	reach.covered += unsealed;
	reach.whole += unsealed;
	return reach;
}

static json_t *describe_archive(const struct lb_recorder *recorder, uint64_t now)
{
	const struct lb_archiver *archiver = &recorder->archiver;
	struct lb_archive_reach reach = lb_recorder_reach(recorder, now);

	if (!lb_archiver_is_on(archiver))
		return json_null();

	const struct {
		const char *name;
		uint64_t value;
		bool is_forecast;
	} numbers[] = {
		{"keep", archiver->retention.span},
		{"keep_size", archiver->limit},
		{"keep_detail", archiver->retention.detail},
		{"files", reach.files},
		{"size", reach.size},
		{"since", reach.since},
		{"covered", reach.covered},
		{"whole", reach.whole},
		{"will_cover", reach.will_cover, true},
		{"will_be_whole", reach.will_be_whole, true},
		{"will_keep_one_in", reach.will_keep_one_in, true},
		{"failures", archiver->failures},
	};
	json_t *archive = json_object();

	for (size_t i = 0; i < LB_COUNT(numbers); i++)
		json_object_set_new(
			archive, numbers[i].name,
			number_if(reach.files || !numbers[i].is_forecast, numbers[i].value));
	return archive;
}

json_t *lb_recorder_status(const struct lb_recorder *recorder)
{
	const struct lb_recorder_totals *totals = &recorder->totals;
	LB_AUTOFREE char *scope = lb_scope_describe(&recorder->scope);
	uint64_t now = lb_now();
	const struct {
		const char *name;
		uint64_t value;
	} numbers[] = {
		{"pid", getpid()},
		{"uptime", now - recorder->capture.started},
		{"frequency", recorder->budget.frequency},
		{"sample_rate", lround(totals->sample_rate)},
		{"history", recorder->settings->history},
		{"covered", lb_recorder_covered(recorder, LB_STREAM_CPU, now)},
		{"gaps", totals->events[LB_STREAM_GAP]},
		{"lost_events", totals->lost_events},
		{"snapshots", totals->snapshots},
		{"triggers_pending",
		 recorder->triggers.alarms.pending.count + !!recorder->triggers.saving.info.kind},
		{"triggers_suppressed", recorder->triggers.alarms.suppressed},
		{"triggers_missed", recorder->triggers.alarms.missed},
		{"cpu_time", lb_cpu_time_with_parsers()},
		{"memory", lb_budget_memory(&recorder->budget)},
		{"ring_memory", recorder->budget.in_kernel.rings},
		{"bpf_memory", recorder->budget.in_kernel.maps},
		{"full_frequency", recorder->settings->capture.frequency},
	};
	json_t *status =
		json_pack("{ssso}", "state",
			  lb_capture_is_paused(&recorder->capture) ? "paused" : "recording",
			  "scope", lb_message_text(scope ? scope : ""));

	for (size_t i = 0; i < LB_COUNT(numbers); i++)
		json_object_set_new(status, numbers[i].name, json_integer(numbers[i].value));
	json_object_set_new(status, "streams", describe_streams(recorder, now));
	json_object_set_new(status, "archive", describe_archive(recorder, now));
	json_object_set_new(status, "triggers", list_triggers(recorder));
	json_object_set_new(status, "uploads", describe_uploads(recorder->uploader, now));
	json_object_set_new(status, "pushes", describe_pushes(recorder->pusher, now));
	add_warnings(status, &recorder->meta.notes);
	return status;
}

static void put_amount(struct lb_buffer *out, const char *before, uint64_t count, const char *noun)
{
	lb_buffer_printf(out, "%s%s %s%s", before, lb_format_count(count).text, noun,
			 count == 1 ? "" : "s");
}

struct lb_summary lb_summarize_save(const struct lb_save *save)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	const uint64_t *events = save->totals.events;
	struct lb_range covered = save->excerpt->meta.covered;
	const char *unsampled = lb_meta_get(&save->excerpt->meta, LB_UNSAMPLED_PROPERTY);
	struct lb_summary summary;

	put_amount(&text, "", events[LB_STREAM_CPU], "CPU sample");
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (events[stream] && lb_stream_schemas[stream].uses & LB_USE_SUMMARY)
			put_amount(&text, ", ", events[stream], lb_stream_schemas[stream].name);
	if (save->totals.containers)
		put_amount(&text, " from ", save->totals.containers, "container");
	lb_buffer_printf(&text, " in %s",
			 lb_format_duration(lb_sub_or_zero(covered.until, covered.since)).text);
	if (events[LB_STREAM_GAP])
		put_amount(&text, ", with ", events[LB_STREAM_GAP], "gap");
	else if (!unsampled)
		lb_buffer_printf(&text, ", nothing lost");
	if (unsampled)
		lb_buffer_printf(&text, "; short threads hid %s", unsampled);
	lb_copy_text(summary.text, sizeof(summary.text), lb_buffer_text(&text));
	return summary;
}
