#include "capture/processes/moved_text.h"

#include <unistd.h>

#include "resolve/tasks/change.h"

static bool is_same_file(const struct lb_mmap_record *a, const struct lb_mmap_record *b)
{
	return a->inode && a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* Segments differ in how far their offsets are from their addresses, so only text can tell. */
static bool find_offset(const struct lb_moved_text *search, const struct lb_mmap_record *after,
			uint64_t *offset)
{
	const struct lb_mmap_record *before = &search->before;
	uint64_t size = search->end - search->start;

	if (before->executable && before->start + before->length == search->start) {
		*offset = before->file_offset + before->length;
		return *offset + size <= after->file_offset + getpagesize();
	}
	*offset = after->file_offset - size;
	return after->executable && after->start == search->end &&
	       after->file_offset >= before->file_offset + size;
}

bool lb_moved_text_see(struct lb_moved_text *search, const struct lb_mmap_record *next,
		       struct lb_mmap_record *moved)
{
	if (lb_module_kind_of(next->path) == LB_MODULE_ANONYMOUS) {
		if (next->executable && !search->end)
			search->start = search->end = next->start;
		if (next->executable && next->start == search->end)
			search->end += next->length;
		return false;
	}
	*moved = *next;
	moved->start = search->start;
	moved->length = search->end - search->start;
	moved->executable = true;

	bool found = moved->length && lb_is_on_huge_pages(search->start, search->end) &&
		     is_same_file(&search->before, next) &&
		     find_offset(search, next, &moved->file_offset);

	*search = (struct lb_moved_text){*next};
	search->before.path = NULL;
	return found;
}
