#include "explain/leads.h"

#include "base/clock.h"
#include "model/resolution.h"

#define SCORE_OF_TRIGGER 15 /* in standard deviations, as thinning's scores are */
#define BEFORE_A_TRIGGER (2 * LB_SECOND)
#define SAME_INCIDENT (10 * LB_SECOND)

static void add(struct lb_leads *leads, struct lb_lead lead)
{
	struct lb_range near = lb_range_widen(lead.range, SAME_INCIDENT, SAME_INCIDENT);
	size_t place = 0;

	while (place < leads->count && !lb_ranges_overlap(leads->all[place].range, near))
		place++;
	place = LB_MIN(place, (size_t)LB_MOST_LEADS - 1);
	if (place < leads->count && leads->all[place].score >= lead.score)
		return;
	leads->count = LB_MAX(leads->count, place + 1);
	for (; place && leads->all[place - 1].score < lead.score; place--)
		leads->all[place] = leads->all[place - 1];
	leads->all[place] = lead;
}

static void add_if_selected(struct lb_leads *leads, const struct lb_input *input,
			    struct lb_lead lead)
{
	const struct lb_member *member =
		LB_CONTAINER_OF(lb_input_file(input), const struct lb_member, file);

	lead.range = lb_shift_range(lead.range, member->shift);
	if (lb_ranges_overlap(lead.range, lb_input_range(input)))
		add(leads, lead);
}

/* Adds nothing where the filter names no container. */
static struct lb_error *choose_tenants(struct lb_input *input, struct lb_map *tenants)
{
	LB_CLEANUP(lb_map_release) struct lb_map containers = {0};

	LB_TRY(lb_filter_choose_containers(lb_input_filter(input), lb_input_containers(input),
					   &containers));
	lb_map_for_each(entry, &containers)
		if (!lb_map_put(tenants, lb_stored_tenant(lb_input_catalog(input), entry->key),
				true))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *read_file(void *leads, struct lb_input *input)
{
	LB_CLEANUP(lb_map_release) struct lb_map tenants = {0};
	const struct lb_meta *meta = lb_input_meta(input);
	const char *stretches = lb_meta_get(meta, LB_WHOLE_PROPERTY);
	char *triggers = (char *)(lb_meta_get(meta, LB_TRIGGERS_PROPERTY) ?: "");

	if (stretches)
		LB_TRY(choose_tenants(input, &tenants));
	for (struct lb_whole_stretch stretch; lb_whole_stretch_take(&stretches, &stretch);)
		if (!lb_input_filter(input)->containers.count ||
		    lb_map_get(&tenants, stretch.tenant))
			add_if_selected(leads, input,
					(struct lb_lead){stretch.range, stretch.score});
	for (uint64_t time; (time = strtoull(triggers, &triggers, 10));) {
		struct lb_range moment = {time, time};

		add_if_selected(
			leads, input,
			(struct lb_lead){lb_range_widen(moment, BEFORE_A_TRIGGER, LB_SECOND),
					 SCORE_OF_TRIGGER});
	}
	return NULL;
}

struct lb_error *lb_find_leads(struct lb_input *input, struct lb_leads *leads)
{
	return lb_input_walk(input, (struct lb_visitor){read_file, leads});
}

struct lb_error *lb_add_leads_of_file(struct lb_input *input, struct lb_leads *leads)
{
	return read_file(leads, input);
}
