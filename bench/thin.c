/*
 * Thins snapshots of one recorder to standard output.
 * Usage: thin BYTES FILE... [-- NEIGHBOUR...]
 */
#include <fcntl.h>
#include <stdio.h>

#include "store/thinning/thin.h"

#define MAX_INPUTS 256

int main(int argc, char **argv)
{
	int inputs[MAX_INPUTS];
	struct lb_thinning thinning = {inputs};
	struct lb_thinned result;

	if (argc < 3 || argc - 2 > MAX_INPUTS) {
		fprintf(stderr, "usage: thin BYTES FILE...\n");
		return 2;
	}
	thinning.size = strtoull(argv[1], NULL, 10);
	for (int i = 2; i < argc; i++) {
		size_t *count =
			thinning.neighbours ? &thinning.neighbour_count : &thinning.input_count;

		if (strcmp(argv[i], "--") == 0) {
			thinning.neighbours = inputs + i - 1;
			continue;
		}
		++*count;
		if ((inputs[i - 2] = open(argv[i], O_RDONLY | O_CLOEXEC)) < 0) {
			perror(argv[i]);
			return 1;
		}
	}

	LB_OWNED(lb_error) error = lb_thin(&thinning, STDOUT_FILENO, &result);

	if (error)
		fprintf(stderr, "thin: %s\n", error->message);
	return error != NULL;
}
