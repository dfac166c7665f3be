/* The bytes between a parser and a binary's tables. test_unwind.c sends real stacks that way. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>

#include "base/shortage.h"
#include "binary/tables.h"
#include "forked_parser.h"
#include "made_up_process.h"

static int open_libc(void)
{
	Dl_info libc;

	assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc));
	return open(libc.dli_fname, O_RDONLY);
}

static void a_parser_in_a_child_gives_the_same_names(void **unused)
{
	LB_AUTOCLOSE int fd = open_libc();
	LB_OWNED(lb_binary) there = open_in_child(fd);
	LB_OWNED(lb_binary) here = NULL;
	uint64_t size = lseek(fd, 0, SEEK_END);
	size_t named = 0;

	assert_ok(lb_binary_open_unpacked(fd, -1, &here));
	assert_true(*lb_binary_build_id(here));
	assert_string_equal(lb_binary_build_id(there), lb_binary_build_id(here));
	for (uint64_t offset = 0; offset < size; offset += 997) {
		const char *name = lb_binary_name(here, offset);

		assert_string_equal(lb_binary_name(there, offset) ?: "", name ?: "");
		assert_int_equal(lb_binary_function_key(there, offset),
				 lb_binary_function_key(here, offset));
		named += name != NULL;
	}
	assert_true(named > 100);

	requests_to_children = 0;
	for (uint64_t offset = 0; offset < size; offset += 997)
		lb_binary_name(there, offset);
	assert_int_equal(requests_to_children, 0);
}

static void assert_piece_is(const struct lb_piece *piece, const struct lb_piece *wanted)
{
	assert_non_null(piece);
	assert_int_equal(piece->body_size, wanted->body_size);
	assert_memory_equal(piece->name, wanted->name, wanted->body_size);
}

/* In random order, and for long enough that a table fills up and starts again. */
static void a_piece_holds_for_all_of_its_range(void **unused)
{
	LB_AUTOCLOSE int fd = open_libc();
	LB_OWNED(lb_binary) binary = NULL;
	uint64_t size = lseek(fd, 0, SEEK_END), seed = 1;
	size_t restarts = 0;

	assert_ok(lb_binary_open_unpacked(fd, -1, &binary));
	for (int round = 0; round < 400000; round++) {
		struct lb_piece_request request = {random_below(&seed, size + 100),
						   round % LB_PIECE_CLONE_TAIL};
		const struct lb_piece_table *table = &binary->tables[request.kind];
		size_t count = table->sorted.count;
		struct lb_piece fresh, edge;

		assert_true(lb_binary_ask(binary, request, &fresh));
		assert_piece_is(lb_binary_piece(binary, request, NULL), &fresh);
		restarts += table->sorted.count < count;
		assert_true(lb_piece_table_memory(table) < 512 * LB_KIB);

		request.offset = fresh.start + (round % 2 ? fresh.size - 1 : 0);
		assert_true(lb_binary_ask(binary, request, &edge));
		assert_piece_is(&edge, &fresh);
	}
	assert_true(restarts > 0);
}

enum {
	START,
	FRAMED,
	BY_EXPRESSION
};

static const struct bytes rules[] = {
	[START] = BYTES("\x07\x10"),
	[FRAMED] = BYTES("\x0c\6\x10\x86\2"),	   /* cfa = rbp + 16, rbp at cfa - 16 */
	[BY_EXPRESSION] = BYTES("\x0f\2\x77\x08"), /* cfa = rsp + 8 */
};

static void start_three_frames(struct process *process)
{
	start_process(process, LB_ARCH_X86_64, rules, LB_COUNT(rules));
	process->pc = AT(BY_EXPRESSION, 0);
	process->registers[LB_X86_BP] = WORD(2);
	set_words(process, 0, AT(FRAMED, 9), 0, 0, AT(START, 9));
}

/* Takes a good reply of the made-up binary, and damages it. */
#define assert_refused(kind_, function_, ...)                                                      \
	do {                                                                                       \
		struct lb_piece_request request = {CODE_OFFSET + (function_)*FUNCTION_SIZE,        \
						   kind_};                                         \
		struct lb_piece piece;                                                             \
		size_t size = source->ask(source->context, request, &piece);                       \
		assert_true(lb_piece_check(&piece, size, request));                                \
		__VA_ARGS__;                                                                       \
		assert_false(lb_piece_check(&piece, size, request));                               \
	} while (0)

static void damaged_pieces_are_refused(void **unused)
{
	LB_CLEANUP(end_process) struct process process;

	start_three_frames(&process);

	const struct lb_piece_source *source = &process.binary->source;

	for (unsigned kind = 0; kind <= LB_PIECE_SUMMARY; kind++) {
		assert_refused(kind, FRAMED, size = 0);
		assert_refused(kind, FRAMED, size--);
		assert_refused(kind, FRAMED, size--, piece.body_size--);
		assert_refused(kind, FRAMED, size++, piece.name[piece.body_size++] = 0);
		assert_refused(kind, FRAMED, size = LB_PIECE_HEADER_SIZE + UINT16_MAX,
			       piece.body_size = UINT16_MAX);
		assert_refused(kind, FRAMED, piece.size = request.offset - piece.start);
		assert_refused(kind, FRAMED, piece.start = UINT64_MAX, piece.size = UINT32_MAX);
	}
	assert_refused(LB_PIECE_FUNCTION, FRAMED, piece.function.start++);
	assert_refused(LB_PIECE_NAME, FRAMED, piece.name[0] = 'x');
	assert_refused(LB_PIECE_RULE, FRAMED, piece.rule.kind = LB_RULE_GO + 1);
	assert_refused(LB_PIECE_RULE, FRAMED, piece.rule.kind = LB_RULE_GENERAL);
	assert_refused(LB_PIECE_RULE, FRAMED, piece.rule.saved = UINT32_MAX);
	assert_refused(LB_PIECE_RULE, FRAMED, piece.rule.slots[0] = piece.rule.depth + 1);
	assert_refused(LB_PIECE_RULE, BY_EXPRESSION, piece.row[0] = 0xff); /* registers */
	assert_refused(LB_PIECE_RULE, BY_EXPRESSION, piece.row[4] = LB_REGISTER_COUNT); /* column */
	assert_refused(LB_PIECE_RULE, BY_EXPRESSION, piece.row[15] = 1);  /* an expression's size */
	assert_refused(LB_PIECE_RULE, BY_EXPRESSION, piece.row[18] = 99); /* a place's kind */
	assert_refused(LB_PIECE_SUMMARY, START, piece.summary.arch = LB_ARCH_ARM64 + 1);
	assert_refused(LB_PIECE_SUMMARY, START, memcpy(piece.summary.build_id, "../x", 5));
	assert_refused(LB_PIECE_SUMMARY, START, memcpy(piece.summary.left_out, "\033[2J", 5));
	assert_refused(LB_PIECE_SUMMARY, START,
		       memset(piece.summary.build_id, 'a', sizeof(piece.summary.build_id)));
}

static void a_parser_that_dies_is_reported_and_asked_no_more(void **unused)
{
	LB_AUTOCLOSE int fd = open_libc();
	LB_OWNED(lb_binary) binary = open_in_child(fd);
	const struct forked_parser *child = binary->source.context;
	uint64_t known = 0;

	while (!lb_binary_name(binary, known))
		known += 997;
	assert_null(lb_binary_left_out(binary));
	assert_int_equal(lb_take_shortage(), 0);
	kill(child->pid, SIGKILL);
	waitid(P_PID, child->pid, &(siginfo_t){0}, WEXITED | WNOWAIT);

	requests_to_children = 0;
	assert_null(lb_binary_name(binary, known + LB_MIB));
	assert_int_equal(lb_binary_function_start(binary, known), known);
	assert_int_equal(requests_to_children, 1);
	assert_non_null(lb_binary_name(binary, known));
	assert_non_null(strstr(lb_binary_left_out(binary), "no reply"));
	assert_int_equal(lb_take_shortage(), EBADMSG);
}

static struct lb_piece_source honest;
static uint64_t noise = 1;

static size_t ask_with_noise(void *context, struct lb_piece_request request, struct lb_piece *reply)
{
	size_t size = honest.ask(context, request, reply);

	if (random_below(&noise, 2))
		((uint8_t *)reply)[random_below(&noise, size)] = next_random(&noise);
	return size;
}

static void what_passes_the_check_is_safe_to_walk(void **unused)
{
	size_t refused = 0, misled = 0;

	for (int round = 0; round < 3000; round++) {
		LB_CLEANUP(end_process) struct process process;

		start_three_frames(&process);
		if (!round)
			assert_stack(&process, LB_END_ROOT, AT(BY_EXPRESSION, 0), AT(FRAMED, 8),
				     AT(START, 8));
		honest = process.binary->source;
		process.binary->source.ask = ask_with_noise;

		enum lb_stack_end end = unwind_process(&process);

		assert_int_not_equal(end, LB_END_UNKNOWN);
		for (size_t i = 0; i < process.frame_count; i++)
			assert_in_range(process.frames[i], CODE, CODE + 0x1000);
		refused += process.binary->source_failed;
		misled += !process.binary->source_failed && end != LB_END_ROOT;
	}
	assert_true(refused > 100 && misled > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_parser_in_a_child_gives_the_same_names),
		cmocka_unit_test(a_piece_holds_for_all_of_its_range),
		cmocka_unit_test(damaged_pieces_are_refused),
		cmocka_unit_test(a_parser_that_dies_is_reported_and_asked_no_more),
		cmocka_unit_test(what_passes_the_check_is_safe_to_walk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
