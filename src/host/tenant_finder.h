/* Tells code beneath the resolver whose share a live thread draws on. */
#pragma once

#include <sys/types.h>

#include "base/shares.h"

struct lb_tenant_finder {
	lb_tenant_id (*find)(struct lb_tenant_finder *finder, pid_t pid, pid_t tid);
};
