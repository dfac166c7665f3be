/*
 * Runs a function's instructions in the abstract, following only the stack and frame pointers.
 *
 * Any path from the pc to a `ret` shows where the return address and the saved registers are. A
 * function that never returns has no such path, so there it runs from the function's start to the
 * pc instead. Both would go wrong by running past a call that does not return, into the next
 * function. The ABI exposes that: every call is made a multiple of 16 bytes below the CFA, and the
 * next function's frame comes out 8 bytes off. Paths that pass the fewest calls are tried first.
 */
#include "binary/x86_decode.h"
#include "elf/unwind/bare_code.h"

#define MAX_STEPS 4000
#define MAX_FORKS 64
#define MAX_NESTING 2
#define VISITED_SLOTS 512
#define SP 4
#define BP 5

/* DWARF's numbers for the registers that a function must preserve; 0 for the others. */
static const uint8_t preserved[16] = {[3] = 3, [BP] = LB_X86_BP, [12] = 12, 13, 14, 15};

/* What a register held where the run began, plus an offset. */
struct value {
	uint8_t origin; /* SP, BP, or 0 where it is unknown */
	int64_t offset;
};

struct path {
	uint64_t pc;
	struct value sp;
	struct value bp;
	uint8_t call_alignments; /* a bit for each place of the stack pointer, modulo 16 */
	bool after_call;
	bool has_arguments; /* on the stack, pushed from `arguments_top` down */
	int64_t arguments_top;
	int64_t intact; /* below this offset from SP, the stack holds what the path itself pushed */
	uint16_t saved; /* pushed on the way from the start, or popped on the way to the end */
	int64_t slots[16]; /* from the origin of `sp` */
};

struct search {
	const struct lb_bare_code *code;
	uint64_t goal; /* 0 for a return */
	size_t steps;
	unsigned nesting; /* of searches in callees */
	size_t first_fork;
	size_t fork_count;
	struct path forks[MAX_FORKS]; /* the paths still to follow: a ring, taken from its end */
	uint32_t visited[VISITED_SLOTS];
};

enum outcome {
	GOES_ON,
	LEAVES,
	LOST
};

static struct value plus(struct value value, int64_t offset)
{
	return (struct value){value.origin, value.offset + offset};
}

static uint8_t alignment_bit(int64_t offset)
{
	return 1 << (offset >> 3 & 1);
}

static void set_sp(struct path *path, struct value value)
{
	if (value.origin != path->sp.origin)
		path->saved = 0;
	path->sp = value;
}

static void assign(struct path *path, unsigned to, unsigned from, int64_t offset)
{
	struct value value = from == SP ? path->sp : from == BP ? path->bp : (struct value){0};

	if (to == SP)
		set_sp(path, plus(value, offset));
	else if (to == BP)
		path->bp = plus(value, offset);
}

static void push(const struct search *search, struct path *path, unsigned number)
{
	if (path->sp.origin == SP)
		path->intact = LB_MAX(path->intact, path->sp.offset);
	if (!search->goal && !path->has_arguments &&
	    (!preserved[number] || path->call_alignments)) {
		path->has_arguments = true;
		path->arguments_top = path->sp.offset;
	}
	path->sp.offset -= 8;
	if (search->goal && preserved[number] && !(path->saved & 1 << number)) {
		path->saved |= 1 << number;
		path->slots[number] = path->sp.offset;
	}
}

static void pop(const struct search *search, struct path *path, unsigned number)
{
	bool was_in_frame = path->sp.origin == BP || path->sp.offset >= path->intact;

	if (search->goal) {
		path->saved &= ~(1 << number);
	} else if (preserved[number] && was_in_frame) {
		path->saved |= 1 << number;
		path->slots[number] = path->sp.offset;
	}
	path->sp.offset += 8;
	assign(path, number, LB_X86_NO_BASE, 0);
}

static enum outcome call(struct path *path)
{
	if (path->sp.origin == SP)
		path->call_alignments |= alignment_bit(path->sp.offset);
	path->after_call = true;
	return path->call_alignments == 3 ? LOST : GOES_ON;
}

static bool explore(struct search *search, struct path first, struct lb_row *row);

/* Alignment is no evidence in assembly, but a callee in which a return can be found needs none. */
static enum outcome call_directly(struct search *search, struct path *path, int64_t distance)
{
	struct path entry = {.pc = path->pc + distance, .sp = {SP}, .bp = {BP}};
	struct lb_cursor there = lb_bare_code_at(search->code, entry.pc);
	struct lb_row row;

	if (!search->code->is_hand_written || search->nesting == MAX_NESTING ||
	    !lb_cursor_left(&there))
		return call(path);

	struct search inner = {search->code, .steps = search->steps,
			       .nesting = search->nesting + 1};
	bool returns = explore(&inner, entry, &row) && row.cfa.offset == 8;

	search->steps = inner.steps;
	path->after_call = true;
	return returns ? GOES_ON : call(path);
}

/* It forgets in a collision, which costs only steps. */
static bool is_first_visit(struct search *search, uint64_t pc)
{
	uint32_t *slot = &search->visited[pc % VISITED_SLOTS];
	bool first = *slot != (uint32_t)pc;

	*slot = pc;
	return first;
}

static enum outcome jump(struct search *search, struct path *path, int64_t distance)
{
	struct lb_cursor there;

	path->pc += distance;
	there = lb_bare_code_at(search->code, path->pc);
	if (!lb_cursor_left(&there) || lb_bare_code_function(search->code, path->pc) == path->pc)
		return LEAVES; /* a tail call */
	return is_first_visit(search, path->pc) ? GOES_ON : LOST;
}

static void branch(struct search *search, const struct path *path, int64_t distance)
{
	struct path *fork = &search->forks[(search->first_fork + search->fork_count) % MAX_FORKS];

	if (search->fork_count == MAX_FORKS || !is_first_visit(search, path->pc + distance))
		return;
	*fork = *path;
	fork->pc += distance;
	search->fork_count++;
}

static bool postpone(struct search *search, const struct path *path)
{
	if (search->fork_count == MAX_FORKS)
		return false;
	search->first_fork = (search->first_fork + MAX_FORKS - 1) % MAX_FORKS;
	search->forks[search->first_fork] = *path;
	search->fork_count++;
	return true;
}

static enum outcome run_indirect(const struct search *search, struct path *path,
				 const struct lb_x86_instruction *instruction)
{
	if (instruction->reg == 2)
		return call(path);
	/* Through a fixed slot a jump is a tail call. Otherwise it may as well be a switch. */
	if (instruction->reg == 4)
		return instruction->base == LB_X86_RIP_BASE ? LEAVES : LOST;
	if (instruction->reg == 6)
		push(search, path, 0);
	return GOES_ON;
}

static void run_arithmetic(struct path *path, const struct lb_x86_instruction *instruction)
{
	unsigned reg = instruction->reg, base = instruction->base;
	bool direct = !instruction->in_memory;

	switch (instruction->opcode) {
	case 0x81:
	case 0x83: /* add, or, adc, sbb, and, sub, xor or cmp with a constant */
		if (direct && base == SP && reg != 7)
			assign(path, SP, reg == 0 || reg == 5 ? SP : LB_X86_NO_BASE,
			       reg == 5 ? -instruction->immediate : instruction->immediate);
		break;
	case 0x01: /* add */
	case 0x21: /* and */
	case 0x29: /* sub */
	case 0x89: /* mov */
		if (direct)
			assign(path, base, instruction->opcode == 0x89 ? reg : LB_X86_NO_BASE, 0);
		break;
	case 0x03: /* add, and and sub, the other way round */
	case 0x23:
	case 0x2b:
		assign(path, reg, LB_X86_NO_BASE, 0);
		break;
	case 0x87: /* xchg */
		assign(path, reg, LB_X86_NO_BASE, 0);
		if (direct)
			assign(path, base, LB_X86_NO_BASE, 0);
		break;
	case 0x8b: /* mov */
		assign(path, reg, direct ? base : LB_X86_NO_BASE, 0);
		break;
	case 0x8d: /* lea */
		assign(path, reg, instruction->is_indexed ? LB_X86_NO_BASE : base,
		       instruction->displacement);
		break;
	default:
		break;
	}
}

static enum outcome run_instruction(struct search *search, struct path *path,
				    const struct lb_x86_instruction *instruction)
{
	switch (instruction->opcode) {
	case 0x50 ... 0x57:
		push(search, path, instruction->reg);
		return GOES_ON;
	case 0x58 ... 0x5f:
		pop(search, path, instruction->reg);
		return GOES_ON;
	case 0x68: /* push a constant */
	case 0x6a:
	case 0x9c: /* pushf */
		push(search, path, 0);
		return GOES_ON;
	case 0x8f: /* pop to memory */
	case 0x9d: /* popf */
		pop(search, path, 0);
		return GOES_ON;
	case 0xc9: /* leave */
		set_sp(path, path->bp);
		pop(search, path, BP);
		return GOES_ON;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case LB_X86_TWO_BYTE + 0x80 ... LB_X86_TWO_BYTE + 0x8f:
		branch(search, path, instruction->immediate);
		return GOES_ON;
	case 0xe8:
		return call_directly(search, path, instruction->immediate);
	case 0xe9:
	case 0xeb:
		return jump(search, path, instruction->immediate);
	case 0xff:
		return run_indirect(search, path, instruction);
	case 0xc3:
		return LEAVES;
	case 0xc2:		     /* ret that pops arguments */
	case 0xcc:		     /* int3 */
	case 0xf4:		     /* hlt */
	case LB_X86_TWO_BYTE + 0x0b: /* ud2 */
		return LOST;
	default:
		run_arithmetic(path, instruction);
		return GOES_ON;
	}
}

/* Arguments are dropped soon after their call, unless it never returns. Then they spoil the path.
 */
static bool keeps_arguments(struct path *path, const struct lb_x86_instruction *instruction)
{
	int64_t dropped = path->sp.offset - path->arguments_top;
	unsigned opcode = instruction->opcode;
	bool ends_block =
		opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || opcode == 0xe9 || opcode == 0xeb;

	if (dropped == 0 || dropped == 8 || (dropped > 0 && ends_block))
		path->has_arguments = false;
	return path->has_arguments && (ends_block || opcode == 0xc3);
}

static enum outcome advance(struct search *search, struct path *path)
{
	struct lb_cursor bytes = lb_bare_code_at(search->code, path->pc);
	const uint8_t *start = bytes.next;
	struct lb_x86_instruction instruction;

	if (++search->steps > MAX_STEPS || !lb_x86_decode(&bytes, &instruction) ||
	    keeps_arguments(path, &instruction))
		return LOST;
	path->pc += bytes.next - start;
	path->after_call = false;
	return run_instruction(search, path, &instruction);
}

/* `cfa` and the slots count from one origin, `base` from the register that the row is to use. */
static bool make_row(const struct path *path, int64_t cfa, struct value base, struct lb_row *row)
{
	if (!base.origin || cfa - base.offset < 8 ||
	    (base.origin == SP && path->call_alignments & ~alignment_bit(cfa)))
		return false;
	row->cfa = (struct lb_place){
		.kind = LB_PLACE_REGISTER,
		.number = base.origin == SP ? LB_X86_SP : LB_X86_BP,
		.offset = cfa - base.offset,
	};
	row->changed = LB_REGISTER_BIT(LB_X86_IP);
	row->places[LB_X86_IP] = (struct lb_place){.kind = LB_PLACE_AT_OFFSET, .offset = -8};
	for (unsigned left = path->saved; left; left &= left - 1) {
		unsigned number = __builtin_ctz(left);

		row->changed |= LB_REGISTER_BIT(preserved[number]);
		row->places[preserved[number]] = (struct lb_place){
			.kind = LB_PLACE_AT_OFFSET,
			.offset = path->slots[number] - cfa,
		};
	}
	return true;
}

static bool follow(struct search *search, struct path *path, struct lb_row *row)
{
	enum outcome outcome;

	do {
		outcome = advance(search, path);
		if (outcome == GOES_ON && path->pc == search->goal && path->after_call)
			return path->sp.origin == SP && make_row(path, 8, path->sp, row);
	} while (outcome == GOES_ON && !(path->after_call && postpone(search, path)));
	return outcome == LEAVES && !search->goal &&
	       make_row(path, path->sp.offset + 8, (struct value){path->sp.origin}, row);
}

static bool explore(struct search *search, struct path first, struct lb_row *row)
{
	postpone(search, &first);
	while (search->fork_count) {
		struct path path =
			search->forks[(search->first_fork + --search->fork_count) % MAX_FORKS];

		if (follow(search, &path, row))
			return true;
	}
	return false;
}

static bool run(const struct lb_bare_code *code, struct path first, uint64_t goal,
		struct lb_row *row, size_t *work)
{
	struct search search = {.code = code, .goal = goal};
	bool found = explore(&search, first, row);

	*work += 4 * search.steps; /* each costs that many of a table's instructions */
	return found;
}

/* The length of the call that ends at `pc`, or 0. Direct ones are the likeliest. */
static size_t call_before(const struct lb_bare_code *code, uint64_t pc)
{
	static const uint8_t sizes[] = {5, 2, 3, 4, 6, 7, 8};

	for (size_t i = 0; i < LB_COUNT(sizes); i++) {
		size_t size = sizes[i];
		struct lb_cursor rest = lb_bare_code_at(code, pc - size);
		struct lb_cursor bytes = lb_cursor_split(&rest, size);
		struct lb_x86_instruction instruction;

		if (lb_x86_decode(&bytes, &instruction) && !lb_cursor_left(&bytes) &&
		    (instruction.opcode == 0xe8 ||
		     (instruction.opcode == 0xff && instruction.reg == 2)))
			return size;
	}
	return 0;
}

bool lb_bare_code_row(const struct lb_bare_code *code, uint64_t pc, bool is_return_address,
		      struct lb_row *row, size_t *work)
{
	struct path onward = {.pc = pc, .sp = {SP}, .bp = {BP}};
	struct path from_start = {.pc = lb_bare_code_function(code, pc - 1), .sp = {SP}};

	row->return_column = LB_X86_IP;
	row->signal_frame = false;
	if (!is_return_address)
		return run(code, onward, 0, row, work);
	if (lb_bare_code_ends_thread(code, pc, 0)) {
		row->changed = LB_REGISTER_BIT(LB_X86_IP);
		row->places[LB_X86_IP].kind = LB_PLACE_UNDEFINED;
		return true;
	}
	/* The path starts with that call, which may be one that never returns. */
	onward.pc -= call_before(code, pc);
	return onward.pc != pc &&
	       (run(code, onward, 0, row, work) || run(code, from_start, pc, row, work));
}
