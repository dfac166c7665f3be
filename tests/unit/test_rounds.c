/* Background jobs reuse their threads, so a round's budget is not that thread's whole CPU time. */
#include <sys/mman.h>

#include "base/clock.h"
#include "check.h"
#include "sources/memory/round.h"
#include "sources/regions/round.h"

static int have_worked_before(void **state)
{
	while (lb_read_clock(CLOCK_THREAD_CPUTIME_ID) < 100 * LB_MILLISECOND)
		;
	return mmap(NULL, 4 * LB_MIB, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED;
}

static void a_round_of_censuses_reads_more_than_one_process(void **state)
{
	struct lb_memory_round *round = lb_memory_round_new();
	struct lb_memory_target self = {getpid(), getpid(), .must_not_block = true};

	assert_true(lb_vector_push(&round->targets, self) && lb_vector_push(&round->targets, self));
	lb_memory_round_run(round);
	assert_true(round->targets.items[1].was_read);
	lb_memory_round_free(round);
}

static void a_round_of_regions_reads_its_process(void **state)
{
	struct lb_region_round *round = calloc(1, sizeof(*round));
	struct lb_region_target self = {getpid(), {.pid = getpid()}};

	assert_true(round && lb_vector_push(&round->targets, self));
	lb_region_round_run(round);
	assert_int_equal(round->targets.count, 1);
	lb_region_round_free(round);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_round_of_censuses_reads_more_than_one_process),
		cmocka_unit_test(a_round_of_regions_reads_its_process),
	};

	return cmocka_run_group_tests(tests, have_worked_before, NULL);
}
