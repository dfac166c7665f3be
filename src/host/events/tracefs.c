#include "host/events/tracefs.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <strings.h>
#include <sys/vfs.h>

#include "base/io/file.h"
#include "base/text.h"
#include "host/mount.h"

#define MAX_LIST_SIZE (16 * LB_MIB)
#define MAX_FORMAT_SIZE LB_MIB

/* Looking under /sys/kernel/debug/tracing would make the kernel mount tracefs there. */
static struct lb_error *open_tracefs(int *tracefs)
{
	struct statfs status;

	*tracefs = lb_open("/sys/kernel/tracing", O_PATH | O_DIRECTORY);
	if (*tracefs >= 0 && fstatfs(*tracefs, &status) == 0 && status.f_type == TRACEFS_MAGIC)
		return NULL;
	lb_close(tracefs);
	*tracefs = lb_mount_detached("tracefs");
	if (*tracefs >= 0)
		return NULL;
	if (errno == ENODEV)
		return lb_error_new("this kernel has no tracepoints");
	return lb_error_hint(lb_error_os(errno, "cannot list the kernel's tracepoints"),
			     "run as root, or mount a readable tracefs at /sys/kernel/tracing");
}

/* "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;" */
static bool parse_field(char *line, struct lb_tracepoint_field *field)
{
	char *end = strchr(line, ';');
	const char *offset = strstr(line, "\toffset:"), *size = strstr(line, "\tsize:");

	if (!lb_starts_with(line, "\tfield:") || !end || !offset || !size)
		return false;
	field->offset = strtoul(offset + strlen("\toffset:"), NULL, 10);
	field->size = strtoul(size + strlen("\tsize:"), NULL, 10);
	field->is_signed = strstr(end, "\tsigned:1");
	*end = '\0';
	field->is_number =
		!strchr(line, '[') && !strstr(line, "_loc ") && field->size <= sizeof(uint64_t);
	if (end[-1] == ']' && strchr(line, '['))
		end = strrchr(line, '[');
	*end = '\0';
	while (isalnum((unsigned char)end[-1]) || end[-1] == '_')
		end--;
	lb_copy_text(field->name, sizeof(field->name), end);
	return true;
}

static struct lb_error *parse_format(char *format, struct lb_tracepoint *tracepoint)
{
	for (char *line; (line = strsep(&format, "\n"));) {
		struct lb_tracepoint_field field;

		if (lb_starts_with(line, "ID: "))
			tracepoint->id = strtoull(line + strlen("ID: "), NULL, 10);
		else if (parse_field(line, &field) && !lb_vector_push(&tracepoint->fields, field))
			return lb_error_no_memory();
	}
	return tracepoint->id ? NULL : lb_error_new("tracepoint %s has no id", tracepoint->name);
}

/* False, with errno set, unless `name` is a tracepoint's exact name. */
static bool read_format(int tracefs, const char *name, struct lb_buffer *format)
{
	const char *colon = strchr(name, ':');
	char path[256];

	errno = ENOENT;
	if (!colon || strpbrk(name, "./"))
		return false;
	snprintf(path, sizeof(path), "events/%.*s/%s/format", (int)(colon - name), name, colon + 1);
	return lb_read_file(tracefs, path, MAX_FORMAT_SIZE, format);
}

static struct lb_error *no_such_tracepoint(const char *typed, const char *likely)
{
	struct lb_error *error = lb_error_usage("this kernel has no tracepoint '%s'", typed);

	error->os_error = ENOENT;
	return likely ? lb_error_hint(error, "did you mean '%s'?", likely) : error;
}

/* Replaces `name` with the kernel's spelling of it. `list` has one GROUP:NAME a line. */
static struct lb_error *respell(char *list, char *name, size_t size)
{
	bool has_group = strchr(name, ':');
	struct lb_suggestion suggestion = {.typed = name};
	const char *found = NULL, *likely = NULL;

	for (char *line; (line = strsep(&list, "\n"));) {
		const char *colon = strchr(line, ':');
		const char *candidate = has_group || !colon ? line : colon + 1;

		if (strcasecmp(candidate, name) == 0) {
			if (found)
				return lb_error_usage("'%s' could be %s or %s", name, found, line);
			found = line;
		}
		lb_suggestion_offer(&suggestion, candidate);
		if (suggestion.best == candidate)
			likely = line;
	}
	if (!found)
		return no_such_tracepoint(name, likely);
	lb_copy_text(name, size, found);
	return NULL;
}

static struct lb_error *unreadable(const char *name)
{
	int cause = errno;
	struct lb_error *error = lb_error_os(cause, "cannot look up tracepoint '%s'", name);

	return cause == EACCES ? lb_error_hint(error, "run as root") : error;
}

struct lb_error *lb_tracepoint_find(const char *name, struct lb_tracepoint **tracepoint)
{
	LB_OWNED(lb_tracepoint) found = calloc(1, sizeof(*found));
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	LB_AUTOCLOSE int tracefs = -1;

	if (!found)
		return lb_error_no_memory();
	LB_TRY(open_tracefs(&tracefs));
	lb_copy_text(found->name, sizeof(found->name), name);

	char *slash = strchr(found->name, '/');

	if (slash)
		*slash = ':';
	if (!read_format(tracefs, found->name, &text)) {
		if (!lb_read_file(tracefs, "available_events", MAX_LIST_SIZE, &text))
			return unreadable(name);
		LB_TRY(respell((char *)lb_buffer_text(&text), found->name, sizeof(found->name)));
		if (!read_format(tracefs, found->name, &text))
			return unreadable(name);
	}
	LB_TRY(parse_format((char *)lb_buffer_text(&text), found));
	*tracepoint = LB_STEAL(found);
	return NULL;
}

void lb_tracepoint_free(struct lb_tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	lb_vector_release(&tracepoint->fields);
	free(tracepoint);
}

const struct lb_tracepoint_field *lb_tracepoint_field(const struct lb_tracepoint *tracepoint,
						      const char *name)
{
	lb_vector_for_each(field, &tracepoint->fields)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

bool lb_tracepoint_number(const struct lb_tracepoint_field *field, struct lb_cursor raw,
			  int64_t *number)
{
	uint64_t value = 0;

	lb_cursor_take(&raw, field->offset);

	const void *bytes = lb_cursor_take(&raw, field->size);

	if (!field->is_number || !field->size || !bytes)
		return false;
	memcpy(&value, bytes, field->size);

	unsigned spare_bits = 64 - 8 * field->size;

	*number = field->is_signed ? (int64_t)(value << spare_bits) >> spare_bits : (int64_t)value;
	return true;
}
