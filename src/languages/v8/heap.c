#include "languages/v8/heap.h"

#include "languages/utf8.h"

#define MAX_STRING_DEPTH 32

uint32_t lb_v8_type(struct lb_vm *vm, uint64_t object)
{
	uint64_t map = lb_v8_field(vm, object, 0);
	uint16_t type;

	if (!lb_v8_is_object(map) ||
	    !lb_memory_read(vm->memory, map - 1 + LB_V8_MAP_TYPE, &type, sizeof(type)))
		return LB_V8_NO_TYPE;
	return type;
}

struct lb_cursor lb_v8_bytes(struct lb_vm *vm, uint64_t array, size_t limit)
{
	uint32_t length = lb_v8_integer(vm, array, LB_V8_ARRAY_LENGTH);
	size_t size = LB_MIN(length, limit);
	const void *bytes = size ? lb_vm_copy(vm, array - 1 + LB_V8_ARRAY_DATA, size) : "";
	struct lb_cursor cursor = lb_cursor_over(bytes, size);

	cursor.failed = !bytes;
	return cursor;
}

/* Zeroes would pass for a string's type, so its map must be one: the map of maps is its own. */
bool lb_v8_is_string(struct lb_vm *vm, uint64_t object)
{
	if (lb_v8_type(vm, object) >= LB_V8_FIRST_OTHER_TYPE)
		return false;

	uint64_t meta_map = lb_v8_field(vm, lb_v8_field(vm, object, 0), 0);

	return meta_map && lb_v8_field(vm, meta_map, 0) == meta_map;
}

uint32_t lb_v8_string_length(struct lb_vm *vm, uint64_t string)
{
	return lb_v8_is_string(vm, string) ? lb_v8_u32(vm, string, LB_V8_STRING_LENGTH) : 0;
}

static bool read_flat(struct lb_vm *vm, uint32_t type, uint64_t characters, uint32_t from,
		      uint32_t count, uint16_t *units)
{
	uint8_t *bytes = (uint8_t *)units;

	if (!(type & LB_V8_ONE_BYTE))
		return lb_memory_read(vm->memory, characters + 2 * (uint64_t)from, units,
				      2 * (size_t)count);
	if (!lb_memory_read(vm->memory, characters + from, bytes, count))
		return false;
	while (count--)
		units[count] = bytes[count];
	return true;
}

static bool read_units(struct lb_vm *vm, uint64_t string, uint32_t from, uint32_t count,
		       uint16_t *units, unsigned depth)
{
	if (!count)
		return true;
	if (depth++ == MAX_STRING_DEPTH || (uint64_t)from + count > lb_v8_string_length(vm, string))
		return false;

	uint32_t type = lb_v8_type(vm, string), split, head;
	uint64_t first;

	if ((type & LB_V8_REPRESENTATION) == LB_V8_SEQUENTIAL)
		return read_flat(vm, type, string - 1 + LB_V8_STRING_FIRST, from, count, units);
	first = lb_v8_field(vm, string, LB_V8_STRING_FIRST);
	switch (type & LB_V8_REPRESENTATION) {
	case LB_V8_EXTERNAL:
		return !(type & LB_V8_UNCACHED) &&
		       read_flat(vm, type, lb_v8_field(vm, string, LB_V8_STRING_SECOND), from,
				 count, units);
	case LB_V8_THIN:
		return read_units(vm, first, from, count, units, depth);
	case LB_V8_SLICED:
		return read_units(vm, first, from + lb_v8_integer(vm, string, LB_V8_STRING_SECOND),
				  count, units, depth);
	case LB_V8_CONCATENATED:
		split = lb_v8_string_length(vm, first);
		head = LB_MIN(lb_sub_or_zero(split, from), count);
		return read_units(vm, first, from, head, units, depth) &&
		       read_units(vm, lb_v8_field(vm, string, LB_V8_STRING_SECOND),
				  from + head - split, count - head, units + head, depth);
	default:
		return false;
	}
}

bool lb_v8_string_units(struct lb_vm *vm, uint64_t string, uint32_t from, uint32_t count,
			uint16_t *units)
{
	return read_units(vm, string, from, count, units, 0);
}

void lb_v8_decode_text(struct lb_cursor characters, bool is_one_byte, char text[LB_VM_MAX_NAME])
{
	char *next = text;

	while (lb_cursor_left(&characters) && next + 4 < text + LB_VM_MAX_NAME) {
		uint32_t point =
			is_one_byte ? lb_cursor_u8(&characters) : lb_cursor_u16(&characters);
		struct lb_cursor after_pair = characters;
		uint32_t second = lb_cursor_u16(&after_pair);

		if (point >> 10 == 0x36 && second >> 10 == 0x37) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (second & 0x3ff));
			characters = after_pair;
		}
		next = lb_put_utf8(next, point);
	}
	*next = '\0';
}

bool lb_v8_string_text(struct lb_vm *vm, uint64_t string, char text[LB_VM_MAX_NAME])
{
	uint16_t units[LB_VM_MAX_NAME];
	uint32_t length = lb_v8_string_length(vm, string), count = LB_MIN(length, LB_COUNT(units));
	bool is_read =
		lb_v8_is_string(vm, string) && lb_v8_string_units(vm, string, 0, count, units);

	lb_v8_decode_text(lb_cursor_over(units, is_read ? count * sizeof(*units) : 0), false, text);
	return is_read;
}
