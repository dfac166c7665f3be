#include "host/path_lookup.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/rate_limit.h"
#include "base/shortage.h"
#include "host/mapped_file.h"
#include "host/proc.h"

#define TIMEOUT (200 * LB_MILLISECOND)
/* Waiting gets a burst, and then one part in this many of the time. */
#define TIME_PER_WAIT 8
#define BURST (4 * TIME_PER_WAIT * TIMEOUT)
#define MAX_STUCK 32
#define LONGEST_STARVATION (2 * LB_SECOND)

struct question {
	int root_fd;
	int found;
	int failure;
	_Atomic pid_t tid; /* of the thread, once it has run */
	uint64_t took;
	char path[];
};

static struct stuck {
	struct lb_background_job *background_job;
	uint64_t mount;
	uint64_t inode;
} stuck[MAX_STUCK];
static struct lb_rate_limit waiting;

static void answer(void *job)
{
	struct question *question = job;
	uint64_t start = lb_now();

	question->tid = gettid();
	question->found = lb_locate_untrusted(question->root_fd, question->path);
	question->failure = errno;
	question->took = lb_now() - start;
	lb_close(&question->root_fd);
}

static void free_question(void *job)
{
	struct question *question = job;

	lb_close(&question->root_fd);
	lb_close(&question->found);
	free(question);
}

/* Where to leave a question to this root if it hangs. NULL if none may be asked. */
static struct stuck *find_place(const struct statx *root)
{
	struct stuck *place = NULL;

	for (struct stuck *each = stuck; each < stuck + MAX_STUCK; each++) {
		if (each->background_job && lb_background_job_collect(each->background_job, 0))
			lb_background_job_free(LB_STEAL(each->background_job));
		if (!each->background_job)
			place = each;
		else if (each->mount == root->stx_mnt_id && each->inode == root->stx_ino)
			return NULL;
	}
	return place;
}

static struct question *ask(int root_fd, const char *path,
			    struct lb_background_job **background_job)
{
	size_t size = strlen(path) + 1;
	struct question *question = malloc(sizeof(*question) + size);

	if (question) {
		*question =
			(struct question){lb_watched_fd(fcntl(root_fd, F_DUPFD_CLOEXEC, 0)), -1};
		memcpy(question->path, path, size);
	}

	LB_OWNED(lb_error)
	error = lb_background_job_new(answer, free_question, question, background_job)
			?: lb_background_job_start(*background_job);

	if (error)
		lb_background_job_free(LB_STEAL(*background_job));
	return error ? NULL : question;
}

static bool is_blocked(pid_t tid)
{
	char line[128];
	const char *after_name =
		tid && lb_read_line(AT_FDCWD, lb_proc_path(tid, "stat").text, line, sizeof(line))
			? strrchr(line, ')')
			: NULL;

	return after_name && after_name[1] && after_name[2] != 'R';
}

/* On a crowded host the thread may only be waiting for a CPU, as its caller would have. */
static bool await(struct lb_background_job *background_job, const struct question *question,
		  uint64_t start)
{
	while (!lb_background_job_collect(background_job, lb_now() + TIMEOUT))
		if (is_blocked(question->tid) || lb_now() > start + LONGEST_STARVATION)
			return lb_background_job_collect(background_job, 0);
	return true;
}

static int locate_on_thread(int root_fd, const char *path)
{
	uint64_t start = lb_now();
	struct statx root;
	struct stuck *place = lb_file_status(root_fd, &root) ? find_place(&root) : NULL;
	struct lb_background_job *background_job;
	bool may_ask = place && lb_rate_allows(&waiting, start, BURST);
	struct question *question = may_ask ? ask(root_fd, path, &background_job) : NULL;
	int fd = -1, failure = ETIMEDOUT;
	uint64_t took = question ? TIMEOUT : 0;

	if (question && await(background_job, question, start)) {
		took = question->took;
		fd = lb_steal_fd(&question->found);
		failure = question->failure;
		lb_background_job_free(background_job);
	} else if (question) {
		*place = (struct stuck){background_job, root.stx_mnt_id, root.stx_ino};
	}
	lb_rate_charge(&waiting, start, TIME_PER_WAIT * took);
	errno = failure;
	return fd;
}

int lb_locate_promptly(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_CACHED,
	};
	int fd = lb_watched_fd(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));

	return fd < 0 && errno == EAGAIN ? locate_on_thread(root_fd, path) : fd;
}
