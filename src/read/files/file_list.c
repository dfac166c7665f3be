#include "read/files/file_list.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/collections/map.h"
#include "base/io/file.h"
#include "base/text.h"
#include "read/input/format.h"

/* Those that cannot be read are here too, so that they are not passed over in silence. */
#define SNAPSHOT_GLOB "*.lbk?(.gz|.zst|.xz|.bz2|.lz4)"

struct lister {
	struct lb_file_list *files;
	struct lb_notes *notes;
	struct lb_map entered; /* directories, since links can lead in a circle */
};

static struct lb_error *add(struct lister *lister, const char *path, enum lb_listed_because because)
{
	struct lb_listed_file file = {strdup(path), because};

	if (file.path && lb_vector_push(&lister->files->all, file))
		return NULL;
	free(file.path);
	return lb_error_no_memory();
}

static struct lb_error *add_by_content(struct lister *lister, const char *path)
{
	LB_AUTOCLOSE int fd = lb_open(path, O_RDONLY | O_NONBLOCK);
	LB_CLEANUP(lb_input_head_release) struct lb_input_head head = {fd};
	LB_OWNED(lb_error) error = fd < 0 ? NULL : lb_input_head_read(&head);

	if (error && error->os_error == ENOMEM)
		return LB_STEAL(error);
	if (error && error->os_error)
		lb_note(lister->notes, "skipped %s: %s", path, error->message);
	if (head.format == LB_INPUT_PERF_DATA)
		lb_note(lister->notes, "skipped %s: perf.data is read only where it is named",
			path);
	return head.format == LB_INPUT_SNAPSHOT ? add(lister, path, LB_LISTED_BY_CONTENT) : NULL;
}

static struct lb_error *add_directory(struct lister *lister, const char *path,
				      const struct stat *status);

static struct lb_error *add_entry(struct lister *lister, const char *directory, const char *name)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer joined = {0};
	bool has_suffix = fnmatch(SNAPSHOT_GLOB, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
	struct stat status;

	lb_buffer_printf(&joined, "%s%s%s", directory, lb_ends_with(directory, "/") ? "" : "/",
			 name);
	if (joined.failed)
		return lb_error_no_memory();

	const char *path = lb_buffer_text(&joined);

	if (stat(path, &status) < 0)
		return has_suffix || errno != ENOENT ? add(lister, path, LB_LISTED_BY_NAME) : NULL;
	if (S_ISDIR(status.st_mode))
		return add_directory(lister, path, &status);
	if (!S_ISREG(status.st_mode))
		return NULL;
	return has_suffix ? add(lister, path, LB_LISTED_BY_NAME) : add_by_content(lister, path);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Recursion is as deep as a path can be, and holds no descriptor. */
static struct lb_error *add_directory(struct lister *lister, const char *path,
				      const struct stat *status)
{
	const uint64_t identity[] = {status->st_dev, status->st_ino};
	uint64_t key = lb_hash_bytes(identity, sizeof(identity));
	LB_AUTOFREE struct dirent **entries = NULL;
	struct lb_error *error = NULL;
	bool is_archive = false;

	if (lb_map_get(&lister->entered, key))
		return NULL;
	if (!lb_map_put(&lister->entered, key, true))
		return lb_error_no_memory();

	int count = scandir(path, &entries, is_visible, versionsort);

	if (count < 0)
		return errno == ENOMEM ? lb_error_no_memory()
				       : add(lister, path, LB_LISTED_BY_NAME);
	for (int i = 0; i < count; i++) {
		if (lb_archive_parse_name(entries[i]->d_name, &(struct lb_archive_file){0}))
			is_archive = true;
		else if (!error)
			error = add_entry(lister, path, entries[i]->d_name);
		free(entries[i]);
	}
	return error || !is_archive ? error : lb_list_archive(path, lister->files);
}

static struct lb_error *add_operand(struct lister *lister, const char *path)
{
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return add(lister, path, LB_LISTED_AS_OPERAND);
	LB_TRY(lb_error_prefix(lb_refuse_perf_directory(path), "cannot read %s", path));
	return add_directory(lister, path, &status);
}

struct lb_error *lb_list_files(const struct lb_input_request *request, struct lb_notes *notes,
			       struct lb_file_list *files)
{
	struct lister lister = {files, notes};
	struct lb_error *error = NULL;

	files->reach.wall = LB_NO_TIME;
	if (!request->path_count)
		error = lb_list_own_record(request, notes, files);
	for (size_t i = 0; i < request->path_count && !error; i++)
		error = add_operand(&lister, request->paths[i]);
	lb_map_release(&lister.entered);
	return error ?: lb_keep_wanted_files(request, files);
}

void lb_file_list_release(struct lb_file_list *files)
{
	lb_vector_for_each(file, &files->all)
		free(file->path);
	lb_vector_release(&files->all);
	lb_vector_for_each(fd, &files->fds)
		lb_close(fd);
	lb_vector_release(&files->fds);
	free(LB_STEAL(files->directory));
}
