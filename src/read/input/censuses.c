#include "read/input/censuses.h"

#include "model/census.h"
#include "store/snapshot/snapshot.h"

/* The archive keeps one of each live process in this time, however much it has thinned. */
#define LONGEST_LOOK_BACK LB_HOUR

uint32_t lb_census_streams(void)
{
	uint32_t streams = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		streams |= lb_stream_schemas[stream].is_census ? LB_STREAM_BIT(stream) : 0;
	return streams;
}

static struct lb_range last_stretch(const struct lb_origin *origin, uint64_t until)
{
	struct lb_range stretch = LB_NO_TIME;

	lb_vector_for_each(range, &origin->covered) {
		if (range->since > until)
			break;
		if (!stretch.until ||
		    lb_sub_or_zero(range->since, stretch.until) > LB_CENSUS_RETELL)
			stretch.since = range->since;
		stretch.until = range->until;
	}
	return stretch;
}

struct lb_range lb_census_range(const struct lb_input *input, const struct lb_origin *origin,
				struct lb_range asked)
{
	struct lb_range stretch = last_stretch(origin, asked.until);

	if (!stretch.until || stretch.until < asked.since)
		return LB_NO_TIME;
	lb_vector_for_each(other, &input->members.origins) {
		if (other == origin || !origin->host || other->host != origin->host)
			continue;

		struct lb_range later = last_stretch(other, asked.until);

		if (later.until && later.since >= stretch.until)
			return LB_NO_TIME;
	}
	return (struct lb_range){
		LB_MAX(lb_sub_or_zero(stretch.since, LB_CENSUS_RETELL),
		       lb_sub_or_zero(LB_MIN(stretch.until, asked.until), LONGEST_LOOK_BACK)),
		asked.until};
}

uint64_t lb_census_expiry(const struct lb_origin *origin, uint64_t time)
{
	uint64_t expiry = time + LONGEST_LOOK_BACK + 1, reached = 0;

	lb_vector_for_each(range, &origin->covered) {
		if (range->since >= expiry)
			break;
		if (lb_sub_or_zero(range->since, LB_MAX(reached, time)) > LB_CENSUS_RETELL)
			return range->since;
		reached = range->until;
	}
	return expiry;
}

static struct lb_last_censuses *known_of(struct lb_input *input, const struct lb_member *member,
					 struct lb_range asked)
{
	struct lb_last_censuses *known = &input->members.origins.items[member->origin].censuses;

	if (known->asked.since != asked.since || known->asked.until != asked.until) {
		lb_map_release(&known->times);
		*known = (struct lb_last_censuses){asked};
	}
	return known;
}

static uint64_t process_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	return (uint64_t)event->stream << 32 |
	       (uint32_t)lb_get_task(catalog, event->at[LB_COL_TASK])->pid;
}

struct learner {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	const struct lb_member *member;
	struct lb_map *times;
};

static struct lb_error *learn(struct lb_sink *sink, const struct lb_event *event)
{
	struct learner *learner = LB_CONTAINER_OF(sink, struct learner, sink);
	uint64_t time = lb_shift_time(event->at[LB_COL_TIME], learner->member->shift) + 1;
	uint64_t process = process_of(learner->catalog, event);

	return time <= lb_map_get(learner->times, process) ||
			       lb_map_put(learner->times, process, time)
		       ? NULL
		       : lb_error_no_memory();
}

struct lb_error *lb_censuses_learn(struct lb_input *input, struct lb_member *member,
				   struct lb_range asked)
{
	struct lb_last_censuses *known = known_of(input, member, asked);
	struct learner learner = {{learn}, input->catalog, member, &known->times};
	struct lb_range range =
		lb_census_range(input, &input->members.origins.items[member->origin], asked);

	if (known->is_complete || !member->file.snapshot || !range.until)
		return NULL;
	lb_snapshot_skip_stacks(member->file.snapshot, LB_ALL_STREAMS);
	return lb_input_file_scan(&member->file, lb_census_streams(),
				  lb_shift_range(range, -member->shift), &learner.sink);
}

struct lesson {
	struct lb_input *input;
	struct lb_range asked;
};

static struct lb_error *learn_of_member(void *context, struct lb_member *member,
					struct lb_overlap *overlap)
{
	const struct lesson *lesson = context;

	return lb_censuses_learn(lesson->input, member, lesson->asked);
}

struct lb_error *lb_censuses_learn_all(struct lb_input *input, struct lb_range asked)
{
	struct lb_range range = LB_NO_TIME;

	lb_vector_for_each(origin, &input->members.origins) {
		const struct lb_last_censuses *known = &origin->censuses;

		if ((!input->origin || origin == input->origin) &&
		    !(known->is_complete && known->asked.since == asked.since &&
		      known->asked.until == asked.until))
			range = lb_range_join(range, lb_census_range(input, origin, asked));
	}
	if (!range.until)
		return NULL;
	LB_TRY(lb_input_pass(
		input, (struct lb_pass){learn_of_member, &(struct lesson){input, asked}, range}));
	lb_vector_for_each(member, &input->members.all)
		if (!input->origin ||
		    &input->members.origins.items[member->origin] == input->origin)
			known_of(input, member, asked)->is_complete = true;
	return NULL;
}

bool lb_census_is_last(const struct lb_input *input, const struct lb_member *member,
		       const struct lb_event *event)
{
	const struct lb_map *times = &input->members.origins.items[member->origin].censuses.times;

	return event->at[LB_COL_WEIGHT] &&
	       lb_map_get(times, process_of(input->catalog, event)) ==
		       lb_shift_time(event->at[LB_COL_TIME], member->shift) + 1;
}
