/*
 * Prints the functions that took the most CPU time in a snapshot or a perf.data file.
 *
 *   cc top_functions.c $(pkg-config --cflags --libs lookback) -o top_functions
 *   ./top_functions incident.lbk [CONTAINER]
 */
#include <ctype.h>
#include <lookback/lookback.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN 10

struct function {
	const char *name;
	uint64_t weight;
};

static struct function *functions;
static size_t function_count;

static void add(const char *name, uint64_t weight)
{
	size_t i = 0;

	while (i < function_count && strcmp(functions[i].name, name) != 0)
		i++;
	if (i == function_count) {
		struct function *grown = realloc(functions, ++function_count * sizeof(*functions));

		if (!grown)
			abort();
		functions = grown;
		functions[i] = (struct function){name, 0};
	}
	functions[i].weight += weight;
}

static int heavier_first(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

/* A container chose these bytes, and they must not steer the terminal. */
static void print_line(FILE *out, const char *text)
{
	for (; *text; text++)
		putc(isprint((unsigned char)*text) ? *text : '?', out);
	putc('\n', out);
}

static void check(lookback_error *error)
{
	if (!error)
		return;
	print_line(stderr, lookback_error_message(error));
	lookback_error_free(error);
	exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: top_functions FILE [CONTAINER]\n");
		return 2;
	}

	struct lookback_filter filter = {
		.size = sizeof(filter), .stream = "cpu", .container = argv[2]};
	lookback_file *file;
	lookback_cursor *cursor;
	uint64_t total = 0;

	check(lookback_open(argv[1], NULL, &file));
	check(lookback_select(file, &filter, &cursor));
	while (lookback_next(cursor)) {
		struct lookback_frame frame = {.size = sizeof(frame)};
		uint64_t weight = 0;

		lookback_number(cursor, "weight", &weight);
		add(lookback_stack_frame(cursor, 0, &frame) ? frame.function : "[no stack]",
		    weight);
		total += weight;
	}
	if (total)
		qsort(functions, function_count, sizeof(*functions), heavier_first);
	for (size_t i = 0; total && i < function_count && i < SHOWN; i++) {
		printf("%5.1f%% ", 100.0 * (double)functions[i].weight / (double)total);
		print_line(stdout, functions[i].name);
	}
	for (size_t i = 0; lookback_warning(file, i); i++)
		print_line(stderr, lookback_warning(file, i));

	int status = lookback_damaged(file) ? 1 : 0;

	free(functions);
	lookback_cursor_free(cursor);
	lookback_close(file);
	return status;
}
