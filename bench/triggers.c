/*
 * Replays a recording through the recorder's own triggers, and prints the time, kind and text of
 * each alarm. Usage: triggers FILE_OR_DIRECTORY [SPEC...]
 */
#include <stdio.h>

#include "base/clock.h"
#include "read/input/input.h"
#include "recorder/triggers/alarms.h"

static int by_end(const void *a, const void *b)
{
	return LB_COMPARE(lb_event_end(a), lb_event_end(b));
}

struct events {
	struct lb_sink sink;
	LB_VECTOR(struct lb_event) all;
};

/* A recorder looks at what has not ended at other times than a file's end. */
static struct lb_error *keep(struct lb_sink *sink, const struct lb_event *event)
{
	struct events *events = LB_CONTAINER_OF(sink, struct events, sink);

	return event->at[LB_COL_ONGOING] || lb_vector_push(&events->all, *event)
		       ? NULL
		       : lb_error_no_memory();
}

static void replay(const struct events *events, struct lb_alarms *alarms)
{
	uint64_t expired = 0, began = lb_now();
	struct lb_alarm alarm;

	lb_vector_for_each(event, &events->all) {
		lb_alarms_observe(alarms, event);
		if (lb_event_end(event) > expired + LB_SECOND)
			lb_alarms_expire(alarms, expired = lb_event_end(event));
		while (lb_alarms_take(alarms, &alarm)) {
			printf("%.3f %s %s\n", (double)alarm.info.time / LB_SECOND, alarm.info.kind,
			       alarm.info.text);
			lb_trigger_info_release(&alarm.info);
		}
	}
	fprintf(stderr, "%zu events, %.0f ns each\n", events->all.count,
		(double)(lb_now() - began) / LB_MAX(events->all.count, 1));
}

static struct lb_error *run(char **path, char **specs)
{
	static struct lb_catalog catalog;
	static struct lb_notes notes;
	static struct lb_rules rules;
	static struct lb_filter everything;
	static struct events events = {{keep}};
	LB_OWNED(lb_input) input = NULL;
	LB_CLEANUP(lb_alarms_release) struct lb_alarms alarms = {&rules, LB_MINUTE, {&catalog}};

	lb_catalog_init(&catalog);
	for (; *specs; specs++)
		LB_TRY(lb_option_trigger(*specs, &rules));
	LB_TRY(lb_rules_add_defaults(&rules, true));
	LB_TRY(lb_input_open(&(struct lb_input_request){path, 1}, &catalog, &notes, &input));
	LB_TRY(lb_input_select(input, &everything));
	LB_TRY(lb_input_scan(input, LB_ALL_STREAMS & ~LB_STREAM_BIT(LB_STREAM_CPU), &events.sink));
	lb_vector_sort(&events.all, by_end);
	alarms.matcher.started = lb_input_range(input).since;
	replay(&events, &alarms);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: triggers FILE_OR_DIRECTORY [SPEC...]\n");
		return 2;
	}

	LB_OWNED(lb_error) error = run(argv + 1, argv + 2);

	if (error)
		fprintf(stderr, "triggers: %s\n", error->message);
	return error != NULL;
}
