/*
 * From a profile's stacks to its rows. Each group's stacks are put together as a tree and summed
 * from the leaves, so a frame that a thousand stacks share is visited once.
 */
#include "analyze/profile.h"

#include "analyze/own_frame.h"

/* Node 0 is the root, so elsewhere 0 means none. */
struct node {
	uint32_t first_child;
	uint32_t next_sibling;
	lb_id stack;
	lb_id frame;
	struct lb_amount self;
};

/* What is known of one frame group. */
struct frame_mark {
	uint32_t row;	  /* plus one */
	uint32_t on_path; /* how often, so that recursion counts once */
};

struct charged {
	uint32_t row;
	unsigned rank;
};

struct flattener {
	struct lb_grouping *grouping;
	lb_profile_rows *rows;
	lb_id group;
	LB_VECTOR(struct node) nodes; /* of that group */
	uint32_t *node_of;	      /* by stack; stale unless the node agrees */
	LB_VECTOR(struct frame_mark) marks;
	bool charges_application;
	LB_VECTOR(uint8_t) ranks; /* by frame */
	bool failed;
};

static void release(struct flattener *flattener)
{
	lb_vector_release(&flattener->nodes);
	lb_vector_release(&flattener->marks);
	lb_vector_release(&flattener->ranks);
	free(flattener->node_of);
}

/* Recursion, here and below, is as deep as a stack. */
static uint32_t node_of(struct flattener *flattener, lb_id id)
{
	uint32_t known = flattener->node_of[id], added;

	if (known && known < flattener->nodes.count && flattener->nodes.items[known].stack == id)
		return known;

	struct lb_stack stack = *lb_get_stack(flattener->grouping->catalog, id);
	uint32_t parent = stack.caller ? node_of(flattener, stack.caller) : 0;
	struct node node = {0, flattener->nodes.items[parent].first_child, id, stack.frame};

	added = flattener->nodes.count;
	if (!lb_vector_push(&flattener->nodes, node)) {
		flattener->failed = true;
		return 0;
	}
	return flattener->node_of[id] = flattener->nodes.items[parent].first_child = added;
}

static void note_module(const struct lb_catalog *catalog, struct lb_profile_row *row, lb_id module)
{
	if (row->module && row->module != module &&
	    lb_get_module(catalog, row->module)->path != lb_get_module(catalog, module)->path)
		row->module = 0;
}

/* Counts the frame group as on the path, and gives its row. NULL without memory. */
static struct lb_profile_row *enter(struct flattener *flattener, lb_id frame_group, lb_id frame)
{
	const struct lb_catalog *catalog = flattener->grouping->catalog;
	struct lb_profile_row row = {flattener->group, frame_group,
				     .module = lb_get_frame(catalog, frame)->module};
	lb_profile_rows *rows = flattener->rows;

	if (!lb_vector_extend(&flattener->marks, (size_t)frame_group + 1))
		return NULL;

	struct frame_mark *mark = &flattener->marks.items[frame_group];

	if (!mark->row || rows->items[mark->row - 1].group != row.group) {
		if (rows->count == UINT32_MAX || !lb_vector_push(rows, row))
			return NULL;
		mark->row = rows->count;
	}
	mark->on_path++;
	note_module(catalog, &rows->items[mark->row - 1], row.module);
	return &rows->items[mark->row - 1];
}

/* Gives the node's own amount to its row or to its callers' choice, and returns which. */
static struct charged charge(struct flattener *flattener, const struct node *node,
			     struct lb_profile_row *row, struct charged callers)
{
	if (!lb_vector_extend(&flattener->ranks, (size_t)node->frame + 1)) {
		flattener->failed = true;
		return callers;
	}

	uint8_t *rank = &flattener->ranks.items[node->frame];

	*rank = *rank ?: lb_frame_rank(flattener->grouping->catalog, node->frame);
	if (*rank <= callers.rank)
		callers = (struct charged){row - flattener->rows->items, *rank};
	row->is_application |= lb_role_is_application(*rank) || *rank == LB_RANK_NATIVE_APPLICATION;
	lb_amount_add(&flattener->rows->items[callers.row].own, node->self);
	return callers;
}

static struct lb_amount sum_children(struct flattener *flattener, const struct node *parent,
				     struct charged charged);

static struct lb_amount sum_node(struct flattener *flattener, const struct node *node,
				 struct charged charged)
{
	lb_id frame_group = lb_group_of_frame(flattener->grouping, node->frame);
	struct lb_profile_row *row = enter(flattener, frame_group, node->frame);

	if (!row) {
		flattener->failed = true;
		return node->self;
	}
	lb_amount_add(&row->self, node->self);
	if (flattener->charges_application)
		charged = charge(flattener, node, row, charged);

	struct lb_amount total = sum_children(flattener, node, charged);
	struct frame_mark *mark = &flattener->marks.items[frame_group];

	if (!--mark->on_path)
		lb_amount_add(&flattener->rows->items[mark->row - 1].total, total);
	return total;
}

static struct lb_amount sum_children(struct flattener *flattener, const struct node *parent,
				     struct charged charged)
{
	const struct node *nodes = flattener->nodes.items;
	struct lb_amount total = parent->self;

	for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
		lb_amount_add(&total, sum_node(flattener, &nodes[child], charged));
	return total;
}

static struct lb_error *flatten(const struct lb_profile *profile, lb_profile_rows *rows)
{
	LB_CLEANUP(release)
	struct flattener flattener = {profile->grouping, rows,
				      .charges_application = profile->charges_application};
	const struct lb_stack_sum *sums = profile->sums.items;

	flattener.node_of = calloc(lb_catalog_count(profile->grouping->catalog, LB_TABLE_STACK),
				   sizeof(*flattener.node_of));
	if (!flattener.node_of)
		return lb_error_no_memory();
	for (size_t i = 0; i < profile->sums.count && !flattener.failed;) {
		flattener.group = sums[i].group;
		flattener.nodes.count = 0;
		if (!lb_vector_append(&flattener.nodes))
			return lb_error_no_memory();
		for (; i < profile->sums.count && sums[i].group == flattener.group; i++) {
			uint32_t node = node_of(&flattener, sums[i].stack);

			flattener.nodes.items[node].self = sums[i].amount;
		}
		sum_children(&flattener, flattener.nodes.items,
			     (struct charged){.rank = LB_RANK_SCHEDULER});
	}
	return flattener.failed ? lb_error_no_memory() : lb_grouping_check(profile->grouping);
}

struct lb_error *lb_profile_flatten(const struct lb_profile *profile, lb_profile_rows *rows)
{
	lb_vector_for_each(row, &profile->settled)
		if (!lb_vector_push(rows, *row))
			return lb_error_no_memory();
	return flatten(profile, rows);
}

struct lb_error *lb_profile_add_settled(struct lb_profile *profile,
					const struct lb_profile_row *row)
{
	uint64_t key = (uint64_t)row->group << 32 | row->frame_group;
	size_t known = lb_map_get(&profile->settled_at, key);

	if (known) {
		struct lb_profile_row *sum = &profile->settled.items[known - 1];

		lb_amount_add(&sum->self, row->self);
		lb_amount_add(&sum->total, row->total);
		lb_amount_add(&sum->own, row->own);
		sum->is_application |= row->is_application;
		note_module(profile->grouping->catalog, sum, row->module);
	} else if (!lb_vector_push(&profile->settled, *row) ||
		   !lb_map_put(&profile->settled_at, key, profile->settled.count)) {
		return lb_error_no_memory();
	}
	return NULL;
}

struct lb_error *lb_profile_flatten_sums(struct lb_profile *profile)
{
	LB_CLEANUP(lb_vector_release) lb_profile_rows rows = {0};

	LB_TRY(flatten(profile, &rows));
	lb_vector_release(&profile->sums);
	lb_vector_for_each(row, &rows)
		LB_TRY(lb_profile_add_settled(profile, row));
	return NULL;
}
