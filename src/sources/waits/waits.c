/* The wait stream: by BPF where the kernel allows it, and else by context-switch records. */
#include "base/units.h"
#include "capture/source.h"
#include "sources/waits/method.h"

/* Triggers ask once a second. */
/* For a trigger, how much longer than it asks a wait may be. Who asks for long ones may ask seldom.
 */
#define SHORTEST_WINDOW (3 * LB_SECOND)
#define LONGEST_WINDOW (12 * LB_SECOND)

struct waits {
	struct lb_capture *capture;
	const struct lb_waits_method *method;
	void *state;
	uint64_t next_poll;
};

static void close_method(struct waits *waits)
{
	if (waits->state)
		waits->method->close(LB_STEAL(waits->state));
}

static struct lb_error *open_method(struct waits *waits, const struct lb_waits_method *method)
{
	close_method(waits);
	waits->method = method;
	return method->open(waits->capture, &waits->state);
}

static struct lb_error *open_waits(struct lb_capture *capture, void **state)
{
	LB_OWNED(lb_error) no_bpf = NULL;
	struct waits *waits;

	if (!capture->settings->waits)
		return NULL;
	*state = waits = calloc(1, sizeof(*waits));
	if (!waits)
		return lb_error_no_memory();
	waits->capture = capture;
	no_bpf = open_method(waits, &lb_waits_by_bpf);
	if (no_bpf) {
		LB_TRY(open_method(waits, &lb_waits_by_switches));
		lb_note_as(
			&capture->meta->notes, LB_NOTE_SOURCE,
			"%s, so waits come from context-switch records: they lack kernel stacks, "
			"causes and the io state, and only long ones have a user stack",
			no_bpf->message);
	}
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_WAIT);
	return lb_meta_set(capture->meta, "waits", "%s and longer, from %s",
			   lb_format_duration(capture->settings->waits).text, waits->method->name);
}

static void close_waits(void *state)
{
	struct waits *waits = state;

	close_method(waits);
	free(waits);
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	struct waits *waits = state;
	bool poll = now >= waits->next_poll;

	if (poll)
		waits->next_poll = now - now % LB_WAITS_POLL + LB_WAITS_POLL;
	return waits->method->harvest(waits->state, now, poll);
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct waits *waits = state;

	return waits->method->tick(waits->state, now);
}

/*
 * A minimum duration is a trigger's, which asks again and again. It hears only of waits that
 * have lately become so long, or every idle thread would be unwound each time.
 */
static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct waits *waits = state;
	uint64_t shortest = LB_MAX(min_duration, waits->capture->settings->waits);
	/* A snapshot ends before any sample that still waits for a file, and so must its waits. */
	uint64_t until = min_duration ? now : lb_capture_settled(waits->capture);
	struct lb_range began = {0, lb_sub_or_zero(until, shortest)};

	if (min_duration)
		began.since = lb_sub_or_zero(
			began.until, LB_MIN(LB_MAX(min_duration, SHORTEST_WINDOW), LONGEST_WINDOW));
	return waits->method->ongoing(waits->state, until, began, sink);
}

static void pause_waits(void *state, bool paused)
{
	struct waits *waits = state;

	waits->method->pause(waits->state, paused);
}

const struct lb_source lb_waits_source = {
	.name = "waits",
	.open = open_waits,
	.close = close_waits,
	.harvest = harvest,
	.tick = tick,
	.ongoing = ongoing,
	.ongoing_is_archived = true,
	.pause = pause_waits,
};
