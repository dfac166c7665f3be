/*
 * Makes disk and network traffic, and prints "NAME NUMBER" lines of what it knows itself.
 *
 *   buffered FILE MIB   leaves the pages for somebody else to write
 *   direct FILE BLOCKS  writes blocks of 64 KiB past the cache, and reads half of them back
 *   commit FILE TIMES   changes one block of a cached file and syncs, as a database does
 *   serve               answers at port 8000, and never accepts at 8001
 *   send HOST KIB       ends its connection with a reset
 *   connect HOST PORT   once
 *   crowd HOST          fills the queue at port 8001, after which five more give up
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call)                                                                                \
	({                                                                                         \
		long result = (call);                                                              \
		if (result < 0)                                                                    \
			err(1, #call);                                                             \
		result;                                                                            \
	})
#define SET(fd, level, name, ...)                                                                  \
	CHECK(setsockopt(fd, level, name, &(__VA_ARGS__), sizeof(__VA_ARGS__)))

static _Alignas(4096) char block[65536];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void buffered(const char *path, int mebibytes)
{
	int fd = CHECK(open(path, O_WRONLY | O_CREAT, 0600));
	char line[80];

	for (int i = 0; i < mebibytes * 16; i++)
		CHECK(write(fd, block, sizeof(block)));
	for (FILE *own = fopen("/proc/self/io", "r"); own && fgets(line, sizeof(line), own);)
		fputs(line, stdout);
}

static void direct(const char *path, int blocks)
{
	int fd = CHECK(open(path, O_RDWR | O_CREAT | O_DIRECT, 0600));
	long written = 0, got = 0, began;

	for (int i = 0; i < blocks; i++)
		written += CHECK(write(fd, block, sizeof(block)));
	began = now();
	for (int i = 0; i < blocks / 2; i++)
		got += CHECK(pread(fd, block, sizeof(block), i * sizeof(block)));
	printf("written %ld\nread %ld\nreading %ld\n", written, got, now() - began);
}

static void commit(const char *path, int times)
{
	int fd = CHECK(open(path, O_WRONLY));

	for (int i = 0; i < times; i++) {
		CHECK(pwrite(fd, block, 4096, i * 4096));
		CHECK(fdatasync(fd));
	}
	printf("written %d\n", times * 4096);
}

static struct sockaddr *address_of(const char *host, int port)
{
	static struct sockaddr_in address = {AF_INET};

	address.sin_port = htons(port);
	address.sin_addr.s_addr = inet_addr(host);
	return (void *)&address;
}

static int listen_at(int port, int backlog)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(bind(fd, address_of("0.0.0.0", port), sizeof(struct sockaddr_in)));
	CHECK(listen(fd, backlog));
	return fd;
}

static void serve(void)
{
	int listener = listen_at(8000, 16);

	listen_at(8001, 1);
	printf("ready 1\n");
	fflush(stdout);
	for (;;) {
		int fd = CHECK(accept(listener, NULL, NULL));

		for (ssize_t got; (got = read(fd, block, sizeof(block))) > 0;)
			if (block[got - 1] == '!')
				CHECK(write(fd, "!", 1));
		close(fd);
	}
}

/* Gives the errno value. The kernel gives up at its first retry, and the program as it is told. */
static int connect_to(int fd, const char *host, int port, int patience_us)
{
	SET(fd, SOL_SOCKET, SO_SNDTIMEO, (struct timeval){0, patience_us});
	if (port == 8004)
		SET(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int){100});
	return connect(fd, address_of(host, port), sizeof(struct sockaddr_in)) ? errno : 0;
}

static void send_and_reset(const char *host, int kibibytes)
{
	int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));
	struct tcp_info info;

	CHECK(-connect_to(fd, host, 8000, 0));
	for (int i = 0; i < kibibytes / 64; i++)
		CHECK(write(fd, block, sizeof(block)));
	CHECK(write(fd, "!", 1));
	CHECK(read(fd, block, 1));
	CHECK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	SET(fd, SOL_SOCKET, SO_LINGER, (struct linger){1, 0});
	printf("retransmits %u\n", info.tcpi_total_retrans);
}

static void crowd(const char *host)
{
	for (int i = 0; i < 7; i++) {
		int fd = CHECK(socket(AF_INET, SOCK_STREAM, 0));

		if (connect_to(fd, host, 8001, i < 2 ? 0 : 20000))
			close(fd);
	}
}

int main(int count, char **words)
{
	int number = count > 3 ? atoi(words[3]) : 0;

	memset(block, 'x', sizeof(block));
	printf("pid %d\n", getpid());
	if (!strcmp(words[1], "buffered"))
		buffered(words[2], number);
	else if (!strcmp(words[1], "direct"))
		direct(words[2], number);
	else if (!strcmp(words[1], "commit"))
		commit(words[2], number);
	else if (!strcmp(words[1], "serve"))
		serve();
	else if (!strcmp(words[1], "send"))
		send_and_reset(words[2], number);
	else if (!strcmp(words[1], "connect"))
		printf("errno %d\n",
		       connect_to(socket(AF_INET, SOCK_STREAM, 0), words[2], number, 0));
	else
		crowd(words[2]);
}
