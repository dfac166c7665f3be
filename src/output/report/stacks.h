/* The formats that show whole stacks. Each is in a file of its own. */
#pragma once

#include <stdio.h>

#include "analyze/call_tree.h"

/* An indented tree for people, without the branches below `min_percent` of the whole. */
struct lb_error *lb_write_tree(const struct lb_call_tree *tree, double min_percent, FILE *file);

/* Lines of "a;b;c COUNT". COUNT is the weight in `unit`s, or for a unit of 0 the events. */
struct lb_error *lb_write_folded(const struct lb_call_tree *tree, uint64_t unit, FILE *file);

struct lb_flame_graph {
	const char *title;
	const char *subtitle;
	const char *events; /* "samples" */
	bool of_waiting;    /* weights are durations, and the colours are cold */
	bool of_bytes;
};

/* A standalone SVG without any script, so that a ticket system will show it. */
struct lb_error *lb_write_flame_graph(const struct lb_call_tree *tree,
				      const struct lb_flame_graph *graph, FILE *file);
