/*
 * The part of profile.h that sums files on several threads, each into a profile of its own.
 *
 * Those have groups and ids of their own too. Rather than translate each kind of key, a part keeps
 * one event of each group, which the whole's grouping places as it would have placed them all.
 */
#include "analyze/profile.h"
#include "base/parallel.h"
#include "model/translator.h"

struct part {
	struct lb_grouping grouping;
	struct lb_profile profile;
	lb_event_list examples;
};

struct parts {
	struct lb_profile *whole;
	enum lb_stream stream;
	struct lb_grouping keys; /* as the whole had them before any thread ran */
	struct part all[LB_MAX_WORKERS];
};

static void release_part(struct part *part)
{
	lb_profile_release(&part->profile);
	lb_grouping_release(&part->grouping);
	lb_vector_release(&part->examples);
	memset(part, 0, sizeof(*part));
}

static void release(struct parts *parts)
{
	for (size_t i = 0; i < LB_MAX_WORKERS; i++)
		release_part(&parts->all[i]);
}

static struct lb_error *load_part(void *context, size_t worker, struct lb_input *input)
{
	struct parts *parts = context;
	struct part *part = &parts->all[worker];

	if (!worker)
		return lb_profile_load(parts->whole, input, parts->stream);
	if (!part->profile.grouping) {
		part->grouping = parts->keys;
		part->profile = (struct lb_profile){&part->grouping, parts->whole->is_flat,
						    .examples = &part->examples};
	}
	return lb_profile_load(&part->profile, input, parts->stream);
}

struct gatherer {
	struct part *part;
	struct lb_profile *whole;
	struct lb_translator translator;
	LB_VECTOR(lb_id) groups;       /* the whole's, by the part's */
	LB_VECTOR(lb_id) frame_groups; /* likewise */
};

static void release_gatherer(struct gatherer *gatherer)
{
	lb_translator_release(&gatherer->translator);
	lb_vector_release(&gatherer->groups);
	lb_vector_release(&gatherer->frame_groups);
	release_part(gatherer->part);
}

static bool match_groups(struct gatherer *gatherer)
{
	struct part *part = gatherer->part;
	struct lb_grouping *whole = gatherer->whole->grouping;
	size_t count = lb_rows_count(&part->grouping.groups);

	if (!lb_vector_extend(&gatherer->groups, count) ||
	    !lb_vector_extend(&gatherer->frame_groups, count))
		return false;
	lb_vector_for_each(example, &part->examples) {
		lb_id group = lb_group_of_event(&part->grouping, example);

		/* Its stacks may have been forgotten. */
		example->at[LB_COL_STACK] = example->at[LB_COL_OTHER_STACK] = 0;
		lb_translate_event(&gatherer->translator, example);
		gatherer->groups.items[group] = lb_group_of_event(whole, example);
	}
	for (lb_id frame = 0; frame < part->grouping.of_frame.count; frame++)
		if (part->grouping.of_frame.items[frame])
			gatherer->frame_groups.items[part->grouping.of_frame.items[frame] - 1] =
				lb_group_of_frame(whole, lb_translate(&gatherer->translator,
								      LB_TABLE_FRAME, frame));
	return true;
}

static struct lb_error *gather(void *context, size_t worker, struct lb_input *input)
{
	struct parts *parts = context;
	struct lb_profile *whole = parts->whole, *part = &parts->all[worker].profile;

	if (!part->grouping)
		return NULL;

	LB_CLEANUP(release_gatherer)
	struct gatherer gatherer = {
		&parts->all[worker], whole, {part->grouping->catalog, lb_input_catalog(input)}};
	struct lb_translator *translator = &gatherer.translator;

	LB_TRY(lb_grouping_enter(whole->grouping, input));
	LB_TRY(part->is_flat ? lb_profile_settle(part) : lb_profile_finish(part));
	if (!match_groups(&gatherer))
		return lb_error_no_memory();
	lb_vector_for_each(sum, &part->sums)
		LB_TRY(lb_profile_add_sum(
			whole,
			(struct lb_stack_sum){gatherer.groups.items[sum->group],
					      lb_translate(translator, LB_TABLE_STACK, sum->stack),
					      sum->amount}));
	lb_vector_for_each(row, &part->settled) {
		row->group = gatherer.groups.items[row->group];
		row->frame_group = gatherer.frame_groups.items[row->frame_group];
		row->module = lb_translate(translator, LB_TABLE_MODULE, row->module);
		LB_TRY(lb_profile_add_settled(whole, row));
	}
	if (part->is_flat)
		lb_amount_add(&whole->all, part->all);
	return lb_grouping_check(whole->grouping);
}

static struct lb_error *load_recorder(void *context, struct lb_input *input)
{
	struct parts *parts = context;

	lb_profile_follow_rate(parts->whole, lb_input_meta(input), parts->stream);
	/* Which census counts depends on the files that came before. */
	if (lb_stream_schemas[parts->stream].is_census)
		return load_part(parts, 0, input);
	return lb_input_share(input, (struct lb_shared_work){load_part, gather, parts});
}

struct lb_error *lb_profile_load_all(struct lb_profile *profile, struct lb_input *input,
				     enum lb_stream stream)
{
	LB_CLEANUP(release) struct parts parts = {profile, stream, *profile->grouping};

	LB_TRY(lb_input_walk(input, (struct lb_visitor){load_recorder, &parts,
							!lb_grouping_holds_tasks(profile->grouping),
							.by_recorder = true}));
	return lb_profile_finish(profile);
}
