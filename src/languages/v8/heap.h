/* Objects in V8's heap. All of these take any word, and give 0 for what is no object. */
#pragma once

#include "base/cursor.h"
#include "languages/v8/layout.h"

/* What a key of the process's cache stands for. Entries of two kinds never share a key. */
enum lb_v8_key_kind {
	LB_V8_KEY_FUNCTION = 1,
	LB_V8_KEY_SCRIPT,
	LB_V8_KEY_BYTECODE,
	LB_V8_KEY_CODE,
	LB_V8_KEY_CODE_START,
	LB_V8_KEY_EMPTY_PAGE,
	LB_V8_KEY_ISOLATE,
	LB_V8_KEY_REGEXP,
};

static inline uint64_t lb_v8_key(enum lb_v8_key_kind kind, uint64_t value)
{
	return value << 4 | kind;
}

static inline void *lb_v8_recall(struct lb_vm *vm, enum lb_v8_key_kind kind, uint64_t value)
{
	struct lb_vm_code *entry = lb_vm_recall(vm, lb_v8_key(kind, value));

	return entry ? entry->data : NULL;
}

static inline void *lb_v8_remember(struct lb_vm *vm, enum lb_v8_key_kind kind, uint64_t value,
				   const void *data, size_t size)
{
	struct lb_vm_code *entry =
		lb_vm_remember(vm, lb_v8_key(kind, value), NULL, NULL, data, size);

	return entry ? entry->data : NULL;
}

static inline uint64_t lb_v8_field(struct lb_vm *vm, uint64_t object, uint64_t offset)
{
	return lb_v8_is_object(object) ? lb_memory_u64(vm->memory, object - 1 + offset) : 0;
}

static inline uint32_t lb_v8_u32(struct lb_vm *vm, uint64_t object, uint64_t offset)
{
	return lb_v8_is_object(object) ? lb_memory_u32(vm->memory, object - 1 + offset) : 0;
}

static inline uint32_t lb_v8_integer(struct lb_vm *vm, uint64_t object, uint64_t offset)
{
	uint64_t word = lb_v8_field(vm, object, offset);

	return (uint32_t)word ? 0 : word >> 32;
}

/* Of any array of words. The bit that makes a reference weak is cleared. */
static inline uint64_t lb_v8_element(struct lb_vm *vm, uint64_t array, uint32_t index)
{
	if (index >= lb_v8_integer(vm, array, LB_V8_ARRAY_LENGTH))
		return 0;
	return lb_v8_field(vm, array, LB_V8_ARRAY_DATA + 8 * (uint64_t)index) & ~(uint64_t)2;
}

uint32_t lb_v8_type(struct lb_vm *vm, uint64_t object);
/* The first `limit` bytes of an array of bytes, in scratch memory. Failed if it cannot be read. */
struct lb_cursor lb_v8_bytes(struct lb_vm *vm, uint64_t array, size_t limit);

bool lb_v8_is_string(struct lb_vm *vm, uint64_t object);
uint32_t lb_v8_string_length(struct lb_vm *vm, uint64_t string);
/* Copies a part of a string, however it is stored, as UTF-16. */
bool lb_v8_string_units(struct lb_vm *vm, uint64_t string, uint32_t from, uint32_t count,
			uint16_t *units);
/* Both give as much as fits, as UTF-8. The second gives false, and "", for what is no string. */
void lb_v8_decode_text(struct lb_cursor characters, bool is_one_byte, char text[LB_VM_MAX_NAME]);
bool lb_v8_string_text(struct lb_vm *vm, uint64_t string, char text[LB_VM_MAX_NAME]);
