#include "explain/detector.h"

#include <math.h>
#include <stdio.h>

#define LEAST_GC_SHARE 0.2
#define MOST_SUSPECTS 256

static double weight_of(const struct lb_suspect *suspect)
{
	return suspect->cost + suspect->harm;
}

static struct lb_suspect *cheapest(const struct lb_diagnosis *diagnosis)
{
	struct lb_suspect *least = diagnosis->suspects.items;

	lb_vector_for_each(suspect, &diagnosis->suspects)
		if (weight_of(suspect) < weight_of(least))
			least = suspect;
	return least;
}

bool lb_diagnosis_has_room(const struct lb_diagnosis *diagnosis, double cost)
{
	return diagnosis->suspects.count < MOST_SUSPECTS || cost > weight_of(cheapest(diagnosis));
}

struct lb_error *lb_diagnosis_add(struct lb_diagnosis *diagnosis, struct lb_suspect *suspect)
{
	if (suspect->summary.failed || suspect->detail.failed)
		return lb_error_no_memory();
	if (!lb_diagnosis_has_room(diagnosis, weight_of(suspect)))
		return NULL;
	if (diagnosis->suspects.count == MOST_SUSPECTS) {
		struct lb_suspect *place = cheapest(diagnosis);

		lb_suspect_release(place);
		*place = *suspect;
	} else if (!lb_vector_push(&diagnosis->suspects, *suspect)) {
		return lb_error_no_memory();
	}
	*suspect = (struct lb_suspect){0};
	return NULL;
}

void lb_suspect_release(struct lb_suspect *suspect)
{
	lb_buffer_release(&suspect->summary);
	lb_buffer_release(&suspect->detail);
}

struct lb_burst_query lb_container_query(const struct lb_diagnosis *diagnosis,
					 enum lb_stream stream, lb_id container)
{
	return (struct lb_burst_query){
		.grid = &diagnosis->grids[stream],
		.focus = diagnosis->focus,
		.life = lb_container_life(diagnosis->evidence, container),
		.quantum = 1,
		.family = diagnosis->containers.count,
	};
}

double lb_usual_cpu_time(const struct lb_evidence *evidence, lb_id container, struct lb_range range)
{
	struct lb_range life = lb_container_life(evidence, container);
	double rest = lb_range_length(life) - lb_range_overlap(life, range);
	double outside = lb_cpu_time_of(evidence, container, LB_ALL_TIME) -
			 lb_cpu_time_of(evidence, container, range);

	return rest < LB_START_UP ? 0 : outside * lb_range_length(range) / rest;
}

const char *lb_say_container(const struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_service *service = lb_service_find(&evidence->services, container);

	if (service && service->members.count > 1)
		return lb_say_string(diagnosis,
				     lb_get_container(evidence->catalog, container)->name);
	if (container)
		return lb_container_list_name(lb_input_containers(evidence->input), container);
	return lb_meta_get(diagnosis->evidence->meta, "command") ? "the command" : "the host";
}

const char *lb_say_owner(const struct lb_diagnosis *diagnosis, lb_id container, lb_id task)
{
	const struct lb_task *row = lb_get_task(diagnosis->evidence->catalog, task);
	lb_id name = row->process_name ?: row->comm;

	return container || !name ? lb_say_container(diagnosis, container)
				  : lb_say_string(diagnosis, name);
}

const char *lb_say_string(const struct lb_diagnosis *diagnosis, lb_id string)
{
	return lb_get_string(diagnosis->evidence->catalog, string);
}

struct lb_short_text lb_say_task(const struct lb_diagnosis *diagnosis, lb_id task)
{
	const struct lb_task *row = lb_get_task(diagnosis->evidence->catalog, task);
	struct lb_short_text said;

	snprintf(said.text, sizeof(said.text), "%.16s (%s %d)",
		 row->comm ? lb_say_string(diagnosis, row->comm) : "a task",
		 row->tid == row->pid ? "pid" : "thread", row->tid);
	return said;
}

struct lb_short_text lb_say_time(double nanoseconds)
{
	if (nanoseconds < LB_MILLISECOND / 2.0)
		return (struct lb_short_text){"none"};
	nanoseconds = nanoseconds / LB_MILLISECOND + 0.5;
	return lb_format_duration((uint64_t)LB_MIN(nanoseconds, 1e12) * LB_MILLISECOND);
}

struct lb_short_text lb_say_count(double count)
{
	return lb_format_count(fmin(fmax(count, 0) + 0.5, 1e18));
}

struct lb_short_text lb_say_size(double bytes)
{
	return lb_format_size(fmin(fmax(bytes, 0), 1e18));
}

void lb_put_function(struct lb_buffer *out, const struct lb_diagnosis *diagnosis, lb_id function)
{
	if (function)
		lb_buffer_printf(out, " in %s", lb_say_string(diagnosis, function));
}

void lb_put_share(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		  const struct lb_blame *blame)
{
	if (blame->function)
		lb_buffer_printf(out, ", %.0f%% of it in %s", 100 * blame->share,
				 lb_say_string(diagnosis, blame->function));
}

void lb_put_task_and_caller(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			    const struct lb_blame *blame)
{
	const struct lb_frame *frame = lb_get_frame(diagnosis->evidence->catalog, blame->frame);

	if (blame->gc_share >= LEAST_GC_SHARE && blame->gc_share < LB_MOSTLY_GC)
		lb_end_line(out, "%.0f%% of the samples were of collecting garbage.",
			    100 * blame->gc_share);
	if (!blame->task)
		return;
	lb_buffer_printf(out, "That was %s%s", blame->samples ? "mostly " : "",
			 lb_say_task(diagnosis, blame->task).text);
	if (frame->source_file && frame->line)
		lb_buffer_printf(out, ", at %s:%u", lb_say_string(diagnosis, frame->source_file),
				 frame->line);
	if (blame->caller)
		lb_buffer_printf(out, ", by way of %s", lb_say_string(diagnosis, blame->caller));
	lb_end_line(out, ".");
}
