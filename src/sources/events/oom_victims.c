#include "sources/events/oom_victims.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>

#include "sources/waits/bpf/abi.h"

static _Alignas(8) const uint8_t object_bytes[] = {
#include "sources/victims_object.h"
};

static const char *const hooks[] = {"on_signal", "on_victim"};

struct lb_oom_victims {
	struct lb_capture *capture;
	struct bpf_object *object;
	struct bpf_link *links[LB_COUNT(hooks)];
	int members, queue; /* borrowed from the object */
	enum lb_waits_scope scope;
	uint64_t scope_version;
	uint64_t serial; /* of the last that was queued */
};

bool lb_oom_victims_allowed(void)
{
	return lb_has_capability(CAP_SYS_ADMIN) ||
	       (lb_has_capability(CAP_BPF) && lb_has_capability(CAP_PERFMON));
}

static struct lb_error *add_member(struct lb_oom_victims *victims, uint64_t member)
{
	const uint8_t present = 1;

	if (bpf_map_update_elem(victims->members, &member, &present, BPF_ANY))
		return lb_error_os(errno, "cannot widen the BPF program's scope");
	return NULL;
}

static struct lb_error *follow_cgroups(struct lb_oom_victims *victims)
{
	const struct lb_scope *scope = victims->capture->scope;
	uint64_t id, kept, *after = NULL;

	if (victims->scope != LB_WAITS_CGROUPS || victims->scope_version == scope->version)
		return NULL;
	while (bpf_map_get_next_key(victims->members, after, &id) == 0) {
		if (lb_scope_has_cgroup(scope, id) || bpf_map_delete_elem(victims->members, &id)) {
			kept = id;
			after = &kept;
		}
	}
	lb_vector_for_each(target, &scope->targets)
		LB_TRY(add_member(victims, target->cgroup_id));
	victims->scope_version = scope->version;
	return NULL;
}

static int program_fd(const struct lb_oom_victims *victims, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(victims->object, name));
}

static struct lb_error *load(struct lb_oom_victims *victims)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "lookback");
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct lb_waits_config config = {
		.scope = victims->scope,
		.cgroup_v1 = lb_cgroups_on_v1(victims->capture->cgroups, "perf_event"),
	};

	libbpf_set_print(NULL);
	victims->object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), &options);
	if (!victims->object ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(victims->object, ".rodata"),
				       &config, sizeof(config)) ||
	    bpf_object__load(victims->object) ||
	    bpf_prog_test_run_opts(program_fd(victims, "prepare"), &run))
		return lb_error_os(errno, "cannot load a BPF program");
	victims->members = bpf_object__find_map_fd_by_name(victims->object, "members");
	victims->queue = bpf_object__find_map_fd_by_name(victims->object, "victims");
	return NULL;
}

struct lb_error *lb_oom_victims_open(struct lb_capture *capture, struct lb_oom_victims **result)
{
	LB_OWNED(lb_oom_victims) victims = calloc(1, sizeof(*victims));
	enum lb_scope_kind kind = capture->scope->kind;

	if (!victims)
		return lb_error_no_memory();
	victims->capture = capture;
	victims->scope = kind == LB_SCOPE_ALL	    ? LB_WAITS_EVERYTHING
			 : kind == LB_SCOPE_PROCESS ? LB_WAITS_PROCESSES
						    : LB_WAITS_CGROUPS;
	LB_TRY(load(victims));
	LB_TRY(kind == LB_SCOPE_PROCESS ? add_member(victims, capture->scope->pid)
					: follow_cgroups(victims));
	for (size_t i = 0; i < LB_COUNT(hooks); i++) {
		struct bpf_program *hook =
			bpf_object__find_program_by_name(victims->object, hooks[i]);

		if (!(victims->links[i] = bpf_program__attach(hook)))
			return lb_error_os(errno, "cannot attach BPF to %s",
					   bpf_program__section_name(hook));
	}
	*result = LB_STEAL(victims);
	return NULL;
}

struct lb_error *lb_oom_victims_harvest(struct lb_oom_victims *victims, uint64_t now,
					lb_queue_handler *handler, void *context)
{
	struct lb_capture *capture = victims->capture;
	struct lb_gap gap = {
		LB_STREAM_EVENT, {capture->harvested, now}, "ring overrun", 0, LB_ABSENT};
	struct lb_oom_victim victim;

	while (bpf_map_lookup_and_delete_elem(victims->queue, NULL, &victim) == 0) {
		gap.count += lb_sub_or_zero(victim.serial, victims->serial + 1);
		gap.count += !lb_queue_push(capture->queue, victim.time, &victim, sizeof(victim),
					    handler, context);
		victims->serial = victim.serial;
	}
	if (gap.count)
		LB_TRY(lb_capture_gap(capture, &gap));
	return follow_cgroups(victims);
}

void lb_oom_victims_free(struct lb_oom_victims *victims)
{
	if (!victims)
		return;
	for (size_t i = 0; i < LB_COUNT(hooks); i++)
		bpf_link__destroy(victims->links[i]);
	bpf_object__close(victims->object);
	free(victims);
}
