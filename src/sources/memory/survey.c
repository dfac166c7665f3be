#include "sources/memory/survey.h"

#include "host/cpus.h"
#include "model/census.h"
#include "sources/memory/census.h"

/* Early looks get 0.02% of each CPU. Those that a census cannot do without get 1% of one. */
#define TIME_PER_CPU_TIME 5000
#define TIME_PER_OVERDUE_CPU_TIME 100
#define FREE_CPU_TIME (200 * LB_MILLISECOND)
/* Memory is freed without a sample, so a process that has much is looked at this often. */
#define INTERVAL (4 * LB_SECOND)
#define MUCH (16 * LB_MIB)
#define STUCK (3 * LB_SECOND)
#define REST_AFTER_STUCK (2 * LB_MINUTE)
#define MOST_ROUNDS 16

static bool is_stuck(const struct lb_memory_survey *survey, lb_tenant_id tenant, uint64_t now)
{
	return now < lb_map_get(&survey->stuck_until, tenant) ||
	       lb_memory_rounds_alive() >= MOST_ROUNDS;
}

static bool has_rested(struct lb_map_entry *entry, void *now)
{
	return entry->value <= *(const uint64_t *)now;
}

static struct lb_error *leave_behind(struct lb_memory_survey *survey, uint64_t now)
{
	lb_tenant_id tenant = survey->round->at_work_on;

	lb_background_job_free(LB_STEAL(survey->job));
	lb_map_for_each(entry, &survey->holders->by_pid)
		((struct lb_holder *)entry->pointer)->was_touched = true;
	lb_map_remove_if(&survey->stuck_until, has_rested, &now);
	return lb_map_put(&survey->stuck_until, tenant, now + REST_AFTER_STUCK)
		       ? NULL
		       : lb_error_no_memory();
}

static bool is_due(const struct lb_holder *holder, uint64_t now)
{
	bool has_much = holder->pages.map.count || holder->state.footprint.memory >= MUCH;

	return !holder->read_at || holder->was_touched ||
	       now >= holder->read_at + (has_much ? INTERVAL : LB_CENSUS_RETELL);
}

/* Its sampled pages then count as resident, whether they are or not. */
static bool note_unread(struct lb_memory_survey *survey, const struct lb_holder *holder,
			uint64_t now, const char *reason)
{
	struct lb_gap gap = {LB_STREAM_MEMORY, {LB_MAX(holder->read_at, now - LB_SECOND), now},
			     reason,	       LB_ABSENT,
			     LB_ABSENT,	       holder->task};

	return !holder->pages.map.count ||
	       lb_tenant_losses_add(&survey->losses, &survey->holders->catalog, &gap);
}

static bool is_overdue(const struct lb_holder *holder, uint64_t now)
{
	return !holder->read_at || now >= holder->read_at + LB_CENSUS_RETELL;
}

static struct lb_fair_rate *rate_for(struct lb_memory_survey *survey, bool is_late)
{
	return is_late ? &survey->overdue_cpu_time : &survey->cpu_time;
}

static bool add_target(struct lb_memory_survey *survey, const struct lb_holder *holder,
		       uint64_t now)
{
	struct lb_memory_round *round = survey->round;
	struct lb_memory_target target = {
		.pid = holder->pages.pid,
		.tid = holder->tid,
		.serial = holder->serial,
		.tenant = holder->tenant,
		.turn = holder->read_at,
		.first_probe = round->probes.count,
		.probe_count = holder->pages.map.count,
		.is_overdue = is_overdue(holder, now),
		.must_probe = holder->was_touched,
		.must_not_block = is_stuck(survey, holder->tenant, now),
		.state = holder->state,
	};

	lb_map_for_each(entry, &holder->pages.map)
		if (!lb_vector_push(&round->probes, (struct lb_probe){entry->key, {entry->value}}))
			return false;
	return lb_vector_push(&round->targets, target);
}

static int by_turn(const void *left, const void *right)
{
	const struct lb_memory_target *a = left, *b = right;

	return LB_COMPARE(a->turn, b->turn) ?: LB_COMPARE(b->must_probe, a->must_probe);
}

/* Each tenant's processes go from the one that has waited longest, and tenants take turns. */
static void take_turns(struct lb_memory_round *round)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares turns = {0};

	lb_vector_sort(&round->targets, by_turn);
	lb_vector_for_each(target, &round->targets) {
		target->turn = lb_shares_held(&turns, target->tenant);
		lb_shares_take(&turns, target->tenant, 1);
	}
	lb_vector_sort(&round->targets, by_turn);
}

static bool choose_targets(struct lb_memory_survey *survey, uint64_t now, bool all)
{
	survey->time_per_cpu_time =
		survey->time_per_cpu_time ?: TIME_PER_CPU_TIME / lb_cpus_online() + 1;
	survey->cpu_time.burst = FREE_CPU_TIME * survey->time_per_cpu_time;
	survey->overdue_cpu_time.burst = FREE_CPU_TIME * TIME_PER_OVERDUE_CPU_TIME;
	survey->round->targets.count = survey->round->probes.count = 0;
	lb_map_for_each(entry, &survey->holders->by_pid) {
		const struct lb_holder *holder = entry->pointer;

		if (holder->ended_at || holder->is_oom_victim || !(all || is_due(holder, now)))
			continue;
		if (all || lb_fair_rate_allows(rate_for(survey, is_overdue(holder, now)),
					       holder->tenant, now)) {
			if (!add_target(survey, holder, now))
				return false;
		} else if (holder->read_at && now > holder->read_at + LB_CENSUS_LOOK_BACK &&
			   !note_unread(survey, holder, now, "too many pages to look up")) {
			return false;
		}
	}
	take_turns(survey->round);
	return true;
}

struct lb_error *lb_memory_survey_start(struct lb_memory_survey *survey, uint64_t now, bool all)
{
	struct lb_capture *capture = survey->holders->capture;

	LB_TRY(lb_tenant_losses_flush(&survey->losses, capture->catalog, &capture->emitter));
	if (survey->job && lb_background_job_is_under_way(survey->job)) {
		if (now < survey->time + STUCK)
			return NULL;
		LB_TRY(leave_behind(survey, now));
	}
	if (!survey->job) {
		if (!(survey->round = lb_memory_round_new()))
			return lb_error_no_memory();
		LB_TRY(lb_background_job_new(lb_memory_round_run, lb_memory_round_free,
					     survey->round, &survey->job));
	}
	if (!choose_targets(survey, now, all))
		return lb_error_no_memory();
	if (!survey->round->targets.count)
		return NULL;
	survey->time = now;
	return lb_background_job_start(survey->job);
}

/* One that is absent stays for another look, in case it has moved and we have yet to hear. */
static void apply_probe(struct lb_pages *pages, const struct lb_probe *probe)
{
	union lb_page page = probe->page;
	bool is_held =
		probe->is_resident && (probe->is_anonymous || page.backing == LB_BACKING_SHARED);

	if (lb_map_get(&pages->map, probe->key) != page.bits)
		return;
	if (!is_held && page.was_absent) {
		lb_map_remove(&pages->map, probe->key);
		return;
	}
	page.was_absent = !is_held;
	page.is_huge = probe->is_huge;
	if (is_held && probe->is_anonymous)
		page.backing = LB_BACKING_ANONYMOUS;
	lb_map_probe(&pages->map, probe->key)->value = page.bits;
}

static struct lb_error *apply(struct lb_memory_survey *survey,
			      const struct lb_memory_target *target, struct lb_sink *snapshot)
{
	struct lb_holders *holders = survey->holders;
	struct lb_holder *holder = lb_map_get_pointer(&holders->by_pid, target->pid);
	const char *failure =
		target->must_not_block ? "a process's memory is locked" : "cannot read pagemap";

	if (!target->was_read || !holder || holder->serial != target->serial || holder->ended_at ||
	    holder->is_oom_victim)
		return NULL;
	for (size_t i = 0; target->was_probed && i < target->probe_count; i++)
		apply_probe(&holder->pages, &survey->round->probes.items[target->first_probe + i]);
	if ((target->must_not_block || target->was_refused) &&
	    !note_unread(survey, holder, survey->time, failure))
		return lb_error_no_memory();
	holder->state = target->state;
	holder->read_at = survey->time;
	holder->was_touched = holder->touched_at > survey->time;
	LB_TRY(lb_census_write_counters(holders, holder, survey->time, snapshot));
	return snapshot || !holders->hooks
		       ? NULL
		       : lb_census_write(holders, holder, survey->time, false, NULL);
}

struct lb_error *lb_memory_survey_collect(struct lb_memory_survey *survey, uint64_t deadline,
					  struct lb_sink *snapshot)
{
	if (!survey->job || !lb_background_job_collect(survey->job, deadline))
		return NULL;
	lb_vector_for_each(target, &survey->round->targets) {
		lb_fair_rate_charge(rate_for(survey, target->is_overdue), target->tenant, lb_now(),
				    target->cpu_time * (target->is_overdue
								? TIME_PER_OVERDUE_CPU_TIME
								: survey->time_per_cpu_time));
		LB_TRY(apply(survey, target, snapshot));
	}
	lb_vector_release(&survey->round->probes);
	return NULL;
}

void lb_memory_survey_release(struct lb_memory_survey *survey)
{
	lb_background_job_free(survey->job);
	lb_fair_rate_release(&survey->cpu_time);
	lb_fair_rate_release(&survey->overdue_cpu_time);
	lb_map_release(&survey->stuck_until);
	lb_tenant_losses_release(&survey->losses);
}
