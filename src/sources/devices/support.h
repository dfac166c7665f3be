/* For `doctor`: these load the hooks of the disk stream or the network stream, and unload them. */
#pragma once

#include "capture/bpf/filter.h"

struct lb_error *lb_disk_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter);
struct lb_error *lb_network_try_bpf(const struct lb_scope *scope, struct lb_bpf_filter *filter);
