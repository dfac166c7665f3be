/* Where each runtime keeps its state, and the search through those places. */
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "host/runtimes/state.h"

#define MAX_USUAL_ROOTS 4
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY)

struct store {
	const char *runtime;
	lb_state_reader *read; /* NULL for the kubelet's logs */
	const char *usual[MAX_USUAL_ROOTS];
	const char *in_home; /* where it runs rootless */
};

static const struct store stores[] = {
	{"docker",
	 lb_read_docker_state,
	 {"/var/lib/docker", "/var/snap/docker/common/var-lib-docker"},
	 ".local/share/docker"},
	{"containerd",
	 lb_read_containerd_state,
	 {"/run/containerd", "/run/k3s/containerd", "/run/k0s/containerd",
	  "/var/snap/microk8s/common/run/containerd"}},
	{"cri-o", lb_read_crio_state, {"/run/containers/storage", "/var/lib/containers/storage"}},
	{"podman",
	 lb_read_podman_state,
	 {"/var/lib/containers/storage", "/run/containers/storage"},
	 ".local/share/containers/storage"},
	{"kubernetes", NULL, {"/var/log"}},
};

struct search {
	const struct lb_runtime_roots *roots;
	const char *id;
	char pod_uid[NAME_MAX + 1]; /* "" outside a pod */
	uid_t user;		    /* whose own service manager runs it; 0 for the system's */
	struct lb_container_names *names;
};

static const struct store *find_store(const char *runtime)
{
	for (size_t i = 0; i < LB_COUNT(stores); i++)
		if (strcmp(stores[i].runtime, runtime) == 0)
			return &stores[i];
	return NULL;
}

struct lb_error *lb_option_runtime_root(const char *text, void *field)
{
	struct lb_runtime_roots *roots = field;
	const char *equals = strchr(text, '='), *choices[LB_COUNT(stores) + 1] = {0};
	char runtime[64];
	unsigned index = 0;

	if (!equals || !equals[1])
		return lb_error_hint(lb_error_usage("'%s' is not RUNTIME=DIR", text),
				     "for example, docker=/srv/docker");
	lb_copy_text(runtime, LB_MIN(sizeof(runtime), (size_t)(equals - text) + 1), text);
	for (size_t i = 0; i < LB_COUNT(stores); i++)
		choices[i] = stores[i].runtime;
	LB_TRY(lb_parse_choice(strcasecmp(runtime, "crio") ? runtime : "cri-o", choices, &index));
	if (roots->count == LB_MAX_RUNTIME_ROOTS)
		return lb_error_usage("there can be at most %d runtime roots",
				      LB_MAX_RUNTIME_ROOTS);
	roots->added[roots->count].runtime = stores[index].runtime;
	roots->added[roots->count++].directory = equals + 1;
	return NULL;
}

void lb_runtime_list_roots(struct lb_buffer *readable, struct lb_buffer *refused)
{
	for (const struct store *store = stores; store < stores + LB_COUNT(stores); store++) {
		for (size_t i = 0; store->read && i < MAX_USUAL_ROOTS && store->usual[i]; i++) {
			const char *root = store->usual[i];
			bool can_read = faccessat(AT_FDCWD, root, R_OK | X_OK, AT_EACCESS) == 0;
			struct lb_buffer *list = can_read ? readable : refused;

			if ((can_read || errno == EACCES) && !strstr(lb_buffer_text(list), root))
				lb_buffer_printf(list, "%s%s", list->size ? ", " : "", root);
		}
	}
}

/* "podUID", or "kubepods-[QOS-]podUID.slice" with underscores for the dashes of the UID. */
static void find_pod_uid(const char *path, char *uid, size_t size)
{
	const char *pod = NULL;

	for (const char *at = strstr(path, "kubepods"); at && (at = strstr(at + 1, "pod"));)
		if ((at[-1] == '/' || at[-1] == '-') && strspn(at + 3, "0123456789abcdef") >= 8)
			pod = at + 3;
	if (!pod)
		return;
	lb_copy_text(uid, LB_MIN(size, strcspn(pod, "./") + 1), pod);
	while ((uid = strchr(uid, '_')))
		*uid = '-';
}

static uid_t find_user(const char *path)
{
	const char *service = strstr(path, "/user@");

	return service ? strtoul(service + strlen("/user@"), NULL, 10) : 0;
}

static void host_path(const struct search *search, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s%s", search->roots->host ?: "", name);
}

static int open_on_host(const struct search *search, const char *directory)
{
	char path[PATH_MAX];

	host_path(search, directory, path);
	return lb_open(path, DIRECTORY_FLAGS);
}

/* From /etc/passwd alone: a directory service could keep the recorder waiting. */
static int open_home(const struct search *search, uid_t user)
{
	char path[PATH_MAX], strings[PATH_MAX];
	struct passwd entry, *result;
	int fd = -1;

	host_path(search, "/etc/passwd", path);

	FILE *users = lb_watched(fopen(path, "re"));

	if (!users)
		return -1;
	while (fd < 0 && fgetpwent_r(users, &entry, strings, sizeof(strings), &result) == 0)
		if (entry.pw_uid == user)
			fd = open_on_host(search, entry.pw_dir);
	fclose(users);
	return fd;
}

/* The user's links cannot lead out of their home, and so to somebody else's containers. */
static int open_in_home(const struct search *search, const char *directory)
{
	LB_AUTOCLOSE int home_fd = open_home(search, search->user);

	return home_fd < 0 ? -1 : lb_locate_untrusted(home_fd, directory);
}

/* Takes over `root_fd`, which may be -1. */
static bool search_root(const struct search *search, const struct store *store, int root_fd)
{
	LB_AUTOCLOSE int fd = root_fd;

	if (fd < 0)
		return false;
	return store->read ? store->read(fd, search->id, search->names)
			   : lb_read_kubelet_logs(fd, search->pod_uid, search->id, search->names);
}

static bool search_store(const struct search *search, const struct store *store)
{
	const struct lb_runtime_roots *roots = search->roots;

	for (size_t i = 0; i < roots->count; i++)
		if (strcmp(roots->added[i].runtime, store->runtime) == 0 &&
		    search_root(search, store, lb_open(roots->added[i].directory, DIRECTORY_FLAGS)))
			return true;
	/* A user can call a cgroup anything, and must not get a system container's name for it. */
	if (search->user)
		return store->in_home &&
		       search_root(search, store, open_in_home(search, store->in_home));
	for (size_t i = 0; i < MAX_USUAL_ROOTS && store->usual[i]; i++)
		if (search_root(search, store, open_on_host(search, store->usual[i])))
			return true;
	return false;
}

bool lb_runtime_describe(const struct lb_runtime_roots *roots, const char *cgroup_path,
			 struct lb_runtime_match *match, struct lb_container_names *names)
{
	static const struct lb_runtime_roots defaults;
	const struct store *store = find_store(match->runtime);
	struct search search = {.roots = roots ?: &defaults, .id = match->id, .names = names};
	char path[PATH_MAX];

	*names = (struct lb_container_names){0};
	lb_copy_text(names->name, sizeof(names->name), match->name);
	if (!store)
		return true;
	lb_copy_text(path, LB_MIN(sizeof(path), match->root_length + 1), cgroup_path);
	find_pod_uid(path, search.pod_uid, sizeof(search.pod_uid));
	search.user = find_user(path);

	bool named = search_store(&search, store);

	/* Docker under another parent, such as a pod, names its cgroups just as containerd does. */
	if (!named && strcmp(lb_base_name(path), match->id) == 0 && store != find_store("docker") &&
	    (named = search_store(&search, find_store("docker"))))
		match->runtime = "docker";
	if (*search.pod_uid && !(named && *names->pod))
		named |= search_store(&search, find_store("kubernetes"));
	return named;
}
