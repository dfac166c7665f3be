/* The demo's noisy neighbour: quiet for a while, then four threads compact their logs at once. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4
#define QUIET_SECONDS 5
#define BUSY_SECONDS 0.7

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *compact_logs(void *unused)
{
	volatile unsigned checksum = 0;

	for (double end = now() + BUSY_SECONDS; now() < end;)
		for (unsigned line = 0; line < 1000000; line++)
			checksum = checksum * 31 + line;
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	sleep(QUIET_SECONDS);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, compact_logs, NULL) != 0)
			return EXIT_FAILURE;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	pause();
}
