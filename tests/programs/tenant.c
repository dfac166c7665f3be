/* tenant MILLISECONDS [MEBIBYTES]: holds that much memory and burns that much CPU in serve(). */
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

DISTINCT static void serve(double milliseconds)
{
	spin_ms(milliseconds);
}

int main(int argc, char **argv)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	if (argc < 2)
		return 2;
	if (argc > 2 && mmap(NULL, strtoul(argv[2], NULL, 10) << 20, PROT_READ | PROT_WRITE, flags,
			     -1, 0) == MAP_FAILED)
		return 1;
	serve(strtod(argv[1], NULL));
	return 0;
}
