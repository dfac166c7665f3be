#include "extract/extract.h"

#include "extract/tenant.h"
#include "model/resolution.h"
#include "store/snapshot/snapshot.h"

struct copier {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	uint32_t streams;
	struct lb_sink *next;
	uint64_t events;
};

static struct lb_error *copy_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct copier *copier = LB_CONTAINER_OF(sink, struct copier, sink);

	if (event->stream != LB_STREAM_GAP)
		copier->events++;
	else if (!(copier->streams & LB_GAP_BIT) &&
		 !lb_gap_affects(copier->catalog, event, copier->streams))
		return NULL;
	return lb_sink_put(copier->next, event);
}

/* The copy will be intact, so it has to say for itself that something is missing. */
static struct lb_error *copy_events(struct lb_input *input, uint32_t streams, struct lb_sink *sink)
{
	LB_TRY(lb_input_scan_to_copy(input, streams | LB_GAP_BIT, sink));
	if (!lb_input_damaged(input))
		return NULL;

	struct lb_gap damage = {LB_STREAM_COUNT, lb_input_range(input),
				"copied from a damaged file", LB_ABSENT, LB_ABSENT};
	struct lb_event gap = lb_gap_event(lb_input_catalog(input), &damage);

	return lb_sink_put(sink, &gap);
}

/* perf keeps the arguments of what it ran, passwords and all. */
static void forget_arguments(struct lb_meta *meta)
{
	lb_vector_for_each(property, &meta->properties)
		if (strcmp(property->key, "command") == 0)
			*strchrnul(property->value, ' ') = '\0';
}

static const char *part_taken(struct lb_input *input)
{
	struct lb_filter beyond_containers = *lb_input_filter(input);

	beyond_containers.containers.count = 0;
	if (lb_filter_is_about_tasks(&beyond_containers))
		return "some tasks";
	return lb_meta_get(lb_input_meta(input), LB_PARTIAL_PROPERTY) ?: LB_WHOLE_CONTAINERS;
}

static struct lb_error *describe(struct lb_input *input, const struct lb_tenant *tenant,
				 uint32_t streams, struct lb_meta *meta)
{
	if (tenant)
		LB_TRY(lb_tenant_describe(tenant, lb_input_meta(input), meta));
	else
		LB_TRY(lb_meta_copy(meta, lb_input_meta(input)));
	if (!lb_input_file(input)->version)
		forget_arguments(meta);
	if (lb_meta_get(meta, LB_THINNED_PROPERTY) &&
	    lb_filter_is_about_tasks(lb_input_filter(input)))
		LB_TRY(lb_meta_set(meta, LB_PARTIAL_PROPERTY, "%s", part_taken(input)));
	meta->covered = lb_input_range(input);
	meta->streams &= streams | LB_GAP_BIT;
	if (!lb_range_holds(lb_input_asked_range(input), meta->trigger.time))
		lb_trigger_info_release(&meta->trigger);
	return NULL;
}

static struct lb_error *forget_rows(void *context)
{
	struct lb_tenant *tenant = context;

	lb_catalog_clear(&tenant->catalog);
	return NULL;
}

static struct lb_error *write_snapshot(struct lb_input *input, struct lb_tenant *tenant,
				       uint32_t streams, int fd, struct lb_extract_totals *totals)
{
	const struct lb_catalog *catalog = tenant ? &tenant->catalog : lb_input_catalog(input);
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	LB_TRY(describe(input, tenant, streams, &meta));
	LB_TRY(lb_snapshot_writer_new(fd, catalog, &writer));
	LB_TRY(lb_snapshot_writer_describe(writer, &meta));

	struct copier copier = {{copy_event}, catalog, streams, lb_snapshot_writer_sink(writer)};

	if (tenant)
		tenant->next = &copier.sink;
	lb_input_allow_forgetting(
		input, (struct lb_forgetting){LB_TABLE_COUNT, tenant ? forget_rows : NULL, tenant});

	struct lb_error *error = copy_events(input, streams, tenant ? &tenant->sink : &copier.sink);

	if (tenant)
		tenant->next = NULL;
	LB_TRY(error ? error : lb_snapshot_writer_finish(writer, &meta));
	*totals = (struct lb_extract_totals){copier.events, lb_snapshot_writer_size(writer)};
	return NULL;
}

struct lb_error *lb_extract(struct lb_input *input, uint32_t streams, int fd,
			    struct lb_extract_totals *totals)
{
	if (!lb_input_filter(input)->containers.count)
		return write_snapshot(input, NULL, streams, fd, totals);

	LB_CLEANUP(lb_tenant_release) struct lb_tenant tenant = {0};

	LB_TRY(lb_tenant_init(&tenant, input));
	return write_snapshot(input, &tenant, streams, fd, totals);
}
