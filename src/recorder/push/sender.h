/*
 * Keeps periods until lookback-push has delivered them, oldest first, and counts what is dropped.
 *
 * The queue and the retries are here, so the companion holds nothing but its connection, and may
 * die or be replaced at any time. The two exchange the messages of control/message.h:
 *
 *   to it, first:      the receiver, from settings.h
 *   to it, with a file: {since, until, skip}, where `skip` requests of that period are dealt with
 *   from it, for each request: {outcome: "accepted" or "refused", events, rejected, reason}
 *   from it, last:      {outcome: "done"}, or {outcome: "retry", reason, retry_after}
 */
#pragma once

#include <jansson.h>

#include "base/io/timer.h"
#include "recorder/push/period.h"
#include "ship/companion.h"

#define LB_MOST_QUEUED_PERIODS 30

enum lb_push_state {
	LB_PUSH_OK,
	LB_PUSH_OUTAGE,	 /* the last request will be tried again */
	LB_PUSH_REFUSED, /* it will not */
};

struct lb_push_report {
	const char *url;
	enum lb_push_state state;
	char reason[512]; /* for that state */
	uint64_t retry_at;
	uint64_t pushed, queued, dropped; /* events */
	uint64_t queued_bytes;
	uint64_t rejected_profiles;	      /* in requests that were accepted in part */
	uint64_t accepted, outages, refusals; /* requests */
};

/* Set `say` and `receiver`, which it owns, and zero the rest. */
struct lb_sender {
	lb_log_function *say;
	json_t *receiver;
	struct lb_push_report report;

	/* Private. */
	struct lb_loop *loop; /* NULL once it is stopping */
	struct lb_watch watch;
	struct lb_timer timer;
	struct lb_companion companion;
	struct lb_period queue[LB_MOST_QUEUED_PERIODS];
	size_t count;
	uint64_t sent_at;	      /* of the first period, while the companion has it; or 0 */
	unsigned requests, deaths;    /* in that period */
	uint64_t backoff, not_before; /* the second is the receiver's wish */
	uint64_t deadline;
	struct {
		uint64_t events, profiles, next_time;
		char reason[512];
	} untold; /* losses that the log has yet to get */
};

struct lb_error *lb_sender_start(struct lb_sender *sender, struct lb_loop *loop);
/* Takes over what lb_period_end() gave, with its error. */
void lb_sender_add(struct lb_sender *sender, struct lb_period period, struct lb_error *error);
/* Leaves the loop, and begins a last try. */
void lb_sender_stop(struct lb_sender *sender);
/* Waits for that try until a moment after the stop. Safe at any stage. */
void lb_sender_release(struct lb_sender *sender);
