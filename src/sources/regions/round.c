#include "sources/regions/round.h"

#include <errno.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/memory/huge_pages.h"

/* After this much CPU time no further process is begun, though the first always is. */
#define CPU_BUDGET (30 * LB_MILLISECOND)
#define TIME_FOR_ONE (500 * LB_MILLISECOND)
/* Among several tenants a process gets an equal part of this, or the least. */
#define TIME_FOR_A_TURN (200 * LB_MILLISECOND)
#define LEAST_TIME_FOR_ONE (20 * LB_MILLISECOND)
/* No more of a process's cost counts against the first turn, or one could end that for all. */
#define MOST_COUNTED (CPU_BUDGET / 16)
#define MAX_FOUND 6144
#define WORTH_KEEPING LB_MIB
#define ORDINARY_CODE (16 * LB_MIB) /* what a program and its libraries may take */
#define DELETED " (deleted)"
#define SHORTENED "/..."

struct visit {
	struct lb_region_reader reader;
	struct lb_region_round *round;
	struct lb_found_region next;
	struct lb_shares *kept;
	lb_tenant_id tenant;
	bool overflowed;
};

static uint64_t interest(const struct lb_region_target *target)
{
	return target->footprint.memory + lb_sub_or_zero(target->footprint.files, ORDINARY_CODE);
}

static int largest_first(const void *first, const void *second)
{
	return LB_COMPARE(interest(second), interest(first));
}

static int by_turn(const void *first, const void *second)
{
	const struct lb_region_target *a = first, *b = second;

	return LB_COMPARE(a->turn, b->turn) ?: largest_first(a, b);
}

/* Keeps the order within each tenant. Gives the number of tenants. */
static size_t take_turns(struct lb_region_round *round)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares turns = {0};

	lb_vector_for_each(target, &round->targets) {
		target->turn = lb_shares_held(&turns, target->tenant);
		lb_shares_take(&turns, target->tenant, 1);
	}
	lb_vector_sort(&round->targets, by_turn);
	return turns.held.count;
}

static void keep(struct lb_region_reader *reader, const struct lb_region *region,
		 const char *mapping)
{
	struct visit *visit = LB_CONTAINER_OF(reader, struct visit, reader);
	size_t room = sizeof(visit->next.mapping), length = strlen(mapping);

	if (region->small_bytes + region->huge_bytes < WORTH_KEEPING)
		return;
	visit->next.region = *region;
	/* Faults name their mappings without it. */
	if (lb_ends_with(mapping, DELETED))
		length -= strlen(DELETED);

	size_t kept = LB_MIN(length, room - sizeof(SHORTENED));

	snprintf(visit->next.mapping, room, "%s%.*s", kept < length ? SHORTENED : "", (int)kept,
		 mapping + length - kept);
	visit->overflowed |= !lb_shares_admit(visit->kept, visit->tenant, 1) ||
			     !lb_vector_push(&visit->round->found, visit->next);
}

/* False if something is missing, unless that is because the process has gone. */
static bool read_target(struct lb_region_round *round, const struct lb_region_target *target,
			struct lb_shares *kept, uint64_t thp_size, uint64_t time)
{
	struct visit visit = {
		.reader = {keep, thp_size, lb_now() + time},
		.round = round,
		.kept = kept,
		.tenant = target->tenant,
		.next = {target->pid, target->footprint.pid, lb_now()},
	};
	bool whole = target->footprint.page_tables > LB_SMAPS_MAX_PAGE_TABLES
			     ? lb_estimate_regions(&visit.reader, &target->footprint)
			     : lb_count_regions(&visit.reader, &target->footprint);

	return !visit.overflowed && (whole || errno == ENOENT || errno == ESRCH);
}

static uint64_t cpu_time_since(uint64_t start)
{
	return lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void find_largest(struct lb_region_round *round, uint64_t start)
{
	take_turns(round);
	lb_vector_for_each(target, &round->targets) {
		if (cpu_time_since(start) > CPU_BUDGET)
			round->unread++;
		else
			lb_read_footprint(target->footprint.pid, &target->footprint);
	}
	lb_vector_remove_if(target, &round->targets, interest(target) < WORTH_KEEPING);
	lb_vector_sort(&round->targets, largest_first);
}

void lb_region_round_run(void *argument)
{
	struct lb_region_round *round = argument;
	LB_CLEANUP(lb_shares_release) struct lb_shares kept = {MAX_FOUND};
	uint64_t thp_size = lb_thp_size(), counted = 0;
	/* The thread may have done other jobs. */
	uint64_t start = cpu_time_since(0);

	round->found.count = round->unread = 0;
	find_largest(round, start);

	size_t tenants = take_turns(round);
	uint64_t time =
		tenants > 1 ? LB_MAX(TIME_FOR_A_TURN / tenants, LEAST_TIME_FOR_ONE) : TIME_FOR_ONE;

	lb_vector_for_each(target, &round->targets) {
		uint64_t before = cpu_time_since(start);

		round->unread += (target->turn ? before : counted) > CPU_BUDGET ||
				 !read_target(round, target, &kept, thp_size, time);

		uint64_t cost = cpu_time_since(start) - before;

		counted += LB_MIN(cost, MOST_COUNTED);
	}
	round->cpu_time = cpu_time_since(start);
}

void lb_region_round_free(void *argument)
{
	struct lb_region_round *round = argument;

	lb_vector_release(&round->targets);
	lb_vector_release(&round->found);
	free(round);
}
