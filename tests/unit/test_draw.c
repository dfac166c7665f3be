/* The sampling of waits, on made-up loads whose totals are known. */
#include "base/clock.h"
#include "check.h"
#include "sources/waits/draw.h"

#define THRESHOLD (10 * LB_MILLISECOND)
#define MICROSECOND 1000

struct load {
	struct lb_rate_limit tenant;
	struct lb_draw thread;
	uint64_t now, samples;
};

/* `threads` are waiting at once. Gives the wait's weight. */
static uint64_t offer(struct load *load, struct lb_draw_kind *kind, uint64_t duration,
		      uint64_t threads)
{
	uint64_t amount = lb_draw_for_thread(&load->thread, duration, (uint32_t)mrand48());
	uint64_t least = lb_draw_least_step(duration, THRESHOLD), weight;

	load->now += duration / threads;
	if (!amount || lb_draw_kind_passes(kind, amount, least, load->now))
		return 0;
	weight = lb_draw_for_kind(kind, &load->tenant, amount, least, false, load->now,
				  (uint32_t)mrand48());
	load->samples += weight != 0;
	return weight;
}

static void expect_near(uint64_t total, uint64_t truth, uint64_t percent)
{
	assert_in_range(total, truth / 100 * (100 - percent), truth / 100 * (100 + percent));
}

static void ten_seconds_add_up_in_any_slices(void **unused)
{
	for (uint64_t slice = 50 * MICROSECOND; slice < THRESHOLD; slice += slice / 2) {
		for (uint64_t threads = 1; threads <= 1000; threads *= 10) {
			struct lb_draw_kind kind = {0};
			struct load load = {0};
			uint64_t total = 0;

			for (uint64_t i = 0; i < 10 * LB_SECOND / slice; i++)
				total += offer(&load, &kind, slice, threads);
			expect_near(total, 10 * LB_SECOND, 2);
		}
	}
}

/* Points at a fixed distance would all fall on one of them. */
static void two_that_take_turns_in_one_kind_each_get_theirs(void **unused)
{
	struct lb_draw_kind kind = {0};
	struct load load = {0};
	uint64_t totals[2] = {0};

	for (int i = 0; i < 10000; i++)
		totals[i % 2] += offer(&load, &kind, 2 * LB_MILLISECOND, 1);
	expect_near(totals[0], 10 * LB_SECOND, 10);
	expect_near(totals[1], 10 * LB_SECOND, 10);
}

static void a_flood_gives_few_samples_and_hides_nothing_after_it(void **unused)
{
	struct lb_draw_kind kind = {0};
	struct load load = {0};
	uint64_t flood = 0, after = 0;

	while (load.now < 30 * LB_SECOND)
		flood += offer(&load, &kind, 5 * LB_MILLISECOND, 1000);
	expect_near(flood, 30000 * LB_SECOND, 2);
	assert_in_range(load.samples, 100, 2000);
	load.now += 3 * LB_MINUTE;
	for (int i = 0; i < 2000; i++)
		after += offer(&load, &kind, 5 * LB_MILLISECOND, 1);
	expect_near(after, 10 * LB_SECOND, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ten_seconds_add_up_in_any_slices),
		cmocka_unit_test(two_that_take_turns_in_one_kind_each_get_theirs),
		cmocka_unit_test(a_flood_gives_few_samples_and_hides_nothing_after_it),
	};

	srand48(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
