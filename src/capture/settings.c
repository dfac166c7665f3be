#include "capture/settings.h"

#include "base/text.h"
#include "base/units.h"

#define MAX_FREQUENCY 50000
#define MIN_STACK_SIZE 512
#define MAX_STACK_SIZE (63 * LB_KIB)

const char *const lb_stack_mode_names[] = {"unwind", "fp", NULL};

static struct lb_error *parse_frequency(const char *text, void *field)
{
	char number[32];

	lb_copy_text(number, sizeof(number), text);

	char *unit = strcasestr(number, "hz");

	if (unit && !unit[2])
		*unit = '\0';
	LB_CONTAINER_OF(field, struct lb_capture_settings, frequency)->frequency_is_chosen = true;
	return lb_parse_count(number, 1, MAX_FREQUENCY, field);
}

static struct lb_error *parse_stacks(const char *text, void *field)
{
	return lb_parse_choice(text, lb_stack_mode_names, field);
}

static struct lb_error *parse_stack_size(const char *text, void *field)
{
	uint64_t *size = field;

	LB_CONTAINER_OF(field, struct lb_capture_settings, stack_size)->stack_size_is_chosen = true;
	LB_TRY(lb_parse_size(text, size));
	if (*size < MIN_STACK_SIZE || *size > MAX_STACK_SIZE)
		return lb_error_usage("'%s' is not from %d bytes to %s", text, MIN_STACK_SIZE,
				      lb_format_size(MAX_STACK_SIZE).text);
	return NULL;
}

static struct lb_error *parse_ring_budget(const char *text, void *field)
{
	LB_TRY(lb_parse_size(text, field));
	return *(uint64_t *)field ? NULL : lb_error_usage("rings of no size would hold nothing");
}

#define AT(member) offsetof(struct lb_capture_settings, member)

const struct lb_option lb_capture_options[] = {
	{"frequency", 'F', "HZ", parse_frequency, AT(frequency),
	 "CPU samples a second, on each busy CPU (default 99, and less while over a budget)"},
	{"stacks", 0, "unwind|fp", parse_stacks, AT(stacks),
	 "find callers by unwind tables (the default), or more cheaply by frame pointers"},
	{"stack-size", 0, "SIZE", parse_stack_size, AT(stack_size),
	 "the most of a stack to copy for unwinding (default 63KiB; without BPF, 32KiB)"},
	{"waits", 0, "DURATION|off", lb_option_waits, AT(waits),
	 "keep each wait of a thread that lasts at least this long (default 10ms)"},
	{"faults", 0, "N|off", lb_option_faults, AT(fault_period),
	 "sample one page fault in N, with its page size (default 1000)"},
	{"event", 'e', "NAME", lb_option_event, AT(events),
	 "also sample a software, hardware or tracepoint event, by perf's name for it; may be "
	 "repeated"},
	{"arguments", 0, NULL, lb_option_switch, AT(keeps_arguments),
	 "also keep processes' arguments and titles, which may hold passwords"},
	{"ring-budget", 0, "SIZE", parse_ring_budget, AT(ring_budget),
	 "the most memory that the kernel's rings take, over all CPUs (default 512MiB; on large "
	 "hosts 2MiB a CPU, or 4MiB without BPF)"},
	{"sysfs", 0, "DIR", lb_option_text, AT(sysfs),
	 "read RDMA counters from DIR in place of /sys"},
	{"runtime-root", 0, "RUNTIME=DIR", lb_option_runtime_root, AT(runtime_roots),
	 "another place where a container runtime keeps its state; may be repeated"},
	{0},
};

void lb_capture_settings_init(struct lb_capture_settings *settings)
{
	*settings = (struct lb_capture_settings){
		.frequency = LB_DEFAULT_FREQUENCY,
		.stack_size = MAX_STACK_SIZE,
		.waits = LB_DEFAULT_WAITS,
		.fault_period = LB_DEFAULT_FAULT_PERIOD,
	};
}
