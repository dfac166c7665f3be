#include "resolve/binary_cache.h"

#include "base/clock.h"
#include "base/file.h"
#include "host/mapped_file.h"

#define MEMORY_BUDGET (16 * LB_MIB)
/* A binary in use stays even over the budget: reading it again and again would cost more. */
#define IN_USE (10 * LB_SECOND)
#define IDLE_LIMIT (10 * LB_MINUTE)
#define MAX_FINGERPRINTS 4096
#define VDSO_KEY 1

struct lb_cached_binary {
	struct lb_binary *binary; /* NULL after eviction */
	size_t files;
	uint32_t serial;
	uint64_t last_used;
};

static bool unchanged(const struct lb_file *file)
{
	struct statx status;

	return lb_file_status(file->fd, &status) && status.stx_size == file->size &&
	       status.stx_mtime.tv_sec == file->modified.tv_sec &&
	       status.stx_mtime.tv_nsec == file->modified.tv_nsec;
}

static struct lb_cached_binary *find(struct lb_files *files, uint64_t key)
{
	struct lb_cached_binary *cached = lb_map_get_pointer(&files->binaries, key);

	return cached && cached->binary ? cached : NULL;
}

static struct lb_cached_binary *keep(struct lb_files *files, uint64_t key, struct lb_binary *binary)
{
	struct lb_cached_binary *cached = lb_map_get_pointer(&files->binaries, key);

	if (!cached) {
		cached = calloc(1, sizeof(*cached));
		if (!cached || !lb_map_put_pointer(&files->binaries, key, cached)) {
			free(cached);
			lb_binary_free(binary);
			return NULL;
		}
		cached->serial = ++files->binaries_seen;
	}
	cached->binary = binary;
	return cached;
}

/* Combines a key with one state of one inode. `fd` may be -1. */
static uint64_t key_with_inode(uint64_t key, int fd)
{
	struct statx status = {0};

	if (fd >= 0)
		lb_file_status(fd, &status);

	uint64_t words[] = {key,
			    status.stx_dev_major,
			    status.stx_dev_minor,
			    status.stx_ino,
			    status.stx_ctime.tv_sec,
			    status.stx_ctime.tv_nsec};

	return lb_hash_bytes(words, sizeof(words)) | 2;
}

static void remember(struct lb_files *files, uint64_t key, uint64_t value)
{
	if (files->fingerprints.count >= MAX_FINGERPRINTS)
		lb_map_clear(&files->fingerprints);
	lb_map_put(&files->fingerprints, key, value);
}

static struct lb_error *identify(const struct lb_file *file, int fd, uint64_t *contents)
{
	struct lb_fingerprint fingerprint;

	*contents = lb_map_get(&file->owner->fingerprints, file->inode_key);
	if (*contents)
		return NULL;
	LB_TRY(lb_binary_fingerprint(fd, &fingerprint));
	if (!unchanged(file))
		return lb_error_new("it was overwritten while in use");
	*contents = lb_hash_bytes(&fingerprint, sizeof(fingerprint)) | 2;
	remember(file->owner, file->inode_key, *contents);
	return NULL;
}

static int find_debug_file(const struct lb_file *file, int fd)
{
	int roots[] = {file->root_fd, file->owner->host_root_fd};
	bool has_root = file->root_fd >= 0;

	return lb_binary_find_debug_file(
		fd, &(struct lb_debug_search){file->path, roots + !has_root, 1 + has_root});
}

/* A binary's contents do not vouch for a debug file, so only users of the same one share names. */
static struct lb_error *read_binary(const struct lb_file *file, struct lb_cached_binary **cached)
{
	struct lb_files *files = file->owner;
	uint64_t place = key_with_inode(file->key, file->root_fd);
	uint64_t key = lb_map_get(&files->fingerprints, place);

	if (key && (*cached = find(files, key)))
		return NULL;

	LB_AUTOCLOSE int fd = lb_reopen_regular(file->fd);

	if (fd < 0)
		return lb_error_os(errno, "cannot open it");
	LB_TRY(identify(file, fd, &key));

	LB_AUTOCLOSE int debug_fd = find_debug_file(file, fd);
	LB_OWNED(lb_binary) binary = NULL;

	key = key_with_inode(key, debug_fd);
	remember(files, place, key);
	if ((*cached = find(files, key)))
		return NULL;
	LB_TRY(lb_binary_open_with_debug_file(fd, debug_fd, &binary));
	if (!unchanged(file))
		return lb_error_new("it was overwritten while in use");
	*cached = keep(files, key, LB_STEAL(binary));
	return NULL;
}

static struct lb_error *read_vdso(struct lb_files *files, struct lb_cached_binary **cached)
{
	struct lb_binary *binary;

	if ((*cached = find(files, VDSO_KEY)))
		return NULL;
	LB_TRY(lb_binary_open_vdso(&binary));
	*cached = keep(files, VDSO_KEY, binary);
	return NULL;
}

static struct lb_cached_binary *read_archived(struct lb_file *file)
{
	struct lb_archive *archive = file->owner->archive;
	struct lb_binary *binary = archive->open_binary(archive, file);

	return binary ? keep(file->owner, file->key | 2, binary) : NULL;
}

static void load(struct lb_file *file)
{
	struct lb_cached_binary *cached = NULL;
	struct lb_error *error = NULL;

	if (file->fd >= 0)
		error = read_binary(file, &cached);
	else if (file->owner->archive)
		cached = read_archived(file);
	else if (file->kind == LB_MODULE_VDSO && file->owner->vdso_is_ours)
		error = read_vdso(file->owner, &cached);
	/* A JIT may keep its code in a memfd, which is no ELF file and no surprise. */
	if (file->kind == LB_MODULE_ANONYMOUS)
		lb_error_free(error);
	else
		lb_note_error(file->owner->notes,
			      lb_error_prefix(error, "no names for %s", file->path));
	lb_binary_cache_leave(file);
	file->cached = cached;
	file->unreadable = !cached;
	file->generation = 0;
	if (cached)
		cached->files++;
}

struct lb_binary *lb_file_binary(struct lb_file *file)
{
	if (!file->unreadable && !(file->cached && file->cached->binary))
		load(file);
	if (!file->cached)
		return NULL;
	file->cached->last_used = file->owner->now;
	return file->cached->binary;
}

uint32_t lb_file_binary_serial(struct lb_file *file)
{
	return lb_file_binary(file) ? file->cached->serial : 0;
}

void lb_binary_cache_leave(struct lb_file *file)
{
	if (file->cached)
		file->cached->files--;
	file->cached = NULL;
}

static int by_recent_use(const void *left, const void *right)
{
	const struct lb_cached_binary *const *a = left, *const *b = right;

	return LB_COMPARE((*b)->last_used, (*a)->last_used);
}

static bool free_if_empty(struct lb_map_entry *entry, void *context)
{
	struct lb_cached_binary *cached = entry->pointer;

	if (cached->binary || cached->files)
		return false;
	free(cached);
	return true;
}

void lb_files_trim(struct lb_files *files, uint64_t now)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_cached_binary *) loaded = {0};
	size_t memory = 0;

	files->now = now;
	lb_map_for_each(entry, &files->binaries) {
		struct lb_cached_binary *cached = entry->pointer;

		if (cached->binary && !lb_vector_push(&loaded, cached))
			return;
	}
	lb_vector_sort(&loaded, by_recent_use);
	lb_vector_for_each(each, &loaded) {
		struct lb_cached_binary *cached = *each;
		uint64_t idle = lb_sub_or_zero(now, cached->last_used);

		memory += lb_binary_memory(cached->binary);
		if (memory > MEMORY_BUDGET ? idle > IN_USE : idle > IDLE_LIMIT && !cached->files)
			lb_binary_free(LB_STEAL(cached->binary));
	}
	lb_map_remove_if(&files->binaries, free_if_empty, NULL);
}

void lb_binary_cache_release(struct lb_files *files)
{
	lb_map_for_each(entry, &files->binaries) {
		struct lb_cached_binary *cached = entry->pointer;

		lb_binary_free(cached->binary);
		free(cached);
	}
	lb_map_release(&files->binaries);
	lb_map_release(&files->fingerprints);
}
