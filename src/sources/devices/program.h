/* Loads the BPF program for disks and the network, or as much of it as the kernel has hooks for. */
#pragma once

#include "capture/bpf/filter.h"
#include "sources/devices/abi.h"

/* Generated, and in need of the types above. */
#include "sources/lookback_io.skel.h"

/* All zeroes has nothing loaded. */
struct lb_devices_program {
	struct lookback_io *skeleton;	       /* NULL where both halves failed */
	struct lb_error *no_disk, *no_network; /* why a half is missing */
};

void lb_devices_program_start(struct lb_devices_program *program,
			      const struct lb_bpf_filter *filter);
void lb_devices_program_release(struct lb_devices_program *program);
