/*
 * What container runtimes call their cgroups, and where they keep their containers' names. All is
 * read from disk, so no daemon is asked and none can hold the recorder up.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/option.h"

#define LB_CONTAINER_NAME_SIZE 256
#define LB_MAX_RUNTIME_ROOTS 16

struct lb_runtime_match {
	size_t root_length;  /* of the path's prefix that is the container's root cgroup */
	const char *runtime; /* "docker"; a constant */
	char id[LB_CONTAINER_NAME_SIZE];
	char name[LB_CONTAINER_NAME_SIZE]; /* to use until the real one is known */
};

/*
 * The containers along a cgroup path, outermost first. Pods and monitors are not containers.
 * Where there are more than `capacity`, the last place goes to the innermost. Reads no file.
 */
size_t lb_runtime_match(const char *cgroup_path, struct lb_runtime_match *matches, size_t capacity);

/* Directories that are searched before a runtime's usual ones. All zeroes gives the defaults. */
struct lb_runtime_roots {
	const char *host; /* stands in for "/" in the usual ones; NULL for "/" */
	struct {
		const char *runtime;
		const char *directory;
	} added[LB_MAX_RUNTIME_ROOTS];
	size_t count;
};

/* Adds "RUNTIME=DIR" to a struct lb_runtime_roots, which needs no releasing. */
lb_option_parser lb_option_runtime_root;

/* Lists the usual roots that exist here, with commas, by whether this user can look into them. */
void lb_runtime_list_roots(struct lb_buffer *readable, struct lb_buffer *refused);

/* Each is "" where unknown. They are somebody else's text. */
struct lb_container_names {
	char name[LB_CONTAINER_NAME_SIZE];
	char image[2 * LB_CONTAINER_NAME_SIZE];
	char pod[LB_CONTAINER_NAME_SIZE];
	char pod_namespace[LB_CONTAINER_NAME_SIZE];
};

/*
 * Fills `names` with all that is known now; the name is at least the match's. True once that is
 * final. False if the runtime's files have not come yet, or never will: the caller bounds its
 * retries. It corrects the match's runtime where another's files have the name. `roots` may be
 * NULL.
 */
bool lb_runtime_describe(const struct lb_runtime_roots *roots, const char *cgroup_path,
			 struct lb_runtime_match *match, struct lb_container_names *names);
