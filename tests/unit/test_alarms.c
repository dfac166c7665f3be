#include "check.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "model/incident.h"
#include "model/language_ids.h"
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

/* One wait of web's, which ends `after` seconds from now. */
static int wait_of_web(struct scene *scene, double after, double seconds, struct lb_event wait)
{
	scene->now += after * LB_SECOND;
	wait.stream = LB_STREAM_WAIT;
	wait.at[LB_COL_DURATION] = seconds * LB_SECOND;
	return show(scene, wait, container(scene, "/web", 0), NULL);
}

static int reply(struct scene *scene, const char *from, double after, double seconds)
{
	struct lb_event wait = {.at = {[LB_COL_CONNECTION] = LB_CONNECTION_OPENED,
				       [LB_COL_PEER] = container(scene, from, 0),
				       [LB_COL_SINCE_REQUEST] = seconds * LB_SECOND}};

	return wait_of_web(scene, after, 0.01, wait);
}

static void a_stall_is_a_slow_reply_from_what_was_quick(void **state)
{
	struct scene *scene = *state;
	int raised = 0;

	assert_ok(lb_rules_add_defaults(&scene->rules, true));
	for (int i = 0; i < 100; i++)
		raised +=
			reply(scene, "/db", 1, 0.002) + reply(scene, "/queue", 0, i % 3 * 2 + 0.01);
	assert_int_equal(raised + reply(scene, "/stranger", 1, 5), 0);
	assert_int_equal(reply(scene, "/db", 1, 0.9) + reply(scene, "/db", 20, 0.9), 0);
	assert_int_equal(reply(scene, "/db", 1, 0.6), 0);
	assert_int_equal(reply(scene, "/db", 1, 0.6), 1);
	assert_string_equal(scene->text, "web waited 600 ms for a reply from db");
	for (int i = 0; i < 300; i++)
		raised += reply(scene, "/db", 1, 0.8);
	assert_int_equal(raised, 0);
	assert_int_equal(reply(scene, "/db", 100, 5), 1);
}

static void what_comes_every_hour_soon_is_no_stall(void **state)
{
	struct scene *scene = *state;
	struct lb_event sync = {
		.at = {[LB_COL_STATE] = LB_WAIT_IO, [LB_COL_TARGET_KIND] = LB_TARGET_FILE}};
	int raised = 0;

	assert_ok(lb_option_trigger("stall", &scene->rules));
	for (int hour = 0; hour < 72; hour++)
		raised += wait_of_web(scene, 3600, 1.5, sync);
	assert_int_equal(raised, 3);
	assert_int_equal(wait_of_web(scene, 2 * 24 * 3600, 1.5, sync), 1);
}

static void idle_threads_and_start_ups_do_not_stall(void **state)
{
	struct scene *scene = *state;
	struct lb_event monitor = {.at = {[LB_COL_ACTIVITY] = LB_ACTIVITY_MONITOR}};
	struct lb_event client = {.at = {[LB_COL_CONNECTION] = LB_CONNECTION_ACCEPTED}};

	assert_ok(lb_option_trigger("stall", &scene->rules));
	for (uint64_t kind = 0; kind < LB_TARGET_MEMORY; kind++)
		assert_int_equal(
			wait_of_web(scene, 60, 9,
				    (struct lb_event){.at = {[LB_COL_TARGET_KIND] = kind}}),
			0);
	assert_int_equal(wait_of_web(scene, 60, 9, client), 0);
	show(scene, (struct lb_event){LB_STREAM_LIFECYCLE}, container(scene, "/web", 0), NULL);
	assert_int_equal(wait_of_web(scene, 10, 2, monitor), 0);
	assert_int_equal(wait_of_web(scene, 60, 2, monitor), 1);
}

/* A process of web's lives for so long. With `is_init` its container ends with it. */
static int live(struct scene *scene, const char *name, double seconds, uint64_t status,
		bool is_init)
{
	struct lb_catalog *catalog = &scene->catalog;
	struct lb_container row = *lb_get_container(catalog, container(scene, "/web", 0));

	row.instance = is_init ? scene->now : 1;

	lb_id web = lb_add_container(catalog, row);
	struct lb_event exit = {
		LB_STREAM_PROCESS,
		{
			[LB_COL_PROCESS_KIND] = LB_PROCESS_EXIT,
			[LB_COL_OTHER_TASK] =
				is_init ? 0
					: lb_add_task(catalog, (struct lb_task){.container = web}),
			[LB_COL_LIFETIME] = seconds * LB_SECOND,
			[LB_COL_STATUS] = status,
			[LB_COL_SIGNAL] = LB_ABSENT,
		}};
	struct lb_event end = {LB_STREAM_LIFECYCLE, {[LB_COL_LIFECYCLE_KIND] = LB_CONTAINER_ENDED}};

	scene->now += (seconds + 0.1) * LB_SECOND;

	int raised = show(scene, exit, web, name);

	return raised + (is_init ? show(scene, end, web, NULL) : 0);
}

static void a_crash_loop_is_of_what_was_meant_to_stay(void **state)
{
	struct scene *scene = *state;
	int raised = 0;

	assert_ok(lb_rules_add_defaults(&scene->rules, true));
	for (int i = 0; i < 20; i++)
		raised +=
			live(scene, "grep", 0.01, 1, false) + live(scene, "job", 40, i % 3, false);
	for (int i = 0; i < 20; i++)
		raised += live(scene, "server", 40, 128 + SIGTERM, true);
	assert_int_equal(raised, 0);
	assert_int_equal(live(scene, "worker", 3600, 3, false) + live(scene, "worker", 1, 3, false),
			 0);
	assert_int_equal(live(scene, "worker", 1, 4, false), 1);
	assert_string_equal(scene->text, "web failed 3 times in a row, last with status 4");
	scene->now += LB_MINUTE;
	for (int i = 0; i < 200; i++)
		raised += live(scene, "worker", 1, 3, false) + live(scene, "server", 1, 2, true);
	assert_int_equal(raised, 1);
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
		SCENE_TEST(a_stall_is_a_slow_reply_from_what_was_quick),
		SCENE_TEST(what_comes_every_hour_soon_is_no_stall),
		SCENE_TEST(idle_threads_and_start_ups_do_not_stall),
		SCENE_TEST(a_crash_loop_is_of_what_was_meant_to_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
