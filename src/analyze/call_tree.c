#include "analyze/call_tree.h"

/* Where a stack led under the group that was last at it. */
struct visit {
	uint32_t group_node; /* plus one */
	uint32_t node;
};

struct builder {
	struct lb_call_tree *tree;
	struct lb_grouping *grouping;
	struct visit *visits;	 /* by stack */
	LB_VECTOR(lb_id) labels; /* by frame group */
	struct lb_map children;
	bool failed;
};

static uint32_t child_of(struct builder *builder, uint32_t parent, lb_id label,
			 enum lb_node_kind kind)
{
	uint64_t key = (uint64_t)parent << 32 | label;
	uint32_t known = lb_map_get(&builder->children, key);
	size_t added = builder->tree->nodes.count;

	if (known)
		return known;

	struct lb_node node = {lb_get_string(builder->grouping->catalog, label), .parent = parent,
			       .kind = kind};

	if (added < UINT32_MAX && lb_vector_push(&builder->tree->nodes, node) &&
	    lb_map_put(&builder->children, key, added))
		return added;
	builder->failed = true;
	return 0;
}

static uint32_t node_of_group(struct builder *builder, lb_id group)
{
	struct lb_grouping *grouping = builder->grouping;
	uint32_t node = 0;

	for (size_t i = 0; i < grouping->key_count; i++) {
		if (lb_key_is_of_frame(&grouping->keys[i]) || grouping->keys[i].optional)
			continue;

		const char *label = lb_key_label(grouping, i, lb_group_value(grouping, group, i));

		node = child_of(builder, node, lb_add_string(grouping->catalog, label),
				LB_NODE_GROUP);
	}
	return node;
}

static uint32_t node_of_frame(struct builder *builder, uint32_t parent, lb_id frame)
{
	struct lb_grouping *grouping = builder->grouping;
	lb_id module = lb_get_frame(grouping->catalog, frame)->module;
	bool kernel = lb_get_module(grouping->catalog, module)->kind == LB_MODULE_KERNEL;
	lb_id group = lb_group_of_frame(grouping, frame);

	if (!lb_vector_extend(&builder->labels, (size_t)group + 1)) {
		builder->failed = true;
		return 0;
	}
	if (!builder->labels.items[group])
		builder->labels.items[group] =
			lb_add_string(grouping->catalog, lb_group_label(grouping, group, true));
	return child_of(builder, parent, builder->labels.items[group],
			kernel ? LB_NODE_KERNEL : LB_NODE_USER);
}

/* Recursion is as deep as a stack, which no catalog lets exceed LB_MAX_STACK_DEPTH. */
static uint32_t node_of_stack(struct builder *builder, uint32_t group_node, lb_id id)
{
	struct visit *visit = &builder->visits[id];

	if (visit->group_node != group_node + 1) {
		struct lb_stack stack = *lb_get_stack(builder->grouping->catalog, id);
		uint32_t parent = stack.caller ? node_of_stack(builder, group_node, stack.caller)
					       : group_node;

		*visit =
			(struct visit){group_node + 1, node_of_frame(builder, parent, stack.frame)};
	}
	return visit->node;
}

static void add_sums(struct builder *builder, const struct lb_profile *profile)
{
	uint32_t group_node = 0;

	lb_vector_for_each(sum, &profile->sums) {
		if (sum == profile->sums.items || sum->group != sum[-1].group)
			group_node = node_of_group(builder, sum->group);

		uint32_t node = node_of_stack(builder, group_node, sum->stack);

		lb_amount_add(&builder->tree->nodes.items[node].self, sum->amount);
	}
}

static int compare_labels(const void *left, const void *right)
{
	const struct lb_node *const *a = left, *const *b = right;

	return strcmp((*a)->label, (*b)->label);
}

static int compare_totals(const void *left, const void *right)
{
	const struct lb_node *const *a = left, *const *b = right;

	return lb_amount_compare((*a)->total, (*b)->total) ?: compare_labels(left, right);
}

/* Children come after their parents, so one backward pass does it. */
static void sum_and_link(struct lb_call_tree *tree)
{
	struct lb_node *nodes = tree->nodes.items;

	for (size_t i = tree->nodes.count - 1; i > 0; i--) {
		struct lb_node *parent = &nodes[nodes[i].parent];

		lb_amount_add(&nodes[i].total, nodes[i].self);
		lb_amount_add(&parent->total, nodes[i].total);
		nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
}

static struct lb_error *sort_children(struct lb_call_tree *tree, enum lb_node_order order)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_node *) children = {0};
	struct lb_node *nodes = tree->nodes.items;

	lb_vector_for_each(parent, &tree->nodes) {
		uint32_t *link = &parent->first_child;

		children.count = 0;
		for (uint32_t child = *link; child; child = nodes[child].next_sibling)
			if (!lb_vector_push(&children, &nodes[child]))
				return lb_error_no_memory();
		lb_vector_sort(&children, order == LB_BY_LABEL ? compare_labels : compare_totals);
		lb_vector_for_each(child, &children) {
			*link = *child - nodes;
			link = &(*child)->next_sibling;
		}
		*link = 0;
	}
	return NULL;
}

struct lb_error *lb_call_tree_build(struct lb_call_tree *tree, const struct lb_profile *profile,
				    enum lb_node_order order)
{
	const struct lb_catalog *catalog = profile->grouping->catalog;
	LB_AUTOFREE struct visit *visits =
		calloc(lb_catalog_count(catalog, LB_TABLE_STACK), sizeof(*visits));
	struct builder builder = {tree, profile->grouping, visits};

	if (!visits || !lb_vector_push(&tree->nodes, (struct lb_node){"all"}))
		return lb_error_no_memory();
	add_sums(&builder, profile);
	lb_map_release(&builder.children);
	lb_vector_release(&builder.labels);
	if (builder.failed)
		return lb_error_no_memory();
	sum_and_link(tree);
	LB_TRY(sort_children(tree, order));
	return lb_grouping_check(profile->grouping);
}

void lb_call_tree_release(struct lb_call_tree *tree)
{
	lb_vector_release(&tree->nodes);
}
