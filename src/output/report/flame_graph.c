#include "base/text.h"
#include "base/units.h"
#include "output/report/stacks.h"
#include "output/terminal.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 16
#define HEADER_HEIGHT 68
#define ROW_HEIGHT 18
#define TEXT_INSET 4
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.4

struct painter {
	const struct lb_node *nodes;
	const struct lb_flame_graph *graph;
	FILE *file;
	struct lb_buffer *scratch;
	int height;
};

struct colour {
	unsigned red, green, blue;
};

/* Writes at most `columns` of printable text as XML, ending in an ellipsis if that cuts it. */
static void write_text(const struct painter *painter, const char *raw, size_t columns)
{
	painter->scratch->size = 0;
	lb_put_printable(painter->scratch, raw);

	const char *text = lb_buffer_text(painter->scratch);
	bool cut = lb_display_width(text) > columns;

	for (size_t used = cut; *text;) {
		char character[5] = "";
		uint32_t point = 0;
		size_t length = lb_utf8_decode(text, &point);

		lb_copy_text(character, length + 1, text);
		text += length;
		used += lb_display_width(character);
		if (used > columns || !length)
			break;
		if (point == 0xfffe || point == 0xffff) /* which XML forbids */
			fputs("\xef\xbf\xbd", painter->file);
		else if (strchr("<>&", *character))
			fputs(point == '<'   ? "&lt;"
			      : point == '>' ? "&gt;"
					     : "&amp;",
			      painter->file);
		else
			fputs(character, painter->file);
	}
	fputs(cut ? "…" : "", painter->file);
}

/* A name keeps its shade from one graph to the next, so this hash (FNV-1a) has no seed. */
static struct colour colour_of(const struct painter *painter, enum lb_node_kind kind,
			       const char *label)
{
	static const struct colour ends[2][3][2] = {
		{
			[LB_NODE_GROUP] = {{203, 213, 225}, {221, 228, 237}},
			[LB_NODE_USER] = {{248, 150, 106}, {253, 212, 116}},
			[LB_NODE_KERNEL] = {{138, 204, 186}, {184, 224, 178}},
		},
		{
			[LB_NODE_GROUP] = {{203, 213, 225}, {221, 228, 237}},
			[LB_NODE_USER] = {{132, 176, 244}, {176, 216, 250}},
			[LB_NODE_KERNEL] = {{190, 172, 240}, {218, 200, 246}},
		},
	};
	const struct colour *end = ends[painter->graph->of_waiting][kind];
	uint32_t hash = 2166136261;

	for (; *label; label++)
		hash = (hash ^ (uint8_t)*label) * 16777619;

	unsigned mix = (hash >> 8) % 256;

	return (struct colour){(end[0].red * mix + end[1].red * (255 - mix)) / 255,
			       (end[0].green * mix + end[1].green * (255 - mix)) / 255,
			       (end[0].blue * mix + end[1].blue * (255 - mix)) / 255};
}

static double percent_of(const struct painter *painter, const struct lb_node *node)
{
	return lb_amount_percent(node->total, painter->nodes[0].total);
}

static double width_of(const struct painter *painter, const struct lb_node *node)
{
	return percent_of(painter, node) / 100 * (WIDTH - 2 * MARGIN);
}

static int depth_from(const struct painter *painter, const struct lb_node *node)
{
	int deepest = 0;

	if (width_of(painter, node) < NARROWEST_BOX)
		return 0;
	for (uint32_t i = node->first_child; i; i = painter->nodes[i].next_sibling) {
		int depth = depth_from(painter, &painter->nodes[i]);

		deepest = LB_MAX(deepest, depth);
	}
	return deepest + 1;
}

static void write_tooltip(const struct painter *painter, const struct lb_node *node)
{
	fputs("<title>", painter->file);
	write_text(painter, node->label, SIZE_MAX);
	fprintf(painter->file, " (%.2f%%, ", percent_of(painter, node));
	if (painter->graph->of_bytes)
		fputs(lb_format_size(node->total.weight).text, painter->file);
	else
		fprintf(painter->file, "%s %s", lb_format_count(node->total.events).text,
			painter->graph->events);
	if (painter->graph->of_waiting)
		fprintf(painter->file, ", %s", lb_format_duration(node->total.weight).text);
	fputs(")</title>", painter->file);
}

static void write_boxes(const struct painter *painter, const struct lb_node *node, double x, int y)
{
	double width = width_of(painter, node);

	if (width < NARROWEST_BOX)
		return;

	struct colour colour = colour_of(painter, node->kind, node->label);
	int columns = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;

	fputs("<g>", painter->file);
	write_tooltip(painter, node);
	fprintf(painter->file,
		"<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\" "
		"fill=\"#%02x%02x%02x\"/>",
		x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1, colour.red, colour.green,
		colour.blue);
	if (columns >= 3) {
		fprintf(painter->file, "<text x=\"%.1f\" y=\"%d\">", x + TEXT_INSET, y + 12);
		write_text(painter, node->label, columns);
		fputs("</text>", painter->file);
	}
	fputs("</g>\n", painter->file);
	for (uint32_t i = node->first_child; i; i = painter->nodes[i].next_sibling) {
		write_boxes(painter, &painter->nodes[i], x, y - ROW_HEIGHT);
		x += width_of(painter, &painter->nodes[i]);
	}
}

static void write_legend(const struct painter *painter, enum lb_node_kind kind, const char *name,
			 int x)
{
	struct colour colour = colour_of(painter, kind, name);

	fprintf(painter->file,
		"<rect x=\"%d\" y=\"19\" width=\"11\" height=\"11\" rx=\"2\" "
		"fill=\"#%02x%02x%02x\"/>"
		"<text class=\"note\" x=\"%d\" y=\"29\">%s</text>\n",
		x, colour.red, colour.green, colour.blue, x + 16, name);
}

static void write_header(const struct painter *painter)
{
	FILE *file = painter->file;

	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" font-family=\"ui-monospace, Menlo, Consolas, monospace\" "
		"font-size=\"11\" fill=\"#1f2933\">\n"
		"<style>.title, .note {font-family: system-ui, sans-serif}"
		" .title {font-size: 17px; font-weight: 600} .note {font-size: 12px; fill: #616e7c}"
		" g text {pointer-events: none} g:hover rect {stroke: #1f2933}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, painter->height, WIDTH, painter->height);
	fprintf(file, "<text class=\"title\" x=\"%d\" y=\"30\">", MARGIN);
	write_text(painter, painter->graph->title, SIZE_MAX);
	fprintf(file, "</text>\n<text class=\"note\" x=\"%d\" y=\"50\">", MARGIN);
	write_text(painter, painter->graph->subtitle, SIZE_MAX);
	fputs(". Width is share; each box was called by the one below it.</text>\n", file);
	write_legend(painter, LB_NODE_USER, "user", WIDTH - MARGIN - 120);
	write_legend(painter, LB_NODE_KERNEL, "kernel", WIDTH - MARGIN - 56);
}

struct lb_error *lb_write_flame_graph(const struct lb_call_tree *tree,
				      const struct lb_flame_graph *graph, FILE *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer scratch = {0};
	struct painter painter = {tree->nodes.items, graph, file, &scratch};

	painter.height = HEADER_HEIGHT + depth_from(&painter, painter.nodes) * ROW_HEIGHT + MARGIN;
	write_header(&painter);
	write_boxes(&painter, painter.nodes, MARGIN, painter.height - MARGIN - ROW_HEIGHT);
	fputs("</svg>\n", file);
	return scratch.failed ? lb_error_no_memory() : NULL;
}
