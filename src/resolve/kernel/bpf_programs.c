#include "resolve/kernel/bpf_programs.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_FUNCTIONS_OF_A_PROGRAM 256
#define MAX_FUNCTIONS 65536
#define SWEEP_INTERVAL (10 * LB_SECOND)
#define TAGGED_LENGTH (sizeof("bpf_prog_0123456789abcdef") - 1)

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

static void add_function(struct lb_bpf_programs *programs, struct lb_bpf_function function,
			 uint32_t size, const char *name)
{
	/* A program is dated before it is verified, when its place may still be another's. */
	bool took_over =
		lb_code_ranges_overlap(&programs->code, function.start, function.start + size - 1);
	struct lb_range added = {function.loaded, took_over ? lb_now() : function.loaded};

	lb_code_ranges_evict(&programs->code, function.start, size);
	if (programs->functions.count == MAX_FUNCTIONS ||
	    !lb_vector_push(&programs->functions, function))
		return;

	struct lb_code_range *code =
		lb_code_ranges_add(&programs->code, function.start, size, name);

	if (code)
		code->added = added;
	programs->changed_at = LB_MAX(programs->changed_at, added.until);
}

/* Named as kallsyms names a program that has no BTF. */
static void add_program(struct lb_bpf_programs *programs, uint32_t id)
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

	uint64_t age = lb_sub_or_zero(lb_read_clock(CLOCK_BOOTTIME), info.load_time);
	uint64_t loaded = lb_sub_or_zero(lb_now(), age);

	for (size_t i = 0; i < LB_MIN(info.nr_jited_ksyms, LB_COUNT(starts)) && starts[i]; i++) {
		const char *own = i ? "" : info.name;
		char name[TAGGED_LENGTH + 1 + BPF_OBJ_NAME_LEN];

		snprintf(name, sizeof(name), "bpf_prog_%016" PRIx64 "%s%.15s",
			 __builtin_bswap64(tags[i]), own[0] ? "_" : "", own);
		add_function(programs, (struct lb_bpf_function){starts[i], loaded, id}, sizes[i],
			     name);
	}
}

static void drop_function(struct lb_bpf_programs *programs, const struct lb_bpf_function *function)
{
	const struct lb_code_range *code =
		lb_code_ranges_overlap(&programs->code, function->start, function->start);

	if (code && code->added.since == function->loaded)
		lb_code_ranges_evict(&programs->code, function->start, 1);
}

static bool drop_unloaded(struct lb_bpf_programs *programs)
{
	size_t count = programs->functions.count, kept = 0;
	uint32_t loaded = 0;

	lb_vector_for_each(function, &programs->functions) {
		/* They are in order of program, so one answer serves all of a program's. */
		if (function->program > loaded)
			loaded = next_program(function->program - 1) ?: UINT32_MAX;
		if (loaded == function->program)
			programs->functions.items[kept++] = *function;
		else
			drop_function(programs, function);
	}
	programs->functions.count = kept;
	return kept != count;
}

bool lb_bpf_programs_update(struct lb_bpf_programs *programs)
{
	uint32_t before = programs->newest;

	for (uint32_t id; (id = next_program(programs->newest)); programs->newest = id)
		add_program(programs, id);
	lb_map_clear(&programs->confirmed);
	/* A system call for each program, and seldom needed: confirming keeps names right. */
	if (lb_now() < programs->next_sweep)
		return programs->newest != before;
	programs->next_sweep = lb_now() + SWEEP_INTERVAL;
	return drop_unloaded(programs) || programs->newest != before;
}

static bool is_loaded(const struct lb_bpf_programs *programs, const struct lb_code_range *code)
{
	lb_vector_for_each(function, &programs->functions)
		if (function->start == code->first && function->loaded == code->added.since)
			return next_program(function->program - 1) == function->program;
	return false;
}

bool lb_bpf_programs_confirm(struct lb_bpf_programs *programs, uint64_t address)
{
	const struct lb_code_range *code =
		lb_code_ranges_overlap(&programs->code, address, address);

	if (!code || lb_map_get(&programs->confirmed, code->first))
		return true;
	if (!is_loaded(programs, code)) {
		lb_code_ranges_evict(&programs->code, address, 1);
		return false;
	}
	lb_map_put(&programs->confirmed, code->first, true);
	return true;
}

const struct lb_code_range *lb_bpf_programs_find(const struct lb_bpf_programs *programs,
						 uint64_t address, uint64_t time)
{
	const struct lb_code_range *code =
		lb_code_ranges_overlap(&programs->code, address, address);

	return code && code->added.until <= time ? code : NULL;
}

bool lb_bpf_name_is_cut_from(const char *name, const char *full)
{
	size_t length = strlen(name);

	return (length == TAGGED_LENGTH || length == TAGGED_LENGTH + BPF_OBJ_NAME_LEN) &&
	       lb_starts_with(full, name);
}

void lb_bpf_programs_release(struct lb_bpf_programs *programs)
{
	lb_vector_release(&programs->functions);
	lb_map_release(&programs->confirmed);
	lb_code_ranges_release(&programs->code);
}
