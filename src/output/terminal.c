#include "output/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

const struct lb_palette *lb_palette_for(FILE *file)
{
	static const struct lb_palette plain = {"", "", "", ""};
	static const struct lb_palette colours = {"\033[1m", "\033[2m", "\033[36m", "\033[0m"};
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

	if ((refused && *refused) || (terminal && strcmp(terminal, "dumb") == 0))
		return &plain;
	return isatty(fileno(file)) ? &colours : &plain;
}

static size_t character_width(uint32_t point)
{
	static locale_t unicode;

	if (point < 0x300)
		return 1;
	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

	locale_t before = uselocale(unicode);
	int width = wcwidth(point);

	uselocale(before);
	return width < 0 ? 1 : width;
}

size_t lb_display_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		uint32_t point = '?';
		size_t length = lb_utf8_decode(text, &point);

		width += character_width(point);
		text += length ? length : 1;
	}
	return width;
}
