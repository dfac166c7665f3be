/* Something that happened to a task, and that later samples depend on. */
#pragma once

#include "resolve/tasks/tasks.h"

enum lb_change_kind {
	LB_CHANGE_FORK,
	LB_CHANGE_EXEC,
	LB_CHANGE_RENAME,
	LB_CHANGE_EXIT,
	LB_CHANGE_CODE_MAPPING,
	LB_CHANGE_DATA_MAPPING,
	LB_CHANGE_NAMESPACE,
	LB_CHANGE_CGROUP,
	LB_CHANGE_KERNEL_SYMBOL,
	LB_CHANGE_LOSS_BEGINS, /* until RECORDS_LOST, no name or mapping is believed */
	LB_CHANGE_RECORDS_LOST,
	LB_CHANGE_DATA_MAPPINGS_LOST,
};

struct lb_change {
	enum lb_change_kind kind;
	pid_t pid;
	pid_t tid;
	uint64_t time;
	struct lb_file *file; /* of a mapping; the change owns a reference */
	char *text; /* a namespace's root, or a kernel symbol's name; owned; may be NULL */
	union {
		struct {
			pid_t pid;
			pid_t tid;
		} parent;
		char comm[LB_COMM_SIZE];
		struct {
			uint64_t start;
			uint64_t end;
			uint64_t file_offset;
		} range; /* of a mapping, or of a kernel symbol: removed, if it has no name */
		uint64_t namespace_inode;
		uint64_t cgroup; /* a key of cgroup_paths.h */
	};
};

/* Whether a range is made of whole huge pages, of the smallest size that text is moved onto. */
static inline bool lb_is_on_huge_pages(uint64_t start, uint64_t end)
{
	return (start | end) % (2 * LB_MIB) == 0;
}

/*
 * What a record says by itself: the caller adds a mapping's file, and a namespace's root if it can.
 * False for a record that changes no task.
 */
bool lb_change_from_record(struct lb_tasks *tasks, const struct lb_record *record,
			   struct lb_change *change);
/* For all kinds but a kernel symbol. */
void lb_change_apply(struct lb_tasks *tasks, const struct lb_change *change);
void lb_change_release(const struct lb_change *change);
