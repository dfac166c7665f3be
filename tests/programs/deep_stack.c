/* deep_stack KIBIBYTES MILLISECONDS [thread]: spins below that many frames of about 1 KiB. */
#include <pthread.h>
#include <stdlib.h>

#include "spin.h"

static double milliseconds;

DISTINCT static void bottom(void)
{
	spin_ms(milliseconds);
}

DISTINCT static void *descend(void *frames)
{
	volatile char room[1000];

	room[0] = 0;
	if ((long)frames > 1)
		descend((char *)frames - 1);
	else
		bottom();
	return room[0] ? frames : NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return 2;

	void *frames = (void *)strtol(argv[1], NULL, 10);

	milliseconds = strtod(argv[2], NULL);
	if (argc == 3)
		return !!descend(frames);
	return pthread_create(&thread, NULL, descend, frames) || pthread_join(thread, NULL);
}
