/*
 * What a container's owner can choose: a line with its cgroup's path, a line with the name of a
 * kubelet's log, and then the state file of whichever runtime that path suggests.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/text.h"
#include "fuzz.h"
#include "host/runtimes/runtimes.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define MAX_NESTING 8

static char root[PATH_MAX];
static int root_fd, state_fd;
static struct lb_runtime_roots roots = {.host = root};

static void make_parents(const char *path)
{
	LB_AUTOFREE char *copy = strdup(path);

	for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdirat(root_fd, copy, 0700);
	}
}

/* All the runtimes share one root, and one file under several names. */
static void make_root(void)
{
	static const char *const runtimes[] = {"docker", "containerd", "cri-o", "podman",
					       "kubernetes"};
	static const char *const states[] = {
		"containers/" ID "/config.v2.json",
		"io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
		"overlay-containers/" ID "/userdata/config.json",
		"overlay-containers/containers.json",
	};

	snprintf(root, sizeof(root), "%s/lookback-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(root) && (root_fd = lb_open(root, O_PATH)) >= 0);
	REQUIRE((state_fd = openat(root_fd, "state", O_RDWR | O_CREAT | O_CLOEXEC, 0600)) >= 0);
	make_parents("pods/");
	for (size_t i = 0; i < LB_COUNT(states); i++) {
		make_parents(states[i]);
		REQUIRE(linkat(root_fd, "state", root_fd, states[i], 0) == 0);
	}
	for (; roots.count < LB_COUNT(runtimes); roots.count++) {
		roots.added[roots.count].runtime = runtimes[roots.count];
		roots.added[roots.count].directory = root;
	}
}

static char *take_line(struct lb_cursor *in)
{
	const uint8_t *start = in->next, *end = memchr(start, '\n', lb_cursor_left(in));
	size_t length = end ? (size_t)(end - start) : lb_cursor_left(in);

	lb_cursor_take(in, length + !!end);
	return strndup((const char *)start, length);
}

static void set_log(const char *name, bool present)
{
	static const char *const directories[] = {"pods", "containers"};
	char path[PATH_MAX];

	for (size_t i = 0; i < LB_COUNT(directories) && !strchr(name, '/'); i++) {
		snprintf(path, sizeof(path), "%s/%s", directories[i], name);
		if (present)
			mknodat(root_fd, path, S_IFREG | 0600, 0);
		else
			unlinkat(root_fd, path, 0);
	}
}

#define IS_TEXT(field) (strnlen(field, sizeof(field)) < sizeof(field))

static void check_match(const char *path, struct lb_runtime_match *match)
{
	struct lb_container_names names;

	REQUIRE(match->runtime && IS_TEXT(match->id) && *match->id);
	REQUIRE(match->root_length <= strlen(path) && strchr("/", path[match->root_length]));

	bool named = lb_runtime_describe(&roots, path, match, &names);

	REQUIRE(IS_TEXT(names.name) && IS_TEXT(names.image) && IS_TEXT(names.pod) &&
		IS_TEXT(names.pod_namespace));
	REQUIRE(named ? *names.name : lb_starts_with(match->id, names.name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lb_cursor in = lb_cursor_over(data, size);
	LB_AUTOFREE char *path = take_line(&in);
	LB_AUTOFREE char *log = take_line(&in);
	struct lb_runtime_match matches[MAX_NESTING], innermost;
	size_t count = lb_runtime_match(path, matches, MAX_NESTING);

	if (!roots.count)
		make_root();
	REQUIRE(lb_runtime_match(path, &innermost, 1) == !!count);
	if (!count)
		return 0;
	REQUIRE(strcmp(innermost.id, matches[count - 1].id) == 0);
	REQUIRE(lb_write_all_at(state_fd, in.next, lb_cursor_left(&in), 0));
	REQUIRE(ftruncate(state_fd, lb_cursor_left(&in)) == 0);
	set_log(log, true);
	for (size_t i = 0; i < count; i++) {
		REQUIRE(!i || matches[i].root_length > matches[i - 1].root_length);
		check_match(path, &matches[i]);
	}
	set_log(log, false);
	return 0;
}
