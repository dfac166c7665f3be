/*
 * Where one build of V8 keeps things.
 *
 * V8 exports constants for debuggers, named v8dbg_*, but a script scrapes them from its source and
 * misses different ones in each release. So the numbers of its types, which a build's options
 * shift, come from there, and the offsets from a table of the releases that have been tested.
 */
#pragma once

#include "languages/v8/objects.h"
#include "languages/vm.h"

struct lb_v8_release {
	uint8_t major, minor;

	struct lb_v8_names names; /* its types are filled in for each build */
	uint8_t bytecode_positions, bytecode_data;

	uint8_t stream_header; /* the size of what precedes machine code */
	bool code_is_stream;   /* else they are two objects, which point to each other */
	bool stream_has_relocations;
	uint8_t code_data, code_positions, code_flags, code_size;
	uint8_t safepoint_count; /* within Maglev's table */
	/* Indexes into deoptimization data. */
	uint8_t deopt_literals, deopt_serial;
};

struct lb_v8_layout {
	struct lb_v8_release at;
	struct {
		uint32_t closure, bytecode, interpreter_data, vector, code, stream;
	} type;
	uint32_t baseline_kind;
	uint32_t regexp_frame; /* its type; 0 where those frames have none */

	/* A row for each width of operands. Without its symbol, `opcode_count` is 0. */
	uint32_t opcode_count;
	uint8_t bytecode_sizes[3 * 256];
};

#define LB_V8_MAJOR "_ZN2v88internal7Version6major_E"
#define LB_V8_MINOR "_ZN2v88internal7Version6minor_E"
#define LB_V8_BUILD "_ZN2v88internal7Version6build_E"
#define LB_V8_BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define LB_V8_LAYOUT_SYMBOLS                                                                       \
	LB_V8_MAJOR, LB_V8_MINOR, LB_V8_BUILD, LB_V8_BYTECODE_SIZES, "v8dbg_TaggedSize",           \
		"v8dbg_CodeKindBaseline", "v8dbg_frametype_IrregexpFrame",                         \
		"v8dbg_type_JSFunction__*", "v8dbg_type_SharedFunctionInfo__*",                    \
		"v8dbg_type_Script__*", "v8dbg_type_ScopeInfo__*", "v8dbg_type_BytecodeArray__*",  \
		"v8dbg_type_InterpreterData__*", "v8dbg_type_FeedbackVector__*",                   \
		"v8dbg_type_Code__*", "v8dbg_type_InstructionStream__*",                           \
		"v8dbg_class_JSFunction__shared__*", "v8dbg_class_SharedFunctionInfo__flags__*",   \
		"v8dbg_class_BytecodeArray__data__*"

/* Fills in the binary's state, which is a struct lb_v8_layout. */
enum lb_vm_status lb_v8_read_layout(struct lb_vm *vm);

static inline const struct lb_v8_layout *lb_v8_layout(const struct lb_vm *vm)
{
	return vm->binary_state;
}
