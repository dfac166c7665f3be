/* Thins snapshots of one recorder to standard output. Usage: thin BYTES FILE... */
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
		if ((inputs[thinning.input_count++] = open(argv[i], O_RDONLY | O_CLOEXEC)) < 0) {
			perror(argv[i]);
			return 1;
		}
	}

	LB_OWNED(lb_error) error = lb_thin(&thinning, STDOUT_FILENO, &result);

	if (error)
		fprintf(stderr, "thin: %s\n", error->message);
	return error != NULL;
}
