/* jit MILLISECONDS: runs generated code, then waits for a character. It writes no map. */
#include "jit.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	char *code = generate_loop();

	if (argc != 2 || !code)
		return 1;
	run_loop(code, strtod(argv[1], NULL));
	getchar();
	return 0;
}
