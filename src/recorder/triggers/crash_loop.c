#include "recorder/triggers/crash_loop.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "model/incident.h"
#include "model/tenant.h"

#define MAX_FAILURES 4096
#define LONG_LIFE (30 * LB_SECOND)
#define LOOP_MEMORY (10 * LB_MINUTE) /* Kubernetes waits up to five before a restart */
#define END_LATENESS (10 * LB_SECOND)
#define SHELL_SIGNAL_BASE 128

struct exit {
	struct lb_range life;
	uint64_t status, signal; /* one is LB_ABSENT */
};

struct failures {
	struct lb_series_head series;
	struct exit last;
	uint64_t count;
};

static bool has_failed(const struct exit *exit)
{
	return exit->signal != LB_ABSENT || (exit->status && exit->status != LB_ABSENT);
}

/* As by a deploy. An OOM kill has a trigger of its own. */
static bool was_stopped(const struct exit *exit)
{
	uint64_t signal =
		exit->signal != LB_ABSENT ? exit->signal : exit->status - SHELL_SIGNAL_BASE;

	return signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP ||
	       signal == SIGPIPE;
}

static struct failures *add_failures(struct lb_series_table *table,
				     const struct lb_catalog *catalog, uint64_t key,
				     const struct lb_event *event)
{
	return lb_series_find(table, key)
		       ?: lb_series_add(table, MAX_FAILURES, key, sizeof(struct failures),
					lb_task_tenant(catalog, event->at[LB_COL_TASK]));
}

/* True as the count reaches the threshold. Workers that fail together count once. */
static bool count_exit(struct failures *failures, const struct exit *exit, uint64_t threshold)
{
	struct lb_range last = failures->last.life;

	if (!has_failed(exit)) {
		*failures = (struct failures){.series.tenant = failures->series.tenant};
		return false;
	}
	failures->series.expires = exit->life.until + LOOP_MEMORY;
	if (was_stopped(exit) || (exit->life.since < last.until && last.since < exit->life.until))
		return false;
	failures->last = *exit;
	return ++failures->count == threshold;
}

static bool describe(const struct failures *failures, struct lb_rule_hit *hit)
{
	const struct exit *last = &failures->last;
	char status[32];

	snprintf(status, sizeof(status), "status %d", (int)last->status);
	snprintf(hit->text, sizeof(hit->text), "failed %d times in a row, last with %s",
		 (int)failures->count,
		 last->signal == LB_ABSENT ? status : lb_signal_name(last->signal).text);
	return true;
}

static uint64_t instance_key(const struct lb_catalog *catalog, lb_id container)
{
	return lb_hash_u64(lb_get_container(catalog, container)->instance);
}

/* Only the container's end will tell its own process from one that was run in it, as a probe is. */
static void keep_for_end(struct lb_series_table *table, const struct lb_catalog *catalog,
			 lb_id container, const struct lb_event *event, const struct exit *exit)
{
	struct failures *kept =
		add_failures(table, catalog, instance_key(catalog, container), event);

	/* The others die with it, and may be reported later. */
	if (!kept || (kept->count && was_stopped(exit) &&
		      exit->life.until < kept->last.life.until + LB_SECOND))
		return;
	kept->series.expires = exit->life.until + END_LATENESS;
	kept->last = *exit;
	kept->count = 1;
}

static bool match_exit(struct lb_series_table *table, const struct lb_catalog *catalog,
		       const struct lb_trigger_rule *rule, const struct lb_event *event,
		       struct lb_rule_hit *hit)
{
	const uint64_t *at = event->at;
	lb_id container = lb_get_task(catalog, at[LB_COL_TASK])->container;
	lb_id parents = lb_get_task(catalog, at[LB_COL_OTHER_TASK])->container;
	uint64_t lifetime = at[LB_COL_LIFETIME];
	struct exit exit = {{lb_sub_or_zero(at[LB_COL_TIME], lifetime), at[LB_COL_TIME]},
			    at[LB_COL_STATUS],
			    at[LB_COL_SIGNAL]};

	if (lifetime == LB_ABSENT)
		return false;
	if (container && instance_key(catalog, container) != instance_key(catalog, parents)) {
		keep_for_end(table, catalog, container, event, &exit);
		return false;
	}

	uint64_t key = lb_series_key(instance_key(catalog, container) ^ (uintptr_t)rule,
				     lb_get_string(catalog, at[LB_COL_NAME])) ^
		       lb_hash_u64(at[LB_COL_PARENT]);
	struct failures *failures = lb_series_find(table, key);

	if (lifetime >= LONG_LIFE && has_failed(&exit))
		failures = add_failures(table, catalog, key, event);
	else if (!failures || !failures->series.expires)
		return false;
	return failures && count_exit(failures, &exit, rule->threshold) && describe(failures, hit);
}

static bool match_end(struct lb_series_table *table, const struct lb_catalog *catalog,
		      const struct lb_trigger_rule *rule, const struct lb_event *event,
		      struct lb_rule_hit *hit)
{
	lb_id container = lb_get_task(catalog, event->at[LB_COL_TASK])->container;
	const struct failures *kept = lb_series_find(table, instance_key(catalog, container));
	uint64_t key =
		lb_series_key(lb_service_key(catalog, container) ^ (uintptr_t)rule,
			      lb_get_string(catalog, lb_get_container(catalog, container)->pod));

	if (!kept)
		return false;

	struct failures *failures = has_failed(&kept->last)
					    ? add_failures(table, catalog, key, event)
					    : lb_series_find(table, key);

	return failures && count_exit(failures, &kept->last, rule->threshold) &&
	       describe(failures, hit);
}

bool lb_match_crash_loop(struct lb_series_table *table, const struct lb_catalog *catalog,
			 const struct lb_trigger_rule *rule, const struct lb_event *event,
			 struct lb_rule_hit *hit)
{
	if (event->stream == LB_STREAM_PROCESS)
		return event->at[LB_COL_PROCESS_KIND] == LB_PROCESS_EXIT &&
		       match_exit(table, catalog, rule, event, hit);
	return event->stream == LB_STREAM_LIFECYCLE &&
	       event->at[LB_COL_LIFECYCLE_KIND] == LB_CONTAINER_ENDED &&
	       match_end(table, catalog, rule, event, hit);
}
