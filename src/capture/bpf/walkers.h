/* The table of the processes whose frames BPF walks (walk.bpf.h). The resolver fills it. */
#pragma once

#include "languages/vm.h"

struct lb_bpf_walk_table {
	struct lb_bpf_walkers walkers;
	int map; /* borrowed */
};

struct lb_bpf_walk_table lb_bpf_walk_table(int map);
