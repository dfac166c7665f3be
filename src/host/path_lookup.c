#include "host/path_lookup.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "base/fair_rate.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "host/proc.h"

#define TIMEOUT (200 * LB_MILLISECOND)
/* Waiting gets a burst, and then one part in this many of the time. */
#define TIME_PER_WAIT 8
#define BURST (4 * TIME_PER_WAIT * TIMEOUT)
#define MAX_STUCK 32
#define LONGEST_STARVATION (2 * LB_SECOND)

struct lookup {
	int root_fd;
	int found;
	int failure;
	_Atomic pid_t tid; /* of the thread, once it has run */
	uint64_t took;
	char path[];
};

static struct stuck {
	struct lb_background_job *job;
	uint64_t mount;
	uint64_t inode;
	lb_tenant_id tenant;
} stuck[MAX_STUCK];
static struct lb_fair_rate waiting = {.burst = BURST};
static struct lb_tenant_finder *tenants;

void lb_share_lookups(struct lb_tenant_finder *finder)
{
	tenants = finder;
}

bool lb_file_status(int fd, struct statx *status)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID,
		     status) == 0;
}

static void look_up(void *data)
{
	struct lookup *lookup = data;
	uint64_t start = lb_now();

	lookup->tid = gettid();
	lookup->found = lb_locate_untrusted(lookup->root_fd, lookup->path);
	lookup->failure = errno;
	lookup->took = lb_now() - start;
	lb_close(&lookup->root_fd);
}

static void free_lookup(void *data)
{
	struct lookup *lookup = data;

	lb_close(&lookup->root_fd);
	lb_close(&lookup->found);
	free(lookup);
}

/* Where to leave a lookup in this root if it hangs. NULL if none may start. */
static struct stuck *find_place(const struct statx *root, lb_tenant_id tenant)
{
	struct stuck *place = NULL;
	size_t held = 0, total = 0;

	for (struct stuck *each = stuck; each < stuck + MAX_STUCK; each++) {
		if (each->job && lb_background_job_collect(each->job, 0))
			lb_background_job_free(LB_STEAL(each->job));
		if (!each->job)
			place = each;
		else if (each->mount == root->stx_mnt_id && each->inode == root->stx_ino)
			return NULL;
		total += !!each->job;
		held += each->job && each->tenant == tenant;
	}
	return lb_share_admits(held, 1, total, MAX_STUCK) ? place : NULL;
}

static struct lookup *start_lookup(int root_fd, const char *path, struct lb_background_job **job)
{
	size_t size = strlen(path) + 1;
	struct lookup *lookup = malloc(sizeof(*lookup) + size);

	if (lookup) {
		*lookup = (struct lookup){lb_watched_fd(fcntl(root_fd, F_DUPFD_CLOEXEC, 0)), -1};
		memcpy(lookup->path, path, size);
	}

	LB_OWNED(lb_error)
	error = lb_background_job_new(look_up, free_lookup, lookup, job)
			?: lb_background_job_start(*job);

	if (error)
		lb_background_job_free(LB_STEAL(*job));
	return error ? NULL : lookup;
}

static bool is_blocked(pid_t tid)
{
	char state = lb_proc_state(tid);

	return state && state != 'R';
}

/* On a crowded host the thread may only be waiting for a CPU, as its caller would have. */
static bool await(struct lb_background_job *job, const struct lookup *lookup, uint64_t start)
{
	while (!lb_background_job_collect(job, lb_now() + TIMEOUT))
		if (is_blocked(lookup->tid) || lb_now() > start + LONGEST_STARVATION)
			return lb_background_job_collect(job, 0);
	return true;
}

static int locate_on_thread(int root_fd, const char *path, pid_t tid)
{
	lb_tenant_id tenant = tenants ? tenants->find(tenants, tid, tid) : LB_HOST_TENANT;
	uint64_t start = lb_now();
	struct statx root;
	struct stuck *place = lb_file_status(root_fd, &root) ? find_place(&root, tenant) : NULL;
	struct lb_background_job *job;
	bool may_start = place && lb_fair_rate_allows(&waiting, tenant, start);
	struct lookup *lookup = may_start ? start_lookup(root_fd, path, &job) : NULL;
	int fd = -1, failure = ETIMEDOUT;
	uint64_t took = lookup ? TIMEOUT : 0;

	if (lookup && await(job, lookup, start)) {
		took = lookup->took;
		fd = lb_steal_fd(&lookup->found);
		failure = lookup->failure;
		lb_background_job_free(job);
	} else if (lookup) {
		*place = (struct stuck){job, root.stx_mnt_id, root.stx_ino, tenant};
	}
	lb_fair_rate_charge(&waiting, tenant, start, TIME_PER_WAIT * took);
	errno = failure;
	return fd;
}

int lb_locate_promptly(int root_fd, const char *path, pid_t tid)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_CACHED,
	};
	int fd = lb_watched_fd(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));

	return fd < 0 && errno == EAGAIN ? locate_on_thread(root_fd, path, tid) : fd;
}
