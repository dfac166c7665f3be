/* A socket's far end, as bpf/socket.bpf.h saw it, in the model's terms. */
#pragma once

#include "capture/bpf/socket_abi.h"
#include "resolve/resolver.h"

/* Sets the event's peer, and its target where the far end has an address of IPv4 or IPv6. */
void lb_far_end_put(struct lb_resolver *resolver, const struct lb_far_end *far,
		    struct lb_event *event);
