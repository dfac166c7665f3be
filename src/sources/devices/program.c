#include "sources/devices/program.h"

#include "sources/devices/support.h"

enum half {
	DISK = 1,
	NETWORK = 2,
};

static void choose(struct lookback_io *skeleton, unsigned halves)
{
	struct bpf_program *hook;

	bpf_object__for_each_program(hook, skeleton->obj)
	{
		const char *section = bpf_program__section_name(hook);
		bool of_disk = strstr(section, "/block_") || strstr(section, "/writeback_");

		if (hook != skeleton->progs.learn_pid_namespace)
			bpf_program__set_autoload(hook, halves & (of_disk ? DISK : NETWORK));
	}
}

static struct lb_error *load(struct lookback_io **skeleton, const struct lb_bpf_filter *filter,
			     unsigned halves, const char *dirty_hook)
{
	struct lb_bpf bpf;

	LB_TRY(LB_BPF_OPEN(lookback_io, *skeleton, bpf));
	(*skeleton)->rodata->page_size = getpagesize();
	choose(*skeleton, halves);
	if (dirty_hook &&
	    bpf_program__set_attach_target((*skeleton)->progs.on_dirty, 0, dirty_hook))
		return lb_error_os(errno, "cannot find the tracepoint %s", dirty_hook);
	LB_TRY(lb_bpf_load(&bpf, filter));
	return lb_bpf_attach(&bpf);
}

static struct lb_error *attempt(struct lb_devices_program *program,
				const struct lb_bpf_filter *filter, unsigned halves,
				const char *dirty_hook)
{
	struct lb_error *error = load(&program->skeleton, filter, halves, dirty_hook);

	if (error)
		lookback_io__destroy(LB_STEAL(program->skeleton));
	return error;
}

/* Before folios, the hook had another name. */
static struct lb_error *attempt_with_disk(struct lb_devices_program *program,
					  const struct lb_bpf_filter *filter, unsigned halves)
{
	LB_OWNED(lb_error) error = attempt(program, filter, halves, NULL);

	if (!error || error->os_error != ESRCH)
		return LB_STEAL(error);

	LB_OWNED(lb_error) again = attempt(program, filter, halves, "writeback_dirty_page");

	return again ? LB_STEAL(error) : NULL;
}

void lb_devices_program_start(struct lb_devices_program *program,
			      const struct lb_bpf_filter *filter)
{
	LB_OWNED(lb_error) error = attempt_with_disk(program, filter, DISK | NETWORK);

	if (!error)
		return;
	program->no_disk = attempt_with_disk(program, filter, DISK);
	program->no_network =
		program->no_disk ? attempt(program, filter, NETWORK, NULL) : LB_STEAL(error);
}

void lb_devices_program_release(struct lb_devices_program *program)
{
	lookback_io__destroy(program->skeleton);
	lb_error_free(program->no_disk);
	lb_error_free(program->no_network);
	*program = (struct lb_devices_program){0};
}

struct lb_error *lb_disk_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter)
{
	LB_CLEANUP(lb_devices_program_release) struct lb_devices_program program = {0};

	return attempt_with_disk(&program, filter, DISK);
}

struct lb_error *lb_network_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter)
{
	LB_CLEANUP(lb_devices_program_release) struct lb_devices_program program = {0};

	return attempt(&program, filter, NETWORK, NULL);
}
