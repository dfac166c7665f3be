/*
 * The live processes that run a language's virtual machine, and the reading of their memory.
 *
 * A binary is recognised by its symbols, once, when a stack first goes through it. From then on a
 * process that maps it is attached to as soon as it is seen, and while it is young harvests come
 * often, since its names die with it.
 *
 * Memory is read only inside lb_vms_run(), whose work can be abandoned (base/abandonable.h). The
 * process that blocked it is then not read until that call has returned, its samples are deferred
 * for a while, and the work starts again for all the others.
 */
#pragma once

#include "base/file_deadline.h"
#include "languages/instance.h"
#include "languages/live_memory.h"
#include "resolve/tasks/tasks.h"

/* A smaller file is not looked at unless a stack goes through it. */
#define LB_SMALLEST_RUNTIME (2 * LB_MIB)

struct lb_vm_process {
	struct lb_vm_instance instance;
	const struct lb_vm_reader *reader;
	struct lb_vm_runtime *runtime;
	uint64_t serial;
	uint64_t mapped_at;
	uint64_t known_at; /* it ran then, on this thread */
	pid_t tid;
	uint64_t gone_at; /* when it was found to be; else 0 */

	enum lb_vm_status status;
	uint64_t next_attempt;
	uint64_t observed_at; /* the time of that batch */
	bool is_opened;
	int open_error;
	bool lacks_bpf_entry;
	struct lb_live_memory live;
	struct lb_background_job *blocked; /* the call that has not returned */
	uint64_t blocked_at;
	uint64_t noted_at;

	struct lb_map host_tids; /* by the ids in its own namespace */
	uint64_t tids_listed_at;
};

/* Set the first three, and zero the rest. */
struct lb_vms {
	const struct lb_tasks *tasks;
	struct lb_file_deadline *deadline;
	struct lb_notes *notes; /* of the sample in hand */
	struct lb_bpf_walkers *walkers;

	struct lb_map processes;   /* by serial */
	struct lb_map binaries;	   /* by the binary's serial -> its symbols */
	struct lb_map runtimes;	   /* by that and a tenant -> struct lb_vm_runtime */
	struct lb_map known_files; /* the inode keys of files that are runtimes */
	struct lb_map in_bpf;	   /* pid -> the serial whose entry that is */
	struct lb_map resting;	   /* tenant -> until when its memory is left alone */
	struct lb_shares caches, attached, blocked;
	struct lb_memory_blocks *blocks;

	bool is_running; /* inside lb_vms_run() */
	bool has_no_thread;
	struct lb_vm_process *current;
	uint64_t batch, batch_time;
	uint64_t next_look;
	uint64_t suspected_at; /* when a file was last mapped that could be a new runtime */
	uint64_t advanced_at;

	const char *image_directory;	   /* see languages/image.h */
	struct lb_saved_step *saved_steps; /* NULL without that */
	size_t images_saved;
};

void lb_vms_init(struct lb_vms *vms);
/* Walks are then saved, if LOOKBACK_SAVE_IMAGES names a directory (languages/image.h). */
void lb_vms_allow_images(struct lb_vms *vms);
void lb_vms_release(struct lb_vms *vms);
/* Or NULL. New ones are given the entries of all that have been attached to. */
void lb_vms_set_walkers(struct lb_vms *vms, struct lb_bpf_walkers *walkers);

/* As soon as any process maps the file as code. It may bring `next_look` forward. */
void lb_vms_see_file(struct lb_vms *vms, const struct lb_file *file);
/* Sets file->language, and file->is_recognised. */
void lb_vms_recognise(struct lb_vms *vms, struct lb_file *file, struct lb_binary *binary);

static inline struct lb_vm_process *lb_vms_find(const struct lb_vms *vms,
						const struct lb_process *process)
{
	return lb_map_get_pointer(&vms->processes, process->serial);
}

/* For a process that maps a recognised runtime, and ran at `time`. NULL, with a note, if full. */
struct lb_vm_process *lb_vms_add(struct lb_vms *vms, const struct lb_process *process, pid_t tid,
				 uint64_t time);

enum lb_vm_access {
	LB_VM_NO_FRAMES, /* a note says why */
	LB_VM_NEEDS_RUN, /* ask again inside lb_vms_run() */
	LB_VM_BLOCKED,	 /* ask again later */
	LB_VM_WALK,
};

/* Whether a sample of the process can be walked now. It attaches first, where that is needed. */
enum lb_vm_access lb_vms_enter(struct lb_vms *vms, struct lb_vm_process *process,
			       const struct lb_sample *sample);
/* The host's id for one of the process's threads, or 0. */
pid_t lb_vm_host_tid(struct lb_vm_process *process, pid_t own_tid);

/* Calls work(context) until it returns. It may be cut short inside any read, and begun again. */
void lb_vms_run(struct lb_vms *vms, void (*work)(void *context), void *context);

/* After each batch of samples. None from before `oldest_waiting` is still to be built. */
void lb_vms_advance(struct lb_vms *vms, uint64_t horizon, uint64_t oldest_waiting);
