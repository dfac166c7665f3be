#include "read/debug_info/late_maps.h"

#include "elf/jit_text.h"
#include "languages/perf_map/map.h"

struct process {
	struct lb_jit_map *map; /* NULL for most */
	struct lb_map stacks;	/* as recorded -> as named */
	bool ambiguous;
	/* Of the process whose frames it has named. A pid says nothing of either. */
	const void *origin;
	uint64_t instance;
};

static struct lb_error *add_process(struct lb_late_maps *maps, int32_t pid, struct process **added)
{
	LB_AUTOCLOSE int fd = lb_debug_store_find_perf_map(maps->store, pid);
	struct process *process = *added = calloc(1, sizeof(*process));

	if (!process || !lb_map_put_pointer(&maps->by_pid, pid, process)) {
		free(process);
		return lb_error_no_memory();
	}
	if (fd < 0)
		return NULL;
	LB_TRY(lb_jit_map_new(&process->map));
	lb_jit_map_update(process->map, &lb_jit_text_parser, fd, NULL, 0);
	if (lb_jit_map_is_partial(process->map))
		lb_note(maps->notes, "perf-%d.map is too large: some frames have no names", pid);
	return NULL;
}

static lb_id name_frame(struct lb_catalog *catalog, struct process *process, lb_id id)
{
	struct lb_frame frame = *lb_get_frame(catalog, id);

	if (!(frame.flags & LB_FRAME_UNNAMED) ||
	    lb_get_module(catalog, frame.module)->kind != LB_MODULE_ANONYMOUS)
		return id;

	const char *name = lb_jit_map_name(process->map, frame.offset, 0, &process->ambiguous);

	if (!name)
		return id;
	frame.function = lb_add_string(catalog, name);
	frame.flags &= ~LB_FRAME_UNNAMED;
	return lb_add_frame(catalog, frame);
}

/* Recursion is as deep as a stack, which no catalog lets exceed LB_MAX_STACK_DEPTH. */
static lb_id name_stack(struct lb_catalog *catalog, struct process *process, lb_id id)
{
	struct lb_stack stack = *lb_get_stack(catalog, id);
	lb_id named = lb_map_get(&process->stacks, id);

	if (named || !id)
		return named;
	stack.caller = name_stack(catalog, process, stack.caller);
	stack.frame = name_frame(catalog, process, stack.frame);
	named = lb_add_stack(catalog, stack);
	if (named)
		lb_map_put(&process->stacks, id, named);
	return named;
}

static struct lb_error *claim(struct process *process, const void *origin,
			      const struct lb_task *task, const struct lb_catalog *catalog)
{
	uint64_t instance = lb_get_container(catalog, task->container)->instance;

	if (process->origin && (process->origin != origin || process->instance != instance))
		return lb_error_hint(
			lb_error_new(
				"perf-%d.map fits processes of several recordings or containers",
				task->pid),
			"give only the files of the one that wrote it, or select it with "
			"--container");
	process->origin = origin;
	process->instance = instance;
	return NULL;
}

struct lb_error *lb_late_maps_apply(struct lb_late_maps *maps, const void *origin, lb_id task,
				    lb_id *stack)
{
	int32_t pid = lb_get_task(maps->catalog, task)->pid;
	struct process *process = lb_map_get_pointer(&maps->by_pid, pid);

	if (!process)
		LB_TRY(add_process(maps, pid, &process));
	if (!process->map)
		return NULL;

	bool noted = process->ambiguous;
	lb_id named = name_stack(maps->catalog, process, *stack);

	if (named != *stack)
		LB_TRY(claim(process, origin, lb_get_task(maps->catalog, task), maps->catalog));
	*stack = named;
	if (process->ambiguous && !noted)
		lb_note(maps->notes, LB_JIT_MAP_AMBIGUOUS, pid);
	return NULL;
}

void lb_late_maps_release(struct lb_late_maps *maps)
{
	lb_map_for_each(entry, &maps->by_pid) {
		struct process *process = entry->pointer;

		lb_jit_map_free(process->map);
		lb_map_release(&process->stacks);
		free(process);
	}
	lb_map_release(&maps->by_pid);
}
