/*
 * The things that events refer to: strings, modules, frames, stacks, containers and tasks.
 *
 * Each is interned, so equal things have equal ids, and id 0 means "none" and reads as all zeroes.
 * A row refers only to earlier tables, or to earlier rows of its own. Rows have no padding.
 * Row addresses are good until the next addition to that table; strings never move.
 */
#pragma once

#include "base/collections/intern.h"
#include "base/error.h"

enum lb_table {
	LB_TABLE_STRING,
	LB_TABLE_MODULE,
	LB_TABLE_FRAME,
	LB_TABLE_STACK,
	LB_TABLE_CONTAINER,
	LB_TABLE_TASK,
	LB_TABLE_COUNT
};

/* The numbers of every enum in model/ are stored in files: add at the end, never renumber. */
enum lb_module_kind {
	LB_MODULE_FILE,
	LB_MODULE_KERNEL, /* the kernel, one of its modules, or a BPF program */
	LB_MODULE_VDSO,
	LB_MODULE_ANONYMOUS, /* code that no file backs: a JIT's */
	LB_MODULE_SOURCE,    /* the source file of a frame that a language's runtime gave */
};

/* A binary, as a process mapped it. */
struct lb_module {
	lb_id path;
	lb_id build_id; /* in hex */
	uint32_t kind;
};

enum lb_frame_flag {
	LB_FRAME_UNNAMED = 1, /* `function` reads BINARY+0xOFFSET */
	LB_FRAME_INLINED = 2, /* into the frame that calls it */
	LB_FRAME_HAS_BIAS = 4,
	LB_FRAME_RUNTIME = 8, /* native code in the binary of its language's runtime */
};

/* Four bits of a frame's flags are its enum lb_language_id. */
#define LB_FRAME_LANGUAGE_SHIFT 4

/* The upper half of a frame's flags is its binary's lb_elf_layout_hash(), or 0 where unknown. */
#define LB_FRAME_LAYOUT_SHIFT 16

struct lb_frame {
	/*
	 * The instruction's offset in the module's file; its address where there is no file. For
	 * a caller it lies inside the call instruction: it is the return address minus one.
	 */
	uint64_t offset;
	lb_id module;
	lb_id function;
	lb_id source_file;
	uint32_t line;
	uint32_t flags;
	uint32_t bias; /* with LB_FRAME_HAS_BIAS: the link-time address minus `offset` */
};

static inline unsigned lb_frame_language(const struct lb_frame *frame)
{
	return frame->flags >> LB_FRAME_LANGUAGE_SHIFT & 15;
}

/* A stack is its innermost frame and the stack of that frame's caller. */
struct lb_stack {
	lb_id caller;
	lb_id frame;
};

/* One lifetime of one container. */
struct lb_container {
	/* Tells lifetimes apart where all else is equal. Rows of one lifetime share it. */
	uint64_t instance;
	lb_id name;
	lb_id runtime_id; /* the runtime's own id for it, where it has one */
	lb_id runtime;
	lb_id image;
	lb_id pod;
	lb_id pod_namespace;
	lb_id cgroup; /* the path of its subtree's root */
	lb_id owner;  /* the outermost container around it; none if it is the outermost */
};

/* A thread at some moment. An event about a whole container has one with pid and tid -1. */
struct lb_task {
	uint64_t cid;
	int32_t pid;
	int32_t tid;
	lb_id comm;
	lb_id process_name; /* the main thread's comm */
	lb_id container;
	lb_id cgroup;
};

struct lb_catalog {
	struct lb_strings strings;
	struct lb_rows tables[LB_TABLE_COUNT]; /* [LB_TABLE_STRING] is unused */
	/* Changes when the catalog is cleared. Whoever remembers ids remembers this too. Never 0.
	 */
	uint64_t generation;
};

void lb_catalog_init(struct lb_catalog *catalog);
/* Forgets everything, which is how a recorder's memory stays flat. */
void lb_catalog_clear(struct lb_catalog *catalog);
void lb_catalog_release(struct lb_catalog *catalog);
/* An error if any addition has failed, and so gave 0, since the catalog was last cleared. */
struct lb_error *lb_catalog_check(const struct lb_catalog *catalog);
size_t lb_catalog_memory(const struct lb_catalog *catalog);
/* One more than the table's highest id. */
size_t lb_catalog_count(const struct lb_catalog *catalog, enum lb_table table);

/* NULL counts as the empty string. */
static inline lb_id lb_add_string(struct lb_catalog *catalog, const char *text)
{
	return text ? lb_strings_add(&catalog->strings, text, strlen(text)) : 0;
}

static inline const char *lb_get_string(const struct lb_catalog *catalog, lb_id id)
{
	return lb_strings_get(&catalog->strings, id);
}

/* Defines lb_add_frame(catalog, row), lb_get_frame(catalog, id), and so on. */
#define LB_DEFINE_TABLE(thing, table)                                                              \
	static inline lb_id lb_add_##thing(struct lb_catalog *catalog, struct lb_##thing row)      \
	{                                                                                          \
		return lb_rows_add(&catalog->tables[table], &row);                                 \
	}                                                                                          \
	static inline const struct lb_##thing *lb_get_##thing(const struct lb_catalog *catalog,    \
							      lb_id id)                            \
	{                                                                                          \
		return lb_rows_get(&catalog->tables[table], id);                                   \
	}
LB_DEFINE_TABLE(module, LB_TABLE_MODULE)
LB_DEFINE_TABLE(frame, LB_TABLE_FRAME)
LB_DEFINE_TABLE(stack, LB_TABLE_STACK)
LB_DEFINE_TABLE(container, LB_TABLE_CONTAINER)
LB_DEFINE_TABLE(task, LB_TABLE_TASK)

/* The tables described as data, so that codecs and copies need no code for each field. */
struct lb_field {
	const char *name;
	uint8_t offset;
	uint8_t size; /* 4 or 8 */
	bool is_reference;
	enum lb_table target; /* of a reference */
};

struct lb_table_schema {
	const char *name;
	size_t row_size;
	const struct lb_field *fields;
	size_t field_count;
};

extern const struct lb_table_schema lb_table_schemas[LB_TABLE_COUNT];

static inline uint64_t lb_field_get(const struct lb_field *field, const void *row)
{
	uint64_t value = 0;

	if (field->size == sizeof(uint32_t))
		memcpy(&value, (const char *)row + field->offset, sizeof(uint32_t));
	else
		memcpy(&value, (const char *)row + field->offset, sizeof(uint64_t));
	return value;
}

static inline void lb_field_set(const struct lb_field *field, void *row, uint64_t value)
{
	if (field->size == sizeof(uint32_t))
		memcpy((char *)row + field->offset, &value, sizeof(uint32_t));
	else
		memcpy((char *)row + field->offset, &value, sizeof(uint64_t));
}
