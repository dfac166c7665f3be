/* Takes the name that it is given, then computes in the function WORK and in the kernel. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#ifndef WORK
#define WORK work
#endif

DISTINCT static void WORK(void)
{
	static char bytes[1 << 16];
	int random = open("/dev/urandom", O_RDONLY);

	spin_ms(100);
	for (double end = thread_cpu_ms() + 50; thread_cpu_ms() < end;)
		if (read(random, bytes, sizeof(bytes)) < 0)
			break;
	usleep(20000);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	WORK();
	return 0;
}
