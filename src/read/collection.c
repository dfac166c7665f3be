#include "read/collection.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "import/perf_data/import.h"
#include "read/debug_info/enrich.h"
#include "read/overlap/overlap.h"
#include "read/overlap/same_recorder.h"

static bool is_alone(const struct lb_collection *collection, const struct lb_member *member)
{
	return collection->files.count == 1 && !member->part.start && !member->part.has_next;
}

/* *input is NULL where a file of a directory cannot be read, which does not stop the work. */
static struct lb_error *open_member(struct lb_collection *collection, struct lb_member *member,
				    struct lb_input **input)
{
	struct lb_notes *notes =
		is_alone(collection, member) ? collection->notes : &collection->member_notes;

	*input = member->held;
	if (member->held || member->unreadable)
		return NULL;

	const struct lb_filter *filter = collection->filter;
	struct lb_perf_options options = {filter->symfs,
					  collection->shows_no_offsets &&
						  !lb_has_debug_files(&filter->debug_paths)};
	bool is_nameless = collection->has_extracts && collection->members.count == 1;
	struct lb_error *error =
		lb_input_open_member(is_nameless ? LB_UNSAVED_EXTRACT : member->path, &member->part,
				     options, collection->catalog, notes, input);

	if (!error || error->os_error == ENOMEM || member->because == LB_LISTED_AS_OPERAND)
		return error;
	member->unreadable = true;
	if (member->because == LB_LISTED_BY_NAME) {
		collection->unread++;
		lb_note(collection->notes, "%s", error->message);
	}
	lb_error_free(error);
	return NULL;
}

/* Takes and returns the result of the work on the member. */
static struct lb_error *close_member(struct lb_collection *collection, struct lb_member *member,
				     struct lb_input *input, struct lb_error *error)
{
	lb_vector_for_each(note, &collection->member_notes.list) {
		if (member->part.start)
			lb_note(collection->notes, "%s, from offset %" PRIu64 ": %s", member->path,
				member->part.start, note->text);
		else
			lb_note(collection->notes, "%s: %s", member->path, note->text);
	}
	lb_notes_release(&collection->member_notes);
	member->damaged |= input && lb_input_damaged(input);
	if (input != member->held)
		lb_input_free(input);
	return error;
}

static bool can_reopen(const struct lb_member *member, const struct lb_input *input)
{
	struct stat status;

	if (member->part.kept_fd >= 0)
		return true;
	return lb_input_file(input)->version && strcmp(member->path, "-") != 0 &&
	       stat(member->path, &status) == 0 && S_ISREG(status.st_mode);
}

struct survey {
	struct lb_same_recorder recorders;
	size_t in_cycles;
};

static struct lb_error *add_member(struct lb_collection *collection, struct survey *survey,
				   struct lb_member *member, struct lb_input *input)
{
	const struct lb_meta *meta = lb_input_meta(input);
	uint64_t start;

	if (member->because == LB_LISTED_BY_CONTENT)
		member->because = LB_LISTED_BY_NAME; /* from here on, its loss is one */
	member->position = collection->members.count;
	member->of_tenant = lb_meta_get(meta, LB_TENANT_PROPERTY);
	member->extent = lb_input_extent(input);
	member->wall = LB_NO_TIME;
	lb_meta_wall_time(meta, meta->covered.since, &member->wall.since);
	lb_meta_wall_time(meta, meta->covered.until, &member->wall.until);
	if (lb_meta_wall_time(meta, member->extent.since, &start))
		collection->earliest = LB_MIN(collection->earliest ?: start, start);
	survey->in_cycles += lb_meta_get(meta, LB_PROPERTY_CPU_UNIT) != NULL;
	if (!lb_same_recorder_add(&survey->recorders, meta,
				  lb_add_string(collection->catalog, lb_meta_get(meta, "host"))) ||
	    !lb_vector_reserve(&collection->members, member->position + 1))
		return lb_error_no_memory();
	if (is_alone(collection, member) || !can_reopen(member, input))
		member->held = input;
	collection->members.items[collection->members.count++] = *member;
	return NULL;
}

static struct lb_error *survey_member(struct lb_collection *collection, struct survey *survey,
				      struct lb_member *member)
{
	struct lb_input *input;

	LB_TRY(open_member(collection, member, &input));
	member->damaged = input && lb_input_damaged(input);
	if (member->because == LB_LISTED_BY_CONTENT && (!input || member->damaged)) {
		lb_notes_release(&collection->member_notes);
		lb_note(collection->notes, "skipped %s%s, which seems to be still being written",
			member->part.start || member->part.has_next ? "a snapshot in " : "",
			member->path);
		return close_member(collection, member, input, NULL);
	}
	return close_member(collection, member, input,
			    input ? add_member(collection, survey, member, input) : NULL);
}

static struct lb_error *survey_file(struct lb_collection *collection, struct survey *survey,
				    const struct lb_listed_file *file)
{
	struct lb_input_part next = LB_FIRST_PART;
	struct lb_member member;

	do {
		if (!lb_vector_reserve(&collection->kept_fds, collection->kept_fds.count + 1))
			return lb_error_no_memory();
		member = (struct lb_member){file->path, .because = file->because, .part = next};

		struct lb_error *error = survey_member(collection, survey, &member);

		if (member.part.kept_fd != next.kept_fd)
			collection->kept_fds.items[collection->kept_fds.count++] =
				member.part.kept_fd;
		LB_TRY(error);
		next = (struct lb_input_part){member.part.kept_fd, member.part.end};
	} while (member.part.has_next);
	return NULL;
}

static struct lb_error *make_origins(struct lb_collection *collection,
				     struct lb_same_recorder *recorders)
{
	LB_CLEANUP(lb_map_release) struct lb_map hosts = {0};

	lb_vector_for_each(member, &collection->members) {
		size_t first_file = lb_same_recorder_first(recorders, member->position);
		struct lb_origin origin = {lb_same_recorder_host(recorders, first_file),
					   {collection->catalog}};

		if (first_file != member->position) {
			member->origin = collection->members.items[first_file].origin;
			member->shares_recorder =
				collection->members.items[first_file].shares_recorder = true;
			continue;
		}
		member->origin = collection->origins.count;
		if (!lb_vector_push(&collection->origins, origin) ||
		    !lb_map_put(&hosts, origin.host, true))
			return lb_error_no_memory();
	}
	collection->host_count = hosts.count;
	return NULL;
}

static struct lb_error *survey_files(struct lb_collection *collection, struct survey *survey)
{
	lb_vector_for_each(file, &collection->files)
		LB_TRY(survey_file(collection, survey, file));
	collection->mixes_units =
		survey->in_cycles && survey->in_cycles < collection->members.count;
	if (survey->in_cycles && !collection->mixes_units)
		LB_TRY(lb_meta_set(&collection->meta, LB_PROPERTY_CPU_UNIT, "cycles"));
	return make_origins(collection, &survey->recorders);
}

static struct lb_error *list_containers(struct lb_collection *collection, struct lb_member *member)
{
	struct lb_origin *origin = &collection->origins.items[member->origin];
	struct lb_input *input;

	LB_TRY(open_member(collection, member, &input));
	return close_member(
		collection, member, input,
		input ? lb_input_list_containers(input, origin,
						 member->of_tenant && member->shares_recorder)
		      : NULL);
}

/* Tenants' extracts come last, to be matched with the containers that their sources list. */
static struct lb_error *fill_origins(struct lb_collection *collection)
{
	size_t count = collection->origins.count;
	LB_AUTOFREE struct lb_container_list **lists = calloc(count + 1, sizeof(*lists));

	if (!lists)
		return lb_error_no_memory();
	for (int of_tenant = false; of_tenant <= true; of_tenant++)
		lb_vector_for_each(member, &collection->members)
			if (member->of_tenant == of_tenant)
				LB_TRY(list_containers(collection, member));
	for (size_t i = 0; i < count; i++) {
		LB_TRY(lb_origin_finish(&collection->origins.items[i]));
		lists[i] = &collection->origins.items[i].containers;
	}
	return lb_container_list_label(lists, count);
}

static int compare_by_host(const void *left, const void *right, void *context)
{
	const struct lb_member *a = left, *b = right;
	const struct lb_origin *origins = context;

	return LB_COMPARE(origins[a->origin].host, origins[b->origin].host)
		       ?: LB_COMPARE(a->wall.since, b->wall.since)
				  ?: LB_COMPARE(a->position, b->position);
}

/* Two recorders each take samples of their own, so there is nothing to match. */
static void note_concurrent_recorders(struct lb_collection *collection)
{
	struct lb_origin *origins = collection->origins.items;
	const struct lb_member *latest = NULL;

	qsort_r(collection->members.items, collection->members.count, sizeof(*latest),
		compare_by_host, origins);
	lb_vector_for_each(member, &collection->members) {
		bool same_host =
			latest && origins[latest->origin].host == origins[member->origin].host;

		if (same_host && origins[member->origin].host && latest->origin != member->origin &&
		    member->wall.since < latest->wall.until) {
			lb_note(collection->notes,
				"%s and %s overlap in time, but are from different recorders; what "
				"both saw counts twice",
				latest->path, member->path);
			return;
		}
		if (!same_host || member->wall.until > latest->wall.until)
			latest = member;
	}
}

static int compare_for_walk(const void *left, const void *right)
{
	const struct lb_member *a = left, *b = right;
	int order =
		LB_COMPARE(a->origin, b->origin) ?: LB_COMPARE(b->extent.until, a->extent.until);

	return order ?: LB_COMPARE(a->of_tenant, b->of_tenant) ?: LB_COMPARE(a->position, b->position);
}

static void plan_walk(struct lb_collection *collection)
{
	struct lb_member *members = collection->members.items;

	lb_vector_sort(&collection->members, compare_for_walk);
	for (size_t i = collection->members.count; i--;) {
		const struct lb_member *next = &members[i + 1];
		bool has_next =
			i + 1 < collection->members.count && next->origin == members[i].origin;

		members[i].to_come =
			has_next ? lb_range_join(next->extent, next->to_come) : LB_NO_TIME;
	}
}

static struct lb_error *select_in(struct lb_collection *collection, struct lb_member *member,
				  struct lb_input *input, struct lb_overlap *overlap)
{
	bool by_wall = collection->members.count > 1 && lb_input_meta(input)->clock.count;

	lb_input_join(input, &collection->origins.items[member->origin],
		      member->shares_recorder ? overlap : NULL, collection->enricher);
	return lb_input_select(input, by_wall ? &collection->wall_filter : collection->filter);
}

/* Files that turned out to be no members may have left one alone. */
static struct lb_error *hold_sole(struct lb_collection *collection)
{
	struct lb_member *member = collection->members.items;

	member->because = LB_LISTED_AS_OPERAND;
	member->unreadable = false;
	LB_TRY(open_member(collection, member, &member->held));
	return select_in(collection, member, member->held, NULL);
}

struct lb_error *lb_collection_open(struct lb_collection *collection, char *const *operands,
				    size_t count, const struct lb_filter *filter)
{
	struct survey survey = {0};

	collection->filter = filter;
	LB_TRY(lb_list_files(operands, count, collection->notes, &collection->files));

	struct lb_error *error = survey_files(collection, &survey);

	lb_same_recorder_release(&survey.recorders);
	LB_TRY(error);
	if (!collection->members.count)
		return lb_error_hint(lb_error_new("there is no snapshot to read in %s%s",
						  operands[0],
						  count > 1 ? " or the other directories" : ""),
				     "lookback run and lookback snap make snapshots");
	LB_TRY(fill_origins(collection));
	LB_TRY(lb_enricher_new(&filter->debug_paths, collection->catalog, collection->notes,
			       &collection->enricher));
	note_concurrent_recorders(collection);
	plan_walk(collection);
	if (collection->members.count == 1)
		return hold_sole(collection);
	return lb_collection_set_clock(collection);
}

/* The extracts lie in a row in `fd`. */
static struct lb_error *extract_member(struct lb_collection *collection, struct lb_member *member,
				       lb_extractor *extract, int fd, uint64_t *size)
{
	uint64_t bytes = 0;
	struct lb_input *input;

	LB_TRY(open_member(collection, member, &input));
	if (!input)
		return NULL;
	member->held = NULL;
	LB_TRY(close_member(collection, member, input,
			    select_in(collection, member, input, NULL)
				    ?: extract(input, fd, &bytes)));
	member->part = (struct lb_input_part){fd, *size, *size + bytes};
	member->of_tenant = false; /* an origin's extracts all number its containers alike */
	*size += bytes;
	return NULL;
}

struct lb_error *lb_collection_keep_extracts(struct lb_collection *collection,
					     lb_extractor *extract, const struct lb_filter *next)
{
	LB_AUTOCLOSE int fd = memfd_create("lookback-extracts", MFD_CLOEXEC);
	uint64_t size = 0;

	if (fd < 0)
		return lb_error_os(errno, "cannot keep an extract in memory");
	if (!lb_vector_push(&collection->kept_fds, fd))
		return lb_error_no_memory();

	int kept = lb_steal_fd(&fd);

	lb_vector_for_each(member, &collection->members)
		LB_TRY(extract_member(collection, member, extract, kept, &size));
	lb_enricher_free(LB_STEAL(collection->enricher));
	lb_vector_for_each(origin, &collection->origins) {
		lb_origin_release(origin);
		*origin = (struct lb_origin){.containers.catalog = collection->catalog};
	}
	lb_vector_release(&collection->meta.clock);
	LB_TRY(lb_catalog_check(collection->catalog));
	lb_catalog_clear(collection->catalog);
	lb_notes_release(collection->notes);
	collection->filter = next;
	collection->has_extracts = true;
	LB_TRY(fill_origins(collection));
	return collection->members.count == 1 ? hold_sole(collection)
					      : lb_collection_set_clock(collection);
}

void lb_collection_release(struct lb_collection *collection)
{
	lb_vector_for_each(member, &collection->members)
		lb_input_free(member->held);
	lb_vector_for_each(origin, &collection->origins)
		lb_origin_release(origin);
	lb_vector_for_each(fd, &collection->kept_fds)
		lb_close(fd);
	lb_vector_release(&collection->kept_fds);
	lb_vector_release(&collection->members);
	lb_vector_release(&collection->origins);
	lb_file_list_release(&collection->files);
	lb_meta_release(&collection->meta);
	lb_notes_release(&collection->member_notes);
	lb_enricher_free(collection->enricher);
}

/* Open inputs and the enricher remember tasks by their ids. */
static bool may_forget_tasks(const struct lb_collection *collection)
{
	lb_vector_for_each(member, &collection->members)
		if (member->held)
			return false;
	return !collection->enricher;
}

static struct lb_error *visit(struct lb_collection *collection, struct lb_member *member,
			      struct lb_overlap *overlap, const struct lb_visitor *visitor)
{
	struct lb_input *input;

	LB_TRY(lb_overlap_enter(overlap, member->extent, member->to_come));
	LB_TRY(open_member(collection, member, &input));
	if (!input)
		return NULL;

	struct lb_error *error = lb_collection_sole(collection)
					 ? NULL
					 : select_in(collection, member, input,
						     visitor->takes_repeats ? NULL : overlap);

	if (!error)
		error = visitor->visit(visitor->context, input);
	collection->repeats += lb_overlap_repeats(overlap);
	return close_member(collection, member, input, error);
}

struct lb_error *lb_collection_walk(struct lb_collection *collection, struct lb_visitor visitor)
{
	LB_CLEANUP(lb_overlap_release) struct lb_overlap overlap = {0};
	const struct lb_member *end = collection->members.items + collection->members.count;
	bool forgets_tasks = visitor.forgets_tasks && may_forget_tasks(collection);

	collection->repeats = 0;
	lb_vector_for_each(member, &collection->members) {
		bool is_last = member + 1 == end || member[1].origin != member->origin;

		LB_TRY(visit(collection, member, &overlap, &visitor));
		if (is_last)
			lb_overlap_release(&overlap);
		if (is_last && visitor.leave)
			LB_TRY(visitor.leave(visitor.context,
					     &collection->origins.items[member->origin]));
		if (forgets_tasks && (is_last || !visitor.leave)) {
			LB_TRY(lb_catalog_check(collection->catalog));
			lb_rows_release(&collection->catalog->tables[LB_TABLE_TASK]);
		}
	}
	lb_vector_for_each(member, &collection->members)
		if (!member->unreadable)
			return NULL;
	return lb_error_new("the files were there at first, but none can be read now");
}
