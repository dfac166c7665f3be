/*
 * bpf_spin NAME MILLISECONDS [CGROUP.PROCS]: loads a BPF program, attached to nothing, and runs it
 * over and over. With a third argument it joins that cgroup between the two.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define LENGTH 500

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1000}};
	static union bpf_attr request = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER};

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	request.insn_cnt = LENGTH;
	request.insns = (uintptr_t)code;
	request.license = (uintptr_t) "Dual MIT/GPL";
	snprintf(request.prog_name, sizeof(request.prog_name), "%s", name);
	return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

static int run(int program)
{
	static char packet[64];
	static union bpf_attr request;

	request.test.prog_fd = program;
	request.test.data_in = (uintptr_t)packet;
	request.test.data_size_in = sizeof(packet);
	request.test.repeat = 10000;
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request));
}

int main(int argc, char **argv)
{
	int program = argc > 2 ? load(argv[1]) : -1;

	if (program < 0 || (argc > 3 && write(open(argv[3], O_WRONLY), "0", 1) != 1))
		return 1;

	double end = thread_cpu_ms() + strtod(argv[2], NULL);

	while (thread_cpu_ms() < end)
		if (run(program) < 0)
			return 1;
	return 0;
}
