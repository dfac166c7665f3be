/*
 * The part of input.h that gives events in order of time, however many there are.
 *
 * Files hold them in no order, so they are sorted a slice of time at once. An idle thread's wait
 * can start hours before the archive's file that has it, which would make every slice read every
 * later file. Those few are loaded first, and then dealt out to the slices.
 */
#include "read/input/input.h"
#include "read/input/state.h"

/* Of files; their events take about five times that. A file up to twice as large is left whole. */
#define SLICE_BYTES (8 * LB_MIB)
#define CATALOG_BYTES (64 * LB_MIB)

typedef LB_VECTOR(uint64_t) time_list;

struct slicer {
	struct lb_sink sink;
	struct lb_timeline slice, early;
	struct lb_timeline_walk next_early;
	bool has_early;
	uint64_t since; /* of the slice; 0 for the first, which takes all that began earlier */
	time_list ends;
};

static void release(struct slicer *slicer)
{
	lb_timeline_release(&slicer->slice);
	lb_timeline_release(&slicer->early);
	lb_vector_release(&slicer->ends);
}

static int compare_times(const void *left, const void *right)
{
	return LB_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Each slice ends where the next begins. Small files that overlap are matched within one slice. */
static bool choose_ends(const struct lb_input *input, time_list *ends)
{
	bool is_large = input->members.summary.size > 2 * SLICE_BYTES;

	lb_vector_for_each(member, &input->members.all) {
		struct lb_range covered = lb_shift_range(member->covered, member->shift);
		uint64_t pieces = (member->part.end - member->part.start) / SLICE_BYTES ?: 1;

		for (uint64_t i = 0; is_large && i < pieces; i++) {
			uint64_t time = covered.since + lb_range_length(covered) / pieces * i;

			if (time > input->range.since && time <= input->range.until &&
			    !lb_vector_push(ends, time - 1))
				return false;
		}
	}
	lb_vector_sort(ends, compare_times);
	return lb_vector_push(ends, UINT64_MAX);
}

static struct lb_error *keep_if_it_starts(struct lb_sink *sink, const struct lb_event *event)
{
	struct slicer *slicer = LB_CONTAINER_OF(sink, struct slicer, sink);

	return event->at[LB_COL_TIME] < slicer->since
		       ? NULL
		       : lb_sink_put(lb_timeline_sink(&slicer->slice), event);
}

static struct lb_error *give_slice(struct lb_input *input, struct slicer *slicer, uint32_t streams,
				   uint64_t until, struct lb_sink *sink)
{
	for (; slicer->has_early && slicer->next_early.event.at[LB_COL_TIME] <= until;
	     slicer->has_early = lb_timeline_next(&slicer->early, &slicer->next_early))
		LB_TRY(lb_sink_put(lb_timeline_sink(&slicer->slice), &slicer->next_early.event));
	LB_TRY(lb_input_scan_range(input, streams, (struct lb_range){slicer->since, until},
				   &slicer->sink));
	LB_TRY(lb_timeline_sort(&slicer->slice));
	lb_timeline_for_each(walk, &slicer->slice)
		LB_TRY(lb_sink_put(sink, &walk.event));
	lb_timeline_release(&slicer->slice);
	return NULL;
}

static struct lb_error *give_slices(struct lb_input *input, struct slicer *slicer, uint32_t streams,
				    struct lb_sink *sink)
{
	struct lb_catalog *catalog = input->catalog;
	uint64_t repeats = 0;

	if (slicer->ends.count > 1) {
		input->starts = LB_EARLY_STARTS;
		LB_TRY(lb_input_load(input, streams, &slicer->early));
		slicer->has_early = lb_timeline_next(&slicer->early, &slicer->next_early);
		input->starts = LB_TIMELY_STARTS;
	}

	struct lb_catalog_mark mark = lb_catalog_mark(catalog);
	size_t marked_size = lb_catalog_memory(catalog);

	lb_vector_for_each(until, &slicer->ends) {
		if (*until < slicer->since)
			continue;
		if (lb_catalog_memory(catalog) > marked_size + CATALOG_BYTES && !input->enricher &&
		    !input->members.all.items->is_held &&
		    lb_catalog_count(catalog, LB_TABLE_CONTAINER) ==
			    mark.counts[LB_TABLE_CONTAINER]) {
			lb_input_forget_ids(input);
			LB_TRY(lb_catalog_rewind(catalog, &mark, LB_TABLE_COUNT));
		}
		LB_TRY(give_slice(input, slicer, streams, *until, sink));
		repeats += input->repeats;
		slicer->since = *until + 1;
	}
	input->repeats = repeats;
	return NULL;
}

struct lb_error *lb_input_scan_in_order(struct lb_input *input, uint32_t streams,
					struct lb_sink *sink)
{
	LB_CLEANUP(release) struct slicer slicer = {{keep_if_it_starts}};

	if (!choose_ends(input, &slicer.ends))
		return lb_error_no_memory();

	struct lb_error *error = give_slices(input, &slicer, streams, sink);

	input->starts = LB_ANY_START;
	return error;
}
