#include "sources/memory/round.h"

#include "base/clock.h"
#include "host/memory/residence.h"
#include "host/proc.h"

/* After this much CPU time no further process is begun. They are first in the next round. */
#define TIME_FOR_A_ROUND (40 * LB_MILLISECOND)
#define ESTIMATE_LIFE (5 * LB_MINUTE)
#define TIME_FOR_AN_ESTIMATE (20 * LB_MILLISECOND)

static atomic_uint alive;

struct lb_memory_round *lb_memory_round_new(void)
{
	struct lb_memory_round *round = calloc(1, sizeof(*round));

	alive += round != NULL;
	return round;
}

unsigned lb_memory_rounds_alive(void)
{
	return alive;
}

void lb_memory_round_free(void *argument)
{
	struct lb_memory_round *round = argument;

	lb_vector_release(&round->targets);
	lb_vector_release(&round->probes);
	free(round);
	alive--;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return LB_MAX(a, b) - LB_MIN(a, b);
}

static bool probe_pages(struct lb_memory_round *round, const struct lb_memory_target *target)
{
	LB_CLEANUP(lb_residence_close) struct lb_residence residence;

	if (!lb_residence_open(&residence, target->tid))
		return false;
	for (size_t i = 0; i < target->probe_count; i++) {
		struct lb_probe *probe = &round->probes.items[target->first_probe + i];
		struct lb_page_state state;

		if (!lb_residence_of(&residence, lb_page_address(probe->key, probe->page), &state))
			return false;
		probe->is_resident = state.is_resident;
		probe->is_anonymous = state.is_anonymous;
		probe->is_huge = lb_is_opener(probe->key) &&
				 lb_residence_is_huge(&residence, &state, 1 << LB_BLOCK_SHIFT);
	}
	return true;
}

static void find_inherited(struct lb_memory_target *target)
{
	struct lb_memory_state *state = &target->state;
	uint64_t anonymous = state->footprint.anonymous, now = lb_now();

	state->is_original = state->is_original || !lb_proc_forked_from(target->pid);
	if (state->is_original) {
		state->inherited = 0;
	} else if (!state->estimated_at || now > state->estimated_at + ESTIMATE_LIFE ||
		   distance(anonymous, state->estimated_for) > anonymous / 8) {
		state->inherited =
			lb_estimate_inherited(target->tid, anonymous, now + TIME_FOR_AN_ESTIMATE);
		state->estimated_at = now;
		state->estimated_for = anonymous;
	}
}

static void read_target(struct lb_memory_round *round, struct lb_memory_target *target)
{
	uint64_t before = target->state.footprint.memory;

	target->was_read = lb_read_footprint(target->tid, &target->state.footprint);
	if (!target->was_read || target->must_not_block)
		return;
	find_inherited(target);
	if (!target->probe_count ||
	    (!target->must_probe && before == target->state.footprint.memory))
		return;
	target->was_probed = probe_pages(round, target);
	/* The others say that it has gone. */
	target->was_refused =
		!target->was_probed && errno != ENOENT && errno != ESRCH && errno != ENODATA;
}

void lb_memory_round_run(void *argument)
{
	struct lb_memory_round *round = argument;
	/* The thread may have done other jobs. */
	uint64_t start = lb_read_clock(CLOCK_THREAD_CPUTIME_ID), spent = 0;

	lb_vector_for_each(target, &round->targets) {
		if (spent > TIME_FOR_A_ROUND)
			return;
		round->at_work_on = target->tenant;
		read_target(round, target);
		target->cpu_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - start - spent;
		spent += target->cpu_time;
	}
}
