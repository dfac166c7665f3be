/*
 * record --push. The recorder only copies events into periods (period.h) and queues those
 * (sender.h). Reading them, making profiles and the network are all left to lookback-push.
 *
 * A wait is pushed whole, with the period in which it ends. To push part of it sooner, every
 * waiting thread would have to be unwound in every period. That is done only for the last one.
 */
#pragma once

#include "recorder/push/sender.h"
#include "recorder/push/settings.h"
#include "recorder/recorder.h"

struct lb_pusher;

/* Before the recorder has any thread. Free *pusher even after a failure. */
struct lb_error *lb_pusher_new(const struct lb_push_settings *settings,
			       struct lb_recorder *recorder, struct lb_pusher **pusher);
/* After it has started, and before it runs. */
struct lb_error *lb_pusher_start(struct lb_pusher *pusher);
const struct lb_push_report *lb_pusher_report(const struct lb_pusher *pusher);
/* Before the recorder is closed: sends off the last period. It and the next take NULL. */
void lb_pusher_stop(struct lb_pusher *pusher);
/* Waits a moment for that, so call it once there are no rings to empty. */
void lb_pusher_free(struct lb_pusher *pusher);
