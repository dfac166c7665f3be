/* UNSIGNED5, in which HotSpot packs its tables of lines and of scopes. */
#pragma once

#include "base/cursor.h"
#include "languages/hotspot/jvm.h"

/* Six more bits a byte, which is the last unless it is 192 or more. From 20, no byte is zero. */
static inline uint32_t lb_jvm_unpack(const struct lb_vm *vm, struct lb_cursor *bytes)
{
	uint32_t excluded = lb_jvm_layout(vm)->version >= 20, sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint8_t byte = lb_cursor_u8(bytes);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static inline int32_t lb_jvm_unpack_signed(const struct lb_vm *vm, struct lb_cursor *bytes)
{
	uint32_t number = lb_jvm_unpack(vm, bytes);

	return (int32_t)(number >> 1 ^ -(number & 1));
}
