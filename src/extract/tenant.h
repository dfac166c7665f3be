/*
 * What a tenant may see of a recording, as docs/reference/security.md promises.
 *
 * Deleting what is secret would leak whatever is added later. So everything here works from lists
 * of what is allowed (for columns, the one in each stream's row), and a new stream, column, field
 * or property stays out until somebody decides that it is safe.
 *
 * The trap is the catalog, whose strings name every neighbour. The tenant gets an empty one, into
 * which only the rows that its events use are copied, each rebuilt from its allowed fields.
 */
#pragma once

#include "model/translator.h"
#include "read/input/input.h"

/* Fails where a value of the input's --container fits no container, or more than one subtree. */
struct lb_error *lb_tenant_check_subtree(struct lb_input *input);
/*
 * A looser check, by which a value may also fit a container's restarts and its replicas on other
 * hosts. *found tells whether any fits at all.
 */
struct lb_error *lb_tenant_check_replicas(const struct lb_origin *origins, size_t origin_count,
					  const struct lb_filter *filter, bool *found);

/* A sink that passes on only what the members may see, in the ids of a catalog of their own. */
struct lb_tenant {
	struct lb_sink sink;
	struct lb_catalog catalog;
	struct lb_sink *next; /* for the caller to set */

	/* Private. */
	struct lb_input *input;
	struct lb_map members; /* to the instance numbers that they get */
	struct lb_translator translator;
};

/*
 * Its members are the containers that the input's filter names, and all that nest in them.
 * `tenant` starts as zeroes, must not move, and needs releasing even after a failure.
 */
struct lb_error *lb_tenant_init(struct lb_tenant *tenant, struct lb_input *input);
/* Fills an empty `to` with what the tenant may see of `from`. */
struct lb_error *lb_tenant_describe(const struct lb_tenant *tenant, const struct lb_meta *from,
				    struct lb_meta *to);
void lb_tenant_release(struct lb_tenant *tenant);
