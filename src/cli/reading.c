#include "cli/reading.h"

#include <stdio.h>
#include <sys/stat.h>

#include "analyze/caveats.h"
#include "cli/message.h"

void lb_release_filter_group(void *filter)
{
	lb_filter_release(filter);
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

struct lb_error *lb_reading_open(struct lb_reading *reading, char *const *paths, size_t count,
				 const struct lb_filter *filter)
{
	LB_AUTOFREE struct lb_roster **rosters = calloc(count, sizeof(*rosters));

	lb_catalog_init(&reading->catalog);
	reading->notes.announce = lb_warn;
	if (!rosters || !lb_vector_extend(&reading->inputs, count))
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		struct lb_input **input = &reading->inputs.items[i];

		LB_TRY(lb_input_open(paths[i], filter ? filter->symfs : NULL, &reading->catalog,
				     &reading->notes, input));
		rosters[i] = lb_input_roster(*input);
	}
	LB_TRY(lb_roster_label(rosters, count));
	for (size_t i = 0; i < count && filter; i++)
		LB_TRY(lb_input_select(reading->inputs.items[i], filter));
	return NULL;
}

struct lb_error *lb_reading_finish(struct lb_reading *reading, uint32_t streams, bool matched,
				   int *exit_status)
{
	/* On a terminal the warnings then come last, where they are seen. */
	if (fflush(stdout) == EOF)
		return lb_error_os(errno, "cannot write to standard output");
	lb_vector_for_each(input, &reading->inputs) {
		if (!matched)
			LB_TRY(lb_note_no_match(*input, streams));
		if (streams & ~LB_STREAM_BIT(LB_STREAM_GAP))
			LB_TRY(lb_note_gaps(*input, streams));
		if (lb_input_damaged(*input)) {
			lb_say("%s is damaged; only its intact part was used",
			       lb_input_name(*input));
			*exit_status = 1;
		}
	}
	return NULL;
}

void lb_reading_release(struct lb_reading *reading)
{
	lb_vector_for_each(input, &reading->inputs)
		lb_input_free(*input);
	lb_vector_release(&reading->inputs);
	lb_notes_release(&reading->notes);
	lb_catalog_release(&reading->catalog);
}
