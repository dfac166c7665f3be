#include "languages/hotspot/x86_code.h"

#include "binary/x86_decode.h"

#define MAX_INSTRUCTION 15
#define MAX_INDIRECT_CALL 7 /* without its prefix */
#define MAX_FOLLOWED 128
/* C2 unrolls a loop up to 16 times. */
#define MAX_LOOP_LENGTH 1024
#define MAX_LOOP_HEAD 4

enum {
	AX = 0,
	SP = 4,
	BP = 5
};

enum opcode {
	PUSH = 0x50,
	POP = 0x58,
	PUSH_IMMEDIATE = 0x68,
	PUSH_BYTE = 0x6a,
	SHORT_BRANCH = 0x70,
	ARITHMETIC = 0x81,
	ARITHMETIC_BYTE = 0x83,
	TEST = 0x85,
	STORE = 0x89,
	LOAD = 0x8b,
	LOAD_ADDRESS = 0x8d,
	POP_MEMORY = 0x8f,
	PUSH_FLAGS = 0x9c,
	POP_FLAGS = 0x9d,
	RETURN = 0xc3,
	CALL = 0xe8,
	JUMP = 0xe9,
	SHORT_JUMP = 0xeb,
	HALT = 0xf4,
	INDIRECT = 0xff,
	UNDEFINED = LB_X86_TWO_BYTE + 0x0b,
	BRANCH = LB_X86_TWO_BYTE + 0x80,
};

/* What `reg` selects for ARITHMETIC, and for INDIRECT. */
enum {
	ADD = 0,
	SUBTRACT = 5,
	COMPARE = 7
};
enum {
	CALL_INDIRECT = 2,
	JUMP_INDIRECT = 4,
	PUSH_MEMORY = 6
};

struct path {
	struct lb_vm *vm;
	const struct lb_jvm_blob *blob;
	const struct lb_jvm_scopes *scopes;
	uint64_t next;
	uint64_t at;
	struct lb_x86_instruction instruction;
};

/* False where the path cannot be followed. */
static bool advance(struct path *path)
{
	uint8_t bytes[MAX_INSTRUCTION];
	struct lb_cursor code = lb_cursor_over(bytes, sizeof(bytes));
	const struct lb_x86_instruction *it = &path->instruction;

	path->at = path->next;
	if (path->at < path->blob->code || path->at >= path->blob->code_end ||
	    !lb_memory_read(path->vm->memory, path->at, bytes, sizeof(bytes)) ||
	    !lb_x86_decode(&code, &path->instruction))
		return false;
	path->next += sizeof(bytes) - lb_cursor_left(&code);
	return it->opcode != HALT && it->opcode != UNDEFINED &&
	       !(it->opcode == INDIRECT && it->reg == JUMP_INDIRECT);
}

static bool is_jump(const struct path *path)
{
	return path->instruction.opcode == JUMP || path->instruction.opcode == SHORT_JUMP;
}

/* 0 unless it is a jump or a branch. */
static uint64_t target_of(const struct path *path)
{
	unsigned row = path->instruction.opcode & ~15U;

	if (!is_jump(path) && row != SHORT_BRANCH && row != BRANCH)
		return 0;
	return path->next + path->instruction.immediate;
}

static uint32_t scope_of_poll(const struct path *path)
{
	const struct lb_x86_instruction *it = &path->instruction;

	if (it->opcode != TEST || !it->in_memory || it->reg != AX)
		return 0;
	return lb_jvm_scope_at(path->vm, path->scopes, path->at);
}

static bool is_safepoint(const struct path *path)
{
	const struct lb_x86_instruction *it = &path->instruction;

	if (it->opcode == CALL || (it->opcode == INDIRECT && it->reg == CALL_INDIRECT))
		return lb_jvm_scope_at(path->vm, path->scopes, path->next);
	return scope_of_poll(path);
}

/* Adds what the instruction adds to the stack pointer. False where that is not known. */
static bool track_sp(const struct lb_x86_instruction *it, int64_t *rise)
{
	bool sets_sp = !it->in_memory && it->base == SP;

	switch (it->opcode) {
	case PUSH ... PUSH + 7:
	case PUSH_IMMEDIATE:
	case PUSH_BYTE:
	case PUSH_FLAGS:
		*rise -= 8;
		return true;
	case POP ... POP + 7:
	case POP_MEMORY:
	case POP_FLAGS:
		*rise += 8;
		return it->opcode == POP_FLAGS || it->reg != SP;
	case INDIRECT:
		*rise -= it->reg == PUSH_MEMORY ? 8 : 0;
		return true;
	case ARITHMETIC:
	case ARITHMETIC_BYTE:
		if (sets_sp && (it->reg == ADD || it->reg == SUBTRACT))
			*rise += it->reg == ADD ? it->immediate : -it->immediate;
		return !sets_sp || it->reg == ADD || it->reg == SUBTRACT || it->reg == COMPARE;
	case LOAD_ADDRESS:
		*rise += it->reg == SP ? it->displacement : 0;
		return it->reg != SP || (it->base == SP && !it->is_indexed);
	case LOAD:
		return it->reg != SP;
	case STORE:
		return !sets_sp;
	default:
		return true;
	}
}

/* Whether a prologue is about to save the frame pointer, in one of its two ways. */
static bool saves_fp(const struct path *path)
{
	const struct lb_x86_instruction *it = &path->instruction;

	return it->opcode == STORE && it->reg == BP && it->in_memory && it->base == SP &&
	       !it->is_indexed && it->displacement == (int64_t)path->blob->frame_size - 16;
}

struct lb_jvm_frame_shape lb_jvm_frame_shape(struct lb_vm *vm, const struct lb_jvm_blob *blob,
					     const struct lb_jvm_scopes *scopes, uint64_t pc)
{
	struct path path = {vm, blob, scopes, pc};
	int64_t rise = 0, above = blob->frame_size - 8;
	bool has_saved_fp = true;

	for (unsigned i = 0; i < MAX_FOLLOWED && advance(&path) && !is_safepoint(&path); i++) {
		if (is_jump(&path))
			path.next = target_of(&path);
		if (path.instruction.opcode == RETURN || path.next < blob->code ||
		    path.next >= blob->code_end) {
			above = 0;
			break;
		}
		if (!track_sp(&path.instruction, &rise))
			return lb_jvm_whole_frame(blob);
		has_saved_fp &= !saves_fp(&path);
		/* The end of an epilogue. */
		if (path.instruction.opcode == POP + BP && rise == blob->frame_size - 8) {
			above = 0;
			break;
		}
	}
	above += rise;
	if (above < 0 || above > UINT32_MAX)
		return lb_jvm_whole_frame(blob);
	return (struct lb_jvm_frame_shape){above, has_saved_fp && above};
}

/* C2 may put the end of a loop's body in front of its start. */
static uint32_t scope_of_head(struct path path, uint64_t head)
{
	uint32_t scope = 0;

	path.next = head;
	for (unsigned i = 0; i < MAX_LOOP_HEAD && !scope && advance(&path) && !target_of(&path);
	     i++)
		scope = scope_of_poll(&path);
	return scope;
}

uint32_t lb_jvm_scope_of_loop(struct lb_vm *vm, const struct lb_jvm_blob *blob,
			      const struct lb_jvm_scopes *scopes, uint64_t pc)
{
	struct path path = {vm, blob, scopes, pc};
	uint32_t scope = 0;

	for (unsigned i = 0; i < MAX_LOOP_LENGTH && advance(&path); i++) {
		uint64_t target = target_of(&path);

		scope = scope_of_poll(&path) ?: scope;
		if (target && target <= pc) {
			scope = scope ?: scope_of_head(path, target);
			if (scope)
				return scope;
		} else if (target && target <= path.at) {
			scope = 0; /* of a loop that begins after `pc` */
		}
		if (is_jump(&path) && target > path.at && target < blob->stubs &&
		    target - path.at < MAX_LOOP_LENGTH)
			path.next = target;
		else if (is_jump(&path) || path.instruction.opcode == RETURN)
			break;
	}
	return 0;
}

bool lb_jvm_call_before(struct lb_vm *vm, uint64_t pc, uint64_t *target)
{
	uint8_t code[13];
	int32_t distance;

	*target = 0;
	if (!lb_memory_read(vm->memory, pc - sizeof(code), code, sizeof(code)))
		return false;
	/* mov r10, TARGET; call r10 */
	if (code[0] == 0x49 && code[1] == 0xba && memcmp(code + 10, "\x41\xff\xd2", 3) == 0) {
		memcpy(target, code + 2, sizeof(*target));
		return true;
	}
	if (code[8] == CALL) {
		memcpy(&distance, code + 9, sizeof(distance));
		*target = pc + distance;
		return true;
	}
	for (size_t size = 2; size <= MAX_INDIRECT_CALL; size++) {
		struct lb_cursor call = lb_cursor_over(code + sizeof(code) - size, size);
		struct lb_x86_instruction it;

		if (lb_x86_decode(&call, &it) && !lb_cursor_left(&call) && it.opcode == INDIRECT &&
		    it.reg == CALL_INDIRECT)
			return true;
	}
	return false;
}
