/* The check of languages' runtimes: it attaches to each running one, as the recorder would. */
#include <fcntl.h>
#include <linux/capability.h>

#include "base/io/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "resolve/files/binary_cache.h"
#include "resolve/stacks/vms.h"

#define TIME_LIMIT (10 * LB_SECOND)

enum outcome {
	UNKNOWN_VERSION,
	REFUSED,
	NEEDS_BPF,
	NOT_READ,
	READABLE,
};

static const struct {
	const char *words, *fix;
} outcomes[] = {
	[UNKNOWN_VERSION] =
		{"is of a version or build that lookback cannot read",
		 "use a version that lookback knows, or have the runtime write a perf map"},
	[REFUSED] = {"may not be read", "run as root, or grant CAP_SYS_PTRACE"},
	[NEEDS_BPF] = {"cannot be read without BPF",
		       "run as root, or grant CAP_BPF and CAP_PERFMON"},
	[NOT_READ] = {"could not be read", "try again once the process has started"},
	[READABLE] = {"can be read"},
};

struct sighting {
	enum outcome outcome;
	char name[64];
	size_t processes;
};

struct survey {
	struct lb_files files;
	struct lb_tasks tasks;
	struct lb_vms vms;
	struct lb_notes notes;
	struct lb_process *process;
	LB_VECTOR(struct sighting) sightings;
	bool failed;
};

static void release(struct survey *survey)
{
	lb_vms_release(&survey->vms);
	lb_tasks_release(&survey->tasks);
	lb_files_release(&survey->files);
	lb_notes_release(&survey->notes);
	lb_vector_release(&survey->sightings);
}

static lb_tenant_id one_tenant(struct lb_tenant_finder *finder, pid_t pid, pid_t tid)
{
	return LB_HOST_TENANT;
}

static bool go_on_waiting(void *context)
{
	return true;
}

static void look_at_mapping(void *context, struct lb_mmap_record *record)
{
	struct survey *survey = context;
	struct lb_mapped_file found;

	if (!record->executable || !record->inode ||
	    !lb_find_mapped_file(record, lb_read_clock(CLOCK_REALTIME), &survey->process->pid, 1,
				 &found))
		return;

	struct lb_file *file = found.status.stx_size >= LB_SMALLEST_RUNTIME
				       ? lb_file_opened(&survey->files, record->path, &found, -1)
				       : NULL;
	struct lb_binary *binary = file ? lb_file_binary(file) : NULL;

	close(found.path_fd);
	if (binary)
		lb_vms_recognise(&survey->vms, file, binary);
	if (binary && file->language)
		lb_mappings_add(&survey->process->code,
				&(struct lb_mapping){record->start, record->start + record->length,
						     record->file_offset, 0, file});
	lb_file_drop(file);
}

static enum outcome outcome_of(const struct lb_vm_process *vm)
{
	if (vm->status == LB_VM_UNSUPPORTED)
		return UNKNOWN_VERSION;
	if (vm->open_error == EACCES || vm->open_error == EPERM)
		return REFUSED;
	if (vm->status != LB_VM_READY)
		return NOT_READ;
	return vm->reader->needs_bpf && !lb_has_capability(CAP_BPF) &&
			       !lb_has_capability(CAP_SYS_ADMIN)
		       ? NEEDS_BPF
		       : READABLE;
}

static void count(struct survey *survey, const struct lb_vm_process *vm)
{
	const char *version = vm->instance.vm.version;
	struct sighting sighting = {outcome_of(vm), .processes = 1};

	snprintf(sighting.name, sizeof(sighting.name), "%s%s%s", vm->reader->name,
		 *version ? " " : "", version);
	lb_vector_for_each(same, &survey->sightings)
		if (same->outcome == sighting.outcome && !strcmp(same->name, sighting.name)) {
			same->processes++;
			return;
		}
	survey->failed |= !lb_vector_push(&survey->sightings, sighting);
}

static void look_at_process(struct survey *survey, pid_t pid)
{
	struct lb_thread *thread = lb_tasks_get(&survey->tasks, pid, pid);
	const struct lb_vm_process *vm;

	survey->failed |= !thread;
	if (!thread)
		return;
	lb_binary_cache_trim(&survey->files, lb_now(), false);
	survey->files.deadline.left = LB_LONGEST_WAIT;
	survey->files.deadline.meanwhile = go_on_waiting;
	survey->process = thread->process;
	lb_proc_each_mapping(pid, look_at_mapping, survey);
	if (lb_vms_add(&survey->vms, thread->process, pid, lb_now()))
		lb_vms_advance(&survey->vms, lb_now(), LB_FOREVER);
	if ((vm = lb_vms_find(&survey->vms, thread->process)) && lb_proc_thread_exists(pid, pid))
		count(survey, vm);
	lb_tasks_exit(&survey->tasks, thread, 1);
	lb_tasks_reap(&survey->tasks, LB_FOREVER);
}

static int by_outcome(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return LB_COMPARE(a->outcome, b->outcome) ?: strcmp(a->name, b->name);
}

static struct lb_check_result sum_up(struct survey *survey, bool saw_all)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	lb_vector_sort(&survey->sightings, by_outcome);
	lb_vector_for_each(each, &survey->sightings)
		lb_buffer_printf(&text, "%s%s %s (%zu process%s)", text.size ? "; " : "",
				 each->name, outcomes[each->outcome].words, each->processes,
				 each->processes == 1 ? "" : "es");
	if (survey->failed || text.failed)
		return lb_failed(LB_LIMITED, lb_error_no_memory());
	if (!saw_all)
		return lb_limited("name some processes with --pid",
				  "there was no time for every process%s%s", text.size ? "; " : "",
				  lb_buffer_text(&text));
	if (!text.size)
		return lb_works(
			"none is running, among the processes that this user may look into");
	if (survey->sightings.items->outcome == READABLE)
		return lb_works("%s", lb_buffer_text(&text));
	return lb_limited(outcomes[survey->sightings.items->outcome].fix, "%s",
			  lb_buffer_text(&text));
}

static struct lb_check_result check_runtimes(const struct lb_host_facts *host)
{
	LB_CLEANUP(release) struct survey survey = {0};
	LB_CLEANUP(lb_vector_release) lb_pid_list pids = {0};
	uint64_t deadline = lb_now() + TIME_LIMIT;
	size_t done = 0;

	lb_files_init(&survey.files, &survey.notes);
	survey.files.tenants = &(struct lb_tenant_finder){one_tenant};
	survey.vms = (struct lb_vms){&survey.tasks, &survey.files.deadline, &survey.notes};
	lb_vms_init(&survey.vms);
	if (!(host->family ? lb_proc_list_family(host->family, &pids)
			   : lb_proc_list_processes(&pids)))
		return lb_off("mount /proc", "the processes cannot be listed");
	for (; done < pids.count && lb_now() < deadline; done++)
		if (pids.items[done] != getpid())
			look_at_process(&survey, pids.items[done]);
	return sum_up(&survey, done == pids.count);
}

const struct lb_check lb_runtime_checks[] = {
	{"runtimes", check_runtimes},
	{0},
};
