/*
 * Generates code, lists it, and forks a worker that runs it and writes no map. The worker prints
 * its id and waits for a character first. Afterwards it runs other code in the same place.
 */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jit.h"

DISTINCT static void replace_and_run(char *code)
{
	munmap(code, SIZE);
	run_loop(generate_loop(), 100);
}

int main(void)
{
	char path[64], *code = generate_loop();
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (!code || !(map = fopen(path, "w")))
		return 1;
	fprintf(map, "%x %x generated\n", ADDRESS, SIZE);
	fclose(map);
	if (!fork()) {
		printf("%d\n", getpid());
		fflush(stdout);
		getchar();
		run_loop(code, 200);
		prctl(PR_SET_NAME, "replaced");
		replace_and_run(code);
		return 0;
	}
	wait(NULL);
	/* The recorder looks for maps once a second. */
	usleep(1200000);
	return unlink(path);
}
