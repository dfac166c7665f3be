/* The rule by which tenants share, and who a tenant is. */
#include "base/fair_rate.h"
#include "check.h"
#include "model/tenant.h"

static void the_largest_holder_loses(void **unused)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares shares = {.bound = 10};

	assert_true(lb_shares_take(&shares, 1, 6) && lb_shares_take(&shares, LB_HOST_TENANT, 4));
	assert_false(lb_shares_fit(&shares, 1));
	assert_int_equal(lb_shares_loser(&shares, 2, 1), 1);
	assert_int_equal(lb_shares_loser(&shares, 2, 7), 2);
	assert_int_equal(lb_shares_loser(&shares, LB_HOST_TENANT, 2), LB_HOST_TENANT);
	lb_shares_give_back(&shares, 1, 3);
	assert_int_equal(lb_shares_loser(&shares, 2, 1), LB_HOST_TENANT);
	lb_shares_give_back(&shares, 1, 100);
	assert_int_equal(shares.total, 4);
	assert_int_equal(shares.held.count, 1);
}

static void floods_leave_room_in_a_queue(void **unused)
{
	for (lb_tenant_id floods = 1; floods <= 10; floods++) {
		LB_CLEANUP(lb_shares_release) struct lb_shares shares = {.bound = 2100};

		for (int i = 0; i < 10000; i++)
			lb_shares_admit(&shares, 1 + i % floods, 1);
		assert_in_range(shares.total, 1400, 2005);
		for (int i = 0; i < 50; i++)
			assert_true(lb_shares_admit(&shares, LB_HOST_TENANT, 1));
	}
}

static void the_level_is_the_highest_that_fits(void **unused)
{
	uint64_t seed = 1;

	for (int round = 0; round < 1000; round++) {
		LB_CLEANUP(lb_shares_release)
		struct lb_shares demands = {.bound = random_below(&seed, 2000)};
		uint64_t granted = 0, one_higher = 0;

		for (int i = 0; i < 12; i++)
			lb_shares_take(&demands, i, random_below(&seed, 1 << i));

		uint64_t level = lb_fair_level(&demands);

		assert_int_equal(level == UINT64_MAX, demands.total <= demands.bound);
		lb_map_for_each(entry, &demands.held) {
			granted += LB_MIN(entry->value, level);
			one_higher += LB_MIN(entry->value - 1, level) + 1;
		}
		assert_true(granted <= demands.bound);
		assert_true(level == UINT64_MAX || one_higher > demands.bound);
	}
}

static void a_shared_rate_refuses_only_the_floods(void **unused)
{
	LB_CLEANUP(lb_fair_rate_release) struct lb_fair_rate rate = {.burst = 10000};
	uint64_t end = 1000000, spent = 0;

	for (uint64_t now = 0; now < end; now += 100) {
		for (lb_tenant_id flood = 1; flood <= 10; flood++) {
			uint64_t cost = lb_fair_rate_allows(&rate, flood, now) ? 300 : 0;

			lb_fair_rate_charge(&rate, flood, now, cost);
			spent += cost;
		}
		assert_true(lb_fair_rate_allows(&rate, LB_HOST_TENANT, now));
		lb_fair_rate_charge(&rate, LB_HOST_TENANT, now, 1);
	}
	assert_in_range(spent, end * 9 / 10, end * 11 / 10);
}

static lb_id task_in(struct lb_catalog *catalog, const char *root, lb_id around)
{
	static uint64_t instances;
	lb_id path = lb_add_string(catalog, root);
	struct lb_container row = {++instances, path, .cgroup = path,
				   .owner = lb_get_task(catalog, around)->container};

	return lb_add_task(catalog,
			   (struct lb_task){.pid = 7, .container = lb_add_container(catalog, row)});
}

static void nesting_and_namespaces_make_no_more_tenants(void **unused)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;

	lb_catalog_init(&catalog);

	lb_id outer = task_in(&catalog, "/a", 0);
	lb_tenant_id tenant = lb_task_tenant(&catalog, outer);

	assert_int_not_equal(tenant, LB_HOST_TENANT);
	assert_int_equal(lb_task_tenant(&catalog, task_in(&catalog, "/a/b", outer)), tenant);
	assert_int_equal(lb_task_tenant(&catalog, task_in(&catalog, "/a", 0)), tenant);
	assert_int_not_equal(lb_task_tenant(&catalog, task_in(&catalog, "/b", 0)), tenant);
	assert_int_equal(lb_task_tenant(&catalog, task_in(&catalog, "/", 0)), LB_HOST_TENANT);
}

struct gaps {
	struct lb_sink sink;
	struct lb_event last;
	int count;
};

static struct lb_error *keep_gap(struct lb_sink *sink, const struct lb_event *event)
{
	struct gaps *gaps = LB_CONTAINER_OF(sink, struct gaps, sink);

	gaps->last = *event;
	gaps->count++;
	return NULL;
}

static void a_tenants_losses_are_one_gap(void **unused)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	struct lb_tenant_losses losses = {0};
	struct gaps gaps = {{keep_gap}};

	lb_catalog_init(&catalog);
	for (uint64_t time = 1; time <= 3; time++) {
		struct lb_gap gap = {LB_STREAM_CPU, {time, time}, "full", 2};

		gap.task = task_in(&catalog, "/a/b", task_in(&catalog, "/a", 0));
		assert_true(lb_tenant_losses_add(&losses, &catalog, &gap));
		lb_catalog_clear(&catalog);
	}
	assert_ok(lb_tenant_losses_flush(&losses, &catalog, &gaps.sink));
	assert_ok(lb_tenant_losses_flush(&losses, &catalog, &gaps.sink));
	assert_int_equal(gaps.count, 1);
	assert_int_equal(gaps.last.at[LB_COL_LOST_COUNT], 6);
	assert_int_equal(gaps.last.at[LB_COL_DURATION], 2);

	lb_id container = lb_get_task(&catalog, gaps.last.at[LB_COL_TASK])->container;

	assert_string_equal(lb_get_string(&catalog, lb_get_container(&catalog, container)->name),
			    "/a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_largest_holder_loses),
		cmocka_unit_test(floods_leave_room_in_a_queue),
		cmocka_unit_test(the_level_is_the_highest_that_fits),
		cmocka_unit_test(a_shared_rate_refuses_only_the_floods),
		cmocka_unit_test(nesting_and_namespaces_make_no_more_tenants),
		cmocka_unit_test(a_tenants_losses_are_one_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
