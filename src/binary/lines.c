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

static int hex_digit(char letter)
{
	if (letter >= '0' && letter <= '9')
		return letter - '0';
	letter |= 'a' - 'A';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool lb_take_hex_field(char **text, uint64_t *value)
{
	char *first = *text, *next;

	if (first[0] == '0' && (first[1] == 'x' || first[1] == 'X'))
		first += 2;
	*value = 0;
	for (next = first; hex_digit(*next) >= 0 && !(*value >> 60); next++)
		*value = *value << 4 | hex_digit(*next);
	*text = next + strspn(next, " \t");
	return next > first && *text > next;
}
