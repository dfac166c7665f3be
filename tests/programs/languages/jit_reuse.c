/*
 * jit_reuse COUNT MILLISECONDS MODE: a JIT that puts one function after another at one address. It
 * opens its map with fopen()'s MODE for each, and prints its name and when it ran.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "jit.h"

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	char *code = generate_loop(), path[32];

	if (argc != 4 || !code)
		return 1;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	for (long number = 0; number < strtol(argv[1], NULL, 10); number++) {
		FILE *map = fopen(path, argv[3]);

		if (!map || fprintf(map, "%x %x made%ld\n", ADDRESS, SIZE, number) < 0 ||
		    fclose(map))
			return 1;

		long long since = now();

		run_loop(code, strtod(argv[2], NULL));
		printf("made%ld %lld %lld\n", number, since, now());
	}
	return 0;
}
