#include "resolve/bpf_programs.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"

#define MAX_FUNCTIONS_OF_A_PROGRAM 256
#define MAX_FUNCTIONS 65536

/* Ids only grow. 0 where there is none after `id`. */
static uint32_t next_program(uint32_t id)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.start_id = id;
	return syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof(request)) ? 0
										 : request.next_id;
}

static bool get_info(uint32_t id, struct bpf_prog_info *info)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_id = id;

	LB_AUTOCLOSE int fd = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof(request));

	request.info.bpf_fd = fd;
	request.info.info_len = sizeof(*info);
	request.info.info = (uintptr_t)info;
	return fd >= 0 && syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request)) == 0;
}

/* Named as kallsyms names a program that has no BTF. */
static void add_program(struct lb_bpf_programs *programs, uint32_t id, bool pending)
{
	uint64_t starts[MAX_FUNCTIONS_OF_A_PROGRAM] = {0}, tags[LB_COUNT(starts)] = {0};
	uint32_t sizes[LB_COUNT(starts)] = {0};
	struct bpf_prog_info info;

	memset(&info, 0, sizeof(info));
	info.nr_jited_ksyms = info.nr_jited_func_lens = info.nr_prog_tags = LB_COUNT(starts);
	info.jited_ksyms = (uintptr_t)starts;
	info.jited_func_lens = (uintptr_t)sizes;
	info.prog_tags = (uintptr_t)tags;
	if (!get_info(id, &info))
		return;
	for (size_t i = 0; i < LB_MIN(info.nr_jited_ksyms, LB_COUNT(starts)) && starts[i]; i++) {
		struct lb_bpf_function function = {starts[i], sizes[i], id, pending};
		const char *name = i ? "F" : info.name;

		snprintf(function.name, sizeof(function.name), "bpf_prog_%016" PRIx64 "%s%.16s",
			 __builtin_bswap64(tags[i]), name[0] ? "_" : "", name);
		if (programs->functions.count == MAX_FUNCTIONS ||
		    !lb_vector_push(&programs->functions, function))
			return;
	}
}

static bool drop_unloaded(struct lb_bpf_programs *programs, struct lb_kernel_symbols *symbols)
{
	size_t count = programs->functions.count, kept = 0;
	uint32_t loaded = 0;

	lb_vector_for_each(function, &programs->functions) {
		/* They are in order of program, so one answer serves all of a program's. */
		if (function->program > loaded)
			loaded = next_program(function->program - 1) ?: UINT32_MAX;
		if (loaded == function->program)
			programs->functions.items[kept++] = *function;
		else if (symbols)
			lb_kernel_symbols_remove(symbols, function->start);
	}
	programs->functions.count = kept;
	return kept != count;
}

/* One that a record has announced is there already, and perhaps under a longer name. */
static bool is_named(struct lb_kernel_symbols *symbols, const struct lb_bpf_function *function)
{
	const char *name, *module;

	return lb_kernel_symbols_find(symbols, function->start, &name, &module) &&
	       strncmp(name, function->name, strlen("bpf_prog_0123456789abcdef")) == 0 &&
	       lb_kernel_symbols_is_announced(symbols, function->start);
}

bool lb_bpf_programs_update(struct lb_bpf_programs *programs, struct lb_kernel_symbols *symbols,
			    uint64_t since)
{
	bool changed = drop_unloaded(programs, symbols);

	if (changed)
		programs->unloaded_at = lb_now();
	for (uint32_t id; (id = next_program(programs->newest)); programs->newest = id)
		add_program(programs, id, symbols != NULL);
	lb_vector_for_each(function, &programs->functions) {
		if (!function->pending || !symbols || is_named(symbols, function)) {
			function->pending = false;
			continue;
		}
		/* Earlier samples may have been taken in the program whose place this one took. */
		function->pending = since < programs->unloaded_at;
		if (function->pending)
			lb_kernel_symbols_remove(symbols, function->start);
		else
			lb_kernel_symbols_add(symbols, function->start, function->size,
					      function->name, "bpf");
		changed = true;
	}
	return changed;
}

void lb_bpf_programs_release(struct lb_bpf_programs *programs)
{
	lb_vector_release(&programs->functions);
}
