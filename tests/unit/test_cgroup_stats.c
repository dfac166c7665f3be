#include <inttypes.h>

#include "base/collections/buffer.h"
#include "fake_root.h"
#include "host/cgroup/stats.h"

#define V2 "30 1 0:26 / /v2 rw - cgroup2 cgroup2 rw\n"
#define V1                                                                                         \
	"31 1 0:27 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"                                     \
	"32 1 0:28 / /memory rw - cgroup cgroup rw,memory\n"
#define PRESSURE(some, full)                                                                       \
	"some avg10=0.10 avg60=0.20 avg300=0.30 total=" #some "\n"                                 \
	"full avg10=0.10 avg60=0.20 avg300=0.30 total=" #full "\n"
#define LIMIT "20000 100000\n"
#define NO_LIMIT "max 100000\n"
#define V1_CPU_VALUES "cpu.periods=9 cpu.throttled_periods=8 cpu.throttled_ns=7 "
#define V1_MEMORY_VALUES "memory.bytes=8192 memory.oom_kills=1 "

static struct lb_shared_cgroups shared;

static struct lb_cgroups *open_host(const char *root, const char *mounts)
{
	struct lb_cgroups *cgroups;

	put_file(root, "/v2/cgroup.procs", "");
	put_file(root, "/cpu/cgroup.procs", "");
	put_file(root, "/memory/cgroup.procs", "");
	put_file(root, "/proc/self/mountinfo", mounts);
	assert_ok(lb_cgroups_open(root, &cgroups));
	return cgroups;
}

static void put_in(const char *root, const char *cgroup, const char *file, const char *contents)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup, file);
	put_file(root, path, contents);
}

static void put_v1_cgroup(const char *root, const char *cgroup, const char *processes)
{
	put_in(root, cgroup, "cgroup.procs", processes);
	put_in(root, cgroup, "cpu.stat", "nr_periods 9\nnr_throttled 8\nthrottled_time 7\n");
	put_in(root, cgroup, "cpuacct.usage", "1234\n");
	put_in(root, cgroup, "memory.usage_in_bytes", "8192\n");
	put_in(root, cgroup, "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n");
}

static void assert_reads(struct lb_cgroup_stats *stats, const char *expected)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	struct lb_cgroup_values values;

	assert_true(lb_cgroup_stats_read(stats, &values));
	for (int i = 0; i < LB_STAT_COUNT; i++)
		if (values.present & 1u << i)
			lb_buffer_printf(&text, "%s=%" PRIu64 " ", lb_cgroup_stat_names[i],
					 values.of[i]);
	assert_string_equal(lb_buffer_text(&text), expected);
}

static void reads_version_2_until_the_cgroup_is_replaced(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");
	LB_OWNED(lb_cgroup_stats) host = lb_cgroup_stats_new(cgroups, &shared, "/");
	struct lb_cgroup_values values;

	put_file(*state, "/v2/cpu.stat", "usage_usec 999\n");
	assert_reads(host, "");

	put_file(*state, "/v2/web/cpu.stat", "usage_usec 5\nuser_usec 4\n");
	assert_reads(stats, "cpu.usage_ns=5000 ");
	put_file(*state, "/v2/web/cpu.stat",
		 "usage_usec 6\nnr_periods 9\nnr_throttled 8\nthrottled_usec 7\nnr_bursts 3\n");
	put_file(*state, "/v2/web/memory.current", "4096\n");
	put_file(*state, "/v2/web/memory.events", "oom 4\noom_kill 2\noom_group_kill 3\n");
	put_file(*state, "/v2/web/cpu.pressure", PRESSURE(1, 2));
	put_file(*state, "/v2/web/memory.pressure", PRESSURE(3, 4));
	put_file(*state, "/v2/web/io.pressure", PRESSURE(5, 6));
	assert_reads(stats, "cpu.usage_ns=6000 cpu.periods=9 cpu.throttled_periods=8 "
			    "cpu.throttled_ns=7000 memory.bytes=4096 memory.oom_kills=2 "
			    "pressure.cpu.some_ns=1000 pressure.cpu.full_ns=2000 "
			    "pressure.memory.some_ns=3000 pressure.memory.full_ns=4000 "
			    "pressure.io.some_ns=5000 pressure.io.full_ns=6000 ");

	LB_AUTOFREE char *old = strdup(in_root(*state, "/v2/web"));

	assert_int_equal(rename(old, in_root(*state, "/v2/old")), 0);
	assert_false(lb_cgroup_stats_read(stats, &values));
	put_file(*state, "/v2/web/cpu.stat", "usage_usec 1\n");
	assert_false(lb_cgroup_stats_read(stats, &values));
}

static void gives_the_parts_of_memory_and_the_limit_that_binds(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");

	put_file(*state, "/v2/pod/memory.max", "max\n");
	put_file(*state, "/v2/pod/web/memory.max", "max\n");
	put_file(*state, "/v2/pod/web/memory.current", "9\n");
	put_file(*state, "/v2/pod/web/memory.stat", "anon 5\nfile 4\nshmem 3\nfile_mapped 2\n");
	assert_reads(stats, "memory.bytes=9 memory.anon=5 memory.file=4 memory.shared=3 ");
	put_file(*state, "/v2/pod/memory.max", "100\n");
	put_file(*state, "/v2/pod/web/memory.max", "200\n");
	assert_reads(stats, "memory.bytes=9 memory.limit=100 memory.anon=5 memory.file=4 "
			    "memory.shared=3 ");
}

/* How many of some skims gave the container's pressure. */
static int count_whole_skims(struct lb_cgroup_stats *stats, int skims)
{
	struct lb_cgroup_values values;
	int whole = 0;

	while (skims--) {
		assert_true(lb_cgroup_stats_skim(stats, &values));
		assert_true(values.present & 1u << LB_STAT_CPU_USAGE);
		whole += values.present >> LB_STAT_IO_PRESSURE_FULL & 1;
	}
	return whole;
}

static void skims_an_idle_container_but_not_a_stalled_one(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_file(*state, "/v2/web/cpu.stat", "usage_usec 5\n");
	put_file(*state, "/v2/web/io.pressure", PRESSURE(1, 1));
	assert_int_equal(count_whole_skims(stats, 4), 4);
	assert_int_equal(count_whole_skims(stats, 16), 1);

	put_file(*state, "/v2/web/cpu.stat", "usage_usec 6\n");
	assert_int_equal(count_whole_skims(stats, 1), 1);
	put_file(*state, "/v2/web/io.pressure", PRESSURE(2, 2));
	assert_int_equal(count_whole_skims(stats, 1), 1);
	put_file(*state, "/v2/web/io.pressure", PRESSURE(3, 3));
	assert_int_equal(count_whole_skims(stats, 5), 2);
}

static void a_long_sleep_is_read_whole_ever_more_rarely(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_file(*state, "/v2/web/cpu.stat", "usage_usec 5\n");
	put_file(*state, "/v2/web/io.pressure", PRESSURE(1, 1));
	count_whole_skims(stats, 64);
	assert_int_equal(count_whole_skims(stats, 250), 4);
	put_file(*state, "/v2/web/cpu.stat", "usage_usec 6\n");
	assert_int_equal(count_whole_skims(stats, 1), 1);
}

static void reads_version_1_under_the_same_names(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V1);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_v1_cgroup(*state, "/cpu/web", "7\n");
	put_v1_cgroup(*state, "/memory/web", "7\n");
	put_file(*state, "/proc/7/cgroup", "2:memory:/web\n1:cpu,cpuacct:/web\n");
	assert_reads(stats, "cpu.usage_ns=1234 " V1_CPU_VALUES V1_MEMORY_VALUES);
}

static void a_hybrid_host_gives_only_what_is_the_containers_own(void **state)
{
	static const struct {
		const char *lines, *expected;
	} tasks[] = {
		{"2:memory:/pod/web\n1:cpu,cpuacct:/pod/web/worker\n0::/pod/web/worker\n",
		 "cpu.usage_ns=5000 " V1_CPU_VALUES V1_MEMORY_VALUES},
		{"2:memory:/\n1:cpu,cpuacct:/limit/worker\n0::/pod/web/worker\n",
		 "cpu.usage_ns=5000 " V1_CPU_VALUES},
		{"2:memory:/pod\n1:cpu,cpuacct:/\n0::/pod/web/worker\n", "cpu.usage_ns=5000 "},
		{"2:memory:/shared\n1:cpu,cpuacct:/worker\n0::/pod/web/worker\n",
		 "cpu.usage_ns=5000 "},
	};
	static const char *const directories[] = {"/cpu",    "/cpu/pod/web", "/cpu/limit",
						  "/memory", "/memory/pod",  "/memory/pod/web"};
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V1 V2);

	for (size_t i = 0; i < LB_COUNT(directories); i++)
		put_v1_cgroup(*state, directories[i], "7\n");
	put_v1_cgroup(*state, "/memory/shared", "7\n8\n");
	put_file(*state, "/proc/8/cgroup", "2:memory:/shared\n1:cpu,cpuacct:/\n0::/neighbour\n");
	put_file(*state, "/v2/pod/web/cpu.stat", "usage_usec 5\n");
	put_file(*state, "/v2/pod/web/worker/cgroup.procs", "7\n");
	for (size_t i = 0; i < LB_COUNT(tasks); i++) {
		LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");

		put_file(*state, "/proc/7/cgroup", tasks[i].lines);
		assert_reads(stats, tasks[i].expected);
	}
}

/* Times are in milliseconds. A negative `local` is a kernel without that file. */
static void put_cpu(const char *root, const char *cgroup, const char *limit, int used,
		    int throttled, int local)
{
	char text[256];

	put_in(root, cgroup, "cpu.max", limit);
	snprintf(text, sizeof(text),
		 "usage_usec %d\nnr_periods %d\nnr_throttled %d\nthrottled_usec %d\n", used * 1000,
		 throttled / 50, throttled / 100, throttled * 1000);
	put_in(root, cgroup, "cpu.stat", text);
	snprintf(text, sizeof(text), "throttled_usec %d\n", local * 1000);
	if (local >= 0)
		put_in(root, cgroup, "cpu.stat.local", text);
}

static void assert_throttled(struct lb_cgroup_stats *stats, int milliseconds, int periods)
{
	struct lb_cgroup_values values;

	assert_true(lb_cgroup_stats_skim(stats, &values));
	assert_true(values.present & 1u << LB_STAT_CPU_THROTTLED);
	assert_int_equal(values.of[LB_STAT_CPU_THROTTLED], milliseconds * 1000000LL);
	assert_int_equal(values.of[LB_STAT_CPU_THROTTLED_PERIODS], periods);
}

static void a_limit_on_an_only_child_counts_once(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_cpu(*state, "/v2/web", LIMIT, 200, 100, -1);
	put_cpu(*state, "/v2/web/container", LIMIT, 200, 800, -1);
	assert_throttled(stats, 800, 8);
	put_cpu(*state, "/v2/web", LIMIT, 400, 800, -1);
	put_cpu(*state, "/v2/web/container", LIMIT, 400, 1000, -1);
	for (int i = 0; i < 40; i++)
		assert_throttled(stats, 1500, 15);
}

static void a_limit_counts_when_an_only_child_gets_a_busy_sibling(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_cpu(*state, "/v2/web", LIMIT, 10, 0, 0);
	put_cpu(*state, "/v2/web/init", NO_LIMIT, 10, 0, 0);
	assert_throttled(stats, 0, 0);
	put_cpu(*state, "/v2/web/main", NO_LIMIT, 200, 0, 800);
	put_cpu(*state, "/v2/web", LIMIT, 210, 800, 800);
	assert_throttled(stats, 800, 8);
}

static void a_limit_on_some_of_its_tasks_is_not_the_containers(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/web");

	put_cpu(*state, "/v2/web", NO_LIMIT, 900, 0, 0);
	put_cpu(*state, "/v2/web/batch", LIMIT, 200, 800, 800);
	put_file(*state, "/v2/web/cgroup.procs", "7\n");
	assert_throttled(stats, 0, 0);
	put_file(*state, "/v2/web/cgroup.procs", "");
	put_cpu(*state, "/v2/web/main", NO_LIMIT, 700, 0, 0);
	put_cpu(*state, "/v2/web/batch", LIMIT, 400, 1600, 1600);
	assert_throttled(stats, 0, 0);
}

static void a_pods_limit_is_split_among_those_that_ran(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) web = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");
	LB_OWNED(lb_cgroup_stats) log = lb_cgroup_stats_new(cgroups, &shared, "/pod/log");
	LB_OWNED(lb_cgroup_stats) idle = lb_cgroup_stats_new(cgroups, &shared, "/pod/idle");

	for (int second = 1; second < 40; second++) {
		put_cpu(*state, "/v2/pod", LIMIT, 200 * second, 800 * second, -1);
		put_cpu(*state, "/v2/pod/web", NO_LIMIT, 150 * second, 0, -1);
		put_cpu(*state, "/v2/pod/log", NO_LIMIT, 50 * second, 0, -1);
		put_cpu(*state, "/v2/pod/idle", NO_LIMIT, 0, 0, -1);
		assert_throttled(web, 600 * second, 6 * second);
		assert_throttled(log, 200 * second, 2 * second);
		assert_throttled(idle, 0, 0);
	}
}

static void the_kernels_own_count_of_all_limits_wins(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");

	put_cpu(*state, "/v2/pod", LIMIT, 200, 500, 500);
	put_cpu(*state, "/v2/pod/web", LIMIT, 200, 100, 550);
	put_cpu(*state, "/v2/pod/web/container", LIMIT, 200, 600, 800);
	assert_throttled(stats, 800, 6);
}

static void a_limit_that_is_set_later_is_found_when_the_container_stalls(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V2);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");

	put_file(*state, "/v2/pod/web/cpu.pressure", PRESSURE(0, 0));
	for (int second = 1; second < 7; second++) {
		put_cpu(*state, "/v2/pod", NO_LIMIT, second, 9000, -1);
		put_cpu(*state, "/v2/pod/web", NO_LIMIT, second, 0, -1);
		assert_throttled(stats, 0, 0);
	}
	put_file(*state, "/v2/pod/web/cpu.pressure", PRESSURE(800000, 0));
	for (int second = 0; second < 2; second++) {
		put_cpu(*state, "/v2/pod", LIMIT, 200 + 200 * second, 9800 + 800 * second, -1);
		put_cpu(*state, "/v2/pod/web", NO_LIMIT, 200 + 200 * second, 0, -1);
		assert_throttled(stats, 800 * second, 8 * second);
	}
}

static void version_1_has_a_pods_limit_too(void **state)
{
	LB_OWNED(lb_cgroups) cgroups = open_host(*state, V1);
	LB_OWNED(lb_cgroup_stats) stats = lb_cgroup_stats_new(cgroups, &shared, "/pod/web");

	put_v1_cgroup(*state, "/cpu/pod", "");
	put_v1_cgroup(*state, "/cpu/pod/web", "7\n");
	put_file(*state, "/cpu/pod/cpu.cfs_quota_us", "20000\n");
	put_file(*state, "/cpu/pod/web/cpu.stat",
		 "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n");
	put_file(*state, "/proc/7/cgroup", "2:memory:/\n1:cpu,cpuacct:/pod/web\n");
	assert_reads(stats, "cpu.usage_ns=1234 " V1_CPU_VALUES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_ROOT_TEST(reads_version_2_until_the_cgroup_is_replaced),
		FAKE_ROOT_TEST(gives_the_parts_of_memory_and_the_limit_that_binds),
		FAKE_ROOT_TEST(skims_an_idle_container_but_not_a_stalled_one),
		FAKE_ROOT_TEST(a_long_sleep_is_read_whole_ever_more_rarely),
		FAKE_ROOT_TEST(reads_version_1_under_the_same_names),
		FAKE_ROOT_TEST(a_hybrid_host_gives_only_what_is_the_containers_own),
		FAKE_ROOT_TEST(a_limit_on_an_only_child_counts_once),
		FAKE_ROOT_TEST(a_limit_counts_when_an_only_child_gets_a_busy_sibling),
		FAKE_ROOT_TEST(a_limit_on_some_of_its_tasks_is_not_the_containers),
		FAKE_ROOT_TEST(a_pods_limit_is_split_among_those_that_ran),
		FAKE_ROOT_TEST(the_kernels_own_count_of_all_limits_wins),
		FAKE_ROOT_TEST(a_limit_that_is_set_later_is_found_when_the_container_stalls),
		FAKE_ROOT_TEST(version_1_has_a_pods_limit_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
