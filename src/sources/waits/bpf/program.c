#include "sources/waits/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/io/file.h"
#include "sources/waits/bpf/hooks.h"

#define MIN_THREADS 32768
#define LISTING_BATCH 32

static _Alignas(8) const uint8_t object_bytes[] = {
#include "sources/waits_object.h"
};

struct lb_waits_program {
	struct bpf_object *object;
	LB_VECTOR(struct bpf_link *) links;
	int adopt, list_ongoing; /* the iterators' links; these and the maps are borrowed */
	int control_map, status_map, rings, members, threads, accounts, payers;
	struct lb_waits_control control;
	/* Room for one reading of the accounts. */
	uint64_t account_keys[LB_WAITS_MAX_CGROUPS];
	struct lb_waits_account account_values[LB_WAITS_MAX_CGROUPS];
};

static const uint32_t first_index = 0;

static struct bpf_map *map_named(struct lb_waits_program *program, const char *name)
{
	return bpf_object__find_map_by_name(program->object, name);
}

static void leave_out(struct lb_waits_program *program, const char *name)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(program->object, name), false);
}

/* Room for the host's threads to double. */
static uint32_t thread_capacity(void)
{
	char line[128] = "";
	const char *slash;

	lb_read_line(AT_FDCWD, "/proc/loadavg", line, sizeof(line));
	slash = strchr(line, '/');
	return LB_MAX(MIN_THREADS, slash ? 2 * strtoul(slash + 1, NULL, 10) : 0);
}

static struct lb_error *configure(struct lb_waits_program *program, struct lb_waits_config *config,
				  size_t member_count)
{
	int cpu_count = libbpf_num_possible_cpus();
	bool has_resume_tracepoint = false;

	LB_TRY(lb_waits_inspect_kernel(config, &has_resume_tracepoint));
	leave_out(program, has_resume_tracepoint ? "on_resume_kprobe" : "on_resume");
	if (config->scope != LB_WAITS_CGROUPS)
		leave_out(program, "on_cgroup_change");
	if (cpu_count < 0 || bpf_map__set_max_entries(map_named(program, "cpus"), cpu_count) ||
	    bpf_map__set_max_entries(map_named(program, "rings"), cpu_count) ||
	    bpf_map__set_max_entries(map_named(program, "threads"), thread_capacity()) ||
	    bpf_map__set_max_entries(map_named(program, "members"),
				     member_count + LB_WAITS_MAX_CGROUPS) ||
	    bpf_map__set_initial_value(map_named(program, ".rodata"), config, sizeof(*config)))
		return lb_error_os(errno, "cannot configure the BPF program");
	return NULL;
}

static void find_maps(struct lb_waits_program *program)
{
	program->control_map = bpf_map__fd(map_named(program, ".data.control"));
	program->status_map = bpf_map__fd(map_named(program, ".data.status"));
	program->rings = bpf_map__fd(map_named(program, "rings"));
	program->members = bpf_map__fd(map_named(program, "members"));
	program->threads = bpf_map__fd(map_named(program, "threads"));
	program->accounts = bpf_map__fd(map_named(program, "accounts"));
	program->payers = bpf_map__fd(map_named(program, "payers"));
}

struct lb_error *lb_waits_program_load(struct lb_waits_config config, size_t member_count,
				       struct lb_waits_program **result)
{
	LB_OWNED(lb_waits_program) program = calloc(1, sizeof(*program));
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "lookback");
	const struct lb_waits_account blank = {0};
	const uint64_t shared_account = 0;

	if (!program)
		return lb_error_no_memory();
	libbpf_set_print(NULL);
	program->object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), &options);
	if (!program->object)
		return lb_error_os(errno, "cannot read the BPF program");
	LB_TRY(configure(program, &config, member_count));
	if (bpf_object__load(program->object))
		return lb_error_os(errno, "cannot load a BPF program");
	find_maps(program);
	if (bpf_map_update_elem(program->accounts, &shared_account, &blank, BPF_ANY))
		return lb_error_os(errno, "cannot write to a BPF map");
	*result = LB_STEAL(program);
	return NULL;
}

struct lb_error *lb_waits_program_set_ring(struct lb_waits_program *program, uint32_t cpu, int fd)
{
	if (bpf_map_update_elem(program->rings, &cpu, &fd, BPF_ANY))
		return lb_error_os(errno, "cannot give CPU %u's ring to the BPF program", cpu);
	return NULL;
}

struct lb_error *lb_waits_program_add_member(struct lb_waits_program *program, uint64_t member)
{
	const uint8_t present = 1;

	if (bpf_map_update_elem(program->members, &member, &present, BPF_ANY))
		return lb_error_os(errno, "cannot widen the BPF program's scope");
	return NULL;
}

void lb_waits_program_remove_member(struct lb_waits_program *program, uint64_t member)
{
	bpf_map_delete_elem(program->members, &member);
}

static struct lb_error *attach(struct lb_waits_program *program, struct bpf_program *hook)
{
	const char *name = bpf_program__name(hook);
	struct bpf_link **link = lb_vector_append(&program->links);

	if (!link)
		return lb_error_no_memory();
	if (bpf_program__type(hook) == BPF_PROG_TYPE_KPROBE)
		return lb_waits_attach_kprobe(hook, link);
	*link = bpf_program__attach(hook);
	if (!*link)
		return lb_error_os(errno, "cannot attach BPF to %s",
				   bpf_program__section_name(hook));
	if (strcmp(name, "adopt") == 0)
		program->adopt = bpf_link__fd(*link);
	else if (strcmp(name, "list_ongoing") == 0)
		program->list_ongoing = bpf_link__fd(*link);
	return NULL;
}

struct lb_error *lb_waits_program_attach(struct lb_waits_program *program)
{
	struct bpf_program *hook = NULL;

	while ((hook = bpf_object__next_program(program->object, hook)))
		if (bpf_program__autoload(hook))
			LB_TRY(attach(program, hook));
	return NULL;
}

/* The kernel gives EAGAIN after each million tasks without output. */
static ssize_t read_iterator(int fd, void *bytes, size_t size)
{
	ssize_t got;

	do
		got = read(fd, bytes, size);
	while (got < 0 && (errno == EAGAIN || errno == EINTR));
	return got;
}

struct lb_error *lb_waits_program_adopt(struct lb_waits_program *program)
{
	LB_AUTOCLOSE int fd = bpf_iter_create(program->adopt);
	char nothing;

	if (fd < 0 || read_iterator(fd, &nothing, sizeof(nothing)) < 0)
		return lb_error_os(errno, "cannot go through the threads with BPF");
	return NULL;
}

static bool send_control(struct lb_waits_program *program)
{
	return !bpf_map_update_elem(program->control_map, &first_index, &program->control, BPF_ANY);
}

void lb_waits_program_harvested(struct lb_waits_program *program, size_t ring_records)
{
	program->control.ring_records = ring_records;
	program->control.harvests++;
	send_control(program);
}

struct lb_waits_status lb_waits_program_status(struct lb_waits_program *program)
{
	struct lb_waits_status status = {0};

	bpf_map_lookup_elem(program->status_map, &first_index, &status);
	return status;
}

struct lb_error *lb_waits_program_balances(struct lb_waits_program *program,
					   lb_waits_balances *balances)
{
	uint32_t count = LB_WAITS_MAX_CGROUPS, position;

	/* ENOENT says that this batch was the last. */
	if (bpf_map_lookup_batch(program->accounts, NULL, &position, program->account_keys,
				 program->account_values, &count, NULL) &&
	    errno != ENOENT)
		return lb_error_os(errno, "cannot read a BPF map");
	if (!lb_vector_reserve(balances, count))
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		const struct lb_waits_account *account = &program->account_values[i];

		balances->items[i] = (struct lb_waits_balance){
			.cgroup = program->account_keys[i],
			.delay = account->delay,
			.dropped = account->dropped,
			.pid = account->witness >> 32,
			.tid = (int32_t)account->witness,
		};
		memcpy(balances->items[i].steps, account->steps, sizeof(account->steps));
	}
	balances->count = count;
	return NULL;
}

void lb_waits_program_share_budget(struct lb_waits_program *program, uint64_t cgroup,
				   uint64_t payer)
{
	bpf_map_update_elem(program->payers, &cgroup, &payer, BPF_ANY);
}

void lb_waits_program_close_account(struct lb_waits_program *program, uint64_t cgroup)
{
	bpf_map_delete_elem(program->payers, &cgroup);
	bpf_map_delete_elem(program->accounts, &cgroup);
}

struct lb_error *lb_waits_program_list_ongoing(struct lb_waits_program *program,
					       struct lb_range began, lb_waits_ongoing_list *list)
{
	const size_t item_size = sizeof(*list->items);
	LB_AUTOCLOSE int fd = -1;
	size_t size = 0;
	ssize_t got;

	program->control.began_since = began.since;
	program->control.began_until = began.until;
	if (!send_control(program) || (fd = bpf_iter_create(program->list_ongoing)) < 0)
		return lb_error_os(errno, "cannot list the waiting threads");
	do {
		if (!lb_vector_reserve(list, size / item_size + LISTING_BATCH))
			return lb_error_no_memory();
		got = read_iterator(fd, (char *)list->items + size,
				    list->capacity * item_size - size);
		if (got < 0)
			return lb_error_os(errno, "cannot list the waiting threads");
		size += got;
	} while (got);
	list->count = size / item_size;
	return NULL;
}

bool lb_waits_program_still_waiting(struct lb_waits_program *program,
				    const struct lb_waits_ongoing *ongoing)
{
	struct lb_waits_thread thread;

	return bpf_map_lookup_elem(program->threads, &ongoing->key, &thread) == 0 &&
	       thread.since == ongoing->record.since;
}

void lb_waits_program_free(struct lb_waits_program *program)
{
	if (!program)
		return;
	lb_vector_for_each(link, &program->links)
		bpf_link__destroy(*link);
	lb_vector_release(&program->links);
	bpf_object__close(program->object);
	free(program);
}
