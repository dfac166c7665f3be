#include "recorder/triggers/alarms.h"

#include "base/clock.h"
#include "base/collections/buffer.h"
#include "model/pattern.h"
#include "model/tenant.h"

#define MAX_PENDING 64
/* Events reach us up to a harvest late, and a wait only when it ends. */
#define LATENESS LB_MINUTE

static bool is_called(const struct lb_catalog *catalog, lb_id id, const char *pattern)
{
	const struct lb_container *container = lb_get_container(catalog, id);
	const char *name = lb_get_string(catalog, container->name);

	return id && (lb_name_fits(pattern, name) ||
		      lb_id_fits(pattern, lb_get_string(catalog, container->runtime_id), name,
				 LB_ID_PREFIX_RECORDING));
}

static bool applies_to(const struct lb_trigger_rule *rule, const struct lb_catalog *catalog,
		       lb_id container)
{
	return !rule->container[0] || is_called(catalog, container, rule->container) ||
	       is_called(catalog, lb_get_container(catalog, container)->owner, rule->container);
}

/*
 * The outermost container, since a tenant can make any number inside it, and by its name, so that
 * one that restarts stays the same. Where no runtime vouches for the name, its cgroup stands in.
 */
static void identify(const struct lb_catalog *catalog, lb_id id, enum lb_trigger_kind kind,
		     struct lb_alarm *alarm)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer who = {0};
	const struct lb_container *container = lb_get_container(catalog, lb_outermost(catalog, id));

	lb_buffer_printf(&who, "%s\n", lb_get_string(catalog, container->pod_namespace));

	size_t namespace_size = who.size;

	lb_buffer_printf(
		&who, "%s\n%s", lb_get_string(catalog, container->pod),
		lb_get_string(catalog, container->runtime ? container->name : container->cgroup));
	alarm->cooldown_key = lb_stable_hash(who.bytes, who.size) + kind;
	/* A Kubernetes tenant can make any number of pods, too. */
	alarm->tenant =
		lb_stable_hash(who.bytes, container->pod_namespace ? namespace_size : who.size);
}

static bool is_cooling(const struct lb_alarms *alarms, const struct lb_alarm *alarm, uint64_t time)
{
	uint64_t last = lb_map_get(&alarms->last_raised, alarm->cooldown_key);

	/* One at a time, or a tenant with no cooldown could fill the list. */
	lb_vector_for_each(pending, &alarms->pending)
		if (pending->cooldown_key == alarm->cooldown_key)
			return true;
	return last && time < last + alarms->cooldown;
}

/* A loop of crashes has had its snapshot already. */
static bool repeats_a_crash(const struct lb_alarms *alarms, const struct lb_alarm *alarm)
{
	return alarm->kind == LB_TRIGGER_CRASH_LOOP &&
	       lb_map_get(&alarms->last_raised,
			  alarm->cooldown_key - alarm->kind + LB_TRIGGER_CRASH);
}

static void put_subject(struct lb_buffer *text, const struct lb_catalog *catalog,
			const struct lb_task *task)
{
	const char *container =
		lb_get_string(catalog, lb_get_container(catalog, task->container)->name);

	if (task->pid > 0)
		lb_buffer_printf(text, "%s (pid %d)%s%s", lb_get_string(catalog, task->comm),
				 task->pid, *container ? " in " : "", container);
	else if (task->container || !task->cgroup)
		lb_buffer_printf(text, "%s", *container ? container : "the host");
	else
		lb_buffer_printf(text, "cgroup %s", lb_get_string(catalog, task->cgroup));
}

static struct lb_error *describe(const struct lb_catalog *catalog, const struct lb_task *task,
				 const struct lb_trigger_rule *rule, const struct lb_rule_hit *hit,
				 struct lb_trigger_info *info)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	lb_id name = lb_get_container(catalog, task->container)->name;

	put_subject(&text, catalog, task);
	lb_buffer_printf(&text, " %s", hit->text);

	struct lb_trigger_info borrowed = {
		.kind = (char *)lb_trigger_kind_name(rule->kind),
		.text = (char *)lb_buffer_text(&text),
		.time = hit->time,
		.container = name ? (char *)lb_get_string(catalog, name) : NULL,
		.cgroup = task->cgroup ? (char *)lb_get_string(catalog, task->cgroup) : NULL,
		.pid = LB_MAX(task->pid, 0),
	};

	return lb_trigger_info_copy(info, &borrowed);
}

static void miss(struct lb_alarms *alarms, struct lb_alarm *alarm)
{
	lb_trigger_info_release(&alarm->info);
	alarms->missed++;
	alarms->outcomes[alarm->kind][LB_OUTCOME_MISSED]++;
}

/* In a full list, whoever is owed the most gives up their newest. */
static bool make_room(struct lb_alarms *alarms, lb_tenant_id asker)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares owed = {0};
	struct lb_alarm *newest = NULL;

	if (alarms->pending.count < MAX_PENDING)
		return true;
	lb_vector_for_each(pending, &alarms->pending)
		lb_shares_take(&owed, pending->tenant, 1);

	lb_tenant_id loser = lb_shares_loser(&owed, asker, 1);

	lb_vector_for_each(pending, &alarms->pending)
		if (pending->tenant == loser && loser != asker)
			newest = pending;
	if (!newest)
		return false;
	lb_map_remove(&alarms->last_raised, newest->cooldown_key);
	miss(alarms, newest);
	lb_vector_remove_if(pending, &alarms->pending, pending == newest);
	return true;
}

static void raise_alarm(struct lb_alarms *alarms, const struct lb_trigger_rule *rule,
			const struct lb_task *task, const struct lb_rule_hit *hit)
{
	const struct lb_catalog *catalog = alarms->matcher.catalog;
	struct lb_alarm alarm = {.kind = rule->kind};

	identify(catalog, task->container, rule->kind, &alarm);
	if (repeats_a_crash(alarms, &alarm))
		return;
	if (is_cooling(alarms, &alarm, hit->time)) {
		alarms->suppressed++;
		alarms->outcomes[rule->kind][LB_OUTCOME_SUPPRESSED]++;
		return;
	}

	LB_OWNED(lb_error) error = describe(catalog, task, rule, hit, &alarm.info);

	if (error || !make_room(alarms, alarm.tenant) || !lb_vector_push(&alarms->pending, alarm)) {
		miss(alarms, &alarm);
		return;
	}
	lb_map_put(&alarms->last_raised, alarm.cooldown_key, LB_MAX(hit->time, 1));
}

void lb_alarms_observe(struct lb_alarms *alarms, const struct lb_event *event)
{
	const struct lb_catalog *catalog = alarms->matcher.catalog;
	const struct lb_task *task = lb_get_task(catalog, event->at[LB_COL_TASK]);
	struct lb_rule_hit hit;

	if (event->stream == LB_STREAM_CPU)
		return;
	lb_vector_for_each(rule, &alarms->rules->items)
		if (applies_to(rule, catalog, task->container) &&
		    lb_rule_match(&alarms->matcher, rule, event, &hit))
			raise_alarm(alarms, rule, task, &hit);
}

bool lb_alarms_take(struct lb_alarms *alarms, struct lb_alarm *alarm)
{
	if (!alarms->pending.count)
		return false;
	*alarm = alarms->pending.items[0];
	lb_vector_remove_first(&alarms->pending);
	return true;
}

static bool has_cooled(struct lb_map_entry *raised, void *before)
{
	return raised->value < *(const uint64_t *)before;
}

void lb_alarms_expire(struct lb_alarms *alarms, uint64_t now)
{
	uint64_t before = lb_sub_or_zero(now, alarms->cooldown + LATENESS);

	lb_map_remove_if(&alarms->last_raised, has_cooled, &before);
	lb_rule_matcher_expire(&alarms->matcher, now);
}

void lb_alarms_release(struct lb_alarms *alarms)
{
	lb_vector_for_each(alarm, &alarms->pending)
		lb_trigger_info_release(&alarm->info);
	lb_vector_release(&alarms->pending);
	lb_map_release(&alarms->last_raised);
	lb_rule_matcher_release(&alarms->matcher);
}
