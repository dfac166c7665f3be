#include "binary/jit_lines.h"

struct lb_cursor lb_jit_lines_open(const struct lb_jit_lines *lines, size_t size)
{
	bool is_sound = size >= sizeof(lines->carry) && size <= sizeof(*lines) &&
			lines->carry.length < sizeof(lines->carry.line);
	struct lb_cursor entries =
		lb_cursor_over(lines->entries, is_sound ? size - sizeof(lines->carry) : 0);

	if (!is_sound)
		lb_cursor_fail(&entries);
	return entries;
}

bool lb_jit_lines_next(struct lb_cursor *entries, struct lb_jit_line *line)
{
	if (!lb_cursor_left(entries))
		return false;
	line->first = lb_cursor_u64(entries);
	line->last = lb_cursor_u64(entries);
	line->name = lb_cursor_string(entries);
	if (line->last < line->first || line->last - line->first == UINT64_MAX || !line->name[0] ||
	    strlen(line->name) >= LB_MAX_LINE_SIZE)
		lb_cursor_fail(entries);
	return !entries->failed;
}
