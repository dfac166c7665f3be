#include "binary/x86_decode.h"

#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8
#define MAX_PREFIXES 14

/*
 * What follows each opcode, sixteen to a line (Intel's manual, volume 2, appendix A):
 *   .  nothing      m  ModRM               1 2 3 4 8  an immediate of that size
 *   p  a prefix     b  ModRM and a byte    z  an immediate of 2 or 4 bytes
 *   x  invalid      w  ModRM and a z       v  an immediate of 2, 4 or 8 bytes
 */
static const char one_byte_shapes[] = "mmmm1zxxmmmm1zxx"
				      "mmmm1zxxmmmm1zxx"
				      "mmmm1zpxmmmm1zpx"
				      "mmmm1zpxmmmm1zpx"
				      "pppppppppppppppp"
				      "................"
				      "xxxmppppzw1b...."
				      "1111111111111111"
				      "bwxbmmmmmmmmmmmm"
				      "..........x....."
				      "8888....1z......"
				      "11111111vvvvvvvv"
				      "bb2.xxbw3.2..1x."
				      "mmmmxxx.mmmmmmmm"
				      "1111111144x1...."
				      "p.pp..mm......mm";

static const char two_byte_shapes[] = "mmmmx.....x.xm.b"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmxxxxmmmmmmmm"
				      "......x.xxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "bbbbmmm.mmmmmmmm"
				      "4444444444444444"
				      "mmmmmmmmmmmmmmmm"
				      "...mbmxx...mbmmm"
				      "mmmmmmmmmmbmmmmm"
				      "mmbmbbbm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm";

static int64_t read_signed(struct lb_cursor *code, unsigned size)
{
	if (size == 1)
		return (int8_t)lb_cursor_u8(code);
	if (size == 4)
		return (int32_t)lb_cursor_u32(code);
	lb_cursor_take(code, size); /* no such value ever moves the stack pointer */
	return 0;
}

static void read_modrm(struct lb_cursor *code, uint8_t rex, struct lb_x86_instruction *instruction)
{
	uint8_t modrm = lb_cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;

	instruction->reg = (modrm >> 3 & 7) + (rex & REX_R ? 8 : 0);
	instruction->in_memory = mode != 3;
	if (has_sib) {
		uint8_t sib = lb_cursor_u8(code);

		instruction->is_indexed = (sib >> 3 & 7) != 4 || rex & REX_X;
		base = sib & 7;
	}
	instruction->base = base + (rex & REX_B ? 8 : 0);
	if (mode == 0 && base == 5)
		instruction->base = has_sib ? LB_X86_NO_BASE : LB_X86_RIP_BASE;
	if (mode == 1 || mode == 2 || instruction->base >= LB_X86_NO_BASE)
		instruction->displacement = read_signed(code, mode == 1 ? 1 : 4);
}

/* After a VEX or EVEX prefix, or the escape to a three-byte map. */
static char read_vector_opcode(struct lb_cursor *code, unsigned map,
			       struct lb_x86_instruction *instruction)
{
	uint8_t opcode = lb_cursor_u8(code);

	instruction->opcode = LB_X86_VECTOR;
	if (map == 1)
		return two_byte_shapes[opcode];
	return map == 3 ? 'b' : 'm';
}

/* Gives the opcode's shape. */
static char read_opcode(struct lb_cursor *code, uint8_t first,
			struct lb_x86_instruction *instruction)
{
	uint8_t second;

	instruction->opcode = first;
	if (first != 0x0f && first != 0xc4 && first != 0xc5 && first != 0x62)
		return one_byte_shapes[first];
	second = lb_cursor_u8(code);
	if (first != 0x0f) {
		lb_cursor_take(code, first == 0x62 ? 2 : first == 0xc4);
		return read_vector_opcode(code, first == 0xc5 ? 1 : second & 7, instruction);
	}
	if (second == 0x38 || second == 0x3a)
		return read_vector_opcode(code, second == 0x38 ? 2 : 3, instruction);
	instruction->opcode = LB_X86_TWO_BYTE + second;
	return two_byte_shapes[second];
}

static unsigned immediate_size(char shape, uint8_t rex, bool narrow)
{
	if (shape == 'v' && rex & REX_W)
		return 8;
	if (shape == 'v' || shape == 'w' || shape == 'z')
		return narrow && !(rex & REX_W) ? 2 : 4;
	if (shape == 'b')
		return 1;
	return shape >= '1' && shape <= '8' ? shape - '0' : 0;
}

bool lb_x86_decode(struct lb_cursor *code, struct lb_x86_instruction *instruction)
{
	uint8_t byte = lb_cursor_u8(code), rex = 0;
	bool narrow = false;
	char shape;

	for (int count = 0; one_byte_shapes[byte] == 'p' && count < MAX_PREFIXES; count++) {
		narrow |= byte == 0x66;
		rex = byte >> 4 == 4 ? byte : 0;
		byte = lb_cursor_u8(code);
	}
	*instruction = (struct lb_x86_instruction){.reg = (byte & 7) + (rex & REX_B ? 8 : 0)};
	shape = read_opcode(code, byte, instruction);
	if (shape == 'm' || shape == 'b' || shape == 'w')
		read_modrm(code, rex, instruction);
	if ((byte == 0xf6 || byte == 0xf7) && instruction->reg % 8 < 2) /* test */
		shape = byte == 0xf6 ? 'b' : 'w';
	instruction->immediate = read_signed(code, immediate_size(shape, rex, narrow));
	return shape != 'x' && shape != 'p' && !code->failed;
}
