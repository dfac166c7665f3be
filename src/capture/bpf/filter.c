#include "capture/bpf/filter.h"

#include <bpf/bpf.h>

/* Generated, and in need of the types above. */
#include "capture/lookback_filter.skel.h"

struct lb_bpf_filter {
	const struct lb_scope *scope;
	struct lookback_filter *skeleton;
	struct lb_bpf bpf;
	struct bpf_object *lent;
	uint64_t version;
	uint64_t changes; /* of `members` */
};

static enum lb_bpf_scope_kind kind_of(const struct lb_scope *scope)
{
	if (scope->kind == LB_SCOPE_ALL)
		return LB_BPF_EVERYTHING;
	return scope->kind == LB_SCOPE_PROCESS ? LB_BPF_PROCESSES : LB_BPF_CGROUPS;
}

static struct lb_error *add_member(struct lb_bpf_filter *filter, uint64_t member)
{
	const uint8_t present = 1;

	if (bpf_map_update_elem(bpf_map__fd(filter->bpf.members), &member, &present, BPF_ANY))
		return lb_error_os(errno, "cannot widen the BPF programs' scope");
	return NULL;
}

struct lb_error *lb_bpf_filter_follow(struct lb_bpf_filter *filter)
{
	const struct lb_scope *scope = filter->scope;
	int members = bpf_map__fd(filter->bpf.members);
	const uint32_t last_word = LB_BPF_VERDICTS;
	uint64_t id, kept, *after = NULL;
	struct lb_error *error = NULL;

	if (kind_of(scope) != LB_BPF_CGROUPS || filter->version == scope->version)
		return NULL;
	/* After a deleted key, the kernel would start again from the first. */
	while (bpf_map_get_next_key(members, after, &id) == 0) {
		if (lb_scope_has_cgroup(scope, id) || bpf_map_delete_elem(members, &id)) {
			kept = id;
			after = &kept;
		}
	}
	lb_vector_for_each(target, &scope->targets)
		lb_error_keep_first(&error, add_member(filter, target->cgroup_id));
	filter->changes++;
	if (bpf_map_update_elem(bpf_map__fd(filter->bpf.words), &last_word, &filter->changes,
				BPF_ANY))
		lb_error_keep_first(&error,
				    lb_error_os(errno, "cannot change the BPF programs' scope"));
	if (!error)
		filter->version = scope->version;
	return error;
}

uint64_t lb_bpf_filter_version(const struct lb_bpf_filter *filter)
{
	return filter->version;
}

void lb_bpf_filter_lend(struct lb_bpf_filter *filter, struct bpf_object *object)
{
	filter->lent = object;
}

static struct lb_error *share(const struct lb_bpf_filter *filter, struct lb_bpf *bpf)
{
	/* The lent object has the filter's maps already. */
	const struct bpf_object *owner = filter->lent ?: filter->skeleton->obj;
	struct bpf_map *map;

	*bpf->scope = *filter->bpf.scope;
	bpf_object__for_each_map(map, *bpf->skeleton->obj)
	{
		const struct bpf_map *shared =
			bpf_map__is_internal(map)
				? NULL
				: bpf_object__find_map_by_name(owner, bpf_map__name(map));

		if (shared && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return lb_error_os(errno, "cannot share a map among BPF programs");
	}
	return NULL;
}

struct lb_error *lb_bpf_load(struct lb_bpf *bpf, const struct lb_bpf_filter *filter)
{
	if (bpf != &filter->bpf)
		LB_TRY(share(filter, bpf));
	LB_TRY(lb_kernel_types_fill_file(bpf_object__btf(*bpf->skeleton->obj)));
	if (bpf_object__load_skeleton(bpf->skeleton))
		return lb_error_os(errno, "cannot load a BPF program");
	return NULL;
}

static struct lb_error *load(struct lb_bpf_filter *filter, size_t members, size_t words)
{
	if (bpf_map__set_max_entries(filter->bpf.members, members) ||
	    bpf_map__set_max_entries(filter->bpf.words, words))
		return lb_error_os(errno, "cannot configure a BPF program");
	LB_TRY(lb_bpf_load(&filter->bpf, filter));
	return lb_bpf_attach(&filter->bpf);
}

static struct lb_error *load_for_processes(struct lb_bpf_filter *filter)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list pids = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer nothing = {0};

	if (filter->scope->held) {
		filter->skeleton->bss->held_pid = filter->scope->pid;
		return load(filter, 1, LB_BPF_PID_WORDS);
	}
	LB_TRY(lb_scope_list_processes(filter->scope, &pids));
	LB_TRY(load(filter, pids.count + 1, LB_BPF_PID_WORDS));
	lb_vector_for_each(pid, &pids)
		LB_TRY(add_member(filter, *pid));
	if (!lb_bpf_iterate(filter->skeleton->links.adopt, &nothing))
		return lb_error_os(errno, "cannot go through the threads with BPF");
	return NULL;
}

struct lb_error *lb_bpf_filter_open(const struct lb_scope *scope, bool cgroup_v1,
				    struct lb_bpf_filter **result)
{
	enum lb_bpf_scope_kind kind = kind_of(scope);

	if (!lb_bpf_allowed())
		return lb_error_new("BPF needs root, or CAP_BPF and CAP_PERFMON");

	LB_OWNED(lb_bpf_filter) filter = calloc(1, sizeof(*filter));

	if (!filter)
		return lb_error_no_memory();
	filter->scope = scope;
	LB_TRY(LB_BPF_OPEN(lookback_filter, filter->skeleton, filter->bpf));
	*filter->bpf.scope = (struct lb_bpf_scope){kind, cgroup_v1};
	bpf_program__set_autoload(filter->skeleton->progs.on_birth, kind == LB_BPF_PROCESSES);
	bpf_program__set_autoload(filter->skeleton->progs.on_birth_again, kind == LB_BPF_PROCESSES);
	bpf_program__set_autoload(filter->skeleton->progs.on_exec, scope->held);
	bpf_program__set_autoload(filter->skeleton->progs.adopt,
				  kind == LB_BPF_PROCESSES && !scope->held);
	if (kind == LB_BPF_PROCESSES)
		LB_TRY(load_for_processes(filter));
	else if (kind == LB_BPF_CGROUPS)
		LB_TRY(load(filter, LB_BPF_MAX_CGROUPS, LB_BPF_VERDICTS + 1));
	else
		LB_TRY(load(filter, 1, 1));
	LB_TRY(lb_bpf_filter_follow(filter));
	*result = LB_STEAL(filter);
	return NULL;
}

void lb_bpf_filter_free(struct lb_bpf_filter *filter)
{
	lb_kernel_types_forget();
	if (!filter)
		return;
	lookback_filter__destroy(filter->skeleton);
	free(filter);
}
