/*
 * Moves its own text onto anonymous huge pages, prints a line, and runs there after a character.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define HUGE_PAGE (2 << 20)

__asm__(".text\n.balign 2 << 20\nmoved:");

DISTINCT static void inner(void)
{
	spin_ms(200);
}

DISTINCT static void outer(void)
{
	inner();
	KEEP_FRAME();
}

__asm__(".text\n.balign 2 << 20");

int main(void)
{
	extern char moved[] __attribute__((visibility("hidden")));
	static char copy[HUGE_PAGE];

	memcpy(copy, moved, HUGE_PAGE);
	if (mmap(moved, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		return 1;
	memcpy(moved, copy, HUGE_PAGE);
	mprotect(moved, HUGE_PAGE, PROT_READ | PROT_EXEC);
	puts("moved");
	fflush(stdout);
	getchar();
	outer();
	return 0;
}
