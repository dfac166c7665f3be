#include "sources/regions/round.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/memory/huge_pages.h"

/* After this much CPU time no further process is begun, though the largest always is. */
#define CPU_BUDGET (30 * LB_MILLISECOND)
#define TIME_FOR_ONE (500 * LB_MILLISECOND)
#define MAX_FOUND 4096
#define WORTH_KEEPING LB_MIB
#define ORDINARY_CODE (16 * LB_MIB) /* what a program and its libraries may take */
#define DELETED " (deleted)"
#define SHORTENED "/..."

struct visit {
	struct lb_region_reader reader;
	struct lb_region_round *round;
	struct lb_found_region next;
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
	visit->overflowed |= visit->round->found.count == MAX_FOUND ||
			     !lb_vector_push(&visit->round->found, visit->next);
}

/* False if something is missing, unless that is because the process has gone. */
static bool read_target(struct lb_region_round *round, const struct lb_region_target *target,
			uint64_t thp_size)
{
	struct visit visit = {
		.reader = {keep, thp_size, lb_now() + TIME_FOR_ONE},
		.round = round,
		.next = {target->pid, target->footprint.pid, lb_now()},
	};
	bool whole = target->footprint.page_tables > LB_SMAPS_MAX_PAGE_TABLES
			     ? lb_estimate_regions(&visit.reader, &target->footprint)
			     : lb_count_regions(&visit.reader, &target->footprint);

	return !visit.overflowed && (whole || errno == ENOENT || errno == ESRCH);
}

void lb_region_round_run(void *argument)
{
	struct lb_region_round *round = argument;
	uint64_t thp_size = lb_thp_size();

	round->found.count = round->unread = 0;
	lb_vector_for_each(target, &round->targets) {
		if (lb_read_clock(CLOCK_THREAD_CPUTIME_ID) > CPU_BUDGET)
			round->unread++;
		else
			lb_read_footprint(target->footprint.pid, &target->footprint);
	}
	lb_vector_sort(&round->targets, largest_first);
	lb_vector_for_each(target, &round->targets) {
		if (interest(target) < WORTH_KEEPING)
			break;
		round->unread += (target > round->targets.items &&
				  lb_read_clock(CLOCK_THREAD_CPUTIME_ID) > CPU_BUDGET) ||
				 !read_target(round, target, thp_size);
	}
	round->cpu_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void lb_region_round_free(void *argument)
{
	struct lb_region_round *round = argument;

	lb_vector_release(&round->targets);
	lb_vector_release(&round->found);
	free(round);
}
