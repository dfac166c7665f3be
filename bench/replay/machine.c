#include "machine.h"

#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "capture/source.h"
#include "sources/waits/bpf/record.h"
#include "sources/waits/method.h"

#define IN_PLACE_OF(name) __asm__("__wrap_" #name)

unsigned count_cpus(void) IN_PLACE_OF(lb_cpus_online);
unsigned limit_cpus(void) IN_PLACE_OF(lb_cpu_limit);
uint64_t incarnation_of(unsigned cpu) IN_PLACE_OF(lb_cpu_incarnation);
uint64_t real_incarnation_of(unsigned cpu) __asm__("__real_lb_cpu_incarnation");
struct lb_error *open_rings(struct lb_rings *rings, const struct lb_scope *scope,
			    const uint64_t *incarnations, size_t cpu_count)
	IN_PLACE_OF(lb_rings_sync);
struct lb_error *map_process_ring(struct lb_bpf_ring *ring, int fd, size_t size)
	IN_PLACE_OF(lb_bpf_ring_map);
struct lb_error *open_hooks(struct lb_capture *capture, struct lb_watch *woken,
			    struct lb_hooks **hooks) IN_PLACE_OF(lb_hooks_open);
struct lb_error *real_open_hooks(struct lb_capture *capture, struct lb_watch *woken,
				 struct lb_hooks **hooks) __asm__("__real_lb_hooks_open");
extern const struct lb_source waits_source IN_PLACE_OF(lb_waits_source);

struct machine machine;

unsigned count_cpus(void)
{
	return machine.cpus;
}

unsigned limit_cpus(void)
{
	return machine.cpus;
}

/* Each costs what a real one would. */
uint64_t incarnation_of(unsigned cpu)
{
	return real_incarnation_of(0);
}

static struct lb_error *on_wakeup(struct lb_watch *watch)
{
	struct lb_cpu_ring *cpu = LB_CONTAINER_OF(watch, struct lb_cpu_ring, watch);

	return cpu->owner->woken(cpu->owner, cpu);
}

static struct lb_error *open_ring(struct lb_rings *rings, struct lb_cpu_ring *cpu)
{
	size_t page = getpagesize();
	uint64_t *control = mmap(NULL, page + rings->size, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (control == MAP_FAILED || (cpu->fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return lb_error_os(errno, "cannot make a ring");
	machine.ring_bytes += page + rings->size;
	cpu->ring = (struct lb_kernel_ring){
		control,     control + 1,	(uint8_t *)control + page,
		rings->size, rings->max_record, .has_one_writer = rings->has_one_writer};
	cpu->owner = rings;
	cpu->watch.ready = on_wakeup;
	return lb_loop_add(rings->loop, cpu->fd, EPOLLIN | EPOLLET, &cpu->watch);
}

static void recognise(struct lb_rings *rings)
{
	if (rings->sampler == LB_BPF_CLOCK)
		machine.clock = rings;
	else if (rings->sampler == LB_BPF_WAITS)
		machine.waits = rings;
	else if (rings->sampler == LB_BPF_MINOR_FAULTS)
		machine.faults = rings;
}

struct lb_error *open_rings(struct lb_rings *rings, const struct lb_scope *scope,
			    const uint64_t *incarnations, size_t cpu_count)
{
	if (rings->cpus)
		return NULL;
	rings->cpus = calloc(cpu_count, sizeof(*rings->cpus));
	if (!rings->cpus)
		return lb_error_no_memory();
	rings->cpu_count = cpu_count;
	recognise(rings);
	for (size_t i = 0; i < cpu_count; i++)
		LB_TRY(open_ring(rings, &rings->cpus[i]));
	return NULL;
}

struct lb_error *map_process_ring(struct lb_bpf_ring *ring, int unused, size_t size)
{
	size_t page = getpagesize();
	uint8_t *memory = mmap(NULL, 2 * (page + size), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return lb_error_os(errno, "cannot make a ring");
	machine.ring_bytes += 2 * page + size;
	machine.processes = *ring =
		(struct lb_bpf_ring){(uint64_t *)memory, (uint64_t *)(memory + page), size};
	return NULL;
}

struct lb_error *open_hooks(struct lb_capture *capture, struct lb_watch *woken,
			    struct lb_hooks **hooks)
{
	LB_TRY(real_open_hooks(capture, woken, hooks));
	machine.hooks = lb_hooks_control(*hooks);
	machine.process_wakeups = eventfd(0, EFD_CLOEXEC);
	return lb_loop_add(capture->loop, machine.process_wakeups, EPOLLIN | EPOLLET, woken);
}

/* The reader takes a record in one piece from its start, so there is no need to wrap one. */
void send_process_record(const void *record, size_t size, bool wakes)
{
	const struct lb_bpf_ring *ring = &machine.processes;
	uint64_t head = *ring->produced, end = head + BPF_RINGBUF_HDR_SZ + (size + 7) / 8 * 8;
	uint64_t unread = end - __atomic_load_n(ring->consumed, __ATOMIC_ACQUIRE);
	uint8_t *place = (uint8_t *)ring->produced + getpagesize() + head % ring->size;

	if (unread >= ring->size)
		return;
	memcpy(place, &(uint32_t){size}, sizeof(uint32_t));
	memcpy(place + BPF_RINGBUF_HDR_SZ, record, size);
	__atomic_store_n((uint64_t *)ring->produced, end, __ATOMIC_RELEASE);
	if (wakes || unread > ring->size / 8)
		eventfd_write(machine.process_wakeups, 1);
}

static struct lb_error *on_wait(void *context, const struct lb_sample *sample)
{
	struct lb_capture *capture = context;
	struct lb_waits_record record;

	memcpy(&record, sample->raw, sizeof(record));
	return lb_waits_emit(capture->resolver, sample, &record, capture->settings->waits, false,
			     capture->sink);
}

static struct lb_error *open_waits(struct lb_capture *capture, void **state)
{
	struct lb_sampler_spec spec = lb_waits_sampler_spec();

	if (!capture->bpf)
		return lb_error_new("%s", capture->no_bpf->message);
	if (!machine.hooks)
		return lb_error_new("this kernel lacks the hooks for process records");
	machine.controls = capture->sampling.controls;
	spec.context = capture;
	spec.on_sample = on_wait;
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_WAIT);
	return lb_sampler_open(capture, &spec);
}

const struct lb_source waits_source = {.name = "waits", .required = true, .open = open_waits};

void begin_record(struct draft *draft, struct lb_cpu_ring *cpu, uint32_t type, uint16_t misc,
		  size_t size)
{
	struct perf_event_header header = {type, misc, sizeof(header) + size};
	uint64_t head = *cpu->ring.head;

	*draft = (struct draft){cpu, head - header.size, head - header.size};
	put_bytes(draft, &header, sizeof(header));
}

void put_bytes(struct draft *draft, const void *bytes, size_t size)
{
	const struct lb_kernel_ring *ring = &draft->cpu->ring;
	size_t offset = draft->position & (ring->size - 1);
	size_t first = LB_MIN(size, ring->size - offset);

	memcpy((uint8_t *)ring->data + offset, bytes, first);
	memcpy((uint8_t *)ring->data, (const uint8_t *)bytes + first, size - first);
	draft->position += size;
}

void publish(const struct draft *draft)
{
	const struct lb_cpu_ring *cpu = draft->cpu;
	enum lb_wakeup wakeup = cpu->owner->wakeup;
	uint64_t before = *cpu->ring.head;
	uint64_t step = cpu->ring.size / (wakeup == LB_WAKE_EACH_QUARTER ? 4 : 1);

	__atomic_store_n((uint64_t *)cpu->ring.head, draft->head, __ATOMIC_RELEASE);
	if (wakeup == LB_WAKE_AT_ONCE || draft->wakes || before / step != draft->head / step)
		eventfd_write(cpu->fd, 1);
}
