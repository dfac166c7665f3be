#include "store/thinning/description.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/frequency.h"
#include "model/resolution.h"

#define MAX_TRIGGERS_LENGTH (16 * LB_KIB)

static struct lb_error *add_triggers(struct lb_meta *joined, const char *more)
{
	const char *known = lb_meta_get(joined, LB_TRIGGERS_PROPERTY) ?: "";

	if (strlen(known) >= MAX_TRIGGERS_LENGTH || strstr(known, more))
		return NULL;
	return lb_meta_set(joined, LB_TRIGGERS_PROPERTY, "%s%s%s", known, *known ? " " : "", more);
}

static struct lb_error *join_rates(struct lb_meta *joined, const struct lb_meta *next)
{
	uint64_t before = strtoull(lb_meta_get(joined, "frequency") ?: "", NULL, 10);
	uint64_t now = strtoull(lb_meta_get(next, "frequency") ?: "", NULL, 10);
	struct lb_frequencies rates;

	if (before && now && before != now)
		LB_TRY(lb_frequency_changed(joined, before, now));
	if (!lb_frequency_varies(next, &rates))
		return NULL;
	LB_TRY(lb_frequency_changed(joined, rates.lowest, rates.highest));
	return lb_frequency_changed(joined, rates.highest, rates.lowest);
}

static struct lb_error *join_properties(struct lb_meta *joined, const struct lb_meta *next)
{
	LB_TRY(join_rates(joined, next));
	lb_vector_for_each(property, &next->properties) {
		const char *key = property->key;

		if (strcmp(key, LB_TRIGGERS_PROPERTY) == 0)
			LB_TRY(add_triggers(joined, property->value));
		else if (strcmp(key, LB_FREQUENCIES_PROPERTY) != 0 && !lb_is_thinning_property(key))
			LB_TRY(lb_meta_set(joined, key, "%s", property->value));
	}
	return lb_resolution_join(joined, next, 0);
}

/* A snapshot repeats the warnings that were still current, with their counts so far. */
static void join_notes(struct lb_notes *joined, const struct lb_notes *next)
{
	lb_vector_for_each(note, &next->list) {
		struct lb_note *same = NULL;

		lb_vector_for_each(known, &joined->list)
			if (known->first == note->first && strcmp(known->text, note->text) == 0 &&
			    strcmp(known->owner ?: "", note->owner ?: "") == 0)
				same = known;
		if (same) {
			same->last = note->last;
			same->count = LB_MAX(same->count, note->count);
		} else {
			lb_notes_add(joined, note);
		}
	}
}

struct lb_error *lb_join_description(struct lb_meta *joined, const struct lb_meta *next)
{
	joined->covered = joined->covered.until ? lb_range_join(joined->covered, next->covered)
						: next->covered;
	joined->streams |= next->streams;
	lb_vector_for_each(point, &next->clock)
		if ((!joined->clock.count ||
		     point->time > joined->clock.items[joined->clock.count - 1].time) &&
		    !lb_vector_push(&joined->clock, *point))
			return lb_error_no_memory();
	join_notes(&joined->notes, &next->notes);
	LB_TRY(join_properties(joined, next));
	if (!next->trigger.kind)
		return NULL;

	char time[24];

	snprintf(time, sizeof(time), "%" PRIu64, next->trigger.time);
	LB_TRY(add_triggers(joined, time));
	lb_trigger_info_release(&joined->trigger);
	return lb_trigger_info_copy(&joined->trigger, &next->trigger);
}
