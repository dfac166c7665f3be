#include "store/thinning/thin.h"

#include "base/clock.h"
#include "store/archive/listing.h"
#include "store/thinning/description.h"
#include "store/thinning/plan.h"
#include "store/thinning/sampler.h"

struct job {
	struct lb_thin_inputs inputs;
	struct lb_survey survey;
	struct lb_thin_sampler sampler;
	struct lb_meta meta;
	struct lb_notes damage;
	bool is_description_damaged, has_told_damage;
	struct lb_snapshot_writer *writer;
	struct lb_sink copier;

	/* Of the round being written. */
	uint32_t streams;
	bool holds_ids;
	struct lb_sink *sink;
	uint64_t written_until;
};

static void release(struct job *job)
{
	lb_snapshot_writer_free(job->writer);
	lb_thin_sampler_release(&job->sampler);
	lb_survey_release(&job->survey);
	lb_thin_inputs_release(&job->inputs);
	lb_meta_release(&job->meta);
	lb_notes_release(&job->damage);
}

static struct lb_error *describe_snapshot(void *context)
{
	struct job *job = context;

	job->is_description_damaged |= lb_snapshot_damaged(job->inputs.snapshot);
	return lb_join_description(&job->meta, lb_snapshot_meta(job->inputs.snapshot));
}

static struct lb_error *put_gap(struct job *job, struct lb_range range, const char *reason)
{
	struct lb_gap gap = {LB_STREAM_COUNT, range, reason, LB_ABSENT, LB_ABSENT};
	struct lb_event event = lb_gap_event(&job->inputs.catalog, &gap);

	return lb_sink_put(lb_snapshot_writer_sink(job->writer), &event);
}

/* For the time up to `until` that no input had, or that could not be read. */
static struct lb_error *put_hole(struct job *job, uint64_t until)
{
	if (!(job->streams & LB_GAP_BIT) || until <= job->written_until + 1)
		return NULL;
	return put_gap(job, (struct lb_range){job->written_until, until}, LB_GAP_NOT_ARCHIVED);
}

/* The result will be intact, so it has to say for itself that something is missing. */
static struct lb_error *write_snapshot(void *context)
{
	struct job *job = context;
	struct lb_range covered = lb_snapshot_meta(job->inputs.snapshot)->covered;

	LB_TRY(lb_thin_inputs_scan(&job->inputs, job->streams, LB_ALL_TIME, job->holds_ids,
				   job->sink));
	job->has_told_damage |= lb_snapshot_damaged(job->inputs.snapshot);
	if (lb_snapshot_damaged(job->inputs.snapshot))
		LB_TRY(put_gap(job, covered, "copied from a damaged file"));
	LB_TRY(put_hole(job, covered.since));
	job->written_until = LB_MAX(job->written_until, covered.until);
	return NULL;
}

static struct lb_error *write_round(struct job *job, uint32_t streams, bool holds_ids)
{
	job->streams = streams;
	job->holds_ids = holds_ids;
	job->written_until = job->meta.covered.since;
	LB_TRY(lb_thin_inputs_walk(&job->inputs, &job->damage, write_snapshot, job));
	return put_hole(job, job->meta.covered.until);
}

static struct lb_error *say_resolution(struct job *job)
{
	uint64_t frequency = strtoull(lb_meta_get(&job->meta, "frequency") ?: "", NULL, 10);
	double one_in = (double)job->sampler.heaviest_sample * frequency / LB_SECOND;

	if (!job->sampler.has_thinned)
		return NULL;
	return lb_resolution_add(&job->meta,
				 (struct lb_resolution){job->meta.covered, LB_MAX(one_in + 0.5, 1),
							job->sampler.longest_step});
}

/* Readings are held back for a while, so they go apart from the stacks that fill the catalog. */
static struct lb_error *write_thinned(struct job *job)
{
	uint32_t readings = 0;

	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (lb_stream_schemas[stream].thinning == LB_THIN_READINGS)
			readings |= LB_STREAM_BIT(stream);
	LB_TRY(lb_thin_sampler_init(&job->sampler, &job->survey,
				    lb_snapshot_writer_sink(job->writer)));
	job->sink = &job->sampler.sink;
	LB_TRY(write_round(job, LB_ALL_STREAMS & ~readings, false));
	lb_thin_inputs_forget(&job->inputs);
	LB_TRY(write_round(job, readings, true));
	LB_TRY(lb_thin_sampler_finish(&job->sampler));
	return say_resolution(job);
}

static struct lb_error *copy_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct job *job = LB_CONTAINER_OF(sink, struct job, copier);

	return lb_thin_inputs_put(&job->inputs, event, lb_snapshot_writer_sink(job->writer));
}

static struct lb_error *write_joined(struct job *job)
{
	job->copier.accept = copy_event;
	job->sink = &job->copier;
	return write_round(job, LB_ALL_STREAMS, false);
}

static struct lb_error *write_all(struct job *job, int fd)
{
	const struct lb_thinning *thinning = job->inputs.thinning;
	bool fits = lb_thin_inputs_size(&job->inputs) <= thinning->size;

	LB_TRY(lb_thin_inputs_walk(&job->inputs, &job->damage, describe_snapshot, job));
	if (!job->meta.covered.until)
		return lb_error_new("none of the snapshots can be read: %s",
				    job->damage.list.count ? job->damage.list.items[0].text
							   : "they are empty");
	if (!fits || lb_meta_get(&job->meta, LB_THINNED_PROPERTY))
		LB_TRY(lb_survey_run(&job->survey, &job->meta));
	if (!fits)
		LB_TRY(lb_plan_thinning(&job->survey, thinning->size));
	LB_TRY(lb_snapshot_writer_new(fd, &job->inputs.catalog, &job->writer));
	LB_TRY(lb_snapshot_writer_describe(job->writer, &job->meta));
	LB_TRY(fits ? write_joined(job) : write_thinned(job));
	/* The inputs are intact after all, and another try will lose nothing. */
	if (job->is_description_damaged && !job->has_told_damage)
		return lb_error_os(EIO, "a snapshot could not be read at first");
	if (lb_meta_get(&job->meta, LB_THINNED_PROPERTY))
		LB_TRY(lb_survey_describe(&job->survey, &job->meta));
	LB_TRY(lb_catalog_check(&job->inputs.catalog));
	lb_vector_for_each(note, &job->damage.list) {
		lb_note(&job->meta.notes, "%s", note->text);
		lb_note(thinning->notes, "%s", note->text);
	}
	return lb_snapshot_writer_finish(job->writer, &job->meta);
}

struct lb_error *lb_thin(const struct lb_thinning *thinning, int fd, struct lb_thinned *result)
{
	LB_CLEANUP(release) struct job job = {{thinning}, {&job.inputs}};
	struct lb_resolution resolution;

	lb_catalog_init(&job.inputs.catalog);
	LB_TRY(write_all(&job, fd));
	result->size = lb_snapshot_writer_size(job.writer);
	result->is_thinned = lb_resolution_within(&job.meta, LB_ALL_TIME, &resolution);
	result->one_in = LB_MAX(resolution.one_in, 1);
	return NULL;
}
