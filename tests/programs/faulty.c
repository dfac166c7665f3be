/* Gives the sanitizer that its argument names something to report. */
#include <limits.h>
#include <pthread.h>
#include <string.h>

static int shared;

static void *increment(void *unused)
{
	shared++;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (strcmp(argv[1], "thread") == 0) {
		pthread_create(&thread, NULL, increment, NULL);
		increment(NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "address") == 0) {
		(&shared)[argc - 1] = 1;
	} else {
		shared = INT_MAX - 1;
		shared += argc;
	}
	return 0;
}
