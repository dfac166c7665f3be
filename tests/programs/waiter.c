/* Waits in known ways, in functions with known names. The first argument picks the way. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define MILLISECOND 1000

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	if (pthread_create(&thread, &attributes, body, argument))
		exit(1);
	return thread;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void pass_byte(int from, int to)
{
	char byte = 0;

	if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
		exit(1);
}

static int there[2], back[2];

static void *echo(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		;
	return NULL;
}

/* On one CPU, each round trip is two switches. */
static void switch_often(long switches)
{
	if (!there[1]) {
		if (pipe(there) || pipe(back))
			exit(1);
		start(echo, NULL);
	}
	for (long i = 0; i < switches / 2; i++)
		pass_byte(back[0], there[1]);
}

DISTINCT void take_nap(void)
{
	usleep(50 * MILLISECOND);
	KEEP_FRAME();
}

/* Ten naps, spread among that many switches. */
static void naps(long switches)
{
	for (int i = 0; i < 10; i++) {
		switch_often(switches / 10);
		take_nap();
	}
}

DISTINCT void burn(long milliseconds)
{
	spin_ms(milliseconds);
}

static void storm(long switches)
{
	burn(200);
	switch_often(switches);
}

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

DISTINCT void *debit(void *unused)
{
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&ledger);
	KEEP_FRAME();
	return NULL;
}

DISTINCT void *credit(void *unused)
{
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&accounts);
	KEEP_FRAME();
	return NULL;
}

/* Never ends. It speaks once both threads have been stuck for that long. */
static void deadlock(long milliseconds)
{
	pthread_t first;

	pthread_barrier_init(&both_hold_one, NULL, 3);
	first = start(debit, NULL);
	start(credit, NULL);
	pthread_barrier_wait(&both_hold_one);
	usleep(milliseconds * MILLISECOND);
	say("stuck");
	pthread_join(first, NULL);
}

DISTINCT void *await_reply(void *unused)
{
	char byte;

	if (read(there[0], &byte, 1) != 1)
		exit(1);
	return NULL;
}

/* The main thread, called "replier", wakes another. */
static void reply(long milliseconds)
{
	pthread_t thread;

	if (pipe(there))
		exit(1);
	thread = start(await_reply, NULL);
	pthread_setname_np(pthread_self(), "replier");
	usleep(milliseconds * MILLISECOND);
	if (write(there[1], "", 1) != 1)
		exit(1);
	pthread_join(thread, NULL);
}

/* Standard input is a file or a device, which it reads past the page cache. */
DISTINCT void read_disk(long blocks)
{
	static _Alignas(4096) char block[64 << 10];

	if (fcntl(STDIN_FILENO, F_SETFL, O_DIRECT))
		exit(1);
	while (blocks--)
		if (pread(STDIN_FILENO, block, sizeof(block), 0) != sizeof(block))
			exit(1);
}

DISTINCT void *poll_for_work(void *unused)
{
	for (;;)
		usleep(100 * MILLISECOND);
}

DISTINCT void stall(void)
{
	usleep(120 * MILLISECOND);
	KEEP_FRAME();
}

/* A pool that is always waiting, and one stall that is about as long as the pool's waits. */
static void pool(long threads)
{
	while (threads--)
		start(poll_for_work, NULL);
	for (int i = 0; i < 30; i++) {
		burn(1);
		usleep(15 * MILLISECOND);
	}
	stall();
}

DISTINCT void *doze(void *unused)
{
	for (;;)
		usleep(1000 * MILLISECOND);
}

/* Their sleeps end one after another, all through each second. */
static void dozers(long threads)
{
	for (long i = 0; i < threads; i++) {
		start(doze, NULL);
		usleep(1000 * MILLISECOND / threads);
	}
	say("dozing");
	pause();
}

DISTINCT void *park(void *unused)
{
	for (;;)
		pause();
}

static void parked(long threads)
{
	while (threads--)
		start(park, NULL);
	say("parked");
	park(NULL);
}

static const struct {
	const char *name;
	void (*run)(long amount);
} ways[] = {
	{"naps", naps},	     {"burn", burn},	 {"storm", storm},
	{"reply", reply},    {"pool", pool},	 {"deadlock", deadlock},
	{"disk", read_disk}, {"parked", parked}, {"dozers", dozers},
};

int main(int count, char **words)
{
	for (size_t i = 0; count == 3 && i < sizeof(ways) / sizeof(ways[0]); i++) {
		if (strcmp(words[1], ways[i].name) == 0) {
			ways[i].run(strtol(words[2], NULL, 10));
			return 0;
		}
	}
	fputs("usage: waiter WAY AMOUNT\n", stderr);
	return 2;
}
