/* Takes an x86-64 instruction apart far enough to know its length and what it does to the stack. */
#pragma once

#include "base/cursor.h"

#define LB_X86_TWO_BYTE 0x100 /* added to an opcode that follows 0x0f */
#define LB_X86_VECTOR 0x200   /* the opcode of any instruction from the longer maps */
#define LB_X86_NO_BASE 16
#define LB_X86_RIP_BASE 17

/* Registers are numbered as in the encoding: ax cx dx bx sp bp si di r8... */
struct lb_x86_instruction {
	uint16_t opcode;
	uint8_t reg;	 /* the register in the opcode or in ModRM, or the opcode's extension */
	uint8_t base;	 /* ModRM's other register, or the base of its address */
	bool in_memory;	 /* ModRM names an address */
	bool is_indexed; /* which has an index register */
	int64_t displacement;
	int64_t immediate;
};

/* Moves `code` past the instruction. False where it is invalid or cut off. */
bool lb_x86_decode(struct lb_cursor *code, struct lb_x86_instruction *instruction);
