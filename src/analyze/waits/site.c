#include "analyze/waits/site.h"

#include "base/collections/hash.h"
#include "base/text.h"

static const char *const system_libraries[] = {
	"libc.",   "libc-",    "libpthread",  "librt.",	     "ld-linux",
	"ld-musl", "libgcc_s", "libstdc++.",  "libc++",	     "libstd-",
	"libm.",   "libm-",    "libjemalloc", "libtcmalloc", "liblookback-marks",
	NULL,
};

/* Runtimes, and the C library where it is linked in. */
static const char *const system_prefixes[] = {
	"__",	     "pthread_", "_IO_",   "futex_", "runtime.", "runtime/",	"syscall.",
	"internal/", "std::",	 "<std::", "core::", "<core::",	 "parking_lot", NULL,
};
static const char *const system_functions[] = {
	"accept",     "accept4",   "clock_nanosleep", "connect",      "epoll_pwait",
	"epoll_wait", "fdatasync", "fsync",	      "nanosleep",    "poll",
	"ppoll",      "pread64",   "pwrite64",	      "read",	      "recv",
	"recvfrom",   "recvmsg",   "select",	      "sem_wait",     "sleep",
	"syscall",    "usleep",	   "wait4",	      "waitpid",      "write",
	"malloc",     "calloc",	   "realloc",	      "free",	      "memcpy",
	"memmove",    "memset",	   "clock_gettime",   "start_thread", "clone",
	"clone3",     NULL,
};

static const char *const scheduler_words[] = {"schedule", "finish_task_switch", NULL};
static const char *const lock_words[] = {
	"mutex_lock",	  "mutex_timedlock", "mutex_clocklock", "lll_lock_wait",
	"pthread_rwlock", "futex_lock_pi",   "rwsem_down",	"locks_lock_inode_wait",
	"fcntl_setlk",	  "Mutex::lock",     "RwLock::",	NULL,
};
static const char *const child_words[] = {"do_wait", "pthread_join", "pthread_clockjoin_ex", NULL};

static bool contains(const char *text, const char *word)
{
	return strstr(text, word);
}

static bool equals(const char *text, const char *word)
{
	return strcmp(text, word) == 0;
}

static bool any(bool (*matches)(const char *, const char *), const char *text,
		const char *const *words)
{
	for (; *words; words++)
		if (matches(text, *words))
			return true;
	return false;
}

bool lb_frame_is_system(const struct lb_catalog *catalog, const struct lb_frame *frame)
{
	const struct lb_module *module = lb_get_module(catalog, frame->module);
	const char *name = lb_get_string(catalog, frame->function);
	const char *file = lb_base_name(lb_get_string(catalog, module->path));

	return module->kind == LB_MODULE_VDSO || any(lb_starts_with, file, system_libraries) ||
	       any(lb_starts_with, name, system_prefixes) || any(equals, name, system_functions);
}

static void note_object(struct lb_wait_site *site, const char *name)
{
	if (any(contains, name, lock_words))
		site->object = LB_WAIT_FOR_LOCK;
	else if (any(lb_ends_with, name, child_words))
		site->object = LB_WAIT_FOR_CHILD;
}

struct lb_wait_site lb_wait_site(const struct lb_catalog *catalog, lb_id stack)
{
	struct lb_wait_site site = {0};
	lb_id innermost_user = 0, innermost_kernel = 0;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		const struct lb_frame *frame =
			lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);
		const struct lb_module *module = lb_get_module(catalog, frame->module);
		const char *name = lb_get_string(catalog, frame->function);

		if (module->kind == LB_MODULE_KERNEL) {
			note_object(&site, name);
			if (!innermost_kernel && !any(contains, name, scheduler_words))
				innermost_kernel = frame->function;
			continue;
		}
		/* Not seeded: findings that tie come in order of path, the same in every run. */
		site.path = lb_stable_hash((uint64_t[]){site.path, frame->function},
					   2 * sizeof(uint64_t));
		innermost_user = innermost_user ?: frame->function;
		if (site.function)
			continue;
		if (!lb_frame_is_system(catalog, frame)) {
			site.function = frame->function;
			continue;
		}
		note_object(&site, name);
		if (!(frame->flags & LB_FRAME_UNNAMED))
			site.call = frame->function;
	}
	if (!site.function)
		site.function = site.call = innermost_user ?: innermost_kernel;
	site.call = site.call ?: innermost_kernel;
	site.path = site.path ?: innermost_kernel;
	return site;
}
