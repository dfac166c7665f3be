/* The recorder's account of itself, and of what it saved. */
#pragma once

#include <jansson.h>

#include "recorder/recorder.h"

/* The object that `lookback status --format json` prints. NULL without memory. */
json_t *lb_recorder_status(const struct lb_recorder *recorder);

/* How far back a stream really goes: a storm may have filled its share sooner. */
uint64_t lb_recorder_covered(const struct lb_recorder *recorder, enum lb_stream stream,
			     uint64_t now);

/* The archive's, with the history that is not yet sealed. */
struct lb_archive_reach lb_recorder_reach(const struct lb_recorder *recorder, uint64_t now);

struct lb_summary {
	char text[256];
};

/* "1,204 samples and 3 waits from 2 containers over 6.1 s, nothing lost" */
struct lb_summary lb_summarize_save(const struct lb_save *save);
