#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io/file.h"
#include "base/text.h"
#include "fake_root.h"
#include "host/cgroup/cgroups.h"

#define DOCKER "/docker/4f1c9be27a03d58e6b90c1f2a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6"
#define V2(top, point) "30 1 0:26 " top " " point " rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1(name) "31 1 0:27 / /cg/" name " rw - cgroup cgroup rw," name "\n"
#define PERF_EVENT(hierarchy, enabled)                                                             \
	"#subsys_name\thierarchy\tnum_cgroups\tenabled\nperf_event\t" #hierarchy "\t9\t" #enabled  \
	"\n"

static struct lb_cgroups *open_host(const char *root, const char *mounts, const char *controllers)
{
	struct lb_cgroups *cgroups;

	put_file(root, "/cg/v2/cgroup.procs", "");
	put_file(root, "/cg/v 2/cgroup.procs", "");
	put_file(root, "/cg/perf_event/cgroup.procs", "");
	put_file(root, "/cg/cpu,cpuacct/cgroup.procs", "");
	put_file(root, "/cg/name=systemd/cgroup.procs", "");
	put_file(root, "/proc/self/mountinfo", mounts);
	put_file(root, "/proc/cgroups", controllers);
	assert_ok(lb_cgroups_open(root, &cgroups));
	return cgroups;
}

static uint64_t inode_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_ino;
}

static void knows_each_layout_and_whether_ids_work(void **state)
{
	static const struct {
		const char *mounts, *controllers, *enabled_at_root;
		enum lb_cgroup_layout layout;
		enum lb_cgroup_ids ids;
	} hosts[] = {
		{"junk\n1 2 - cgroup2\n", PERF_EVENT(0, 1), "", LB_CGROUPS_NONE,
		 LB_CGROUP_IDS_UNMOUNTED},
		{V2("/", "/cg/v2"), PERF_EVENT(0, 1), "pids\n", LB_CGROUPS_V2, LB_CGROUP_IDS_WORK},
		{V2("/", "/cg/v2"), PERF_EVENT(0, 1), "", LB_CGROUPS_V2, LB_CGROUP_IDS_DORMANT},
		{V2("/", "/cg/v2"), PERF_EVENT(0, 0), "pids\n", LB_CGROUPS_V2,
		 LB_CGROUP_IDS_DISABLED},
		{V2("/", "/cg/v2"), "#subsys_name\n", "pids\n", LB_CGROUPS_V2,
		 LB_CGROUP_IDS_DISABLED},
		{V2("/", "/cg/v2"), PERF_EVENT(3, 1), "pids\n", LB_CGROUPS_V2,
		 LB_CGROUP_IDS_UNMOUNTED},
		{V2("/", "/cg/v2") V1("cpu,cpuacct"), PERF_EVENT(0, 1), "", LB_CGROUPS_HYBRID,
		 LB_CGROUP_IDS_WORK},
		{V2("/", "/cg/v2") V1("name=systemd"), PERF_EVENT(0, 1), "", LB_CGROUPS_HYBRID,
		 LB_CGROUP_IDS_DORMANT},
		{V1("perf_event"), PERF_EVENT(3, 1), "", LB_CGROUPS_V1, LB_CGROUP_IDS_WORK},
		{V1("cpu,cpuacct"), PERF_EVENT(0, 1), "", LB_CGROUPS_V1, LB_CGROUP_IDS_UNMOUNTED},
	};

	for (size_t i = 0; i < LB_COUNT(hosts); i++) {
		LB_OWNED(lb_cgroups)
		cgroups = open_host(*state, hosts[i].mounts, hosts[i].controllers);

		put_file(*state, "/cg/v2/cgroup.subtree_control", hosts[i].enabled_at_root);
		assert_int_equal(lb_cgroups_layout(cgroups), hosts[i].layout);
		assert_int_equal(lb_cgroups_id_state(cgroups), hosts[i].ids);
	}
}

static void gives_the_path_that_says_most_about_a_task(void **state)
{
	static const struct {
		const char *lines, *path;
		bool has_id;
	} tasks[] = {
		{"2:cpu,cpuacct:/other\n0::/a:b\n", "/a:b", true},
		{"0::/a:b (deleted)\n", "/a:b", true},
		{"2:cpu,cpuacct:/web\n0::/\n", "/web", false},
		{"3:memory:/session\n2:cpu,cpuacct:/\n0::/\n", "/", true},
		{"2:cpu,cpuacct:/limit\n1:name=systemd:/db.service\n0::/\n", "/db.service", false},
		{"2:cpu,cpuacct:" DOCKER "\n1:name=systemd:/db.service\n0::/\n", DOCKER, false},
	};
	LB_OWNED(lb_cgroups)
	cgroups = open_host(*state, V2("/", "/cg/v2") V1("cpu,cpuacct"), PERF_EVENT(0, 1));
	char path[PATH_MAX], directory[PATH_MAX + 8];
	uint64_t id;

	put_file(*state, "/cg/v2/a:b/cgroup.procs", "");
	put_file(*state, "/proc/self/cgroup", "3:memory:/session\n2:cpu,cpuacct:/\n0::/\n");
	for (size_t i = 0; i < LB_COUNT(tasks); i++) {
		put_file(*state, "/proc/7/cgroup", tasks[i].lines);
		assert_true(lb_cgroups_path_of_task(cgroups, 7, path, sizeof(path), &id));
		assert_string_equal(path, tasks[i].path);
		snprintf(directory, sizeof(directory), "/cg/v2%s", path);
		assert_int_equal(id, tasks[i].has_id ? inode_of(in_root(*state, directory)) : 0);
	}
	assert_false(lb_cgroups_path_of_task(cgroups, 7, path, 8, &id));
	assert_false(lb_cgroups_path_of_task(cgroups, 8, path, sizeof(path), &id));
	assert_true(lb_cgroups_controller_path(cgroups, 7, "cpuacct", path, sizeof(path)));
	assert_string_equal(path, DOCKER);
	assert_true(lb_cgroups_controller_path(cgroups, 7, "io", path, sizeof(path)));
	assert_string_equal(path, "/");
}

static void a_mount_of_a_subtree_shows_only_that(void **state)
{
	LB_OWNED(lb_cgroups)
	cgroups = open_host(*state, V2("/pod/deeper", "/cg/v2") V2("/pod", "/cg/v\\0402"),
			    PERF_EVENT(0, 1));
	char path[PATH_MAX];

	assert_ok(lb_cgroups_path_of_directory(cgroups, in_root(*state, "/cg/v 2/web/"), path,
					       sizeof(path)));
	assert_string_equal(path, "/pod/web");

	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(cgroups, "memory", "/pod/web");

	assert_true(fd >= 0);
	assert_int_equal(lb_cgroups_open_directory(cgroups, NULL, "/web"), -1);
	assert_int_equal(lb_cgroups_open_directory(cgroups, NULL, "/podweb"), -1);
	assert_int_equal(lb_cgroups_open_directory(cgroups, NULL, "/pod/../v2"), -1);
	assert_fails(lb_cgroups_path_of_directory(cgroups, "/proc", path, sizeof(path)),
		     "not a directory of a cgroup file system");
	assert_fails(lb_cgroups_path_of_directory(cgroups, "/nonexistent", path, sizeof(path)),
		     "no such file");
}

static bool list_process(pid_t pid, const char *path, void *list)
{
	lb_buffer_printf(list, "%d%s ", pid, path);
	return pid != 4;
}

static void walks_the_processes_of_a_subtree_until_told_to_stop(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};

	put_file(*state, "/cgroup.procs", "1\n0\n");
	put_file(*state, "/a/cgroup.procs", "2\n");
	put_file(*state, "/a/threaded/b/cgroup.procs", "3\n4\n5\n");

	LB_AUTOCLOSE int fd = open(*state, O_PATH);

	assert_ok(lb_cgroup_walk_processes(fd, "/", list_process, &list));
	assert_string_equal(lb_buffer_text(&list), "1/ 2/a 3/a/threaded/b 4/a/threaded/b ");
}

/* A real cgroup with the children "inner" and "inner/leaf", and a process to put there. */
struct real {
	struct lb_cgroups *cgroups;
	int mount_fd;
	char top[64];
	pid_t child;
};

static const char *real_path(const struct real *real, const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", real->top, name);
	return path;
}

static bool move_to(const struct real *real, const char *name, pid_t pid)
{
	LB_AUTOCLOSE int directory = openat(real->mount_fd, real_path(real, name) + 1, O_PATH);
	LB_AUTOCLOSE int fd = openat(directory, "cgroup.procs", O_WRONLY);

	return dprintf(fd, "%d", pid) > 0;
}

static int set_up_real(void **state)
{
	static struct real real;

	assert_ok(lb_cgroups_open("/", &real.cgroups));
	real.mount_fd = lb_cgroups_open_directory(real.cgroups, "perf_event", "/");
	snprintf(real.top, sizeof(real.top), "/lookback-unit-%d", getpid());
	*state = &real;
	return 0;
}

static int tear_down_real(void **state)
{
	struct real *real = *state;

	if (real->child > 0) {
		kill(real->child, SIGKILL);
		waitpid(real->child, NULL, 0);
	}
	unlinkat(real->mount_fd, real_path(real, "/inner/leaf") + 1, AT_REMOVEDIR);
	unlinkat(real->mount_fd, real_path(real, "/inner") + 1, AT_REMOVEDIR);
	unlinkat(real->mount_fd, real->top + 1, AT_REMOVEDIR);
	lb_close(&real->mount_fd);
	lb_cgroups_free(real->cgroups);
	return 0;
}

/* Gives the inode of the child's new cgroup namespace, whose root is "inner". */
static uint64_t start_container(struct real *real)
{
	char link[32];
	int status;

	real->child = fork();
	if (real->child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (move_to(real, "/inner", 0) && unshare(CLONE_NEWCGROUP) == 0)
			raise(SIGSTOP);
		_exit(1);
	}
	assert_int_equal(waitpid(real->child, &status, WUNTRACED), real->child);
	assert_true(WIFSTOPPED(status));
	snprintf(link, sizeof(link), "/proc/%d/ns/cgroup", real->child);
	return inode_of(link);
}

static void follows_a_real_task_by_id_and_by_namespace(void **state)
{
	struct real *real = *state;
	uint64_t home = inode_of("/proc/self/ns/cgroup"), id;
	char path[PATH_MAX];

	if (geteuid() != 0 || mkdirat(real->mount_fd, real->top + 1, 0755) < 0) {
		print_message("needs root and a writable cgroup file system\n");
		skip();
	}
	mkdirat(real->mount_fd, real_path(real, "/inner") + 1, 0755);
	mkdirat(real->mount_fd, real_path(real, "/inner/leaf") + 1, 0755);

	uint64_t inode = start_container(real);

	assert_true(move_to(real, "/inner/leaf", real->child));
	assert_true(lb_cgroups_path_of_task(real->cgroups, real->child, path, sizeof(path), &id));
	assert_true(lb_cgroups_path_of_id(real->cgroups, id, path, sizeof(path)));
	assert_string_equal(path, real_path(real, "/inner/leaf"));
	assert_true(
		lb_cgroups_namespace_root(real->cgroups, real->child, inode, path, sizeof(path)));
	assert_string_equal(path, real_path(real, "/inner"));
	assert_int_equal(inode_of("/proc/self/ns/cgroup"), home);
	assert_false(
		lb_cgroups_namespace_root(real->cgroups, real->child, home, path, sizeof(path)));

	assert_true(move_to(real, "", real->child));
	assert_false(
		lb_cgroups_namespace_root(real->cgroups, real->child, inode, path, sizeof(path)));
	assert_int_equal(unlinkat(real->mount_fd, real_path(real, "/inner/leaf") + 1, AT_REMOVEDIR),
			 0);
	assert_false(lb_cgroups_path_of_id(real->cgroups, id, path, sizeof(path)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_ROOT_TEST(knows_each_layout_and_whether_ids_work),
		FAKE_ROOT_TEST(gives_the_path_that_says_most_about_a_task),
		FAKE_ROOT_TEST(a_mount_of_a_subtree_shows_only_that),
		FAKE_ROOT_TEST(walks_the_processes_of_a_subtree_until_told_to_stop),
		cmocka_unit_test_setup_teardown(follows_a_real_task_by_id_and_by_namespace,
						set_up_real, tear_down_real),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
