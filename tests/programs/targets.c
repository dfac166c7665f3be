/*
 * Waits on one of each kind of target: targets SCENE ARGUMENT [SCENE ARGUMENT]...
 * An address is tcp/HOST/PORT, udp/HOST/PORT, or a Unix socket's path.
 */
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCENE __attribute__((noinline)) static void
#define DELAY_MS 100
#define ANSWERED "a"
#define IGNORED "i"
#define LAST "l" /* is answered at once, and the connection closed later */

static long check(long result)
{
	if (result < 0)
		err(1, "a call failed");
	return result;
}

static void delay(void)
{
	usleep(DELAY_MS * 1000);
}

static void start(void *(*function)(void *), long argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, (void *)argument);
}

struct address {
	struct sockaddr_storage storage;
	socklen_t size;
};

static int socket_for(const char *text, struct address *address)
{
	struct sockaddr_un local = {AF_UNIX};
	struct addrinfo *found;
	char host[64], port[8];

	if (sscanf(text, "%*[tcpud]/%63[^/]/%7s", host, port) != 2) {
		strncpy(local.sun_path, text, sizeof(local.sun_path) - 1);
		memcpy(&address->storage, &local, address->size = sizeof(local));
		return check(socket(AF_UNIX, SOCK_STREAM, 0));
	}
	if (getaddrinfo(host, port, &(struct addrinfo){AI_NUMERICHOST}, &found))
		errx(1, "%s is no address", text);
	memcpy(&address->storage, found->ai_addr, address->size = found->ai_addrlen);
	return check(socket(found->ai_family, *text == 't' ? SOCK_STREAM : SOCK_DGRAM, 0));
}

static int request(const char *text, const char *byte)
{
	struct address address;
	int fd = socket_for(text, &address);

	check(connect(fd, (void *)&address.storage, address.size));
	check(write(fd, byte, strlen(byte)));
	return fd;
}

static void take_byte(int fd)
{
	char byte;

	check(read(fd, &byte, 1));
}

/* Over IPv6 a reply leaves as Puma's do, when its cork is pulled. */
static void cork(int fd, int on)
{
	int family = 0;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
	if (family == AF_INET6)
		check(setsockopt(fd, IPPROTO_TCP, TCP_CORK, &on, sizeof(on)));
}

static void *answer(void *fd)
{
	struct address from = {.size = sizeof(from.storage)};
	char byte;

	while (recvfrom((long)fd, &byte, 1, 0, (void *)&from.storage, &from.size) > 0) {
		bool is_datagram = from.size && from.storage.ss_family != AF_UNIX;

		if (byte == *LAST)
			check(write((long)fd, &byte, 1));
		delay();
		if (byte == *LAST)
			break;
		if (byte != *ANSWERED)
			continue;
		cork((long)fd, true);
		check(sendto((long)fd, &byte, 1, 0, is_datagram ? (void *)&from.storage : NULL,
			     is_datagram ? from.size : 0));
		cork((long)fd, false);
	}
	close((long)fd);
	return NULL;
}

static void *take_calls(void *fd)
{
	for (;;)
		start(answer, check(accept((long)fd, NULL, NULL)));
	return NULL;
}

SCENE serve(const char *text)
{
	struct address address;
	int fd = socket_for(text, &address);

	check(bind(fd, (void *)&address.storage, address.size));
	/* No backlog for IPv6, since that makes it harder to tell who opened a connection. */
	start(listen(fd, address.storage.ss_family == AF_INET6 ? 0 : 16) ? answer : take_calls, fd);
}

SCENE by_read(const char *address)
{
	take_byte(request(address, ANSWERED));
}

SCENE by_poll(const char *address)
{
	struct pollfd fds[12];

	for (int i = 0; i < 11; i++)
		fds[i] = (struct pollfd){check(socket(AF_UNIX, SOCK_DGRAM, 0)), POLLIN};
	fds[11] = (struct pollfd){request(address, ANSWERED), POLLIN};
	check(poll(fds, 12, -1));
}

SCENE by_select(const char *address)
{
	int fd = request(address, ANSWERED);
	fd_set fds;

	FD_ZERO(&fds);
	FD_SET(fd, &fds);
	check(select(fd + 1, &fds, NULL, NULL, NULL));
}

static void await_in_epoll(int first, int second, int timeout)
{
	struct epoll_event event = {EPOLLIN};
	int epoll = check(epoll_create1(0));

	check(epoll_ctl(epoll, EPOLL_CTL_ADD, first, &event));
	check(epoll_ctl(epoll, EPOLL_CTL_ADD, second, &event));
	check(epoll_wait(epoll, &event, 1, timeout));
}

SCENE by_epoll(const char *address)
{
	await_in_epoll(check(socket(AF_UNIX, SOCK_DGRAM, 0)), request(address, ANSWERED), -1);
}

SCENE until_closed(const char *address)
{
	int fd = request(address, LAST);

	take_byte(fd);
	take_byte(fd);
}

SCENE idle_in_epoll(const char *address)
{
	int ends[2];

	check(pipe(ends));
	await_in_epoll(ends[0], request(address, ""), DELAY_MS);
}

SCENE unconnected(const char *text)
{
	struct address address;
	int fd = socket_for(text, &address);

	check(sendto(fd, ANSWERED, 1, 0, (void *)&address.storage, address.size));
	take_byte(fd);
}

static volatile bool chatters;

static void *chatter(void *unused)
{
	int ends[2];

	check(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends));
	while (chatters)
		send(ends[0], "x", 1, 0);
	return NULL;
}

/* The interrupt that ends each wait mostly comes on the back of a thread that sends on another
 * socket. */
SCENE give_up(const char *address)
{
	struct pollfd fd = {request(address, IGNORED), POLLIN};
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	check(sched_setaffinity(0, sizeof(here), &here));
	chatters = true;
	start(chatter, 0);
	for (int i = 0; i < 20; i++)
		check(poll(&fd, 1, i ? 12 : DELAY_MS));
	chatters = false;
}

static void *hung(void *fd)
{
	take_byte((long)fd);
	return NULL;
}

SCENE hang(const char *address)
{
	start(hung, request(address, IGNORED));
}

static void *feed(void *fd)
{
	delay();
	check(write((long)fd, "x", 1));
	return NULL;
}

SCENE on_pipe(const char *unused)
{
	int ends[2];

	check(pipe(ends));
	start(feed, ends[1]);
	take_byte(ends[0]);
}

static int reused[2];

static void *reuse_and_feed(void *path)
{
	delay();
	check(dup2(check(open(path, O_RDONLY)), reused[0]));
	return feed((void *)(long)reused[1]);
}

SCENE on_reused_descriptor(const char *path)
{
	check(pipe(reused));
	start(reuse_and_feed, (long)path);
	take_byte(reused[0]);
}

static void *close_later(void *fd)
{
	delay();
	close((long)fd);
	return NULL;
}

SCENE on_file_lock(const char *path)
{
	int holder = check(open(path, O_RDWR | O_CREAT, 0600));

	check(flock(holder, LOCK_EX));
	start(close_later, holder);
	check(flock(check(open(path, O_RDWR)), LOCK_EX));
}

SCENE on_fsync(const char *path)
{
	static char data[1 << 20];
	int fd = check(open(path, O_RDWR | O_CREAT, 0600));

	check(write(fd, data, sizeof(data)));
	check(fsync(fd));
}

SCENE on_mapping(const char *path)
{
	int fd = check(open(path, O_RDONLY));
	volatile char *bytes = mmap(NULL, 1 << 20, PROT_READ, MAP_SHARED, fd, 0);

	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	close(fd);
	(void)bytes[12345];
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *unlock_later(void *unused)
{
	delay();
	pthread_mutex_unlock(&mutex);
	return NULL;
}

SCENE on_mutex(const char *unused)
{
	printf("%p\n", &mutex);
	pthread_mutex_lock(&mutex);
	start(unlock_later, 0);
	pthread_mutex_lock(&mutex);
}

static pid_t start_child(const char *name)
{
	pid_t child = check(fork());

	if (child)
		return child;
	prctl(PR_SET_NAME, name);
	delay();
	_exit(0);
}

SCENE on_child(const char *name)
{
	check(waitpid(start_child(name), NULL, 0));
}

/* The number of 32-bit waitpid is that of 64-bit poll. */
SCENE by_32_bit_call(const char *name)
{
#ifdef __x86_64__
	long result = 7;

	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(start_child(name)), "c"(0), "d"(0)
			 : "memory");
#endif
}

SCENE on_timer(const char *unused)
{
	delay();
}

SCENE enter_root(const char *path)
{
	check(chroot(path));
}

SCENE say_and_stay(const char *word)
{
	puts(word);
	fflush(stdout);
	pause();
}

#define ROW(scene)                                                                                 \
	{                                                                                          \
#scene, scene                                                                      \
	}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*play)(const char *);
	} scenes[] = {
		ROW(serve),	    ROW(by_read),     ROW(by_poll),
		ROW(by_select),	    ROW(by_epoll),    ROW(until_closed),
		ROW(idle_in_epoll), ROW(unconnected), ROW(give_up),
		ROW(hang),	    ROW(on_pipe),     ROW(on_reused_descriptor),
		ROW(on_file_lock),  ROW(on_fsync),    ROW(on_mapping),
		ROW(on_mutex),	    ROW(on_child),    ROW(by_32_bit_call),
		ROW(on_timer),	    ROW(enter_root),  ROW(say_and_stay),
	};

	for (int word = 1; word + 1 < count; word += 2)
		for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
			if (strcmp(words[word], scenes[i].name) == 0)
				scenes[i].play(words[word + 1]);
	return 0;
}
