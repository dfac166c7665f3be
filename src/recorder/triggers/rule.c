#include "recorder/triggers/rule.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "host/events/tracefs.h"
#include "model/rdma_counter.h"

#define MAX_RULES 64

enum threshold_type {
	NO_THRESHOLD,
	PERCENT,
	FACTOR,
	COUNT,
	DURATION,
};

struct kind {
	const char *names[4]; /* its own first */
	enum threshold_type threshold_type;
	bool any_subject;
	double usual_threshold; /* 0 where one must be given */
	const char *const *subjects;
	const char *example;
};

static const char *const resources[] = {"cpu", "memory", "io", NULL};
static const char *const states[] = {"sleeping", "io", "runnable", NULL};

static const struct kind kinds[LB_TRIGGER_KIND_COUNT] = {
	[LB_TRIGGER_CRASH] = {{"crash"}, .example = "crash@web"},
	[LB_TRIGGER_OOM] = {{"oom"}, .example = "oom@web"},
	[LB_TRIGGER_REQUEST] = {{"request", "mark"}, .example = "request@web"},
	[LB_TRIGGER_THROTTLING] = {{"throttling", "throttle", "throttled"},
				   PERCENT,
				   .usual_threshold = 0.25,
				   .example = "throttling:25%"},
	[LB_TRIGGER_PRESSURE] = {{"pressure", "psi"},
				 PERCENT,
				 .usual_threshold = 0.25,
				 .subjects = resources,
				 .example = "pressure:memory:10%"},
	[LB_TRIGGER_SPIKE] = {{"spike", "cpu", "cpu-spike"},
			      FACTOR,
			      .usual_threshold = 4,
			      .example = "spike:3x"},
	[LB_TRIGGER_RDMA] = {{LB_RDMA_TRIGGER},
			     COUNT,
			     .usual_threshold = 1,
			     .any_subject = true,
			     .example = "rdma:10"},
	[LB_TRIGGER_WAIT] = {{"wait"}, DURATION, .subjects = states, .example = "wait:io:500ms"},
	[LB_TRIGGER_SPAN] = {{"span"},
			     DURATION,
			     .any_subject = true,
			     .example = "span:checkout:200ms"},
	[LB_TRIGGER_TRACEPOINT] = {{"tracepoint"},
				   COUNT,
				   .usual_threshold = 1,
				   .any_subject = true,
				   .example = "tracepoint:tcp:tcp_retransmit_skb:100"},
	[LB_TRIGGER_STALL] =
		{
			{"stall"},
			DURATION,
			.usual_threshold = LB_SECOND,
			.example = "stall:500ms",
		},
	[LB_TRIGGER_CRASH_LOOP] =
		{
			{"crashloop", "crash-loop", "crash_loop"},
			COUNT,
			.usual_threshold = 3,
			.example = "crashloop:5",
		},
};

static const struct {
	const char *spec;
	bool only_unattended;
} defaults[] = {
	{"crash"},
	{"oom"},
	{"request"},
	{"throttling", true},
	{"pressure:memory", true},
	{"spike", true},
	{"rdma", true},
	{"stall", true},
	{"crashloop", true},
};

const char *lb_trigger_kind_name(enum lb_trigger_kind kind)
{
	return kinds[kind].names[0];
}

static struct lb_error *parse_kind(const char *word, enum lb_trigger_kind *found)
{
	const char *names[LB_TRIGGER_KIND_COUNT + 1] = {0};

	for (enum lb_trigger_kind kind = 0; kind < LB_TRIGGER_KIND_COUNT; kind++) {
		names[kind] = kinds[kind].names[0];
		for (const char *const *alias = kinds[kind].names; *alias; alias++)
			if (strcasecmp(word, *alias) == 0)
				word = names[kind];
	}
	return lb_parse_choice(word, names, found);
}

static struct lb_error *parse_threshold(enum threshold_type type, const char *text, double *value)
{
	uint64_t whole;

	switch (type) {
	case PERCENT:
		return lb_parse_percentage(text, value);
	case FACTOR:
		return lb_parse_real(text, "x", 1, value)
			       ? NULL
			       : lb_error_usage("'%s' is not a factor above 1", text);
	case COUNT:
		LB_TRY(lb_parse_count(text, 1, INT64_MAX, &whole));
		*value = whole;
		return NULL;
	case DURATION:
		LB_TRY(lb_parse_duration(text, &whole));
		*value = whole;
		return NULL;
	default:
		return lb_error_usage("this trigger has no threshold");
	}
}

static struct lb_error *set_subject(struct lb_trigger_rule *rule, const char *subject)
{
	const struct kind *kind = &kinds[rule->kind];
	LB_OWNED(lb_tracepoint) tracepoint = NULL;
	unsigned choice;

	if (rule->kind == LB_TRIGGER_TRACEPOINT) {
		if (!*subject)
			return lb_error_usage("the tracepoint's name is missing");
		LB_TRY(lb_tracepoint_find(subject, &tracepoint));
		subject = tracepoint->name;
	} else if (*subject && kind->subjects) {
		LB_TRY(lb_parse_choice(strcasecmp(subject, "mem") ? subject : "memory",
				       kind->subjects, &choice));
		subject = kind->subjects[choice];
	} else if (*subject && !kind->any_subject) {
		return lb_error_usage("'%s' means nothing to this trigger", subject);
	}
	if (strlen(subject) >= sizeof(rule->subject))
		return lb_error_usage("'%s' is too long", subject);
	lb_copy_text(rule->subject, sizeof(rule->subject), subject);
	return NULL;
}

/* Between the kind and the container. A last part that starts like a number is the threshold. */
static struct lb_error *parse_details(struct lb_trigger_rule *rule, char *details)
{
	const struct kind *kind = &kinds[rule->kind];
	char *last = details + strlen(details);

	while (last > details && !strchr(":=>", last[-1]))
		last--;
	rule->threshold = kind->usual_threshold;
	if (isdigit((uint8_t)*last) || *last == '.') {
		LB_TRY(parse_threshold(kind->threshold_type, last, &rule->threshold));
		last[last > details ? -1 : 0] = '\0';
	}
	if (kind->threshold_type && !rule->threshold)
		return lb_error_usage("this trigger needs a threshold");
	return set_subject(rule, details);
}

static struct lb_error *split_container(char *spec, struct lb_trigger_rule *rule)
{
	char *long_form = strcasestr(spec, "container=");
	char *start = long_form && long_form > spec ? long_form - 1 : strchr(spec, '@');

	if (!start)
		return NULL;

	const char *name = start + (*start == '@' ? 1 : strlen(",container="));

	if (!*name || strlen(name) >= sizeof(rule->container))
		return lb_error_usage("'%s' is not a container's name", name);
	lb_copy_text(rule->container, sizeof(rule->container), name);
	*start = '\0';
	return NULL;
}

/* Or "span: checkout" would wait for ever for a name that starts with a space. */
static void drop_spaces_at_separators(char *spec)
{
	char *out = spec;

	for (const char *at = spec; *at; at++) {
		bool beside = out == spec || strchr(":=>@", out[-1]) ||
			      strchr(":=>@", at[strspn(at, " ")]);

		if (*at != ' ' || !beside)
			*out++ = *at;
	}
	*out = '\0';
}

static struct lb_error *parse_rule(const char *text, struct lb_trigger_rule *rule)
{
	LB_AUTOFREE char *spec = strdup(text);

	if (!spec)
		return lb_error_no_memory();
	drop_spaces_at_separators(spec);
	LB_TRY(split_container(spec, rule));
	if (strstr(rule->container, ", "))
		return lb_error_hint(lb_error_usage("'%s' is a list", text),
				     "give each trigger by itself, for one container or glob");

	char *details = spec + strcspn(spec, ":=>");

	if (*details)
		*details++ = '\0';
	LB_TRY(parse_kind(spec, &rule->kind));

	struct lb_error *error = parse_details(rule, details);

	return error && !error->hint
		       ? lb_error_hint(error, "write it like %s", kinds[rule->kind].example)
		       : error;
}

struct lb_error *lb_option_trigger(const char *text, void *field)
{
	struct lb_rules *rules = field;
	struct lb_trigger_rule rule = {0};

	if (lb_means_off(text)) {
		rules->items.count = 0;
		rules->no_defaults = true;
		return NULL;
	}
	if (rules->items.count >= MAX_RULES)
		return lb_error_usage("there can be at most %d triggers", MAX_RULES);
	LB_TRY(parse_rule(text, &rule));
	if (rule.kind == LB_TRIGGER_RDMA && rule.container[0])
		return lb_error_usage("RDMA counters are the host's, not a container's");
	return lb_vector_push(&rules->items, rule) ? NULL : lb_error_no_memory();
}

struct lb_error *lb_rules_add_defaults(struct lb_rules *rules, bool unattended)
{
	uint32_t given = 0;

	lb_vector_for_each(rule, &rules->items)
		given |= 1u << rule->kind;
	for (size_t i = 0; i < LB_COUNT(defaults) && !rules->no_defaults; i++) {
		struct lb_trigger_rule rule = {0};

		LB_TRY(parse_rule(defaults[i].spec, &rule));
		if (!(given >> rule.kind & 1) && (unattended || !defaults[i].only_unattended) &&
		    !lb_vector_push(&rules->items, rule))
			return lb_error_no_memory();
	}
	return NULL;
}
