#include "binary/debug_search.h"

#include <ctype.h>
#include <elf.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct offer {
	int root_fd;
	lb_debug_file_taker *take;
	void *context;
};

/* The search goes on in the host's root, where a container must not choose the directory. */
static int is_in_file_name(int character)
{
	return character && character != '/';
}

bool lb_debug_clues_check(const struct lb_debug_clues *clues)
{
	return lb_is_string_of(clues->build_id, sizeof(clues->build_id), isxdigit) &&
	       lb_is_string_of(clues->link, sizeof(clues->link), is_in_file_name);
}

/* A binary at /etc/x whose link says "shadow" must not get its parser that file of the host's. */
static bool is_elf(int fd)
{
	char magic[SELFMAG];

	if (lb_read_all_at(fd, magic, sizeof(magic), 0))
		return memcmp(magic, ELFMAG, SELFMAG) == 0;
	if (errno != ENODATA)
		lb_notice_failure(errno);
	return false;
}

LB_PRINTF(2, 3)
static bool try_path(const struct offer *offer, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	LB_AUTOCLOSE int fd = length < sizeof(path) ? lb_open_untrusted(offer->root_fd, path) : -1;

	return fd >= 0 && is_elf(fd) && offer->take(offer->context, lb_steal_fd(&fd));
}

static bool search_root(const struct offer *offer, const struct lb_debug_clues *clues,
			const char *path)
{
	static const struct {
		const char *before, *after;
	} places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY "/", ""}};

	/* The link comes first: several programs may have one build id. */
	for (size_t i = 0; path && clues->link[0] && i < LB_COUNT(places); i++)
		if (try_path(offer, "%s%.*s%s%s", places[i].before,
			     (int)(lb_base_name(path) - path), path, places[i].after, clues->link))
			return true;
	return clues->build_id[0] && clues->build_id[1] &&
	       try_path(offer, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", clues->build_id,
			clues->build_id + 2);
}

bool lb_search_debug_files(const struct lb_debug_search *search, const struct lb_debug_clues *clues,
			   lb_debug_file_taker *take, void *context)
{
	for (size_t i = 0; i < search->root_count; i++)
		if (search_root(&(struct offer){search->root_fds[i], take, context}, clues,
				search->path))
			return true;
	return false;
}
