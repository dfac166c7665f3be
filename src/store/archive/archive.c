#include "store/archive/archive.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"
#include "store/thinning/thin.h"

#define USUAL_SIZE LB_GIB
/* The usual size is at most one such part of the file system. */
#define FILE_SYSTEM_PARTS 20
/* Whatever filled the disk may take all that is freed, and must not get the whole archive. */
#define TRIES_ON_A_FULL_DISK 3

static struct lb_error *open_directory(const struct lb_archive *archive, int *fd)
{
	if (mkdir(archive->path, 0700) == 0)
		lb_sync_name(archive->path);
	else if (errno != EEXIST)
		return lb_error_os(errno, "cannot make %s", archive->path);
	*fd = lb_open(archive->path, O_RDONLY | O_DIRECTORY);
	return *fd < 0 ? lb_error_os(errno, "cannot use %s", archive->path) : NULL;
}

static struct lb_retention retention_of(const struct lb_archive *archive)
{
	struct lb_retention retention = archive->retention;

	retention.size = archive->limit;
	return retention;
}

static uint64_t usual_size(int directory_fd)
{
	struct statvfs system;

	if (fstatvfs(directory_fd, &system) < 0 || !system.f_blocks)
		return USUAL_SIZE;
	return LB_MIN(USUAL_SIZE, (uint64_t)system.f_blocks * system.f_frsize / FILE_SYSTEM_PARTS);
}

static struct lb_error *list(struct lb_archive *archive, int directory_fd)
{
	archive->files.count = archive->replaced.count = 0;
	LB_TRY(lb_error_prefix(lb_archive_list_all(directory_fd, &archive->files), "%s",
			       archive->path));
	lb_vector_for_each(file, &archive->files) {
		file->failures = lb_map_get(&archive->failures, file->first);
		archive->newest = LB_MAX(archive->newest, file->last);
		if (file->is_replaced && !lb_vector_push(&archive->replaced, *file))
			return lb_error_no_memory();
	}
	lb_vector_remove_if(file, &archive->files, file->is_replaced);
	archive->limit = archive->retention.size ?: usual_size(directory_fd);

	struct lb_retention retention = retention_of(archive);

	archive->reach = lb_retention_reach(&retention, &archive->files);
	return NULL;
}

static struct lb_error *open_and_list(struct lb_archive *archive, int *directory_fd)
{
	LB_TRY(open_directory(archive, directory_fd));
	return list(archive, *directory_fd);
}

struct lb_error *lb_archive_refresh(struct lb_archive *archive)
{
	LB_AUTOCLOSE int directory_fd = -1;

	LB_TRY(open_and_list(archive, &directory_fd));
	lb_remove_staged_files(archive->path);
	return NULL;
}

static struct lb_error *remove_file(struct lb_archive *archive, int directory_fd,
				    const struct lb_archive_file *file)
{
	struct lb_archive_name name = lb_archive_name(file);

	if (unlinkat(directory_fd, name.text, 0) < 0 && errno != ENOENT)
		return lb_error_os(errno, "cannot remove %s/%s", archive->path, name.text);
	return NULL;
}

/* The replaced go first, or they would count again once what replaced them had gone. */
static struct lb_error *remove_files(struct lb_archive *archive, int directory_fd,
				     size_t oldest_count)
{
	lb_vector_for_each(file, &archive->replaced)
		LB_TRY(remove_file(archive, directory_fd, file));
	for (size_t i = 0; i < oldest_count; i++) {
		LB_TRY(remove_file(archive, directory_fd, &archive->files.items[i]));
		lb_map_remove(&archive->failures, archive->files.items[i].first);
	}
	return list(archive, directory_fd);
}

static uint64_t size_of(const lb_archive_files *files)
{
	uint64_t size = 0;

	lb_vector_for_each(file, files)
		size += file->size;
	return size;
}

static bool is_disk_full(const struct lb_error *error)
{
	return error && (error->os_error == ENOSPC || error->os_error == EDQUOT);
}

static struct lb_error *free_space(struct lb_archive *archive, int directory_fd, uint64_t wanted)
{
	uint64_t freed = size_of(&archive->replaced);
	size_t count = 0;

	while (count < archive->files.count && freed < wanted)
		freed += archive->files.items[count++].size;
	if (count)
		lb_note(&archive->notes,
			"the disk is full, so the archive gave up its oldest time");
	LB_TRY(remove_files(archive, directory_fd, count));
	/* Some file systems hand out freed blocks only once their journal has the removal. */
	fsync(directory_fd);
	return NULL;
}

/* A step of the clock leaves a file with two ranges, and its name must cover both. */
static struct lb_range wall_range_of(const struct lb_meta *meta)
{
	struct lb_range wall = LB_NO_TIME;
	uint64_t time = meta->covered.since;

	for (size_t i = 0; i <= meta->clock.count; i++) {
		bool is_last = i == meta->clock.count;
		uint64_t until = is_last ? meta->covered.until : meta->clock.items[i].time - 1;
		struct lb_range part = {0};

		if (!is_last && (until < time || until >= meta->covered.until))
			continue;
		lb_meta_wall_time(meta, time, &part.since);
		lb_meta_wall_time(meta, until, &part.until);
		wall = lb_range_join(wall, part);
		time = until + 1;
	}
	return wall;
}

static char *path_of(const struct lb_archive *archive, const struct lb_archive_file *file)
{
	return lb_aprintf("%s/%s", archive->path, lb_archive_name(file).text);
}

char *lb_archive_path_for(const struct lb_archive *archive, const struct lb_excerpt *stretch,
			  bool lacks_ongoing)
{
	struct lb_archive_file file = {
		.first = stretch->stretch,
		.last = stretch->stretch,
		.recorder = stretch->recorder,
		.writes = 1,
		.lacks_ongoing = lacks_ongoing,
		.wall = wall_range_of(&stretch->meta),
		.length = lb_range_length(stretch->meta.covered),
	};

	return path_of(archive, &file);
}

static struct lb_error *write_stretch(struct lb_excerpt *stretch, const char *path)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	LB_TRY(lb_atomic_file_open(path, &file));
	LB_TRY(lb_excerpt_save(stretch, file->fd, NULL));
	return lb_atomic_file_commit(file);
}

struct lb_error *lb_archive_seal(struct lb_archive *archive, struct lb_excerpt *stretch,
				 const char *path)
{
	LB_AUTOCLOSE int directory_fd = -1;

	LB_TRY(open_and_list(archive, &directory_fd));
	for (int tries = 1;; tries++) {
		LB_OWNED(lb_error) error = write_stretch(stretch, path);

		if (!error)
			break;
		if (!is_disk_full(error) || tries == TRIES_ON_A_FULL_DISK || !archive->files.count)
			return LB_STEAL(error);
		LB_TRY(free_space(archive, directory_fd, lb_excerpt_size(stretch) + 1));
	}
	/* It is sealed, whatever happens now. */
	lb_note_error(&archive->notes, list(archive, directory_fd));
	return NULL;
}

struct inputs {
	int fds[LB_MAX_MERGED_FILES];
	size_t count;
};

static void close_inputs(struct inputs *inputs)
{
	while (inputs->count)
		lb_close(&inputs->fds[--inputs->count]);
}

static struct lb_error *open_inputs(int directory_fd, const struct lb_archive_file *files,
				    size_t count, struct inputs *inputs)
{
	for (; inputs->count < count; inputs->count++) {
		struct lb_archive_name name = lb_archive_name(&files[inputs->count]);

		inputs->fds[inputs->count] =
			lb_open_at(directory_fd, name.text, O_RDONLY | O_NOFOLLOW);
		if (inputs->fds[inputs->count] < 0)
			return lb_error_os(errno, "cannot read %s", name.text);
	}
	return NULL;
}

/* One that cannot be opened costs only some detail. */
static void open_neighbours(const lb_archive_files *files, int directory_fd,
			    struct lb_archive_step step, struct inputs *neighbours)
{
	const size_t sides[] = {step.first - 1, step.first + step.count};

	for (size_t i = 0; i < LB_COUNT(sides); i++) {
		if (sides[i] >= files->count ||
		    files->items[sides[i]].recorder != files->items[step.first].recorder)
			continue;

		int fd = lb_open_at(directory_fd, lb_archive_name(&files->items[sides[i]]).text,
				    O_RDONLY | O_NOFOLLOW);

		if (fd >= 0)
			neighbours->fds[neighbours->count++] = fd;
	}
}

static struct lb_archive_file joined(const struct lb_archive_file *files, size_t count)
{
	struct lb_archive_file all = files[0];

	for (size_t i = 1; i < count; i++) {
		all.last = files[i].last;
		all.lacks_ongoing = files[i].lacks_ongoing;
		all.wall = lb_range_join(all.wall, files[i].wall);
		all.length += files[i].length;
	}
	all.writes++;
	return all;
}

static struct lb_error *rewrite(struct lb_archive *archive, int directory_fd,
				struct lb_archive_step step)
{
	const struct lb_archive_file *files = &archive->files.items[step.first];
	struct lb_archive_file result = joined(files, step.count);
	LB_CLEANUP(close_inputs) struct inputs inputs = {0}, neighbours = {0};
	LB_OWNED(lb_atomic_file) file = NULL;
	struct lb_thinned thinned;
	LB_AUTOFREE char *path = path_of(archive, &result);

	if (!path)
		return lb_error_no_memory();
	LB_TRY(open_inputs(directory_fd, files, step.count, &inputs));
	LB_TRY(lb_atomic_file_open(path, &file));
	open_neighbours(&archive->files, directory_fd, step, &neighbours);

	struct lb_thinning thinning = {
		.inputs = inputs.fds,
		.input_count = inputs.count,
		.size = step.size,
		.neighbours = neighbours.fds,
		.neighbour_count = neighbours.count,
		.cancelled = &archive->is_cancelled,
		.notes = &archive->notes,
	};

	LB_TRY(lb_thin(&thinning, file->fd, &thinned));
	/* Only now is its name known: joining may have been enough. */
	result.is_thinned = thinned.is_thinned;
	free(file->path);
	file->path = path_of(archive, &result);
	return file->path ? lb_atomic_file_commit(file) : lb_error_no_memory();
}

/* The files of a group that fails are tried one by one, and one that fails alone stays as it is. */
static struct lb_error *try_to_rewrite(struct lb_archive *archive, int directory_fd,
				       struct lb_archive_step step, bool *is_done)
{
	const struct lb_archive_file *files = &archive->files.items[step.first];
	LB_OWNED(lb_error) error = rewrite(archive, directory_fd, step);

	if (!error)
		return list(archive, directory_fd);
	if (archive->is_cancelled)
		return NULL;
	/* The next try comes after the next stretch, since whatever filled the disk may go on. */
	if (is_disk_full(error) && step.size != UINT64_MAX) {
		*is_done = true;
		return free_space(archive, directory_fd, step.size + 1);
	}
	for (size_t i = 0; i < step.count; i++)
		if (!lb_map_put(&archive->failures, files[i].first, files[i].failures + 1))
			return lb_error_no_memory();
	lb_note_error(&archive->notes,
		      lb_error_prefix(LB_STEAL(error), "cannot thin a part of the archive"));
	return NULL;
}

/* Readers may put off a removal for as long as all that is on the disk fits. */
static bool may_remove(const struct lb_archive *archive, int directory_fd)
{
	return flock(directory_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
	       size_of(&archive->files) + size_of(&archive->replaced) > archive->limit;
}

static struct lb_archive_step next_step(const struct lb_archive *archive)
{
	struct lb_retention retention = retention_of(archive);

	return lb_retention_next(&retention, &archive->files);
}

struct lb_error *lb_archive_tend(struct lb_archive *archive, bool *is_done)
{
	LB_AUTOCLOSE int directory_fd = -1;
	struct lb_archive_step step;

	*is_done = true;
	LB_TRY(open_and_list(archive, &directory_fd));
	for (step = next_step(archive); step.action == LB_ARCHIVE_DROP || archive->replaced.count;
	     step = next_step(archive)) {
		if (archive->is_cancelled || !may_remove(archive, directory_fd))
			return NULL;
		LB_TRY(remove_files(archive, directory_fd,
				    step.action == LB_ARCHIVE_DROP ? step.count : 0));
	}
	flock(directory_fd, LOCK_UN);
	if (step.action == LB_ARCHIVE_REST || archive->is_cancelled)
		return NULL;
	*is_done = false;
	return try_to_rewrite(archive, directory_fd, step, is_done);
}

void lb_archive_release(struct lb_archive *archive)
{
	lb_notes_release(&archive->notes);
	lb_vector_release(&archive->files);
	lb_vector_release(&archive->replaced);
	lb_map_release(&archive->failures);
}
