#include "languages/v8/layout.h"

#include <stdio.h>

/* clang-format off */
static const struct lb_v8_release releases[] = {
	{
		/* Node.js 18 */
		.major = 10, .minor = 2,
		.names = {.closure_shared = 24, .shared_scope = 16, .shared_script = 32,
			  .shared_literal = 52},
		.bytecode_positions = 32, .bytecode_data = 56,
		.stream_header = 128, .code_is_stream = true,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
		.deopt_literals = 2, .deopt_serial = 5,
	},
	{
		/* Node.js 20 */
		.major = 11, .minor = 3,
		.names = {.closure_shared = 24, .shared_scope = 16, .shared_script = 32,
			  .shared_literal = 52},
		.bytecode_positions = 32, .bytecode_data = 54,
		.stream_header = 16,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
		.deopt_literals = 2, .deopt_serial = 5,
	},
	{
		/* Node.js 22 */
		.major = 12, .minor = 4,
		.names = {.closure_shared = 32, .shared_scope = 16, .shared_script = 32,
			  .shared_literal = 52},
		.bytecode_positions = 24, .bytecode_data = 64,
		.stream_header = 32, .stream_has_relocations = true,
		.code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
		.deopt_literals = 2, .deopt_serial = 5,
	},
	{
		/* Node.js 24 */
		.major = 13, .minor = 6,
		.names = {.closure_shared = 32, .shared_scope = 24, .shared_script = 40,
			  .shared_literal = 60, .scope_starts_with_position = true},
		.bytecode_positions = 24, .bytecode_data = 64,
		.stream_header = 32, .stream_has_relocations = true,
		.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.safepoint_count = 4,
		.deopt_literals = 3, .deopt_serial = 6,
	},
};
/* clang-format on */

/* 0 where there is no such symbol. */
static uint32_t constant(struct lb_vm *vm, const char *name)
{
	uint64_t address = lb_vm_symbol(vm, name).address;

	return address ? lb_memory_u32(vm->memory, address) : 0;
}

static bool read_types(struct lb_vm *vm, struct lb_v8_layout *layout)
{
	const struct {
		uint32_t *value;
		const char *symbol;
	} wanted[] = {
		{&layout->type.closure, "v8dbg_type_JSFunction__*"},
		{&layout->at.names.shared_type, "v8dbg_type_SharedFunctionInfo__*"},
		{&layout->at.names.script_type, "v8dbg_type_Script__*"},
		{&layout->at.names.scope_type, "v8dbg_type_ScopeInfo__*"},
		{&layout->type.bytecode, "v8dbg_type_BytecodeArray__*"},
		{&layout->type.interpreter_data, "v8dbg_type_InterpreterData__*"},
		{&layout->type.vector, "v8dbg_type_FeedbackVector__*"},
		{&layout->type.code, "v8dbg_type_Code__*"},
		{&layout->type.stream, layout->at.code_is_stream
					       ? "v8dbg_type_Code__*"
					       : "v8dbg_type_InstructionStream__*"},
		{&layout->baseline_kind, "v8dbg_CodeKindBaseline"},
	};

	for (size_t i = 0; i < LB_COUNT(wanted); i++)
		if (!(*wanted[i].value = constant(vm, wanted[i].symbol)))
			return false;
	return true;
}

/* Pointer compression and the sandbox, as in Electron, move everything. */
static bool is_usual_build(struct lb_vm *vm, const struct lb_v8_release *at)
{
	return constant(vm, "v8dbg_TaggedSize") == 8 &&
	       constant(vm, "v8dbg_class_JSFunction__shared__*") == at->names.closure_shared &&
	       constant(vm, "v8dbg_class_SharedFunctionInfo__flags__*") + 4 ==
		       at->names.shared_literal &&
	       constant(vm, "v8dbg_class_BytecodeArray__data__*") == at->bytecode_data;
}

static void read_bytecode_sizes(struct lb_vm *vm, struct lb_v8_layout *layout)
{
	struct lb_vm_symbol table = lb_vm_symbol(vm, LB_V8_BYTECODE_SIZES);

	if (table.size && table.size <= sizeof(layout->bytecode_sizes) &&
	    lb_memory_read(vm->memory, table.address, layout->bytecode_sizes, table.size))
		layout->opcode_count = table.size / 3;
}

enum lb_vm_status lb_v8_read_layout(struct lb_vm *vm)
{
	struct lb_v8_layout *layout = vm->binary_state;
	uint64_t failures = lb_memory_failures(vm->memory);
	uint32_t major = constant(vm, LB_V8_MAJOR), minor = constant(vm, LB_V8_MINOR);
	uint32_t build = constant(vm, LB_V8_BUILD);

	for (size_t i = 0; i < LB_COUNT(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			layout->at = releases[i];

	/* arm64's frames and prologues differ, and have not been tested. */
	bool is_known = vm->arch == LB_ARCH_X86_64 && layout->at.major &&
			is_usual_build(vm, &layout->at) && read_types(vm, layout);

	layout->regexp_frame = constant(vm, "v8dbg_frametype_IrregexpFrame");
	read_bytecode_sizes(vm, layout);
	if (lb_memory_failures(vm->memory) != failures)
		return LB_VM_NOT_YET;
	snprintf(vm->version, sizeof(vm->version), "%hu.%hu.%u", (uint16_t)major, (uint16_t)minor,
		 build);
	return is_known ? LB_VM_READY : LB_VM_UNSUPPORTED;
}
