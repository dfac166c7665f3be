#include "model/table_files.h"

#include <sys/stat.h>

#include "base/io/file.h"
#include "base/text.h"

#define LEVELS 3

struct listing {
	size_t root_length;
	lb_table_file_taker *take;
	void *context;
	const char *names[LEVELS];
};

static bool belongs(const struct listing *listing, size_t level, const char *name)
{
	if (!level)
		return *name != '.' || !strcmp(name, LB_TABLE_CLAIMS);
	if (!strcmp(listing->names[0], LB_TABLE_CLAIMS))
		return *name != '.';
	return level == 1 ? lb_starts_with(name, "date=") : lb_ends_with(name, LB_TABLE_SUFFIX);
}

static struct lb_error *list(struct listing *listing, const char *path, size_t level)
{
	if (level == LEVELS) {
		bool is_claim = !strcmp(listing->names[0], LB_TABLE_CLAIMS);

		return listing->take(listing->context,
				     &(struct lb_table_file){path, path + listing->root_length + 1,
							     listing->names[is_claim],
							     listing->names[2], is_claim});
	}

	LB_CLEANUP(lb_closedir) DIR *directory = opendir(path);

	/* What others keep beside the tables is no concern, and may not be ours to read. */
	if (!directory &&
	    (errno == ENOENT || errno == ENOTDIR || !strcmp(lb_base_name(path), "lost+found")))
		return NULL;
	for (struct dirent *entry; directory && (errno = 0, entry = readdir(directory));) {
		if (!belongs(listing, level, entry->d_name))
			continue;

		LB_AUTOFREE char *inner = lb_aprintf("%s/%s", path, entry->d_name);

		listing->names[level] = entry->d_name;
		LB_TRY(inner ? list(listing, inner, level + 1) : lb_error_no_memory());
	}
	return errno ? lb_error_os(errno, "cannot read %s", path) : NULL;
}

struct lb_error *lb_list_table_files(const char *directory, lb_table_file_taker *take,
				     void *context)
{
	return list(&(struct listing){strlen(directory), take, context}, directory, 0);
}

bool lb_table_file_is_of(const struct lb_table_file *file, uint64_t first, uint64_t last)
{
	char part[48];

	snprintf(part, sizeof(part), LB_TABLE_STRETCHES, first, last);
	return strstr(file->name, part);
}

struct lb_error *lb_retire_table_file(const char *directory, const char *key)
{
	const char *name = lb_base_name(key);
	LB_AUTOFREE char *path = lb_aprintf("%s/%s", directory, key);
	LB_AUTOFREE char *claim =
		lb_aprintf("%s/" LB_TABLE_CLAIMS "/%.*s/%.*s", directory, (int)strcspn(key, "/"),
			   key, (int)(strlen(name) - strlen(LB_TABLE_SUFFIX)), name);

	if (!path || !claim)
		return lb_error_no_memory();
	for (char *end = claim + strlen(directory); (end = strchr(end + 1, '/')); *end = '/') {
		*end = '\0';
		mkdir(claim, 0700);
	}
	/* A rename takes no space, and leaves no moment without the claim. */
	if (rename(path, claim) < 0 || truncate(claim, 0) < 0)
		return lb_error_os(errno, "cannot remove %s", path);
	path[lb_base_name(path) - path] = '\0';
	rmdir(path);
	return NULL;
}
