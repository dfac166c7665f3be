#include "recorder/triggers/triggers.h"

#include <inttypes.h>

#include "base/clock.h"

#define POLL_INTERVAL (900 * LB_MILLISECOND)
/* Listing waits visits every thread of the host, so a trigger that is on by default does so seldom.
 */
#define HANG_INTERVAL (10 * LB_SECOND)
#define SHORTEST_HANG (12 * LB_SECOND)

struct observer {
	struct lb_sink sink;
	struct lb_alarms *alarms;
};

void lb_triggers_init(struct lb_triggers *triggers, struct lb_capture *capture, const char *prefix,
		      lb_log_function *say)
{
	triggers->capture = capture;
	triggers->say = say;
	triggers->alarms.matcher.catalog = capture->catalog;
	triggers->hooks = (struct lb_hooks){{.on_sealed = lb_hook_run}, say};
	triggers->quota = (struct lb_quota){
		{.after_writing = lb_quota_enforce, .next = &triggers->hooks.consumer}, prefix};
	triggers->consumers = &triggers->quota.consumer;
}

void lb_triggers_configure(struct lb_triggers *triggers,
			   const struct lb_recorder_settings *settings)
{
	triggers->settings = settings;
	triggers->alarms.rules = &settings->triggers;
	triggers->alarms.cooldown = settings->cooldown;
	triggers->quota.limit = settings->quota;
	triggers->hooks.program = settings->hook;
	triggers->hooks.timeout = settings->hook_timeout;
	lb_rule_matcher_release(&triggers->alarms.matcher);
}

static void release_entry(struct lb_trigger_log_entry *entry)
{
	lb_trigger_info_release(&entry->info);
	free(entry->path);
	free(entry->failure);
}

/* Takes the alarm that was being saved. */
static void on_saved(void *context, struct lb_save *save)
{
	struct lb_triggers *triggers = context;
	struct lb_trigger_log_entry entry = {
		.info = triggers->saving.info,
		.path = save->error ? NULL : strdup(save->path),
		.failure = save->error ? strdup(save->error->message) : NULL,
	};

	if (save->error)
		triggers->say("%s, but there is no snapshot: %s", entry.info.text,
			      save->error->message);
	else
		triggers->say("%s; see %s", entry.info.text, save->path);
	triggers->alarms.outcomes[triggers->saving.kind]
				 [save->error ? LB_OUTCOME_FAILED : LB_OUTCOME_SAVED]++;
	triggers->saving = (struct lb_alarm){0};
	if (triggers->log.count == LB_TRIGGER_LOG_SIZE) {
		release_entry(triggers->log.items);
		lb_vector_remove_first(&triggers->log);
	}
	if (!lb_vector_push(&triggers->log, entry))
		release_entry(&entry);
}

static struct lb_error *observe(struct lb_sink *sink, const struct lb_event *event)
{
	lb_alarms_observe(LB_CONTAINER_OF(sink, struct observer, sink)->alarms, event);
	return NULL;
}

/* A deadlock never ends, so it never becomes an event by itself. */
static void look_at_ongoing(struct lb_triggers *triggers, bool for_hangs)
{
	struct observer observer = {{observe}, &triggers->alarms};

	lb_vector_for_each(rule, &triggers->settings->triggers.items)
		if (rule->kind == LB_TRIGGER_WAIT || rule->kind == LB_TRIGGER_SPAN)
			lb_capture_ongoing(triggers->capture, rule->threshold, &observer.sink);
		else if (rule->kind == LB_TRIGGER_STALL && for_hangs)
			lb_capture_ongoing(triggers->capture,
					   LB_MAX((uint64_t)rule->threshold, SHORTEST_HANG),
					   &observer.sink);
}

void lb_triggers_poll(struct lb_triggers *triggers)
{
	uint64_t now = triggers->capture->harvested;

	if (now - triggers->polled < POLL_INTERVAL)
		return;
	look_at_ongoing(triggers, triggers->polled &&
					  now / HANG_INTERVAL != triggers->polled / HANG_INTERVAL);
	triggers->polled = now;
	lb_alarms_expire(&triggers->alarms, now);
	lb_hooks_poll(&triggers->hooks, now);
	if (triggers->alarms.missed != triggers->missed_before)
		triggers->say("%" PRIu64 " triggers got no snapshot: too many came at once",
			      triggers->alarms.missed - triggers->missed_before);
	triggers->missed_before = triggers->alarms.missed;
}

/* Waiting any longer would let the moment itself fall out of the history. */
static uint64_t time_after(const struct lb_recorder_settings *settings)
{
	return LB_MIN(settings->after,
		      settings->history - LB_MIN(settings->before, settings->history / 2));
}

uint64_t lb_triggers_next_due(const struct lb_triggers *triggers)
{
	if (triggers->saving.info.kind || !triggers->alarms.pending.count)
		return LB_FOREVER;
	return triggers->alarms.pending.items[0].info.time + time_after(triggers->settings);
}

struct lb_save lb_triggers_take(struct lb_triggers *triggers)
{
	const struct lb_trigger_info *info = &triggers->saving.info;

	lb_alarms_take(&triggers->alarms, &triggers->saving);
	return (struct lb_save){
		.since = lb_sub_or_zero(info->time, triggers->settings->before),
		.trigger = info,
		.path = lb_quota_path(triggers->quota.prefix, info->kind, info->container,
				      triggers->saving.tenant),
		.consumers = triggers->consumers,
		.done = on_saved,
		.context = triggers,
	};
}

void lb_triggers_claim(struct lb_triggers *triggers, struct lb_save *save)
{
	struct lb_alarm other;

	if (!lb_alarms_take(&triggers->alarms, &triggers->saving))
		return;

	LB_OWNED(lb_error)
	error = lb_trigger_info_copy(&save->excerpt->meta.trigger, &triggers->saving.info);

	save->done = on_saved;
	save->context = triggers;
	if (error)
		triggers->say("%s", error->message);
	else /* The user named this file, so it is no concern of the quota's. */
		save->consumers = &triggers->hooks.consumer;
	while (lb_alarms_take(&triggers->alarms, &other)) {
		lb_note_as(&save->excerpt->meta.notes, LB_NOTE_TRIGGER, "also: %s",
			   other.info.text);
		triggers->say("%s", other.info.text);
		lb_trigger_info_release(&other.info);
	}
}

void lb_triggers_release(struct lb_triggers *triggers)
{
	lb_alarms_release(&triggers->alarms);
	lb_trigger_info_release(&triggers->saving.info);
	lb_vector_for_each(entry, &triggers->log)
		release_entry(entry);
	lb_vector_release(&triggers->log);
}
