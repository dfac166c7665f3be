#include "capture/bpf/sampling.h"

#include <sys/mman.h>
#include <sys/utsname.h>

#include "capture/bpf/program.h"
#include "host/cpus.h"

/* Generated, and in need of the types above. */
#include "capture/lookback_sample.skel.h"

#define CONTROLS_SIZE (LB_BPF_SAMPLER_COUNT * sizeof(struct lb_bpf_control))

/*
 * From 5.19 until 6.1.36 and 6.3.10, reading user memory took a lock that the interrupted code
 * could be holding, which froze the host. Debian 12 calls all its kernels 6.1.0, and always had the
 * fix.
 */
static struct lb_error *check_user_reads(void)
{
	struct utsname system = {0};
	const char *release = system.release;

	uname(&system);
	if (strverscmp(release, "5.19") < 0 || strverscmp(release, "6.3.10") >= 0 ||
	    (strverscmp(release, "6.1.36") >= 0 && strverscmp(release, "6.2") < 0) ||
	    strstr(system.version, "Debian 6.1."))
		return NULL;
	return lb_error_hint(lb_error_new("Linux %s can freeze when BPF reads a stack", release),
			     "use 6.1.36, 6.3.10 or later");
}

struct lb_error *lb_bpf_sampling_open(struct lb_bpf_sampling *sampling,
				      struct lb_bpf_filter *filter)
{
	unsigned cpus = lb_cpu_limit();
	struct lb_bpf bpf;

	LB_TRY(check_user_reads());
	LB_TRY(LB_BPF_OPEN(lookback_sample, sampling->skeleton, bpf));

	struct lookback_sample *skeleton = sampling->skeleton;

	if (bpf_map__set_max_entries(skeleton->maps.sample_outputs,
				     lb_bpf_output_key(0, cpus, 0)) ||
	    bpf_map__set_max_entries(skeleton->maps.workspaces, cpus * LB_BPF_WORKSPACES))
		return lb_error_os(errno, "cannot configure a BPF program");
	LB_TRY(lb_bpf_load(&bpf, filter));
	LB_TRY(lb_bpf_attach(&bpf));

	void *controls = mmap(NULL, CONTROLS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			      bpf_map__fd(skeleton->maps.sample_controls), 0);

	if (controls == MAP_FAILED)
		return lb_error_os(errno, "cannot map a BPF program's settings");
	sampling->controls = controls;
	sampling->program = bpf_program__fd(skeleton->progs.on_overflow);
	sampling->outputs = bpf_map__fd(skeleton->maps.sample_outputs);
	sampling->refusals = bpf_map__fd(skeleton->maps.refusals);
	sampling->tenant_roots = bpf_map__fd(skeleton->maps.tenant_roots);
	sampling->walks = lb_bpf_walk_table(bpf_map__fd(skeleton->maps.walk_entries));
	lb_bpf_filter_lend(filter, skeleton->obj);
	return NULL;
}

void lb_bpf_sampling_close(struct lb_bpf_sampling *sampling)
{
	if (sampling->controls)
		munmap((void *)sampling->controls, CONTROLS_SIZE);
	lookback_sample__destroy(sampling->skeleton);
	*sampling = (struct lb_bpf_sampling){0};
}
