/* Uses liblookback-marks in the way that its first argument names. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <lookback/marks.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                    \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

static long count;

/* Tells the test that this point is reached, and waits for a line from it. */
static void meet(void)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &byte, 1) >= 0);
}

static void in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, argument) == 0);
	pthread_join(thread, NULL);
}

static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void mark_many(const char *name, long how_many)
{
	for (long i = 0; i < how_many; i++)
		lookback_mark(name, i);
}

static DISTINCT void parse(void)
{
	spin_ms(60);
}

static DISTINCT void render(void)
{
	spin_ms(60);
}

static DISTINCT void idle_work(void)
{
	spin_ms(60);
}

static void *end_span(void *span)
{
	lookback_end(*(lookback_span *)span);
	return NULL;
}

static void basics(void)
{
	char name[1000] = "handed over";

	errno = EDOM;
	lookback_mark("first", UINT64_MAX);
	CHECK(errno == EDOM);
	lookback_mark(NULL, 2);
	lookback_trigger("cache \"miss\"\n\033[31m");

	lookback_span request = lookback_begin("request");

	parse();
	lookback_span inner = lookback_begin("render");

	render();
	lookback_end(inner);
	lookback_end(request);
	idle_work();

	lookback_span handed = lookback_begin(name);

	name[0] = 'x';
	for (size_t i = 1; i < sizeof(name) - 2; i += 2)
		memcpy(name + i, "é", 3);
	in_thread(end_span, &handed);
	lookback_mark(name, 3);
	lookback_end(lookback_begin(name));
	lookback_end((lookback_span){0});
	lookback_begin("never ended");
}

static void once(void)
{
	lookback_mark("once", getpid());
	_exit(0);
}

static void killed(void)
{
	lookback_trigger("before the flood");
	lookback_begin("in flight");
	mark_many("tick", count);
	raise(SIGKILL);
}

static void storm(void)
{
	for (long i = 0; i < count; i++) {
		spin_ms(1);
		mark_many("storm", 20000);
	}
}

/* After the first mark, any system call but exit_group() is fatal. */
static void sealed(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
		/* The vDSO falls back on this where the host's clock needs the kernel. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};

	lookback_mark("first", 0);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	for (int i = 0; i < 100000; i++) {
		lookback_mark("sealed", i);
		lookback_end(lookback_begin("sealed"));
		lookback_trigger("sealed");
	}
}

static long count_arenas(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	long found = 0;

	CHECK(descriptors);
	for (struct dirent *entry; (entry = readdir(descriptors));) {
		char target[64] = "";

		found += readlinkat(dirfd(descriptors), entry->d_name, target, 63) > 0 &&
			 strstr(target, "memfd:lookback");
	}
	closedir(descriptors);
	return found;
}

static pid_t raw_clone(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void forks(void)
{
	pid_t (*const ways[])(void) = {fork, _Fork, raw_clone};
	lookback_span span = lookback_begin("across");

	for (int way = 0; way < 3; way++) {
		pid_t child = ways[way]();

		for (int i = 0; i < 100; i++)
			lookback_mark(child ? "parent" : "child", getpid());
		if (child == 0) {
			lookback_end(span);
			_exit(count_arenas() != 1);
		}
		reap(child);
	}
	lookback_end(span);
}

static volatile sig_atomic_t handled;
static sigjmp_buf escape;

static void on_signal(int number, void (*handler)(int))
{
	sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void mark_in_handler(int signal)
{
	lookback_mark("handler", handled++);
}

static void every_microseconds(long interval, void (*handler)(int))
{
	on_signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, interval}}, NULL);
}

static void stop_after_500(int signal)
{
	if (handled < 500)
		mark_in_handler(signal);
}

/* The first mark is in a handler, and most of the later handlers interrupt a mark. */
static void signals(void)
{
	on_signal(SIGUSR1, mark_in_handler);
	raise(SIGUSR1);
	every_microseconds(100, stop_after_500);
	for (long i = 0; handled < 500; i++)
		lookback_mark("main", i);
}

static void jump_out(int signal)
{
	siglongjmp(escape, 1);
}

static void jumps(void)
{
	static volatile int jumped;

	lookback_mark("first", 0);
	if (sigsetjmp(escape, 1))
		jumped++;
	else
		every_microseconds(100, jump_out);
	if (jumped >= 200)
		every_microseconds(0, SIG_IGN);
	for (long i = 0; jumped < 200 || i < 2000; i++)
		lookback_mark(jumped < 200 ? "interrupted" : "after", i);
}

static void fork_in_handler(int signal)
{
	pid_t child = handled < 30 ? fork() : -1;

	if (child > 0)
		reap(child);
	handled = child == 0 ? 1000 : handled + 1;
}

static void handler_forks(void)
{
	long i = 0;

	lookback_mark("main", i++);
	on_signal(SIGVTALRM, fork_in_handler);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	while (handled < 30)
		lookback_mark("main", i++);
	if (handled == 1000)
		_exit(0);
}

static pthread_key_t at_thread_exit;

static void last_words(void *unused)
{
	lookback_mark("last", gettid());
}

static void *short_life(void *unused)
{
	pthread_setspecific(at_thread_exit, "");
	lookback_mark("born", gettid());
	return NULL;
}

static long count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	long lines = 0;

	CHECK(maps);
	for (int byte; (byte = getc(maps)) != EOF;)
		lines += byte == '\n';
	fclose(maps);
	return lines;
}

static long arena_bytes(void)
{
	struct stat status;

	CHECK(fstat(STDERR_FILENO + 1, &status) == 0);
	return status.st_blocks * 512;
}

static void threads(void)
{
	long mappings = 0;

	closefrom(STDERR_FILENO + 1);
	pthread_key_create(&at_thread_exit, last_words);
	for (long i = 0; i < count; i++) {
		in_thread(short_life, NULL);
		if (i == 100)
			mappings = count_mappings();
	}
	CHECK((count <= 100 || count_mappings() <= mappings) && count_arenas() == 1);
	CHECK(arena_bytes() < count * 100 + 512 * 1024); /* less than a page for each */
}

/* As a daemon does, it closes every descriptor and opens others under the same numbers. */
static void closes(void)
{
	close(STDIN_FILENO);
	lookback_mark("before", 0);
	CHECK(open("/dev/null", O_RDONLY) == STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);

	int other = open("/dev/null", O_RDONLY);
	pid_t child = fork();

	if (child == 0)
		_exit(fcntl(other, F_GETFD) < 0);
	reap(child);
	pthread_key_create(&at_thread_exit, last_words);
	in_thread(short_life, NULL);
	lookback_mark("after", 0);
}

static void *named_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	lookback_mark(name, gettid());
	meet();
	return NULL;
}

/* The test starts the recorder, or takes a snapshot, at each meeting. */
static void service(void)
{
	lookback_span stuck = lookback_begin("stuck");

	if (count)
		closefrom(STDERR_FILENO + 1);
	in_thread(named_thread, "early");
	in_thread(named_thread, "late");
	lookback_end(stuck);
	meet();
}

static pthread_barrier_t all_flooded;

/* Long names that do not compress. */
static void *flood_ring(void *unused)
{
	char name[200] = "";
	unsigned seed = gettid();

	for (long i = 0; i < 2000; i++) {
		for (size_t at = 0; at < sizeof(name) - 1; at += i ? 8 : 1)
			name[at] = 'A' + rand_r(&seed) % 58;
		lookback_mark(name, i);
	}
	pthread_barrier_wait(&all_flooded);
	return NULL;
}

static void flood(void)
{
	pthread_t thread;

	pthread_barrier_init(&all_flooded, NULL, count + 1);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&thread, NULL, flood_ring, NULL) == 0);
	pthread_barrier_wait(&all_flooded);
	meet();
}

static void quiet(void)
{
	mark_many("quiet", count);
	meet();
}

/* Fills one CPU's ring of mapping records before its first mark. */
static void unheard(void)
{
	int protection = getenv("FLOOD_WITH_CODE") ? PROT_EXEC : PROT_READ;
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	CHECK(sched_setaffinity(0, sizeof(here), &here) == 0);
	for (int i = 0; i < 30000; i++) {
		size_t size = (size_t)(1 + i % 2) << 16;

		munmap(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
	}
	quiet();
}

static void *survive(void *unused)
{
	usleep(250000); /* long enough for the recorder to see the main thread go */
	lookback_mark("survivor", 0);
	lookback_begin("cut short");
	execl("/proc/thread-self/exe", "marks", "once", NULL);
	exit(1);
}

static void outlives(void)
{
	pthread_t thread;

	lookback_mark("main", 0);
	CHECK(pthread_create(&thread, NULL, survive, NULL) == 0);
	pthread_exit(NULL);
}

static void crowd(void)
{
	lookback_span *spans = calloc(count, sizeof(*spans));

	CHECK(spans);
	for (long i = 0; i < count; i++)
		spans[i] = lookback_begin("ended");
	for (long i = 0; i < count; i++)
		lookback_end(spans[i]);
	for (long i = 0; i < count; i++)
		lookback_begin("left open");
	free(spans);
}

static void traces(void)
{
	uint8_t trace[16], other[16] = {[15] = 0xb}, span[8] = {0xf0, [7] = 0xb7}, none[16] = {0};
	char name[100] = {0};

	for (size_t i = 0; i < sizeof(trace); i++)
		trace[i] = 0x11 * i;

	lookback_span request = lookback_begin_traced("checkout", trace, span);
	lookback_span inner = lookback_begin("parse");

	parse();
	lookback_end(inner);
	inner = lookback_begin_traced("other request", other, NULL);
	render();
	lookback_end(inner);
	lookback_end(request);
	idle_work();
	lookback_end(lookback_begin_traced("zeroes", none, span));
	lookback_end(lookback_begin_traced("null", NULL, span));
	lookback_end(lookback_begin_traced(NULL, other, none));
	lookback_begin_traced(memset(name, 'x', sizeof(name) - 1), other, span);
}

static void many_traces(void)
{
	uint64_t ids[3] = {getpid()};

	for (ids[1] = 0; ids[1] < (uint64_t)count; ids[1]++)
		lookback_end(lookback_begin_traced("fast", (uint8_t *)ids, (uint8_t *)ids));

	lookback_span slow = lookback_begin_traced("slow", (uint8_t *)ids, (uint8_t *)ids);

	usleep(5000);
	lookback_end(slow);
}

static void asks(void)
{
	lookback_begin("drain");
	lookback_trigger("queue is full");
	meet();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{"basics", basics},
		{"once", once},
		{"killed", killed},
		{"storm", storm},
		{"sealed", sealed},
		{"forks", forks},
		{"signals", signals},
		{"jumps", jumps},
		{"handler-forks", handler_forks},
		{"threads", threads},
		{"closes", closes},
		{"service", service},
		{"flood", flood},
		{"quiet", quiet},
		{"unheard", unheard},
		{"outlives", outlives},
		{"crowd", crowd},
		{"asks", asks},
		{"traces", traces},
		{"many_traces", many_traces},
	};

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
