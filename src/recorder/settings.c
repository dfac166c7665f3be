#include "recorder/settings.h"

#include "base/clock.h"
#include "base/units.h"
#include "host/cpus.h"
#include "store/history.h"

#define USUAL_HISTORY_SIZE (64 * LB_MIB)
/* Generous, since the cpu stream gets only its share of the history. */
#define BYTES_A_SAMPLE 100

static struct lb_error *parse_history(const char *text, void *field)
{
	uint64_t *span = field;

	LB_TRY(lb_parse_duration(text, span));
	return *span ? NULL : lb_error_usage("a history of no time would hold nothing");
}

static struct lb_error *parse_history_size(const char *text, void *field)
{
	uint64_t *size = field;

	LB_TRY(lb_parse_size(text, size));
	if (*size < LB_HISTORY_MIN_SIZE || *size > LB_HISTORY_MAX_SIZE)
		return lb_error_usage("'%s' is not from %s to %s", text,
				      lb_format_size(LB_HISTORY_MIN_SIZE).text,
				      lb_format_size(LB_HISTORY_MAX_SIZE).text);
	return NULL;
}

#define AT(member) offsetof(struct lb_recorder_settings, member)

const struct lb_option lb_recorder_options[] = {
	{"history", 0, "DURATION", parse_history, AT(history), "how far back to keep (default 5m)"},
	{"history-size", 0, "SIZE", parse_history_size, AT(history_size),
	 "the most space that it takes (default 64MiB, more on a host with many CPUs)"},
	{0},
};

void lb_recorder_settings_init(struct lb_recorder_settings *settings)
{
	*settings = (struct lb_recorder_settings){.history = 5 * LB_MINUTE};
	lb_capture_settings_init(&settings->capture);
}

void lb_recorder_settings_release(struct lb_recorder_settings *settings)
{
	lb_capture_settings_release(&settings->capture);
}

uint64_t lb_history_size_of(const struct lb_recorder_settings *settings)
{
	double samples = (double)settings->history / LB_SECOND * settings->capture.frequency *
			 lb_cpus_online();

	if (settings->history_size)
		return settings->history_size;
	return LB_MAX(USUAL_HISTORY_SIZE, LB_MIN(samples * BYTES_A_SAMPLE, LB_GIB));
}
