#include "sources/waits/bpf/hooks.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/shortage.h"
#include "base/text.h"
#include "sources/waits/registers.h"

#define RESUME_FUNCTION "finish_task_switch"

static const struct btf_var_secinfo *find_per_cpu(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (unsigned i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];
		uint32_t name_offset = btf__type_by_id(btf, variable->type)->name_off;

		if (strcmp(btf__name_by_offset(btf, name_offset), name) == 0)
			return variable;
	}
	return NULL;
}

/*
 * BPF can take a per-CPU variable's address only where kallsyms lists data, which is optional. The
 * run queue is per-CPU too, and every task points to it, so the distance from there will do.
 */
static int64_t preempt_count_offset(const struct btf *btf)
{
	const struct btf_var_secinfo *queue = find_per_cpu(btf, "runqueues");
	const struct btf_var_secinfo *count = find_per_cpu(btf, "__preempt_count");
	const struct btf_var_secinfo *hot = find_per_cpu(btf, "pcpu_hot");

	if (queue && count)
		return (int64_t)count->offset - queue->offset;
	/* From 6.2 to 6.14 it follows the pointer to the current task in this struct. */
	if (queue && hot)
		return (int64_t)(hot->offset + sizeof(void *)) - queue->offset;
	return 0;
}

/* Serving a softirq, a hardirq or an NMI. Counted disabling of interrupts moved the last two. */
static uint32_t interrupt_mask(const struct btf *btf)
{
	return find_per_cpu(btf, "local_interrupt_disable_state") ? 0x1f000100 : 0x00ff0100;
}

struct lb_error *lb_waits_inspect_kernel(struct lb_waits_config *config,
					 bool *has_resume_tracepoint)
{
	struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");

	if (!btf)
		return lb_error_os(errno, "cannot read the kernel's BTF");
	lb_waits_describe_registers(config);
	config->preempt_count_offset = preempt_count_offset(btf);
	config->interrupt_mask = interrupt_mask(btf);
	*has_resume_tracepoint =
		btf__find_by_name_kind(btf, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
	btf__free(btf);
	return NULL;
}

/* Compilers add suffixes such as ".llvm.123" to the name of a function that they have changed. */
static struct bpf_link *attach_under_any_name(struct bpf_program *program)
{
	FILE *symbols = lb_watched(fopen("/proc/kallsyms", "re"));
	struct bpf_link *link = NULL;
	int failure = errno = ENOENT;
	char name[512];

	if (!symbols)
		return NULL;
	while (!link && fscanf(symbols, "%*s %*s %511s%*[^\n]", name) == 1) {
		if (!lb_starts_with(name, RESUME_FUNCTION) || strstr(name, ".cold"))
			continue;
		link = bpf_program__attach_kprobe(program, false, name);
		failure = errno;
	}
	fclose(symbols);
	errno = failure;
	return link;
}

struct lb_error *lb_waits_attach_kprobe(struct bpf_program *program, struct bpf_link **link)
{
	/* GCC's name for it saves reading every symbol. */
	*link = bpf_program__attach_kprobe(program, false, RESUME_FUNCTION ".isra.0");
	if (!*link)
		*link = attach_under_any_name(program);
	return *link ? NULL : lb_error_os(errno, "cannot put a kprobe on " RESUME_FUNCTION);
}
