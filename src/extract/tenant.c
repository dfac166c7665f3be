#include "extract/tenant.h"

#include "base/text.h"
#include "model/frequency.h"
#include "model/region.h"
#include "model/resolution.h"
#include "model/tenant.h"

/* For the streams that have a source column. */
static const char *const allowed_sources[] = {"cgroup"};

static const char *const allowed_properties[] = {
	"arch",
	"kernel",
	"version",
	"frequency",
	LB_FREQUENCIES_PROPERTY,
	LB_THINNED_PROPERTY,
	"cpu_unit",
	"stacks",
	"waits",
	"faults",
	LB_PROPERTY_THP,
	LB_PROPERTY_THP_SHARED,
	LB_PROPERTY_THP_SIZE,
};

static bool is_listed(const char *text, const char *const *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(text, list[i]) == 0)
			return true;
	return false;
}

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static uint64_t instance_of(const struct lb_tenant *tenant, lb_id container)
{
	return lb_map_get(&tenant->members, container);
}

static bool owns_task(const struct lb_tenant *tenant, lb_id task)
{
	return instance_of(tenant, lb_get_task(tenant->translator.from, task)->container);
}

/* Each of these builds a row from its allowed fields. */
static struct lb_module allowed_module(const struct lb_module *module)
{
	return (struct lb_module){module->path, module->build_id, module->kind};
}

static struct lb_frame allowed_frame(struct lb_catalog *catalog, const struct lb_frame *frame)
{
	const char *function = lb_get_string(catalog, frame->function);
	struct lb_frame allowed = {
		.module = frame->module,
		.function = frame->function,
		.flags = frame->flags & (LB_FRAME_UNNAMED | LB_FRAME_INLINED),
	};

	if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL &&
	    !is_kernel_address(frame->offset)) {
		allowed.offset = frame->offset;
		allowed.bias = frame->bias;
		allowed.flags |= frame->flags &
				 (LB_FRAME_HAS_BIAS | LB_FRAME_RUNTIME |
				  15 << LB_FRAME_LANGUAGE_SHIFT | ~0u << LB_FRAME_LAYOUT_SHIFT);
		allowed.source_file = frame->source_file;
		allowed.line = frame->line;
	} else if (frame->flags & LB_FRAME_UNNAMED) {
		allowed.function =
			lb_add_string(catalog, "[kernel]"); /* its name spells an address */
	} else if (lb_starts_with(function, "bpf_prog_") ||
		   lb_starts_with(function, "bpf_trampoline_")) {
		allowed.function = lb_add_string(catalog, "[bpf]"); /* somebody else named it */
	}
	return allowed;
}

static struct lb_container allowed_container(const struct lb_tenant *tenant,
					     struct lb_catalog *catalog,
					     struct lb_container container)
{
	uint64_t instance = instance_of(tenant, lb_add_container(catalog, container));

	if (!instance)
		return (struct lb_container){0};
	return (struct lb_container){
		.instance = instance,
		.name = container.name,
		.runtime_id = container.runtime_id,
		.runtime = container.runtime,
		.image = container.image,
		.pod = container.pod,
		.pod_namespace = container.pod_namespace,
		.cgroup = container.cgroup,
		.owner = container.owner,
	};
}

/* A task that was moved out of its container's subtree is in a cgroup that is somebody else's. */
static struct lb_task allowed_task(const struct lb_tenant *tenant, const struct lb_catalog *catalog,
				   const struct lb_task *task)
{
	lb_id root = lb_get_container(catalog, task->container)->cgroup;
	bool at_home =
		lb_cgroup_holds(lb_get_string(catalog, root), lb_get_string(catalog, task->cgroup));

	if (!instance_of(tenant, task->container))
		return (struct lb_task){0};
	return (struct lb_task){
		.cid = task->cid,
		.pid = task->pid,
		.tid = task->tid,
		.comm = task->comm,
		.process_name = task->process_name,
		.container = task->container,
		.cgroup = at_home ? task->cgroup : 0,
	};
}

static void edit_row(struct lb_translator *translator, enum lb_table table, void *row)
{
	struct lb_tenant *tenant = LB_CONTAINER_OF(translator, struct lb_tenant, translator);
	struct lb_catalog *catalog = lb_input_catalog(tenant->input);
	struct lb_stack *stack = row;

	if (table == LB_TABLE_MODULE)
		*(struct lb_module *)row = allowed_module(row);
	else if (table == LB_TABLE_FRAME)
		*(struct lb_frame *)row = allowed_frame(catalog, row);
	else if (table == LB_TABLE_STACK)
		*stack = (struct lb_stack){stack->caller, stack->frame};
	else if (table == LB_TABLE_CONTAINER)
		*(struct lb_container *)row =
			allowed_container(tenant, catalog, *(struct lb_container *)row);
	else if (table == LB_TABLE_TASK)
		*(struct lb_task *)row = allowed_task(tenant, catalog, row);
	else
		memset(row, 0, lb_table_schemas[table].row_size);
}

static uint32_t allowed_streams(void)
{
	uint32_t streams = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		streams |= lb_stream_schemas[stream].tenant_columns ? LB_STREAM_BIT(stream) : 0;
	return streams;
}

/* A loss that was not one task's may have been the tenant's, and so is owned up to. */
static bool may_see_gap(const struct lb_catalog *catalog, const struct lb_event *gap)
{
	return lb_gap_affects(catalog, gap, allowed_streams()) &&
	       !strcasestr(lb_get_string(catalog, gap->at[LB_COL_REASON]), "rdma");
}

static bool may_see(const struct lb_tenant *tenant, const struct lb_event *event)
{
	const struct lb_catalog *catalog = tenant->translator.from;
	lb_id task = event->at[LB_COL_TASK];

	if (event->stream == LB_STREAM_GAP)
		return (!task || owns_task(tenant, task) ||
			lb_filter_stands_for_chosen(catalog, &tenant->members,
						    lb_get_task(catalog, task))) &&
		       may_see_gap(catalog, event);
	if (!lb_stream_schemas[event->stream].tenant_columns || !owns_task(tenant, task))
		return false;
	return !lb_stream_has(event->stream, LB_COL_SOURCE) ||
	       is_listed(lb_get_string(catalog, event->at[LB_COL_SOURCE]), allowed_sources,
			 LB_COUNT(allowed_sources));
}

static struct lb_event allowed_event(const struct lb_tenant *tenant, const struct lb_event *event)
{
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	struct lb_event allowed = {event->stream};
	uint64_t *at = allowed.at;

	for (size_t i = 0; i < schema->column_count; i++) {
		enum lb_column column = schema->columns[i];

		if (schema->tenant_columns & LB_COLUMN_BIT(column))
			at[column] = event->at[column];
		else if (lb_column_schemas[column].type == LB_TYPE_OPTIONAL)
			at[column] = LB_ABSENT;
	}
	if (!owns_task(tenant, at[LB_COL_OTHER_TASK])) {
		at[LB_COL_OTHER_TASK] = at[LB_COL_OTHER_STACK] = 0;
		if (event->stream == LB_STREAM_PROCESS)
			at[LB_COL_PARENT] = LB_ABSENT;
		if (at[LB_COL_CAUSE] == LB_CAUSE_TASK)
			at[LB_COL_CAUSE] = LB_CAUSE_OUTSIDE;
	}
	if (!owns_task(tenant, at[LB_COL_HOLDER]))
		at[LB_COL_HOLDER] = 0;
	if (is_kernel_address(at[LB_COL_ADDRESS]))
		at[LB_COL_ADDRESS] = at[LB_COL_PAGE_SIZE] = at[LB_COL_MAPPING] = 0;
	if (event->stream == LB_STREAM_GAP && !owns_task(tenant, at[LB_COL_TASK])) {
		at[LB_COL_TASK] = 0;
		at[LB_COL_LOST_COUNT] = LB_ABSENT;
	}
	return allowed;
}

/* A socket's path is always of this host, and is the tenant's only if it is known to be. */
static bool may_see_target(const struct lb_tenant *tenant, const struct lb_event *event)
{
	const char *target = lb_get_string(tenant->translator.from, event->at[LB_COL_TARGET]);
	bool is_path = event->at[LB_COL_TARGET_KIND] == LB_TARGET_SOCKET && target[0] != '[' &&
		       target[strspn(target, "0123456789.:")];

	/* These are its own listener's. */
	if (event->at[LB_COL_CONNECTION] == LB_CONNECTION_LISTENING ||
	    (event->at[LB_COL_CONNECTION] == LB_CONNECTION_ACCEPTED && is_path))
		return true;
	return event->at[LB_COL_PEER] ? instance_of(tenant, event->at[LB_COL_PEER]) : !is_path;
}

static struct lb_error *accept(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_tenant *tenant = LB_CONTAINER_OF(sink, struct lb_tenant, sink);

	if (!may_see(tenant, event))
		return NULL;

	struct lb_event allowed = allowed_event(tenant, event);
	bool hides_peer = allowed.at[LB_COL_PEER] && !instance_of(tenant, allowed.at[LB_COL_PEER]);

	if (!may_see_target(tenant, &allowed))
		allowed.at[LB_COL_TARGET] = 0;
	lb_translate_event(&tenant->translator, &allowed);
	if (hides_peer)
		allowed.at[LB_COL_PEER] = lb_add_outside(&tenant->catalog);
	LB_TRY(lb_catalog_check(&tenant->catalog));
	return lb_sink_put(tenant->next, &allowed);
}

struct lb_error *lb_tenant_init(struct lb_tenant *tenant, struct lb_input *input)
{
	uint64_t instance = 0;

	lb_catalog_init(&tenant->catalog);
	tenant->sink.accept = accept;
	tenant->input = input;
	tenant->translator =
		(struct lb_translator){lb_input_catalog(input), &tenant->catalog, edit_row};
	LB_TRY(lb_filter_choose_containers(lb_input_filter(input), lb_input_containers(input),
					   &tenant->members));
	lb_map_remove(&tenant->members, 0); /* the host is nobody's */
	/* The recorder's instance numbers would tell how many other containers came and went. */
	lb_vector_for_each(lifetime, &lb_input_containers(input)->lifetimes)
		if (instance_of(tenant, lifetime->container) &&
		    !lb_map_put(&tenant->members, lifetime->container, ++instance))
			return lb_error_no_memory();
	return NULL;
}

/* A trigger has only a name and a cgroup to go by, so no outsider may have held that cgroup. */
static bool owns_trigger(const struct lb_tenant *tenant, const struct lb_trigger_info *trigger)
{
	const struct lb_catalog *catalog = tenant->translator.from;
	bool owned = false;

	if (!trigger->kind || !trigger->container || !trigger->cgroup)
		return false;
	lb_vector_for_each(lifetime, &lb_input_containers(tenant->input)->lifetimes) {
		const struct lb_container *container =
			lb_get_container(catalog, lifetime->container);

		if (!lb_cgroup_holds(lb_get_string(catalog, container->cgroup), trigger->cgroup))
			continue;
		if (!instance_of(tenant, lifetime->container))
			return false;
		owned |= strcmp(lb_get_string(catalog, container->name), trigger->container) == 0;
	}
	return owned;
}

struct lb_error *lb_tenant_describe(const struct lb_tenant *tenant, const struct lb_meta *from,
				    struct lb_meta *to)
{
	const struct lb_trigger_info *trigger = &from->trigger;

	to->covered = from->covered;
	to->streams = from->streams & allowed_streams();
	lb_vector_for_each(point, &from->clock)
		if (!lb_vector_push(&to->clock, *point))
			return lb_error_no_memory();
	lb_vector_for_each(property, &from->properties)
		if (is_listed(property->key, allowed_properties, LB_COUNT(allowed_properties)))
			LB_TRY(lb_meta_set(to, property->key, "%s", property->value));
	/* The figure is the whole host's, but the loss may be the tenant's. */
	if (lb_meta_get(from, LB_UNSAMPLED_PROPERTY))
		LB_TRY(lb_meta_set(to, LB_UNSAMPLED_PROPERTY, "some of the CPU time"));
	LB_TRY(lb_meta_set(to, LB_TENANT_PROPERTY, "one tenant's"));
	if (!owns_trigger(tenant, trigger))
		return NULL;

	/* Even its own trigger's text may name a neighbour as the cause. */
	struct lb_trigger_info allowed = {
		.kind = trigger->kind,
		.text = trigger->kind,
		.time = trigger->time,
		.container = trigger->container,
		.cgroup = trigger->cgroup,
		.pid = trigger->pid,
	};

	return lb_trigger_info_copy(&to->trigger, &allowed);
}

void lb_tenant_release(struct lb_tenant *tenant)
{
	lb_translator_release(&tenant->translator);
	lb_map_release(&tenant->members);
	lb_catalog_release(&tenant->catalog);
}
