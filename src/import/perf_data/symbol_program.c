#include "import/perf_data/symbol_program.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"

/* Memory that the program shares with us. */
struct lb_symbol_exchange {
	uint64_t address;
	uint64_t wants_text;
	char text[LB_SYMBOL_TEXT_SIZE];
};

/* The kernel refuses a request unless all its other bytes are zero, which a union's need not be. */
#define REQUEST(name)                                                                              \
	union bpf_attr name;                                                                       \
	memset(&name, 0, sizeof(name))

static int call(enum bpf_cmd command, union bpf_attr *request)
{
	return syscall(SYS_bpf, command, request, sizeof(*request));
}

static int make_map(uint32_t size, uint32_t flags)
{
	REQUEST(request);

	request.map_type = BPF_MAP_TYPE_ARRAY;
	request.key_size = sizeof(uint32_t);
	request.value_size = size;
	request.max_entries = 1;
	request.map_flags = flags;
	return call(BPF_MAP_CREATE, &request);
}

/* The verifier takes a format only from a frozen map. */
static int make_format(void)
{
	static const char format[] = "%pS";
	static const uint32_t key;
	LB_AUTOCLOSE int fd = make_map(sizeof(format), BPF_F_RDONLY_PROG);
	REQUEST(fill);
	REQUEST(freeze);

	fill.map_fd = freeze.map_fd = fd;
	fill.key = (uintptr_t)&key;
	fill.value = (uintptr_t)format;
	if (fd < 0 || call(BPF_MAP_UPDATE_ELEM, &fill) != 0 || call(BPF_MAP_FREEZE, &freeze) != 0)
		return -1;
	return lb_steal_fd(&fd);
}

/* Its class and mode, BPF_LD and BPF_IMM, are both 0. */
#define LOAD_WIDE_CONSTANT BPF_DW

static int load(int exchange_fd, int format_fd)
{
	const struct bpf_insn code[] = {
		/* r1 = text, r2 = its size, r3 = wants_text, r4 = &address */
		{LOAD_WIDE_CONSTANT, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = exchange_fd},
		{.imm = offsetof(struct lb_symbol_exchange, text)},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = LB_SYMBOL_TEXT_SIZE},
		{LOAD_WIDE_CONSTANT, BPF_REG_4, BPF_PSEUDO_MAP_VALUE, .imm = exchange_fd},
		{.imm = offsetof(struct lb_symbol_exchange, address)},
		{BPF_LDX | BPF_DW | BPF_MEM, BPF_REG_3, BPF_REG_4,
		 offsetof(struct lb_symbol_exchange, wants_text)},
		/* if (!wants_text) return bpf_kallsyms_lookup_name(text, size, 0, &address); */
		{BPF_JMP | BPF_JNE | BPF_K, BPF_REG_3, .off = 2},
		{BPF_JMP | BPF_CALL, .imm = BPF_FUNC_kallsyms_lookup_name},
		{BPF_JMP | BPF_EXIT},
		/* return bpf_snprintf(text, size, format, &address, sizeof(address)); */
		{LOAD_WIDE_CONSTANT, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = format_fd},
		{0},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_5, .imm = sizeof(uint64_t)},
		{BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf},
		{BPF_JMP | BPF_EXIT},
	};
	REQUEST(request);

	request.prog_type = BPF_PROG_TYPE_SYSCALL;
	request.prog_flags = BPF_F_SLEEPABLE;
	request.insns = (uintptr_t)code;
	request.insn_cnt = LB_COUNT(code);
	request.license = (uintptr_t) "Dual MIT/GPL";
	lb_copy_text(request.prog_name, sizeof(request.prog_name), "lookback_symbol");
	return call(BPF_PROG_LOAD, &request);
}

bool lb_symbol_program_load(struct lb_symbol_program *program)
{
	/* A filter may answer bpf() by killing us, as systemd's do. */
	if (prctl(PR_GET_SECCOMP) > 0)
		return false;

	LB_AUTOCLOSE int exchange_fd = make_map(sizeof(*program->exchange), BPF_F_MMAPABLE);
	LB_AUTOCLOSE int format_fd = exchange_fd < 0 ? -1 : make_format();
	LB_AUTOCLOSE int fd = format_fd < 0 ? -1 : load(exchange_fd, format_fd);
	void *exchange = fd < 0 ? MAP_FAILED
				: mmap(NULL, sizeof(*program->exchange), PROT_READ | PROT_WRITE,
				       MAP_SHARED, exchange_fd, 0);

	if (exchange == MAP_FAILED)
		return false;
	*program = (struct lb_symbol_program){exchange, lb_steal_fd(&fd)};
	return true;
}

/* What the helper returned, which is negative for an error. */
static int run(struct lb_symbol_program *program)
{
	REQUEST(request);

	request.test.prog_fd = program->fd;
	if (call(BPF_PROG_TEST_RUN, &request) == 0)
		return (int32_t)request.test.retval;
	program->failed = true;
	return -1;
}

char *lb_symbol_program_describe(struct lb_symbol_program *program, uint64_t address)
{
	*program->exchange = (struct lb_symbol_exchange){address, .wants_text = true};
	program->failed |= run(program) < 0;
	return program->exchange->text;
}

uint64_t lb_symbol_program_address(struct lb_symbol_program *program, const char *name)
{
	*program->exchange = (struct lb_symbol_exchange){0};
	lb_copy_text(program->exchange->text, LB_SYMBOL_TEXT_SIZE, name);
	return run(program) < 0 ? 0 : program->exchange->address;
}

void lb_symbol_program_release(struct lb_symbol_program *program)
{
	if (!program->exchange)
		return;
	munmap(LB_STEAL(program->exchange), sizeof(*program->exchange));
	close(program->fd);
}
