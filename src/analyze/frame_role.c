#include "analyze/frame_role.h"

#include "base/text.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first row that fits wins. A language adds a row here, and perhaps names to the two below. */
static const struct rule {
	enum lb_frame_role role;
	const char *const *files; /* the starts of their names */
	const char *const *prefixes;
	const char *const *names;
} rules[] = {
	{LB_ROLE_ALLOCATOR, .files = WORDS("libjemalloc", "libtcmalloc"),
	 .names = WORDS("malloc", "calloc", "realloc", "free")},
	/* Go. */
	{LB_ROLE_LANGUAGE, .prefixes = WORDS("runtime.", "runtime/", "syscall.", "internal/")},
	/* C++ and Rust. */
	{LB_ROLE_LANGUAGE, .files = WORDS("libgcc_s", "libstdc++.", "libc++", "libstd-"),
	 .prefixes = WORDS("std::", "<std::", "core::", "<core::", "parking_lot")},
	{LB_ROLE_C_LIBRARY,
	 .files = WORDS("libc.", "libc-", "libpthread", "librt.", "libm.", "libm-", "ld-linux",
			"ld-musl", "liblookback-marks"),
	 .prefixes = WORDS("__", "pthread_", "_IO_", "futex_"),
	 .names = WORDS("accept", "accept4", "clock_gettime", "clock_nanosleep", "clone", "clone3",
			"connect", "epoll_pwait", "epoll_wait", "fdatasync", "fsync", "memcpy",
			"memmove", "memset", "nanosleep", "poll", "ppoll", "pread64", "pwrite64",
			"read", "recv", "recvfrom", "recvmsg", "select", "sem_wait", "sleep",
			"start_thread", "syscall", "usleep", "wait4", "waitpid", "write")},
};

static const char *const entry_points[] = {"main", "_start", "main.main", NULL};
static const char *const startup_and_exit[] = {
	"do_exit",   "do_coredump", "vfs_coredump",  "bprm_execve", "__run_exit_handlers",
	"_dl_start", "exit",	    "Py_FinalizeEx", NULL,
};

/* In both, the first letter saves most of the calls. `words` may be NULL. */
static bool starts_with_any(const char *text, const char *const *words)
{
	for (; words && *words; words++)
		if (*text == **words && lb_starts_with(text, *words))
			return true;
	return false;
}

static bool is_any(const char *text, const char *const *words)
{
	for (; words && *words; words++)
		if (*text == **words && strcmp(text, *words) == 0)
			return true;
	return false;
}

enum lb_frame_role lb_frame_role(const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_frame *frame = lb_get_frame(catalog, id);
	const struct lb_module *module = lb_get_module(catalog, frame->module);

	if (module->kind == LB_MODULE_KERNEL)
		return LB_ROLE_KERNEL;
	if (module->kind == LB_MODULE_VDSO || !frame->function)
		return LB_ROLE_C_LIBRARY;

	const char *name = lb_get_string(catalog, frame->function);
	const char *file = lb_base_name(lb_get_string(catalog, module->path));

	for (const struct rule *rule = rules; rule < rules + LB_COUNT(rules); rule++)
		if (starts_with_any(file, rule->files) || starts_with_any(name, rule->prefixes) ||
		    is_any(name, rule->names))
			return rule->role;
	if (frame->flags & LB_FRAME_UNNAMED)
		return LB_ROLE_UNNAMED;
	return is_any(name, entry_points) ? LB_ROLE_ENTRY : LB_ROLE_APPLICATION;
}

bool lb_frame_is_startup_or_exit(const struct lb_catalog *catalog, lb_id frame)
{
	return is_any(lb_get_string(catalog, lb_get_frame(catalog, frame)->function),
		      startup_and_exit);
}

enum lb_frame_role lb_cached_role(lb_role_cache *cache, const struct lb_catalog *catalog,
				  lb_id frame)
{
	if (!lb_vector_extend(cache, (size_t)frame + 1))
		return lb_frame_role(catalog, frame);
	if (!cache->items[frame])
		cache->items[frame] = lb_frame_role(catalog, frame);
	return cache->items[frame];
}
