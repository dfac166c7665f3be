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
#include "read/debug_info/enrich.h"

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

struct lb_input_request lb_reading_request(char *const *paths, size_t count,
					   const struct lb_filter *filter)
{
	/* A process's memory is as its last census found it, which may be before --since. */
	return (struct lb_input_request){
		paths,
		count,
		filter->directory,
		filter->host,
		filter->since,
		filter->until,
		.before = filter->streams & LB_STREAM_BIT(LB_STREAM_MEMORY) ? LB_MINUTE : 0,
		.progress = lb_show_progress,
	};
}

struct lb_error *lb_reading_open_request(struct lb_reading *reading,
					 struct lb_input_request request,
					 const struct lb_filter *filter)
{
	struct lb_input **input = reading->input ? &reading->second : &reading->input;

	if (request.path_count && request.directory)
		return lb_error_hint(
			lb_error_usage(
				"--dir is for reading a recorder's own record, without a FILE"),
			"leave out one of them");
	if (!reading->input)
		begin(reading, request.path_count ? request.paths[0] : "");
	request.perf = (struct lb_perf_options){filter->symfs,
						reading->shows_no_offsets &&
							!lb_has_debug_files(&filter->debug_paths)};
	LB_TRY(lb_input_open(&request, &reading->catalog, &reading->notes, input));
	if (reading->second) {
		struct lb_container_list *lists[] = {lb_input_containers(reading->input),
						     lb_input_containers(reading->second)};

		LB_TRY(lb_container_list_label(lists, LB_COUNT(lists)));
	}
	return lb_input_select(*input, filter);
}

struct lb_error *lb_reading_open(struct lb_reading *reading, char *const *paths, size_t count,
				 const struct lb_filter *filter)
{
	return lb_reading_open_request(reading, lb_reading_request(paths, count, filter), filter);
}

struct lb_error *lb_reading_open_window(struct lb_reading *reading, struct lb_operands operands,
					const struct lb_filter *filter, const char *what,
					const struct lb_moment *at, struct lb_window *window)
{
	struct lb_input_request request =
		lb_reading_request(operands.words, operands.count, filter);

	lb_request_window(&request, at);
	LB_TRY(lb_reading_open_request(reading, request, filter));
	LB_TRY(lb_input_require_one_host(reading->input, what));
	return lb_choose_window(reading->input, at, window);
}

struct lb_error *lb_reading_check_output(const struct lb_reading *reading, const char *output)
{
	if (strcmp(output, "-") == 0)
		return NULL;
	lb_vector_for_each(member, &lb_input_members(reading->input)->all)
		LB_TRY(lb_refuse_to_overwrite(member->path, output));
	return NULL;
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
struct lb_error *lb_reading_keep_extracts(struct lb_reading *reading)
{
	struct lb_filter *tenant = &reading->tenant, *rest = &reading->rest;
	struct lb_input *input = reading->input;
	const struct lb_members *files = lb_input_members(input);
	bool found;

	*rest = *lb_input_filter(input);
	*tenant = (struct lb_filter){.containers = rest->containers,
				     .debug_paths = rest->debug_paths};
	rest->containers = rest->debug_paths = (lb_text_list){0};
	LB_TRY(lb_input_select(input, tenant));
	LB_TRY(lb_tenant_check_replicas(files->origins.items, files->origins.count, tenant,
					&found));
	LB_TRY(lb_note_no_match(input, LB_ALL_STREAMS, found, &reading->notes));
	LB_TRY(lb_input_keep_extracts(input, extract_all));
	return lb_input_select(input, rest);
}

static void say_damage(const struct lb_members *files, int *exit_status)
{
	lb_vector_for_each(member, &files->all)
		if (member->damaged) {
			lb_say("%s is damaged; only its intact part was used",
			       strcmp(member->path, "-") ? member->path : "standard input");
			*exit_status = 1;
		}
	if (files->unread) {
		lb_say("%s file%s could not be read", lb_format_count(files->unread).text,
		       files->unread == 1 ? "" : "s");
		*exit_status = 1;
	}
}

static struct lb_error *finish_input(struct lb_reading *reading, struct lb_input *input,
				     uint32_t streams, bool matched, int *exit_status)
{
	const struct lb_members *files = lb_input_members(input);
	/* Notes of their own, which those about a thousand files cannot crowd out. */
	LB_CLEANUP(lb_notes_release) struct lb_notes own = {.announce = lb_warn};
	struct lb_notes *notes = files->all.count > LB_MAX_LIKE_NOTES ? &own : &reading->notes;
	uint64_t repeats = lb_input_repeats(input);

	if (repeats)
		lb_say("the files overlap: %s repeated event%s left out",
		       lb_format_count(repeats).text, repeats == 1 ? " was" : "s were");
	if (files->mixes_units && streams & LB_STREAM_BIT(LB_STREAM_CPU))
		lb_note(notes, "some of the files count cycles and others time, so only the "
			       "numbers of samples add up");
	LB_TRY(lb_note_no_match(input, streams, matched, notes));
	if (streams & ~LB_GAP_BIT)
		LB_TRY(lb_note_gaps(input, streams, notes));
	say_damage(files, exit_status);
	return NULL;
}

struct lb_error *lb_reading_finish(struct lb_reading *reading, uint32_t streams, bool matched,
				   int *exit_status)
{
	/* On a terminal the warnings then come last, where they are seen. */
	if (fflush(stdout) == EOF)
		return lb_error_os(errno, "cannot write to standard output");
	if (reading->input)
		LB_TRY(finish_input(reading, reading->input, streams, matched, exit_status));
	if (reading->second)
		LB_TRY(finish_input(reading, reading->second, streams, matched, exit_status));
	return lb_check_shortage();
}

struct lb_error *lb_reading_commit(struct lb_atomic_file *file)
{
	LB_TRY(lb_check_shortage());
	return lb_atomic_file_commit(file);
}

void lb_reading_release(struct lb_reading *reading)
{
	lb_input_free(reading->input);
	lb_input_free(reading->second);
	lb_notes_release(&reading->notes);
	lb_catalog_release(&reading->catalog);
}
