#include "analyze/frame_role.h"

#include "base/text.h"
#include "model/language.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first row that fits wins. These are for compiled code. */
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
	{LB_ROLE_STANDARD,
	 .prefixes = WORDS("bufio.", "bytes.", "compress/", "crypto/", "database/", "encoding/",
			   "fmt.", "hash/", "math/", "net.", "net/", "reflect.", "regexp.",
			   "regexp/", "slices.", "strconv.", "strings.", "sync.", "unicode/")},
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

/* The same for the frames that runtimes give. A JVM knows no directory, only a file's name. */
static const struct source_rule {
	enum lb_language_id language;
	enum lb_frame_role role;
	const char *const *directories; /* anywhere in the path */
	const char *const *paths;	/* their starts */
	const char *const *prefixes;	/* of the function's name */
} source_rules[] = {
	{LB_LANGUAGE_PYTHON, LB_ROLE_PACKAGE, WORDS("/site-packages/", "/dist-packages/")},
	{LB_LANGUAGE_PYTHON, LB_ROLE_STANDARD, WORDS("/lib/python3", "/lib64/python3"),
	 WORDS("<frozen ")},
	{LB_LANGUAGE_PYTHON, LB_ROLE_ENTRY, .prefixes = WORDS("<module>")},
	{LB_LANGUAGE_JAVA, LB_ROLE_STANDARD,
	 .prefixes = WORDS("java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.",
			   "clojure.", "groovy.")},
	{LB_LANGUAGE_JAVA, LB_ROLE_PACKAGE,
	 .prefixes =
		 WORDS("akka.", "ch.qos.", "com.amazonaws.", "com.datastax.", "com.fasterxml.",
		       "com.google.", "com.microsoft.sqlserver.", "com.mongodb.", "com.mysql.",
		       "com.rabbitmq.", "com.zaxxer.", "feign.", "io.grpc.", "io.lettuce.",
		       "io.micrometer.", "io.micronaut.", "io.netty.", "io.opentelemetry.",
		       "io.quarkus.", "io.reactivex.", "io.undertow.", "io.vertx.", "jakarta.",
		       "kotlinx.", "net.bytebuddy.", "okhttp3.", "okio.", "oracle.", "org.apache.",
		       "org.bouncycastle.", "org.codehaus.", "org.eclipse.", "org.glassfish.",
		       "org.hibernate.", "org.jboss.", "org.jooq.", "org.mariadb.",
		       "org.postgresql.", "org.redisson.", "org.slf4j.", "org.springframework.",
		       "org.xnio.", "reactor.", "redis.clients.", "software.amazon.")},
	{LB_LANGUAGE_JAVASCRIPT, LB_ROLE_PACKAGE, WORDS("/node_modules/")},
	{LB_LANGUAGE_JAVASCRIPT, LB_ROLE_STANDARD, .paths = WORDS("node:")},
	{LB_LANGUAGE_PHP, LB_ROLE_PACKAGE, WORDS("/vendor/", "/share/php/", "/lib/php/")},
	{LB_LANGUAGE_PHP, LB_ROLE_ENTRY, .prefixes = WORDS("{main}")},
	{LB_LANGUAGE_RUBY, LB_ROLE_PACKAGE, WORDS("/gems/", "/vendor_ruby/", "/site_ruby/")},
	{LB_LANGUAGE_RUBY, LB_ROLE_STANDARD, WORDS("/lib/ruby/"), WORDS("<internal:")},
	{LB_LANGUAGE_RUBY, LB_ROLE_ENTRY, .prefixes = WORDS("<main>")},
	{LB_LANGUAGE_PERL, LB_ROLE_PACKAGE,
	 WORDS("/site_perl/", "/vendor_perl/", "/share/perl5/", "/local/lib/perl5/", "-gnu/perl5/",
	       "/local/share/perl/")},
	{LB_LANGUAGE_PERL, LB_ROLE_STANDARD,
	 WORDS("/lib/perl5/", "/share/perl/", "-gnu/perl/", "-gnu/perl-base/")},
	{LB_LANGUAGE_PERL, LB_ROLE_ENTRY, .prefixes = WORDS("(main)", "(eval)")},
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

static bool contains_any(const char *text, const char *const *words)
{
	for (; words && *words; words++)
		if (strstr(text, *words))
			return true;
	return false;
}

static enum lb_frame_role role_of_source(const struct lb_frame *frame, const char *name,
					 const char *path)
{
	/* Stubs, intrinsics and the frames without a name have no file but a word in brackets. */
	if (path[0] == '[' || frame->flags & LB_FRAME_RUNTIME)
		return LB_ROLE_LANGUAGE;
	/* The script that starts an installed server is on all of its stacks. */
	if (is_any(name, WORDS("<module>", "<main>", "<top (required)>")) && strstr(path, "/bin/"))
		return LB_ROLE_STANDARD;
	for (const struct source_rule *rule = source_rules;
	     rule < source_rules + LB_COUNT(source_rules); rule++)
		if (rule->language == lb_frame_language(frame) &&
		    (contains_any(path, rule->directories) || starts_with_any(path, rule->paths) ||
		     starts_with_any(name, rule->prefixes)))
			return rule->role;
	/* A built-in function has no file. A Java class may simply have been compiled without. */
	return path[0] || lb_frame_language(frame) == LB_LANGUAGE_JAVA ? LB_ROLE_APPLICATION
								       : LB_ROLE_STANDARD;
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
	const char *path = lb_get_string(catalog, module->path), *file = lb_base_name(path);

	if (module->kind == LB_MODULE_SOURCE)
		return role_of_source(frame, name, path);
	for (const struct rule *rule = rules; rule < rules + LB_COUNT(rules); rule++)
		if (starts_with_any(file, rule->files) || starts_with_any(name, rule->prefixes) ||
		    is_any(name, rule->names))
			return rule->role;
	if (frame->flags & LB_FRAME_RUNTIME)
		return LB_ROLE_LANGUAGE;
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
