#include "sandbox/enter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/privilege.h"

/* Not nobody, as whom the companions and many services run. systemd leaves this id unused. */
#define PARSER_USER 65533
#define MAX_ADDRESS_SPACE (768 * LB_MIB)
#define MAX_DESCRIPTORS 2048
#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID |              \
	 CLONE_NEWUSER | CLONE_NEWUTS)

/* A sanitizer reserves terabytes, and prints its reports. */
extern void __sanitizer_print_stack_trace(void) __attribute__((weak)); /* NOLINT */
#define IS_SANITIZED (__sanitizer_print_stack_trace != NULL)

/* fstat() is not here: libc makes it of a call that also takes a path. */
static const int plain_calls[] = {
	/* The descriptors that it is given */
	SCMP_SYS(close),
	SCMP_SYS(lseek),
	SCMP_SYS(pread64),
	SCMP_SYS(recvmsg),
	SCMP_SYS(write),
	/* Memory */
	SCMP_SYS(brk),
	SCMP_SYS(madvise),
	SCMP_SYS(mremap),
	SCMP_SYS(munmap),
	/* Threads */
	SCMP_SYS(exit),
	SCMP_SYS(exit_group),
	SCMP_SYS(futex),
	SCMP_SYS(getpid),
	SCMP_SYS(gettid),
	SCMP_SYS(nanosleep),
	SCMP_SYS(restart_syscall),
	SCMP_SYS(rseq),
	SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(sched_yield),
	SCMP_SYS(set_robust_list),
	SCMP_SYS(sigaltstack),
};

static const struct {
	int call;
	struct scmp_arg_cmp condition;
} limited_calls[] = {
	{SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD}},
	{SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, F_GETFD}},
	{SCMP_SYS(mmap), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
	{SCMP_SYS(mprotect), {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
};

/*
 * Others fail with ENOSYS, on which libc falls back, as from clone3() to clone(). The filter has
 * nothing that prctl() cannot load, since systemd 252's @system-service lacks seccomp().
 */
static bool filter_system_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

	for (size_t i = 0; !result && i < LB_COUNT(plain_calls); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	for (size_t i = 0; !result && i < LB_COUNT(limited_calls); i++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited_calls[i].call, 1,
						&limited_calls[i].condition);
	result = result ?: seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return !result;
}

static bool lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return false;
	limit.rlim_cur = limit.rlim_max = LB_MIN(limit.rlim_cur, most);
	return setrlimit(resource, &limit) == 0;
}

/* See confined/protocol.h. */
static bool end_with_recorder(void)
{
	return fcntl(STDIN_FILENO, F_SETOWN, getpid()) == 0 &&
	       fcntl(STDIN_FILENO, F_SETSIG, SIGKILL) == 0 &&
	       fcntl(STDIN_FILENO, F_SETFL, O_ASYNC) == 0;
}

const char *lb_sandbox_enter(void)
{
	signal(SIGPIPE, SIG_IGN);
	closefrom(STDERR_FILENO + IS_SANITIZED);
	if (chdir("/") < 0)
		return "leave its directory";
	if (!lower_limit(RLIMIT_CORE, 0) || !lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS) ||
	    !(IS_SANITIZED || lower_limit(RLIMIT_AS, MAX_ADDRESS_SPACE)))
		return "limit its resources";

	const char *step = lb_drop_privileges(PARSER_USER);

	if (step)
		return step;
	if (!end_with_recorder())
		return "tie its life to the recorder's";
	return filter_system_calls() ? NULL : "filter its system calls";
}
