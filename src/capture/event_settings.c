#include "capture/event_settings.h"

#include "base/units.h"
#include "host/events/pmu.h"

#define LONGEST_FAULT_PERIOD 1000000000

struct lb_error *lb_option_waits(const char *text, void *field)
{
	uint64_t *shortest = field;

	*shortest = 0;
	if (lb_means_off(text))
		return NULL;
	LB_TRY(lb_parse_duration(text, shortest));
	if (*shortest < LB_MICROSECOND || *shortest > LB_HOUR)
		return lb_error_usage("'%s' is not from 1us to 1h, or off", text);
	return NULL;
}

struct lb_error *lb_option_faults(const char *text, void *field)
{
	if (lb_means_off(text)) {
		*(uint64_t *)field = 0;
		return NULL;
	}
	return lb_error_hint(lb_parse_count(text, 0, LONGEST_FAULT_PERIOD, field),
			     "give N to sample one fault in N, or off");
}

static struct lb_error *add_event(struct lb_event_choices *choices, const char *text)
{
	struct lb_named_event event;
	size_t index = 0;

	LB_TRY(lb_event_from_name(LB_PMU_DIRECTORY, text, &event));
	/* To sample an event twice would count it twice, so the later one stands. */
	while (index < choices->count && strcmp(choices->items[index].name, event.name) != 0)
		index++;
	if (index == LB_MAX_EVENTS)
		return lb_error_usage("at most %d events can be sampled", LB_MAX_EVENTS);
	choices->items[index] = event;
	choices->count += index == choices->count;
	return NULL;
}

/* As in perf, commas separate events, except between the slashes of one. */
static size_t first_name_length(const char *list)
{
	size_t length = strcspn(list, ",/");

	if (list[length] != '/' || !strchr(list + length + 1, '/'))
		return strcspn(list, ",");
	length = strchr(list + length + 1, '/') - list;
	return length + strcspn(list + length, ",");
}

struct lb_error *lb_option_event(const char *text, void *field)
{
	do {
		text += strspn(text, " ");

		size_t length = first_name_length(text);
		LB_AUTOFREE char *name = strndup(text, length);

		LB_TRY(name ? add_event(field, name) : lb_error_no_memory());
		text += length;
	} while (*text++);
	return NULL;
}
