/*
 * What a directory of tables already has. Like an archive's, its names are all its state.
 *
 * Each file claims a range of one recorder's time for its table, so the rename that shows its rows
 * also claims them. Time is what snapshots, stretches and their thinned successors have in common;
 * their events are not. But two stretches never share an event, though they may share some seconds,
 * so a claim also has its stretches' numbers.
 *
 * Times count from a reading of the wall clock, by which readers know a recorder too. A range
 * without rows is claimed by an empty file in a hidden directory.
 */
#pragma once

#include "base/collections/map.h"
#include "model/meta.h"

/* The tables are the streams, and this. */
#define LB_FINDINGS_TABLE LB_STREAM_COUNT
#define LB_TABLES (LB_FINDINGS_TABLE + 1)

const char *lb_table_name(unsigned table);

/* What is being exported. */
struct lb_claimant {
	const struct lb_meta *meta; /* its clock must have a point */
	const char *host;	    /* or NULL */
	uint32_t tenant;	    /* of a tenant's extract, a hash of its containers; else 0 */
	struct lb_range stretches;  /* all zeroes outside an archive */
};

struct lb_claim {
	unsigned table;
	struct lb_range time; /* on the claimant's clock */
	bool is_neighbour;    /* it is of other stretches of the same archive */
	uint32_t tenant;
	bool ends_file; /* it goes as far as its file did */
};

typedef LB_VECTOR(struct lb_claim) lb_claim_list;

/* Set the first two, and zero the rest. */
struct lb_claims {
	const char *directory;
	uint32_t selection; /* a hash of the filters that are not about time; 0 without any */

	int lock_fd;
	bool is_locked;
	struct lb_map hosts;
	LB_VECTOR(struct lb_stored_claim) all;
	struct lb_map latest; /* by a reading of the clock: the index, plus one */
	bool has_files[LB_TABLES];
};

/* Call it first for each host, or NULL, that will claim. Others' claims are not kept. */
struct lb_error *lb_claims_expect(struct lb_claims *claims, const char *host);
/* Makes the directory, waits for any other export to it, and refuses one of another selection. */
struct lb_error *lb_claims_open(struct lb_claims *claims);
void lb_claims_release(struct lb_claims *claims);

/* Replaces `found` with those of the claimant's recorder that meet `range`, in order of time. */
struct lb_error *lb_claims_find(const struct lb_claims *claims, const struct lb_claimant *claimant,
				struct lb_range range, lb_claim_list *found);
/* Names its recorder. */
uint64_t lb_claimant_id(const struct lb_claimant *claimant);

/* Makes the partition for that wall time, and gives the path of `name` there. */
struct lb_error *lb_claims_path(struct lb_claims *claims, unsigned table, uint64_t wall,
				const char *name, char **path);

struct lb_claim_name {
	char text[224];
};

struct lb_claim_name lb_claim_name(const struct lb_claims *claims,
				   const struct lb_claimant *claimant, struct lb_range time);
/* Once a file of that name is in place. */
struct lb_error *lb_claims_add(struct lb_claims *claims, unsigned table, const char *name);
struct lb_error *lb_claims_add_empty(struct lb_claims *claims, unsigned table, const char *name);
