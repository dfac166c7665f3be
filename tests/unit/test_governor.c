#include "check.h"

#include "base/clock.h"
#include "recorder/budgets/governor.h"
#include "sources/cpu/thinning.h"

#define PERCENT (LB_SECOND / 100)

/* A recorder whose CPU use is a fixed part and a part that follows the rate. */
struct host {
	struct lb_governor governor;
	struct lb_usage usage;
	uint64_t full_rate;
	uint64_t fixed_cpu;
	uint64_t cpu_at_full_rate;
	unsigned rulings[LB_RATE_IS_LOWEST + 1];
};

static struct host large_host(uint64_t percent_at_full_rate)
{
	struct host host = {
		.governor.limits = {{50 * PERCENT, 1000}, {256 * LB_MIB, 1000}},
		.usage = {.time = LB_HOUR, .memory = 20 * LB_MIB},
		.full_rate = 25344,
		.cpu_at_full_rate = percent_at_full_rate * PERCENT,
	};

	lb_governor_reset(&host.governor);
	lb_governor_decide(&host.governor, host.usage);
	return host;
}

/* Gives the slowdown at the end. */
static unsigned pass(struct host *host, unsigned seconds)
{
	while (seconds--) {
		host->usage.time += LB_SECOND;
		host->usage.samples += host->full_rate / host->governor.slowdown;
		host->usage.cpu_time +=
			host->fixed_cpu + host->cpu_at_full_rate / host->governor.slowdown;
		host->rulings[lb_governor_decide(&host->governor, host->usage)]++;
	}
	return host->governor.slowdown;
}

static void within_the_budgets_nothing_happens(void **state)
{
	struct host host = large_host(49);

	pass(&host, 3600);
	assert_int_equal(host.rulings[LB_RATE_STAYS], 3600);
}

static void a_lasting_excess_lowers_the_rate_as_far_as_needed(void **state)
{
	struct host host = large_host(130);

	assert_int_equal(pass(&host, 5), 1);
	assert_int_equal(pass(&host, 1), 3);
	assert_int_equal(host.governor.exceeded, LB_RESOURCE_CPU);
	/* 43% is within the budget, but too near it to try more. */
	assert_int_equal(pass(&host, 3600), 3);
	assert_int_equal(host.rulings[LB_RATE_RAISED], 0);
}

static void short_bursts_are_forgiven(void **state)
{
	struct host host = large_host(10);

	for (int i = 0; i < 100; i++) {
		host.fixed_cpu = 90 * PERCENT;
		pass(&host, 3);
		host.fixed_cpu = 0;
		pass(&host, 4);
	}
	assert_int_equal(host.rulings[LB_RATE_LOWERED], 0);
}

static void memory_lowers_it_to_the_floor_and_calm_raises_it_by_steps(void **state)
{
	struct host host = large_host(10);

	host.usage.memory = 300 * LB_MIB;
	assert_int_equal(pass(&host, 18), 9);
	assert_int_equal(host.governor.exceeded, LB_RESOURCE_MEMORY);
	assert_int_equal(host.rulings[LB_RATE_IS_LOWEST], 1);
	host.usage.memory = 200 * LB_MIB;
	assert_int_equal(pass(&host, 600), 9);
	host.usage.memory = 100 * LB_MIB;
	assert_int_equal(pass(&host, 29), 9);
	assert_int_equal(pass(&host, 1), 3);
	assert_int_equal(pass(&host, 30), 1);
	assert_int_equal(pass(&host, 600), 1);
}

static void a_rate_that_cannot_last_is_tried_ever_more_rarely(void **state)
{
	struct host host = large_host(60);

	/* After 30 s, and then 1, 2, 4, 8, 16 and 16 minutes. */
	pass(&host, 3600);
	assert_int_equal(host.rulings[LB_RATE_RAISED], 7);
	host.cpu_at_full_rate = 10 * PERCENT;
	assert_int_equal(pass(&host, 3600), 1);
	/* That one held, so a new storm is not charged with the old. */
	host.fixed_cpu = 45 * PERCENT;
	assert_int_equal(pass(&host, 6), 3);
	host.fixed_cpu = 0;
	assert_int_equal(pass(&host, 30), 1);
}

static void a_chosen_rate_is_never_lowered(void **state)
{
	struct host host = large_host(100);

	host.governor.is_fixed = true;
	assert_int_equal(pass(&host, 60), 1);
	assert_int_equal(host.rulings[LB_RATE_IS_FIXED], 10);
}

static void a_few_samples_are_not_blamed_unless_the_limit_says_so(void **state)
{
	struct host host = large_host(0);

	host.full_rate = 198;
	host.fixed_cpu = 80 * PERCENT;
	assert_int_equal(pass(&host, 600), 1);
	host.governor.limits[LB_RESOURCE_CPU].negligible_rate = 0;
	assert_int_equal(pass(&host, 6), 3);
}

static void no_limit_is_never_reached(void **state)
{
	struct host host = large_host(100);

	host.governor.limits[LB_RESOURCE_CPU].amount = UINT64_MAX;
	assert_int_equal(pass(&host, 600), 1);
}

static void a_lowered_rate_spares_a_quiet_tenant(void **state)
{
	LB_CLEANUP(lb_thinning_release) struct lb_thinning thinning = {0};

	for (int second = 0; second < 5; second++) {
		uint64_t kept = 0, weight = 0;

		for (int i = 0; i < 9000; i++) {
			unsigned factor = lb_thinning_draw(&thinning, 1 + i % 10, PERCENT);

			kept += !!factor;
			weight += factor;
		}
		assert_in_range(weight, 8970, 9030);
		assert_in_range(kept, second ? 2990 : 9000, second ? 3010 : 9000);
		/* Among equals, the event itself is slowed down. */
		if (!second)
			assert_int_equal(lb_thinning_plan(&thinning, 3), 3);
		for (int i = 0; i < 20; i++)
			assert_int_equal(lb_thinning_draw(&thinning, 99, PERCENT), 1);
		assert_int_equal(lb_thinning_plan(&thinning, 3), 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(within_the_budgets_nothing_happens),
		cmocka_unit_test(a_lasting_excess_lowers_the_rate_as_far_as_needed),
		cmocka_unit_test(short_bursts_are_forgiven),
		cmocka_unit_test(memory_lowers_it_to_the_floor_and_calm_raises_it_by_steps),
		cmocka_unit_test(a_rate_that_cannot_last_is_tried_ever_more_rarely),
		cmocka_unit_test(a_chosen_rate_is_never_lowered),
		cmocka_unit_test(a_few_samples_are_not_blamed_unless_the_limit_says_so),
		cmocka_unit_test(a_lowered_rate_spares_a_quiet_tenant),
		cmocka_unit_test(no_limit_is_never_reached),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
