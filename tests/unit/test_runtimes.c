#include "base/collections/buffer.h"
#include "fake_root.h"
#include "host/runtimes/runtimes.h"

#define SHORT "4f1c9be27a03"
#define ID SHORT "d58e6b90c1f2a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6"
#define OTHER_ID "00000000000000000000000000000000000000000000000000000000000000ff"
#define UID "0b7e2c1a-93d4-4c55-8a10-6f2e9d3c7b41"
#define POD "/kubepods/burstable/pod" UID
#define POD_SLICE "kubepods-burstable-pod0b7e2c1a_93d4_4c55_8a10_6f2e9d3c7b41.slice"
#define SYSTEMD_POD "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE
#define ROOTLESS "/user.slice/user-1000.slice/user@1000.service/user.slice"
#define TASKS "/io.containerd.runtime.v2.task/k8s.io/"
#define PODMAN "/var/lib/containers/storage/overlay-containers/"
#define DOCKER_FILE "/var/lib/docker/containers/" ID "/config.v2.json"
#define PASSWD "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n"

#define DOCKER_STATE                                                                               \
	"{\"Config\":{\"Env\":[\"KEY=secret\"],\"Image\":\"nginx:1\"},\"Name\":\"/web\"}"
#define CRI_STATE(type, more)                                                                      \
	"{\"process\":{\"rlimits\":[{\"hard\":18446744073709551615}]},\"annotations\":{"           \
	"\"io.kubernetes.cri.container-type\":\"" type "\","                                       \
	"\"io.kubernetes.cri.sandbox-name\":\"shop-0\","                                           \
	"\"io.kubernetes.cri.sandbox-namespace\":\"prod\"" more "}}"
#define CONTAINERD_STATE                                                                           \
	CRI_STATE("container", ",\"io.kubernetes.cri.container-name\":\"web\","                    \
			       "\"io.kubernetes.cri.image-name\":\"nginx:1\"")
#define KUBELET_LABELS                                                                             \
	"\"io.kubernetes.container.name\":\"web\",\"io.kubernetes.pod.name\":\"shop-0\","          \
	"\"io.kubernetes.pod.namespace\":\"prod\""
#define CRIO_STATE                                                                                 \
	"{\"annotations\":{" KUBELET_LABELS ",\"io.kubernetes.cri-o.ImageName\":\"nginx:1\"}}"
/* The first entry mentions the id without being that container. */
#define PODMAN_STATE                                                                               \
	"[{\"id\":\"" OTHER_ID "\",\"names\":[\"decoy\"],\"image\":\"" ID "\"},\r\n"               \
	"{ \"metadata\": \"{\\\"image-name\\\":\\\"nginx:1\\\"}\", \"id\": \"" ID "\","            \
	" \"names\": [\"web\"] }]"

static const struct {
	const char *path, *runtime, *id, *name;
} containers[] = {
	{"/docker/" ID, "docker", ID, SHORT},
	{"/system.slice/docker-" ID ".scope", "docker", ID, SHORT},
	{"/ecs/529630467358463ab6bbba4e73afe704/" ID, "docker", ID, SHORT},
	{"/ecstasks.slice/ecstasks-5296.slice/docker-" ID ".scope", "docker", ID, SHORT},
	{POD "/" ID, "containerd", ID, SHORT},
	{SYSTEMD_POD "/cri-containerd-" ID ".scope", "containerd", ID, SHORT},
	{"/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID, "containerd", ID,
	 SHORT},
	{"/system.slice/nerdctl-" ID ".scope", "containerd", ID, SHORT},
	{POD "/crio-" ID, "cri-o", ID, SHORT},
	{SYSTEMD_POD "/crio-" ID ".scope", "cri-o", ID, SHORT},
	{"/libpod_parent/libpod-" ID, "podman", ID, SHORT},
	{"/machine.slice/libpod-" ID ".scope", "podman", ID, SHORT},
	{"/system.slice/web.service/libpod-payload-" ID, "podman", ID, SHORT},
	{"/lxc.payload.db.1", "lxc", "db.1", "db.1"},
	{"/lxc.payload/db", "lxc", "db", "db"},
	{"/lxc/101", "lxc", "101", "101"},
	{"/machine.slice/machine-qemu\\x2d7\\x2dmy\\x2dvm.scope", "libvirt", "qemu-7-my-vm",
	 "my-vm"},
	{"/machine.slice/machine-lxc\\x2d12345\\x2ddb.scope", "libvirt", "lxc-12345-db", "db"},
	{"/machine.slice/machine-qemu\\x2d7\\x2d.scope", "libvirt", "qemu-7-", "qemu-7-"},
	{"/machine/qemu-1-vm1.libvirt-qemu", "libvirt", "qemu-1-vm1", "vm1"},
	{"/machine/a.partition/lxc-11-db.libvirt-lxc", "libvirt", "lxc-11-db", "db"},
	{"/machine.slice/machine-qemu\\x2dtest.scope", "systemd-nspawn", "qemu-test", "qemu-test"},
	{"/machine.slice/machine-db\\x2d1\\x2da.scope", "systemd-nspawn", "db-1-a", "db-1-a"},
	{"/machine.slice/my-box.v2.scope/payload", "systemd-nspawn", "my-box.v2", "my-box.v2"},
	{"/system.slice/build.service/payload", "systemd-nspawn", "build", "build"},
	{"/machine.slice/machine-my\\x2dbox.scope", "systemd-nspawn", "my-box", "my-box"},
	{"/machine.slice/machine-a\\x00\\x2.scope", "systemd-nspawn", "a\\x00\\x2", "a\\x00\\x2"},
	{"/machine.slice/systemd-nspawn@my\\x2dbox.service", "systemd-nspawn", "my-box", "my-box"},
	{"/nomad.slice/share.slice/" UID ".web.scope", "nomad", UID ".web", UID ".web"},
	{"/nomad.slice/reserve.slice/" UID ".db.scope", "nomad", UID ".db", UID ".db"},
	{"/system.slice/slurmstepd.scope/job_7/step_0", "slurm", "job_7/step_0", "job_7/step_0"},
	{"/system.slice/n1_slurmstepd.scope/sEKN/step_batch", "slurm", "sEKN/step_batch",
	 "sEKN/step_batch"},
	{"/slurm/uid_1000/job_7/step_0", "slurm", "job_7/step_0", "job_7/step_0"},
};

static void recognises_each_runtime_with_and_without_children(void **state)
{
	static const char *const children[] = {"", "/container", "/user/task_0", "/ns", "/payload"};

	for (size_t i = 0; i < LB_COUNT(containers); i++) {
		for (size_t j = 0; j < LB_COUNT(children); j++) {
			struct lb_runtime_match matches[4];
			char path[PATH_MAX];

			snprintf(path, sizeof(path), "%s%s", containers[i].path, children[j]);
			if (lb_runtime_match(path, matches, LB_COUNT(matches)) != 1)
				fail_msg("%s is not one container", path);
			assert_int_equal(matches[0].root_length, strlen(containers[i].path));
			assert_string_equal(matches[0].runtime, containers[i].runtime);
			assert_string_equal(matches[0].id, containers[i].id);
			assert_string_equal(matches[0].name, containers[i].name);
		}
	}
}

static void pods_monitors_and_near_misses_are_not_containers(void **state)
{
	static const char *const paths[] = {
		"",
		"/",
		"/web",
		"/docker",
		"/docker/" SHORT,
		"/docker/" ID "0",
		POD,
		SYSTEMD_POD,
		"/system.slice/docker.service",
		"/system.slice/docker-" ID ".mount",
		POD "/crio-conmon-" ID,
		SYSTEMD_POD "/crio-conmon-" ID ".scope",
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/libpod_parent/conmon",
		"/machine.slice/machine-libpod_pod_" ID ".slice",
		"/libpod_parent/" ID,
		"/machine.slice/machine-.scope",
		"/lxc.monitor.db",
		"/lxc.payload.",
		"/lxc",
		"/lxc.monitor/101",
		"/shop/lxc/101",
		"/shop/payload",
		"/machine.slice/box.scope/supervisor",
		"/machine.slice/box.scope/payloads",
		"/other.slice/share.slice/a.b.scope",
		"/system.slice/slurmstepd.scope/job_7",
		"/system.slice/slurmstepd.scope/system",
	};
	struct lb_runtime_match match;

	for (size_t i = 0; i < LB_COUNT(paths); i++)
		if (lb_runtime_match(paths[i], &match, 1))
			fail_msg("%s is taken for a container", paths[i]);
}

static void nested_containers_keep_the_outermost_and_the_innermost(void **state)
{
	const char *path = "/lxc.payload.a/docker/" ID "/docker/" ID "/lxc.payload.c/init.scope";
	struct lb_runtime_match matches[4];

	assert_int_equal(lb_runtime_match(path, matches, 4), 3);
	assert_int_equal(matches[1].root_length, strlen("/lxc.payload.a/docker/" ID));
	assert_int_equal(lb_runtime_match(path, matches, 2), 2);
	assert_string_equal(matches[0].name, "a");
	assert_string_equal(matches[1].name, "c");
	assert_int_equal(lb_runtime_match(path, NULL, 0), 0);
}

/* Checks "NAME|IMAGE|POD|NAMESPACE", with "?" after it if the answer is not final. */
static void assert_described(const struct lb_runtime_roots *roots, const char *path,
			     const char *expected)
{
	struct lb_runtime_match match;
	struct lb_container_names names;
	char text[sizeof(names) + 8];

	assert_int_equal(lb_runtime_match(path, &match, 1), 1);

	bool final = lb_runtime_describe(roots, path, &match, &names);

	snprintf(text, sizeof(text), "%s|%s|%s|%s%s", names.name, names.image, names.pod,
		 names.pod_namespace, final ? "" : "?");
	assert_string_equal(text, expected);
}

static const struct {
	const char *path, *file, *contents, *expected;
} states[] = {
	{"/docker/" ID, DOCKER_FILE, DOCKER_STATE, "web|nginx:1||"},
	{"/custom-parent/" ID, DOCKER_FILE, DOCKER_STATE, "web|nginx:1||"},
	{POD "/" ID, DOCKER_FILE,
	 "{\"Name\":\"/k8s_web_shop-0\",\"Config\":{\"Labels\":{" KUBELET_LABELS "}}}",
	 "web||shop-0|prod"},
	{"/docker/" ID, DOCKER_FILE,
	 "{\"Name\":\"/mine\",\"Config\":{\"Labels\":{" KUBELET_LABELS "}}}", "mine|||"},
	{ROOTLESS "/docker-" ID ".scope",
	 "/home/user/.local/share/docker/containers/" ID "/config.v2.json", DOCKER_STATE,
	 "web|nginx:1||"},
	{POD "/" ID, "/run/containerd" TASKS ID "/config.json", CONTAINERD_STATE,
	 "web|nginx:1|shop-0|prod"},
	{POD "/" ID, "/run/k3s/containerd" TASKS ID "/config.json", CONTAINERD_STATE,
	 "web|nginx:1|shop-0|prod"},
	{POD "/" ID, "/run/k0s/containerd" TASKS ID "/config.json", CONTAINERD_STATE,
	 "web|nginx:1|shop-0|prod"},
	{POD "/" ID, "/var/snap/microk8s/common/run/containerd" TASKS ID "/config.json",
	 CONTAINERD_STATE, "web|nginx:1|shop-0|prod"},
	{POD "/" ID, "/run/containerd" TASKS ID "/config.json", CRI_STATE("sandbox", ""),
	 "POD||shop-0|prod"},
	{"/default/" ID, "/run/containerd/io.containerd.runtime.v2.task/default/" ID "/config.json",
	 "{\"annotations\":{\"nerdctl/name\":\"web\"}}", "web|||"},
	{POD "/crio-" ID "/container",
	 "/run/containers/storage/overlay-containers/" ID "/userdata/config.json", CRIO_STATE,
	 "web|nginx:1|shop-0|prod"},
	{"/libpod_parent/libpod-" ID, PODMAN "containers.json", PODMAN_STATE, "web|nginx:1||"},
	{"/libpod_parent/libpod-" ID, PODMAN "volatile-containers.json", PODMAN_STATE,
	 "web|nginx:1||"},
	{ROOTLESS "/libpod-" ID ".scope",
	 "/home/user/.local/share/containers/storage/overlay-containers/containers.json",
	 PODMAN_STATE, "web|nginx:1||"},
	{POD "/" ID, "/var/log/containers/shop-0_prod_side-car-" ID ".log", "",
	 "side-car||shop-0|prod"},
	{POD "/" ID, "/var/log/containers/shop-0_prod_web-" SHORT "d5.log", "", "web||shop-0|prod"},
	{POD "/" ID, "/var/log/pods/prod_shop-0_" UID, "", SHORT "||shop-0|prod?"},
	{SYSTEMD_POD "/crio-" ID ".scope", "/var/log/pods/prod_shop-0_" UID, "",
	 SHORT "||shop-0|prod?"},

	/* No name is better than a wrong one. */
	{POD "/" ID, "/var/log/containers/shop-0_prod_web-4f.log", "", SHORT "|||?"},
	{POD "/" ID, "/var/log/containers/shop-0_prod_web-" OTHER_ID ".log", "", SHORT "|||?"},
	{ROOTLESS "/docker-" ID ".scope", DOCKER_FILE, DOCKER_STATE, SHORT "|||?"},
	{"/docker/" ID, DOCKER_FILE, "{\"Name\":\"/web\",\"Con", SHORT "|||?"},
	{"/docker/" ID, DOCKER_FILE, "{\"Name\":7,\"Config\":[]}", SHORT "|||?"},
	{"/docker/" ID, DOCKER_FILE, "", SHORT "|||?"},
	{"/libpod-" ID, PODMAN "containers.json", "[{\"id\":\"" ID "\",\"names\":[]}]",
	 SHORT "|||?"},
	{"/libpod-" ID, PODMAN "containers.json", ID, SHORT "|||?"},
};

static void reads_each_runtimes_state_once_it_has_come(void **state)
{
	struct lb_runtime_roots roots = {.host = *state};

	put_file(*state, "/etc/passwd", PASSWD);
	assert_described(&roots, "/lxc.payload.db", "db|||");
	for (size_t i = 0; i < LB_COUNT(states); i++) {
		assert_described(&roots, states[i].path, SHORT "|||?");
		put_file(*state, states[i].file, states[i].contents);
		assert_described(&roots, states[i].path, states[i].expected);
		assert_int_equal(unlink(in_root(*state, states[i].file)), 0);
	}
}

static void the_runtime_of_a_bare_id_is_the_one_whose_files_name_it(void **state)
{
	struct lb_runtime_roots roots = {.host = *state};
	struct lb_runtime_match match;
	struct lb_container_names names;

	put_file(*state, DOCKER_FILE, DOCKER_STATE);
	assert_int_equal(lb_runtime_match("/custom-parent/" ID, &match, 1), 1);
	assert_true(lb_runtime_describe(&roots, "/custom-parent/" ID, &match, &names));
	assert_string_equal(match.runtime, "docker");
}

static void refuses_pipes_links_and_huge_files(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer huge = {0};
	struct lb_runtime_roots roots = {.host = *state};

	assert_int_equal(mkfifo(in_root(*state, DOCKER_FILE), 0600), 0);
	assert_described(&roots, "/docker/" ID, SHORT "|||?");
	unlink(in_root(*state, DOCKER_FILE));

	put_file(*state, "/var/lib/elsewhere", DOCKER_STATE);
	assert_int_equal(symlink("../../../elsewhere", in_root(*state, DOCKER_FILE)), 0);
	assert_described(&roots, "/docker/" ID, SHORT "|||?");
	unlink(in_root(*state, DOCKER_FILE));

	lb_buffer_printf(&huge, "%*s" DOCKER_STATE, 1 << 20, "");
	put_file(*state, DOCKER_FILE, lb_buffer_text(&huge));
	assert_described(&roots, "/docker/" ID, SHORT "|||?");
}

static void finds_one_podman_container_among_thousands(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	struct lb_runtime_roots roots = {.host = *state};

	for (int i = 0; i < 3000; i++)
		lb_buffer_printf(&list,
				 "%c{\"id\":\"%064x\",\"names\":[\"c%d\"],\"pad\":\"%600s\"}",
				 i ? ',' : '[', i, i, "");
	lb_buffer_printf(&list, "]");
	put_file(*state, PODMAN "containers.json", lb_buffer_text(&list));
	assert_described(&roots, "/libpod-" OTHER_ID, "c255|||");
}

static void added_roots_come_before_the_usual_ones(void **state)
{
	struct lb_runtime_roots roots = {.host = *state};
	char setting[PATH_MAX];

	put_file(*state, DOCKER_FILE, DOCKER_STATE);
	put_file(*state, "/a=b/containers/" ID "/config.v2.json", "{\"Name\":\"/moved\"}");
	assert_ok(lb_option_runtime_root("docker=/nonexistent", &roots));
	assert_described(&roots, "/docker/" ID, "web|nginx:1||");
	snprintf(setting, sizeof(setting), "Docker=%s/a=b", (char *)*state);
	assert_ok(lb_option_runtime_root(setting, &roots));
	assert_described(&roots, "/docker/" ID, "moved|||");

	assert_fails(lb_option_runtime_root("/srv", &roots), "RUNTIME=DIR");
	assert_fails(lb_option_runtime_root("docker=", &roots), "RUNTIME=DIR");
	assert_fails(lb_option_runtime_root("dokcer=/srv", &roots), "not one of docker");
	while (roots.count < LB_MAX_RUNTIME_ROOTS)
		assert_ok(lb_option_runtime_root("crio=/srv", &roots));
	assert_fails(lb_option_runtime_root("podman=/srv", &roots), "at most 16");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recognises_each_runtime_with_and_without_children),
		cmocka_unit_test(pods_monitors_and_near_misses_are_not_containers),
		cmocka_unit_test(nested_containers_keep_the_outermost_and_the_innermost),
		FAKE_ROOT_TEST(reads_each_runtimes_state_once_it_has_come),
		FAKE_ROOT_TEST(the_runtime_of_a_bare_id_is_the_one_whose_files_name_it),
		FAKE_ROOT_TEST(refuses_pipes_links_and_huge_files),
		FAKE_ROOT_TEST(finds_one_podman_container_among_thousands),
		FAKE_ROOT_TEST(added_roots_come_before_the_usual_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
