/* The smallest JIT: it copies a loop into anonymous memory at a known address, and runs it. */
#pragma once

#include <string.h>
#include <sys/mman.h>

#include "../spin.h"

#define ADDRESS 0x10000000
#define SIZE 4096

#ifdef __x86_64__
/* again: dec %rdi; jnz again; ret */
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
/* again: subs x0, x0, #1; b.ne again; ret */
static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

static inline char *generate_loop(void)
{
	char *code = mmap((void *)ADDRESS, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (code == MAP_FAILED)
		return NULL;
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + SIZE);
	return code;
}

static inline void run_loop(char *code, double milliseconds)
{
	double end = thread_cpu_ms() + milliseconds;

	while (thread_cpu_ms() < end)
		((void (*)(long))code)(1000000);
}
