/*
 * burn MILLISECONDS [ENDING]: spends that much CPU time in the function that -DWORK names, then
 * exits, or ends as ENDING says: segv, abort, caught, leak or sleep.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#ifndef WORK
#define WORK burn
#endif

DISTINCT void WORK(double milliseconds)
{
	spin_ms(milliseconds);
}

DISTINCT static void write_through_null(volatile int *pointer)
{
	*pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void leave_quietly(int number)
{
	_exit(0);
}

DISTINCT static void leak(void)
{
	for (;;) {
		volatile char *block = malloc(1 << 20);

		for (int i = 0; block && i < 1 << 20; i += 4096)
			block[i] = 1;
	}
}

int main(int argc, char **argv)
{
	const char *ending = argc > 2 ? argv[2] : "";

	WORK(strtod(argv[1], NULL));
	if (strcmp(ending, "caught") == 0)
		signal(SIGSEGV, leave_quietly);
	if (strcmp(ending, "segv") == 0 || strcmp(ending, "caught") == 0)
		write_through_null(NULL);
	if (strcmp(ending, "abort") == 0)
		abort();
	if (strcmp(ending, "leak") == 0)
		leak();
	if (strcmp(ending, "sleep") == 0)
		pause();
	return 0;
}
