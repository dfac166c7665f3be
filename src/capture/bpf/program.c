#include "capture/bpf/program.h"

#include <bpf/bpf.h>
#include <linux/capability.h>

#include "host/proc.h"

#define ITERATOR_READ (64 * LB_KIB)

bool lb_bpf_allowed(void)
{
	return lb_has_capability(CAP_SYS_ADMIN) ||
	       (lb_has_capability(CAP_BPF) && lb_has_capability(CAP_PERFMON));
}

/* libbpf's own loop over a skeleton does not tell which hook failed. */
static struct lb_error *attach(const struct bpf_program *hook, struct bpf_link **link)
{
	const char *section = bpf_program__section_name(hook);

	/* These name no hook: the recorder runs the one itself, and gives the other to its events.
	 */
	if (strcmp(section, "raw_tp") == 0 || strcmp(section, "perf_event") == 0)
		return NULL;
	*link = bpf_program__attach(hook);
	return *link ? NULL : lb_error_os(errno, "cannot attach BPF to %s", section);
}

struct lb_error *lb_bpf_attach(struct lb_bpf *bpf)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	for (int i = 0; i < bpf->skeleton->prog_cnt; i++) {
		const struct bpf_prog_skeleton *each = &bpf->skeleton->progs[i];

		if (bpf_program__autoload(*each->prog))
			LB_TRY(attach(*each->prog, each->link));
	}
	/* Last, so that no program reports a task while some of its hooks are still missing. */
	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->learn_pid_namespace), &run))
		return lb_error_os(errno, "cannot start a BPF program");
	return NULL;
}

bool lb_bpf_iterate(const struct bpf_link *iterator, struct lb_buffer *output)
{
	LB_AUTOCLOSE int fd = bpf_iter_create(bpf_link__fd(iterator));

	while (fd >= 0 && lb_buffer_reserve(output, ITERATOR_READ)) {
		ssize_t got = read(fd, output->bytes + output->size, ITERATOR_READ);

		if (got > 0)
			output->size += got;
		/* The kernel gives EAGAIN after each million tasks without output. */
		else if (!got || (errno != EAGAIN && errno != EINTR))
			return !got;
	}
	return false;
}

struct lb_error *lb_bpf_set_ring(const struct bpf_map *rings, uint32_t cpu, int fd)
{
	if (bpf_map_update_elem(bpf_map__fd(rings), &cpu, &fd, BPF_ANY))
		return lb_error_os(errno, "cannot give CPU %u's ring to the BPF program", cpu);
	return NULL;
}
