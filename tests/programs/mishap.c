/* Works steadily, has the mishap that its argument names, and works on. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static volatile unsigned long progress;
static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static inline __attribute__((always_inline)) void burn(long milliseconds)
{
	struct timespec now;
	long until = 0, time;

	do {
		for (int i = 0; i < 100000; i++)
			progress++;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		time = now.tv_sec * 1000 + now.tv_nsec / 1000000;
		until = until ?: time + milliseconds;
	} while (time < until);
}

static OWN_FRAME void serve(void)
{
	burn(900);
}

static OWN_FRAME void compact_logs(void)
{
	burn(300);
}

static OWN_FRAME void transfer(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(second);
	progress++;
}

static void *credit(void *unused)
{
	transfer(&accounts, &ledger);
	return NULL;
}

static void *debit(void *unused)
{
	transfer(&ledger, &accounts);
	return NULL;
}

int main(int count, char **words)
{
	const char *mishap = count > 1 ? words[1] : "";
	pthread_t thread;

	serve();
	if (strcmp(mishap, "deadlock") == 0) {
		pthread_barrier_init(&both_hold_one, NULL, 2);
		pthread_create(&thread, NULL, credit, NULL);
		pthread_create(&thread, NULL, debit, NULL);
	} else {
		compact_logs();
	}
	if (strcmp(mishap, "crash") == 0)
		raise(SIGSEGV);
	serve();
	return 0;
}
