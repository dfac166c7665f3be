#include "sources/waits/bpf/program.h"

#include "sources/waits/registers.h"
#include "sources/waits/targets/calls.h"

#define ACCOUNTS_PER_CPU 256
#define FEWEST_ACCOUNTS 1024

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

static bool has_type(const struct btf *btf, const char *name)
{
	return btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF) > 0;
}

static struct lb_error *fit_to_kernel(struct lookback_waits *skeleton)
{
	struct lb_waits_config *config = &skeleton->rodata->config;
	const struct btf *btf;

	LB_TRY(lb_kernel_types(&btf));
	lb_waits_describe_registers(config);
	memcpy(config->calls, lb_waits_calls, sizeof(config->calls));
	config->preempt_count_offset = preempt_count_offset(btf);
	config->interrupt_mask = interrupt_mask(btf);
	config->by_irq_work = !has_type(btf, "btf_trace_sched_exit_tp");

	/* arm64 has one tracepoint for all the interrupts that CPUs send. */
	bool by_ipi = config->by_irq_work && !has_type(btf, "btf_trace_irq_work_entry");

	bpf_program__set_autoload(skeleton->progs.on_resume, !config->by_irq_work);
	bpf_program__set_autoload(skeleton->progs.on_irq_work, config->by_irq_work);
	if (by_ipi && bpf_program__set_attach_target(skeleton->progs.on_irq_work, 0, "ipi_entry"))
		return lb_error_os(errno, "cannot find a tracepoint that follows a switch");
	return NULL;
}

static struct lb_error *size_maps(struct lookback_waits *skeleton)
{
	int cpu_count = libbpf_num_possible_cpus();
	uint32_t accounts =
		LB_MIN(LB_MAX(ACCOUNTS_PER_CPU * cpu_count, FEWEST_ACCOUNTS), LB_BPF_MAX_CGROUPS);

	skeleton->rodata->config.account_count = accounts;
	if (cpu_count < 0 || bpf_map__set_max_entries(skeleton->maps.accounts, accounts) ||
	    bpf_map__set_max_entries(skeleton->maps.cpus, cpu_count) ||
	    bpf_map__set_max_entries(skeleton->maps.irq_work_rings, cpu_count))
		return lb_error_os(errno, "cannot configure the BPF program");
	return NULL;
}

struct lb_error *lb_waits_program_start(struct lb_waits_program *program, uint64_t threshold,
					const struct lb_scope *scope,
					const struct lb_bpf_filter *filter)
{
	LB_TRY(LB_BPF_OPEN(lookback_waits, program->skeleton, program->bpf));

	struct lookback_waits *skeleton = program->skeleton;

	skeleton->rodata->config.threshold = threshold;
	bpf_program__set_autoload(skeleton->progs.on_cgroup_change,
				  scope->kind != LB_SCOPE_PROCESS && scope->kind != LB_SCOPE_ALL);
	bpf_program__set_autoload(skeleton->progs.on_exec, scope->held);
	bpf_program__set_autoload(skeleton->progs.adopt_sockets, !scope->held);
	LB_TRY(fit_to_kernel(skeleton));
	LB_TRY(size_maps(skeleton));
	LB_TRY(lb_bpf_load(&program->bpf, filter));
	return lb_bpf_attach(&program->bpf);
}
