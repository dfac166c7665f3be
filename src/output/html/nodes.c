/*
 * Every stack on the page is a node of one call tree, whose roots are the containers. A node comes
 * after its parent. Stacks that differ only in their instructions share a node, but known lines
 * stay apart: the script merges them, and can then tell which line cost the most.
 */
#include "model/language.h"
#include "output/file_label.h"
#include "output/html/packer.h"

/* As in viewer/src/data.js. */
enum node_kind {
	NODE_ROOT,
	NODE_CONTAINER,
	NODE_APPLICATION,
	NODE_SYSTEM,
	NODE_KERNEL
};

struct node {
	lb_id parent;
	lb_id text;
	uint32_t kind;
	lb_id place;
};

/* Where a frame's code is. Native code has a file and a line only from debug files. */
struct place {
	lb_id binary;
	lb_id language;
	lb_id file;
	uint32_t line;
};

void lb_html_nodes_init(struct lb_html_nodes *nodes)
{
	*nodes = (struct lb_html_nodes){.rows.row_size = sizeof(struct node),
					.places.row_size = sizeof(struct place)};
}

void lb_html_nodes_release(struct lb_html_nodes *nodes)
{
	lb_rows_release(&nodes->rows);
	lb_rows_release(&nodes->places);
	lb_map_release(&nodes->of_stack);
	lb_vector_release(&nodes->roles);
}

static struct place place_of(struct packer *packer, const struct lb_frame *frame)
{
	const struct lb_catalog *catalog = packer->html->catalog;
	const char *path = lb_get_string(catalog, lb_get_module(catalog, frame->module)->path);
	struct place place = {text_of(packer, lb_file_label(path))};

	if (lb_frame_has_source(catalog, frame))
		place.language = text_of(packer, lb_language_name(lb_frame_language(frame)));
	place.file = text_of_string(packer, frame->source_file);
	place.line = frame->line;
	return place;
}

static lb_id add_node(struct packer *packer, lb_id parent, lb_id frame_id)
{
	const struct lb_catalog *catalog = packer->html->catalog;
	const struct lb_frame *frame = lb_get_frame(catalog, frame_id);
	struct place place = place_of(packer, frame);
	struct node node = {parent, text_of_function(packer, frame->function), NODE_APPLICATION,
			    lb_rows_add(&packer->nodes.places, &place)};
	enum lb_frame_role role = lb_cached_role(&packer->nodes.roles, catalog, frame_id);

	if (role == LB_ROLE_KERNEL)
		node.kind = NODE_KERNEL;
	else if (!lb_role_is_application(role))
		node.kind = NODE_SYSTEM;
	return lb_rows_add(&packer->nodes.rows, &node);
}

lb_id lb_html_node_of(struct packer *packer, lb_id container, lb_id stack)
{
	const struct lb_catalog *catalog = packer->html->catalog;
	struct lb_html_nodes *nodes = &packer->nodes;
	uint64_t key = (uint64_t)container << 32;
	lb_id unseen[LB_MAX_STACK_DEPTH], node;
	size_t count = 0;

	while (!(node = lb_map_get(&nodes->of_stack, key | stack)) && count < LB_COUNT(unseen)) {
		unseen[count++] = stack;
		if (!(stack = lb_get_stack(catalog, stack)->caller))
			break;
	}
	if (!node)
		node = lb_rows_add(
			&nodes->rows,
			&(struct node){0, text_of_container(packer, container), NODE_CONTAINER});
	while (count--) {
		node = add_node(packer, node, lb_get_stack(catalog, unseen[count])->frame);
		packer->failed |= !node || !lb_map_put(&nodes->of_stack, key | unseen[count], node);
	}
	return node;
}

static const struct node *node_at(const struct packer *packer, size_t index)
{
	return lb_rows_get(&packer->nodes.rows, index);
}

static const struct place *place_at(const struct packer *packer, size_t index)
{
	return lb_rows_get(&packer->nodes.places, index);
}

void lb_html_pack_nodes(struct packer *packer)
{
	const struct lb_html_nodes *nodes = &packer->nodes;
	size_t count = lb_rows_count(&nodes->rows);

	begin_table(packer, "nodes", count, 0);
	PACK(packer, "parent", count, node_at(packer, i)->parent);
	PACK(packer, "text", count, node_at(packer, i)->text);
	PACK(packer, "kind", count, node_at(packer, i)->kind);
	PACK(packer, "place", count, node_at(packer, i)->place);
	end_table(packer);

	count = lb_rows_count(&nodes->places);
	begin_table(packer, "places", count, 0);
	PACK(packer, "binary", count, place_at(packer, i)->binary);
	PACK(packer, "language", count, place_at(packer, i)->language);
	PACK(packer, "file", count, place_at(packer, i)->file);
	PACK(packer, "line", count, place_at(packer, i)->line);
	end_table(packer);
	packer->failed |= nodes->rows.failed || nodes->places.failed;
}
