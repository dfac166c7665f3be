#include "recorder/metrics/exposition.h"

#include <inttypes.h>

#include "base/clock.h"
#include "recorder/control/status.h"
#include "recorder/push/pusher.h"
#include "ship/upload/uploader.h"

/* A new kind of trigger stays out until it is put here. */
static const enum lb_trigger_kind public_triggers[] = {
	LB_TRIGGER_CRASH,      LB_TRIGGER_OOM,	    LB_TRIGGER_REQUEST,
	LB_TRIGGER_THROTTLING, LB_TRIGGER_PRESSURE, LB_TRIGGER_SPIKE,
	LB_TRIGGER_WAIT,       LB_TRIGGER_SPAN,	    LB_TRIGGER_TRACEPOINT,
};

static void describe(struct lb_buffer *out, const char *name, const char *type, const char *help)
{
	lb_buffer_printf(out, "# HELP lookback_%s %s\n# TYPE lookback_%s %s\n", name, help, name,
			 type);
}

static void put_single(struct lb_buffer *out, const char *name, const char *type, uint64_t value,
		       const char *help)
{
	describe(out, name, type, help);
	lb_buffer_printf(out, "lookback_%s %" PRIu64 "\n", name, value);
}

static void put_labelled(struct lb_buffer *out, const char *name, const char *label,
			 const char *choice, uint64_t value)
{
	lb_buffer_printf(out, "lookback_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, choice, value);
}

static void put_health(struct lb_buffer *out, const struct lb_recorder *recorder)
{
	const struct lb_capture *capture = &recorder->capture;
	uint64_t started = 0;

	lb_meta_wall_time(&recorder->meta, capture->started, &started);
	describe(out, "build_info", "gauge", "Always 1.");
	put_labelled(out, "build_info", "version", LB_VERSION, 1);
	put_single(out, "start_time_seconds", "gauge", started / LB_SECOND,
		   "When recording began, since 1970.");
	put_single(out, "paused", "gauge", lb_capture_is_paused(capture),
		   "1 during lookback pause.");
	put_single(out, "sampling_frequency_hertz", "gauge", recorder->budget.frequency,
		   "The rate in force on each busy CPU.");
	put_single(out, "configured_frequency_hertz", "gauge",
		   recorder->settings->capture.frequency, "The rate before any budget lowered it.");
	put_single(out, "history_seconds", "gauge", recorder->settings->history / LB_SECOND,
		   "How far back the history should go.");
	put_single(out, "history_covered_seconds", "gauge",
		   lb_recorder_covered(recorder, LB_STREAM_CPU, lb_now()) / LB_SECOND,
		   "How far back its CPU samples do go.");
	describe(out, "kernel_memory_bytes", "gauge", "What the kernel holds for the recorder.");
	put_labelled(out, "kernel_memory_bytes", "kind", "rings", recorder->budget.in_kernel.rings);
	put_labelled(out, "kernel_memory_bytes", "kind", "bpf_maps",
		     recorder->budget.in_kernel.maps);
}

static void put_by_stream(struct lb_buffer *out, const char *name, const uint64_t *values,
			  const char *help)
{
	describe(out, name, "counter", help);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (lb_stream_schemas[stream].uses & LB_USE_METRICS)
			put_labelled(out, name, "stream", lb_stream_schemas[stream].name,
				     values[stream]);
}

static void put_streams(struct lb_buffer *out, const struct lb_recorder_totals *totals)
{
	put_by_stream(out, "events_total", totals->events, "Events recorded.");
	put_by_stream(out, "gaps_total", totals->gaps_in, "Times that something was not recorded.");
	put_labelled(out, "gaps_total", "stream", "all", totals->gaps_in[LB_STREAM_COUNT]);
	put_by_stream(out, "lost_events_total", totals->lost_in,
		      "Events in the gaps that could count them.");
	put_labelled(out, "lost_events_total", "stream", "all", totals->lost_in[LB_STREAM_COUNT]);
}

static void put_triggers(struct lb_buffer *out, const struct lb_alarms *alarms)
{
	static const char *const outcomes[LB_OUTCOME_COUNT] = {
		[LB_OUTCOME_SAVED] = "saved",
		[LB_OUTCOME_FAILED] = "failed",
		[LB_OUTCOME_SUPPRESSED] = "suppressed",
		[LB_OUTCOME_MISSED] = "missed",
	};

	describe(out, "triggers_total", "counter", "Triggers, by what became of their snapshot.");
	for (size_t i = 0; i < LB_COUNT(public_triggers); i++)
		for (enum lb_alarm_outcome outcome = 0; outcome < LB_OUTCOME_COUNT; outcome++)
			lb_buffer_printf(
				out,
				"lookback_triggers_total{kind=\"%s\",outcome=\"%s\"} %" PRIu64 "\n",
				lb_trigger_kind_name(public_triggers[i]), outcomes[outcome],
				alarms->outcomes[public_triggers[i]][outcome]);
}

static void put_tables(struct lb_buffer *out, const struct lb_conversion_report *tables)
{
	put_single(out, "table_stretches_waiting", "gauge", tables->waiting,
		   "Stretches of the archive that have yet to become tables.");
	describe(out, "table_stretches_total", "counter", "Those that did, or never will.");
	put_labelled(out, "table_stretches_total", "outcome", "converted", tables->converted);
	put_labelled(out, "table_stretches_total", "outcome", "lost", tables->lost);
}

static void put_uploads(struct lb_buffer *out, struct lb_upload_report report)
{
	struct lb_upload_tally tally = report.without_rdma;

	put_single(out, "upload_queue_snapshots", "gauge", tally.queued,
		   "Snapshots that have yet to be uploaded.");
	put_single(out, "upload_queue_bytes", "gauge", tally.queued_bytes, "Their size.");
	put_single(out, "upload_queue_age_seconds", "gauge",
		   tally.oldest
			   ? lb_sub_or_zero(lb_read_clock(CLOCK_REALTIME), tally.oldest) / LB_SECOND
			   : 0,
		   "The age of the oldest of them.");
	put_single(out, "upload_refused", "gauge", tally.failure == LB_UPLOAD_REFUSED,
		   "1 while they wait because the last attempt was refused.");
	describe(out, "upload_attempts_total", "counter", "Attempts to upload a snapshot.");
	put_labelled(out, "upload_attempts_total", "outcome", "stored", tally.uploaded);
	put_labelled(out, "upload_attempts_total", "outcome", "outage", tally.outages);
	put_labelled(out, "upload_attempts_total", "outcome", "refused", tally.refusals);
	put_single(out, "upload_lost_snapshots_total", "counter", tally.lost,
		   "Snapshots that will never be uploaded.");
	put_tables(out, &report.tables);
}

static void put_pushes(struct lb_buffer *out, const struct lb_push_report *report)
{
	describe(out, "push_events_total", "counter",
		 "Samples and waits that have left the queue.");
	put_labelled(out, "push_events_total", "outcome", "pushed", report->pushed);
	put_labelled(out, "push_events_total", "outcome", "dropped", report->dropped);
	put_single(out, "push_queue_events", "gauge", report->queued, "Those that are in it.");
	put_single(out, "push_queue_bytes", "gauge", report->queued_bytes, "Their size.");
	describe(out, "push_requests_total", "counter", "Attempts to push profiles.");
	put_labelled(out, "push_requests_total", "outcome", "accepted", report->accepted);
	put_labelled(out, "push_requests_total", "outcome", "outage", report->outages);
	put_labelled(out, "push_requests_total", "outcome", "refused", report->refusals);
	put_single(out, "push_rejected_profiles_total", "counter", report->rejected_profiles,
		   "Profiles that the receiver left out of requests that it accepted.");
}

/* Not its size, which RDMA counters move. */
static void put_archive(struct lb_buffer *out, const struct lb_recorder *recorder)
{
	const struct lb_archiver *archiver = &recorder->archiver;
	struct lb_archive_reach reach = lb_recorder_reach(recorder, lb_now());

	put_single(out, "archive_seconds", "gauge", archiver->retention.span / LB_SECOND,
		   "How much recorded time the archive should hold.");
	put_single(out, "archive_covered_seconds", "gauge", reach.covered / LB_SECOND,
		   "How much it does hold, with the history.");
	put_single(out, "archive_whole_seconds", "gauge", reach.whole / LB_SECOND,
		   "The newest part of that, which has every event.");
	put_single(out, "archive_expected_seconds", "gauge",
		   (reach.files ? reach.will_cover : archiver->retention.span) / LB_SECOND,
		   "How much it will hold at the rate of late.");
	put_single(out, "archive_failures_total", "counter", archiver->failures,
		   "Times that it could not be added to.");
}

void lb_put_metrics(struct lb_buffer *out, const struct lb_recorder *recorder)
{
	put_health(out, recorder);
	put_streams(out, &recorder->totals);
	put_triggers(out, &recorder->triggers.alarms);
	if (lb_archiver_is_on(&recorder->archiver))
		put_archive(out, recorder);
	if (recorder->pusher)
		put_pushes(out, lb_pusher_report(recorder->pusher));
	if (recorder->uploader)
		put_uploads(out, lb_uploader_report(recorder->uploader));
}
