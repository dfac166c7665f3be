/*
 * tenant [--wait] MILLISECONDS [MEBIBYTES]: holds that much memory and burns that much CPU in
 * serve(). With --wait it first prints its name and waits for SIGUSR1.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

DISTINCT static void serve(double milliseconds)
{
	spin_ms(milliseconds);
}

static void wait_for_signal(void)
{
	sigset_t wanted;
	int received;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wanted, NULL);
	puts(program_invocation_short_name);
	fflush(stdout);
	sigwait(&wanted, &received);
}

int main(int argc, char **argv)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	if (argc > 1 && strcmp(argv[1], "--wait") == 0) {
		wait_for_signal();
		argc--;
		argv++;
	}
	if (argc < 2)
		return 2;
	if (argc > 2 && mmap(NULL, strtoul(argv[2], NULL, 10) << 20, PROT_READ | PROT_WRITE, flags,
			     -1, 0) == MAP_FAILED)
		return 1;
	serve(strtod(argv[1], NULL));
	return 0;
}
