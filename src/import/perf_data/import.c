#include "import/perf_data/import.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "elf/jit_text.h"
#include "import/perf_data/files.h"
#include "import/perf_data/gaps.h"
#include "import/perf_data/jit.h"
#include "import/perf_data/kernel.h"
#include "import/perf_data/meta.h"
#include "import/perf_data/stale_names.h"
#include "languages/perf_map/recorded.h"
#include "perf/data/reader.h"
#include "resolve/resolver.h"

/* The reader has put the records in order, so the resolver's own queue stays empty. */
#define QUEUE_SIZE (4 * LB_KIB)
#define RECORDS_PER_CLEANUP 16384
#define FETCHED_STACK (2 * LB_KIB)

struct importer {
	struct lb_perf_import *import;
	struct lb_perf_reader reader;
	struct lb_resolver *resolver;
	struct lb_tasks *tasks;
	LB_VECTOR(struct lb_perf_meaning) meanings;
	struct lb_range covered;
	uint64_t records;
	struct lb_event cpu_sample; /* used again and again: clearing an event takes a while */

	struct lb_file_finder finder;
	struct lb_perf_map_finder map_finder;
	struct lb_perf_origin origin;
	struct lb_perf_files files;
	struct lb_perf_kernel kernel;
	struct lb_perf_gaps gaps;
	struct lb_stale_names stale;
	bool has_dropped_names;
};

static struct lb_binary *open_binary(struct lb_file_finder *finder, struct lb_file *file)
{
	return lb_perf_files_open(&LB_CONTAINER_OF(finder, struct importer, finder)->files, file);
}

static const char *kernel_name(struct lb_file_finder *finder, uint64_t address, const char **module)
{
	return lb_perf_kernel_name(&LB_CONTAINER_OF(finder, struct importer, finder)->kernel,
				   address, module);
}

static int open_jit_map(struct lb_perf_map_finder *finder, pid_t pid, uint64_t mapped_at,
			bool *is_final)
{
	return lb_perf_open_jit_map(&LB_CONTAINER_OF(finder, struct importer, map_finder)->origin,
				    pid, mapped_at, is_final);
}

static const struct perf_event_attr *attr_of(const struct importer *importer,
					     const struct lb_perf_record *raw)
{
	return &importer->reader.header.events.items[raw->event].attr;
}

static void pass_losses(struct importer *importer, const struct lb_perf_record *raw)
{
	if (!lb_stale_names_advance(&importer->stale, raw->time, raw->is_sample))
		return;
	importer->has_dropped_names = true;
	if (lb_perf_kernel_forget_programs(&importer->kernel))
		lb_resolver_forget_kernel(importer->resolver);
}

static struct lb_error *malformed(const struct lb_perf_record *raw)
{
	return lb_error_new("it is corrupt at offset %" PRIu64 ": a record of type %u is too short "
			    "for what it holds",
			    raw->offset, lb_record_type(raw->bytes));
}

/* A pipe describes its events as it goes. */
static struct lb_error *learn_events(struct importer *importer)
{
	const struct lb_perf_header *header = &importer->reader.header;

	while (importer->meanings.count < header->events.count) {
		struct lb_perf_meaning meaning = lb_perf_meaning_of(
			header, importer->meanings.items, importer->meanings.count);

		if (!lb_vector_push(&importer->meanings, meaning))
			return lb_error_no_memory();
	}
	importer->stale.arch = lb_perf_arch(header);
	lb_resolver_set_arch(importer->resolver, importer->stale.arch);
	return NULL;
}

static void cover(struct importer *importer, uint64_t time)
{
	importer->covered.since = LB_MIN(importer->covered.since, time);
	importer->covered.until = LB_MAX(importer->covered.until, time);
}

/* What could be done for a record before its turn. */
struct preview {
	bool is_sound;
	uint64_t digest;
	struct lb_sample sample;
};

static struct lb_error *put_other_sample(struct importer *importer,
					 const struct lb_perf_meaning *meaning,
					 const struct preview *preview)
{
	struct lb_event event = {.stream = meaning->stream};

	event.at[LB_COL_NAME] = lb_add_string(importer->import->catalog, meaning->name);
	if (event.stream == LB_STREAM_EVENT)
		event.at[LB_COL_VALUE] = preview->sample.period;
	return lb_resolve_prefetched(importer->resolver, &preview->sample, preview->digest, true,
				     &event, importer->import->sink);
}

static struct lb_error *take_sample(struct importer *importer, const struct lb_perf_record *raw,
				    const struct preview *preview)
{
	struct lb_perf_meaning *meaning = &importer->meanings.items[raw->event];
	const struct lb_sample *sample = &preview->sample;

	if (!preview->is_sound)
		return malformed(raw);
	meaning->samples++;
	importer->origin.time = sample->time;
	cover(importer, sample->time);
	lb_perf_gaps_see_sample(&importer->gaps, attr_of(importer, raw), sample);
	lb_stale_names_see_sample(&importer->stale, sample);
	if (meaning->stream != LB_STREAM_CPU)
		return put_other_sample(importer, meaning, preview);
	return lb_resolve_prefetched(importer->resolver, sample, preview->digest, false,
				     &importer->cpu_sample, importer->import->sink);
}

/* perf describes the tasks that it finds as forks, but they do not have their parents' mappings. */
static bool is_made_up_fork(const struct lb_record *record, const struct perf_event_attr *attr)
{
	bool has_time = attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME;

	return record->type == PERF_RECORD_FORK &&
	       (record->misc & PERF_RECORD_MISC_FORK_EXEC || (has_time && !record->time));
}

static struct lb_error *apply(struct importer *importer, const struct lb_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool is_mapping = record->type == PERF_RECORD_MMAP;
	struct lb_change change;

	if (record->type == PERF_RECORD_KSYMBOL ||
	    (is_mapping && mode == PERF_RECORD_MISC_KERNEL)) {
		lb_perf_kernel_add(&importer->kernel, record);
		lb_resolver_forget_kernel(importer->resolver);
		return NULL;
	}
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    !lb_change_from_record(importer->tasks, record, &change))
		return NULL;
	if (is_mapping && !(change.file = lb_perf_files_add(&importer->files, &record->mmap)))
		return lb_error_no_memory();
	lb_resolver_apply(importer->resolver, &change);
	return lb_stale_names_see_change(&importer->stale, record->pid, record->tid)
		       ? NULL
		       : lb_error_no_memory();
}

static bool parse(const struct lb_perf_record *raw, const struct perf_event_attr *attr,
		  struct lb_record *record)
{
	if (lb_record_parse(attr, raw->bytes, raw->size, record))
		return true;
	/* Some writers leave the trailer off the records that they make up. */
	return lb_record_parse(&(struct perf_event_attr){0}, raw->bytes, raw->size, record);
}

static struct lb_error *take_other(struct importer *importer, const struct lb_perf_record *raw)
{
	const struct perf_event_attr *attr = attr_of(importer, raw);
	struct lb_record record;

	if (!parse(raw, attr, &record))
		return malformed(raw);
	switch (record.type) {
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		if (record.time)
			cover(importer, record.time);
		return lb_perf_gaps_add(&importer->gaps, &record, attr,
					importer->meanings.items[raw->event].stream);
	case LB_PERF_RECORD_DEFERRED_CHAIN:
		lb_note(importer->origin.notes, "its deferred user stacks are left out");
		return NULL;
	default:
		return is_made_up_fork(&record, attr) ? NULL : apply(importer, &record);
	}
}

static void look_ahead(struct importer *importer, const struct lb_perf_record *raw,
		       struct preview *preview)
{
	preview->is_sound = raw->is_sample && lb_sample_parse(attr_of(importer, raw), raw->bytes,
							      raw->size, &preview->sample);
	preview->digest =
		preview->is_sound ? lb_resolver_prefetch(importer->resolver, &preview->sample) : 0;
}

/* An unwinder learns where a frame is from the one before, so it would wait for each in turn. */
static void fetch_stack(const struct preview *preview)
{
	size_t size = preview->is_sound ? LB_MIN(preview->sample.stack_size, FETCHED_STACK) : 0;

	for (size_t done = 0; done < size; done += LB_CACHE_LINE)
		__builtin_prefetch((const char *)preview->sample.stack + done);
}

static struct lb_error *take(struct lb_perf_reader *reader, const struct lb_perf_record *records,
			     size_t count)
{
	struct importer *importer = LB_CONTAINER_OF(reader, struct importer, reader);
	struct preview previews[LB_PERF_BATCH];

	for (size_t i = 0; i < count; i++)
		look_ahead(importer, &records[i], &previews[i]);
	for (size_t i = 0; i < count; i++) {
		const struct lb_perf_record *raw = &records[i];

		if (i + 1 < count)
			fetch_stack(&previews[i + 1]);
		if (raw->event >= importer->meanings.count)
			LB_TRY(learn_events(importer));
		if (++importer->records % RECORDS_PER_CLEANUP == 0)
			lb_tasks_reap(importer->tasks, lb_sub_or_zero(raw->time, LB_SECOND));
		if (importer->import->losses.count)
			pass_losses(importer, raw);
		LB_TRY(raw->is_sample ? take_sample(importer, raw, &previews[i])
				      : take_other(importer, raw));
	}
	return NULL;
}

static struct lb_error *find_origin(struct importer *importer)
{
	const struct lb_perf_import *import = importer->import;
	const char *symfs = import->options.symfs;
	struct lb_perf_origin *origin = &importer->origin;
	struct stat status;

	origin->header = &importer->reader.header;
	origin->root_fd = importer->files.files->host_root_fd;
	/* A pipe may still be bringing what is yet to happen. */
	origin->written = fstat(import->fd, &status) == 0 && S_ISREG(status.st_mode)
				  ? lb_nanoseconds(status.st_mtim)
				  : LB_FOREVER;
	if (symfs && (origin->symfs_fd = lb_open(symfs, O_PATH | O_DIRECTORY)) < 0)
		return lb_error_os(errno, "--symfs %s", symfs);
	return NULL;
}

static struct lb_error *prepare_resolver(struct importer *importer)
{
	struct lb_perf_import *import = importer->import;
	struct lb_notes *notes = importer->origin.notes;
	struct lb_language *maps;

	LB_TRY(lb_resolver_new(import->catalog, notes, QUEUE_SIZE, &importer->resolver));
	LB_TRY(lb_recorded_perf_maps_new(&importer->map_finder, notes, &maps));
	lb_resolver_use_recording(importer->resolver, &importer->finder, maps,
				  import->options.functions_only);
	importer->tasks = lb_resolver_tasks(importer->resolver);
	importer->files.files = lb_resolver_files(importer->resolver);
	importer->stale = (struct lb_stale_names){importer->tasks, &import->losses};

	struct lb_thread *idle = lb_tasks_get(importer->tasks, 0, 0);

	if (!idle)
		return lb_error_no_memory();
	lb_thread_rename(idle, "swapper");
	return NULL;
}

static void release(struct importer *importer)
{
	lb_stale_names_release(&importer->stale);
	lb_perf_gaps_release(&importer->gaps);
	lb_perf_kernel_release(&importer->kernel);
	lb_perf_files_release(&importer->files);
	lb_resolver_free(importer->resolver);
	lb_close(&importer->origin.symfs_fd);
	lb_vector_release(&importer->meanings);
	lb_perf_header_release(&importer->reader.header);
}

static struct lb_error *finish(struct importer *importer)
{
	struct lb_perf_import *import = importer->import;

	LB_TRY(learn_events(importer));
	importer->covered.since = LB_MIN(importer->covered.since, importer->covered.until);
	import->meta.covered = importer->covered;
	import->size = importer->reader.size;
	import->damaged = importer->reader.damaged;
	import->misled = importer->files.misled;
	lb_perf_files_finish(&importer->files);
	LB_TRY(lb_perf_gaps_finish(&importer->gaps, importer->covered));
	if (importer->has_dropped_names)
		lb_note(importer->origin.notes,
			"some threads and frames have no names: perf lost records that may have "
			"changed them; a larger `perf record -m` loses fewer");
	/* Without times, only the order of the records places a loss. */
	import->has_news_of_losses = !import->knows_losses && importer->covered.until &&
				     (importer->has_dropped_names || import->losses.count);
	if (!importer->covered.until)
		import->losses.count = 0;
	import->knows_losses = importer->covered.until;
	LB_TRY(lb_perf_describe(&importer->reader.header, importer->meanings.items, &import->meta));
	return lb_catalog_check(import->catalog);
}

struct lb_error *lb_perf_import(struct lb_perf_import *import)
{
	LB_CLEANUP(release)
	struct importer importer = {
		.import = import,
		.reader = {import->fd, &import->meta.notes, take, import->decompressor},
		.covered = {UINT64_MAX, 0},
		.cpu_sample = {LB_STREAM_CPU},
		.finder = {open_binary, kernel_name},
		.map_finder = {open_jit_map, &lb_jit_text_parser},
		.origin = {.notes = &import->meta.notes, .symfs_fd = -1},
		.files = {.origin = &importer.origin, .shared_paths = &import->shared_paths},
		.kernel = {&importer.origin},
		.gaps = {import->catalog, import->sink, &importer.reader.header,
			 import->knows_losses ? NULL : &import->losses},
	};

	LB_TRY(prepare_resolver(&importer));
	LB_TRY(find_origin(&importer));
	LB_TRY(lb_perf_read(&importer.reader, import->magic));
	return finish(&importer);
}
