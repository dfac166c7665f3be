#include "recorder/push/pusher.h"

#include "base/clock.h"
#include "base/units.h"
#include "recorder/push/long_waits.h"

#define DEFAULT_INTERVAL (10 * LB_SECOND)
/* A period ends early at this size, which bounds the companion's memory as well as ours. */
#define FULL_SIZE (2 * LB_MIB)
/* Harvests are about a second apart, and a period ends with the nearest. */
#define EARLINESS (500 * LB_MILLISECOND)

struct lb_pusher {
	struct lb_tap tap;
	struct lb_recorder *recorder;
	uint64_t interval;
	uint64_t since; /* of the period in hand; 0 before the start */
	struct lb_period_writer writer;
	struct lb_sender sender;
	struct lb_long_waits long_waits;
	struct lb_sink spans_only, shares;
};

static struct lb_error *accept_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_pusher *pusher = LB_CONTAINER_OF(sink, struct lb_pusher, tap.sink);
	struct lb_event rest = *event;

	if (lb_long_waits_cut(&pusher->long_waits, &rest))
		lb_period_add(&pusher->writer, &rest);
	return NULL;
}

static struct lb_error *accept_share(struct lb_sink *sink, const struct lb_event *event)
{
	lb_period_add(&LB_CONTAINER_OF(sink, struct lb_pusher, shares)->writer, event);
	return NULL;
}

/* The gaps that come with them are stored soon, and would count twice. */
static struct lb_error *accept_span(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_pusher *pusher = LB_CONTAINER_OF(sink, struct lb_pusher, spans_only);

	if (event->stream == LB_STREAM_MARK)
		lb_period_add(&pusher->writer, event);
	return NULL;
}

static void end_period(struct lb_pusher *pusher)
{
	struct lb_recorder *recorder = pusher->recorder;
	struct lb_period period = {.range = {pusher->since, recorder->capture.harvested}};
	struct lb_error *error = lb_period_end(&pusher->writer, &recorder->meta, &period);

	pusher->since = period.range.until;
	lb_sender_add(&pusher->sender, period, error);
}

static void after_harvest(struct lb_tap *tap)
{
	struct lb_pusher *pusher = LB_CONTAINER_OF(tap, struct lb_pusher, tap);
	struct lb_capture *capture = &pusher->recorder->capture;

	if (capture->harvested + EARLINESS < pusher->since + pusher->interval &&
	    lb_period_size(&pusher->writer) < FULL_SIZE)
		return;
	/* A span is stored when it ends, but this period's samples need their links now. */
	lb_capture_ongoing_of(capture, "marks", &pusher->spans_only);
	lb_long_waits_list(&pusher->long_waits);
	end_period(pusher);
}

struct lb_error *lb_pusher_new(const struct lb_push_settings *settings,
			       struct lb_recorder *recorder, struct lb_pusher **made)
{
	struct lb_pusher *pusher = *made = malloc(sizeof(*pusher));
	char version[128];

	if (!pusher)
		return lb_error_no_memory();
	*pusher = (struct lb_pusher){
		.tap = {{accept_event}, after_harvest, &pusher->long_waits.listing},
		.recorder = recorder,
		.interval = settings->interval ?: DEFAULT_INTERVAL,
		.writer = {&recorder->catalog},
		.sender = {recorder->say},
		.spans_only = {accept_span},
		.shares = {accept_share},
	};
	lb_long_waits_init(&pusher->long_waits, &recorder->capture, &pusher->shares);
	return lb_error_prefix(
		lb_describe_receiver(settings->url, recorder->say, &pusher->sender.receiver)
			?: lb_companion_check(&lb_push_companion, version, sizeof(version)),
		"cannot push");
}

struct lb_error *lb_pusher_start(struct lb_pusher *pusher)
{
	struct lb_recorder *recorder = pusher->recorder;

	LB_TRY(lb_sender_start(&pusher->sender, &recorder->loop));
	pusher->since = recorder->capture.started;
	recorder->tap = &pusher->tap;
	recorder->pusher = pusher;
	recorder->say("pushing profiles to %s every %s", pusher->sender.report.url,
		      lb_format_duration(pusher->interval).text);
	return NULL;
}

const struct lb_push_report *lb_pusher_report(const struct lb_pusher *pusher)
{
	return &pusher->sender.report;
}

void lb_pusher_stop(struct lb_pusher *pusher)
{
	if (!pusher)
		return;
	if (pusher->since) {
		lb_recorder_end_tap(pusher->recorder);
		end_period(pusher);
	}
	pusher->recorder->pusher = NULL;
	lb_sender_stop(&pusher->sender);
}

void lb_pusher_free(struct lb_pusher *pusher)
{
	if (!pusher)
		return;
	lb_sender_release(&pusher->sender);
	lb_long_waits_release(&pusher->long_waits);
	free(pusher);
}
