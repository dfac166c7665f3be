#include "player.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/sampler/bpf_samples.h"
#include "machine.h"
#include "sources/waits/bpf/abi.h"

#define WAITS_OF_A_CONTAINER 10 /* a second, as are the next two */
#define FAULT_SAMPLES_OF_A_CPU 2
#define PROCESSES_OF_A_CONTAINER 0.1
#define PLACES_OF_WAITING 16
#define BEAT (500 * LB_MICROSECOND)
/* What the player misses while it is held up, it makes up for by degrees. */
#define MOST_IN_A_BEAT (1200 * LB_MICROSECOND)
#define BEYOND_REAL_PIDS (1 << 22)
#define DEEP_STACK (32 * LB_KIB)
#define WORD sizeof(uint64_t)

struct ring_use {
	uint64_t harvests;
	uint64_t unread;
};

struct player {
	const tenant_list *tenants;
	struct performance *performance;
	struct ring_use *uses;
	unsigned next_cpu;
};

/* What differs from the sample on the tape. */
struct occasion {
	const struct tenant *tenant;
	unsigned cpu;
	uint64_t time;
	const struct lb_waits_record *wait;
};

static uint8_t heap[LB_MIB]; /* the tenants have it at the same address */

static size_t any_below(size_t limit)
{
	return (size_t)random() % limit;
}

static const struct tenant *any_tenant(const struct player *player)
{
	return &player->tenants->items[any_below(player->tenants->count)];
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

static void put_word(struct draft *draft, uint64_t word)
{
	put_bytes(draft, &word, WORD);
}

static void put_registers(struct draft *draft, const struct lb_sample *sample, uint64_t wanted)
{
	const uint64_t *value = sample->registers;

	put_word(draft, sample->register_abi);
	for (uint64_t left = sample->register_mask; left; left &= left - 1, value++)
		if (wanted & left & -left)
			put_word(draft, *value);
}

/* As capture/bpf/sample.bpf.h does. Sets *wakes, and gives the size of the stack copy. */
static size_t plan_copy(struct player *player, uint32_t sampler, unsigned cpu, size_t live_size,
			size_t own_size, bool *wakes)
{
	volatile struct lb_bpf_control *control = &machine.controls[sampler];
	struct ring_use *use = &player->uses[cpu * LB_BPF_SAMPLER_COUNT + sampler];

	if (use->harvests != control->harvests)
		*use = (struct ring_use){control->harvests};

	size_t limit = LB_MAX(lb_sub_or_zero(control->cut_at, use->unread), control->shortest_copy);
	size_t copied = LB_MIN(LB_MIN(live_size, limit), control->largest_raw - own_size - WORD);
	uint64_t before = use->unread;

	use->unread += copied + own_size + LB_BPF_RECORD_OVERHEAD;
	*wakes = before < control->wake_at && use->unread >= control->wake_at;
	if (*wakes)
		control->has_woken = true;
	return copied;
}

static void put_task(struct draft *draft, const struct lb_sample *sample, struct occasion occasion)
{
	put_word(draft, sample->ip);
	put_word(draft, pair(occasion.tenant->pid, occasion.tenant->pid));
	put_word(draft, occasion.time);
}

static void write_twin(struct lb_cpu_ring *ring, const struct lb_sample *sample,
		       struct occasion occasion, uint64_t address)
{
	struct draft draft;

	begin_record(&draft, ring, PERF_RECORD_SAMPLE, sample->misc, LB_TWIN_SIZE - WORD);
	put_task(&draft, sample, occasion);
	put_bytes(&draft, (uint64_t[]){address, occasion.cpu, 4096, 4096}, 4 * WORD);
	publish(&draft);
}

/* Gives the size of its stack copy. */
static size_t write_sample(struct player *player, struct lb_rings *rings,
			   const struct lb_sample *sample, struct occasion occasion)
{
	const struct perf_event_attr *attr = &rings->attr;
	struct lb_bpf_access access = {(uintptr_t)&heap[any_below(sizeof(heap))]};
	struct lb_bpf_sample header = {occasion.wait ? sizeof(*occasion.wait) : sizeof(access)};
	size_t live_size = player->performance->deep_stacks ? DEEP_STACK : sample->stack_size;
	struct draft draft;
	bool wakes;

	header.stack_size =
		plan_copy(player, rings->sampler, occasion.cpu, live_size, header.own_size, &wakes);

	/* With its own size, it ends on a word. */
	uint32_t raw_size = sizeof(header) + header.own_size + header.stack_size / WORD * WORD + 4;
	size_t words = __builtin_popcountll(attr->sample_type) + sample->chain_length +
		       __builtin_popcountll(attr->sample_regs_user);
	size_t real_size = LB_MIN(sample->stack_size, header.stack_size / WORD * WORD);

	header.stack_size -= header.stack_size % WORD;
	begin_record(&draft, &rings->cpus[occasion.cpu], PERF_RECORD_SAMPLE, sample->misc,
		     words * WORD + raw_size - 4);
	draft.wakes = wakes;
	put_task(&draft, sample, occasion);
	put_word(&draft, occasion.cpu);
	put_word(&draft, sample->chain_length);
	put_bytes(&draft, sample->chain, sample->chain_length * WORD);
	put_bytes(&draft, &raw_size, sizeof(raw_size));
	put_bytes(&draft, &header, sizeof(header));
	put_bytes(&draft, occasion.wait ?: (const void *)&access, header.own_size);
	put_bytes(&draft, sample->stack, real_size);
	draft.position += header.stack_size - real_size + 4;
	put_registers(&draft, sample, attr->sample_regs_user);
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		put_word(&draft, occasion.tenant->cgroup_id);
	publish(&draft);
	if (lb_has_twins(rings))
		write_twin(draft.cpu, sample, occasion, access.address);
	return header.stack_size;
}

static const struct lb_sample *any_sample(const struct tenant *tenant, size_t variety)
{
	const struct program *program = tenant->program;

	variety = LB_MIN(variety, program->samples.count);
	return program->samples.items[any_below(variety) * (program->samples.count / variety)];
}

static void play_clock(struct player *player)
{
	struct occasion occasion = {any_tenant(player), player->next_cpu++ % machine.cpus,
				    lb_now()};

	player->performance->stack_bytes += write_sample(
		player, machine.clock, any_sample(occasion.tenant, SIZE_MAX), occasion);
	player->performance->written[LB_STREAM_CPU]++;
}

static void play_fault(struct player *player)
{
	struct occasion occasion = {any_tenant(player), any_below(machine.cpus), lb_now()};

	write_sample(player, machine.faults, any_sample(occasion.tenant, SIZE_MAX), occasion);
	player->performance->written[LB_STREAM_FAULT]++;
}

static void play_wait(struct player *player)
{
	uint64_t now = lb_now(), length = 11 * LB_MILLISECOND + any_below(89 * LB_MILLISECOND);
	struct lb_waits_record wait = {now - length, now - any_below(LB_MILLISECOND), now};
	struct occasion occasion = {any_tenant(player), any_below(machine.cpus), now, &wait};

	write_sample(player, machine.waits, any_sample(occasion.tenant, PLACES_OF_WAITING),
		     occasion);
	player->performance->written[LB_STREAM_WAIT]++;
}

static struct lb_hook_head head_of(enum lb_hook_kind kind, const struct tenant *tenant, pid_t pid)
{
	return (struct lb_hook_head){lb_now(), tenant->cgroup_id, pid, pid, .kind = kind};
}

static void play_mapping(const struct tenant *tenant, pid_t pid, const struct lb_mmap_record *code)
{
	uint64_t key = lb_hash_bytes((uint64_t[]){tenant->pid, code->inode}, 2 * WORD);
	struct {
		struct lb_hook_mapping mapping;
		char path[LB_HOOK_PATH_MAX];
	} record = {{head_of(LB_HOOK_CODE, tenant, pid),
		     code->start,
		     code->start + code->length,
		     code->file_offset,
		     key,
		     {code->inode, code->major << 20 | code->minor, code->generation}}};

	lb_copy_text(record.path, sizeof(record.path), code->path);
	send_process_record(&record, sizeof(record.mapping) + strlen(record.path) + 1,
			    code->inode &&
				    machine.hooks->held_files[key % LB_HOOK_HELD_FILES] != key);
}

/* A fork, an exec of the container's program, its mappings and an exit. */
static void play_process(struct player *player)
{
	const struct tenant *parent = any_tenant(player);
	pid_t pid = BEYOND_REAL_PIDS + (pid_t)player->performance->processes++;
	struct lb_hook_fork birth = {head_of(LB_HOOK_FORK, parent, pid), parent->pid, parent->pid};
	struct lb_hook_name exec = {head_of(LB_HOOK_EXEC, parent, pid)};

	/* A container starts so few that each is the first of its second. */
	send_process_record(&birth, sizeof(birth), true);
	lb_copy_text(exec.comm, sizeof(exec.comm), parent->program->name);
	send_process_record(&exec, sizeof(exec), false);
	lb_vector_for_each(code, &parent->program->code)
		play_mapping(parent, pid, code);

	struct lb_hook_head end = head_of(LB_HOOK_EXIT, parent, pid);

	send_process_record(&end, sizeof(end), false);
}

void play(const tenant_list *tenants, struct performance *performance)
{
	struct player player = {
		tenants, performance,
		calloc((size_t)machine.cpus * LB_BPF_SAMPLER_COUNT, sizeof(struct ring_use))};
	struct {
		void (*play)(struct player *player);
		double rate;
		double due;
	} voices[] = {
		{play_clock, (double)machine.cpus * LB_SECOND / machine.clock->attr.sample_period},
		{play_wait, (double)tenants->count * WAITS_OF_A_CONTAINER},
		{play_fault, (double)machine.cpus * FAULT_SAMPLES_OF_A_CPU},
		{play_process, (double)tenants->count * PROCESSES_OF_A_CONTAINER},
	};

	for (uint64_t last = lb_now();
	     player.uses && !__atomic_load_n(&performance->stop, __ATOMIC_RELAXED);) {
		uint64_t behind = lb_now() - last, passed = LB_MIN(behind, MOST_IN_A_BEAT);

		last += passed;
		for (size_t i = 0; i < LB_COUNT(voices); i++) {
			voices[i].due += voices[i].rate * (double)passed / LB_SECOND;
			while (voices[i].due >= 1) {
				voices[i].play(&player);
				voices[i].due--;
			}
		}
		usleep(BEAT / LB_MICROSECOND / (behind > passed ? 4 : 1));
	}
	free(player.uses);
}
