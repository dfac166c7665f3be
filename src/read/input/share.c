/*
 * The part of input.h that shares files among threads.
 *
 * Most of reading is interning rows, and a catalog is for one thread. So each further thread has a
 * copy of the input, with a catalog that begins as the input's does: the ids of containers, which
 * the shared origins and the filter's choice hold, mean the same in all of them.
 */
#include <stdatomic.h>

#include "base/parallel.h"
#include "read/input/input.h"
#include "read/input/state.h"

/* Less is read in about the time that it takes to gather the results. */
#define LEAST_SHARED_BYTES (4 * LB_MIB)

struct copy {
	struct lb_input input;
	struct lb_catalog catalog;
	struct lb_notes notes;
	bool has_worked;
};

struct sharing {
	struct lb_input *input;
	const struct lb_shared_work *work;
	struct lb_member *first;
	size_t count;
	atomic_size_t done;
	struct copy *copies[LB_MAX_WORKERS]; /* the first worker has the input itself */
};

static void release(struct sharing *sharing)
{
	for (size_t i = 1; i < LB_MAX_WORKERS && sharing->copies[i]; i++) {
		struct copy *copy = sharing->copies[i];

		lb_folder_release(&copy->input.folder);
		lb_vector_release(&copy->input.tasks);
		lb_notes_release(&copy->notes);
		lb_catalog_release(&copy->catalog);
		free(copy);
	}
}

/* What is matched, enriched or kept open holds ids of one catalog. */
static bool find_members(struct sharing *sharing)
{
	struct lb_input *input = sharing->input;
	uint64_t bytes = 0;

	lb_vector_for_each(member, &input->members.all) {
		if (&input->members.origins.items[member->origin] != input->origin)
			continue;
		if (member->may_repeat && !member->listed->in_archive)
			return false;
		sharing->first = sharing->first ?: member;
		sharing->count++;
		bytes += member->part.end - member->part.start;
		if (member->is_held)
			return false;
	}
	return !input->enricher && !input->member && bytes >= LEAST_SHARED_BYTES;
}

/* Interning in the order of ids gives the same ids. */
static struct lb_error *copy_catalog(struct lb_catalog *to, const struct lb_catalog *from)
{
	for (lb_id id = 1; id < lb_catalog_count(from, LB_TABLE_STRING); id++)
		lb_add_string(to, lb_get_string(from, id));
	for (lb_id id = 1; id < lb_catalog_count(from, LB_TABLE_CONTAINER); id++)
		lb_add_container(to, *lb_get_container(from, id));
	return lb_catalog_check(to);
}

static struct lb_error *make_copy(const struct lb_input *input, struct copy **result)
{
	struct copy *copy = *result = calloc(1, sizeof(*copy));

	if (!copy)
		return lb_error_no_memory();
	lb_catalog_init(&copy->catalog);
	copy->input = *input;
	copy->input.catalog = copy->input.members.catalog = &copy->catalog;
	copy->input.notes = copy->input.members.notes = &copy->notes;
	copy->input.members.member_notes = (struct lb_notes){0};
	copy->input.members.request.progress = NULL;
	copy->input.members.unread = copy->input.repeats = 0;
	copy->input.folder = (struct lb_folder){&copy->catalog};
	memset(&copy->input.tasks, 0, sizeof(copy->input.tasks));
	return copy_catalog(&copy->catalog, input->catalog);
}

struct turn {
	const struct lb_shared_work *work;
	size_t worker;
};

static struct lb_error *take_turn(void *context, struct lb_input *input)
{
	const struct turn *turn = context;

	return turn->work->visit(turn->work->context, turn->worker, input);
}

/* Files that may repeat each other's events go to one thread, as one piece. */
static struct lb_error *do_piece(void *context, size_t worker, size_t piece)
{
	struct sharing *sharing = context;
	struct lb_input *input = worker ? &sharing->copies[worker]->input : sharing->input;
	struct lb_member *first = sharing->first + piece, *end = first + 1;
	struct turn turn = {sharing->work, worker};

	if (piece && first->may_repeat && first[-1].may_repeat)
		return NULL;
	while (first->may_repeat && end < sharing->first + sharing->count && end->may_repeat)
		end++;
	if (worker)
		sharing->copies[worker]->has_worked = true;
	LB_TRY(lb_input_visit_members(input, first, end, (struct lb_visitor){take_turn, &turn}));

	size_t count = end - first, done = atomic_fetch_add(&sharing->done, count) + count;

	if (input->members.request.progress)
		input->members.request.progress(done, sharing->count);
	return NULL;
}

static struct lb_error *gather(struct sharing *sharing, size_t worker)
{
	struct copy *copy = sharing->copies[worker];
	struct lb_input *input = sharing->input;

	lb_notes_add_all(input->notes, &copy->notes);
	input->members.unread += copy->input.members.unread;
	input->repeats += copy->input.repeats;
	return copy->has_worked ? sharing->work->gather(sharing->work->context, worker, input)
				: NULL;
}

struct lb_error *lb_input_share(struct lb_input *input, struct lb_shared_work work)
{
	LB_CLEANUP(release) struct sharing sharing = {input, &work};
	size_t workers = find_members(&sharing) ? lb_worker_count(sharing.count) : 1;

	if (workers == 1)
		return work.visit(work.context, 0, input);
	for (size_t i = 1; i < workers; i++)
		LB_TRY(make_copy(input, &sharing.copies[i]));
	LB_TRY(lb_in_parallel(do_piece, &sharing, sharing.count, workers));
	if (input->members.request.progress)
		input->members.request.progress(sharing.count, sharing.count);
	for (size_t i = 1; i < workers; i++)
		LB_TRY(gather(&sharing, i));
	return NULL;
}
