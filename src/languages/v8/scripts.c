#include "languages/v8/scripts.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/collections/search.h"
#include "base/text.h"
#include "languages/v8/heap.h"

#define MAX_SCANNED (12 * LB_MIB) /* characters */
#define CHUNK 16384

struct script {
	uint32_t id;
	int32_t line_offset;
	uint32_t scanned; /* positions from here on have no line */
	uint32_t count;
	uint32_t line_ends[];
};

/* CR LF counts once, at the LF. */
static bool ends_line(uint16_t unit, uint16_t next)
{
	return unit == '\n' || (unit == '\r' && next != '\n') || unit == 0x2028 || unit == 0x2029;
}

static void scan(struct lb_vm *vm, uint64_t source, uint32_t length, struct script *script,
		 size_t capacity)
{
	uint16_t units[CHUNK + 1];

	while (script->scanned < length) {
		uint32_t count = LB_MIN(length - script->scanned, CHUNK + 1);

		if (!lb_v8_string_units(vm, source, script->scanned, count, units))
			return;
		if (count > CHUNK)
			count = CHUNK;
		else
			units[count] = 0;
		for (uint32_t i = 0; i < count; i++, script->scanned++) {
			if (!ends_line(units[i], units[i + 1]))
				continue;
			if (script->count == capacity)
				return;
			script->line_ends[script->count++] = script->scanned;
		}
	}
	script->scanned++; /* a function's implicit return can be just past the end */
}

static void decode_file_url(char *name)
{
	const char *from = name + strlen("file://");

	while (*from && *from != '?' && *from != '#') {
		if (*from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
			*name++ = strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
			from += 3;
		} else {
			*name++ = *from++;
		}
	}
	*name = '\0';
}

/* An ES module goes by its URL, and a data: URL is the whole source. */
void lb_v8_name_file(char name[LB_VM_MAX_NAME])
{
	if (lb_starts_with(name, "file://"))
		decode_file_url(name);
	else if (!*name || lb_starts_with(name, "data:"))
		lb_copy_text(name, LB_VM_MAX_NAME, "<eval>");
}

static bool read_name(struct lb_vm *vm, uint64_t script, char name[LB_VM_MAX_NAME])
{
	uint64_t string = lb_v8_field(vm, script, LB_V8_SCRIPT_NAME);

	if (lb_v8_type(vm, string) == LB_V8_NO_TYPE ||
	    (!lb_v8_string_text(vm, string, name) && lb_v8_is_string(vm, string)))
		return false;
	lb_v8_name_file(name);
	return true;
}

static struct lb_vm_code *read_script(struct lb_vm *vm, uint64_t key, uint64_t address, uint32_t id)
{
	char name[LB_VM_MAX_NAME];

	if (lb_v8_type(vm, address) != lb_v8_layout(vm)->at.names.script_type ||
	    lb_v8_integer(vm, address, LB_V8_SCRIPT_ID) != id || !read_name(vm, address, name))
		return NULL;

	uint64_t source = lb_v8_field(vm, address, LB_V8_SCRIPT_SOURCE);
	uint32_t whole = lb_v8_string_length(vm, source), length = LB_MIN(whole, MAX_SCANNED);
	size_t capacity = LB_MIN(length, 1024 + length / 8);
	struct script *script = lb_vm_scratch(vm, sizeof(*script) + capacity * sizeof(uint32_t));

	if (!script)
		return NULL;
	script->id = id;
	script->line_offset = lb_v8_integer(vm, address, LB_V8_SCRIPT_LINE_OFFSET);
	if (length)
		scan(vm, source, length, script, capacity);
	return lb_vm_remember(vm, key, NULL, name, script,
			      sizeof(*script) + script->count * sizeof(uint32_t));
}

struct lb_vm_code *lb_v8_script(struct lb_vm *vm, uint64_t address, uint32_t id)
{
	uint64_t key = lb_v8_key(LB_V8_KEY_SCRIPT, address ^ (uint64_t)id << 44);
	struct lb_vm_code *known = lb_vm_recall(vm, key);

	if (known && ((const struct script *)known->data)->id == id)
		return known;
	return read_script(vm, key, address, id);
}

uint32_t lb_v8_line(const struct lb_vm_code *entry, uint32_t position)
{
	const struct script *script = entry ? entry->data : NULL;

	if (!script || position >= script->scanned)
		return 0;

	int64_t before = LB_COUNT_BEFORE(script->count, i, script->line_ends[i] < position);

	return LB_MAX(before + 1 + script->line_offset, 0);
}
