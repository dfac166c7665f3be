#include "read/input/perf_data.h"

#define BLOCK_SAMPLES 8192

static bool is_small_sample(const struct lb_event *event)
{
	return event->stream == LB_STREAM_CPU && event->at[LB_COL_WEIGHT] <= UINT32_MAX &&
	       event->at[LB_COL_CPU] + 1 <= UINT16_MAX;
}

static struct lb_small_sample *sample_at(const struct lb_perf_input *input, size_t row)
{
	return &input->sample_blocks.items[row / BLOCK_SAMPLES][row % BLOCK_SAMPLES];
}

static struct lb_error *keep_small_sample(struct lb_perf_input *input, const uint64_t *at)
{
	if (input->sample_count % BLOCK_SAMPLES == 0) {
		struct lb_small_sample *block = malloc(BLOCK_SAMPLES * sizeof(*block));

		if (!block || !lb_vector_push(&input->sample_blocks, block)) {
			free(block);
			return lb_error_no_memory();
		}
	}
	*sample_at(input, input->sample_count++) = (struct lb_small_sample){
		at[LB_COL_TIME],  at[LB_COL_WEIGHT],  at[LB_COL_TASK],
		at[LB_COL_STACK], at[LB_COL_CPU] + 1, at[LB_COL_STACK_END]};
	return NULL;
}

static struct lb_error *keep_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_perf_input *input = LB_CONTAINER_OF(sink, struct lb_perf_input, sink);
	const struct lb_catalog *catalog = input->import.catalog;

	if (lb_get_task(catalog, event->at[LB_COL_TASK])->container &&
	    !lb_container_uses_add(&input->containers, catalog, event))
		return lb_error_no_memory();
	return is_small_sample(event) ? keep_small_sample(input, event->at)
				      : lb_sink_put(lb_timeline_sink(&input->events), event);
}

static void forget_events(struct lb_perf_input *input)
{
	lb_meta_release(&input->import.meta);
	lb_vector_for_each(block, &input->sample_blocks)
		free(*block);
	lb_vector_release(&input->sample_blocks);
	input->sample_count = 0;
	lb_timeline_release(&input->events);
	lb_vector_release(&input->containers);
}

static struct lb_error *read_again(struct lb_perf_input *input, struct lb_input_head *head)
{
	if (head->start < 0 || lseek(head->fd, head->start, SEEK_SET) < 0)
		return lb_error_hint(lb_error_new("one path in it stands for several binaries, and "
						  "telling them apart takes two readings"),
				     "save it to a file first");
	forget_events(input);
	lb_input_head_release(head);
	LB_TRY(lb_input_head_require(head));
	input->import.decompressor = head->decompressor;
	return lb_perf_import(&input->import);
}

struct lb_error *lb_perf_input_open(struct lb_input_head *head, struct lb_perf_options options,
				    struct lb_catalog *catalog, struct lb_notes *notes,
				    struct lb_perf_input **result)
{
	LB_OWNED(lb_perf_input) input = calloc(1, sizeof(*input));

	if (!input)
		return lb_error_no_memory();
	input->sink.accept = keep_event;
	input->import = (struct lb_perf_import){head->fd, head->decompressor, head->magic, options,
						catalog,  &input->sink};
	LB_TRY(lb_perf_import(&input->import));
	if (input->import.misled || (input->import.has_news_of_losses && head->start >= 0))
		LB_TRY(read_again(input, head));
	lb_container_uses_compact(&input->containers);
	lb_notes_add_all(notes, &input->import.meta.notes);
	*result = LB_STEAL(input);
	return NULL;
}

static struct lb_error *scan_small_samples(const struct lb_perf_input *input, struct lb_range range,
					   struct lb_sink *sink)
{
	struct lb_event event = {LB_STREAM_CPU};

	for (size_t row = 0; row < input->sample_count; row++) {
		const struct lb_small_sample *sample = sample_at(input, row);

		if (!lb_range_holds(range, sample->time))
			continue;
		event.at[LB_COL_TIME] = sample->time;
		event.at[LB_COL_WEIGHT] = sample->weight;
		event.at[LB_COL_TASK] = sample->task;
		event.at[LB_COL_STACK] = sample->stack;
		event.at[LB_COL_CPU] = (uint64_t)sample->cpu - 1;
		event.at[LB_COL_STACK_END] = sample->stack_end;
		LB_TRY(lb_sink_put(sink, &event));
	}
	return NULL;
}

struct lb_error *lb_perf_input_scan(const struct lb_perf_input *input, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink)
{
	if (streams & LB_STREAM_BIT(LB_STREAM_CPU))
		LB_TRY(scan_small_samples(input, range, sink));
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
	lb_vector_release(&input->import.losses);
	free(input);
}
