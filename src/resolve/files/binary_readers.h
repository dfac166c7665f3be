/*
 * Opens the binaries of live processes and has a parser process read them, each from a thread: a
 * huge one takes seconds, and one on a FUSE or network file system may take for ever. Such a thread
 * cannot be ended, so the files of one file system in one root get only a few, and no tenant all.
 */
#pragma once

#include "base/collections/vector.h"
#include "confined/parsers.h"
#include "host/mapped_file.h"

/* The question and its answer. It shares nothing with the thread that asks. */
struct lb_binary_reading {
	struct lb_parsers *parsers; /* only to hand on to the binary */
	struct lb_parser_process *process;
	uint64_t process_key;
	bool is_vdso;
	int fd; /* these three are its own, and may be O_PATH; the roots may be -1 */
	int root_fd;
	int host_root_fd;
	char *path;
	uint64_t size; /* as the file was when it was mapped */
	struct statx_timestamp modified;
	struct lb_recorded_inode unconfirmed;
	LB_VECTOR(uint64_t) loaded; /* the keys of the binaries that need not be read */

	uint64_t contents;	  /* a key of the file's contents; set it if it is known */
	uint64_t key;		  /* of the contents and the debug file together */
	struct lb_binary *binary; /* NULL if `key` is among `loaded` */
	bool is_another_file;
	struct lb_error *error;
	enum lb_parser_loss loss;
};

struct lb_reader {
	struct lb_background_job *background_job;
	struct lb_binary_reading *reading;
	uint64_t reader_group;
	lb_tenant_id tenant;
	uint64_t started;
	struct lb_file *file; /* NULL once nobody needs it */
};

typedef LB_VECTOR(struct lb_reader) lb_readers;

/* Whether another may start. Files that would hang together have one `reader group`. */
bool lb_readers_have_room(const lb_readers *readers, uint64_t reader_group, lb_tenant_id tenant);
/* Takes over `reading`, even after a failure. */
struct lb_error *lb_readers_start(lb_readers *readers, struct lb_binary_reading *reading,
				  uint64_t reader_group, lb_tenant_id tenant, struct lb_file *file);
/* NULL if the file is not being read. Good until a reader is added or removed. */
struct lb_reader *lb_readers_find(const lb_readers *readers, const struct lb_file *file);
/* Frees its reading. The last reader takes its place. */
void lb_readers_remove(lb_readers *readers, struct lb_reader *reader);
/* Waits for nothing. */
void lb_readers_release(lb_readers *readers);

/* Combines a key with one state of one inode. `fd` may be -1. */
uint64_t lb_key_with_inode(uint64_t key, int fd);
