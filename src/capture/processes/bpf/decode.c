#include "capture/processes/bpf/decode.h"

#include <stdio.h>
#include <string.h>

#include "base/cursor.h"

#define MINOR_BITS 20
#define LONGEST_NAME 255
#define DELETED " (deleted)"

static struct lb_backing_inode inode_of(const struct lb_hook_inode *inode)
{
	return (struct lb_backing_inode){inode->device >> MINOR_BITS,
					 inode->device % (1 << MINOR_BITS), inode->number,
					 inode->generation};
}

static void join_names(const char *names, size_t size, bool deleted, char *path)
{
	/* As for an eventfd or a perf ring, which are in no directory. */
	if (deleted && size && *names == '[' && strlen(names) == size - 1) {
		sprintf(path, "anon_inode:%s", names);
		return;
	}
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strlen(names + at);
		memcpy(path + size - at - length, names + at, length);
		path[size - at - length - 1] = '/';
	}
	/* A mount's root has no name of its own. */
	if (!size)
		path[size++] = '/';
	memcpy(path + size, deleted ? DELETED : "", deleted ? sizeof(DELETED) : 1);
}

/* Copies the `fixed` bytes that start a record to `fields`, and checks the text after them. */
static bool split(const char *bytes, size_t size, void *fields, size_t fixed)
{
	if (size < fixed || size - fixed > LB_HOOK_PATH_MAX + 384 ||
	    (size > fixed && bytes[size - 1]))
		return false;
	memcpy(fields, bytes, fixed);
	return true;
}

static bool decode_mapping(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	bool code = decoded->head.kind == LB_HOOK_CODE;
	struct lb_hook_mapping sent = {0};
	size_t fixed = code ? sizeof(sent) : offsetof(struct lb_hook_mapping, file_key);

	if (!split(bytes, size, &sent, fixed))
		return false;
	if (decoded->head.detail == LB_HOOK_WHOLE_NAME)
		memcpy(decoded->text, bytes + fixed, size - fixed);
	else
		join_names(bytes + fixed, size - fixed, decoded->head.detail == LB_HOOK_DELETED,
			   decoded->text);

	struct lb_backing_inode inode = inode_of(&sent.inode);

	decoded->file = (struct lb_file_hints){sent.file_key, inode_of(&sent.backing)};
	decoded->record.type = PERF_RECORD_MMAP;
	decoded->record.mmap = (struct lb_mmap_record){
		.start = sent.start,
		.length = sent.end - sent.start,
		.file_offset = sent.file_offset,
		.path = decoded->text,
		.executable = code,
		.major = inode.major,
		.minor = inode.minor,
		.inode = inode.number,
		.generation = inode.generation,
	};
	return true;
}

static bool decode_fork(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_hook_fork sent;

	if (!split(bytes, size, &sent, sizeof(sent)))
		return false;
	decoded->record.type = PERF_RECORD_FORK;
	decoded->record.other.pid = sent.parent_pid;
	decoded->record.other.tid = decoded->record.writer_tid = sent.parent_tid;
	decoded->parent_namespace = sent.parent_namespace;
	return true;
}

static bool decode_name(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_hook_name sent;

	if (!split(bytes, size, &sent, sizeof(sent)))
		return false;
	snprintf(decoded->text, sizeof(sent.comm), "%.*s", (int)sizeof(sent.comm) - 1, sent.comm);
	decoded->record.type = PERF_RECORD_COMM;
	decoded->record.misc = sent.head.kind == LB_HOOK_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0;
	decoded->record.comm = decoded->text;
	return true;
}

static bool decode_cgroup(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_hook_cgroup sent;

	if (!split(bytes, size, &sent, sizeof(sent)))
		return false;
	memcpy(decoded->text, bytes + sizeof(sent), size - sizeof(sent));
	decoded->record.type = PERF_RECORD_CGROUP;
	decoded->record.cgroup.id = sent.id;
	decoded->record.cgroup.path = decoded->text;
	return true;
}

static struct lb_life_record life_of(const struct lb_hook_head *head, pid_t parent)
{
	return (struct lb_life_record){.pid = head->pid,
				       .tid = head->tid,
				       .parent = parent,
				       .time = head->time,
				       .cgroup = head->cgroup};
}

static bool decode_command(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_life_record *life = &decoded->life;
	struct lb_hook_command sent;

	if (size < sizeof(sent))
		return false;
	memcpy(&sent, bytes, sizeof(sent));

	struct lb_cursor rest = lb_cursor_over(bytes + sizeof(sent), size - sizeof(sent));

	*life = life_of(&sent.head, sent.parent);
	life->program = lb_cursor_string(&rest);
	life->script = sent.is_script ? lb_cursor_string(&rest) : NULL;
	life->line.size = lb_cursor_left(&rest);
	life->line.words = bytes + size - life->line.size;
	if (rest.failed)
		return false;
	/* A path that was cut has lost its last name. */
	if (strlen(life->program) == LONGEST_NAME || strlen(life->script ?: "") == LONGEST_NAME)
		life->program = NULL;
	return true;
}

static void decode_exit(const char *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_hook_end sent;

	decoded->record.type = PERF_RECORD_EXIT;
	if (size < sizeof(sent))
		return;
	memcpy(&sent, bytes, sizeof(sent));
	decoded->life = life_of(&sent.head, sent.parent);
	decoded->life.is_exit = true;
	decoded->life.exit_code = sent.code;
	decoded->life.started = sent.started;
}

bool lb_hook_decode(const void *bytes, size_t size, struct lb_hook_record *decoded)
{
	struct lb_hook_head *head = &decoded->head;

	if (size < sizeof(*head))
		return false;
	memset(decoded, 0, offsetof(struct lb_hook_record, text) + 1);
	memcpy(head, bytes, sizeof(*head));
	decoded->record = (struct lb_record){.pid = head->pid,
					     .tid = head->tid,
					     .writer_tid = head->tid,
					     .cpu = LB_NO_CPU,
					     .time = head->time};
	switch (head->kind) {
	case LB_HOOK_FORK:
		return decode_fork(bytes, size, decoded);
	case LB_HOOK_EXEC:
	case LB_HOOK_RENAME:
		return decode_name(bytes, size, decoded);
	case LB_HOOK_EXIT:
		decode_exit(bytes, size, decoded);
		return true;
	case LB_HOOK_COMMAND:
		return decode_command(bytes, size, decoded);
	case LB_HOOK_CGROUP:
		return decode_cgroup(bytes, size, decoded);
	case LB_HOOK_CODE:
	case LB_HOOK_DATA:
		return decode_mapping(bytes, size, decoded);
	default:
		return true;
	}
}
