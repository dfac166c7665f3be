/* Strings that somebody else chose. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/collections/buffer.h"

static inline bool lb_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool lb_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/* What follows the last slash. */
static inline const char *lb_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* A new string, which the caller frees. NULL without memory. */
char *lb_aprintf(const char *format, ...) LB_PRINTF(1, 2);

/* The same from inside a function whose last named parameter is `format`. */
#define LB_FORMAT_ARGUMENTS(format)                                                                \
	({                                                                                         \
		va_list arguments_;                                                                \
		char *formatted_;                                                                  \
		va_start(arguments_, format);                                                      \
		if (vasprintf(&formatted_, format, arguments_) < 0)                                \
			formatted_ = NULL;                                                         \
		va_end(arguments_);                                                                \
		formatted_;                                                                        \
	})

/* Copies as much as fits, and always ends the copy with a NUL. */
void lb_copy_text(char *to, size_t size, const char *from);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t lb_utf8_decode(const char *text, uint32_t *code_point);

/* True for Unicode's controls of direction, and its two line breaks. */
bool lb_reorders_text(uint32_t code_point);

/* Appends `text` with \xNN for each byte that could steer a terminal or is not UTF-8. */
void lb_put_printable(struct lb_buffer *out, const char *text);
/* Appends `text` as one printable word of a shell command. */
void lb_put_shell_word(struct lb_buffer *out, const char *text);

/* Finds the likeliest meaning of a mistyped word: set `typed`, offer candidates, read `best`. */
struct lb_suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close */
	size_t distance;
};

void lb_suggestion_offer(struct lb_suggestion *suggestion, const char *candidate);
