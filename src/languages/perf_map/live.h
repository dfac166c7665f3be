/*
 * Names for JIT-compiled code in running processes, from their perf maps.
 *
 * A map is a tenant's file: it may be huge, be rewritten for ever, lie on a file system that hangs,
 * or vanish with its container a moment after the sample. So its directory is held open from the
 * first sign of a JIT, and it is read on a thread, only when a sample is newer than the last
 * reading, within budgets of memory and CPU that tenants share. Its lines have no times although
 * addresses are reused, so its size is watched to date them (growth.h).
 */
#pragma once

#include "base/io/loop.h"
#include "confined/parsers.h"
#include "host/tenant_finder.h"
#include "languages/language.h"

/* Borrows all four. `notes` gets the reasons for missing names. */
struct lb_error *lb_live_perf_maps_new(struct lb_loop *loop, struct lb_parsers *parsers,
				       struct lb_tenant_finder *tenants, struct lb_notes *notes,
				       struct lb_language **language);
