#define LB_ERROR_IMPLEMENTATION
#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/shortage.h"

static struct lb_error no_memory = {.message = (char *)"out of memory", .os_error = ENOMEM};

#define FORMAT_ARGUMENTS(format)                                                                   \
	({                                                                                         \
		va_list arguments;                                                                 \
		char *formatted;                                                                   \
		va_start(arguments, format);                                                       \
		if (vasprintf(&formatted, format, arguments) < 0)                                  \
			formatted = NULL;                                                          \
		va_end(arguments);                                                                 \
		formatted;                                                                         \
	})

static struct lb_error *adopt(struct lb_error fields)
{
	struct lb_error *error = fields.message ? malloc(sizeof(*error)) : NULL;

	if (!error) {
		free(fields.message);
		return &no_memory;
	}
	*error = fields;
	return error;
}

struct lb_error *lb_error_new(const char *format, ...)
{
	return adopt((struct lb_error){.message = FORMAT_ARGUMENTS(format)});
}

struct lb_error *lb_error_usage(const char *format, ...)
{
	return adopt((struct lb_error){.message = FORMAT_ARGUMENTS(format), .usage = true});
}

struct lb_error *lb_error_os(int os_error, const char *format, ...)
{
	LB_AUTOFREE char *what = FORMAT_ARGUMENTS(format);
	char storage[128];
	const char *cause = strerror_r(os_error, storage, sizeof(storage));
	char *message;

	if (!what || asprintf(&message, "%s: %c%s", what, tolower(cause[0]), cause + 1) < 0)
		return &no_memory;
	return adopt((struct lb_error){.message = message, .os_error = os_error});
}

struct lb_error *lb_error_no_memory(void)
{
	/* A caller that can do without may drop the error. */
	errno = ENOMEM;
	lb_notice_shortage();
	return &no_memory;
}

struct lb_error *lb_error_prefix(struct lb_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;

	LB_AUTOFREE char *prefix = FORMAT_ARGUMENTS(format);
	char *message;

	if (prefix && asprintf(&message, "%s: %s", prefix, error->message) >= 0) {
		free(error->message);
		error->message = message;
	}
	return error;
}

struct lb_error *lb_error_hint(struct lb_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;

	char *hint = FORMAT_ARGUMENTS(format);

	free(error->hint);
	error->hint = hint;
	return error;
}

void lb_error_free(struct lb_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}
