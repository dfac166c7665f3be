#include "output/tables/parts.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/table_files.h"

#define DAY (24 * LB_HOUR)

static struct lb_part part_around(const struct lb_meta *meta, uint64_t time)
{
	struct lb_range bounds = LB_ALL_TIME;
	uint64_t wall = 0;

	for (size_t i = 1; i < meta->clock.count; i++) {
		uint64_t step = meta->clock.items[i].time;

		if (step <= time)
			bounds.since = LB_MAX(bounds.since, step);
		else
			bounds.until = LB_MIN(bounds.until, step - 1);
	}
	lb_meta_wall_time(meta, time, &wall);

	struct lb_range day =
		lb_range_widen((struct lb_range){time, time}, wall % DAY, DAY - 1 - wall % DAY);

	return (struct lb_part){lb_range_common(bounds, day), wall - time, LB_NO_TIME};
}

uint64_t lb_parts_end_of(const struct lb_parts *parts, struct lb_range claimed)
{
	return claimed.until +
	       (part_around(parts->claimant->meta, claimed.until).bounds.until == claimed.until);
}

static struct lb_error *find(struct lb_parts *parts, uint64_t time)
{
	for (parts->recent = 0; parts->recent < parts->count; parts->recent++)
		if (lb_range_holds(parts->all[parts->recent]->bounds, time))
			return NULL;
	if (parts->count == LB_MOST_PARTS)
		return lb_error_hint(lb_error_new("one file spans over %d days", LB_MOST_PARTS),
				     "export it in pieces, with --since and --until");

	struct lb_part *part = malloc(sizeof(*part));

	if (!part)
		return lb_error_no_memory();
	*part = part_around(parts->claimant->meta, time);
	parts->all[parts->count] = part;
	parts->files[parts->count++] = &part->file;
	return NULL;
}

static struct lb_error *open_file(struct lb_parts *parts, struct lb_part *part, uint64_t wall,
				  const char *name)
{
	LB_AUTOFREE char *path = NULL;

	LB_TRY(lb_claims_path(parts->claims, parts->table, wall, name, &path));
	LB_TRY(lb_atomic_file_open(path, &part->output));
	part->file = (struct lb_parquet_file){part->output->fd, parts->claims->directory,
					      parts->columns, parts->column_count};
	return NULL;
}

struct lb_error *lb_parts_enter(struct lb_parts *parts, uint64_t time)
{
	LB_TRY(find(parts, time));

	struct lb_part *part = parts->all[parts->recent];

	return part->output ? NULL : open_file(parts, part, time + part->to_wall, "rows");
}

static struct lb_error *finish(struct lb_part *part)
{
	LB_TRY(lb_parquet_finish(&part->file));
	LB_TRY(lb_check_shortage());
	return lb_atomic_file_commit(part->output);
}

static struct lb_error *commit(struct lb_parts *parts, struct lb_part *part)
{
	struct lb_claim_name name = lb_claim_name(parts->claims, parts->claimant, part->claimed);

	if (!part->output)
		return lb_check_shortage()
			       ?: lb_claims_add_empty(parts->claims, parts->table, name.text);

	const char *known = part->output->path;
	char *path = lb_aprintf("%.*s%s", (int)(lb_base_name(known) - known), known, name.text);

	if (!path)
		return lb_error_no_memory();
	free(part->output->path);
	part->output->path = path;
	if (access(path, F_OK) == 0)
		return lb_error_new("%s is there already, but lacks some of these rows", path);
	LB_TRY(finish(part));
	return lb_claims_add(parts->claims, parts->table, name.text);
}

static int compare_parts(const void *left, const void *right)
{
	struct lb_part *const *a = left, *const *b = right;

	return LB_COMPARE((*a)->bounds.since, (*b)->bounds.since);
}

struct lb_error *lb_parts_commit(struct lb_parts *parts, struct lb_range covered)
{
	for (uint64_t time = covered.since; time <= covered.until;) {
		LB_TRY(find(parts, time));

		struct lb_part *part = parts->all[parts->recent];

		part->claimed =
			lb_range_join(part->claimed, lb_range_common(part->bounds, covered));
		if (part->bounds.until >= covered.until)
			break;
		time = part->bounds.until + 1;
	}
	/* Whatever a kill leaves out is then later than all that is claimed. */
	qsort(parts->all, parts->count, sizeof(*parts->all), compare_parts);
	for (size_t i = 0; i < parts->count; i++)
		LB_TRY(commit(parts, parts->all[i]));
	return NULL;
}

static void release_part(struct lb_part *part)
{
	lb_atomic_file_free(part->output);
	lb_parquet_file_release(&part->file);
}

struct lb_error *lb_parts_write_empty(struct lb_parts *parts, uint64_t wall)
{
	LB_CLEANUP(release_part) struct lb_part part = {0};

	LB_TRY(open_file(parts, &part, wall, LB_EMPTY_TABLE LB_TABLE_SUFFIX));
	return finish(&part);
}

void lb_parts_release(struct lb_parts *parts)
{
	while (parts->count) {
		release_part(parts->all[--parts->count]);
		free(parts->all[parts->count]);
	}
}
