/* A profile as a tree: a level for each key of its events, then the stacks from their roots. */
#pragma once

#include "analyze/profile.h"

enum lb_node_kind {
	LB_NODE_GROUP,
	LB_NODE_USER,
	LB_NODE_KERNEL,
};

/* Nodes refer to each other by index. Node 0 is the root, so 0 also means "none". */
struct lb_node {
	const char *label; /* the catalog's */
	struct lb_amount self;
	struct lb_amount total;
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	enum lb_node_kind kind;
};

struct lb_call_tree {
	LB_VECTOR(struct lb_node) nodes;
};

enum lb_node_order {
	LB_BY_LABEL,
	LB_BY_TOTAL,
};

/* Fills an empty tree from a finished profile, whose grouping has a key of frames. */
struct lb_error *lb_call_tree_build(struct lb_call_tree *tree, const struct lb_profile *profile,
				    enum lb_node_order order);
void lb_call_tree_release(struct lb_call_tree *tree);
