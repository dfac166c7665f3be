#include "import/perf_data/files.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "elf/debug/debug_file.h"
#include "elf/elf_file.h"
#include "elf/open.h"
#include "host/mapped_file.h"

#define MAX_COMPLAINTS 5

enum complaint {
	MISSING,
	WRONG,
};

/* What an MMAP record said of a file. */
struct mention {
	struct lb_file *file;
	uint64_t inode; /* 0 where it was not recorded */
	uint32_t generation;
	uint32_t major, minor;
	bool own_build_id; /* from the record, not from the table */
	bool is_32_bit;
};

struct search {
	struct lb_perf_files *files;
	const struct mention *mention;
	bool is_at_its_path; /* by its inode, or its build id and its age */
	const char *doubt;   /* why a file that was there was refused */
};

static uint64_t hash_path(const struct lb_file *file)
{
	return lb_hash_bytes(file->path, strlen(file->path));
}

static bool watch_for_sharing(struct lb_perf_files *files, const struct mention *mention)
{
	uint64_t path = hash_path(mention->file), inode = (mention->inode & UINT32_MAX) + 1;
	uint64_t first = lb_map_get(&files->first_inode, path);

	if (!mention->inode || first == inode)
		return true;
	if (!first)
		return lb_map_put(&files->first_inode, path, inode);
	files->misled |= lb_map_get(&files->believed, path) != 0;
	return lb_map_put(files->shared_paths, path, 1);
}

struct lb_file *lb_perf_files_add(struct lb_perf_files *files, const struct lb_mmap_record *map)
{
	bool is_32_bit = strcmp(map->path, "[vdso]") == 0 && map->start <= UINT32_MAX;
	uint64_t identity[] = {map->major, map->minor, map->inode, is_32_bit};
	char build_id[LB_BUILD_ID_HEX_SIZE];

	if (!map->executable)
		return lb_file_named(files->files, map->path, "");
	lb_build_id_to_hex(map->build_id, map->build_id_size, build_id);

	/* The mappings that perf reads from /proc have no generation, so that is no part of it. */
	struct lb_file *file = lb_file_recorded(files->files, map->path, build_id,
						lb_hash_bytes(identity, sizeof(identity)));

	if (!file || lb_map_get(&files->mentions, file->key))
		return file;

	struct mention *mention = lb_watched(malloc(sizeof(*mention)));

	if (mention)
		*mention = (struct mention){file,	map->inode,	map->generation, map->major,
					    map->minor, *build_id != 0, is_32_bit};
	if (mention && watch_for_sharing(files, mention) &&
	    lb_map_put_pointer(&files->mentions, file->key, mention))
		return lb_file_hold(file);
	free(mention);
	lb_file_drop(file);
	return NULL;
}

static bool has_build_id(int fd, const struct lb_file *file, struct lb_notes *notes)
{
	LB_OWNED(lb_elf_file) elf = NULL;
	LB_OWNED(lb_error) error = lb_elf_file_open(fd, &elf);
	char actual[LB_ELF_BUILD_ID_SIZE] = "";

	if (!error)
		lb_elf_build_id(elf, actual);
	error = error ?: lb_elf_file_check(elf);
	if (error && error->os_error)
		lb_note(notes, "%s: %s", file->path, error->message);
	return lb_perf_same_build_id(file->build_id, actual);
}

/* Takes over `fd`, and gives it back if it will do. */
static int check_build_id(struct search *search, int fd)
{
	if (fd < 0 || has_build_id(fd, search->mention->file, search->files->origin->notes))
		return fd;
	search->doubt = "the file there does not match the recorded build id";
	close(fd);
	return -1;
}

/* The last resort: the cache's entry for the build id alone, which may be another program's. */
static int find_in_cache_by_link(struct search *search, const char *name)
{
	const struct lb_perf_origin *origin = search->files->origin;
	const struct lb_file *file = search->mention->file;
	LB_AUTOCLOSE int any = lb_perf_cache_open(origin, file->build_id, name);

	if (any < 0 || file->kind == LB_MODULE_VDSO)
		return check_build_id(search, lb_steal_fd(&any));
	search->doubt = "perf's cache has its build id only for a file of another name; "
			"--debug-dir ~/.debug uses that anyway";
	return check_build_id(
		search, lb_perf_cache_open_namesake(origin, file->path, file->build_id, name));
}

static int find_by_build_id(struct search *search)
{
	const struct lb_perf_origin *origin = search->files->origin;
	const struct lb_file *file = search->mention->file;
	const char *cached_name = file->kind == LB_MODULE_VDSO ? "vdso" : "elf";
	int fd = -1;

	if (origin->symfs_fd >= 0)
		fd = check_build_id(search, lb_open_untrusted(origin->symfs_fd, file->path));
	if (fd < 0 && origin->symfs_fd >= 0)
		fd = check_build_id(search,
				    lb_open_untrusted(origin->symfs_fd, lb_base_name(file->path)));
	/* A rebuild that only renames static functions keeps the id, so the copy is surer. */
	if (fd < 0 && search->is_at_its_path)
		fd = check_build_id(search, lb_open_untrusted(origin->root_fd, file->path));
	if (fd < 0)
		fd = check_build_id(search, lb_perf_cache_open_copy(origin, file->path,
								    file->build_id, cached_name));
	if (fd < 0 && !search->is_at_its_path)
		fd = check_build_id(search, lb_open_untrusted(origin->root_fd, file->path));
	return fd < 0 ? find_in_cache_by_link(search, cached_name) : fd;
}

/* How the file that is at the path now compares with the one that was mapped. */
enum match {
	MATCH_UNKNOWN,
	MATCH_SAME,
	MATCH_OTHER, /* it was there at the time, and is another: the process had its own root */
};

static enum match match_of(const struct search *search, int fd)
{
	const struct lb_perf_origin *origin = search->files->origin;
	const struct mention *mention = search->mention;
	enum lb_evidence host = lb_perf_origin_host(origin);
	struct statx status;
	long generation = 0;

	/* A record has a build id instead of an inode, never both. */
	if (fd < 0 || (!mention->inode && !mention->own_build_id) || host == LB_DIFFERS ||
	    !lb_file_status(fd, &status))
		return MATCH_UNKNOWN;

	uint64_t then = lb_perf_origin_latest_wall(origin, origin->time);
	bool written_since = status.stx_mtime.tv_sec * LB_SECOND + status.stx_mtime.tv_nsec > then;
	bool changed_since = status.stx_ctime.tv_sec * LB_SECOND + status.stx_ctime.tv_nsec > then;

	/* Overlayfs may put a layer's number in the high bits. */
	if (mention->inode && (uint32_t)status.stx_ino != (uint32_t)mention->inode)
		return host == LB_AGREES && !changed_since ? MATCH_OTHER : MATCH_UNKNOWN;
	/* cp -p restores a file's time. But perf's cache changes it too, by linking to it. */
	if (written_since || (changed_since && status.stx_nlink < 2))
		return MATCH_UNKNOWN;
	if (mention->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != mention->generation)
		return MATCH_UNKNOWN;
	return host == LB_AGREES || (status.stx_dev_major == mention->major &&
				     status.stx_dev_minor == mention->minor)
		       ? MATCH_SAME
		       : MATCH_UNKNOWN;
}

static bool is_shared(const struct lb_perf_files *files, const struct lb_file *file)
{
	const struct lb_perf_header *header = files->origin->header;

	return lb_map_get(files->shared_paths, hash_path(file)) ||
	       lb_map_get(&header->contested, lb_strings_find(&header->strings, file->path));
}

static int find_file(struct search *search)
{
	struct lb_perf_files *files = search->files;
	const struct lb_perf_origin *origin = files->origin;
	struct lb_file *file = search->mention->file;
	LB_AUTOCLOSE int here = lb_open_untrusted(origin->root_fd, file->path);
	const char *listed = lb_perf_build_id(origin->header, file->path);
	enum match match = match_of(search, here);
	bool vouched = origin->symfs_fd >= 0;

	search->is_at_its_path = match == MATCH_SAME;
	if (search->mention->own_build_id)
		return find_by_build_id(search);
	if (is_shared(files, file) || (match == MATCH_OTHER && !vouched)) {
		search->doubt = "another file has that path, as in a container; record with "
				"--buildid-mmap";
		return match == MATCH_SAME ? lb_steal_fd(&here) : -1;
	}
	if (match != MATCH_SAME && !lb_map_put(&files->believed, hash_path(file), 1))
		return -1;
	if (*listed) {
		lb_copy_text(file->build_id, sizeof(file->build_id), listed);
		return find_by_build_id(search);
	}

	int fd = vouched ? lb_open_untrusted(origin->symfs_fd, file->path) : -1;

	if (fd < 0 && match == MATCH_SAME)
		return lb_steal_fd(&here);
	if (here >= 0)
		search->doubt =
			"no build id was recorded, and nothing shows that the file there is "
			"the same; --symfs / uses it anyway";
	return fd;
}

static int find_cached_debug_file(const struct lb_perf_origin *origin, const struct lb_file *file,
				  int fd)
{
	LB_AUTOCLOSE int debug_fd =
		lb_perf_cache_open_copy(origin, file->path, file->build_id, "debug");

	if (debug_fd < 0)
		debug_fd = lb_perf_cache_open_namesake(origin, file->path, file->build_id, "debug");
	return debug_fd >= 0 && lb_is_debug_file_of(fd, debug_fd) ? lb_steal_fd(&debug_fd) : -1;
}

static struct lb_error *open_file(const struct lb_perf_origin *origin, const struct lb_file *file,
				  int fd, struct lb_binary **binary)
{
	int roots[] = {origin->symfs_fd, origin->root_fd};
	bool has_symfs = origin->symfs_fd >= 0;
	LB_AUTOCLOSE int debug_fd = lb_binary_find_debug_file(
		fd, &(struct lb_debug_search){file->path, roots + !has_symfs, 1 + has_symfs});

	if (debug_fd < 0)
		debug_fd = find_cached_debug_file(origin, file, fd);
	return lb_binary_open_unpacked(fd, debug_fd, binary);
}

static struct lb_binary *open_running_vdso(const struct search *search)
{
	const char *recorded = search->mention->file->build_id;
	LB_OWNED(lb_binary) binary = NULL;

	lb_error_free(lb_binary_open_vdso(&binary));
	if (binary && (*recorded ? lb_perf_same_build_id(recorded, lb_binary_build_id(binary))
				 : lb_perf_origin_host(search->files->origin) == LB_AGREES))
		return LB_STEAL(binary);
	return NULL;
}

static int find_vdso(struct search *search, struct lb_binary **binary)
{
	const struct mention *mention = search->mention;
	struct lb_file *file = mention->file;
	const char *name = mention->is_32_bit ? "[vdso32]" : "[vdso]";

	if (!mention->own_build_id)
		lb_copy_text(file->build_id, sizeof(file->build_id),
			     lb_perf_build_id(search->files->origin->header, name));
	if (!mention->is_32_bit && (*binary = open_running_vdso(search)))
		return -1;

	int fd = *file->build_id ? find_by_build_id(search) : -1;

	search->doubt = "nothing shows that it is this kernel's";
	return fd;
}

static void complain(struct lb_perf_files *files, const struct lb_file *file, const char *doubt)
{
	if (++files->complaints[doubt ? WRONG : MISSING] <= MAX_COMPLAINTS)
		lb_note(files->origin->notes, "no names for %s: %s", file->path,
			doubt ?: "it is not on this machine; --symfs DIR says where to look");
}

struct lb_binary *lb_perf_files_open(struct lb_perf_files *files, struct lb_file *file)
{
	struct search search = {files, lb_map_get_pointer(&files->mentions, file->key)};
	struct lb_binary *binary = NULL;

	if (!search.mention || file->kind == LB_MODULE_ANONYMOUS)
		return NULL;

	LB_AUTOCLOSE int fd =
		file->kind == LB_MODULE_VDSO ? find_vdso(&search, &binary) : find_file(&search);
	LB_OWNED(lb_error) error = fd < 0 ? NULL : open_file(files->origin, file, fd, &binary);

	if (!binary)
		complain(files, file, error ? error->message : search.doubt);
	return binary;
}

void lb_perf_files_finish(struct lb_perf_files *files)
{
	uint64_t more = lb_sub_or_zero(files->complaints[MISSING], MAX_COMPLAINTS) +
			lb_sub_or_zero(files->complaints[WRONG], MAX_COMPLAINTS);

	if (more)
		lb_note(files->origin->notes, "%u more %s no names", (unsigned)more,
			more == 1 ? "binary has" : "binaries have");
}

void lb_perf_files_release(struct lb_perf_files *files)
{
	lb_map_for_each(entry, &files->mentions) {
		struct mention *mention = entry->pointer;

		lb_file_drop(mention->file);
		free(mention);
	}
	lb_map_release(&files->mentions);
	lb_map_release(&files->first_inode);
	lb_map_release(&files->believed);
}
