#include "recorder/push/sender.h"

#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "control/message.h"
#include "model/incident.h"

#define MOST_QUEUED_BYTES (32 * LB_MIB)
#define FIRST_BACKOFF LB_SECOND
#define LONGEST_BACKOFF (30 * LB_SECOND)
#define LONGEST_RETRY_AFTER LB_HOUR
#define LONGEST_ATTEMPT (5 * LB_MINUTE)
#define MOST_DEATHS 2 /* of the companion over one period, which may be what kills it */
#define TIME_TO_STOP (2 * LB_SECOND)
#define TELLING_INTERVAL LB_MINUTE

static void tell_losses(struct lb_sender *sender)
{
	typeof(sender->untold) *untold = &sender->untold;

	if ((!untold->events && !untold->profiles) || lb_now() < untold->next_time)
		return;
	if (untold->events)
		sender->say("dropped %s event%s from the pushes: %s",
			    lb_format_count(untold->events).text, untold->events == 1 ? "" : "s",
			    untold->reason);
	if (untold->profiles)
		sender->say("the receiver rejected %s pushed profile%s: %s",
			    lb_format_count(untold->profiles).text,
			    untold->profiles == 1 ? "" : "s", untold->reason);
	untold->events = untold->profiles = 0;
	untold->next_time = lb_now() + TELLING_INTERVAL;
}

static void count_loss(struct lb_sender *sender, uint64_t events, uint64_t profiles,
		       const char *reason)
{
	if (!events && !profiles)
		return;
	sender->report.dropped += events;
	sender->report.rejected_profiles += profiles;
	sender->untold.events += events;
	sender->untold.profiles += profiles;
	lb_copy_text(sender->untold.reason, sizeof(sender->untold.reason), reason);
}

/* What is left of it counts as dropped. */
static void remove_period(struct lb_sender *sender, size_t index, const char *reason)
{
	struct lb_period *period = &sender->queue[index];

	count_loss(sender, period->events, 0, reason);
	sender->report.queued -= period->events;
	sender->report.queued_bytes -= period->size;
	lb_close(&period->fd);
	memmove(period, period + 1, (--sender->count - index) * sizeof(*period));
	if (index == 0)
		sender->sent_at = sender->requests = sender->deaths = 0;
}

static void set_state(struct lb_sender *sender, enum lb_push_state state, const char *reason)
{
	struct lb_push_report *report = &sender->report;

	if (state == LB_PUSH_OK && report->state != LB_PUSH_OK)
		sender->say("pushes work again");
	if (state != LB_PUSH_OK && state != report->state)
		sender->say("cannot push to %s: %s", report->url, reason);
	report->state = state;
	lb_copy_text(report->reason, sizeof(report->reason), reason);
}

static int stop_companion(struct lb_sender *sender)
{
	if (sender->companion.pid && sender->loop)
		lb_loop_remove(sender->loop, sender->companion.fd);
	return lb_companion_stop(&sender->companion);
}

static struct lb_error *start_companion(struct lb_sender *sender)
{
	LB_TRY(lb_companion_start(&sender->companion, &lb_push_companion, -1, NULL, NULL));
	if (sender->loop)
		LB_TRY(lb_loop_add(sender->loop, sender->companion.fd, EPOLLIN, &sender->watch));
	return lb_message_send(sender->companion.fd, sender->receiver, -1);
}

/* So that hosts which failed together do not come back together. */
static uint64_t jitter(uint64_t most)
{
	return lb_hash_u64(lb_now()) % (most + 1);
}

static void retry_later(struct lb_sender *sender, const char *reason, uint64_t retry_after)
{
	uint64_t now = lb_now();

	sender->sent_at = 0;
	sender->report.outages++;
	set_state(sender, LB_PUSH_OUTAGE, reason);
	sender->backoff = LB_MIN(2 * sender->backoff ?: FIRST_BACKOFF, LONGEST_BACKOFF);
	sender->not_before = now + retry_after;
	sender->report.retry_at =
		now + (retry_after ?: sender->backoff / 2) + jitter(sender->backoff / 2);
	if (sender->loop)
		lb_timer_once(&sender->timer, sender->report.retry_at - now);
}

static struct lb_error *send_first(struct lb_sender *sender)
{
	const struct lb_period *period = sender->queue;
	json_auto_t *message =
		json_pack("{sIsIsI}", "since", (json_int_t)period->range.since, "until",
			  (json_int_t)period->range.until, "skip", (json_int_t)sender->requests);

	LB_TRY(sender->companion.pid ? NULL : start_companion(sender));
	LB_TRY(lb_message_send(sender->companion.fd, message, period->fd));
	sender->sent_at = lb_now();
	return NULL;
}

static void go_on(struct lb_sender *sender)
{
	bool may_send = sender->count && !sender->sent_at && !sender->report.retry_at;
	LB_OWNED(lb_error) error = may_send ? send_first(sender) : NULL;

	if (error) {
		stop_companion(sender);
		retry_later(sender, error->message, 0);
	}
	tell_losses(sender);
}

static void on_timer(struct lb_timer *timer)
{
	struct lb_sender *sender = LB_CONTAINER_OF(timer, struct lb_sender, timer);

	sender->report.retry_at = 0;
	go_on(sender);
}

static void lose_companion(struct lb_sender *sender, const char *how)
{
	int crash = stop_companion(sender);
	char reason[128];

	snprintf(reason, sizeof(reason), "%s %s%s", lb_push_companion.program,
		 crash ? "crashed with " : how, crash ? lb_signal_name(crash).text : "");
	if (crash)
		sender->say("%s", reason);
	if (!sender->sent_at)
		return;
	retry_later(sender, reason, 0);
	if (++sender->deaths == MOST_DEATHS)
		remove_period(sender, 0, reason);
}

/* The companion reads its certificates while it is still root, so only a new one sees renewed ones.
 */
static void renew_certificates(struct lb_sender *sender)
{
	if (sender->report.state != LB_PUSH_OK &&
	    json_object_size(json_object_get(sender->receiver, "files")))
		stop_companion(sender);
}

/* The companion faces the network, so its words are checked like any from outside. */
static uint64_t number_in(const json_t *reply, const char *key, uint64_t most)
{
	return LB_MIN((uint64_t)json_integer_value(json_object_get(reply, key)), most);
}

static void count_request(struct lb_sender *sender, const json_t *reply, bool is_accepted,
			  const char *reason)
{
	struct lb_push_report *report = &sender->report;
	uint64_t events = number_in(reply, "events", sender->queue->events);

	sender->queue->events -= events;
	sender->requests++;
	sender->backoff = 0;
	report->queued -= events;
	report->pushed += is_accepted ? events : 0;
	report->accepted += is_accepted;
	report->refusals += !is_accepted;
	set_state(sender, is_accepted ? LB_PUSH_OK : LB_PUSH_REFUSED, reason);
	count_loss(sender, is_accepted ? 0 : events, number_in(reply, "rejected", events), reason);
}

static void take_reply(struct lb_sender *sender, const json_t *reply)
{
	const char *outcome = json_string_value(json_object_get(reply, "outcome")) ?: "";
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, json_string_value(json_object_get(reply, "reason")) ?: "");

	const char *reason = lb_buffer_text(&printable);

	if (strcmp(outcome, "accepted") == 0 || strcmp(outcome, "refused") == 0)
		count_request(sender, reply, *outcome == 'a', reason);
	else if (strcmp(outcome, "done") == 0)
		remove_period(sender, 0, "they could not be read back");
	else if (strcmp(outcome, "retry") == 0)
		retry_later(sender, reason,
			    number_in(reply, "retry_after", LONGEST_RETRY_AFTER / LB_SECOND) *
				    LB_SECOND);
	if (!sender->sent_at)
		renew_certificates(sender);
}

static struct lb_error *on_reply(struct lb_watch *watch)
{
	struct lb_sender *sender = LB_CONTAINER_OF(watch, struct lb_sender, watch);
	json_auto_t *reply = NULL;
	LB_OWNED(lb_error) error = lb_message_receive(sender->companion.fd, &reply, NULL);

	if (error && error->os_error == ENOMEM)
		lose_companion(sender, "could not be heard: out of memory");
	else if (error || !sender->sent_at)
		lose_companion(sender, "died");
	else
		take_reply(sender, reply);
	go_on(sender);
	return NULL;
}

struct lb_error *lb_sender_start(struct lb_sender *sender, struct lb_loop *loop)
{
	sender->report.url = json_string_value(json_object_get(sender->receiver, "url"));
	sender->watch.ready = on_reply;
	LB_TRY(lb_timer_open(&sender->timer, loop, on_timer));
	sender->loop = loop;
	return NULL;
}

static void make_room(struct lb_sender *sender, uint64_t size)
{
	size_t oldest_idle = !!sender->sent_at;

	while (sender->count > oldest_idle &&
	       (sender->count == LB_MOST_QUEUED_PERIODS ||
		sender->report.queued_bytes + size > MOST_QUEUED_BYTES))
		remove_period(sender, oldest_idle, "the queue was full");
}

void lb_sender_add(struct lb_sender *sender, struct lb_period period, struct lb_error *error)
{
	if (sender->sent_at && lb_now() - sender->sent_at > LONGEST_ATTEMPT)
		lose_companion(sender, "did not answer");
	if (error)
		count_loss(sender, period.events, 0, error->message);
	lb_error_free(error);
	if (period.fd >= 0) {
		make_room(sender, period.size);
		sender->queue[sender->count++] = period;
		sender->report.queued += period.events;
		sender->report.queued_bytes += period.size;
	}
	go_on(sender);
}

void lb_sender_stop(struct lb_sender *sender)
{
	if (!sender->loop)
		return;
	if (sender->companion.pid)
		lb_loop_remove(sender->loop, sender->companion.fd);
	lb_timer_close(&sender->timer);
	sender->loop = NULL;
	sender->deadline = lb_now() + TIME_TO_STOP;
	if (lb_now() >= sender->not_before)
		sender->report.retry_at = 0;
	go_on(sender);
}

void lb_sender_release(struct lb_sender *sender)
{
	lb_sender_stop(sender);
	while (sender->sent_at) {
		struct timespec left = lb_timespec(lb_sub_or_zero(sender->deadline, lb_now()));

		if (ppoll(&(struct pollfd){sender->companion.fd, POLLIN}, 1, &left, NULL) <= 0)
			break;
		lb_error_free(on_reply(&sender->watch));
	}
	stop_companion(sender);
	while (sender->count)
		remove_period(sender, 0, "the recorder stopped before the receiver took them");
	sender->untold.next_time = 0;
	tell_losses(sender);
	json_decref(sender->receiver);
}
