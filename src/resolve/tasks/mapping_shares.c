#include "resolve/tasks/mapping_shares.h"

/* Counting visits every process, so it waits for this many more. */
#define BETWEEN_COUNTS (LB_MAX_ALL_MAPPINGS / 8)

static size_t held_by(const struct lb_process *process)
{
	return lb_mappings_part(process->code) + lb_mappings_part(process->data);
}

static void evict_largest(struct lb_tasks *tasks, lb_tenant_id loser)
{
	size_t most = 0;

	lb_map_for_each(entry, &tasks->processes) {
		const struct lb_process *process = entry->pointer;

		if (process->tenant == loser)
			most = LB_MAX(most, held_by(process));
	}
	lb_map_for_each(entry, &tasks->processes) {
		struct lb_process *process = entry->pointer;

		if (process->tenant != loser || held_by(process) <= most / 2)
			continue;
		lb_mappings_drop(&process->code);
		lb_mappings_drop(&process->data);
		process->lost_mappings = true;
	}
}

void lb_share_mappings(struct lb_tasks *tasks, size_t added)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares shares = {LB_MAX_ALL_MAPPINGS};

	tasks->mappings_added += added;
	while (tasks->mappings_added >= BETWEEN_COUNTS) {
		lb_shares_clear(&shares);
		lb_map_for_each(entry, &tasks->processes) {
			const struct lb_process *process = entry->pointer;

			lb_shares_take(&shares, process->tenant, held_by(process));
		}
		if (shares.total > shares.bound)
			evict_largest(tasks, lb_shares_loser(&shares, LB_HOST_TENANT, 0));
		else
			tasks->mappings_added = 0;
	}
}
