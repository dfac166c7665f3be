/* Runtimes keep names in their own encodings, and the cache takes UTF-8. */
#pragma once

#include <stdint.h>

/* Writes up to four bytes, and gives their end. A NUL, or what is no character, becomes U+FFFD. */
static inline char *lb_put_utf8(char *out, uint32_t point)
{
	static const uint8_t first_byte[] = {0, 0xc0, 0xe0, 0xf0};

	if (!point || (point >= 0xd800 && point < 0xe000) || point > 0x10ffff)
		point = 0xfffd;

	unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	*out++ = first_byte[more] | point >> 6 * more;
	while (more--)
		*out++ = 0x80 | (point >> 6 * more & 0x3f);
	return out;
}
