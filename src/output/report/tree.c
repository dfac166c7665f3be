/*
 * Only a fork in the tree indents, or a deep stack would run off the screen. So a line without a
 * branch mark was called by the line above it.
 */
#include "base/text.h"
#include "output/report/stacks.h"
#include "output/terminal.h"

struct printer {
	const struct lb_node *nodes;
	double min_percent;
	FILE *file;
	const struct lb_palette *palette;
	struct lb_buffer *indent;
	struct lb_buffer *label;
};

static double percent_of(const struct printer *printer, struct lb_amount amount)
{
	return lb_amount_percent(amount, printer->nodes[0].total);
}

static void write_line(const struct printer *printer, const struct lb_node *node, const char *mark)
{
	const struct lb_palette *palette = printer->palette;
	const char *colours[] = {[LB_NODE_GROUP] = palette->bold, "", palette->accent};
	const char *colour = colours[node->kind];
	char self[16] = "";

	if (node->self.events)
		snprintf(self, sizeof(self), "%.1f%%", percent_of(printer, node->self));
	printer->label->size = 0;
	lb_put_printable(printer->label, node->label);
	fprintf(printer->file, "%5.1f%%  %6s  %s%s%s%s%s%s%s\n", percent_of(printer, node->total),
		self, palette->dim, lb_buffer_text(printer->indent), mark, palette->reset, colour,
		lb_buffer_text(printer->label), *colour ? palette->reset : "");
}

static bool is_shown(const struct printer *printer, uint32_t node)
{
	return percent_of(printer, printer->nodes[node].total) >= printer->min_percent;
}

static void write_children(const struct printer *printer, const struct lb_node *parent)
{
	const struct lb_node *nodes = printer->nodes;
	struct lb_node rest = {.kind = LB_NODE_USER};
	size_t shown = 0, hidden = 0, indent = printer->indent->size;

	for (uint32_t i = parent->first_child; i; i = nodes[i].next_sibling) {
		if (is_shown(printer, i)) {
			shown++;
		} else {
			hidden++;
			lb_amount_add(&rest.total, nodes[i].total);
		}
	}

	bool has_rest = hidden && percent_of(printer, rest.total) >= printer->min_percent;
	size_t left = shown + has_rest;
	bool forks = left > 1;

	for (uint32_t i = parent->first_child; i; i = nodes[i].next_sibling) {
		if (!is_shown(printer, i))
			continue;
		left--;
		write_line(printer, &nodes[i], !forks ? "" : left ? "├─ " : "└─ ");
		lb_buffer_printf(printer->indent, "%s", !forks ? "" : left ? "│  " : "   ");
		write_children(printer, &nodes[i]);
		printer->indent->size = indent;
	}
	if (has_rest) {
		char label[48];

		snprintf(label, sizeof(label), "(%zu smaller)", hidden);
		rest.label = label;
		write_line(printer, &rest, forks ? "└─ " : "");
	}
}

struct lb_error *lb_write_tree(const struct lb_call_tree *tree, double min_percent, FILE *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer indent = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer label = {0};
	const struct lb_palette *palette = lb_palette_for(file);
	struct printer printer = {tree->nodes.items, min_percent, file, palette, &indent, &label};

	if (tree->nodes.count > 1)
		fprintf(file, "%s TOTAL    SELF  CALLS%s\n", palette->bold, palette->reset);
	write_children(&printer, tree->nodes.items);
	return indent.failed || label.failed ? lb_error_no_memory() : NULL;
}
