#include "check.h"
#include "resolve/resolver.h"
#include "resolve/tasks/mapping_shares.h"

#define PID 100

static void a_sample_without_a_thread_id_does_not_keep_its_process(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_resolver) resolver = NULL;

	lb_catalog_init(&catalog);
	assert_null(lb_resolver_new(&catalog, NULL, LB_MIB, &resolver));
	lb_resolver_apply(resolver, &(struct lb_change){LB_CHANGE_CODE_MAPPING, PID, PID, 1,
							lb_file_named(lb_resolver_files(resolver),
								      "/mnt/app", ""),
							.range = {0x1000, 0x2000}});
	lb_resolve_task(resolver, PID, -1, 0, 2);
	lb_resolver_apply(resolver, &(struct lb_change){LB_CHANGE_EXIT, PID, PID, 3});
	assert_int_equal(lb_resolver_files(resolver)->files.count, 1);
	assert_null(lb_resolver_advance(resolver, LB_MINUTE));
	assert_int_equal(lb_resolver_tasks(resolver)->threads.count, 0);
	assert_int_equal(lb_resolver_files(resolver)->files.count, 0);
}

enum {
	WEB = 20,
	WEB_WORKERS,
	BATCH,
	ELSEWHERE
};

static void enter(struct lb_resolver *resolver, pid_t pid, uint64_t inode, const char *root)
{
	lb_resolver_apply(resolver,
			  &(struct lb_change){LB_CHANGE_NAMESPACE, pid, pid, 1,
					      .text = strdup(root), .namespace_inode = inode});
}

static const char *container_of(struct lb_resolver *resolver, pid_t pid, pid_t tid, uint64_t cgroup)
{
	const struct lb_catalog *catalog = lb_resolver_catalog(resolver);
	lb_id task = lb_resolve_task(resolver, pid, tid, cgroup, 2);

	return lb_get_string(
		catalog, lb_get_container(catalog, lb_get_task(catalog, task)->container)->name);
}

static void an_exiting_thread_keeps_its_container(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_resolver) resolver = NULL;

	lb_catalog_init(&catalog);
	assert_null(lb_resolver_new(&catalog, NULL, LB_MIB, &resolver));
	lb_cgroup_paths_add(&lb_resolver_tasks(resolver)->cgroups, WEB, "/web");
	lb_cgroup_paths_add(&lb_resolver_tasks(resolver)->cgroups, WEB_WORKERS, "/web/workers");
	lb_cgroup_paths_add(&lb_resolver_tasks(resolver)->cgroups, BATCH, "/batch");
	lb_cgroup_paths_add(&lb_resolver_tasks(resolver)->cgroups, ELSEWHERE, "/website");
	enter(resolver, PID, 7, "/web");
	enter(resolver, PID + 1, 8, "/batch");
	enter(resolver, PID + 2, LB_INITIAL_CGROUP_NAMESPACE, "/");

	/* Without its ids. */
	assert_string_equal(container_of(resolver, PID, -1, ELSEWHERE), "web");
	assert_string_equal(container_of(resolver, -1, -1, WEB_WORKERS), "web");
	assert_string_equal(container_of(resolver, -1, -1, BATCH), "batch");
	assert_string_equal(container_of(resolver, -1, -1, ELSEWHERE), "");

	/* The last of its container, long after its record. */
	lb_resolver_apply(resolver, &(struct lb_change){LB_CHANGE_EXIT, PID, PID, 3});
	assert_null(lb_resolver_advance(resolver, LB_MINUTE));
	assert_string_equal(container_of(resolver, PID, PID, WEB), "web");

	/* Where the host's tasks run too, the cgroup does not tell. */
	assert_string_equal(container_of(resolver, PID + 2, PID + 2, BATCH), "");
	assert_string_equal(container_of(resolver, -1, -1, BATCH), "");
}

static void a_node_is_no_container_and_none_is_called_dot_dot(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_resolver) resolver = NULL;

	lb_catalog_init(&catalog);
	assert_null(lb_resolver_new(&catalog, NULL, LB_MIB, &resolver));
	lb_resolver_tasks(resolver)->namespaces.hosts = 7;
	enter(resolver, PID, 7, "/../..");
	enter(resolver, PID + 1, 8, "/..");
	assert_string_equal(container_of(resolver, PID, PID, 0), "");
	assert_string_equal(container_of(resolver, PID + 1, PID + 1, 0), "cgroupns-8");
}

static void map_pages(struct lb_resolver *resolver, pid_t pid, uint64_t first, uint64_t count)
{
	for (uint64_t page = first; page < first + count; page++)
		lb_resolver_apply(
			resolver,
			&(struct lb_change){LB_CHANGE_CODE_MAPPING, pid, pid, 1,
					    lb_file_named(lb_resolver_files(resolver), "/app", ""),
					    .range = {page << 12, (page + 1) << 12}});
}

static void copies_of_a_large_table_cost_a_neighbour_no_mappings(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_cgroups) cgroups = NULL;
	LB_OWNED(lb_resolver) resolver = NULL;
	size_t total = 0;

	lb_catalog_init(&catalog);
	assert_null(lb_resolver_new(&catalog, NULL, LB_MIB, &resolver));
	assert_ok(lb_cgroups_open("/", &cgroups));

	struct lb_tasks *tasks = lb_resolver_tasks(resolver);

	tasks->cgroups.host = cgroups;
	map_pages(resolver, PID, 0, 100000);
	map_pages(resolver, PID + 1, 0, 60000);
	lb_tasks_find(tasks, PID + 1, PID + 1)->process->tenant = 1;
	for (pid_t child = PID + 2; child < PID + 50; child++) {
		lb_tasks_fork(tasks, child, child, PID + 1, PID + 1);
		map_pages(resolver, child, 60000, 1);
	}
	lb_map_for_each(entry, &tasks->processes)
		total += lb_mappings_part(((struct lb_process *)entry->pointer)->code);
	assert_true(total <= LB_MAX_ALL_MAPPINGS);
	assert_true(lb_tasks_find(tasks, PID + 2, PID + 2)->process->lost_mappings);
	assert_int_equal(lb_mappings_part(lb_tasks_find(tasks, PID, PID)->process->code), 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_without_a_thread_id_does_not_keep_its_process),
		cmocka_unit_test(copies_of_a_large_table_cost_a_neighbour_no_mappings),
		cmocka_unit_test(an_exiting_thread_keeps_its_container),
		cmocka_unit_test(a_node_is_no_container_and_none_is_called_dot_dot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
