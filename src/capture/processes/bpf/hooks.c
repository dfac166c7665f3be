#include "capture/processes/bpf/hooks.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "capture/bpf/filter.h"
#include "capture/sampler/ring_budget.h"
#include "host/cpus.h"
#include "host/namespaces.h"
#include "host/program_name.h"

/* Generated, and in need of the types above. */
#include "capture/lookback_tasks.skel.h"

#define RING_FOR_EACH_CPU (256 * LB_KIB)
/* The recorder would take a good part of a second to read more. */
#define LARGEST_RING (16 * LB_MIB)

struct lb_hooks {
	struct lb_capture *capture;
	struct lookback_tasks *skeleton;
	struct lb_bpf bpf;
	struct lb_bpf_ring ring;
	bool is_watched;
	uint64_t dropped;
	uint64_t skips[sizeof(((struct lookback_tasks *)0)->progs) / sizeof(void *)];
};

static void describe_calls(struct lb_hook_config *config)
{
#ifdef __x86_64__
	enum {
		BX = 5 * 8,
		CX = 11 * 8,
		DX = 12 * 8,
		SI = 13 * 8,
		DI = 14 * 8,
		ORIG_AX = 15 * 8
	};
	struct lb_hook_call native = {0, ORIG_AX, DI, SI, DX}, narrow = {380, ORIG_AX, BX, CX, DX};
#else
	enum {
		X1 = 8,
		X2 = 16,
		ORIG_X0 = 34 * 8,
		SYSCALLNO = 35 * 8
	};
	struct lb_hook_call native = {0, SYSCALLNO, ORIG_X0, X1, X2},
			    narrow = {394, SYSCALLNO, ORIG_X0, X1, X2};
#endif
	config->mprotect = config->pkey_mprotect = native;
	config->mprotect32 = config->pkey_mprotect32 = narrow;
	config->mprotect.number = SYS_mprotect;
	config->pkey_mprotect.number = SYS_pkey_mprotect;
	config->mprotect32.number = 125;
}

static void describe_interpreters(struct lb_hook_config *config)
{
	const char *name;

	for (size_t i = 0; i < LB_HOOK_INTERPRETERS && (name = lb_interpreter_name(i)); i++) {
		/* One as short as "sh" is the start of too much else, so its end counts too. */
		size_t length = LB_MAX(strlen(name), 3);

		memcpy(&config->interpreters[i].start, name, length);
		memset(&config->interpreters[i].mask, 0xff, length);
	}
}

/* An empty program tells in a fraction of the time that the real ones take to prepare. */
static bool allows_function_hooks(const struct btf *btf)
{
	const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = btf__find_by_name_kind(btf, "perf_event_mmap", BTF_KIND_FUNC));
	LB_AUTOCLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "Dual MIT/GPL", nothing,
					    LB_COUNT(nothing), &options);

	return fd >= 0;
}

/* Before Linux 6.14 each use of the lock's tracepoints, by any task, spells out a cgroup's path. */
static bool has_cheap_lock_tracepoint(const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, "trace_event_raw_mmap_lock", BTF_KIND_STRUCT);
	const struct btf_type *event = id > 0 ? btf__type_by_id(btf, id) : NULL;
	bool cheap = false;

	for (unsigned i = 0; event && i < btf_vlen(event); i++)
		cheap |= !strcmp(btf__name_by_offset(btf, btf_members(event)[i].name_off),
				 "memcg_id");
	return cheap;
}

static void choose_hooks(struct lookback_tasks *skeleton, bool in_functions)
{
	struct bpf_program *hook;

	bpf_object__for_each_program(hook, skeleton->obj)
	{
		const char *name = bpf_program__name(hook);

		if (lb_starts_with(bpf_program__section_name(hook), "fentry/"))
			bpf_program__set_autoload(hook, in_functions);
		if (lb_starts_with(name, "on_store") || lb_starts_with(name, "on_unlock"))
			bpf_program__set_autoload(hook, !in_functions);
	}
}

static struct lb_error *start(struct lb_hooks *hooks, const struct lb_bpf_filter *filter,
			      size_t ring_size, bool in_functions)
{
	const struct btf *btf;

	LB_TRY(lb_kernel_types(&btf));
	lookback_tasks__destroy(LB_STEAL(hooks->skeleton));
	LB_TRY(LB_BPF_OPEN(lookback_tasks, hooks->skeleton, hooks->bpf));

	struct lookback_tasks *skeleton = hooks->skeleton;
	struct lb_hook_config *config = &skeleton->rodata->config;

	config->ring_size = ring_size;
	config->page_shift = __builtin_ctz(getpagesize());
	config->area_type = btf__find_by_name_kind(btf, "vm_area_struct", BTF_KIND_STRUCT);
	describe_calls(config);
	describe_interpreters(config);
	skeleton->bss->control.round = 1;
	choose_hooks(skeleton, in_functions);
	if (bpf_map__set_max_entries(skeleton->maps.process_ring, ring_size))
		return lb_error_os(errno, "cannot configure a BPF program");
	LB_TRY(lb_bpf_load(&hooks->bpf, filter));
	return lb_bpf_attach(&hooks->bpf);
}

/*
 * Removing a function's hook waits for all exiting tasks. Before Linux 6.9 that includes the init
 * of a PID namespace, which has killed us and waits for our exit in turn: neither would ever end.
 */
static struct lb_error *check_safe_exit(void)
{
	struct utsname system = {0};

	uname(&system);
	if (strverscmp(system.release, "6.9") >= 0 || getpid() == 1 ||
	    lb_proc_namespace(getpid(), "pid") == LB_INITIAL_PID_NAMESPACE)
		return NULL;
	return lb_error_new("before Linux 6.9, function hooks can deadlock a PID namespace's exit");
}

static struct lb_error *start_best(struct lb_hooks *hooks, const struct lb_bpf_filter *filter,
				   size_t ring_size)
{
	const struct btf *btf;

	LB_TRY(check_safe_exit());
	LB_TRY(lb_kernel_types(&btf));

	bool has_tracepoints = has_cheap_lock_tracepoint(btf);
	bool in_functions = !has_tracepoints || allows_function_hooks(btf);
	struct lb_error *error = start(hooks, filter, ring_size, in_functions);

	/* A kernel may load them, and still be unable to attach them. */
	if (!error || !in_functions || !has_tracepoints)
		return error;
	lb_error_free(error);
	return start(hooks, filter, ring_size, false);
}

struct lb_error *lb_hooks_try(const struct lb_bpf_filter *filter)
{
	struct lb_hooks hooks = {0};
	struct lb_error *error = start_best(&hooks, filter, getpagesize());

	lookback_tasks__destroy(hooks.skeleton);
	return error;
}

/* `for_each_cpu` is what is left of the rings' memory. */
static size_t take_ring_size(size_t *for_each_cpu)
{
	size_t cpus = lb_cpus_online();
	size_t wanted = LB_MIN(LB_MIN(RING_FOR_EACH_CPU, *for_each_cpu / 8), LARGEST_RING / cpus);
	size_t share = lb_ring_budget_take(for_each_cpu, wanted), size = getpagesize();

	while (2 * size <= share * cpus)
		size *= 2;
	return size;
}

struct lb_error *lb_hooks_open(struct lb_capture *capture, struct lb_watch *woken,
			       struct lb_hooks **result)
{
	LB_OWNED(lb_hooks) hooks = calloc(1, sizeof(*hooks));
	size_t ring_memory = capture->ring_memory, size = take_ring_size(&ring_memory);

	if (!hooks)
		return lb_error_no_memory();
	hooks->capture = capture;
	LB_TRY(start_best(hooks, capture->bpf, size));

	int fd = bpf_map__fd(hooks->skeleton->maps.process_ring);

	LB_TRY(lb_bpf_ring_map(&hooks->ring, fd, size));
	/* It is readable whenever it holds a record, urgent or not. */
	LB_TRY(lb_loop_add(capture->loop, fd, EPOLLIN | EPOLLET, woken));
	hooks->is_watched = true;
	capture->ring_memory = ring_memory;
	*result = LB_STEAL(hooks);
	return NULL;
}

void lb_hooks_free(struct lb_hooks *hooks)
{
	if (!hooks)
		return;
	if (hooks->is_watched)
		lb_loop_remove(hooks->capture->loop,
			       bpf_map__fd(hooks->skeleton->maps.process_ring));
	lb_bpf_ring_release(&hooks->ring);
	lookback_tasks__destroy(hooks->skeleton);
	free(hooks);
}

struct lb_hook_control *lb_hooks_control(const struct lb_hooks *hooks)
{
	return &hooks->skeleton->bss->control;
}

bool lb_hooks_read(struct lb_hooks *hooks, lb_bpf_ring_visitor *visit, void *context)
{
	struct lb_hook_control *control = lb_hooks_control(hooks);
	bool whole = lb_bpf_ring_read(&hooks->ring, visit, context);
	uint64_t before = hooks->dropped;

	/* Only now that there is room again. */
	__atomic_add_fetch(&control->round, 1, __ATOMIC_SEQ_CST);
	hooks->dropped = __atomic_load_n(&control->dropped, __ATOMIC_RELAXED);
	return whole && hooks->dropped == before;
}

void lb_hooks_peek(const struct lb_hooks *hooks, lb_bpf_ring_visitor *visit, void *context)
{
	lb_bpf_ring_peek(&hooks->ring, visit, context);
}

static bool was_skipped(const struct bpf_program *hook, uint64_t *skips)
{
	struct bpf_prog_info info = {0};
	uint64_t before = *skips;

	if (bpf_obj_get_info_by_fd(bpf_program__fd(hook), &info, &(uint32_t){sizeof(info)}))
		return true;
	*skips = info.recursion_misses;
	return *skips != before;
}

bool lb_hooks_were_skipped(struct lb_hooks *hooks)
{
	bool both = false, first = false;
	struct bpf_program *hook;
	size_t count = 0;

	/* They come in pairs, of which either does the work. */
	bpf_object__for_each_program(hook, hooks->skeleton->obj)
	{
		if (hook == hooks->bpf.learn_pid_namespace || !bpf_program__autoload(hook))
			continue;

		bool skipped = was_skipped(hook, &hooks->skips[count]);

		both |= count++ % 2 && first && skipped;
		first = skipped;
	}
	return both;
}
