#include "base/text.h"

#include <ctype.h>

#define LONGEST_WORD 40

char *lb_aprintf(const char *format, ...)
{
	return LB_FORMAT_ARGUMENTS(format);
}

void lb_copy_text(char *to, size_t size, const char *from)
{
	size_t length = strnlen(from, size - 1);

	memcpy(to, from, length);
	to[length] = '\0';
}

size_t lb_utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80) {
		*code_point = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

bool lb_reorders_text(uint32_t point)
{
	return point == 0x61c || point == 0x200e || point == 0x200f ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* The length of the harmless character at `text`, or 0. */
static size_t printable_length(const char *text)
{
	uint32_t point = 0;
	size_t length = lb_utf8_decode(text, &point);
	bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);

	return control || lb_reorders_text(point) ? 0 : length;
}

/* `escaped` lists harmless characters that get a backslash all the same. */
static void put_escaped(struct lb_buffer *out, const char *text, const char *escaped)
{
	while (*text) {
		size_t length = printable_length(text);

		if (!length)
			lb_buffer_printf(out, "\\x%02x", (uint8_t)*text++);
		else if (strchr(escaped, *text))
			lb_buffer_put(out, "\\", 1);
		lb_buffer_put(out, text, length);
		text += length;
	}
}

void lb_put_printable(struct lb_buffer *out, const char *text)
{
	put_escaped(out, text, "");
}

void lb_put_shell_word(struct lb_buffer *out, const char *text)
{
	bool plain = *text, quotable = true;

	for (const char *at = text; *at && quotable; at += printable_length(at)) {
		plain = plain && (isalnum((uint8_t)*at) || strchr("_-+.,/:@=%", *at));
		quotable = printable_length(at) && *at != '\'';
	}
	if (quotable) {
		lb_buffer_printf(out, plain ? "%s" : "'%s'", text);
		return;
	}
	lb_buffer_put(out, "$'", 2);
	put_escaped(out, text, "'\\");
	lb_buffer_put(out, "'", 1);
}

/* Edits needed to turn one word into the other; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}

			int best = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != b[j - 1]);

			best = LB_MIN(best, cost[i - 1][j] + 1);
			best = LB_MIN(best, cost[i][j - 1] + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = LB_MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void lb_suggestion_offer(struct lb_suggestion *suggestion, const char *candidate)
{
	const char *typed = suggestion->typed;
	size_t typed_length = strnlen(typed, LONGEST_WORD);
	size_t length = strnlen(candidate, LONGEST_WORD);
	size_t distance = edit_distance(typed, typed_length, candidate, length);
	bool related = typed_length >= 3 && length &&
		       (lb_starts_with(candidate, typed) || lb_starts_with(typed, candidate));

	if (!related && distance > (length + 2) / 3)
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
