/*
 * What a tenant may see of a recording, as docs/security.md promises.
 *
 * Everything here works from lists of what is allowed, so that a stream, column, field or property
 * that is added later stays out until somebody decides that it is safe.
 */
#pragma once

#include "analyze/input.h"
#include "model/translator.h"

/* Present in what was made for a tenant, whose containers are renumbered. */
#define LB_TENANT_PROPERTY "extract"

/*
 * Fills the set `members` with the containers that the input's filter names and all that nest in
 * them. Fails where a value of --container fits no container, or fits those of several tenants.
 */
struct lb_error *lb_tenant_choose(struct lb_input *input, struct lb_map *members);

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

/* `tenant` starts as zeroes, must not move, and needs releasing even after a failure. */
struct lb_error *lb_tenant_init(struct lb_tenant *tenant, struct lb_input *input);
/* Fills an empty `to` with what the tenant may see of `from`. */
struct lb_error *lb_tenant_describe(const struct lb_tenant *tenant, const struct lb_meta *from,
				    struct lb_meta *to);
void lb_tenant_release(struct lb_tenant *tenant);
