#include "recorder/triggers/triggers.h"

#include <inttypes.h>

#include "base/clock.h"
#include "recorder/recorder.h"
#include "recorder/triggers/quota.h"
#include "ship/upload/uploader.h"

#define POLL_INTERVAL (900 * LB_MILLISECOND)

struct observer {
	struct lb_sink sink;
	struct lb_alarms *alarms;
};

void lb_triggers_configure(struct lb_recorder *recorder)
{
	struct lb_alarms *alarms = &recorder->triggers.alarms;

	alarms->rules = &recorder->settings->triggers;
	alarms->cooldown = recorder->settings->cooldown;
	alarms->matcher.catalog = &recorder->catalog;
	lb_rule_matcher_release(&alarms->matcher);
}

static void release_outcome(struct lb_trigger_outcome *outcome)
{
	lb_trigger_info_release(&outcome->info);
	free(outcome->path);
	free(outcome->failure);
}

/* Takes the alarm that was being saved. */
static void log_outcome(struct lb_triggers *triggers, const struct lb_save *save)
{
	struct lb_trigger_outcome outcome = {
		.info = triggers->saving.info,
		.path = save->error ? NULL : strdup(save->path),
		.failure = save->error ? strdup(save->error->message) : NULL,
	};

	triggers->alarms
		.fates[triggers->saving.kind][save->error ? LB_FATE_FAILED : LB_FATE_SAVED]++;
	triggers->saving = (struct lb_alarm){0};
	if (triggers->log.count == LB_TRIGGER_LOG_SIZE) {
		release_outcome(triggers->log.items);
		lb_vector_remove_first(&triggers->log);
	}
	if (!lb_vector_push(&triggers->log, outcome))
		release_outcome(&outcome);
}

static void tell(struct lb_recorder *recorder, struct lb_error *error)
{
	if (error)
		recorder->say("%s", error->message);
	lb_error_free(error);
}

static void hand_to_uploader(struct lb_recorder *recorder, const struct lb_save *save)
{
	if (save->queue_error) {
		recorder->say("%s will not be uploaded: %s", save->path,
			      save->queue_error->message);
		lb_uploader_count_loss(recorder->uploader, recorder->triggers.saving.info.kind);
	}
	lb_uploader_wake(recorder->uploader);
}

void lb_triggers_saved(void *context, struct lb_save *save)
{
	struct lb_recorder *recorder = context;
	struct lb_triggers *triggers = &recorder->triggers;
	const struct lb_recorder_settings *settings = recorder->settings;
	const struct lb_trigger_info *info = &triggers->saving.info;

	if (!info->kind)
		return;
	if (save->error)
		recorder->say("%s, but there is no snapshot: %s", info->text, save->error->message);
	else
		recorder->say("%s; see %s", info->text, save->path);
	if (!save->error && save->upload_queue)
		hand_to_uploader(recorder, save);
	if (!save->error && settings->hook)
		tell(recorder, lb_hook_start(&triggers->hooks, settings->hook, save->path, info,
					     lb_now() + settings->hook_timeout));
	log_outcome(triggers, save);
}

static void save_alarm(struct lb_recorder *recorder)
{
	const struct lb_alarm *alarm = &recorder->triggers.saving;
	struct lb_save save = {
		.path = lb_quota_path(recorder->snapshot_prefix, alarm->info.kind,
				      alarm->info.container, alarm->tenant),
		.quota_prefix = recorder->snapshot_prefix,
		.quota = recorder->settings->quota,
		.upload_queue = recorder->uploader ? lb_uploader_queue(recorder->uploader) : NULL,
		.done = lb_triggers_saved,
		.context = recorder,
	};

	lb_recorder_submit(recorder, save,
			   lb_sub_or_zero(alarm->info.time, recorder->settings->before),
			   &alarm->info);
}

static struct lb_error *observe(struct lb_sink *sink, const struct lb_event *event)
{
	lb_alarms_observe(LB_CONTAINER_OF(sink, struct observer, sink)->alarms, event);
	return NULL;
}

/* A deadlock never ends, so it never becomes an event by itself. */
static void look_at_ongoing(struct lb_recorder *recorder)
{
	struct observer observer = {{observe}, &recorder->triggers.alarms};

	lb_vector_for_each(rule, &recorder->settings->triggers.items)
		if (rule->kind == LB_TRIGGER_WAIT || rule->kind == LB_TRIGGER_SPAN)
			lb_capture_ongoing(&recorder->capture, rule->threshold, &observer.sink);
}

static void poll_each_second(struct lb_recorder *recorder)
{
	struct lb_triggers *triggers = &recorder->triggers;
	uint64_t now = recorder->capture.harvested;

	if (now - triggers->polled < POLL_INTERVAL)
		return;
	triggers->polled = now;
	look_at_ongoing(recorder);
	lb_alarms_expire(&triggers->alarms, now);
	for (struct lb_error *error; (error = lb_hooks_tend(&triggers->hooks, now));)
		tell(recorder, error);
	if (triggers->alarms.missed != triggers->missed_before)
		recorder->say("%" PRIu64 " triggers got no snapshot: too many came at once",
			      triggers->alarms.missed - triggers->missed_before);
	triggers->missed_before = triggers->alarms.missed;
}

/* Waiting any longer would let the moment itself fall out of the history. */
static uint64_t time_after(const struct lb_recorder_settings *settings)
{
	return LB_MIN(settings->after,
		      settings->history - LB_MIN(settings->before, settings->history / 2));
}

uint64_t lb_triggers_tend(struct lb_recorder *recorder)
{
	struct lb_triggers *triggers = &recorder->triggers;
	uint64_t after = time_after(recorder->settings);

	poll_each_second(recorder);
	/* One at a time, so that a wave of incidents never holds more than one copy of the history.
	 */
	if (!triggers->saving.info.kind && triggers->alarms.pending.count &&
	    lb_alarms_take(&triggers->alarms, lb_sub_or_zero(lb_now(), after), &triggers->saving))
		save_alarm(recorder);
	if (triggers->saving.info.kind || !triggers->alarms.pending.count)
		return LB_FOREVER;
	return triggers->alarms.pending.items[0].info.time + after;
}

void lb_triggers_finish(struct lb_recorder *recorder)
{
	struct lb_triggers *triggers = &recorder->triggers;

	lb_saver_finish(recorder->saver);
	/* Counted, since each snapshot's own harvest may raise more. */
	for (size_t owed = triggers->alarms.pending.count; owed; owed--) {
		lb_alarms_take(&triggers->alarms, LB_FOREVER, &triggers->saving);
		save_alarm(recorder);
		lb_saver_finish(recorder->saver);
	}
}

void lb_triggers_claim(struct lb_recorder *recorder, struct lb_save *save)
{
	struct lb_triggers *triggers = &recorder->triggers;
	struct lb_alarm other;

	lb_saver_finish(recorder->saver);
	if (lb_alarms_take(&triggers->alarms, LB_FOREVER, &triggers->saving))
		tell(recorder, lb_trigger_info_copy(&lb_excerpt_meta(save->excerpt)->trigger,
						    &triggers->saving.info));
	while (lb_alarms_take(&triggers->alarms, LB_FOREVER, &other)) {
		lb_note_as(&lb_excerpt_meta(save->excerpt)->notes, LB_NOTE_TRIGGER, "also: %s",
			   other.info.text);
		recorder->say("%s", other.info.text);
		lb_trigger_info_release(&other.info);
	}
}

void lb_triggers_release(struct lb_triggers *triggers)
{
	lb_alarms_release(&triggers->alarms);
	lb_trigger_info_release(&triggers->saving.info);
	lb_vector_for_each(outcome, &triggers->log)
		release_outcome(outcome);
	lb_vector_release(&triggers->log);
}
