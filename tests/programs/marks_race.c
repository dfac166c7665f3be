/* Rounds of threads that all begin to mark at once. With an argument they also race on purpose. */
#include <lookback/marks.h>
#include <pthread.h>

#define THREADS 8
#define ROUNDS 5

static pthread_barrier_t start;
static volatile int unguarded;

static void *mark(void *races)
{
	pthread_barrier_wait(&start);
	for (int i = 0; i < 200; i++) {
		lookback_span span = lookback_begin("request");

		lookback_mark("step", i);
		if (i % 50 == 0)
			lookback_trigger("asked");
		lookback_end(span);
		if (races)
			unguarded++;
	}
	lookback_begin("left open");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&start, NULL, THREADS);
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < THREADS; i++)
			if (pthread_create(&threads[i], NULL, mark, argv[1]))
				return 1;
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
