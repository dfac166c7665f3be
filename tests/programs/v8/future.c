/* Has the symbols of a V8 that is yet to come, and keeps busy for a while. */
#include <sys/mman.h>
#include <time.h>

int v8dbg_off_fp_function = -16;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;
int build __asm__("_ZN2v88internal7Version6build_E") = 42;

__asm__(".pushsection .text; .fill 65536; .popsection"); /* no runtime has less code */

int main(void)
{
	/* As a JIT does. */
	if (mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		return 1;
	while (clock() < CLOCKS_PER_SEC)
		;
	return 0;
}
