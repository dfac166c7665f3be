#include "output/json.h"

#include <math.h>

#include "base/text.h"

#define WRITE_SIZE (64 * LB_KIB)
#define MAX_DIGITS 20

static inline void put(struct lb_json *json, const void *bytes, size_t size)
{
	struct lb_buffer *text = &json->text;

	if (text->capacity - text->size <= size) {
		lb_buffer_put(text, bytes, size);
		return;
	}
	memcpy(text->bytes + text->size, bytes, size);
	text->size += size;
}

static void write_out(struct lb_json *json)
{
	struct lb_buffer *text = &json->text;

	if (!json->file || !text->size)
		return;
	if (!text->failed && !json->write_error &&
	    fwrite(text->bytes, 1, text->size, json->file) != text->size)
		json->write_error = errno ? errno : EIO;
	text->size = 0;
}

static inline void begin_value(struct lb_json *json)
{
	if (json->text.size >= WRITE_SIZE)
		write_out(json);
	if (json->after_value)
		put(json, ",", 1);
	json->after_value = true;
}

static void open_with(struct lb_json *json, char bracket)
{
	begin_value(json);
	put(json, &bracket, 1);
	json->after_value = false;
}

static void close_with(struct lb_json *json, char bracket)
{
	put(json, &bracket, 1);
	json->after_value = true;
}

void lb_json_begin_object(struct lb_json *json)
{
	open_with(json, '{');
}

void lb_json_end_object(struct lb_json *json)
{
	close_with(json, '}');
}

void lb_json_begin_array(struct lb_json *json)
{
	open_with(json, '[');
}

void lb_json_end_array(struct lb_json *json)
{
	close_with(json, ']');
}

enum {
	PLAIN = 1,
	PLAIN_IN_HTML = 2,
	ALWAYS_PLAIN = PLAIN | PLAIN_IN_HTML,
};

/* clang-format off */
static const uint8_t plainness[256] = {
	[' ' ... '!'] = ALWAYS_PLAIN, ['#' ... '%'] = ALWAYS_PLAIN, ['\'' ... ';'] = ALWAYS_PLAIN,
	['='] = ALWAYS_PLAIN, ['?' ... '['] = ALWAYS_PLAIN, [']' ... '~'] = ALWAYS_PLAIN,
	['&'] = PLAIN, ['<'] = PLAIN, ['>'] = PLAIN,
};
/* clang-format on */

static inline bool is_plain(bool in_html, uint8_t byte)
{
	return plainness[byte] & (in_html ? PLAIN_IN_HTML : PLAIN);
}

/* Copies plain ASCII as far as the buffer has room, and gives its length. */
static inline size_t put_plain(struct lb_json *json, const char *text)
{
	struct lb_buffer *out = &json->text;
	bool in_html = json->in_html;
	size_t room = out->capacity - out->size, length = 0;
	uint8_t *to = room ? out->bytes + out->size : NULL;

	for (uint8_t byte; length < room && is_plain(in_html, byte = text[length]); length++)
		to[length] = byte;
	out->size += length;
	return length;
}

/* Writes any one character, and gives its length. */
static size_t put_character(struct lb_json *json, const char *text)
{
	uint32_t point = 0xfffd;
	size_t length = lb_utf8_decode(text, &point);

	if (point == '"' || point == '\\')
		put(json, (char[]){'\\', *text}, 2);
	else if (point == '\n')
		put(json, "\\n", 2);
	else if (!length || (point < 0xa0 && !is_plain(json->in_html, *text)) ||
		 lb_reorders_text(point))
		lb_buffer_printf(&json->text, "\\u%04x", point);
	else
		put(json, text, length);
	return length ? length : 1;
}

void lb_json_string(struct lb_json *json, const char *text)
{
	if (!text) {
		lb_json_null(json);
		return;
	}
	begin_value(json);
	put(json, "\"", 1);
	while (*(text += put_plain(json, text)))
		text += put_character(json, text);
	put(json, "\"", 1);
}

struct lb_json *lb_json_key(struct lb_json *json, const char *key)
{
	lb_json_string(json, key);
	put(json, ":", 1);
	json->after_value = false;
	return json;
}

/* In place: digits that are copied just after they were stored make the processor wait. */
static inline void put_digits(struct lb_json *json, uint64_t number, size_t at_least)
{
	struct lb_buffer *text = &json->text;
	size_t count = 1;

	if (text->capacity - text->size < MAX_DIGITS && !lb_buffer_reserve(text, MAX_DIGITS))
		return;
	for (uint64_t power = 10; count < MAX_DIGITS && number >= power; power *= 10)
		count++;
	count = LB_MAX(count, at_least);

	uint8_t *first = text->bytes + text->size;

	for (text->size += count; count--; number /= 10)
		first[count] = '0' + number % 10;
}

void lb_json_unsigned(struct lb_json *json, uint64_t number)
{
	begin_value(json);
	put_digits(json, number, 1);
}

void lb_json_signed(struct lb_json *json, int64_t number)
{
	begin_value(json);
	if (number < 0)
		put(json, "-", 1);
	put_digits(json, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void lb_json_thousandths(struct lb_json *json, uint64_t thousandths)
{
	lb_json_unsigned(json, thousandths / 1000);
	put(json, ".", 1);
	put_digits(json, thousandths % 1000, 3);
}

void lb_json_real(struct lb_json *json, double number)
{
	char digits[32];

	if (isfinite(number))
		lb_json_raw(json, digits, snprintf(digits, sizeof(digits), "%.10g", number));
	else
		lb_json_null(json);
}

void lb_json_bool(struct lb_json *json, bool flag)
{
	lb_json_raw(json, flag ? "true" : "false", flag ? 4 : 5);
}

void lb_json_null(struct lb_json *json)
{
	lb_json_raw(json, "null", 4);
}

void lb_json_raw(struct lb_json *json, const void *encoded, size_t size)
{
	begin_value(json);
	put(json, encoded, size);
}

void lb_json_break(struct lb_json *json)
{
	if (json->after_value)
		put(json, ",", 1);
	lb_json_end_line(json);
}

void lb_json_end_line(struct lb_json *json)
{
	put(json, "\n", 1);
	json->after_value = false;
}

struct lb_error *lb_json_flush(struct lb_json *json)
{
	write_out(json);
	if (json->text.failed)
		return lb_error_no_memory();
	return json->write_error ? lb_error_os(json->write_error, "cannot write the output") : NULL;
}

void lb_json_release(struct lb_json *json)
{
	lb_buffer_release(&json->text);
}
