/* The event stream: whichever perf events --event names. */
#include "base/collections/buffer.h"
#include "capture/processes/processes.h"
#include "capture/sampler/paced.h"
#include "capture/source.h"

/* Of an event that is sampled every time. */
#define BURST 1500

struct events {
	struct lb_paced_set open;
	struct lb_named_event chosen[LB_MAX_EVENTS]; /* a copy, since settings can be replaced */
};

static struct perf_event_attr with_period(const struct lb_named_event *event, uint64_t frequency)
{
	struct perf_event_attr attr = event->attr;

	if (!attr.sample_period) {
		attr.freq = !event->is_occasional;
		attr.sample_period = attr.freq ? frequency : 1;
	}
	/* Some tracepoints count several at a time; this gives one sample for all of those. */
	if (attr.freq || attr.sample_period == 1)
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	return attr;
}

static struct lb_error *explain_refusal(struct lb_error *error, const struct lb_named_event *event)
{
	int cause = error->os_error;

	if (cause == ENOENT || cause == EOPNOTSUPP || cause == EINVAL) {
		lb_error_free(error);
		error = lb_error_hint(lb_error_new("this machine cannot sample it"),
				      "virtual machines often have no hardware events");
	}
	return lb_error_prefix(error, "--event %s is off", event->name);
}

static struct lb_error *open_event(struct lb_capture *capture, struct lb_paced_set *open,
				   const struct lb_named_event *event)
{
	struct perf_event_attr attr = with_period(event, capture->settings->frequency);
	size_t burst = attr.freq ? attr.sample_period * 5 / 2 : BURST / attr.sample_period;
	/* The kernel would accept these, and then never find one in user mode. */
	bool only_in_kernel = attr.type == PERF_TYPE_TRACEPOINT || attr.exclude_user ||
			      (event->is_occasional && !event->has_address);

	if (only_in_kernel && !capture->abilities.kernel)
		return lb_error_hint(lb_error_new("it happens in the kernel"),
				     "run as root, or grant CAP_PERFMON");
	/* No hook tells when the kernel takes these events from a task: see set_id.h. */
	attr.task = !open->count && capture->scope->kind == LB_SCOPE_PROCESS &&
		    lb_processes_come_from_bpf(capture->processes);
	return lb_paced_add(
		open, (struct lb_paced){capture, LB_STREAM_EVENT, event->name, event->has_address},
		attr, burst);
}

static struct lb_error *open_events(struct lb_capture *capture, void **state)
{
	const struct lb_event_choices *choices = &capture->settings->events;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer names = {0};

	if (!choices->count)
		return NULL;

	struct events *events = *state = calloc(1, sizeof(*events));

	if (!events)
		return lb_error_no_memory();
	memcpy(events->chosen, choices->items, sizeof(events->chosen));
	for (size_t i = 0; i < choices->count; i++) {
		const struct lb_named_event *event = &events->chosen[i];
		struct lb_error *error = open_event(capture, &events->open, event);

		if (error)
			lb_note_error_as(&capture->meta->notes, LB_NOTE_SOURCE,
					 explain_refusal(error, event));
		else
			lb_buffer_printf(&names, "%s%s", events->open.count > 1 ? " " : "",
					 event->name);
	}
	return events->open.count
		       ? lb_meta_set(capture->meta, "events", "%s", lb_buffer_text(&names))
		       : NULL;
}

const struct lb_source lb_event_source = {
	.name = "other events",
	.open = open_events,
	.close = lb_paced_close,
	.tick = lb_paced_tick,
	.ongoing = lb_paced_ongoing,
	.pause = lb_paced_pause,
};
