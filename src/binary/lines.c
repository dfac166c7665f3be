#include "binary/lines.h"

#include <string.h>

void lb_split_lines(struct lb_line_splitter *splitter, const char *bytes, size_t size)
{
	for (const char *end = bytes + size; bytes < end;) {
		const char *newline = memchr(bytes, '\n', end - bytes);
		size_t length = (newline ? newline : end) - bytes;

		length = LB_MIN(length, sizeof(splitter->line) - 1 - splitter->length);
		memcpy(splitter->line + splitter->length, bytes, length);
		splitter->length += length;
		if (!newline)
			return;
		if (splitter->length && splitter->line[splitter->length - 1] == '\r')
			splitter->length--;
		splitter->line[splitter->length] = '\0';
		splitter->length = 0;
		splitter->take(splitter->context, splitter->line);
		bytes = newline + 1;
	}
}

/* Each digit's value plus one. */
static const uint8_t hex_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['a'] = 11,
	12,	   13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16,
};

bool lb_take_hex_field(char **text, uint64_t *value)
{
	char *first = *text, *next;
	uint64_t number = 0;

	if (first[0] == '0' && (first[1] == 'x' || first[1] == 'X'))
		first += 2;
	/* What does not fit in 64 bits is followed by a digit, and not by a blank. */
	for (next = first; *next == '0';)
		next++;
#pragma GCC unroll 16
	for (int count = 0; count < 16; count++, next++) {
		uint64_t digit = hex_digits[(uint8_t)*next];

		if (!digit)
			break;
		number = number * 16 + digit - 1;
	}
	*value = number;
	for (*text = next; **text == ' ' || **text == '\t';)
		++*text;
	return next > first && *text > next;
}
