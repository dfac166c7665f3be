/* What a reader asks to have opened. */
#pragma once

#include "import/perf_data/import.h"
#include "read/time/moment.h"

/* All zeroes is this host's own record, whole. The input borrows the texts. */
struct lb_input_request {
	char *const *paths; /* files and directories; "-" is standard input */
	size_t path_count;
	const char *directory; /* without paths: the recorder's, or NULL for the default */
	const char *host;      /* optional: only this one's files */

	/* Of an archive, only the files of this time are opened, with that much on either side. */
	struct lb_moment since, until;
	uint64_t before, after;
	/* Spares a recorder the search for what has not ended, which is most of its work. */
	bool skips_ongoing;

	struct lb_perf_options perf;
	/* Optional. Is told how far each pass over several files has come, and last that it is
	 * done. */
	void (*progress)(uint64_t done, uint64_t total);
};
