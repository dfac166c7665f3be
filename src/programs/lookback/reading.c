#include "programs/lookback/reading.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/collections/buffer.h"
#include "base/io/file_view.h"
#include "base/shortage.h"
#include "extract/extract.h"
#include "extract/tenant.h"
#include "programs/lookback/heap.h"
#include "programs/lookback/message.h"
#include "read/caveats.h"

void lb_release_filter_group(void *filter)
{
	lb_filter_release(filter);
}

struct lb_error *lb_option_keys(const char *text, void *field)
{
	if (!text[strspn(text, ", ")])
		return lb_error_usage("the value is empty");
	lb_buffer_printf(field, "%s,", text);
	return ((struct lb_buffer *)field)->failed ? lb_error_no_memory() : NULL;
}

struct lb_error *lb_refuse_to_overwrite(const char *input, const char *output)
{
	struct stat from, to;

	if ((strcmp(input, "-") ? stat(input, &from) : fstat(STDIN_FILENO, &from)) < 0 ||
	    stat(output, &to) < 0 || from.st_dev != to.st_dev || from.st_ino != to.st_ino)
		return NULL;
	return lb_error_hint(lb_error_usage("%s is the file being read", output),
			     "choose another name, or the recording would be lost");
}

/* libdw asserts that some of its allocations succeed. */
static void explain_abort(int number)
{
	static const char message[] = "lookback: out of memory\n";

	/* NOLINTNEXTLINE(bugprone-signal-handler): POSIX lets a handler read errno */
	if (errno == ENOMEM && write(STDERR_FILENO, message, sizeof(message) - 1) > 0)
		_exit(1);
	signal(number, SIG_DFL);
	raise(number);
}

static void begin(struct lb_reading *reading, const char *first_path)
{
	static char output[64 * LB_KIB];

	/* By default stdio would make a system call for each page. */
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, output, _IOFBF, sizeof(output));
	if (reading->keeps_nothing)
		mallopt(M_MMAP_THRESHOLD, 256 * LB_KIB);
	else
		lb_heap_prepare(first_path);
	lb_allow_file_views();
	lb_catalog_init(&reading->catalog);
	reading->notes.announce = lb_warn;
	signal(SIGABRT, explain_abort);
}

struct lb_error *lb_reading_open(struct lb_reading *reading, char *const *paths, size_t count,
				 const struct lb_filter *filter)
{
	LB_AUTOFREE struct lb_container_list **container_lists =
		calloc(count, sizeof(*container_lists));

	begin(reading, paths[0]);
	if (!container_lists || !lb_vector_extend(&reading->inputs, count))
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		struct lb_input **input = &reading->inputs.items[i];

		LB_TRY(lb_input_open(paths[i], filter ? filter->symfs : NULL, &reading->catalog,
				     &reading->notes, input));
		container_lists[i] = lb_input_containers(*input);
	}
	LB_TRY(lb_container_list_label(container_lists, count));
	for (size_t i = 0; i < count && filter; i++)
		LB_TRY(lb_input_select(reading->inputs.items[i], filter));
	return NULL;
}

struct lb_error *lb_reading_collect(struct lb_reading *reading, char *const *paths, size_t count,
				    const struct lb_filter *filter)
{
	begin(reading, paths[0]);
	reading->files = (struct lb_collection){&reading->catalog, &reading->notes,
						reading->shows_no_offsets};
	return lb_collection_open(&reading->files, paths, count, filter);
}

bool lb_is_for_tenant(const struct lb_filter *filter)
{
	lb_vector_for_each(pattern, &filter->containers)
		if (strcmp(*pattern, LB_HOST_LABEL) == 0)
			return false;
	return filter->containers.count;
}

static struct lb_error *extract_all(struct lb_input *input, int fd, uint64_t *bytes)
{
	struct lb_extract_totals totals = {0};

	LB_TRY(lb_extract(input, LB_ALL_STREAMS, fd, &totals));
	*bytes = totals.bytes;
	return NULL;
}

/* The other conditions wait for the extracts, since what is usual is learnt from all of a file. */
struct lb_error *lb_reading_collect_extracts(struct lb_reading *reading, char *const *paths,
					     size_t count, const struct lb_filter *filter)
{
	struct lb_filter *tenant = &reading->tenant, *rest = &reading->rest;
	struct lb_collection *files = &reading->files;
	bool found;

	*tenant = (struct lb_filter){.containers = filter->containers,
				     .debug_paths = filter->debug_paths,
				     .symfs = filter->symfs};
	*rest = *filter;
	rest->containers = rest->debug_paths = (lb_text_list){0};
	rest->symfs = NULL;
	LB_TRY(lb_reading_collect(reading, paths, count, tenant));
	LB_TRY(lb_tenant_check_replicas(files->origins.items, files->origins.count, tenant,
					&found));
	LB_TRY(lb_note_no_match_among(files, LB_ALL_STREAMS, found, &reading->notes));
	return lb_collection_keep_extracts(files, extract_all, rest);
}

static void say_damaged(const char *name, int *exit_status)
{
	lb_say("%s is damaged; only its intact part was used", name);
	*exit_status = 1;
}

static struct lb_error *finish_collection(struct lb_collection *files, uint32_t streams,
					  bool matched, int *exit_status)
{
	/* Notes of their own, which those about a thousand files cannot crowd out. */
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {.announce = lb_warn};

	if (files->repeats)
		lb_say("the files overlap: %s repeated event%s left out",
		       lb_format_count(files->repeats).text,
		       files->repeats == 1 ? " was" : "s were");
	if (files->mixes_units && streams & LB_STREAM_BIT(LB_STREAM_CPU))
		lb_note(&notes, "some of the files count cycles and others time, so only the "
				"numbers of samples add up");
	LB_TRY(lb_note_no_match_among(files, streams, matched, &notes));
	if (streams & ~LB_GAP_BIT)
		LB_TRY(lb_note_gaps_among(files, streams, &notes));
	lb_vector_for_each(member, &files->members)
		if (member->damaged)
			say_damaged(strcmp(member->path, "-") ? member->path : "standard input",
				    exit_status);
	if (files->unread) {
		lb_say("%s file%s could not be read", lb_format_count(files->unread).text,
		       files->unread == 1 ? "" : "s");
		*exit_status = 1;
	}
	return NULL;
}

struct lb_error *lb_reading_finish(struct lb_reading *reading, uint32_t streams, bool matched,
				   int *exit_status)
{
	/* On a terminal the warnings then come last, where they are seen. */
	if (fflush(stdout) == EOF)
		return lb_error_os(errno, "cannot write to standard output");
	lb_vector_for_each(input, &reading->inputs) {
		LB_TRY(lb_note_no_match(*input, streams, matched));
		if (streams & ~LB_GAP_BIT)
			LB_TRY(lb_note_gaps(*input, streams));
		if (lb_input_damaged(*input))
			say_damaged(lb_input_name(*input), exit_status);
	}
	if (reading->files.members.count)
		LB_TRY(finish_collection(&reading->files, streams, matched, exit_status));
	return lb_check_shortage();
}

struct lb_error *lb_reading_commit(struct lb_atomic_file *file)
{
	LB_TRY(lb_check_shortage());
	return lb_atomic_file_commit(file);
}

void lb_reading_release(struct lb_reading *reading)
{
	lb_vector_for_each(input, &reading->inputs)
		lb_input_free(*input);
	lb_vector_release(&reading->inputs);
	lb_collection_release(&reading->files);
	lb_notes_release(&reading->notes);
	lb_catalog_release(&reading->catalog);
}
