/* Like every program here: outer calls middle calls inner, which spins for the given milliseconds.
 */
#include <stdlib.h>

#include "../spin.h"

static volatile unsigned total;

__attribute__((always_inline)) static inline void stir(void)
{
	for (unsigned i = 0; i < 500000; i++)
		total += i; /* the hot line */
}

DISTINCT static void inner(double milliseconds)
{
	double end = thread_cpu_ms() + milliseconds;

	while (thread_cpu_ms() < end)
		stir(); /* the inlined call */
}

DISTINCT static void middle(double milliseconds)
{
	inner(milliseconds); /* the real call */
	KEEP_FRAME();
}

DISTINCT static void outer(double milliseconds)
{
	middle(milliseconds);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	outer(argc > 1 ? strtod(argv[1], NULL) : 100);
	return 0;
}
