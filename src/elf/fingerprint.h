/*
 * Containers of one image have the same files under other inodes, and should share one parser. A
 * build id cannot decide that: any file may claim any id, and would then give its names to another
 * tenant's code. So this hashes all that a parser could read, which leaves out most of the file.
 */
#pragma once

#include "base/error.h"

/* Files with equal fingerprints give equal names and rules, whatever their build ids claim. */
struct lb_fingerprint {
	uint64_t words[2];
};

/* Much cheaper than opening the binary. */
struct lb_error *lb_binary_fingerprint(int fd, struct lb_fingerprint *fingerprint);
