#include "host/runtimes/state.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/json_parse.h"
#include "base/shortage.h"
#include "base/text.h"

/* Parsed JSON can take fifty times its size, so no more than this is parsed at once. */
#define DOCUMENT_LIMIT (512 * LB_KIB)
/* podman lists all containers in one file, at under 1 KiB each. */
#define LIST_LIMIT (8 * LB_MIB)
#define ENTRY_LIMIT (16 * LB_KIB)
#define ENTRY_ATTEMPTS 16
/* What Kubernetes calls the container that holds a pod's namespaces. */
#define SANDBOX_NAME "POD"

#define TAKE(field, object, key) take(field, sizeof(field), object, key)

static bool take(char *field, size_t size, const json_t *object, const char *key)
{
	const char *value = json_string_value(json_object_get(object, key));

	if (value && *value)
		lb_copy_text(field, size, value);
	return value && *value;
}

static bool read_untrusted(int root_fd, const char *path, size_t limit, struct lb_buffer *contents)
{
	LB_AUTOCLOSE int fd = lb_open_untrusted(root_fd, path);

	return fd >= 0 && lb_read_to_end(fd, limit, contents);
}

static json_t *load(int root_fd, const char *directory, const char *id, const char *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", directory, id, file);
	if (!read_untrusted(root_fd, path, DOCUMENT_LIMIT, &text))
		return NULL;
	/* Limits such as RLIM_INFINITY are too big for Jansson's integers. */
	return lb_parse_json(text.bytes, text.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL);
}

/* The labels that the kubelet gives a container. */
static bool take_kubelet_labels(const json_t *labels, struct lb_container_names *names)
{
	TAKE(names->pod, labels, "io.kubernetes.pod.name");
	TAKE(names->pod_namespace, labels, "io.kubernetes.pod.namespace");
	return TAKE(names->name, labels, "io.kubernetes.container.name");
}

bool lb_read_docker_state(int root_fd, const char *id, struct lb_container_names *names)
{
	json_auto_t *state = load(root_fd, "containers", id, "config.v2.json");
	const json_t *config = json_object_get(state, "Config");
	const char *name = json_string_value(json_object_get(state, "Name")) ?: "";

	name += *name == '/';
	if (!*name)
		return false;
	lb_copy_text(names->name, sizeof(names->name), name);
	TAKE(names->image, config, "Image");
	/* An image can carry labels too, so believe them only of a container named by a kubelet. */
	if (lb_starts_with(name, "k8s_"))
		take_kubelet_labels(json_object_get(config, "Labels"), names);
	return true;
}

static bool take_containerd_annotations(const json_t *notes, struct lb_container_names *names)
{
	const char *type =
		json_string_value(json_object_get(notes, "io.kubernetes.cri.container-type"));

	TAKE(names->image, notes, "io.kubernetes.cri.image-name");
	TAKE(names->pod, notes, "io.kubernetes.cri.sandbox-name");
	TAKE(names->pod_namespace, notes, "io.kubernetes.cri.sandbox-namespace");
	if (type && strcmp(type, "sandbox") == 0) {
		lb_copy_text(names->name, sizeof(names->name), SANDBOX_NAME);
		return true;
	}
	return TAKE(names->name, notes, "io.kubernetes.cri.container-name") ||
	       TAKE(names->name, notes, "nerdctl/name");
}

bool lb_read_containerd_state(int root_fd, const char *id, struct lb_container_names *names)
{
	json_auto_t *spec = load(root_fd, "io.containerd.runtime.v2.task/k8s.io", id, "config.json")
				    ?: load(root_fd, "io.containerd.runtime.v2.task/default", id,
					    "config.json");

	return take_containerd_annotations(json_object_get(spec, "annotations"), names);
}

bool lb_read_crio_state(int root_fd, const char *id, struct lb_container_names *names)
{
	json_auto_t *spec = load(root_fd, "overlay-containers", id, "userdata/config.json");
	const json_t *notes = json_object_get(spec, "annotations");

	TAKE(names->image, notes, "io.kubernetes.cri-o.ImageName");
	return take_kubelet_labels(notes, names);
}

/* Parses only the object that has `id`: the one that opens at some brace shortly before it. */
static json_t *find_entry(const struct lb_buffer *list, const char *id)
{
	const char *start = (char *)list->bytes, *end = start + list->size;
	int attempts = ENTRY_ATTEMPTS;

	for (const char *at = start; attempts && (at = memmem(at, end - at, id, strlen(id)));
	     at++) {
		const char *brace = at;

		for (int i = 0; i < 4 && attempts; i++) {
			attempts--;
			brace = memrchr(start, '{', brace - start);
			if (!brace)
				break;

			json_t *entry =
				lb_parse_json(brace, LB_MIN((size_t)(end - brace), ENTRY_LIMIT),
					      JSON_DISABLE_EOF_CHECK);

			if (strcmp(json_string_value(json_object_get(entry, "id")) ?: "", id) == 0)
				return entry;
			json_decref(entry);
		}
	}
	return NULL;
}

static bool read_podman_list(int root_fd, const char *path, const char *id,
			     struct lb_container_names *names)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};

	if (!read_untrusted(root_fd, path, LIST_LIMIT, &list))
		return false;

	json_auto_t *entry = find_entry(&list, id);
	const char *name = json_string_value(json_array_get(json_object_get(entry, "names"), 0));

	if (!name || !*name)
		return false;

	/* The metadata is a JSON document within a string. */
	const char *text = json_string_value(json_object_get(entry, "metadata")) ?: "";
	json_auto_t *metadata = lb_parse_json(text, strlen(text), 0);

	lb_copy_text(names->name, sizeof(names->name), name);
	TAKE(names->image, metadata, "image-name");
	return true;
}

bool lb_read_podman_state(int root_fd, const char *id, struct lb_container_names *names)
{
	static const char *const drivers[] = {"overlay", "vfs", "btrfs", "zfs"};
	static const char *const lists[] = {"containers.json", "volatile-containers.json"};

	for (size_t i = 0; i < LB_COUNT(drivers) * LB_COUNT(lists); i++) {
		char path[64];

		snprintf(path, sizeof(path), "%s-containers/%s", drivers[i / LB_COUNT(lists)],
			 lists[i % LB_COUNT(lists)]);
		if (read_podman_list(root_fd, path, id, names))
			return true;
	}
	return false;
}

/* Kubernetes names have no underscores, so the kubelet's file names split at them. */
typedef bool log_reader(const char *const parts[3], const char *wanted,
			struct lb_container_names *names);

static bool search_logs(int root_fd, const char *subdirectory, log_reader *reader,
			const char *wanted, struct lb_container_names *names)
{
	LB_AUTOCLOSE int fd = lb_open_at(root_fd, subdirectory, O_RDONLY | O_DIRECTORY);
	LB_CLEANUP(lb_closedir) DIR *directory = fd < 0 ? NULL : lb_watched(fdopendir(fd));
	bool found = false;

	if (!directory)
		return false;
	lb_steal_fd(&fd);
	for (struct dirent *entry; !found && (entry = readdir(directory));) {
		char *rest = entry->d_name;
		const char *parts[3];

		parts[0] = strsep(&rest, "_");
		parts[1] = strsep(&rest, "_");
		parts[2] = rest;
		found = rest && reader(parts, wanted, names);
	}
	return found;
}

/* NAMESPACE_POD_UID */
static bool read_pod_log(const char *const parts[3], const char *uid,
			 struct lb_container_names *names)
{
	if (strcmp(parts[2], uid) != 0)
		return false;
	lb_copy_text(names->pod_namespace, sizeof(names->pod_namespace), parts[0]);
	lb_copy_text(names->pod, sizeof(names->pod), parts[1]);
	return true;
}

/* POD_NAMESPACE_CONTAINER-ID.log, with the id cut short where the name would be too long. */
static bool read_container_log(const char *const parts[3], const char *id,
			       struct lb_container_names *names)
{
	const char *dash = strrchr(parts[2], '-');

	if (!dash || dash == parts[2] || !lb_ends_with(dash, ".log"))
		return false;

	size_t digits = strcspn(dash + 1, ".");
	bool in_known_pod =
		strcmp(parts[0], names->pod) == 0 && strcmp(parts[1], names->pod_namespace) == 0;

	/* Enough digits that no other container of the pod, or else of the host, has them too. */
	if (digits < (in_known_pod ? 6 : 12) || strncmp(dash + 1, id, digits) != 0)
		return false;
	lb_copy_text(names->pod, sizeof(names->pod), parts[0]);
	lb_copy_text(names->pod_namespace, sizeof(names->pod_namespace), parts[1]);
	lb_copy_text(names->name, dash - parts[2] + 1, parts[2]);
	return true;
}

bool lb_read_kubelet_logs(int root_fd, const char *pod_uid, const char *id,
			  struct lb_container_names *names)
{
	search_logs(root_fd, "pods", read_pod_log, pod_uid, names);
	return search_logs(root_fd, "containers", read_container_log, id, names);
}
