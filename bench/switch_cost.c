/*
 * Two processes on one CPU that pass a byte back and forth. It prints the second one's pid, and
 * then, for each line that it reads, the nanoseconds of a switch. That is the lower quartile of
 * many short batches, which leaves out those that something else interrupted.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 400
#define ROUND_TRIPS 50

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double time_batch(int there, int back)
{
	double began = nanoseconds();
	char byte = 0;

	for (int i = 0; i < ROUND_TRIPS; i++)
		if (write(there, &byte, 1) != 1 || read(back, &byte, 1) != 1)
			exit(1);
	return (nanoseconds() - began) / (2 * ROUND_TRIPS);
}

int main(void)
{
	int there[2], back[2];
	double batches[BATCHES];
	pid_t partner;
	char byte;

	if (pipe(there) || pipe(back) || (partner = fork()) < 0)
		return 1;
	if (!partner) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		return 0;
	}
	setlinebuf(stdout);
	printf("%d\n", partner);
	while (getchar() == '\n') {
		for (int i = 0; i < BATCHES; i++)
			batches[i] = time_batch(there[1], back[0]);
		qsort(batches, BATCHES, sizeof(*batches), by_value);
		printf("%.1f\n", batches[BATCHES / 4]);
	}
	return 0;
}
