#include "store/archive/retention.h"

#include <math.h>

/* Each file repeats the names that it uses, so thinned ones are long: half an hour of a day. */
#define GROUPS_PER_SPAN 48
/* A history that is short, or turns fast, makes this many files in a group's time, or more. */
#define MANY_FILES 32
/* Of the space, one such part stays free for the file that is being written. */
#define SPARE_PARTS 16
/* The most of the space that the newest part may take, and that may wait to be thinned. */
#define DETAIL_SHARE 0.75
#define WAITING_SHARE 0.125
/* A thinned file that is this far above the level is written once more before it has to be. */
#define WORTH_REWRITING 1.25
/* It then takes this much of an even part of the space. */
#define LAST_WRITE_SHARE 0.75

/* What follows from the files and the settings. */
struct survey {
	const struct lb_archive_file *files;
	size_t count;
	size_t old_count; /* the first so many may be thinned */
	uint64_t group_length;
	uint64_t size, room, length;
	uint64_t detail_size;
	double rate; /* of whole files of late, in bytes a nanosecond */
};

static double recent_rate(const struct lb_retention *retention, const lb_archive_files *files)
{
	uint64_t enough = LB_MAX(retention->detail, retention->span / GROUPS_PER_SPAN);
	uint64_t size = 0, length = 0;

	for (size_t i = files->count; i-- && length < enough;) {
		if (files->items[i].is_thinned)
			continue;
		size += files->items[i].size;
		length += files->items[i].length;
	}
	return (double)size / LB_MAX(length, LB_MILLISECOND);
}

static struct survey survey_of(const struct lb_retention *retention, const lb_archive_files *files)
{
	const struct lb_archive_file *newest = &files->items[files->count - 1];
	uint64_t spare = LB_MAX(retention->size / SPARE_PARTS, newest->size);
	struct survey survey = {
		.files = files->items,
		.count = files->count,
		.old_count = files->count,
		.group_length = retention->span / GROUPS_PER_SPAN,
		.room = retention->size - LB_MIN(spare, retention->size / 4),
		.rate = recent_rate(retention, files),
	};

	for (size_t i = files->count; i--;) {
		survey.size += files->items[i].size;
		if (survey.length < retention->detail &&
		    survey.size <= DETAIL_SHARE * survey.room) {
			survey.old_count = i;
			survey.detail_size = survey.size;
		}
		survey.length += files->items[i].length;
	}
	return survey;
}

static bool can_be_rewritten(const struct lb_archive_file *file)
{
	return file->writes < LB_MAX_WRITES && file->failures < 2;
}

/*
 * What the old files would take at `level`, with those that have yet to fill the span. A thinned
 * file counts as if it were at the level, or each choice would swing the next one the other way.
 */
static double size_at(const struct survey *survey, uint64_t span, double level)
{
	double size = LB_MIN(level, survey->rate) *
		      lb_sub_or_zero(span + survey->group_length, survey->length);

	for (size_t i = 0; i < survey->old_count; i++) {
		const struct lb_archive_file *file = &survey->files[i];
		double allowed = level * file->length;

		size += file->is_thinned ? allowed : LB_MIN(file->size, allowed);
	}
	return size;
}

static double room_for_old(const struct survey *survey, double detail_size)
{
	return survey->room - detail_size -
	       LB_MIN(survey->rate * survey->group_length, WAITING_SHARE * survey->room);
}

static double find_level(const struct survey *survey, uint64_t span)
{
	double room = room_for_old(survey, survey->detail_size);
	double fits = 0, too_much = (double)survey->size / LB_MILLISECOND;

	for (int i = 0; i < 64; i++) {
		double level = (fits + too_much) / 2;

		*(size_at(survey, span, level) <= room ? &fits : &too_much) = level;
	}
	return fits;
}

/* What is ongoing comes from a group's last file, and a failure must be traced to one. */
static bool can_be_joined(const struct lb_archive_file *earlier,
			  const struct lb_archive_file *later)
{
	return lb_archive_follows(earlier, later) && earlier->writes == later->writes &&
	       !later->lacks_ongoing && !earlier->failures && !later->failures;
}

struct group {
	size_t first, count;
	uint64_t size, length;
	bool may_grow; /* by files that are still too young */
};

static struct group group_from(const struct survey *survey, size_t first, size_t end)
{
	struct group group = {first};

	for (size_t i = first;; i++) {
		group.count++;
		group.size += survey->files[i].size;
		group.length += survey->files[i].length;
		if (i + 1 == survey->count || group.count == LB_MAX_MERGED_FILES ||
		    group.length >= survey->group_length ||
		    !can_be_joined(&survey->files[i], &survey->files[i + 1]))
			return group;
		if (i + 1 == end) {
			group.may_grow = true;
			return group;
		}
	}
}

/* The lower, the sooner it is thinned. */
enum urgency {
	WHOLE,
	THINNED_TOO_LITTLE,
	WHOLE_BUT_SHORT,
	THINNED,
	LEFT_ALONE
};

static enum urgency urgency_of(const struct survey *survey, struct group group, double level)
{
	const struct lb_archive_file *file = &survey->files[group.first];
	double allowed = LB_MAX(level * group.length, LB_ARCHIVE_BLOCK_SIZE);

	if (!can_be_rewritten(file) || group.size <= allowed)
		return LEFT_ALONE;
	if (file->is_thinned)
		return group.size > WORTH_REWRITING * allowed ? THINNED_TOO_LITTLE : THINNED;
	return group.may_grow ? WHOLE_BUT_SHORT : WHOLE;
}

/* A last write cannot be mended, so it allows for a load that stays as high as it is just now. */
static double find_last_level(const struct survey *survey, const struct lb_retention *retention)
{
	const struct lb_archive_file *newest = &survey->files[survey->count - 1];
	double rate = LB_MAX(survey->rate, (double)newest->size / LB_MAX(newest->length, 1));
	double detail_size = LB_MIN(rate * retention->detail, DETAIL_SHARE * survey->room);

	return LAST_WRITE_SHARE * room_for_old(survey, detail_size) / retention->span;
}

static struct lb_archive_step make_room(const struct survey *survey,
					const struct lb_retention *retention)
{
	struct lb_archive_step step = {survey->count > 1 ? LB_ARCHIVE_DROP : LB_ARCHIVE_REST, 0, 1};
	double level = find_level(survey, retention->span);
	double last_level = LB_MIN(level, find_last_level(survey, retention));
	enum urgency most = LEFT_ALONE;

	for (size_t i = 0; i < survey->old_count;) {
		struct group group = group_from(survey, i, survey->old_count);
		enum urgency urgency = urgency_of(survey, group, level);
		double aim = survey->files[i].is_thinned ? last_level : level;

		if (urgency < most) {
			most = urgency;
			step = (struct lb_archive_step){LB_ARCHIVE_REWRITE, i, group.count,
							aim * group.length};
		}
		i += group.count;
	}
	return step;
}

static struct lb_archive_step join_small_files(const struct survey *survey, uint64_t limit)
{
	for (size_t i = 0; i < survey->count;) {
		struct group group = group_from(survey, i, survey->count);

		if (survey->files[i].writes == 1 && group.count >= MANY_FILES &&
		    survey->size + group.size <= limit)
			return (struct lb_archive_step){LB_ARCHIVE_REWRITE, i, group.count,
							UINT64_MAX};
		i += group.count;
	}
	return (struct lb_archive_step){LB_ARCHIVE_REST};
}

struct lb_archive_step lb_retention_next(const struct lb_retention *retention,
					 const lb_archive_files *files)
{
	if (!files->count)
		return (struct lb_archive_step){LB_ARCHIVE_REST};

	struct survey survey = survey_of(retention, files);
	size_t expired = 0;

	for (uint64_t age = survey.length;
	     (age -= files->items[expired].length) >= retention->span;)
		expired++;
	if (expired)
		return (struct lb_archive_step){LB_ARCHIVE_DROP, 0, expired};
	return survey.size > survey.room ? make_room(&survey, retention)
					 : join_small_files(&survey, retention->size);
}

/* Thinning keeps what is rare whatever it was asked, which shows in files written for the last
 * time. */
static double least_rate(const struct survey *survey)
{
	double size = 0, length = 0;

	for (size_t i = 0; i < survey->count; i++) {
		if (!survey->files[i].is_thinned)
			continue;
		size += survey->files[i].writes == LB_MAX_WRITES ? survey->files[i].size : 0;
		length += survey->files[i].length;
	}
	return length ? size / length : 0;
}

static void forecast(const struct survey *survey, const struct lb_retention *retention,
		     struct lb_archive_reach *reach)
{
	reach->will_cover = reach->will_be_whole = retention->span;
	reach->will_keep_one_in = 1;
	if (survey->rate * retention->span <= survey->room)
		return;

	double whole = LB_MIN(LB_MIN(retention->detail, retention->span),
			      DETAIL_SHARE * survey->room / survey->rate);
	double room = room_for_old(survey, whole * survey->rate);
	double level = LB_MAX(room / LB_MAX(retention->span - whole, 1), least_rate(survey));

	reach->will_be_whole = whole;
	reach->will_cover = LB_MIN(retention->span, ceil(whole + room / level));
	reach->will_keep_one_in = LB_MAX(ceil(survey->rate / level), 2);
}

struct lb_archive_reach lb_retention_reach(const struct lb_retention *retention,
					   const lb_archive_files *files)
{
	if (!files->count)
		return (struct lb_archive_reach){0};

	struct survey survey = survey_of(retention, files);
	struct lb_archive_reach reach = {files->count, survey.size, files->items[0].wall.since,
					 survey.length};

	for (size_t i = files->count; i-- && !files->items[i].is_thinned;)
		reach.whole += files->items[i].length;
	forecast(&survey, retention, &reach);
	return reach;
}
