#include "programs/lookback/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer line = {0};

	lb_put_printable(&line, text);
	fprintf(stderr, "%s%s\n", prefix, line.failed ? "out of memory" : lb_buffer_text(&line));
}

void lb_say(const char *format, ...)
{
	char text[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	print_line("lookback: ", text);
}

void lb_warn(const char *text)
{
	print_line("lookback: warning: ", text);
}

void lb_print_error(const struct lb_error *error)
{
	print_line("lookback: ", error->message);
	if (error->hint)
		print_line("  ", error->hint);
}
