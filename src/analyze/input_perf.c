#include "analyze/input_perf.h"

static struct lb_error *keep_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_perf_input *input = LB_CONTAINER_OF(sink, struct lb_perf_input, sink);
	const struct lb_catalog *catalog = input->import.catalog;

	if (lb_get_task(catalog, event->at[LB_COL_TASK])->container &&
	    !lb_container_uses_add(&input->containers, catalog, event))
		return lb_error_no_memory();
	return lb_sink_put(lb_timeline_sink(&input->events), event);
}

static void forget_events(struct lb_perf_input *input)
{
	lb_meta_release(&input->import.meta);
	lb_timeline_release(&input->events);
	lb_vector_release(&input->containers);
	input->events = (struct lb_timeline){0};
}

static struct lb_error *read_again(struct lb_perf_input *input, off_t start)
{
	if (start < 0 || lseek(input->import.fd, start, SEEK_SET) < 0)
		return lb_error_hint(lb_error_new("one path in it stands for several binaries, and "
						  "telling them apart takes two readings"),
				     "save it to a file first");
	forget_events(input);
	return lb_perf_import(&input->import);
}

struct lb_error *lb_perf_input_open(int fd, const uint8_t *magic, const char *symfs,
				    struct lb_catalog *catalog, struct lb_notes *notes,
				    struct lb_perf_input **result)
{
	LB_OWNED(lb_perf_input) input = calloc(1, sizeof(*input));
	off_t start = lseek(fd, 0, SEEK_CUR);

	if (!input)
		return lb_error_no_memory();
	input->sink.accept = keep_event;
	input->import = (struct lb_perf_import){fd, magic, symfs, catalog, &input->sink};
	LB_TRY(lb_perf_import(&input->import));
	if (input->import.misled)
		LB_TRY(read_again(input, start));
	lb_container_uses_compact(&input->containers);
	lb_vector_for_each(text, &input->import.meta.notes.texts)
		lb_note(notes, "%s", *text);
	*result = LB_STEAL(input);
	return NULL;
}

struct lb_error *lb_perf_input_scan(const struct lb_perf_input *input, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		const struct lb_stream_schema *schema = &lb_stream_schemas[stream];
		const struct lb_series *series = &input->events.streams[stream];
		struct lb_event event = {stream};

		for (size_t row = 0; streams & LB_STREAM_BIT(stream) && row < series->count;
		     row++) {
			for (size_t i = 0; i < schema->column_count; i++)
				event.at[schema->columns[i]] =
					lb_series_get(series, row, schema->columns[i]);
			if (lb_event_overlaps(&event, range))
				LB_TRY(lb_sink_put(sink, &event));
		}
	}
	return NULL;
}

void lb_perf_input_free(struct lb_perf_input *input)
{
	if (!input)
		return;
	forget_events(input);
	lb_map_release(&input->import.shared_paths);
	free(input);
}
