#include "capture/scope/container_search.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/proc.h"
#include "model/pattern.h"
#include "resolve/tasks/containers.h"

/* A candidate is looked at again after this share of its age, which bounds how late we are. */
#define AGE_PER_WAIT 8
#define LONGEST_WAIT_FOR_NAMESPACE (LB_SECOND / 2)
#define LONGEST_WAIT_FOR_NAME (30 * LB_SECOND)

struct candidate {
	uint64_t appeared;
	uint64_t next_look;
	bool has_runtime;
	char path[];
};

struct look {
	struct lb_container_search *search;
	const struct lb_container_query *query;
	uint64_t now;
	struct lb_error *error; /* the first */
};

enum answer {
	NO,
	YES,
	NOT_YET
};

static enum answer ask_runtime(const struct lb_container_query *query, const char *path)
{
	struct lb_runtime_match match;
	struct lb_container_names names;

	lb_runtime_match(path, &match, 1);
	if (lb_id_fits(query->name, match.id, match.name, LB_ID_PREFIX_RECORDING))
		return YES;

	bool final = lb_runtime_describe(query->roots, path, &match, &names);

	return lb_name_fits(query->name, names.name) ? YES : final ? NO : NOT_YET;
}

struct namespace_search {
	const struct lb_cgroups *cgroups;
	const char *root;
	uint64_t last_inode;
	bool found;
};

static bool check_namespace(pid_t pid, const char *cgroup_path, void *context)
{
	struct namespace_search *search = context;
	uint64_t inode = lb_proc_namespace(pid, "cgroup");
	char root[PATH_MAX];

	if (!inode || inode == LB_INITIAL_CGROUP_NAMESPACE || inode == search->last_inode ||
	    !lb_cgroups_namespace_root(search->cgroups, pid, inode, root, sizeof(root)))
		return true;
	search->last_inode = inode;
	search->found = strcmp(root, search->root) == 0;
	return !search->found;
}

static enum answer ask_processes(const struct lb_container_query *query, int directory_fd,
				 const char *path)
{
	struct namespace_search search = {query->cgroups, path};

	lb_error_free(lb_cgroup_walk_processes(directory_fd, path, check_namespace, &search));
	return search.found ? YES : NOT_YET;
}

static void keep_error(struct look *look, struct lb_error *error)
{
	if (look->error)
		lb_error_free(error);
	else
		look->error = error;
}

static bool is_settled(struct look *look, const struct candidate *candidate)
{
	const struct lb_container_query *query = look->query;
	LB_AUTOCLOSE int fd =
		lb_cgroups_open_directory(query->cgroups, "perf_event", candidate->path);

	if (fd < 0)
		return errno == ENOENT;

	enum answer answer = candidate->has_runtime ? ask_runtime(query, candidate->path)
						    : ask_processes(query, fd, candidate->path);

	if (answer != YES)
		return answer == NO;

	struct lb_error *error = query->found(query->context, fd, candidate->path);

	keep_error(look, error);
	return !error;
}

static bool free_if_settled(struct lb_map_entry *entry, void *context)
{
	struct look *look = context;
	struct candidate *candidate = entry->pointer;
	uint64_t longest =
		candidate->has_runtime ? LONGEST_WAIT_FOR_NAME : LONGEST_WAIT_FOR_NAMESPACE;
	uint64_t wait =
		LB_MIN((look->now - candidate->appeared) / AGE_PER_WAIT + LB_MILLISECOND, longest);

	if (look->now >= candidate->next_look) {
		if (is_settled(look, candidate)) {
			free(candidate);
			return true;
		}
		candidate->next_look = look->now + wait;
	}
	/* Slower candidates are left to the caller's own beat. */
	if (wait < LONGEST_WAIT_FOR_NAMESPACE)
		look->search->next_look = LB_MIN(look->search->next_look, candidate->next_look);
	return false;
}

static void add_candidate(struct look *look, const char *path, bool has_runtime)
{
	size_t length = strlen(path);
	uint64_t key = lb_hash_bytes(path, length);
	struct candidate *candidate =
		lb_map_get_or_add(&look->search->candidates, key, sizeof(*candidate) + length + 1);

	if (!candidate) {
		keep_error(look, lb_error_no_memory());
		return;
	}
	candidate->next_look = 0;
	if (candidate->appeared)
		return;
	candidate->appeared = look->now;
	candidate->has_runtime = has_runtime;
	memcpy(candidate->path, path, length);
}

/* Nothing below a runtime's container counts, as a tenant can call a child cgroup anything. */
static bool consider(int directory_fd, const char *path, void *context)
{
	struct look *look = context;
	struct lb_runtime_match outermost[2];
	bool has_runtime = lb_runtime_match(path, outermost, LB_COUNT(outermost));

	if (has_runtime ? !path[outermost->root_length]
			: path[1] && lb_name_fits(look->query->name, lb_base_name(path)))
		add_candidate(look, path, has_runtime);
	return !has_runtime;
}

struct lb_error *lb_container_search_look(struct lb_container_search *search,
					  struct lb_cgroup_watch *watch,
					  const struct lb_container_query *query)
{
	struct look look = {search, query, lb_now()};

	keep_error(&look, lb_cgroup_watch_poll(watch, consider, &look));
	search->next_look = LB_FOREVER;
	lb_map_remove_if(&search->candidates, free_if_settled, &look);
	return look.error;
}

void lb_container_search_release(struct lb_container_search *search)
{
	lb_map_release_all(&search->candidates);
}
