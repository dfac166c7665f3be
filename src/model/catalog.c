#include "model/catalog.h"

#define FIELD(type, member) #member, offsetof(struct type, member), sizeof((struct type){0}.member)
#define NUMBER(type, member)                                                                       \
	{                                                                                          \
		FIELD(type, member), false, 0                                                      \
	}
#define REFERENCE(type, member, table)                                                             \
	{                                                                                          \
		FIELD(type, member), true, LB_TABLE_##table                                        \
	}

static const struct lb_field module_fields[] = {
	REFERENCE(lb_module, path, STRING),
	REFERENCE(lb_module, build_id, STRING),
	NUMBER(lb_module, kind),
};

static const struct lb_field frame_fields[] = {
	NUMBER(lb_frame, offset),
	REFERENCE(lb_frame, module, MODULE),
	REFERENCE(lb_frame, function, STRING),
	REFERENCE(lb_frame, source_file, STRING),
	NUMBER(lb_frame, line),
	NUMBER(lb_frame, flags),
	NUMBER(lb_frame, bias),
};

static const struct lb_field stack_fields[] = {
	REFERENCE(lb_stack, caller, STACK),
	REFERENCE(lb_stack, frame, FRAME),
};

static const struct lb_field container_fields[] = {
	NUMBER(lb_container, instance),
	REFERENCE(lb_container, name, STRING),
	REFERENCE(lb_container, runtime_id, STRING),
	REFERENCE(lb_container, runtime, STRING),
	REFERENCE(lb_container, image, STRING),
	REFERENCE(lb_container, pod, STRING),
	REFERENCE(lb_container, pod_namespace, STRING),
	REFERENCE(lb_container, cgroup, STRING),
	REFERENCE(lb_container, owner, CONTAINER),
};

static const struct lb_field task_fields[] = {
	NUMBER(lb_task, cid),
	NUMBER(lb_task, pid),
	NUMBER(lb_task, tid),
	REFERENCE(lb_task, comm, STRING),
	REFERENCE(lb_task, process_name, STRING),
	REFERENCE(lb_task, container, CONTAINER),
	REFERENCE(lb_task, cgroup, STRING),
};

#define SCHEMA(thing) #thing, sizeof(struct lb_##thing), thing##_fields, LB_COUNT(thing##_fields)

const struct lb_table_schema lb_table_schemas[LB_TABLE_COUNT] = {
	[LB_TABLE_STRING] = {.name = "string"},	    [LB_TABLE_MODULE] = {SCHEMA(module)},
	[LB_TABLE_FRAME] = {SCHEMA(frame)},	    [LB_TABLE_STACK] = {SCHEMA(stack)},
	[LB_TABLE_CONTAINER] = {SCHEMA(container)}, [LB_TABLE_TASK] = {SCHEMA(task)},
};

void lb_catalog_init(struct lb_catalog *catalog)
{
	*catalog = (struct lb_catalog){.generation = 1};
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		catalog->tables[table].row_size = lb_table_schemas[table].row_size;
}

void lb_catalog_clear(struct lb_catalog *catalog)
{
	lb_catalog_release(catalog);
	catalog->generation++;
}

void lb_catalog_release(struct lb_catalog *catalog)
{
	lb_strings_release(&catalog->strings);
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		lb_rows_release(&catalog->tables[table]);
}

struct lb_error *lb_catalog_check(const struct lb_catalog *catalog)
{
	bool failed = catalog->strings.failed;

	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		failed |= catalog->tables[table].failed;
	return failed ? lb_error_no_memory() : NULL;
}

size_t lb_catalog_memory(const struct lb_catalog *catalog)
{
	size_t bytes = lb_strings_memory(&catalog->strings);

	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		bytes += lb_rows_memory(&catalog->tables[table]);
	return bytes;
}

size_t lb_catalog_count(const struct lb_catalog *catalog, enum lb_table table)
{
	return table == LB_TABLE_STRING ? lb_strings_count(&catalog->strings)
					: lb_rows_count(&catalog->tables[table]);
}
