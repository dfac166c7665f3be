/* The part of input.h that goes from file to file. */
#include <sys/mman.h>

#include "base/collections/search.h"
#include "read/debug_info/enrich.h"
#include "read/input/input.h"
#include "read/input/state.h"
#include "store/snapshot/snapshot.h"

#define FORGETTABLE_ROWS 100000

struct lb_range lb_range_in_member(const struct lb_input *input, const struct lb_member *member,
				   struct lb_range range)
{
	struct lb_range own = lb_shift_range(member->extent, member->shift);
	uint64_t timely = lb_shift_time(lb_timely_from(member), member->shift);

	if (input->starts == LB_EARLY_STARTS && own.since >= timely)
		return LB_NO_TIME;
	if (input->starts == LB_TIMELY_STARTS)
		own.since = LB_MAX(own.since, timely);
	/* perf.data may have events beyond what it says that it covers. */
	return lb_ranges_overlap(own, range) || member->file.perf ? range : LB_NO_TIME;
}

static bool is_wanted(const struct lb_input *input, const struct lb_member *member,
		      struct lb_range range)
{
	return lb_range_in_member(input, member, range).until ||
	       (member->hole_reason && lb_ranges_overlap(member->hole, range)) ||
	       !lb_members_are_several(&input->members);
}

static void tell_progress(const struct lb_input *input, const struct lb_member *done)
{
	const struct lb_members *members = &input->members;

	if (members->request.progress && lb_members_are_several(members))
		members->request.progress(done - members->all.items + 1, members->all.count);
}

static struct lb_error *pass_over(struct lb_input *input, struct lb_member *member,
				  struct lb_overlap *overlap, const struct lb_pass *pass)
{
	struct lb_origin *narrowed = input->origin;

	LB_TRY(lb_overlap_enter(overlap, member->extent, member->to_come));
	LB_TRY(lb_member_enter(&input->members, member));
	if (member->unreadable)
		return NULL;
	input->origin = &input->members.origins.items[member->origin];

	struct lb_error *error =
		pass->take(pass->context, member, member->may_repeat ? overlap : NULL);

	input->origin = narrowed;
	input->repeats += lb_overlap_repeats(overlap);
	return lb_member_leave(&input->members, member, error);
}

struct lb_error *lb_input_pass(struct lb_input *input, struct lb_pass pass)
{
	LB_CLEANUP(lb_overlap_release) struct lb_overlap overlap = {0};
	struct lb_members *members = &input->members;
	const struct lb_member *end = members->all.items + members->all.count;
	struct lb_member *first = members->all.items;

	if (input->origin)
		first += LB_COUNT_BEFORE(members->all.count, i,
					 &members->origins.items[first[i].origin] < input->origin);
	else
		input->repeats = 0;
	for (struct lb_member *member = first; member < end; member++) {
		if (member > first && member->origin != member[-1].origin) {
			if (input->origin)
				break;
			lb_overlap_release(&overlap);
		}
		if (is_wanted(input, member, pass.range))
			LB_TRY(pass_over(input, member, &overlap, &pass));
		tell_progress(input, member);
	}
	lb_vector_for_each(member, &members->all)
		if (!member->unreadable)
			return NULL;
	return lb_error_new("the files were there at first, but none can be read now");
}

struct walk {
	struct lb_input *input;
	struct lb_visitor visitor;
};

/* Open files and the enricher remember tasks by their ids. */
static bool may_forget_tasks(const struct lb_input *input)
{
	lb_vector_for_each(member, &input->members.all)
		if (member->is_held)
			return false;
	return !input->enricher;
}

static struct lb_error *forget_tasks(struct lb_input *input)
{
	LB_TRY(lb_catalog_check(input->catalog));
	lb_rows_release(&input->catalog->tables[LB_TABLE_TASK]);
	input->tasks.count = 0;
	return NULL;
}

static struct lb_error *visit_member(void *context, struct lb_member *member,
				     struct lb_overlap *overlap)
{
	struct walk *walk = context;
	struct lb_input *input = walk->input;
	struct lb_meta *meta = &input->member_meta;
	struct lb_error *error = lb_member_meta(member, meta);

	meta->covered = lb_selected_part(meta->covered, input->window);
	input->member = member;
	input->overlap = walk->visitor.takes_repeats ? NULL : overlap;
	if (!error)
		error = walk->visitor.visit(walk->visitor.context, input);
	input->member = NULL;
	input->overlap = NULL;
	lb_meta_release(meta);
	*meta = (struct lb_meta){0};
	LB_TRY(error);
	return walk->visitor.forgets_tasks && !walk->visitor.leave ? forget_tasks(input) : NULL;
}

struct lb_error *lb_input_visit_members(struct lb_input *input, struct lb_member *first,
					const struct lb_member *end, struct lb_visitor visitor)
{
	LB_CLEANUP(lb_overlap_release) struct lb_overlap overlap = {0};
	struct walk walk = {input, visitor};

	for (struct lb_member *member = first; member < end; member++)
		LB_TRY(pass_over(input, member, &overlap, &(struct lb_pass){visit_member, &walk}));
	return NULL;
}

void lb_input_keep_ongoing(struct lb_input *input)
{
	lb_vector_for_each(member, &input->members.all)
		member->has_sequel = false;
}

struct lb_error *lb_input_visit(struct lb_input *input, const struct lb_member *member,
				struct lb_error *(*visit)(void *context, struct lb_input *input),
				void *context)
{
	return lb_input_visit_members(input, (struct lb_member *)member, member + 1,
				      (struct lb_visitor){visit, context, .takes_repeats = true});
}

uint64_t lb_input_count_events(const struct lb_input *input, struct lb_range range)
{
	uint64_t events[LB_STREAM_COUNT] = {0}, bytes[LB_STREAM_COUNT] = {0};
	struct lb_range covered = input->member_meta.covered;
	double count = 0;

	if (input->member->file.snapshot)
		lb_snapshot_add_up_events(input->member->file.snapshot, events, bytes);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		count += events[stream];
	return LB_MIN(count, 1e18) * lb_range_overlap(covered, range) /
	       (lb_range_length(covered) ?: 1);
}

struct lb_error *lb_input_forget_since(struct lb_input *input, const struct lb_catalog_mark *mark)
{
	size_t kept = mark->strings.texts.count, added = 0;

	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		added += lb_catalog_count(input->catalog, table) - mark->counts[table];
	if (added < FORGETTABLE_ROWS + kept || input->enricher ||
	    lb_catalog_count(input->catalog, LB_TABLE_CONTAINER) !=
		    mark->counts[LB_TABLE_CONTAINER])
		return NULL;
	lb_vector_for_each(member, &input->members.all)
		if (member->file.perf)
			return NULL;
	lb_input_forget_ids(input);
	return lb_catalog_rewind(input->catalog, mark, LB_TABLE_COUNT);
}

static struct lb_error *visit_origin(struct walk *walk)
{
	const struct lb_visitor *visitor = &walk->visitor;
	struct lb_input *input = walk->input;

	LB_TRY(visitor->by_recorder
		       ? visitor->visit(visitor->context, input)
		       : lb_input_pass(input, (struct lb_pass){visit_member, walk, LB_ALL_TIME}));
	if (visitor->leave)
		LB_TRY(visitor->leave(visitor->context, input->origin));
	return visitor->forgets_tasks ? forget_tasks(input) : NULL;
}

struct lb_error *lb_input_walk(struct lb_input *input, struct lb_visitor visitor)
{
	struct walk walk = {input, visitor};
	struct lb_error *error = NULL;

	walk.visitor.forgets_tasks &= may_forget_tasks(input);
	input->repeats = 0;
	for (size_t i = 0; i < input->members.origins.count && !error; i++) {
		input->origin = &input->members.origins.items[i];
		error = visit_origin(&walk);
	}
	input->origin = NULL;
	return error;
}

/* The extracts lie in a row in `fd`. */
struct extraction {
	lb_extractor *extract;
	int fd;
	uint64_t size;
};

static struct lb_error *extract_member(void *context, struct lb_input *input)
{
	struct extraction *all = context;
	struct lb_member *member = input->member;
	uint64_t bytes = 0;

	LB_TRY(all->extract(input, all->fd, &bytes));
	member->part = (struct lb_input_part){all->fd, all->size, all->size + bytes};
	member->shift = 0;
	if (member->listed->in_archive)
		member->hole_reason = NULL; /* the extract has it as a gap */
	all->size += bytes;
	return NULL;
}

struct lb_error *lb_input_keep_extracts(struct lb_input *input, lb_extractor *extract)
{
	static const struct lb_filter everything;
	struct extraction all = {extract, memfd_create("lookback-extracts", MFD_CLOEXEC)};

	if (all.fd < 0)
		return lb_error_os(errno, "cannot keep an extract in memory");
	if (!lb_vector_push(&input->members.files.fds, all.fd)) {
		close(all.fd);
		return lb_error_no_memory();
	}
	LB_TRY(lb_input_walk(input,
			     (struct lb_visitor){extract_member, &all, .takes_repeats = true}));
	lb_enricher_free(LB_STEAL(input->enricher));
	lb_input_forget_ids(input);
	LB_TRY(lb_catalog_check(input->catalog));
	lb_catalog_clear(input->catalog);
	lb_notes_release(input->notes);
	LB_TRY(lb_members_reopen(&input->members));
	return lb_input_select(input, &everything);
}
