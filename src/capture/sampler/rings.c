#include "capture/sampler/rings.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "capture/bpf/sample_abi.h"
#include "perf/open.h"

/* A smaller ring would be mostly the margin that keeps a backward reader safe. */
#define FEWEST_RECORDS 4
/* Events leave one descriptor in this many for binaries, clients and snapshots. */
#define SPARE_SHARE 8

static struct lb_error *on_wakeup(struct lb_watch *watch)
{
	struct lb_cpu_ring *cpu = LB_CONTAINER_OF(watch, struct lb_cpu_ring, watch);

	return cpu->owner->woken(cpu->owner, cpu);
}

static bool map_ring(struct lb_rings *rings, struct lb_cpu_ring *cpu, size_t size)
{
	struct perf_event_attr attr = lb_perf_dummy();
	bool backward = rings->attr.write_backward;
	size_t page = getpagesize();

	attr.disabled = attr.watermark = true;
	attr.write_backward = backward;
	attr.wakeup_watermark = rings->wakeup == LB_WAKE_AT_ONCE	? 1
				: rings->wakeup == LB_WAKE_EACH_QUARTER ? size / 4
									: size;

	LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, 0, -1, cpu - rings->cpus);
	/* Read-only is what makes the kernel overwrite. */
	struct perf_event_mmap_page *control =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, page + size, PROT_READ | (backward ? 0 : PROT_WRITE),
			      MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		return false;
	cpu->fd = lb_steal_fd(&fd);
	cpu->ring = (struct lb_kernel_ring){
		.head = (const uint64_t *)&control->data_head,
		.tail = (uint64_t *)&control->data_tail,
		.data = (const uint8_t *)control + page,
		.size = size,
		.max_record = rings->max_record,
		.has_one_writer = rings->has_one_writer,
	};
	return true;
}

static struct lb_error *open_ring(struct lb_rings *rings, struct lb_cpu_ring *cpu)
{
	size_t smallest = LB_MAX(FEWEST_RECORDS * rings->max_record, (size_t)getpagesize());

	/* A program has been told the size. */
	if (rings->wakeup == LB_WAKE_WHEN_ASKED)
		smallest = rings->size;
	rings->size = LB_MAX(rings->size, (size_t)getpagesize());
	while (!map_ring(rings, cpu, rings->size)) {
		if ((errno != EPERM && errno != ENOMEM) || rings->size / 2 < smallest)
			return lb_error_hint(lb_error_os(errno, "cannot map a ring for samples"),
					     "raise ulimit -l or kernel.perf_event_mlock_kb, or "
					     "grant CAP_IPC_LOCK");
		rings->size /= 2;
	}
	cpu->owner = rings;
	cpu->watch.ready = on_wakeup;
	if (rings->paused)
		lb_cpu_ring_pause(cpu, true);
	if (rings->wakeup == LB_WAKE_NEVER)
		return NULL;
	return lb_loop_add(rings->loop, cpu->fd, EPOLLIN, &cpu->watch);
}

static struct lb_error *refusal(int os_error, const struct lb_scope *scope)
{
	LB_AUTOFREE char *what = lb_scope_describe(scope);

	return what ? lb_perf_refusal(os_error, what) : lb_error_no_memory();
}

/* A new descriptor is the lowest that is free, so its number says how many are taken. */
static bool is_spare(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       (rlim_t)fd >= limit.rlim_cur - limit.rlim_cur / SPARE_SHARE;
}

static struct lb_error *attach(struct lb_rings *rings, struct lb_cpu_ring *cpu,
			       const struct lb_scope *scope, const struct lb_target *target,
			       struct perf_event_attr attr, int program)
{
	attr.inherit = target->tid >= 0;
	attr.enable_on_exec = attr.inherit && scope->held;
	/* Off until it has a ring, or its first records would go nowhere. */
	attr.disabled = true;

	LB_AUTOCLOSE int fd =
		lb_perf_event_open(&attr, target->tid, target->cgroup_fd, cpu - rings->cpus);

	if (fd < 0) {
		bool gone =
			errno == ESRCH || (errno == ENOENT && target->cgroup_fd >= 0 &&
					   faccessat(target->cgroup_fd, "cgroup.procs", F_OK, 0));

		return gone ? NULL : refusal(errno, scope);
	}
	if (target->tid >= 0 && is_spare(fd))
		return refusal(EMFILE, scope);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) < 0 ||
	    (rings->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, rings->filter) < 0) ||
	    (program >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0) ||
	    (!attr.enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return refusal(errno, scope);
	if (!lb_vector_push(&cpu->events, (struct lb_attached_event){fd, target->cgroup_id}))
		return lb_error_no_memory();
	lb_steal_fd(&fd);
	return NULL;
}

/* The outputs first, so that the trigger's program finds them. */
static struct lb_error *attach_host_wide(struct lb_rings *rings, struct lb_cpu_ring *cpu,
					 const struct lb_scope *scope)
{
	static const struct lb_target everything = {.tid = -1, .cgroup_fd = -1};
	struct perf_event_attr attr = rings->attr;

	if (rings->wakeup != LB_WAKE_WHEN_ASKED)
		return attach(rings, cpu, scope, &everything, attr, -1);
	for (attr.wakeup_events = 0; attr.wakeup_events < 2; attr.wakeup_events++) {
		uint32_t key =
			lb_bpf_output_key(rings->sampler, cpu - rings->cpus, attr.wakeup_events);

		LB_TRY(attach(rings, cpu, scope, &everything, attr, -1));
		if (bpf_map_update_elem(rings->outputs, &key,
					&cpu->events.items[attr.wakeup_events].fd, BPF_ANY))
			return lb_error_os(errno, "cannot give a ring to the BPF programs");
	}
	if (!rings->trigger.size)
		return NULL;
	rings->trigger.sample_period = attr.sample_period;
	return attach(rings, cpu, scope, &everything, rings->trigger, rings->program);
}

static bool is_attached(const struct lb_cpu_ring *cpu, uint64_t cgroup_id)
{
	lb_vector_for_each(event, &cpu->events)
		if (event->cgroup_id == cgroup_id)
			return true;
	return false;
}

/* Closes the events that `scope` lacks, or all of them. */
static void detach(struct lb_cpu_ring *cpu, const struct lb_scope *scope)
{
	for (size_t i = cpu->events.count; i--;) {
		if (scope && lb_scope_has_cgroup(scope, cpu->events.items[i].cgroup_id))
			continue;
		close(cpu->events.items[i].fd);
		lb_vector_swap_remove(&cpu->events, i);
	}
}

static struct lb_error *sync_cpu(struct lb_rings *rings, struct lb_cpu_ring *cpu,
				 const struct lb_scope *scope, uint64_t incarnation)
{
	bool on_tasks = scope->kind == LB_SCOPE_PROCESS && !rings->host_wide;

	/* Events on tasks survive a CPU's absence, and new tasks inherit them. */
	if (!incarnation || (on_tasks && cpu->incarnation) ||
	    (incarnation == cpu->incarnation &&
	     (rings->host_wide || scope->version == cpu->scope_version)))
		return NULL;
	if (!cpu->ring.data)
		LB_TRY(open_ring(rings, cpu));
	detach(cpu, incarnation == cpu->incarnation ? scope : NULL);
	if (rings->host_wide)
		LB_TRY(attach_host_wide(rings, cpu, scope));
	else
		lb_vector_for_each(target, &scope->targets)
			if (on_tasks || !is_attached(cpu, target->cgroup_id))
				LB_TRY(attach(rings, cpu, scope, target, rings->attr, -1));
	cpu->incarnation = incarnation;
	cpu->scope_version = scope->version;
	return NULL;
}

struct lb_error *lb_rings_sync(struct lb_rings *rings, const struct lb_scope *scope,
			       const uint64_t *incarnations, size_t cpu_count)
{
	if (!rings->cpus && !(rings->cpus = calloc(cpu_count, sizeof(*rings->cpus))))
		return lb_error_no_memory();
	rings->cpu_count = cpu_count;
	for (size_t i = 0; i < cpu_count; i++) {
		LB_OWNED(lb_error) error = sync_cpu(rings, &rings->cpus[i], scope, incarnations[i]);

		/* A CPU on its way up or down: the next call tries again. */
		if (error && error->os_error != ENODEV)
			return LB_STEAL(error);
	}
	return NULL;
}

void lb_cpu_ring_pause(const struct lb_cpu_ring *cpu, bool paused)
{
	if (cpu->ring.data)
		ioctl(cpu->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)paused);
}

/* They stand still while the clock is read, so that no sample is on the wrong side of it. */
uint64_t lb_cpu_ring_renew_period(const struct lb_cpu_ring *cpu)
{
	size_t outputs = cpu->owner->trigger.size ? 2 : 0;

	for (size_t i = outputs; i < cpu->events.count; i++)
		ioctl(cpu->events.items[i].fd, PERF_EVENT_IOC_DISABLE, 0);

	uint64_t time = lb_now();

	for (size_t i = outputs; i < cpu->events.count; i++) {
		int fd = cpu->events.items[i].fd;

		ioctl(fd, PERF_EVENT_IOC_PERIOD, &cpu->owner->attr.sample_period);
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	return time;
}

void lb_rings_pause(struct lb_rings *rings, bool paused)
{
	rings->paused = paused;
	for (size_t i = 0; i < rings->cpu_count; i++)
		lb_cpu_ring_pause(&rings->cpus[i], paused);
}

void lb_rings_close(struct lb_rings *rings)
{
	size_t page = getpagesize();

	for (size_t i = 0; i < rings->cpu_count; i++) {
		struct lb_cpu_ring *cpu = &rings->cpus[i];

		if (!cpu->ring.data)
			continue;
		detach(cpu, NULL);
		lb_vector_release(&cpu->events);
		lb_loop_remove(rings->loop, cpu->fd);
		munmap((void *)(cpu->ring.data - page), page + cpu->ring.size);
		close(cpu->fd);
	}
	free(LB_STEAL(rings->cpus));
	rings->cpu_count = 0;
}
