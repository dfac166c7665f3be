/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where CRuby keeps what the walker needs. Both sides are built from this file. */
#pragma once

#include <stdint.h>

/* Offsets in bytes that all versions share, named after Ruby's own fields. */
enum {
	RUBY_EC_VM_STACK = 0,
	RUBY_EC_VM_STACK_SIZE = 8,
	RUBY_EC_CFP = 16,
	RUBY_EC_INTERRUPT_FLAG = 32,
	RUBY_EC_THREAD = 48,
	RUBY_THREAD_RACTOR = 24,
	RUBY_THREAD_VM = 32,
	RUBY_VM_MAIN_THREAD = 40,
	RUBY_FRAME_PC = 0,
	RUBY_FRAME_ISEQ = 16,
	RUBY_FRAME_EP = 32,
	RUBY_ISEQ_BODY = 16,
	RUBY_BODY_SIZE = 4,
	RUBY_BODY_ENCODED = 8,
	RUBY_BODY_PATH = 64,
	RUBY_BODY_LABEL = 80,
	RUBY_INFO_SIZE = 16, /* these two from `body_insns_info` */
	RUBY_INFO_RANKS = 24,
	RUBY_SVAR_METHOD = 8,
	RUBY_METHOD_DEFINITION = 16,
	RUBY_METHOD_OWNER = 32,
	RUBY_DEFINITION_ISEQ = 8,
	RUBY_CLASS_ATTACHED = 128, /* these two from 3.3 */
	RUBY_CLASS_PATH = 152,
	RUBY_STRING_LENGTH = 16,
	RUBY_STRING_POINTER = 24,
	RUBY_ARRAY_EMBEDDED = 16,
};

/* Those that differ. This is a process's entry in the table of the walkers. */
struct lb_ruby_layout {
	uint8_t minor;
	uint8_t frame_size;
	uint8_t body_insns_info;
	/* In 3.1 a thread is its own native thread, and `thread_native` is 0. */
	uint8_t thread_ec, thread_native, native_tid, native_condition;
	uint16_t thread_unblock, ractor_running_ec;
	uint16_t singleton_flag; /* 0 where a class's name is not at a fixed place */

	/* These are a build's own. `vm_objspace` is 0 where they are unknown. */
	uint16_t vm_objspace;
	uint8_t objspace_flags, during_gc_mask;
};

/* The parts that describe a method or a block. */
enum lb_ruby_part {
	LB_RUBY_LABEL,
	LB_RUBY_PATH,
	LB_RUBY_CLASS, /* optional; `form` is the character that goes before the label */
};

/* A frame's position is its line, and for the innermost control frame also this. */
#define LB_RUBY_IS_INNERMOST 0x800000
#define LB_RUBY_LINE_MASK (LB_RUBY_IS_INNERMOST - 1)
