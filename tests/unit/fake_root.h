/* A temporary tree that stands in for "/". Give a test FAKE_ROOT_TEST(), and `*state` is its path.
 */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "check.h"

#define FAKE_ROOT_TEST(test) cmocka_unit_test_setup_teardown(test, make_fake_root, remove_fake_root)

static inline int make_fake_root(void **state)
{
	*state = strdup("/tmp/lookback-root-XXXXXX");
	return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *place)
{
	return remove(path);
}

static inline int remove_fake_root(void **state)
{
	int result = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return result;
}

/* The whole name of `path`, good until the next call, with the directories before it made. */
static inline const char *in_root(const char *root, const char *path)
{
	static char whole[2 * PATH_MAX];

	snprintf(whole, sizeof(whole), "%s%s", root, path);
	for (char *slash = whole + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(whole, 0755);
		*slash = '/';
	}
	return whole;
}

static inline void put_file(const char *root, const char *path, const char *contents)
{
	FILE *file = fopen(in_root(root, path), "w");

	assert_non_null(file);
	fputs(contents, file);
	assert_int_equal(fclose(file), 0);
}
