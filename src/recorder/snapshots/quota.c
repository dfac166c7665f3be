#include "recorder/snapshots/quota.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shares.h"
#include "base/text.h"
#include "recorder/snapshots/saver.h"

#define TAG_DIGITS 12
#define TAG_MASK (((uint64_t)1 << 4 * TAG_DIGITS) - 1)
#define ENDING ".lbk"
#define NAME_IN_PATH 40

struct saved {
	char *name;
	uint64_t tenant;
	uint64_t size;
	uint64_t written;
	bool spared; /* or already removed */
};

typedef LB_VECTOR(struct saved) saved_list;

char *lb_quota_path(const char *prefix, const char *reason, const char *container, uint64_t tenant)
{
	char name[NAME_IN_PATH + 1], ending[128];

	lb_copy_text(name, sizeof(name), container ? container : "");
	for (char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at) && *at != '-')
			*at = '_';
	snprintf(ending, sizeof(ending), "%s%s%s.%0*" PRIx64, reason, *name ? "-" : "", name,
		 TAG_DIGITS, tenant & TAG_MASK);
	return lb_snapshot_path(prefix, ending);
}

static bool parse_name(const char *name, const char *start, uint64_t *tenant)
{
	size_t length = strlen(name), tail = TAG_DIGITS + strlen(ENDING);

	if (!lb_starts_with(name, start) || strspn(name + strlen(start), "0123456789") != 8 ||
	    length <= tail || !lb_ends_with(name, ENDING))
		return false;

	const char *tag = name + length - tail;

	*tenant = strtoull(tag, NULL, 16);
	return tag[-1] == '.' && strspn(tag, "0123456789abcdef") == TAG_DIGITS;
}

size_t lb_quota_anonymous_length(const char *path)
{
	for (const char *at = lb_base_name(path); *at; at++) {
		uint64_t tenant;

		if (parse_name(at, "", &tenant))
			return at - path + strcspn(at, ".") + strlen(".000");
	}
	return 0;
}

static void list_saved(DIR *directory, const char *start, const char *newest, saved_list *list)
{
	for (struct dirent *entry; (entry = readdir(directory));) {
		struct saved saved = {.spared = strcmp(entry->d_name, newest) == 0};
		struct stat status;

		if (!parse_name(entry->d_name, start, &saved.tenant) ||
		    fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		saved.size = status.st_size;
		saved.written = lb_nanoseconds(status.st_mtim);
		saved.name = strdup(entry->d_name);
		if (!saved.name || !lb_vector_push(list, saved))
			free(saved.name);
	}
}

static int by_age(const void *left, const void *right)
{
	const struct saved *a = left, *b = right;

	return a->written != b->written ? LB_COMPARE(a->written, b->written)
					: strcmp(a->name, b->name);
}

/* Unlike lb_shares_loser(), this passes over a tenant that has only the newest file. */
static struct saved *choose_victim(const saved_list *list, const struct lb_shares *usage)
{
	struct saved *victim = NULL;

	lb_vector_for_each(saved, list)
		if (!saved->spared && (!victim || lb_shares_held(usage, saved->tenant) >
							  lb_shares_held(usage, victim->tenant)))
			victim = saved;
	return victim;
}

static void remove_excess(int directory_fd, saved_list *list, uint64_t quota)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares usage = {0};

	lb_vector_for_each(saved, list)
		if (!lb_shares_take(&usage, saved->tenant, saved->size))
			return;
	lb_vector_sort(list, by_age);
	for (struct saved *victim; usage.total > quota && (victim = choose_victim(list, &usage));) {
		victim->spared = true;
		unlinkat(directory_fd, victim->name, 0);
		lb_shares_give_back(&usage, victim->tenant, victim->size);
	}
}

void lb_quota_enforce(struct lb_consumer *consumer, const char *newest, bool is_sealed)
{
	const struct lb_quota *quota = LB_CONTAINER_OF(consumer, struct lb_quota, consumer);
	const char *start = lb_base_name(quota->prefix);
	LB_AUTOFREE char *path = is_sealed ? strndup(quota->prefix, start - quota->prefix) : NULL;
	LB_CLEANUP(lb_closedir) DIR *directory = path ? opendir(*path ? path : ".") : NULL;
	LB_CLEANUP(lb_vector_release) saved_list list = {0};

	if (!directory)
		return;
	list_saved(directory, start, lb_base_name(newest), &list);
	remove_excess(dirfd(directory), &list, quota->limit);
	lb_vector_for_each(saved, &list)
		free(saved->name);
}
