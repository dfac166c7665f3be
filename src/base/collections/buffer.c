#include "base/collections/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/collections/vector.h"

#define VARINT_MAX_BYTES 10

uint8_t *lb_buffer_reserve(struct lb_buffer *buffer, size_t size)
{
	size_t wanted;

	if (buffer->failed || __builtin_add_overflow(buffer->size, size, &wanted) ||
	    ((wanted > buffer->capacity || !buffer->bytes) &&
	     !lb_vector_grow(&buffer->bytes, &buffer->capacity, wanted, 1))) {
		buffer->failed = true;
		return NULL;
	}
	return buffer->bytes + buffer->size;
}

void lb_buffer_put(struct lb_buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *end = size ? lb_buffer_reserve(buffer, size) : NULL;

	if (!end)
		return;
	memcpy(end, bytes, size);
	buffer->size += size;
}

void lb_buffer_put_string(struct lb_buffer *buffer, const char *text)
{
	lb_buffer_put(buffer, text ?: "", strlen(text ?: "") + 1);
}

void lb_buffer_put_varint(struct lb_buffer *buffer, uint64_t value)
{
	uint8_t *end = lb_buffer_reserve(buffer, VARINT_MAX_BYTES);

	if (!end)
		return;
	for (; value >= 0x80; value >>= 7)
		*end++ = (uint8_t)value | 0x80;
	*end++ = (uint8_t)value;
	buffer->size = end - buffer->bytes;
}

void lb_buffer_printf(struct lb_buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *end = (char *)lb_buffer_reserve(buffer, length + 1);

	if (!end)
		return;
	va_start(arguments, format);
	vsnprintf(end, length + 1, format, arguments);
	va_end(arguments);
	buffer->size += length;
}

const char *lb_buffer_text(struct lb_buffer *buffer)
{
	uint8_t *end = lb_buffer_reserve(buffer, 1);

	if (!end)
		return "";
	*end = '\0';
	return (const char *)buffer->bytes;
}

void lb_buffer_clear(struct lb_buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

void lb_buffer_release(struct lb_buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct lb_buffer){0};
}
