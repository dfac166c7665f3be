#include "capture/bpf/walkers.h"

#include <bpf/bpf.h>

#include "languages/walk/abi.h"

static int map_of(struct lb_bpf_walkers *walkers)
{
	return LB_CONTAINER_OF(walkers, struct lb_bpf_walk_table, walkers)->map;
}

static bool add(struct lb_bpf_walkers *walkers, pid_t pid, enum lb_language_id language,
		const void *data, size_t size)
{
	struct lb_walk_entry entry = {language};

	if (size > sizeof(entry.data))
		return false;
	memcpy(entry.data, data, size);
	return bpf_map_update_elem(map_of(walkers), &pid, &entry, BPF_ANY) == 0;
}

static void remove_entry(struct lb_bpf_walkers *walkers, pid_t pid)
{
	bpf_map_delete_elem(map_of(walkers), &pid);
}

struct lb_bpf_walk_table lb_bpf_walk_table(int map)
{
	return (struct lb_bpf_walk_table){{add, remove_entry}, map};
}
