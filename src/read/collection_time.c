/* The one clock of a collection: a sole file's own, or else the wall clock. */
#include "read/collection.h"

static struct lb_error *describe(struct lb_collection *collection)
{
	struct lb_meta *meta = &collection->meta;
	struct lb_range covered = LB_NO_TIME;

	lb_vector_for_each(member, &collection->members)
		covered = lb_range_join(covered, member->wall);
	if (covered.since > covered.until)
		return NULL;
	meta->covered = covered;
	return lb_vector_append(&meta->clock) ? NULL : lb_error_no_memory();
}

static struct lb_error *pin_moment(const struct lb_collection *collection, struct lb_range around,
				   struct lb_moment *moment, uint64_t *wall)
{
	struct lb_meta meta = collection->meta;
	struct lb_range monotonic = LB_NO_TIME;

	lb_vector_for_each(member, &collection->members)
		if (collection->host_count == 1)
			monotonic = lb_range_join(monotonic, member->extent);
	LB_TRY(lb_moment_choose_clock(moment, monotonic,
				      meta.clock.count ? meta.covered : LB_NO_TIME));
	if (moment->kind == LB_MOMENT_MONOTONIC && collection->host_count > 1)
		return lb_error_hint(lb_error_usage("an event's time means nothing on other hosts"),
				     "give a date and time, such as 2026-03-01T03:12:05Z");
	if (!meta.clock.count || !moment->kind || moment->kind == LB_MOMENT_MONOTONIC)
		return NULL;
	meta.covered = around;
	LB_TRY(lb_moment_resolve(moment, &meta, wall));
	*moment = (struct lb_moment){LB_MOMENT_WALL, *wall};
	return NULL;
}

/* A time is one instant for all the files, whatever each one's clock and length. */
static struct lb_error *pin_times(struct lb_collection *collection)
{
	struct lb_filter *filter = &collection->wall_filter;
	struct lb_range *asked = &collection->asked, around = collection->meta.covered;

	*filter = *collection->filter;
	*asked = LB_ALL_TIME;
	LB_TRY(lb_error_prefix(pin_moment(collection, around, &filter->since, &asked->since),
			       "--since"));

	struct lb_moment until = filter->until;

	LB_TRY(lb_error_prefix(pin_moment(collection, around, &filter->until, &asked->until),
			       "--until"));
	/* Files of several days offer each time of day more than once. */
	if (until.kind != LB_MOMENT_TIME_OF_DAY || asked->since <= asked->until)
		return NULL;
	filter->until = until;
	return pin_moment(collection, (struct lb_range){asked->since, asked->since}, &filter->until,
			  &asked->until);
}

struct lb_error *lb_collection_set_clock(struct lb_collection *collection)
{
	LB_TRY(describe(collection));
	return pin_times(collection);
}

const struct lb_meta *lb_collection_meta(const struct lb_collection *collection)
{
	const struct lb_input *sole = lb_collection_sole(collection);

	return sole ? lb_input_meta(sole) : &collection->meta;
}

struct lb_range lb_collection_range(const struct lb_collection *collection)
{
	const struct lb_input *sole = lb_collection_sole(collection);

	return sole ? lb_input_range(sole)
		    : lb_selected_part(collection->meta.covered, collection->asked);
}

uint64_t lb_collection_time(const struct lb_collection *collection, const struct lb_input *input,
			    uint64_t time)
{
	if (lb_collection_sole(collection))
		return time;
	return lb_meta_wall_time(lb_input_meta(input), time, &time) ? time : 0;
}
