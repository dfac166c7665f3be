/*
 * The one clock of an input, and the one description.
 *
 * The files of one boot keep its monotonic clock, however often the recorder was restarted. Several
 * boots or hosts have only the wall clock in common, so their events' times become nanoseconds
 * since 1970. A boot moves as a whole, so a step of the wall clock never reorders one host's
 * events.
 */
#include "model/frequency.h"
#include "model/resolution.h"
#include "read/input/members.h"

/* A shorter time between two files is not worth a gap. */
#define SHORTEST_HOLE LB_MILLISECOND

static uint64_t boot_of(const struct lb_member *member, const struct lb_map *boot_of_origin)
{
	return lb_map_get(boot_of_origin, member->origin) ?: member->origin + 1;
}

/* A boot's latest reading of the wall clock is the likeliest to have been set right. */
static struct lb_error *choose_shifts(struct lb_members *members)
{
	LB_CLEANUP(lb_map_release) struct lb_map boots = {0}, latest = {0};

	lb_vector_for_each(member, &members->all)
		if (member->boot && !lb_map_put(&boots, member->origin, member->boot))
			return lb_error_no_memory();
	lb_vector_for_each(member, &members->all) {
		const struct lb_member *known =
			lb_map_get_pointer(&latest, boot_of(member, &boots));

		member->boot = boot_of(member, &boots);
		if (member->has_wall && (!known || known->covered.until < member->covered.until) &&
		    !lb_map_put_pointer(&latest, member->boot, member))
			return lb_error_no_memory();
	}
	members->on_wall_clock = latest.count > 1 || (latest.count && members->host_count > 1);
	lb_vector_for_each(member, &members->all) {
		const struct lb_member *anchor =
			members->host_count > 1 ? member
						: lb_map_get_pointer(&latest, member->boot);

		if (members->on_wall_clock && member->has_wall && anchor)
			member->shift = anchor->to_wall;
	}
	return NULL;
}

static int compare_starts(const void *left, const void *right)
{
	const struct lb_member *a = left, *b = right;

	return LB_COMPARE(a->covered.since + a->shift, b->covered.since + b->shift)
		       ?: LB_COMPARE(a->position, b->position);
}

static const char *why_apart(const struct lb_member *earlier, const struct lb_member *later)
{
	if (!earlier->listed->in_archive || !later->listed->in_archive)
		return "not in these files";
	return earlier->origin == later->origin ? LB_GAP_NOT_ARCHIVED : LB_GAP_NO_RECORDER;
}

static void find_holes(struct lb_members *members)
{
	const struct lb_member *latest = NULL;
	uint64_t until = 0;

	lb_vector_sort(&members->all, compare_starts);
	lb_vector_for_each(member, &members->all) {
		struct lb_range covered = lb_shift_range(member->covered, member->shift);

		if (!member->has_wall)
			continue;
		if (latest && lb_sub_or_zero(covered.since, until) > SHORTEST_HOLE) {
			member->hole = (struct lb_range){until, covered.since};
			member->hole_reason = why_apart(latest, member);
		}
		if (covered.until >= until) {
			latest = member;
			until = covered.until;
		}
	}
}

struct lb_error *lb_choose_clock(struct lb_members *members)
{
	LB_TRY(choose_shifts(members));
	if (members->host_count == 1)
		find_holes(members);
	return NULL;
}

struct lb_error *lb_member_meta(const struct lb_member *member, struct lb_meta *meta)
{
	uint64_t shift = member->shift;

	LB_TRY(lb_meta_copy(meta, lb_input_file_meta(&member->file)));
	meta->covered = lb_shift_range(meta->covered, shift);
	if (lb_meta_get(meta, LB_THINNED_PROPERTY)) {
		LB_TRY(lb_meta_set(meta, LB_THINNED_PROPERTY, "%s", ""));
		LB_TRY(lb_resolution_join(meta, lb_input_file_meta(&member->file), shift));
	}
	meta->trigger.time = lb_shift_time(meta->trigger.time, shift);
	lb_vector_for_each(point, &meta->clock)
		point->time = lb_shift_time(point->time, shift);
	lb_vector_for_each(note, &meta->notes.list) {
		note->first = note->first ? lb_shift_time(note->first, shift) : 0;
		note->last = note->last ? lb_shift_time(note->last, shift) : 0;
	}
	return NULL;
}

static int compare_points(const void *left, const void *right)
{
	const struct lb_clock_point *a = left, *b = right;

	return LB_COMPARE(a->time, b->time) ?: LB_COMPARE(a->wall, b->wall);
}

static struct lb_error *join_clocks(struct lb_meta *all, const struct lb_meta *meta)
{
	lb_vector_for_each(point, &meta->clock) {
		if (all->clock.count && bsearch(point, all->clock.items, all->clock.count,
						sizeof(*point), compare_points))
			continue;
		if (!lb_vector_push(&all->clock, *point))
			return lb_error_no_memory();
		lb_vector_sort(&all->clock, compare_points);
	}
	return NULL;
}

static struct lb_frequencies rates_of(const struct lb_meta *meta)
{
	uint64_t asked = strtoull(lb_meta_get(meta, "frequency") ?: "", NULL, 10);
	struct lb_frequencies rates = {asked, asked};

	lb_frequency_varies(meta, &rates);
	return rates;
}

static struct lb_error *join_rates(struct lb_meta *all, const struct lb_meta *meta)
{
	struct lb_frequencies known = rates_of(all), more = rates_of(meta);

	if (!known.lowest || !more.lowest ||
	    (more.lowest >= known.lowest && more.highest <= known.highest))
		return NULL;
	LB_TRY(lb_frequency_changed(all, known.lowest, more.lowest));
	return lb_frequency_changed(all, known.lowest, more.highest);
}

static bool speaks_for_all(const struct lb_members *members, const char *key)
{
	if (!strcmp(key, LB_PROPERTY_CPU_UNIT))
		return !members->mixes_units;
	if (lb_is_thinning_property(key))
		return false;
	if (!strcmp(key, "boot_id"))
		return !members->on_wall_clock;
	return !strcmp(key, "frequency") ||
	       (members->host_count == 1 && strcmp(key, LB_FREQUENCIES_PROPERTY) != 0);
}

/* Members come latest first, so the facts are those of the latest file that states them. */
static struct lb_error *join_facts(struct lb_members *members, const struct lb_meta *meta,
				   bool is_first)
{
	struct lb_meta *all = &members->meta;

	lb_vector_for_each(property, &meta->properties)
		if (!lb_meta_get(all, property->key) && speaks_for_all(members, property->key) &&
		    (is_first || strcmp(property->key, LB_TENANT_PROPERTY) != 0))
			LB_TRY(lb_meta_set(all, property->key, "%s", property->value));
	LB_TRY(join_rates(all, meta));
	LB_TRY(lb_resolution_join(all, meta, 0));
	if (members->host_count > 1)
		return NULL;
	/* A warning that lasts is in many files, each time with its count so far. */
	lb_vector_for_each(note, &meta->notes.list) {
		bool is_known = false;

		lb_vector_for_each(known, &all->notes.list)
			is_known |= !strcmp(known->text, note->text);
		if (!is_known)
			lb_notes_add(&all->notes, note);
	}
	return is_first && meta->trigger.kind ? lb_trigger_info_copy(&all->trigger, &meta->trigger)
					      : NULL;
}

struct lb_error *lb_describe_member(struct lb_members *members, const struct lb_member *member)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	struct lb_input_file *summary = &members->summary;
	struct lb_meta *all = &members->meta;
	uint64_t start = lb_shift_time(member->extent.since, member->shift);
	bool is_first = !summary->format;

	summary->format = is_first ? member->file.format : "snapshots";
	summary->version = LB_MIN(is_first ? UINT32_MAX : summary->version, member->file.version);
	summary->size += member->file.size;
	if (!lb_members_are_several(members))
		return lb_member_meta(member, all);
	LB_TRY(lb_member_meta(member, &meta));
	all->streams |= meta.streams;
	/* A file that has no wall clock has no place among those that do. */
	if (is_first || (member->has_wall && !all->clock.count)) {
		all->covered = meta.covered;
		members->earliest = start;
	} else if (member->has_wall || !all->clock.count) {
		all->covered = lb_range_join(all->covered, meta.covered);
		members->earliest = LB_MIN(members->earliest, start);
	}
	if (members->host_count == 1)
		LB_TRY(join_clocks(all, &meta));
	else if (member->has_wall && !all->clock.count && !lb_vector_append(&all->clock))
		return lb_error_no_memory();
	return join_facts(members, &meta, is_first);
}

/* An event's time, as one boot's files give it, is looked for in the latest boot that has it. */
static struct lb_error *resolve_among_boots(const struct lb_members *members,
					    struct lb_moment *moment)
{
	struct lb_range monotonic = LB_NO_TIME;
	uint64_t time = 0;

	lb_vector_for_each(member, &members->all)
		if (members->host_count == 1 && !members->has_extracts)
			monotonic = lb_range_join(monotonic, member->extent);
	LB_TRY(lb_moment_choose_clock(moment, monotonic, members->meta.covered));
	if (moment->kind != LB_MOMENT_MONOTONIC)
		return NULL;
	if (members->host_count > 1)
		return lb_error_hint(lb_error_usage("an event's time means nothing on other hosts"),
				     "give a date and time, such as 2026-03-01T03:12:05Z");
	lb_vector_for_each(member, &members->all)
		if (lb_range_holds(member->covered, moment->nanoseconds))
			time = LB_MAX(time, lb_shift_time(moment->nanoseconds, member->shift));
	moment->nanoseconds = time ?: moment->nanoseconds;
	return NULL;
}

static struct lb_error *resolve_pinned(const struct lb_members *members, struct lb_moment moment,
				       uint64_t *time)
{
	if (members->on_wall_clock)
		LB_TRY(resolve_among_boots(members, &moment));
	return lb_moment_resolve(&moment, &members->meta, time);
}

/* False where a moment is best left to the description. */
static bool find_reach(const struct lb_members *members, struct lb_moment moment,
		       struct lb_reach *reach)
{
	const struct lb_meta *meta = &members->meta;

	*reach = members->files.reach;
	if (reach->is_partly_open)
		return true;
	return moment.kind == LB_MOMENT_TIME_OF_DAY &&
	       (reach->now || lb_members_are_several(members)) &&
	       lb_meta_wall_time(meta, meta->covered.since, &reach->wall.since) &&
	       lb_meta_wall_time(meta, meta->covered.until, &reach->wall.until);
}

struct lb_error *lb_members_resolve(const struct lb_members *members, struct lb_moment moment,
				    uint64_t *time)
{
	struct lb_reach reach;

	if (find_reach(members, moment, &reach))
		LB_TRY(lb_reach_pin(&reach, &moment));
	return resolve_pinned(members, moment, time);
}

struct lb_error *lb_members_resolve_range(const struct lb_members *members, struct lb_moment since,
					  struct lb_moment until, struct lb_range *range)
{
	struct lb_reach reach;

	if (find_reach(members, until, &reach) || find_reach(members, since, &reach))
		LB_TRY(lb_reach_pin_both(&reach, &since, &until));
	LB_TRY(lb_error_prefix(resolve_pinned(members, since, &range->since), "--since"));
	LB_TRY(lb_error_prefix(resolve_pinned(members, until, &range->until), "--until"));
	if (range->since <= range->until)
		return NULL;

	typeof(lb_format_time) *format =
		lb_members_are_archive(members) ? lb_format_date : lb_format_time;

	return lb_error_usage("--since %s is after --until %s",
			      format(&members->meta, range->since, 3).text,
			      format(&members->meta, range->until, 3).text);
}
