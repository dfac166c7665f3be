#include "sources/memory/hooks.h"

#include "base/clock.h"

/* Generated, and in need of the types above. */
#include "sources/lookback_memory.skel.h"

static struct lb_error *attach(struct lb_memory_hooks *hooks, const struct bpf_program *program,
			       const char *tracepoint)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(program, tracepoint);

	if (!link)
		return lb_error_os(errno, "cannot attach BPF to %s", tracepoint);
	if (lb_vector_push(&hooks->links, link))
		return NULL;
	bpf_link__destroy(link);
	return lb_error_no_memory();
}

static struct lb_error *attach_if_there(struct lb_memory_hooks *hooks,
					const struct bpf_program *program, const char *tracepoint)
{
	LB_OWNED(lb_error) error = attach(hooks, program, tracepoint);

	return error && error->os_error != ENOENT ? LB_STEAL(error) : NULL;
}

struct lb_error *lb_memory_hooks_open(struct lb_memory_hooks *hooks,
				      const struct lb_bpf_filter *filter)
{
	struct lb_bpf bpf;

	LB_TRY(LB_BPF_OPEN(lookback_memory, hooks->skeleton, bpf));

	struct lookback_memory *skeleton = hooks->skeleton;
	const struct bpf_program *begin = skeleton->progs.on_reclaim_begin;
	const struct bpf_program *end = skeleton->progs.on_reclaim_end;

	skeleton->rodata->salt = hooks->salt = lb_hash_u64(lb_now());
	bpf_program__set_autoload(skeleton->progs.on_fault, LB_CAN_SAMPLE_TOUCHES);
	bpf_program__set_autoload(skeleton->progs.on_allocation, LB_CAN_SAMPLE_TOUCHES);
	bpf_program__set_autoload(skeleton->progs.on_placement, LB_CAN_SAMPLE_TOUCHES);
	bpf_program__set_autoload(skeleton->progs.on_remapping, LB_CAN_SAMPLE_TOUCHES);
	bpf_program__set_autoload(skeleton->progs.on_recount, LB_CAN_SAMPLE_TOUCHES);
	LB_TRY(lb_bpf_load(&bpf, filter));
	LB_TRY(lb_bpf_attach(&bpf));
	hooks->unsampled = skeleton->bss->unsampled;
	hooks->reclaims_booked = &skeleton->bss->reclaims_booked;
	hooks->reclaims_lost = &skeleton->bss->reclaims_lost;
	hooks->reclaims = bpf_map__fd(skeleton->maps.reclaims);
	LB_TRY(attach(hooks, end, "mm_vmscan_direct_reclaim_end"));
	LB_TRY(attach(hooks, begin, "mm_vmscan_direct_reclaim_begin"));
	LB_TRY(attach_if_there(hooks, end, "mm_vmscan_memcg_reclaim_end"));
	return attach_if_there(hooks, begin, "mm_vmscan_memcg_reclaim_begin");
}

struct lb_error *lb_memory_hooks_sample(struct lb_memory_hooks *hooks)
{
	const struct lookback_memory *skeleton = hooks->skeleton;

	if (!LB_CAN_SAMPLE_TOUCHES)
		return lb_error_hint(lb_error_new("only x86-64 has tracepoints for page faults"),
				     "use the counters, and --stream fault");
	LB_TRY(attach(hooks, skeleton->progs.on_fault, "page_fault_user"));
	LB_TRY(attach(hooks, skeleton->progs.on_fault, "page_fault_kernel"));
	LB_TRY(attach(hooks, skeleton->progs.on_placement, "vm_unmapped_area"));
	LB_TRY(attach(hooks, skeleton->progs.on_recount, "rss_stat"));
	/* From Linux 6.1. */
	LB_TRY(attach_if_there(hooks, skeleton->progs.on_remapping, "ma_write"));
	return attach(hooks, skeleton->progs.on_allocation, "mm_page_alloc");
}

void lb_memory_hooks_close(struct lb_memory_hooks *hooks)
{
	lb_vector_for_each(link, &hooks->links)
		bpf_link__destroy(*link);
	lb_vector_release(&hooks->links);
	lookback_memory__destroy(hooks->skeleton);
	*hooks = (struct lb_memory_hooks){0};
}
