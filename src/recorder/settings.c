#include "recorder/settings.h"

#include "base/clock.h"
#include "base/units.h"
#include "host/cpus.h"
#include "ship/hook.h"
#include "store/history/history.h"

#define USUAL_HISTORY_SIZE (64 * LB_MIB)
/* Generous, since the cpu stream gets only its share of the history. */
#define BYTES_A_SAMPLE 140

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

static struct lb_error *parse_cpu_budget(const char *text, void *field)
{
	uint64_t *budget = field;
	double share;

	*budget = UINT64_MAX;
	if (lb_means_off(text))
		return NULL;
	LB_TRY(lb_parse_percentage(text, &share));
	*budget = LB_MAX(share * LB_SECOND + 0.5, 1);
	return NULL;
}

static struct lb_error *parse_memory_budget(const char *text, void *field)
{
	uint64_t *budget = field;

	*budget = UINT64_MAX;
	if (lb_means_off(text))
		return NULL;
	LB_TRY(lb_parse_size(text, budget));
	return *budget < LB_MIB ? lb_error_usage("'%s' is less than 1 MiB", text) : NULL;
}

static struct lb_error *parse_keep(const char *text, void *field)
{
	uint64_t *span = field;

	*span = 0;
	return lb_means_off(text) ? NULL : lb_parse_duration(text, span);
}

static struct lb_error *parse_keep_size(const char *text, void *field)
{
	uint64_t *size = field;

	LB_TRY(lb_parse_size(text, size));
	if (*size < LB_ARCHIVE_MIN_SIZE)
		return lb_error_hint(lb_error_usage("'%s' is less than %s", text,
						    lb_format_size(LB_ARCHIVE_MIN_SIZE).text),
				     "--keep off turns the archive off");
	return NULL;
}

static struct lb_error *parse_hook(const char *text, void *field)
{
	LB_TRY(lb_hook_check(text));
	return lb_option_text(text, field);
}

#define AT(member) offsetof(struct lb_recorder_settings, member)

const struct lb_option lb_recorder_options[] = {
	{"history", 0, "DURATION", parse_history, AT(history), "how far back to keep (default 5m)"},
	{"history-size", 0, "SIZE", parse_history_size, AT(history_size),
	 "the most space that it takes (default 64MiB, more on a host with many CPUs)"},
	{"cpu-budget", 0, "PERCENT|off", parse_cpu_budget, AT(cpu_budget),
	 "lower the default frequency while the recorder uses more than this much of one CPU "
	 "(default 5% for each CPU, up to 50%)"},
	{"memory-budget", 0, "SIZE|off", parse_memory_budget, AT(memory_budget),
	 "and while it uses more memory than this, with the kernel's rings and BPF maps (default "
	 "256MiB "
	 "more than those and a history that is kept in memory)"},
	{"config", 'c', "FILE", lb_option_text, AT(config),
	 "read settings from FILE, one NAME = VALUE a line; flags win over it"},
	{0},
};

const struct lb_option lb_archive_options[] = {
	{"keep", 0, "DURATION|off", parse_keep, AT(keep.span),
	 "how much recorded time DIR/archive holds (default 24h)"},
	{"keep-size", 0, "SIZE", parse_keep_size, AT(keep.size),
	 "the most space that it takes (default 1GiB, or 5% of the file system if that is less)"},
	{"keep-detail", 0, "DURATION", lb_option_duration, AT(keep.detail),
	 "the newest part, which has every event; the rest is thinned as far as the space needs "
	 "(default 1h)"},
	{0},
};

const struct lb_option lb_trigger_options[] = {
	{"trigger", 't', "SPEC", lb_option_trigger, AT(triggers),
	 "save a snapshot on crash, crashloop[:3], oom, request, stall[:1s], throttling[:25%], "
	 "pressure[:cpu|memory|io][:25%], "
	 "spike[:4x], rdma[:1], wait[:STATE]:DURATION, span[:NAME]:DURATION or "
	 "tracepoint:GROUP:NAME[:COUNT]; add @CONTAINER to limit it; may be repeated; none turns "
	 "the default ones off"},
	{"before", 0, "DURATION", lb_option_duration, AT(before),
	 "how much to save from before a trigger (default 30s)"},
	{"after", 0, "DURATION", lb_option_duration, AT(after), "and from after it (default 2s)"},
	{"cooldown", 0, "DURATION", lb_option_duration, AT(cooldown),
	 "the least time between two snapshots for one container and trigger (default 1m)"},
	{"quota", 0, "SIZE", lb_option_size, AT(quota),
	 "the most that triggered snapshots take; whoever has most loses their oldest (default "
	 "1GiB)"},
	{"hook", 0, "PROGRAM", parse_hook, AT(hook),
	 "run PROGRAM with each triggered snapshot's path"},
	{"hook-timeout", 0, "DURATION", lb_option_duration, AT(hook_timeout),
	 "kill a hook that runs longer (default 1m)"},
	{0},
};

void lb_recorder_settings_init(void *described)
{
	struct lb_recorder_settings *settings = described;

	*settings = (struct lb_recorder_settings){
		.history = 5 * LB_MINUTE,
		.keep = {.span = 24 * LB_HOUR, .detail = LB_HOUR},
		.before = 30 * LB_SECOND,
		.after = 2 * LB_SECOND,
		.cooldown = LB_MINUTE,
		.quota = LB_GIB,
		.hook_timeout = LB_MINUTE,
	};
	lb_capture_settings_init(&settings->capture);
}

static struct lb_error *sample_tracepoint(struct lb_event_choices *events, const char *name)
{
	for (size_t i = 0; i < events->count; i++)
		if (strcmp(events->items[i].name, name) == 0)
			return NULL;
	return lb_option_event(name, events);
}

struct lb_error *lb_recorder_settings_finish(struct lb_recorder_settings *settings, bool unattended)
{
	/* The rings count against that budget, and no lower rate would shrink them. */
	if (settings->memory_budget && settings->memory_budget != UINT64_MAX &&
	    !settings->capture.ring_budget)
		settings->capture.ring_budget =
			LB_MAX(settings->memory_budget / 2, lb_cpus_online() * LB_MIB);
	LB_TRY(lb_rules_add_defaults(&settings->triggers, unattended));
	lb_vector_for_each(rule, &settings->triggers.items) {
		uint64_t shortest_wait = settings->capture.waits;

		if (rule->kind == LB_TRIGGER_TRACEPOINT)
			LB_TRY(sample_tracepoint(&settings->capture.events, rule->subject));
		if (rule->kind == LB_TRIGGER_WAIT &&
		    (!shortest_wait || rule->threshold < shortest_wait))
			return lb_error_usage("a trigger on waits of %s needs --waits to keep them",
					      lb_format_duration(rule->threshold).text);
	}
	return NULL;
}

void lb_recorder_settings_release(void *described)
{
	lb_vector_release(&((struct lb_recorder_settings *)described)->triggers.items);
}

uint64_t lb_history_size_of(const struct lb_recorder_settings *settings)
{
	double samples = (double)settings->history / LB_SECOND * settings->capture.frequency *
			 lb_cpus_online();

	if (settings->history_size)
		return settings->history_size;
	return LB_MAX(USUAL_HISTORY_SIZE, LB_MIN(samples * BYTES_A_SAMPLE, LB_GIB));
}
