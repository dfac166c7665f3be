#include "languages/hotspot/scopes.h"

#include "base/collections/search.h"
#include "languages/hotspot/methods.h"
#include "languages/hotspot/numbers.h"

#define MAX_DESCRIPTIONS 1000000
#define MAX_METHODS 65536

struct lb_jvm_scopes lb_jvm_scopes_of(struct lb_vm *vm, const struct lb_jvm_blob *blob)
{
	uint64_t start = blob->start, end;
	/* From 23, the tables are outside the code cache. */
	bool is_apart = lb_jvm_has(vm, LB_JVM_NMETHOD_IMMUTABLE_DATA);
	uint64_t tables = is_apart ? lb_jvm_get(vm, start, LB_JVM_NMETHOD_IMMUTABLE_DATA) : start;
	struct lb_jvm_scopes scopes = {
		.code = blob->code,
		.descriptions = tables + lb_jvm_get(vm, start, LB_JVM_NMETHOD_PCS),
		.data = lb_jvm_get_address(vm, start, LB_JVM_NMETHOD_SCOPES, tables),
	};

	end = is_apart ? scopes.data : start + lb_jvm_get(vm, start, LB_JVM_NMETHOD_DEPENDENCIES);
	scopes.count = (end - scopes.descriptions) / lb_jvm_layout(vm)->sizes[LB_JVM_PC_DESC];
	if (scopes.count > MAX_DESCRIPTIONS)
		scopes.count = 0;
	if (lb_jvm_has(vm, LB_JVM_BLOB_MUTABLE_DATA))
		scopes.methods = lb_jvm_get(vm, start, LB_JVM_BLOB_MUTABLE_DATA) +
				 lb_jvm_get(vm, start, LB_JVM_BLOB_RELOCATIONS_SIZE);
	else
		scopes.methods = (is_apart ? blob->code_end : start) +
				 lb_jvm_get(vm, start, LB_JVM_NMETHOD_METADATA);
	return scopes;
}

static int32_t field_of(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, size_t index,
			enum lb_jvm_field field)
{
	size_t size = lb_jvm_layout(vm)->sizes[LB_JVM_PC_DESC];

	return (int32_t)lb_jvm_get(vm, scopes->descriptions + index * size, field);
}

static uint32_t find(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint64_t pc, bool exact)
{
	int32_t offset = (int32_t)(pc - scopes->code);
	size_t index = LB_COUNT_BEFORE(scopes->count, i,
				       field_of(vm, scopes, i, LB_JVM_PC_OFFSET) < offset);

	if (index == scopes->count ||
	    (exact && field_of(vm, scopes, index, LB_JVM_PC_OFFSET) != offset))
		return 0;
	return field_of(vm, scopes, index, LB_JVM_PC_SCOPE);
}

uint32_t lb_jvm_scope_at(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint64_t pc)
{
	return find(vm, scopes, pc, true);
}

uint32_t lb_jvm_scope_after(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint64_t pc)
{
	return find(vm, scopes, pc + 1, false);
}

size_t lb_jvm_read_scopes(struct lb_vm *vm, const struct lb_jvm_scopes *scopes, uint32_t offset,
			  struct lb_jvm_scope chain[LB_JVM_MAX_SCOPES])
{
	size_t count = 0;

	for (; offset; count++) {
		uint8_t bytes[15];
		struct lb_cursor scope = lb_cursor_over(bytes, sizeof(bytes));

		if (count == LB_JVM_MAX_SCOPES ||
		    !lb_memory_read(vm->memory, scopes->data + offset, bytes, sizeof(bytes)))
			return 0;
		offset = lb_jvm_unpack(vm, &scope);

		/* Both count from 1. A position of 0 is the method's entry. */
		uint32_t number = lb_jvm_unpack(vm, &scope), position = lb_jvm_unpack(vm, &scope);

		if (!number || number > MAX_METHODS)
			return 0;

		uint64_t address = lb_memory_u64(vm->memory, scopes->methods + 8 * (number - 1));
		struct lb_vm_code *code = lb_jvm_checked_method(vm, address);
		const struct lb_jvm_method *method = code ? code->data : NULL;

		if (!method || position > method->bytecode_size + 1U)
			return 0;
		chain[count] = (struct lb_jvm_scope){address, method->lifetime.identity,
						     lb_jvm_line(vm, code, position - !!position)};
	}
	return count;
}
