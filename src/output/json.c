#include "output/json.h"

#include <math.h>

#include "base/text.h"

#define WRITE_SIZE (64 * LB_KIB)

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

static inline bool is_plain(char c, bool in_html)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\' &&
	       !(in_html && (c == '<' || c == '>' || c == '&'));
}

/* Writes one character that is not plain ASCII, and gives its length. */
static size_t put_special(struct lb_json *json, const char *text)
{
	uint32_t point = 0xfffd;
	size_t length = lb_utf8_decode(text, &point);

	if (point == '"' || point == '\\')
		put(json, (char[]){'\\', *text}, 2);
	else if (point == '\n')
		put(json, "\\n", 2);
	else if (!length || point < 0xa0 || lb_reorders_text(point))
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
	while (*text) {
		size_t plain = 0;

		while (is_plain(text[plain], json->in_html))
			plain++;
		put(json, text, plain);
		text += plain;
		if (*text)
			text += put_special(json, text);
	}
	put(json, "\"", 1);
}

struct lb_json *lb_json_key(struct lb_json *json, const char *key)
{
	lb_json_string(json, key);
	put(json, ":", 1);
	json->after_value = false;
	return json;
}

static void put_integer(struct lb_json *json, uint64_t magnitude, bool negative)
{
	char digits[24];
	char *end = digits + sizeof(digits), *first = end;

	do
		*--first = '0' + magnitude % 10;
	while (magnitude /= 10);
	if (negative)
		*--first = '-';
	lb_json_raw(json, first, end - first);
}

void lb_json_unsigned(struct lb_json *json, uint64_t number)
{
	put_integer(json, number, false);
}

void lb_json_signed(struct lb_json *json, int64_t number)
{
	put_integer(json, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0);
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
