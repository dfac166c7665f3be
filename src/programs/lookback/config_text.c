#include "programs/lookback/config_text.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_FILE_SIZE LB_MIB
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static void put_utf8(struct lb_buffer *out, uint32_t code_point)
{
	static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
	int tails = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

	lb_buffer_printf(out, "%c", leads[tails] | code_point >> 6 * tails);
	while (tails--)
		lb_buffer_printf(out, "%c", 0x80 | (code_point >> 6 * tails & 0x3f));
}

/* As Windows' editors can save it. iconv() needs modules that a static build cannot load. */
static bool convert_utf16(struct lb_buffer *contents)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer wide = *contents;
	bool big_endian = wide.bytes[0] == 0xfe;
	uint32_t high = 0; /* the first of a pair of surrogates */

	*contents = (struct lb_buffer){0};
	for (size_t i = 2; i + 1 < wide.size; i += 2) {
		uint32_t unit = wide.bytes[i + !big_endian] << 8 | wide.bytes[i + big_endian];

		if (!!high != ((unit & 0xfc00) == 0xdc00))
			return false;
		if (high)
			unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
		high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
		if (!high)
			put_utf8(contents, unit);
	}
	return wide.size % 2 == 0 && !high && !contents->failed;
}

/* They come with text that was copied from a web page, and look like any other space. */
static void replace_no_break_spaces(char *text)
{
	while ((text = strstr(text, NO_BREAK_SPACE)))
		memset(text, ' ', strlen(NO_BREAK_SPACE));
}

static void drop_utf8_mark(struct lb_buffer *contents)
{
	if (!lb_starts_with(lb_buffer_text(contents), UTF8_MARK))
		return;
	contents->size -= strlen(UTF8_MARK);
	memmove(contents->bytes, contents->bytes + strlen(UTF8_MARK), contents->size);
}

struct lb_error *lb_read_config_text(const char *path, struct lb_buffer *contents)
{
	/* O_NONBLOCK only for the opening, which a pipe with no writer would never finish. */
	LB_AUTOCLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || !lb_read_to_end(fd, MAX_FILE_SIZE, contents))
		return errno == EFBIG ? lb_error_new("%s is past the limit of %s for a config file",
						     path, lb_format_size(MAX_FILE_SIZE).text)
				      : lb_error_os(errno, "cannot read %s", path);

	const char *text = lb_buffer_text(contents);
	bool wide = lb_starts_with(text, "\xff\xfe") || lb_starts_with(text, "\xfe\xff");

	if ((wide && !convert_utf16(contents)) ||
	    strlen(lb_buffer_text(contents)) != contents->size)
		return lb_error_usage("%s is not a text file", path);
	if (contents->size)
		replace_no_break_spaces((char *)contents->bytes);
	drop_utf8_mark(contents);
	return NULL;
}
