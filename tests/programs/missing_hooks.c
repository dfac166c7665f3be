/*
 * Preloaded into the recorder, it makes the kernel skip BPF programs. Making the file NAME.off or
 * NAME.on in the directory "hooks" detaches or attaches that program; the file is then removed.
 */
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct hook {
	const struct bpf_program *program;
	int link;
	char off[64], on[64];
};

static struct bpf_link *attach(const struct bpf_program *program)
{
	typeof(attach) *real = dlsym(RTLD_NEXT, "bpf_program__attach");

	return real(program);
}

static void *obey(void *argument)
{
	struct hook *hook = argument;

	for (;; usleep(20000)) {
		if (access(hook->off, F_OK) == 0) {
			dup2(open("/dev/null", O_RDONLY), hook->link);
			unlink(hook->off);
		}
		if (access(hook->on, F_OK) == 0 && attach(hook->program))
			unlink(hook->on);
	}
}

struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
	struct bpf_link *link = attach(program);
	struct hook *hook = malloc(sizeof(*hook));
	sigset_t all, before;
	pthread_t thread;

	if (!link || !hook)
		abort();
	*hook = (struct hook){program, bpf_link__fd(link)};
	snprintf(hook->off, sizeof(hook->off), "hooks/%s.off", bpf_program__name(program));
	snprintf(hook->on, sizeof(hook->on), "hooks/%s.on", bpf_program__name(program));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, obey, hook))
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return link;
}
