#include "resolve/files/files.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define MAX_OPEN_FILES 65536
/* Each takes two descriptors. Half of the spare ones are left for rings, clients and snapshots. */
#define DESCRIPTORS_PER_FILE 4
/* About what a recorder holds for itself, mostly for BPF. */
#define OWN_DESCRIPTORS 256
/* So that the search for what to close is seldom made. */
#define PART_TAKEN_BACK 8

void lb_files_init(struct lb_files *files, struct lb_notes *notes)
{
	struct rlimit limit = {RLIM_INFINITY};

	getrlimit(RLIMIT_NOFILE, &limit);

	uint64_t spare =
		LB_MAX(lb_sub_or_zero(limit.rlim_cur, OWN_DESCRIPTORS), limit.rlim_cur / 2);

	files->open.bound = LB_MIN(spare / DESCRIPTORS_PER_FILE, MAX_OPEN_FILES);
	files->notes = notes;
	files->parsers.deadline = &files->deadline;
	files->host_root_fd = lb_open("/", O_PATH);
}

void lb_files_release(struct lb_files *files)
{
	lb_map_for_each(entry, &files->binaries) {
		struct lb_cached_binary *cached = entry->pointer;

		lb_binary_free(cached->binary);
		free(cached);
	}
	lb_readers_release(&files->readers);
	lb_parsers_release(&files->parsers);
	lb_map_release(&files->binaries);
	lb_map_release(&files->fingerprints);
	lb_map_release(&files->files);
	lb_shares_release(&files->open);
	lb_close(&files->host_root_fd);
}

enum lb_module_kind lb_module_kind_of(const char *path)
{
	static const char *const anonymous[] = {"//anon", "/memfd:", "/dev/zero", "/anon_hugepage",
						"/SYSV"};

	if (strcmp(path, "[vdso]") == 0)
		return LB_MODULE_VDSO;
	for (size_t i = 0; i < LB_COUNT(anonymous); i++)
		if (lb_starts_with(path, anonymous[i]))
			return LB_MODULE_ANONYMOUS;
	return path[0] == '/' ? LB_MODULE_FILE : LB_MODULE_ANONYMOUS;
}

static size_t path_length(const char *path)
{
	return strlen(path) - (lb_ends_with(path, DELETED) ? strlen(DELETED) : 0);
}

static uint64_t key_of(const char *path, uint64_t identity, uint64_t mount)
{
	uint64_t words[] = {lb_hash_bytes(path, path_length(path)), identity, mount};

	return lb_hash_bytes(words, sizeof(words));
}

static struct lb_file *find(struct lb_files *files, uint64_t key)
{
	struct lb_file *file = lb_map_get_pointer(&files->files, key);

	return file ? lb_file_hold(file) : NULL;
}

static struct lb_file *create(struct lb_files *files, uint64_t key, const char *path)
{
	size_t length = path_length(path);
	struct lb_file *file = lb_watched(calloc(1, sizeof(*file) + length + 1));

	if (!file || !lb_map_put_pointer(&files->files, key, file)) {
		free(file);
		return NULL;
	}
	file->owner = files;
	file->key = key;
	file->references = 1;
	file->kind = lb_module_kind_of(path);
	file->fd = file->root_fd = -1;
	memcpy(file->path, path, length);
	return file;
}

struct lb_file *lb_file_named(struct lb_files *files, const char *path, const char *build_id)
{
	return lb_file_recorded(files, path, build_id, 0);
}

struct lb_file *lb_file_recorded(struct lb_files *files, const char *path, const char *build_id,
				 uint64_t identity)
{
	uint64_t key = key_of(path, lb_hash_bytes(build_id, strlen(build_id)), identity);
	struct lb_file *file = find(files, key);

	if (!file && (file = create(files, key, path)))
		lb_copy_text(file->build_id, sizeof(file->build_id), build_id);
	return file;
}

/* With both mounts, so that one container's use of a file never keeps another's mount busy. */
static uint64_t open_key_of(const char *path, const struct lb_mapped_file *found,
			    uint64_t root_mount)
{
	uint64_t words[] = {lb_inode_key(&found->status), root_mount,
			    lb_hash_bytes(&found->unconfirmed, sizeof(found->unconfirmed))};

	return key_of(path, lb_hash_bytes(words, sizeof(words)), found->status.stx_mnt_id);
}

struct lb_file *lb_file_if_open(struct lb_files *files, const char *path,
				const struct lb_mapped_file *found)
{
	struct lb_file *file = lb_map_get_pointer(
		&files->files, open_key_of(path, found, found->status.stx_mnt_id));

	return file && !file->is_taken_back ? lb_file_hold(file) : NULL;
}

/* A reading can hang in the file's own file system, or in its root, looking for a debug file. */
static uint64_t reader_group_of(const struct statx *file, const struct statx *root)
{
	uint64_t words[] = {file->stx_dev_major, file->stx_dev_minor, root->stx_dev_major,
			    root->stx_dev_minor, root->stx_ino};

	return lb_hash_bytes(words, sizeof(words));
}

static void close_descriptors(struct lb_file *file)
{
	if (file->fd >= 0)
		lb_shares_give_back(&file->owner->open, file->holder, 1);
	lb_close(&file->fd);
	lb_close(&file->root_fd);
}

/* One that many have mapped may be a neighbour's too. One that has been read keeps its names. */
static int by_need(const void *left, const void *right)
{
	const struct lb_file *const *a = left, *const *b = right;

	return LB_COMPARE((*a)->references, (*b)->references)
		       ?: LB_COMPARE(!(*a)->cached, !(*b)->cached);
}

static void take_back_descriptors(struct lb_files *files, lb_tenant_id loser)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_file *) held = {0};

	lb_map_for_each(entry, &files->files) {
		struct lb_file *file = entry->pointer;

		if (file->fd >= 0 && file->holder == loser)
			(void)lb_vector_push(&held, file);
	}
	lb_vector_sort(&held, by_need);
	for (size_t i = 0; i * PART_TAKEN_BACK < held.count; i++) {
		close_descriptors(held.items[i]);
		held.items[i]->is_taken_back = true;
	}
}

static void keep_descriptors(struct lb_file *file, int fd, int root_fd, lb_tenant_id holder)
{
	struct lb_files *files = file->owner;

	if (!lb_shares_fit(&files->open, 1))
		take_back_descriptors(files, lb_shares_loser(&files->open, holder, 1));
	if (file->is_taken_back && file->unreadable) {
		file->unreadable = false;
		lb_error_free(LB_STEAL(file->fault));
	}
	file->is_taken_back = false;
	file->holder = holder;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd >= 0 && !lb_shares_take(&files->open, holder, 1)) {
		lb_close(&file->fd);
		errno = ENOMEM;
	}
	if (file->fd < 0 && !file->cached)
		lb_file_settle(file, NULL, lb_error_os(errno, "cannot keep it open"));
	if (file->fd >= 0 && root_fd >= 0)
		file->root_fd = lb_watched_fd(fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
}

struct lb_file *lb_file_opened(struct lb_files *files, const char *path,
			       const struct lb_mapped_file *found, int root_fd)
{
	const struct statx *status = &found->status;
	struct statx root = {0};
	bool has_root = root_fd >= 0 && lb_file_status(root_fd, &root);
	uint64_t key = open_key_of(path, found, root.stx_mnt_id);
	struct lb_file *file = find(files, key);

	if (file ? !file->is_taken_back : !(file = create(files, key, path)))
		return file;
	keep_descriptors(file, found->path_fd, has_root ? root_fd : -1,
			 files->tenants->find(files->tenants, found->witness, found->witness));
	file->mount = status->stx_mnt_id;
	file->root_mount = root.stx_mnt_id;
	file->reader_group = reader_group_of(status, &root);
	file->inode_key = lb_inode_key(status);
	file->size = status->stx_size;
	file->modified = status->stx_mtime;
	file->unconfirmed = found->unconfirmed;
	files->unknown_files_seen += !lb_map_get(&files->fingerprints, file->inode_key);
	return file;
}

void lb_file_settle(struct lb_file *file, struct lb_cached_binary *cached, struct lb_error *error)
{
	/* A JIT may keep its code in a memfd, which is no ELF file and no surprise. */
	if (file->kind == LB_MODULE_ANONYMOUS)
		lb_error_free(LB_STEAL(error));
	lb_error_free(file->fault);
	file->fault = lb_error_prefix(error, "no names for %s", file->path);
	if (!error && cached && cached->binary && lb_binary_left_out(cached->binary))
		file->fault = lb_error_new("names or callers in %s may be missing: %s", file->path,
					   lb_binary_left_out(cached->binary));
	file->cached = cached;
	file->unreadable = !cached;
	file->generation = file->wanted_since = 0;
	if (cached)
		cached->files++;
}

struct lb_file *lb_file_closed(const struct lb_file *file)
{
	struct lb_file *closed = lb_file_recorded(file->owner, file->path, "", file->key);

	if (closed && file->cached && !closed->cached)
		lb_file_settle(closed, file->cached, NULL);
	return closed;
}

bool lb_file_is_untouched(const struct lb_file *file)
{
	struct statx status;

	return file->fd >= 0 && lb_file_status(file->fd, &status) &&
	       lb_inode_key(&status) == file->inode_key;
}

void lb_file_drop(struct lb_file *file)
{
	if (!file || --file->references)
		return;

	struct lb_reader *reader = lb_readers_find(&file->owner->readers, file);

	if (reader)
		reader->file = NULL;
	if (file->cached)
		file->cached->files--;
	lb_map_remove(&file->owner->files, file->key);
	lb_error_free(file->fault);
	close_descriptors(file);
	free(file);
}
