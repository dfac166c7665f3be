/*
 * What a reader remembers of one process. An entry also keeps the ids that its names have in the
 * catalog, so a frame that recurs costs no hashing of text.
 */
#pragma once

#include "base/shares.h"
#include "languages/vm.h"
#include "model/catalog.h"

/* Set the first two and zero the rest. */
struct lb_code_cache {
	struct lb_shares *shares; /* of bytes; they may pass the bound until the next eviction */
	lb_tenant_id tenant;
	struct lb_map entries;
	struct lb_cached_code *dropped; /* the current walk may still point to these */
	size_t memory;
	uint64_t walks;
	bool was_full; /* an entry has been refused; whoever reports that clears it */
};

struct lb_vm_code *lb_code_cache_get(struct lb_code_cache *cache, uint64_t key);
struct lb_vm_code *lb_code_cache_put(struct lb_code_cache *cache, uint64_t key,
				     const struct lb_vm_code *code);
void lb_code_cache_remove(struct lb_code_cache *cache, uint64_t key);

/* Only between walks. The second frees those that have gone unused for longest: at least one. */
void lb_code_cache_begin_walk(struct lb_code_cache *cache);
void lb_code_cache_evict(struct lb_code_cache *cache);
void lb_code_cache_release(struct lb_code_cache *cache);

/* `code` is an entry, or NULL for a frame without a name. `flags` are of enum lb_frame_flag. */
lb_id lb_code_frame(struct lb_catalog *catalog, struct lb_vm_code *code,
		    enum lb_language_id language, uint32_t line, uint32_t flags);
