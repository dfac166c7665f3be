/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where one build of CPython keeps what the walker needs. Both sides are built from this file. */
#pragma once

#include <stdint.h>

/* Offsets in bytes, named after CPython's own fields. One that a version lacks is 0. */
struct lb_python_layout {
	uint8_t minor;
	uint8_t is_free_threaded;

	/* Up to 3.11 the GIL is in the runtime, and in 3.8 so is `collecting`. */
	uint16_t runtime_interpreters, runtime_gil;
	uint16_t interpreter_next, interpreter_threads, interpreter_gil, collecting;
	uint16_t gil_holder, gil_locked;
	uint16_t thread_next, thread_interpreter, thread_id, thread_frame, thread_cframe;
	uint16_t thread_datastack_top, thread_state;

	uint8_t cframe_previous, cframe_frame;
	/* The mark is `is_entry` in 3.11, and then `owner`. A size covers the fields that are read.
	 */
	uint8_t frame_previous, frame_code, frame_position, frame_mark, frame_tlbc_index,
		frame_size;
	uint8_t code_name, code_file, code_lines, code_first_line, code_tlbc, code_size;
	uint16_t code_bytecode;
	uint8_t object_type, type_name;
	uint8_t bytes_size, bytes_data;
	uint8_t string_length, string_state, string_kind_shift, string_ascii_data;
};

/* A process's entry in the table of the walkers. */
struct lb_python_entry {
	uint64_t runtime; /* the address of _PyRuntime */
	struct lb_python_layout layout;
};

/* The parts that describe a code object. */
enum lb_python_part {
	LB_PYTHON_NAME, /* `form` is the width of a character, and `number` the first line */
	LB_PYTHON_FILE,
	LB_PYTHON_LINES,      /* the start of the line table; `number` is the whole one's size */
	LB_PYTHON_MORE_LINES, /* optional: a longer start, which is not part of the identity */
};
