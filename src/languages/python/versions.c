/*
 * Up to 3.12 a layout is a row here, from that version's headers; patch releases keep it. From 3.13
 * offsets do move, and _PyRuntime starts with a table of them, whose own layout is a row here.
 */
#include "languages/python/versions.h"

#include <stdio.h>

#define FIRST_MINOR 8
#define FIRST_WITH_TABLE 13
#define FINAL_RELEASE 0xf0
#define COOKIE "xdebugpy"
#define TABLE_WORDS 96

#define COMMON                                                                                     \
	.gil_holder = 8, .gil_locked = 16, .thread_next = 8, .thread_interpreter = 16,             \
	.object_type = 8, .type_name = 24, .bytes_size = 16, .bytes_data = 32,                     \
	.string_length = 16, .string_state = 32, .string_kind_shift = 2
#define WITH_FRAME_OBJECTS                                                                         \
	COMMON, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_id = 176,            \
		.thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_name = 112,      \
		.code_file = 104, .code_lines = 120, .code_first_line = 40,                        \
		.string_ascii_data = 48
#define WITH_INLINED_CALLS                                                                         \
	COMMON, .runtime_interpreters = 40, .thread_cframe = 56, .frame_position = 56,             \
		.code_name = 128, .code_file = 112, .code_lines = 136

static const struct lb_python_layout layouts[] = {
	{8, WITH_FRAME_OBJECTS, .runtime_gil = 1152, .collecting = 544, .frame_position = 104},
	{9, WITH_FRAME_OBJECTS, .runtime_gil = 352, .collecting = 816, .frame_position = 104},
	{10, WITH_FRAME_OBJECTS, .runtime_gil = 352, .collecting = 816, .frame_position = 96,
	 .thread_cframe = 48, .cframe_previous = 8},
	{11, WITH_INLINED_CALLS, .runtime_gil = 360, .interpreter_threads = 16, .collecting = 848,
	 .thread_id = 152, .thread_datastack_top = 304, .cframe_previous = 16, .cframe_frame = 8,
	 .frame_previous = 48, .frame_code = 32, .frame_mark = 68, .code_first_line = 72,
	 .code_bytecode = 184, .string_ascii_data = 48},
	{12, WITH_INLINED_CALLS, .interpreter_gil = 384, .interpreter_threads = 72,
	 .collecting = 312, .thread_id = 136, .thread_datastack_top = 240, .cframe_previous = 8,
	 .frame_previous = 8, .frame_mark = 70, .code_first_line = 68, .code_bytecode = 192,
	 .string_ascii_data = 40},
};

/* A field of the layout, and which word of _Py_DebugOffsets has it in 3.13, 3.14 and 3.15. */
#define WORD(field, ...)                                                                           \
	{                                                                                          \
		offsetof(struct lb_python_layout, field), sizeof(layouts->field),                  \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

static const struct {
	uint8_t offset, size;
	uint8_t words[3];
} from_table[] = {
	WORD(is_free_threaded, 2, 2, 2),      WORD(runtime_interpreters, 5, 5, 5),
	WORD(interpreter_next, 8, 8, 8),      WORD(interpreter_threads, 9, 9, 9),
	WORD(interpreter_gil, 14, 15, 15),    WORD(gil_locked, 17, 18, 18),
	WORD(gil_holder, 18, 19, 19),	      WORD(thread_next, 21, 24, 24),
	WORD(thread_interpreter, 22, 25, 25), WORD(thread_frame, 23, 26, 26),
	WORD(thread_id, 24, 27, 30),	      WORD(thread_state, 27, 30, 33),
	WORD(frame_previous, 29, 32, 40),     WORD(frame_code, 30, 33, 41),
	WORD(frame_position, 31, 34, 42),     WORD(frame_mark, 33, 36, 44),
	WORD(frame_tlbc_index, 0, 38, 46),    WORD(code_file, 35, 40, 48),
	WORD(code_name, 37, 42, 50),	      WORD(code_lines, 38, 43, 51),
	WORD(code_first_line, 39, 44, 52),    WORD(code_bytecode, 43, 48, 56),
	WORD(code_tlbc, 0, 49, 57),	      WORD(object_type, 45, 51, 59),
	WORD(type_name, 47, 53, 61),	      WORD(bytes_size, 65, 75, 87),
	WORD(bytes_data, 66, 76, 88),	      WORD(string_state, 68, 78, 90),
	WORD(string_length, 69, 79, 91),      WORD(string_ascii_data, 70, 80, 92),
	WORD(collecting, 72, 82, 95),
};

/* What turns some of those into the offsets that the walker wants. */
static const struct {
	uint8_t gc_word, gil_word; /* where an interpreter has these two */
	uint8_t state_after_status;
} adjustments[] = {{10, 15, 8}, {11, 16, 12}, {11, 16, 16}};

static bool read_table(const uint64_t *table, unsigned minor, struct lb_python_layout *layout)
{
	size_t row = minor - FIRST_WITH_TABLE;

	*layout = (struct lb_python_layout){minor};
	for (size_t i = 0; i < LB_COUNT(from_table); i++) {
		uint8_t word = from_table[i].words[row];
		uint64_t value = word ? table[word] : 0;

		if (value >> 8 * from_table[i].size)
			return false;
		memcpy((uint8_t *)layout + from_table[i].offset, &value, from_table[i].size);
	}
	layout->collecting += table[adjustments[row].gc_word];
	layout->gil_locked -= table[adjustments[row].gil_word];
	layout->gil_holder -= table[adjustments[row].gil_word];
	layout->thread_state += adjustments[row].state_after_status;
	layout->string_kind_shift = layout->is_free_threaded && minor >= 14 ? 8 : 2;
	return true;
}

/* The size that covers a word at each of the offsets. */
#define SIZE_FOR(...)                                                                              \
	size_for((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static uint8_t size_for(const uint8_t *offsets, size_t count)
{
	unsigned size = 0;

	for (size_t i = 0; i < count; i++)
		size = LB_MAX(size, offsets[i] / 8 * 8 + 8u);
	return LB_MIN(size, UINT8_MAX);
}

uint64_t lb_python_runtime(const struct lb_vm *vm)
{
	return lb_vm_symbol(vm, "_PyRuntime").address ?: lb_vm_symbol(vm, ".PyRuntime").address;
}

/*
 * Nothing states the version before 3.11, but each added functions. Where a static binary has been
 * stripped even of those, _PyRuntime's own section is left, which grew greatly each time.
 */
static unsigned infer_minor(const struct lb_vm *vm)
{
	uint64_t size = lb_vm_symbol(vm, ".PyRuntime").size;

	if (size)
		return size < LB_KIB				    ? 10
		       : size > 160 * LB_KIB && size < 165 * LB_KIB ? 11
		       : size > 445 * LB_KIB && size < 455 * LB_KIB ? 12
								    : 0;
	return lb_vm_symbol(vm, "PyIter_Send").address		       ? 10
	       : lb_vm_symbol(vm, "PyFrame_GetCode").address	       ? 9
	       : lb_vm_symbol(vm, "PyCode_NewWithPosOnlyArgs").address ? 8
								       : 0;
}

/* `version` is as in sys.hexversion. */
static void name_version(struct lb_vm *vm, uint32_t version)
{
	const char *level = (version & 0xf0) == 0xa0 ? "a" : (version & 0xf0) == 0xb0 ? "b" : "rc";
	int length = snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", version >> 24,
			      version >> 16 & 0xff, version >> 8 & 0xff);

	if ((version & 0xff) != FINAL_RELEASE)
		snprintf(vm->version + length, sizeof(vm->version) - length, "%s%u", level,
			 version & 0xf);
}

enum lb_vm_status lb_python_find_layout(struct lb_vm *vm, struct lb_python_layout *layout)
{
	uint64_t runtime = lb_python_runtime(vm), stated = lb_vm_symbol(vm, "Py_Version").address;
	uint64_t table[TABLE_WORDS] = {0}, failures = lb_memory_failures(vm->memory);
	uint32_t version = stated ? lb_memory_u32(vm->memory, stated) : 0;
	unsigned minor = stated ? version >> 16 & 0xff : infer_minor(vm);

	if (runtime && (!minor || minor >= FIRST_WITH_TABLE))
		lb_memory_read(vm->memory, runtime, table, sizeof(table));

	bool has_table = memcmp(table, COOKIE, strlen(COOKIE)) == 0;

	/* Until the loader has mapped a library's data, other bytes of its file are there. */
	if (lb_memory_failures(vm->memory) != failures || (stated && version >> 24 != 3))
		return LB_VM_NOT_YET;
	if (has_table)
		minor = (version = table[1]) >> 16 & 0xff;
	if (version)
		name_version(vm, version);
	else if (minor)
		snprintf(vm->version, sizeof(vm->version), "3.%u", minor);
	else
		strcpy(vm->version, "3.7 or older");

	if (vm->arch != LB_ARCH_X86_64 || !runtime || minor < FIRST_MINOR ||
	    minor >= FIRST_WITH_TABLE + LB_COUNT(adjustments) ||
	    (version && (version & 0xff) != FINAL_RELEASE))
		return LB_VM_UNSUPPORTED;
	if (minor < FIRST_WITH_TABLE)
		*layout = layouts[minor - FIRST_MINOR];
	else if (!has_table)
		return LB_VM_NOT_YET;
	else if (!read_table(table, minor, layout))
		return LB_VM_UNSUPPORTED;
	layout->frame_size =
		SIZE_FOR(layout->frame_previous, layout->frame_code, layout->frame_position,
			 layout->frame_mark, layout->frame_tlbc_index);
	layout->code_size = SIZE_FOR(layout->code_name, layout->code_file, layout->code_lines,
				     layout->code_first_line, layout->code_tlbc);
	return LB_VM_READY;
}
