#include "programs/lookback/message.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define FIRST_PROGRESS (500 * LB_MILLISECOND)
#define PROGRESS_INTERVAL (100 * LB_MILLISECOND)

static atomic_bool shows_progress;

static void clear_progress(void)
{
	if (atomic_exchange(&shows_progress, false))
		fputs("\r\033[K", stderr);
}

void lb_show_progress(uint64_t done, uint64_t total)
{
	static uint64_t next;
	uint64_t now = lb_now();

	if (!next)
		next = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0
			       ? now + FIRST_PROGRESS
			       : UINT64_MAX;
	if (done >= total) {
		clear_progress();
	} else if (now >= next) {
		fprintf(stderr, "\rlookback: reading file %s of %s\033[K",
			lb_format_count(done + 1).text, lb_format_count(total).text);
		shows_progress = true;
		next = now + PROGRESS_INTERVAL;
	}
}

static void print_line(const char *prefix, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer line = {0};

	clear_progress();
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
