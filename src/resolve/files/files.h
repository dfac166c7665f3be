/*
 * The files that processes have mapped, and the binaries read from them.
 *
 * A file is caught cheaply as soon as it is mapped, and held until its last mapping is gone. It is
 * read only when a stack first goes through it. Files with the same contents share one binary.
 */
#pragma once

#include <sys/stat.h>

#include "base/collections/map.h"
#include "base/file_deadline.h"
#include "base/notes.h"
#include "binary/binary.h"
#include "model/catalog.h"
#include "model/language.h"
#include "resolve/files/binary_readers.h"
#include "resolve/files/file_finder.h"

#define LB_BUILD_ID_TEXT_SIZE 41

struct lb_files {
	struct lb_map files;	    /* key -> struct lb_file */
	struct lb_map binaries;	    /* key of the contents -> struct lb_cached_binary */
	struct lb_map fingerprints; /* key of an inode's state -> key of its contents */
	int host_root_fd;	    /* the last place to look for debug files */
	bool vdso_is_ours;	    /* the processes ran on this kernel */
	uint64_t now;
	uint32_t binaries_seen;
	uint64_t unknown_files_seen; /* counts files whose contents were new to us */
	struct lb_notes *notes;
	struct lb_file_finder *finder; /* optional */
	/* Needed to open files: whose share a live thread draws on. */
	struct lb_tenant_finder *tenants;
	lb_readers readers;
	struct lb_parsers parsers;
	struct lb_shares open; /* counts the files that hold descriptors */
	struct lb_file_deadline deadline;
};

struct lb_cached_binary {
	struct lb_binary *binary; /* NULL after eviction */
	uint64_t key;
	size_t files;
	uint32_t serial;
	uint64_t last_used;
	lb_tenant_id tenant;   /* who used it last */
	uint64_t barred_until; /* it went for want of room, so that tenant may not have it yet */
	/* See confined/parsers.h. */
	bool is_isolated;
	bool is_suspect;
	const char *parser_fate; /* where it was evicted for that */
};

struct lb_file {
	struct lb_files *owner;
	uint64_t key;
	size_t references;
	enum lb_module_kind kind;
	char build_id[LB_BUILD_ID_TEXT_SIZE]; /* as recorded, for a file that we don't have */

	int fd;		/* -1 where only the path is known */
	int root_fd;	/* its process's root, or -1 */
	uint64_t mount; /* the ids of the mounts that those two keep busy, or 0 */
	uint64_t root_mount;
	lb_tenant_id holder; /* in whose share those two count */
	bool is_taken_back;  /* they were closed, to leave enough for others */
	uint64_t inode_key;
	uint64_t size;
	struct statx_timestamp modified;
	struct lb_recorded_inode unconfirmed;
	struct lb_cached_binary *cached;
	bool unreadable;
	struct lb_error *fault; /* why it has no names, or lacks some */
	uint64_t fault_noted;
	uint64_t reader_group;	      /* see binary_readers.h */
	uint64_t wanted_since;	      /* 0 unless a stack has asked for it in vain */
	struct lb_parser_trial trial; /* the pipeline sets its tenant: whose stack asked last */

	/* For vms.c. */
	bool is_recognised;
	enum lb_language_id language; /* whose runtime it is */

	/* For native_frames.c: what the file is called in one generation of the catalog. */
	uint64_t generation;
	lb_id module;
	uint32_t frame_tag;

	char path[];
};

enum lb_module_kind lb_module_kind_of(const char *path);

/* Start from zeroes. */
void lb_files_init(struct lb_files *files, struct lb_notes *notes);
void lb_files_release(struct lb_files *files);

/*
 * Both give a new reference, or NULL without memory. The first is for memory of which only the
 * name is known; `build_id` may be "". The second keeps its own copies of the descriptors, which
 * may be O_PATH; `root_fd` may be -1.
 */
struct lb_file *lb_file_named(struct lb_files *files, const char *path, const char *build_id);
struct lb_file *lb_file_opened(struct lb_files *files, const char *path,
			       const struct lb_mapped_file *found, int root_fd);
/* The second one's answer where it needs no root; else NULL. */
struct lb_file *lb_file_if_open(struct lb_files *files, const char *path,
				const struct lb_mapped_file *found);
/* A stand-in for an opened file that holds no mount, and has its binary if that has been read. */
struct lb_file *lb_file_closed(const struct lb_file *file);
/* For the file finder to find later. `identity` tells apart the files that have one path. */
struct lb_file *lb_file_recorded(struct lb_files *files, const char *path, const char *build_id,
				 uint64_t identity);

/* Whether an opened file's inode is just as it was then. */
bool lb_file_is_untouched(const struct lb_file *file);

static inline struct lb_file *lb_file_hold(struct lb_file *file)
{
	file->references++;
	return file;
}

void lb_file_drop(struct lb_file *file);

/* Without `cached` the file is given up for good, and `error`, which it takes, may say why. */
void lb_file_settle(struct lb_file *file, struct lb_cached_binary *cached, struct lb_error *error);
