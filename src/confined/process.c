#include "confined/process.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/collections/vector.h"
#include "base/io/file.h"
#include "base/spawn.h"
#include "base/text.h"

#define START_SECONDS 10

struct lb_parser_process {
	atomic_uint users;
	int socket;
	int their_socket; /* until it starts */
	_Atomic(const char *) fate;

	pthread_mutex_t start_lock;
	bool has_started;
	struct lb_error *refusal; /* why it did not */

	/* Under children_lock: */
	pid_t pid; /* 0 once it may have been collected */
	int lifeline;
	LB_VECTOR(uint64_t) unneeded;
};

struct child {
	pid_t pid;
	bool is_dying;
};

/* Never held across anything that can block. */
static pthread_mutex_t children_lock = PTHREAD_MUTEX_INITIALIZER;
static LB_VECTOR(struct child) children;
static uint64_t past_cpu_time;

struct lb_error *lb_parser_process_new(struct lb_parser_process **process)
{
	int ends[2];

	*process = malloc(sizeof(**process));
	if (!*process)
		return lb_error_no_memory();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		free(LB_STEAL(*process));
		return lb_error_os(errno, "cannot start its parser");
	}
	**process = (struct lb_parser_process){
		1, ends[0], ends[1], .start_lock = PTHREAD_MUTEX_INITIALIZER, .lifeline = -1};
	return NULL;
}

struct lb_parser_process *lb_parser_process_hold(struct lb_parser_process *process)
{
	process->users++;
	return process;
}

void lb_parser_process_drop(struct lb_parser_process *process)
{
	if (!process || --process->users)
		return;
	lb_parser_process_end(process, "was no longer needed");
	close(process->socket);
	lb_close(&process->their_socket);
	lb_error_free(process->refusal);
	lb_vector_release(&process->unneeded);
	free(process);
}

bool lb_parser_process_has_other_users(const struct lb_parser_process *process)
{
	return process->users > 1;
}

/* The recorder's environment may hold credentials. */
static struct lb_error *spawn(struct lb_parser_process *process)
{
	static const char *const passed[] = {
		"LD_LIBRARY_PATH=", "ASAN_OPTIONS=", "TSAN_OPTIONS=", "UBSAN_OPTIONS="};
	char *words[] = {(char *)LB_PARSER_PROGRAM, NULL}, *variables[LB_COUNT(passed) + 1] = {0};
	LB_AUTOCLOSE int socket = lb_steal_fd(&process->their_socket);
	size_t count = 0;
	int ends[2];
	pid_t pid;

	for (char **variable = environ; *variable; variable++)
		for (size_t i = 0; i < LB_COUNT(passed) && count < LB_COUNT(passed); i++)
			if (lb_starts_with(*variable, passed[i]))
				variables[count++] = *variable;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return lb_error_os(errno, "cannot start its parser");

	LB_AUTOCLOSE int theirs = ends[0];
	LB_AUTOCLOSE int ours = ends[1];
	/* In a pod, the OOM killer takes the whole container along with any one process. */
	int failure =
		lb_spawn(&(struct lb_spawn){words, variables, theirs, socket,
					    .shares_oom_score = true, .program = "/proc/self/exe"},
			 &pid);

	if (failure)
		return lb_error_os(failure, "cannot start its parser");
	pthread_mutex_lock(&children_lock);

	bool is_listed = lb_vector_push(&children, (struct child){pid, !!process->fate});

	if (is_listed && !process->fate) {
		process->pid = pid;
		process->lifeline = lb_steal_fd(&ours);
	}
	pthread_mutex_unlock(&children_lock);
	return is_listed ? NULL : lb_error_no_memory();
}

static struct lb_error *hear_greeting(const struct lb_parser_process *process)
{
	struct lb_greeting greeting;

	if (!lb_await_message(process->socket, lb_now() + START_SECONDS * LB_SECOND) ||
	    recv(process->socket, &greeting, sizeof(greeting), MSG_DONTWAIT) != sizeof(greeting) ||
	    !lb_is_string_of(greeting.step, sizeof(greeting.step), isprint))
		return lb_error_new("its parser does not start");
	return greeting.os_error
		       ? lb_error_os(greeting.os_error, "its parser cannot %s", greeting.step)
		       : NULL;
}

struct lb_error *lb_parser_process_start(struct lb_parser_process *process)
{
	struct timespec until =
		lb_timespec(lb_read_clock(CLOCK_REALTIME) + (START_SECONDS + 1) * LB_SECOND);

	if (pthread_mutex_timedlock(&process->start_lock, &until)) {
		lb_parser_process_end(process, LB_PARSER_HUNG);
		return lb_error_new("its parser does not start");
	}
	if (!process->has_started)
		process->refusal = spawn(process) ?: hear_greeting(process);
	process->has_started = true;
	pthread_mutex_unlock(&process->start_lock);
	if (!process->refusal)
		return NULL;
	lb_parser_process_end(process, "did not start");
	return lb_error_new("%s", process->refusal->message);
}

void lb_parser_process_end(struct lb_parser_process *process, const char *fate)
{
	atomic_compare_exchange_strong(&process->fate, &(const char *){NULL}, fate);
	shutdown(process->socket, SHUT_RDWR);
	pthread_mutex_lock(&children_lock);
	lb_vector_for_each(child, &children) {
		siginfo_t state = {0};

		if (child->pid != process->pid)
			continue;
		child->is_dying = true;
		/* One that has been taken over can close its end of the lifeline. */
		if (waitid(P_PID, child->pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0)
			kill(child->pid, SIGKILL);
	}
	process->pid = 0;
	lb_close(&process->lifeline);
	pthread_mutex_unlock(&children_lock);
}

const char *lb_parser_process_fate(const struct lb_parser_process *process)
{
	return process->fate;
}

int lb_parser_process_socket(const struct lb_parser_process *process)
{
	return process->socket;
}

static uint64_t cpu_time_of(pid_t pid)
{
	clockid_t clock;

	return pid && clock_getcpuclockid(pid, &clock) == 0 ? lb_read_clock(clock) : 0;
}

uint64_t lb_parser_process_cpu_time(const struct lb_parser_process *process)
{
	pthread_mutex_lock(&children_lock);

	uint64_t time = cpu_time_of(process->pid);

	pthread_mutex_unlock(&children_lock);
	return time;
}

static bool send_forget(const struct lb_parser_process *process, uint64_t binary)
{
	struct lb_order order = {binary, .kind = LB_ORDER_FORGET};

	return lb_send_with_fd(process->socket, &order, lb_order_size(&order), -1);
}

void lb_parser_process_forget(struct lb_parser_process *process, uint64_t binary)
{
	pthread_mutex_lock(&children_lock);
	if (!process->fate && !send_forget(process, binary))
		(void)lb_vector_push(&process->unneeded, binary);
	pthread_mutex_unlock(&children_lock);
}

void lb_parser_process_flush(struct lb_parser_process *process)
{
	pthread_mutex_lock(&children_lock);
	while (process->unneeded.count &&
	       send_forget(process, process->unneeded.items[process->unneeded.count - 1]))
		process->unneeded.count--;
	pthread_mutex_unlock(&children_lock);
}

bool lb_send_with_fd(int socket, const void *bytes, size_t size, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};

	if (fd >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);

		struct cmsghdr *header = CMSG_FIRSTHDR(&message);

		*header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool lb_await_message(int socket, uint64_t deadline)
{
	int ready;

	do {
		struct timespec left = lb_timespec(lb_sub_or_zero(deadline, lb_now()));

		ready = ppoll(&(struct pollfd){socket, POLLIN}, 1, &left, NULL);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* True if it is gone. */
static bool reap(const struct child *child)
{
	uint64_t cpu_time = cpu_time_of(child->pid);

	if (waitpid(child->pid, NULL, WNOHANG) == 0)
		return false;
	past_cpu_time += cpu_time;
	return true;
}

void lb_parser_processes_reap(uint64_t deadline)
{
	for (;; usleep(200)) {
		bool any_left = false;

		pthread_mutex_lock(&children_lock);
		lb_vector_remove_if(child, &children, child->is_dying && reap(child));
		lb_vector_for_each(child, &children)
			any_left |= child->is_dying;
		pthread_mutex_unlock(&children_lock);
		if (!any_left || lb_now() >= deadline)
			return;
	}
}

uint64_t lb_cpu_time_with_parsers(void)
{
	pthread_mutex_lock(&children_lock);

	uint64_t time = lb_read_clock(CLOCK_PROCESS_CPUTIME_ID) + past_cpu_time;

	lb_vector_for_each(child, &children)
		time += cpu_time_of(child->pid);
	pthread_mutex_unlock(&children_lock);
	return time;
}

static uint64_t memory_by(const char *statm)
{
	char line[128], *at = line;

	if (!lb_read_line(AT_FDCWD, statm, line, sizeof(line)))
		return 0;
	strtoull(at, &at, 10); /* the address space's size */

	uint64_t resident = strtoull(at, &at, 10), shared = strtoull(at, &at, 10);

	return (resident - shared) * getpagesize();
}

uint64_t lb_memory_with_parsers(void)
{
	uint64_t memory = memory_by("/proc/self/statm");

	pthread_mutex_lock(&children_lock);
	lb_vector_for_each(child, &children) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d/statm", child->pid);
		memory += memory_by(path);
	}
	pthread_mutex_unlock(&children_lock);
	return memory;
}
