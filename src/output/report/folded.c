#include "base/text.h"
#include "output/report/stacks.h"

struct printer {
	const struct lb_node *nodes;
	uint64_t unit;
	FILE *file;
	struct lb_buffer *path;
};

static size_t plain_length(const char *label)
{
	const char *end = label;

	while (*end >= ' ' && *end <= '~' && *end != ';')
		end++;
	return end - label;
}

/* The format has no quoting, so a semicolon is spelled like any other unsafe byte. */
static void put_frame(struct lb_buffer *path, const char *label)
{
	size_t length = plain_length(label);

	if (!label[length]) {
		lb_buffer_put(path, label, length);
		return;
	}

	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, label);
	for (const char *at = lb_buffer_text(&printable); *at; at++)
		lb_buffer_put(path, *at == ';' ? "\\x3b" : at, *at == ';' ? 4 : 1);
	path->failed |= printable.failed;
}

static void write_line(const struct printer *printer, struct lb_amount self)
{
	uint64_t unit = printer->unit;
	uint64_t count = unit ? self.weight / unit + (self.weight % unit > unit / 2) : self.events;
	char ending[24], *end = ending + sizeof(ending), *start = end;

	*--start = '\n';
	do
		*--start = '0' + count % 10;
	while (count /= 10);
	*--start = ' ';
	fwrite_unlocked(printer->path->bytes, 1, printer->path->size, printer->file);
	fwrite_unlocked(start, 1, end - start, printer->file);
}

static void write_children(const struct printer *printer, const struct lb_node *parent)
{
	struct lb_buffer *path = printer->path;
	size_t length = path->size;

	for (uint32_t i = parent->first_child; i; i = printer->nodes[i].next_sibling) {
		const struct lb_node *node = &printer->nodes[i];

		path->size = length;
		lb_buffer_put(path, ";", length > 0);
		put_frame(path, node->label);
		if (path->failed)
			return;
		if (node->self.events)
			write_line(printer, node->self);
		write_children(printer, node);
	}
}

struct lb_error *lb_write_folded(const struct lb_call_tree *tree, uint64_t unit, FILE *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer path = {0};

	write_children(&(struct printer){tree->nodes.items, unit, file, &path}, tree->nodes.items);
	return path.failed ? lb_error_no_memory() : NULL;
}
