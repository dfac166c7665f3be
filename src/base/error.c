#define LB_ERROR_IMPLEMENTATION
#include "base/error.h"

#include <ctype.h>

#include "base/shortage.h"
#include "base/text.h"

static struct lb_error no_memory = {.message = (char *)"out of memory", .os_error = ENOMEM};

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
	return adopt((struct lb_error){.message = LB_FORMAT_ARGUMENTS(format)});
}

struct lb_error *lb_error_usage(const char *format, ...)
{
	return adopt((struct lb_error){.message = LB_FORMAT_ARGUMENTS(format), .usage = true});
}

struct lb_error *lb_error_os(int os_error, const char *format, ...)
{
	LB_AUTOFREE char *what = LB_FORMAT_ARGUMENTS(format);
	char storage[128];
	const char *cause = strerror_r(os_error, storage, sizeof(storage));
	char *message = what ? lb_aprintf("%s: %c%s", what, tolower(cause[0]), cause + 1) : NULL;

	return adopt((struct lb_error){.message = message, .os_error = os_error});
}

struct lb_error *lb_error_no_memory(void)
{
	/* A caller that can do without may drop the error. */
	errno = ENOMEM;
	lb_notice_shortage();
	return &no_memory;
}

struct lb_error *lb_shortage_error(int cause)
{
	return cause ? lb_error_os(cause, "the result is incomplete") : NULL;
}

struct lb_error *lb_check_shortage(void)
{
	return lb_shortage_error(lb_take_shortage());
}

struct lb_error *lb_error_prefix(struct lb_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;

	LB_AUTOFREE char *prefix = LB_FORMAT_ARGUMENTS(format);
	char *message = prefix ? lb_aprintf("%s: %s", prefix, error->message) : NULL;

	if (message) {
		free(error->message);
		error->message = message;
	}
	return error;
}

struct lb_error *lb_error_hint(struct lb_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;

	char *hint = LB_FORMAT_ARGUMENTS(format);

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

void lb_error_keep_first(struct lb_error **first, struct lb_error *error)
{
	if (*first)
		lb_error_free(error);
	else
		*first = error;
}
