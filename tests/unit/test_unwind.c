/*
 * Unwinds real stacks of this very process, each with parsers in this process and in children.
 * test_unwind_rules.c has the made-up ones.
 */
#ifdef __aarch64__
#pragma GCC target("branch-protection=pac-ret") /* sign return addresses */
#endif

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <ucontext.h>

#include "../programs/spin.h"
#include "binary/unwind/unwind.h"
#include "check.h"
#include "elf/open.h"
#include "forked_parser.h"

#define MAX_REGIONS 64

struct trace {
	enum lb_stack_end end;
	size_t count;
	uint64_t addresses[LB_MAX_STACK_DEPTH];
};

static struct lb_code_region regions[MAX_REGIONS];
static struct lb_binary *in_children[MAX_REGIONS];
static size_t region_count, compared, differing;
static struct lb_binary *vdso;

static __thread uint64_t stack_top;
static size_t copy_limit;
static struct trace last;

static bool find_code(struct lb_code_finder *finder, uint64_t address,
		      struct lb_code_region *region)
{
	for (size_t i = 0; i < region_count; i++) {
		*region = regions[i];
		if (address >= region->start && address < region->end)
			return true;
	}
	return false;
}

static bool find_code_in_children(struct lb_code_finder *finder, uint64_t address,
				  struct lb_code_region *region)
{
	bool found = find_code(finder, address, region);

	for (size_t i = 0; found && i < region_count; i++)
		if (regions[i].start == region->start)
			region->binary = in_children[i];
	return found;
}

static void add_region(const char *line)
{
	struct lb_code_region region = {0};
	char access[5], path[256] = "";

	if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %255[^\n]", &region.start, &region.end, access,
		   &region.file_offset, path) < 4 ||
	    access[2] != 'x')
		return;
	assert_true(region_count < MAX_REGIONS);
	if (path[0] == '/') {
		LB_AUTOCLOSE int fd = open(path, O_RDONLY);

		assert_ok(lb_binary_open_with_debug_file(fd, -1, &region.binary));
		in_children[region_count] = open_in_child(fd);
	} else if (strcmp(path, "[vdso]") == 0) {
		assert_ok(lb_binary_open_vdso(&region.binary));
		vdso = region.binary;
		in_children[region_count] = open_in_child(-1);
	}
	region.anonymous = !region.binary;
	regions[region_count++] = region;
}

static void note_stack_top(void)
{
	pthread_attr_t attributes;
	void *bottom;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &bottom, &size);
	pthread_attr_destroy(&attributes);
	stack_top = (uintptr_t)bottom + size;
}

static int open_binaries(void **unused)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	while (fgets(line, sizeof(line), maps))
		add_region(line);
	note_stack_top();
	return fclose(maps);
}

static int free_binaries(void **unused)
{
	for (size_t i = 0; i < region_count; i++) {
		lb_binary_free(regions[i].binary);
		lb_binary_free(in_children[i]);
	}
	return 0;
}

/* Puts them in perf's order, and gives the stack pointer. */
static uint64_t take_registers(const mcontext_t *context, uint64_t *registers)
{
#ifdef __x86_64__
	static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				    REG_RBP, REG_RSP, REG_RIP, REG_R8,	REG_R9,	 REG_R10,
				    REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

	for (size_t i = 0; i < LB_COUNT(order); i++)
		registers[i] = context->gregs[order[i]];
	return context->gregs[REG_RSP];
#else
	memcpy(registers, context->regs, sizeof(context->regs));
	registers[31] = context->sp;
	registers[32] = context->pc;
	return context->sp;
#endif
}

/* Like the kernel, and unlike memcpy under AddressSanitizer, it reads between the variables. */
__attribute__((no_sanitize("address"))) static void copy_stack(uint64_t *to, uint64_t from,
							       size_t size)
{
	for (size_t i = 0; i < size / 8; i++)
		to[i] = ((volatile const uint64_t *)from)[i];
}

static void compare_with_children(const struct lb_user_state *state)
{
	uint64_t addresses[LB_MAX_STACK_DEPTH];
	struct lb_user_frames frames = {addresses, LB_COUNT(addresses)};
	enum lb_stack_end end =
		lb_unwind(state, &(struct lb_code_finder){find_code_in_children}, &frames);

	compared++;
	differing += end != last.end || frames.count != last.count ||
		     memcmp(addresses, last.addresses, last.count * sizeof(*addresses)) != 0;
}

static void unwind_context(const ucontext_t *context)
{
	static uint64_t copy[64 * LB_KIB];
	uint64_t registers[33], sp = take_registers(&context->uc_mcontext, registers);
	struct lb_user_frames frames = {last.addresses, LB_MAX_STACK_DEPTH};
	struct lb_user_state state = {
		.arch = LB_ARCH_NATIVE,
		.register_mask = lb_unwind_register_mask(LB_ARCH_NATIVE),
		.registers = registers,
		.stack = copy,
		.stack_size = LB_MIN(stack_top - sp, copy_limit ? copy_limit : sizeof(copy)),
	};

	copy_stack(copy, sp, state.stack_size);
	last.end = lb_unwind(&state, &(struct lb_code_finder){find_code}, &frames);
	last.count = frames.count;
	compare_with_children(&state);
}

DISTINCT static void take_stack(void)
{
	ucontext_t context;

	getcontext(&context);
	unwind_context(&context);
	KEEP_FRAME();
}

static const char *name_at(size_t position)
{
	struct lb_code_region region;
	uint64_t address = last.addresses[position];
	const char *name = NULL;

	if (position < last.count && find_code(NULL, address, &region) && region.binary)
		name = lb_binary_name(region.binary, address - region.start + region.file_offset);
	return name ? name : "";
}

/* The position of the innermost frame in a function; last.count where there is none. */
static size_t position_of(const char *name)
{
	size_t position = 0;

	while (position < last.count && strcmp(name_at(position), name) != 0)
		position++;
	return position;
}

DISTINCT static void recurse(unsigned depth)
{
	if (depth)
		recurse(depth - 1);
	else
		take_stack();
	KEEP_FRAME();
}

/* Its frame can only be found through the frame pointer, which its callees save and reuse. */
DISTINCT static void realign_stack(size_t size)
{
	_Alignas(256) volatile char aligned[64];
	volatile char *variable = __builtin_alloca(size);

	aligned[0] = variable[0] = 1;
	recurse(2);
	variable[0] = aligned[0];
}

static void gives_the_exact_chain(void **unused)
{
	static const char *const chain[] = {"take_stack", "recurse",	   "recurse",
					    "recurse",	  "realign_stack", "gives_the_exact_chain"};

	for (int warm = 0; warm < 2; warm++) {
		realign_stack(100);
		for (size_t i = 0; i < LB_COUNT(chain); i++)
			assert_string_equal(name_at(i), chain[i]);
		assert_int_equal(last.addresses[LB_COUNT(chain)] + 1, __builtin_return_address(0));
		assert_string_equal(name_at(last.count - 1), "_start");
		assert_int_equal(last.end, LB_END_ROOT);
	}
}

static void ends_at_the_loaders_entry_point(void **unused)
{
	const Elf64_Ehdr *loader = (const void *)getauxval(AT_BASE);
	uint64_t pc = (uintptr_t)loader + loader->e_entry;
	struct lb_user_frames frames = {last.addresses, LB_MAX_STACK_DEPTH};
	struct lb_user_state state = {.arch = LB_ARCH_NATIVE, .chain = &pc, .chain_length = 1};

	assert_int_equal(lb_unwind(&state, &(struct lb_code_finder){find_code}, &frames),
			 LB_END_ROOT);
}

static void *run_thread(void *unused)
{
	note_stack_top();
	take_stack();
	return NULL;
}

static void reaches_the_start_of_a_thread(void **unused)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, run_thread, NULL), 0);
	pthread_join(thread, NULL);
	assert_string_equal(name_at(1), "run_thread");
	assert_in_range(last.count, 4, 5); /* start_thread, clone, and the sanitizer's */
	assert_int_equal(last.end, LB_END_ROOT);
}

static void says_why_a_stack_is_cut(void **unused)
{
	recurse(LB_MAX_STACK_DEPTH);
	assert_int_equal(last.count, LB_MAX_STACK_DEPTH);
	assert_int_equal(last.end, LB_END_TOO_DEEP);

	copy_limit = 8 * LB_KIB;
	recurse(600);
	copy_limit = 0;
	assert_in_range(last.count, 10, 600);
	assert_string_equal(name_at(last.count - 1), "recurse");
	assert_int_equal(last.end, LB_END_STACK_COPY);
}

static void handle_inner(int signal)
{
	take_stack();
	KEEP_FRAME();
}

static void handle_outer(int signal)
{
	raise(SIGUSR2);
	KEEP_FRAME();
}

static void passes_nested_signal_frames(void **unused)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_outer}, NULL);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handle_inner}, NULL);
	raise(SIGUSR1);
	assert_int_equal(position_of("handle_inner"), 1);
	assert_in_range(position_of("handle_outer"), 4, 8);
	assert_in_range(position_of("passes_nested_signal_frames"), 7, last.count - 2);
	assert_int_equal(last.end, LB_END_ROOT);
}

static struct {
	volatile size_t stacks, wrong, in_vdso;
	uint64_t first_wrong_pc, expected_caller;
} tally;

static void check_interrupted(int signal, siginfo_t *info, void *context)
{
	struct lb_code_region region;
	size_t matches = 0;

	unwind_context(context);
	for (size_t i = 0; i < last.count; i++)
		matches += last.addresses[i] + 1 == tally.expected_caller;
	if ((last.end != LB_END_ROOT || matches != 1) && !tally.wrong++)
		tally.first_wrong_pc = last.addresses[0];
	tally.in_vdso += find_code(NULL, last.addresses[0], &region) && region.binary == vdso;
	tally.stacks++;
}

static void start_checking(int signal, void *caller)
{
	struct sigaction action = {.sa_sigaction = check_interrupted, .sa_flags = SA_SIGINFO};

	memset(&tally, 0, sizeof(tally));
	tally.expected_caller = (uintptr_t)caller;
	sigaction(signal, &action, NULL);
}

static void assert_none_wrong(void)
{
	last.addresses[0] = tally.first_wrong_pc;
	if (tally.wrong)
		fail_msg("%zu of %zu stacks are wrong, the first at %#lx in '%s'", tally.wrong,
			 tally.stacks, tally.first_wrong_pc, name_at(0));
}

/* The handler allocates, so this must not. */
DISTINCT static void call_libc(void)
{
	struct timespec now;
	char text[64];

	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, sizeof(text), "%s %ld %g", "time", now.tv_sec, (double)now.tv_nsec);
	assert_true(strverscmp(text, "time") > 0);
}

static void is_right_wherever_a_timer_strikes(void **unused)
{
	start_checking(SIGALRM, __builtin_return_address(0));
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	while (tally.stacks < 500)
		call_libc();
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	signal(SIGALRM, SIG_IGN);
	assert_none_wrong();
}

#ifdef __x86_64__
void flip_trap_flag(void);
__asm__(".pushsection .text\n"
	"flip_trap_flag: .cfi_startproc\n"
	"pushfq; .cfi_adjust_cfa_offset 8\n"
	"xorq $0x100, (%rsp)\n"
	"popfq; .cfi_adjust_cfa_offset -8\n"
	"ret; .cfi_endproc\n"
	".popsection");

/* Prologues, epilogues, the PLT and the loader's binding of it, without a gap. */
static void is_right_at_every_instruction(void **unused)
{
	struct timespec now;

	start_checking(SIGTRAP, __builtin_return_address(0));
	flip_trap_flag();
	call_libc();
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	flip_trap_flag();
	assert_none_wrong();
	assert_true(tally.stacks > 1000);
	assert_true(tally.in_vdso > 10);
}
#endif

static void parsers_in_children_gave_the_same_stacks(void **unused)
{
	assert_true(compared > 500 && requests_to_children > 20);
	assert_int_equal(differing, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
#ifdef __x86_64__
		cmocka_unit_test(is_right_at_every_instruction),
#endif
		cmocka_unit_test(gives_the_exact_chain),
		cmocka_unit_test(ends_at_the_loaders_entry_point),
		cmocka_unit_test(reaches_the_start_of_a_thread),
		cmocka_unit_test(says_why_a_stack_is_cut),
		cmocka_unit_test(passes_nested_signal_frames),
		cmocka_unit_test(is_right_wherever_a_timer_strikes),
		cmocka_unit_test(parsers_in_children_gave_the_same_stacks),
	};

	return cmocka_run_group_tests(tests, open_binaries, free_binaries);
}
