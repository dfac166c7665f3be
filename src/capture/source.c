#include "capture/source.h"

#include "capture/sampler/sampler.h"

void lb_sources_notice(struct lb_capture *capture, const struct lb_record *record)
{
	lb_vector_for_each(source, &capture->sources)
		if (source->type->notice)
			source->type->notice(source->state, record);
}

void lb_sources_notice_life(struct lb_capture *capture, const struct lb_life_record *life)
{
	lb_vector_for_each(source, &capture->sources)
		if (source->type->notice_life)
			source->type->notice_life(source->state, life);
}

static void close_samplers_from(struct lb_capture *capture, size_t first)
{
	while (capture->samplers.count > first)
		lb_sampler_free(capture->samplers.items[--capture->samplers.count]);
}

static void close_source(struct lb_open_source source)
{
	if (source.state && source.type->close)
		source.type->close(source.state);
}

struct lb_error *lb_source_open(struct lb_capture *capture, const struct lb_source *type)
{
	struct lb_open_source source = {type};
	size_t samplers_before = capture->samplers.count;
	struct lb_error *error = type->open(capture, &source.state);

	if (!error && source.state && !lb_vector_push(&capture->sources, source))
		error = lb_error_no_memory();
	if (!error) {
		if (source.state && type->pause && lb_capture_is_paused(capture))
			type->pause(source.state, true);
		return NULL;
	}
	close_samplers_from(capture, samplers_before);
	close_source(source);
	if (type->required || error->usage)
		return error;
	lb_note_error_as(&capture->meta->notes, LB_NOTE_SOURCE,
			 lb_error_prefix(error, "%s are off", type->name));
	return NULL;
}

void lb_sources_begin(struct lb_capture *capture)
{
	lb_vector_for_each(source, &capture->sources)
		if (source->type->begin)
			lb_note_error(&capture->meta->notes, source->type->begin(source->state));
}

void lb_sources_close(struct lb_capture *capture)
{
	close_samplers_from(capture, 0);
	while (capture->sources.count)
		close_source(capture->sources.items[--capture->sources.count]);
}
