#include "languages/python/lines.h"

#include "base/cursor.h"

#define NO_LINE_STEP (-128)

enum location_kind {
	ONE_LINE = 10, /* this and the next two add 0, 1 and 2; the lower ones stay on the line */
	NO_COLUMNS = 13,
	LONG_FORM = 14,
	NO_LOCATION = 15,
};

/* 3.8 and 3.9: pairs of a step in the bytecode, and the step in lines that it leads to. */
static bool by_steps(struct lb_cursor *cursor, uint32_t position, uint32_t *line)
{
	for (uint32_t start = 0; lb_cursor_left(cursor) >= 2;) {
		if ((start += lb_cursor_u8(cursor)) > position)
			return true;
		*line += (int8_t)lb_cursor_u8(cursor);
	}
	return false;
}

/* 3.10: pairs of a range's length, and the step to its line. */
static bool by_ranges(struct lb_cursor *cursor, uint32_t position, uint32_t *line)
{
	for (uint32_t end = 0; lb_cursor_left(cursor) >= 2;) {
		end += lb_cursor_u8(cursor);

		int8_t step = lb_cursor_u8(cursor);

		*line += step == NO_LINE_STEP ? 0 : step;
		if (end > position) {
			*line = step == NO_LINE_STEP ? 0 : *line;
			return true;
		}
	}
	return false;
}

/* Six bits a byte, the lowest first. The lowest of all is the sign. */
static uint32_t signed_varint(struct lb_cursor *cursor)
{
	uint32_t value = 0;

	for (unsigned shift = 0, more = true; more && shift < 32; shift += 6) {
		uint8_t byte = lb_cursor_u8(cursor);

		value |= (uint32_t)(byte & 0x3f) << shift;
		more = byte & 0x40;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries of varying length. Only an entry's first byte has its top bit set. */
static bool by_locations(struct lb_cursor *cursor, uint32_t position, uint32_t *line)
{
	for (uint32_t end = 0; lb_cursor_left(cursor);) {
		uint8_t first = lb_cursor_u8(cursor), kind = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			*line += signed_varint(cursor);
		else if (kind >= ONE_LINE && kind < NO_COLUMNS)
			*line += kind - ONE_LINE;
		if ((end += 2 * ((first & 7) + 1)) > position) {
			*line = kind == NO_LOCATION ? 0 : *line;
			return !cursor->failed;
		}
	}
	return false;
}

bool lb_python_line(const struct lb_python_lines *table, uint32_t position, uint32_t *line)
{
	struct lb_cursor cursor = lb_cursor_over(table->bytes, table->size);
	bool found;

	*line = table->first_line;
	/* The oldest format has no entry for its last line. */
	if (table->minor < 10)
		found = by_steps(&cursor, position, line) || table->is_whole;
	else if (table->minor == 10)
		found = by_ranges(&cursor, position, line);
	else
		found = by_locations(&cursor, position, line);
	if (!found || *line > INT32_MAX)
		*line = 0;
	return found || table->is_whole;
}
