#include "check.h"

#include <stdio.h>

#include "base/clock.h"
#include "model/incident.h"
#include "recorder/triggers/alarms.h"

struct scene {
	struct lb_catalog catalog;
	struct lb_rules rules;
	struct lb_alarms alarms;
	uint64_t now;
	char text[512]; /* of the last alarm taken */
};

static int make_scene(void **state)
{
	struct scene *scene = *state = calloc(1, sizeof(*scene));

	lb_catalog_init(&scene->catalog);
	scene->alarms = (struct lb_alarms){&scene->rules, LB_MINUTE, {&scene->catalog}};
	scene->now = LB_HOUR;
	return 0;
}

static int free_scene(void **state)
{
	struct scene *scene = *state;

	lb_alarms_release(&scene->alarms);
	lb_vector_release(&scene->rules.items);
	lb_catalog_release(&scene->catalog);
	free(scene);
	return 0;
}

static lb_id container(struct scene *scene, const char *cgroup, lb_id owner)
{
	return lb_add_container(
		&scene->catalog,
		(struct lb_container){
			.name = lb_add_string(&scene->catalog, strrchr(cgroup, '/') + 1),
			.cgroup = lb_add_string(&scene->catalog, cgroup),
			.owner = owner});
}

/* Shows the event, and gives the number of alarms that it raised. */
static int show(struct scene *scene, struct lb_event event, lb_id in, const char *name)
{
	struct lb_alarm alarm;
	int raised = 0;

	event.at[LB_COL_TIME] = scene->now - event.at[LB_COL_DURATION];
	event.at[LB_COL_NAME] = lb_add_string(&scene->catalog, name);
	event.at[LB_COL_TASK] =
		lb_add_task(&scene->catalog, (struct lb_task){.pid = -1, .container = in});
	lb_alarms_observe(&scene->alarms, &event);
	lb_alarms_expire(&scene->alarms, scene->now);
	for (; lb_alarms_take(&scene->alarms, &alarm); raised++) {
		snprintf(scene->text, sizeof(scene->text), "%s", alarm.info.text);
		lb_trigger_info_release(&alarm.info);
	}
	return raised;
}

static int crash(struct scene *scene, lb_id in)
{
	return show(scene, (struct lb_event){LB_STREAM_EVENT, {[LB_COL_VALUE] = 11}}, in,
		    LB_EVENT_CRASH);
}

/* A counter that runs for `share` of each of some seconds. */
static int count_up(struct scene *scene, const char *name, uint64_t *value, double share,
		    int seconds)
{
	int raised = 0;

	while (seconds--) {
		scene->now += LB_SECOND;
		*value += share * LB_SECOND;
		lb_catalog_clear(&scene->catalog);
		raised +=
			show(scene, (struct lb_event){LB_STREAM_COUNTER, {[LB_COL_VALUE] = *value}},
			     container(scene, "/web", 0), name);
	}
	return raised;
}

static void cooldown_is_by_tenant_and_kind(void **state)
{
	struct scene *scene = *state;
	lb_id web = container(scene, "/a/web", 0);

	assert_ok(lb_rules_add_defaults(&scene->rules, true));
	assert_int_equal(crash(scene, web), 1);
	assert_string_equal(scene->text, "web crashed with SIGSEGV");
	scene->now += 59 * LB_SECOND;
	assert_int_equal(crash(scene, web), 0);
	/* A container inside it gets no cooldown of its own, and takes none from its namesake. */
	assert_int_equal(crash(scene, container(scene, "/a/web/db", web)), 0);
	assert_int_equal(crash(scene, container(scene, "/db", 0)), 1);
	assert_int_equal(crash(scene, container(scene, "/b/web", 0)), 1);
	assert_int_equal(show(scene, (struct lb_event){LB_STREAM_EVENT}, web, LB_EVENT_OOM), 1);
	scene->now += LB_SECOND;
	assert_int_equal(crash(scene, web), 1);
}

static void a_level_fires_as_it_is_reached(void **state)
{
	struct scene *scene = *state;
	uint64_t throttled = LB_HOUR, waited = 0;

	assert_ok(lb_option_trigger("Throttle=30", &scene->rules));
	assert_ok(lb_option_trigger("psi:io:10%,container=w*", &scene->rules));
	assert_int_equal(count_up(scene, "cpu.throttled_ns", &throttled, 0.29, 5), 0);
	assert_int_equal(count_up(scene, "cpu.throttled_ns", &throttled, 0.5, 300), 1);
	assert_string_equal(scene->text, "web was held back by its CPU limit 50% of the time");
	throttled = 0;
	assert_int_equal(count_up(scene, "cpu.throttled_ns", &throttled, 0, 2), 0);
	assert_int_equal(count_up(scene, "cpu.throttled_ns", &throttled, 0.5, 1), 1);
	assert_int_equal(count_up(scene, "pressure.cpu.some_ns", &waited, 0.9, 3), 0);
	assert_int_equal(count_up(scene, "pressure.io.some_ns", &waited, 0.2, 3), 1);
}

static void a_spike_is_against_the_containers_own_level(void **state)
{
	struct scene *scene = *state;
	uint64_t used = 0;

	assert_ok(lb_option_trigger("spike:3x", &scene->rules));
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 0.01, 3), 0);
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 0.5, 300), 0);
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 1.4, 1), 0);
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 2, 200), 1);
	assert_string_equal(scene->text, "web used 2.00 CPUs; usually 0.51");
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 0.01, 600), 0);
	assert_int_equal(count_up(scene, "cpu.usage_ns", &used, 0.2, 1), 0);
}

static int wait_for(struct scene *scene, uint64_t duration, enum lb_wait_state state, bool ongoing)
{
	struct lb_event wait = {
		LB_STREAM_WAIT,
		{[LB_COL_DURATION] = duration, [LB_COL_STATE] = state, [LB_COL_ONGOING] = ongoing}};

	return show(scene, wait, 0, NULL);
}

static void a_long_wait_fires_once_unless_it_is_a_habit(void **state)
{
	struct scene *scene = *state;
	int raised = 0;

	scene->alarms.cooldown = 0;
	assert_ok(lb_option_trigger("wait:1s", &scene->rules));
	assert_int_equal(wait_for(scene, LB_SECOND / 2, LB_WAIT_IO, false), 0);
	assert_int_equal(wait_for(scene, LB_SECOND, LB_WAIT_IO, true), 1);
	scene->now += LB_SECOND;
	assert_int_equal(wait_for(scene, 2 * LB_SECOND, LB_WAIT_IO, false), 0);
	for (int i = 0; i < 50; i++) {
		scene->now += 5 * LB_SECOND;
		raised += wait_for(scene, 5 * LB_SECOND, LB_WAIT_SLEEPING, false);
	}
	assert_int_equal(raised, 3);
	assert_int_equal(wait_for(scene, 3 * LB_SECOND, LB_WAIT_RUNNABLE, false), 1);
}

static void crash_in_pod(struct scene *scene, const char *namespace, int pod)
{
	struct lb_catalog *catalog = &scene->catalog;
	struct lb_event event = {LB_STREAM_EVENT, {scene->now}};
	char name[32];

	snprintf(name, sizeof(name), "%s-%d", namespace, pod);

	lb_id id = lb_add_string(catalog, name);
	struct lb_container row = {
		.name = id, .pod = id, .pod_namespace = lb_add_string(catalog, namespace)};

	event.at[LB_COL_NAME] = lb_add_string(catalog, LB_EVENT_CRASH);
	event.at[LB_COL_TASK] =
		lb_add_task(catalog, (struct lb_task){.container = lb_add_container(catalog, row)});
	lb_alarms_observe(&scene->alarms, &event);
}

static void a_wave_of_crashes_leaves_a_neighbour_its_snapshot(void **state)
{
	struct scene *scene = *state;
	int quiet = 0;

	assert_ok(lb_option_trigger("crash", &scene->rules));
	for (int pod = 0; pod < 200; pod++)
		crash_in_pod(scene, pod == 100 ? "quiet" : "noisy", pod);
	lb_vector_for_each(alarm, &scene->alarms.pending)
		quiet += strcmp(alarm->info.container, "quiet-100") == 0;
	assert_int_equal(quiet, 1);
	assert_int_equal(scene->alarms.pending.count + scene->alarms.missed, 200);
}

#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, make_scene, free_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(cooldown_is_by_tenant_and_kind),
		SCENE_TEST(a_wave_of_crashes_leaves_a_neighbour_its_snapshot),
		SCENE_TEST(a_level_fires_as_it_is_reached),
		SCENE_TEST(a_spike_is_against_the_containers_own_level),
		SCENE_TEST(a_long_wait_fires_once_unless_it_is_a_habit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
