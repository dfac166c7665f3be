#include "elf/debug/debug_store.h"

#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/shared_object.h"
#include "base/text.h"
#include "elf/symbols/symbol_sources.h"

struct known_file {
	char *path;
	char build_id[LB_ELF_BUILD_ID_SIZE]; /* "" for a perf map */
};

struct debuginfod {
	bool tried;
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find_debuginfo;
	typeof(debuginfod_find_executable) *find_executable;
	typeof(debuginfod_end) *end;
};

struct lb_debug_store {
	const char *const *paths;
	size_t path_count;
	struct lb_notes *notes;
	LB_VECTOR(struct known_file) files;
	struct debuginfod debuginfod;
	bool unreachable; /* asking again would only wait again */
};

struct search {
	struct lb_debug_query query;
	int fd; /* the best file so far */
	unsigned likeness;
	bool is_contested; /* another program's is as good */
	bool met_other_layout;
};

static int open_regular(const char *path)
{
	LB_AUTOCLOSE int path_fd = lb_open(path, O_PATH);

	return path_fd < 0 ? -1 : lb_reopen_regular(path_fd);
}

static struct lb_error *remember(struct lb_debug_store *store, const char *path)
{
	LB_AUTOCLOSE int fd = open_regular(path);
	LB_OWNED(lb_elf_file) file = lb_elf_file_open_optional(fd);
	struct known_file known = {0};

	if (file)
		lb_elf_build_id(file, known.build_id);
	if (!known.build_id[0] && !lb_starts_with(lb_base_name(path), "perf-"))
		return NULL;
	known.path = strdup(path);
	if (known.path && lb_vector_push(&store->files, known))
		return NULL;
	free(known.path);
	return lb_error_no_memory();
}

static struct lb_error *scan(struct lb_debug_store *store, const char *path)
{
	char *roots[] = {(char *)path, NULL};
	struct lb_error *error = NULL;
	size_t seen = 0;

	if (access(path, R_OK) < 0)
		return lb_error_os(errno, "cannot read debug files in %s", path);

	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	if (!walk)
		return lb_error_no_memory();
	for (FTSENT *entry; !error && (entry = fts_read(walk));) {
		if (++seen > LB_MAX_DEBUG_DIRECTORY_FILES) {
			lb_note(store->notes, "looked at only the first %d files in %s",
				LB_MAX_DEBUG_DIRECTORY_FILES, path);
			break;
		}
		/* There the name of a file gives its build id, so nothing need be read. */
		if (entry->fts_level == 1 && strcmp(entry->fts_name, ".build-id") == 0)
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			error = remember(store, entry->fts_path);
	}
	fts_close(walk);
	return error;
}

struct lb_error *lb_debug_store_new(const char *const *paths, size_t path_count,
				    struct lb_notes *notes, struct lb_debug_store **result)
{
	LB_OWNED(lb_debug_store) store = calloc(1, sizeof(*store));

	if (!store)
		return lb_error_no_memory();
	*store = (struct lb_debug_store){.paths = paths, .path_count = path_count, .notes = notes};
	for (size_t i = 0; i < path_count; i++)
		LB_TRY(scan(store, paths[i]));
	*result = LB_STEAL(store);
	return NULL;
}

void lb_debug_store_free(struct lb_debug_store *store)
{
	if (!store)
		return;
	lb_vector_for_each(known, &store->files)
		free(known->path);
	lb_vector_release(&store->files);
	if (store->debuginfod.client)
		store->debuginfod.end(store->debuginfod.client);
	free(store);
}

/* objcopy shrinks a debug file's segments, where eu-strip copies them as they were. */
static bool has_layout(const struct lb_elf_file *file)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return segment->p_filesz == segment->p_memsz;
	return false;
}

static bool answers(struct search *search, int fd)
{
	struct lb_debug_query query = search->query;
	LB_OWNED(lb_elf_file) file = lb_elf_file_open_optional(fd);
	char build_id[LB_ELF_BUILD_ID_SIZE];

	if (!file)
		return false;
	lb_elf_build_id(file, build_id);
	if (strcmp(build_id, query.build_id) != 0)
		return false;
	if (query.layout_hash && query.layout_hash != lb_elf_layout_hash(file)) {
		search->met_other_layout = true;
		return false;
	}
	if (query.need == LB_NEED_LAYOUT)
		return has_layout(file);
	if (query.need == LB_NEED_SYMBOLS)
		return lb_elf_section_of_type(file, SHT_SYMTAB);
	return lb_elf_find_section(file, ".debug_info") ||
	       lb_elf_find_section(file, ".zdebug_info") || lb_elf_find_section(file, ".debug_str");
}

/* 0 where it has no symbols. Stripping reorders them, so their order does not count. */
static uint64_t hash_functions(int fd)
{
	LB_OWNED(lb_elf_file) file = lb_elf_file_open_optional(fd);
	LB_CLEANUP(lb_symbol_table_release) struct lb_symbol_table table = {.names.unpacked = true};
	uint64_t sum = 0;

	if (file)
		lb_add_elf_symbols(&table, file, SHT_SYMTAB);
	lb_error_free(lb_symbol_table_finish(&table));
	lb_vector_for_each(symbol, &table.symbols) {
		const char *name = table.failed ? NULL : lb_symbol_table_name(&table, symbol);

		sum += name ? lb_hash_bytes(name, strlen(name)) * (2 * symbol->start + 1) : 0;
	}
	return sum;
}

static bool are_different_programs(int fd, int other_fd)
{
	uint64_t hash = hash_functions(fd), other = hash_functions(other_fd);

	return hash && other && hash != other;
}

/* Twice the number of final components that two paths share, but for a debug file's suffix. */
static unsigned likeness_of(const char *candidate, const char *binary)
{
	const char *a = candidate + strlen(candidate), *b = binary + strlen(binary);
	unsigned likeness = 0;

	if (lb_ends_with(candidate, ".debug") || lb_ends_with(candidate, ".dbg"))
		a = strrchr(candidate, '.');
	while (a > candidate && b > binary && *--a == *--b)
		likeness += 2 * (*a == '/' || (a == candidate && b > binary && b[-1] == '/'));
	return likeness;
}

static void consider(struct search *search, const char *path, unsigned likeness)
{
	LB_AUTOCLOSE int fd = open_regular(path);

	if (fd < 0 || !answers(search, fd))
		return;
	if (search->fd >= 0 && !are_different_programs(search->fd, fd)) {
		search->is_contested &= likeness <= search->likeness;
		search->likeness = LB_MAX(search->likeness, likeness);
	} else if (search->fd < 0 || likeness > search->likeness) {
		lb_close(&search->fd);
		search->fd = lb_steal_fd(&fd);
		search->likeness = likeness;
		search->is_contested = false;
	} else {
		search->is_contested |= likeness == search->likeness;
	}
}

static void search_paths(const struct lb_debug_store *store, struct search *search)
{
	/* gdb's two names, and those in perf's build-id cache. */
	static const char *const endings[] = {".debug", "", "/debug", "/elf"};
	const char *build_id = search->query.build_id, *binary = search->query.path;
	char path[PATH_MAX];

	lb_vector_for_each(known, &store->files)
		if (strcmp(known->build_id, build_id) == 0)
			consider(search, known->path, likeness_of(known->path, binary ?: ""));
	for (size_t i = 0; i < store->path_count; i++)
		for (size_t j = 0; j < LB_COUNT(endings); j++) {
			snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s%s", store->paths[i],
				 build_id, build_id + 2, endings[j]);
			consider(search, path, 0);
		}
	/* It may have been rebuilt since, so a namesake that the user gave goes before it. */
	if (binary)
		consider(search, binary, 1);
}

bool lb_debuginfod_is_configured(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

static void load_debuginfod(struct debuginfod *debuginfod, struct lb_notes *notes)
{
	typeof(debuginfod_begin) *begin;
	const struct lb_import imports[] = {
		{"debuginfod_begin", &begin},
		{"debuginfod_find_debuginfo", &debuginfod->find_debuginfo},
		{"debuginfod_find_executable", &debuginfod->find_executable},
		{"debuginfod_end", &debuginfod->end},
		{0},
	};
	LB_OWNED(lb_error) error = lb_shared_object_load(DEBUGINFOD_SONAME, imports);

	debuginfod->tried = true;
	if (error)
		lb_note(notes, "DEBUGINFOD_URLS is ignored: %s", error->message);
	else
		debuginfod->client = begin();
}

static int fetch(struct lb_debug_store *store, struct search *search)
{
	struct lb_debug_query query = search->query;
	struct debuginfod *debuginfod = &store->debuginfod;

	if (!debuginfod->tried && lb_debuginfod_is_configured())
		load_debuginfod(debuginfod, store->notes);
	if (!debuginfod->client || store->unreachable || query.need == LB_NEED_SYMBOLS)
		return -1;

	LB_AUTOCLOSE int fd = (query.need == LB_NEED_LAYOUT ? debuginfod->find_executable
							    : debuginfod->find_debuginfo)(
		debuginfod->client, (const unsigned char *)query.build_id, 0, NULL);

	if (fd < 0 && fd != -ENOENT) {
		store->unreachable = fd == -ETIME || fd == -EHOSTUNREACH;
		lb_note(store->notes, "cannot fetch debug files from DEBUGINFOD_URLS: %s",
			strerror(-fd));
	}
	return fd >= 0 && answers(search, fd) ? lb_steal_fd(&fd) : -1;
}

int lb_debug_store_find(struct lb_debug_store *store, struct lb_debug_query query)
{
	struct search search = {query, -1};
	size_t length = strlen(query.build_id);

	/* It comes from a recording, and goes into paths and URLs. */
	if (length < 4 || length >= LB_ELF_BUILD_ID_SIZE ||
	    strspn(query.build_id, "0123456789abcdef") != length)
		return -1;
	search_paths(store, &search);
	if (search.is_contested) {
		lb_note(store->notes,
			"no debug file is used for %s: different programs have its build id; "
			"give only the right one, or name it as the binary",
			query.path ?: query.build_id);
		lb_close(&search.fd);
		return -1;
	}
	if (search.fd < 0)
		search.fd = fetch(store, &search);
	if (search.fd < 0 && search.met_other_layout)
		lb_note(store->notes,
			"a file with the build id of %s is not used: it is another program's",
			query.path);
	return search.fd;
}

int lb_debug_store_find_perf_map(const struct lb_debug_store *store, int32_t pid)
{
	char name[32];

	snprintf(name, sizeof(name), "perf-%d.map", pid);
	lb_vector_for_each(known, &store->files)
		if (!known->build_id[0] && strcmp(lb_base_name(known->path), name) == 0)
			return open_regular(known->path);
	return -1;
}
