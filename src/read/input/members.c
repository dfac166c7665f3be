#include "read/input/members.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "model/resolution.h"
#include "read/overlap/restarts.h"
#include "read/overlap/same_recorder.h"
#include "store/snapshot/container_uses.h"

/* So many of an archive's files stay open, since explain and view scan them again and again. */
#define MOST_HELD 4
/* What messages call one that is never saved. Its source's name may hold a neighbour's. */
#define UNSAVED_EXTRACT "the extract"

static bool is_alone(const struct lb_members *members, const struct lb_member *member)
{
	return members->files.all.count == 1 && !member->part.start && !member->part.has_next &&
	       !member->listed->in_archive;
}

const char *lb_member_name(const struct lb_members *members, const struct lb_member *member)
{
	if (members->has_extracts && !lb_members_are_several(members))
		return UNSAVED_EXTRACT;
	return strcmp(member->path, "-") == 0 ? "standard input" : member->path;
}

struct lb_error *lb_member_enter(struct lb_members *members, struct lb_member *member)
{
	struct lb_notes *notes =
		is_alone(members, member) ? members->notes : &members->member_notes;

	if (member->is_held || member->unreadable)
		return NULL;

	struct lb_error *error =
		lb_input_file_open(member->path, &member->part, members->request.perf,
				   members->catalog, notes, &member->file);

	member->file.ceded = member->ceded;
	if (!error)
		return NULL;
	lb_input_file_release(&member->file);
	if (member->part.start)
		error = lb_error_prefix(error, "from offset %" PRIu64, member->part.start);
	error = lb_error_prefix(error, "cannot read %s", lb_member_name(members, member));
	if (error->os_error == ENOMEM || member->because == LB_LISTED_AS_OPERAND)
		return error;
	member->unreadable = true;
	if (member->because == LB_LISTED_BY_NAME) {
		members->unread++;
		lb_note(members->notes, "%s", error->message);
	}
	lb_error_free(error);
	return NULL;
}

struct lb_error *lb_member_leave(struct lb_members *members, struct lb_member *member,
				 struct lb_error *error)
{
	lb_vector_for_each(note, &members->member_notes.list) {
		if (member->part.start)
			lb_note(members->notes, "%s, from offset %" PRIu64 ": %s", member->path,
				member->part.start, note->text);
		else
			lb_note(members->notes, "%s: %s", member->path, note->text);
	}
	lb_notes_release(&members->member_notes);
	member->damaged |= lb_input_file_damaged(&member->file);
	if (!member->is_held)
		lb_input_file_release(&member->file);
	return error;
}

static bool must_hold(const struct lb_members *members, const struct lb_member *member)
{
	struct stat status;

	if (is_alone(members, member) ||
	    (member->listed->in_archive && members->files.all.count <= MOST_HELD))
		return true;
	if (member->part.kept_fd >= 0)
		return false;
	return !member->file.version || strcmp(member->path, "-") == 0 ||
	       stat(member->path, &status) < 0 || !S_ISREG(status.st_mode);
}

struct survey {
	struct lb_same_recorder recorders;
	size_t in_cycles;
	struct lb_strings other_hosts;
};

static void release_survey(struct survey *survey)
{
	lb_same_recorder_release(&survey->recorders);
	lb_strings_release(&survey->other_hosts);
}

static void measure(struct lb_member *member)
{
	const struct lb_meta *meta = lb_input_file_meta(&member->file);

	member->covered = meta->covered;
	member->extent = lb_input_file_extent(&member->file);
	member->has_wall = lb_meta_wall_time(meta, meta->covered.until, &member->to_wall);
	member->to_wall -= meta->covered.until;
}

static void measure_thinning(struct lb_member *member)
{
	const struct lb_meta *meta = lb_input_file_meta(&member->file);
	struct lb_resolution resolution;
	bool is_thinned = lb_resolution_within(meta, LB_ALL_TIME, &resolution);

	member->streams = meta->streams;
	member->speaks_for = is_thinned ? resolution.range : meta->covered;
	if (member->of_tenant || member->damaged || lb_meta_get(meta, LB_PARTIAL_PROPERTY))
		member->standing = is_thinned ? LB_THINNED_PART : LB_WHOLE_PART;
	else
		member->standing = is_thinned ? LB_THINNED : LB_WHOLE;
	member->has_whole_containers =
		is_thinned && !member->damaged &&
		strcmp(lb_meta_get(meta, LB_PARTIAL_PROPERTY) ?: "", LB_WHOLE_CONTAINERS) == 0;
}

static struct lb_error *identify_tenant(const struct lb_catalog *catalog, struct lb_member *member)
{
	LB_CLEANUP(lb_map_release) struct lb_map outermost = {0};
	const struct lb_container_use *uses;
	size_t count;

	LB_TRY(lb_input_file_containers(&member->file, &uses, &count));
	for (size_t i = 0; i < count; i++) {
		const struct lb_container *row = lb_get_container(catalog, uses[i].container);

		if (!row->owner && !lb_map_put(&outermost, row->cgroup ?: row->name, true))
			return lb_error_no_memory();
	}
	lb_map_for_each(entry, &outermost)
		member->tenant += lb_hash_u64(entry->key);
	return NULL;
}

static struct lb_error *add_member(struct lb_members *members, struct survey *survey,
				   struct lb_member *member)
{
	const struct lb_meta *meta = lb_input_file_meta(&member->file);
	const char *host = lb_meta_get(meta, "host") ?: "", *boot = lb_meta_get(meta, "boot_id");

	if (members->request.host && strcmp(host, members->request.host) != 0) {
		lb_strings_add(&survey->other_hosts, host, strlen(host));
		return NULL;
	}
	if (member->because == LB_LISTED_BY_CONTENT)
		member->because = LB_LISTED_BY_NAME; /* from here on, its loss is one */
	member->position = members->all.count;
	member->of_tenant = lb_meta_get(meta, LB_TENANT_PROPERTY);
	if (boot)
		member->boot =
			lb_hash_bytes(boot, strlen(boot)) ^ lb_hash_bytes(host, strlen(host));
	measure(member);
	measure_thinning(member);
	if (member->of_tenant && !is_alone(members, member))
		LB_TRY(identify_tenant(members->catalog, member));
	survey->in_cycles += lb_meta_get(meta, LB_PROPERTY_CPU_UNIT) != NULL;
	if (!lb_same_recorder_add(&survey->recorders, meta,
				  lb_add_string(members->catalog, host)) ||
	    !lb_vector_reserve(&members->all, member->position + 1))
		return lb_error_no_memory();
	member->is_held = must_hold(members, member);

	struct lb_member *added = &members->all.items[members->all.count++];

	*added = *member;
	if (!added->is_held)
		added->file = (struct lb_input_file){0};
	return NULL;
}

static struct lb_error *survey_member(struct lb_members *members, struct survey *survey,
				      struct lb_member *member)
{
	LB_TRY(lb_member_enter(members, member));
	member->damaged = lb_input_file_damaged(&member->file);
	if (member->because == LB_LISTED_BY_CONTENT && (member->unreadable || member->damaged)) {
		lb_notes_release(&members->member_notes);
		lb_note(members->notes, "skipped %s%s, which seems to be still being written",
			member->part.start || member->part.has_next ? "a snapshot in " : "",
			member->path);
		return lb_member_leave(members, member, NULL);
	}
	return lb_member_leave(members, member,
			       member->unreadable ? NULL : add_member(members, survey, member));
}

static struct lb_error *survey_file(struct lb_members *members, struct survey *survey,
				    const struct lb_listed_file *file)
{
	struct lb_input_part next = {lb_is_unsealed(file) ? members->files.unsealed_fd : -1};
	typeof(members->files.fds) *kept = &members->files.fds;
	struct lb_member member;

	do {
		if (!lb_vector_reserve(kept, kept->count + 1))
			return lb_error_no_memory();
		member = (struct lb_member){file->path, file, .because = file->because,
					    .part = next};

		struct lb_error *error = survey_member(members, survey, &member);

		if (member.part.kept_fd != next.kept_fd)
			kept->items[kept->count++] = member.part.kept_fd;
		LB_TRY(error);
		next = (struct lb_input_part){member.part.kept_fd, member.part.end};
	} while (member.part.has_next);
	return NULL;
}

static struct lb_error *make_origins(struct lb_members *members, struct lb_same_recorder *recorders)
{
	LB_CLEANUP(lb_map_release) struct lb_map hosts = {0};

	lb_vector_for_each(member, &members->all) {
		size_t first_file = lb_same_recorder_first(recorders, member->position);
		struct lb_origin origin = {lb_same_recorder_host(recorders, first_file),
					   {members->catalog}};

		if (first_file != member->position) {
			member->origin = members->all.items[first_file].origin;
			continue;
		}
		member->origin = members->origins.count;
		if (!lb_vector_push(&members->origins, origin) ||
		    !lb_map_put(&hosts, origin.host, true))
			return lb_error_no_memory();
	}
	members->host_count = hosts.count;
	return NULL;
}

static bool goes_on_from(const struct lb_member *earlier, const struct lb_member *later)
{
	const struct lb_listed_file *a = earlier->listed, *b = later->listed;

	if (!a->in_archive || !b->in_archive || earlier->origin != later->origin || a == b)
		return false;
	return lb_is_unsealed(b) ? later->covered.since <= earlier->covered.until + LB_SECOND
				 : lb_archive_follows(&a->stretch, &b->stretch);
}

/* Where no later file lists what is ongoing, a later one may or may not have its end. */
static void find_sequels(struct lb_members *members)
{
	for (size_t i = members->all.count - 1; i; i--) {
		struct lb_member *later = &members->all.items[i], *earlier = later - 1;

		if (!goes_on_from(earlier, later))
			continue;
		earlier->has_sequel = !later->damaged &&
				      (later->has_sequel || !later->listed->stretch.lacks_ongoing);
		if (!earlier->has_sequel)
			earlier->may_repeat = later->may_repeat = true;
	}
}

/* One archive has each event once. Any other two files of a recorder may share some. */
static struct lb_error *find_repeats(struct lb_members *members)
{
	LB_AUTOFREE struct {
		const struct lb_member *last;
		bool may_repeat;
	} *origins = calloc(members->origins.count + 1, sizeof(*origins));

	if (!origins)
		return lb_error_no_memory();
	lb_vector_for_each(member, &members->all) {
		const struct lb_member *last = origins[member->origin].last;

		if (last)
			origins[member->origin].may_repeat |=
				!last->listed->in_archive || !member->listed->in_archive ||
				last->covered.until > member->covered.since + LB_ARCHIVE_LATENESS ||
				(!lb_is_unsealed(member->listed) &&
				 last->listed != member->listed &&
				 last->listed->stretch.last >= member->listed->stretch.first);
		origins[member->origin].last = member;
	}
	lb_vector_for_each(member, &members->all)
		member->may_repeat = origins[member->origin].may_repeat;
	find_sequels(members);
	return NULL;
}

/* Of two thinned files, the longer speaks: the other was cut from it, or from its source. */
static bool gives_way(const struct lb_member *member, const struct lb_member *other)
{
	uint64_t own = lb_range_length(member->speaks_for),
		 others = lb_range_length(other->speaks_for);

	if (member->origin != other->origin ||
	    !lb_range_overlap(member->covered, other->speaks_for))
		return false;
	if (other->has_whole_containers && member->standing == LB_WHOLE_PART)
		return member->tenant && member->tenant == other->tenant;
	if (other->standing != LB_THINNED)
		return other->standing == LB_WHOLE && member->standing == LB_THINNED_PART;
	if (member->standing != LB_THINNED)
		return true;
	/* Snapshots in a row may be parts of one, which share its time and no event. */
	if (member->listed == other->listed && own == others)
		return false;
	return own != others ? own < others : other->position < member->position;
}

static bool cede(struct lb_member *member, const struct lb_member *other)
{
	if (!gives_way(member, other))
		return true;
	if (!lb_vector_push(&member->ceded, ((struct lb_ceded){other->speaks_for, other->streams})))
		return false;
	member->file.ceded = member->ceded;
	return true;
}

/*
 * Where a thinned file and another of its recorder cover the same time, their events cannot be
 * matched: one sample there stands for many here. So one file speaks for all of that time.
 *
 * It is the thinned one. Its sums are right for every container, where a snapshot may have lost its
 * oldest events or be somebody's extract, and it has the seconds around each trigger whole. Only a
 * thinned file that is itself incomplete gives way.
 */
static struct lb_error *settle_thinned_time(struct lb_members *members)
{
	lb_vector_for_each(thinned, &members->all) {
		if (thinned->standing != LB_THINNED && thinned->standing != LB_THINNED_PART)
			continue;
		lb_vector_for_each(other, &members->all)
			if (!cede(other, thinned) ||
			    (other->standing == LB_WHOLE && !cede(thinned, other)))
				return lb_error_no_memory();
	}
	return NULL;
}

static struct lb_error *refuse_nothing(const struct lb_members *members,
				       const struct survey *survey)
{
	const struct lb_input_request *request = &members->request;

	if (lb_strings_count(&survey->other_hosts) > 1)
		return lb_error_hint(lb_error_new("no file is of the host '%s'", request->host),
				     "one is of %s", lb_strings_get(&survey->other_hosts, 1));
	return lb_error_hint(
		lb_error_new("there is no snapshot to read in %s%s",
			     members->files.directory ?: request->paths[0],
			     request->path_count > 1 ? " or the other directories" : ""),
		"lookback run and lookback snap make snapshots");
}

static void tell_progress(const struct lb_members *members, size_t done, size_t total)
{
	if (members->request.progress && total > 1)
		members->request.progress(done, total);
}

static struct lb_error *survey_files(struct lb_members *members)
{
	LB_CLEANUP(release_survey) struct survey survey = {0};
	size_t done = 0;

	lb_vector_for_each(file, &members->files.all) {
		LB_TRY(survey_file(members, &survey, file));
		tell_progress(members, ++done, members->files.all.count);
	}
	if (!members->all.count)
		return refuse_nothing(members, &survey);
	members->mixes_units = survey.in_cycles && survey.in_cycles < members->all.count;
	LB_TRY(make_origins(members, &survey.recorders));
	LB_TRY(settle_thinned_time(members));
	return find_repeats(members);
}

static struct lb_error *list_containers(struct lb_members *members, struct lb_member *member)
{
	struct lb_origin *origin = &members->origins.items[member->origin];
	/* A tenant's extract is matched with the containers that its sources list. */
	typeof(lb_container_list_add) *add = member->of_tenant && member->may_repeat
						     ? lb_container_list_add_renumbered
						     : lb_container_list_add;
	const struct lb_container_use *uses;
	size_t count;

	LB_TRY(lb_error_prefix(lb_input_file_containers(&member->file, &uses, &count),
			       "cannot read %s", lb_member_name(members, member)));
	for (size_t i = 0; i < count; i++)
		LB_TRY(add(&origin->containers, uses[i].container,
			   lb_shift_range(uses[i].range, member->shift)));
	if (!lb_vector_push(&origin->covered, lb_shift_range(member->covered, member->shift)))
		return lb_error_no_memory();
	return lb_describe_member(members, member);
}

static int compare_for_description(const void *left, const void *right)
{
	const struct lb_member *a = left, *b = right;

	return LB_COMPARE(a->of_tenant, b->of_tenant)
		       ?: LB_COMPARE(b->covered.until + b->shift, a->covered.until + a->shift)
				  ?: LB_COMPARE(a->position, b->position);
}

/* The members are latest first, so each origin meets the one that followed it in its boot. */
static struct lb_error *join_restarts(struct lb_members *members)
{
	LB_CLEANUP(lb_map_release) struct lb_map later_in_boot = {0}, met = {0};

	lb_vector_for_each(member, &members->all) {
		struct lb_origin *origin = &members->origins.items[member->origin];
		const struct lb_origin *later = lb_map_get_pointer(&later_in_boot, member->boot);

		if (lb_map_get(&met, member->origin) || member->unreadable)
			continue;
		if (later)
			LB_TRY(lb_join_survivors(origin, later));
		if (!lb_map_put(&met, member->origin, true) ||
		    !lb_map_put_pointer(&later_in_boot, member->boot, origin))
			return lb_error_no_memory();
	}
	return NULL;
}

static struct lb_error *join_origins(struct lb_members *members)
{
	size_t count = members->origins.count;
	LB_AUTOFREE struct lb_container_list **lists = calloc(count + 1, sizeof(*lists));

	if (!lists)
		return lb_error_no_memory();
	LB_TRY(join_restarts(members));
	members->joined.containers.catalog = members->catalog;
	members->joined.host = members->host_count == 1 ? members->origins.items[0].host : 0;
	for (size_t i = 0; i < count; i++) {
		LB_TRY(lb_origin_absorb(&members->joined, &members->origins.items[i]));
		lists[i] = &members->origins.items[i].containers;
	}
	lb_origin_order_time(&members->joined);
	lists[count] = &members->joined.containers;
	return lb_container_list_label(lists, count + 1);
}

static struct lb_error *fill_origins(struct lb_members *members)
{
	size_t done = 0;

	lb_vector_sort(&members->all, compare_for_description);
	lb_vector_for_each(member, &members->all) {
		LB_TRY(lb_member_enter(members, member));
		if (members->has_extracts && !member->unreadable)
			measure(member);
		LB_TRY(lb_member_leave(members, member,
				       member->unreadable ? NULL
							  : list_containers(members, member)));
		tell_progress(members, ++done, members->all.count);
	}
	if (!members->summary.format)
		return lb_error_new("the files were there at first, but none can be read now");
	lb_vector_for_each(origin, &members->origins)
		LB_TRY(lb_origin_finish(origin));
	return members->origins.count > 1 ? join_origins(members) : NULL;
}

static struct lb_range wall_of(const struct lb_member *member)
{
	return member->has_wall ? lb_shift_range(member->covered, member->to_wall) : LB_NO_TIME;
}

static int compare_by_host(const void *left, const void *right, void *context)
{
	const struct lb_member *a = left, *b = right;
	const struct lb_origin *origins = context;

	return LB_COMPARE(origins[a->origin].host, origins[b->origin].host)
		       ?: LB_COMPARE(wall_of(a).since, wall_of(b).since)
				  ?: LB_COMPARE(a->position, b->position);
}

/* Two recorders each take samples of their own, so there is nothing to match. */
static void note_concurrent_recorders(struct lb_members *members)
{
	struct lb_origin *origins = members->origins.items;
	const struct lb_member *latest = NULL;

	qsort_r(members->all.items, members->all.count, sizeof(*latest), compare_by_host, origins);
	lb_vector_for_each(member, &members->all) {
		bool same_host =
			latest && origins[latest->origin].host == origins[member->origin].host;

		if (same_host && origins[member->origin].host && latest->origin != member->origin &&
		    !(latest->listed->in_archive && member->listed->in_archive) &&
		    wall_of(member).since < wall_of(latest).until) {
			lb_note(members->notes,
				"%s and %s overlap in time, but are from different recorders; what "
				"both saw counts twice",
				latest->path, member->path);
			return;
		}
		if (!same_host || wall_of(member).until > wall_of(latest).until)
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

static void plan_walk(struct lb_members *members)
{
	struct lb_member *all = members->all.items;

	lb_vector_sort(&members->all, compare_for_walk);
	for (size_t i = members->all.count; i--;) {
		const struct lb_member *next = &all[i + 1];
		bool has_next = i + 1 < members->all.count && next->origin == all[i].origin;

		all[i].to_come = has_next ? lb_range_join(next->extent, next->to_come) : LB_NO_TIME;
	}
}

static char *make_name(const struct lb_members *members)
{
	if (members->has_extracts)
		return strdup(UNSAVED_EXTRACT);
	if (members->files.directory)
		return lb_aprintf("the record in %s", members->files.directory);
	if (lb_members_are_archive(members) && members->request.path_count == 1)
		return strdup(members->request.paths[0]);
	if (!lb_members_are_several(members))
		return strdup(lb_member_name(members, members->all.items));
	return lb_aprintf("this set of %s files", lb_format_count(members->all.count).text);
}

static struct lb_error *finish_opening(struct lb_members *members)
{
	LB_TRY(fill_origins(members));
	plan_walk(members);
	members->name = make_name(members);
	return members->name ? NULL : lb_error_no_memory();
}

struct lb_error *lb_members_open(struct lb_members *members, const struct lb_input_request *request)
{
	members->request = *request;
	LB_TRY(lb_list_files(request, members->notes, &members->files));
	LB_TRY(survey_files(members));
	note_concurrent_recorders(members);
	LB_TRY(lb_choose_clock(members));
	return finish_opening(members);
}

static void forget_contents(struct lb_members *members)
{
	lb_vector_for_each(member, &members->all) {
		lb_input_file_release(&member->file);
		lb_vector_release(&member->ceded);
		member->is_held = false;
	}
	lb_vector_for_each(origin, &members->origins) {
		lb_origin_release(origin);
		*origin = (struct lb_origin){.containers.catalog = members->catalog};
	}
	lb_origin_release(&members->joined);
	members->joined = (struct lb_origin){0};
	lb_meta_release(&members->meta);
	members->meta = (struct lb_meta){0};
	members->summary = (struct lb_input_file){0};
	free(LB_STEAL(members->name));
}

struct lb_error *lb_members_reopen(struct lb_members *members)
{
	forget_contents(members);
	members->has_extracts = true;
	/* An origin's extracts all number its containers alike. */
	lb_vector_for_each(member, &members->all)
		member->of_tenant = false;
	if (!lb_members_are_several(members)) {
		LB_TRY(lb_member_enter(members, members->all.items));
		members->all.items->is_held = true;
	}
	return finish_opening(members);
}

void lb_members_release(struct lb_members *members)
{
	forget_contents(members);
	lb_vector_release(&members->all);
	lb_vector_release(&members->origins);
	lb_file_list_release(&members->files);
	lb_notes_release(&members->member_notes);
}
