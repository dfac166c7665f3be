/*
 * Puts causes above their symptoms, and otherwise the costlier first.
 *
 * One incident sets off several detectors, and its symptoms often cost more than it does: ten
 * threads wait for a lock whose holder ran for a second. So rules say which kind of suspect can
 * explain which, when they overlap in time. A suspect is scored with all that follows from it, and
 * none is listed before its cause.
 */
#include "base/text.h"
#include "explain/detector.h"

#define MOST_FINDINGS 5
#define TRIGGER_WEIGHT 100
#define ONSET_SLACK (300 * LB_MILLISECOND) /* how well the start of a burst can be placed */
#define LEAST_OVERLAP 0.4		   /* of the symptom */

static bool hurts(const struct lb_suspect *cause, lb_id container)
{
	if (cause->kind == LB_FINDING_CONTENTION)
		return cause->linked == container ||
		       (!cause->outside && cause->container == container);
	return cause->kind == LB_FINDING_RDMA || cause->container == container;
}

static bool explains_wait(const struct lb_suspect *cause, const struct lb_suspect *wait)
{
	if (wait->dependence == LB_DEPENDS_ON_NOTHING || cause->kind == LB_FINDING_SPAN)
		return false;
	/* What began later did not start it, whatever else it did. */
	if (cause->kind == LB_FINDING_CPU && cause->range.since > wait->range.since + ONSET_SLACK)
		return false;
	if (cause->kind == LB_FINDING_WAIT && cause->dependence >= wait->dependence)
		return wait->only_as_symptom && !cause->only_as_symptom;
	/* A packet wakes a thread without telling who sent it. */
	if (wait->dependence == LB_DEPENDS_ON_INPUT && !cause->outside)
		return true;
	return cause->kind != LB_FINDING_RDMA &&
	       (hurts(cause, wait->container) || hurts(cause, wait->linked));
}

static bool explains(const struct lb_suspect *cause, const struct lb_suspect *symptom)
{
	bool same = cause->container == symptom->container && !cause->outside && !symptom->outside;
	bool storm = cause->kind == LB_FINDING_FAULTS && cause->in_kernel;

	if (cause == symptom || cause->death || symptom->death || cause->only_as_symptom ||
	    lb_range_overlap(cause->range, symptom->range) <
		    LEAST_OVERLAP * lb_range_length(symptom->range))
		return false;
	switch (symptom->kind) {
	case LB_FINDING_CPU:
		return same && (storm || cause->kind == LB_FINDING_CONTENTION ||
				cause->kind == LB_FINDING_THROTTLING);
	case LB_FINDING_FAULTS:
		return same && !symptom->in_kernel && cause->kind == LB_FINDING_CPU;
	case LB_FINDING_CONTENTION:
		/* Without BPF, time held by a quota looks like any other queueing. */
		return (same && storm) || (cause->kind == LB_FINDING_THROTTLING &&
					   cause->container == symptom->linked);
	case LB_FINDING_WAIT:
		return explains_wait(cause, symptom);
	case LB_FINDING_SPAN:
		/* Of two nested spans, the inner is nearer to the cause. */
		return cause->kind == LB_FINDING_SPAN
			       ? same && lb_range_length(cause->range) <
						 lb_range_length(symptom->range)
			       : hurts(cause, symptom->container);
	default:
		return false;
	}
}

/* On a busy host something stands out at any moment, but the question is about this. */
static bool is_about_trigger(const struct lb_diagnosis *diagnosis, const struct lb_suspect *suspect)
{
	const struct lb_trigger_info *trigger = &diagnosis->evidence->meta->trigger;
	lb_id victim =
		suspect->kind == LB_FINDING_CONTENTION ? suspect->linked : suspect->container;
	lb_id name = lb_get_container(diagnosis->evidence->catalog, victim)->name;

	if (!trigger->kind || suspect->only_as_symptom)
		return false;
	return trigger->container ? strcmp(trigger->container, lb_say_string(diagnosis, name)) == 0
				  : strcmp(trigger->kind, lb_finding_kind_name(suspect->kind)) == 0;
}

struct entry {
	struct lb_suspect *suspect;
	double score;
	size_t place; /* from 1; 0 until it has one */
};

struct ranking {
	struct entry *all;
	size_t count;
};

/* A suspect answers for all that follows from it. */
static double cost_with_symptoms(struct ranking ranking, size_t index, bool *counted)
{
	double cost = ranking.all[index].suspect->cost;

	counted[index] = true;
	for (size_t i = 0; i < ranking.count; i++)
		if (!counted[i] && explains(ranking.all[index].suspect, ranking.all[i].suspect))
			cost += cost_with_symptoms(ranking, i, counted);
	return cost;
}

/* The best placed of its causes, or else one that has no place yet. */
static const struct entry *cause_of(struct ranking ranking, const struct entry *symptom,
				    bool placed)
{
	const struct entry *found = NULL;

	for (const struct entry *other = ranking.all; other < ranking.all + ranking.count; other++)
		if (!!other->place == placed && explains(other->suspect, symptom->suspect) &&
		    (!found || other->place < found->place))
			found = other;
	return found;
}

static struct entry *next_to_list(struct ranking ranking, bool even_idleness)
{
	struct entry *best = NULL;

	for (struct entry *one = ranking.all; one < ranking.all + ranking.count; one++) {
		if (one->place || cause_of(ranking, one, false) ||
		    (one->suspect->only_as_symptom && !even_idleness &&
		     !cause_of(ranking, one, true)))
			continue;
		if (!best || one->score > best->score)
			best = one;
	}
	return best;
}

static void put_time(struct lb_buffer *out, const struct lb_input *input, uint64_t time)
{
	const struct lb_meta *meta = lb_input_meta(input);
	/* A time of day would be ambiguous in a recording this long, or in one that goes on. */
	bool dated = LB_MAX(lb_range_length(meta->covered),
			    lb_range_length(lb_input_reach(input))) > 12 * LB_HOUR ||
		     lb_input_members(input)->files.directory;

	lb_put_shell_word(out, (dated ? lb_format_date : lb_format_time)(meta, time, 3).text);
}

/* NAME#2 counts among the files that are open, and the command will open fewer. */
static const char *selector_of(const struct lb_diagnosis *diagnosis, lb_id id)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_container *container = lb_get_container(evidence->catalog, id);
	const char *label = lb_say_container(diagnosis, id);

	if (!lb_members_are_archive(lb_input_members(evidence->input)) ||
	    label == lb_get_string(evidence->catalog, container->name))
		return label;
	return lb_get_string(evidence->catalog,
			     container->runtime_id ?: container->cgroup ?: container->name);
}

static void put_command(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			const struct lb_suspect *suspect)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	lb_id container = suspect->outside ? suspect->linked : suspect->container;

	lb_buffer_printf(out, "lookback report");
	lb_input_put_operands(evidence->input, out);
	if (suspect->stream != LB_STREAM_CPU)
		lb_buffer_printf(out, " --stream %s", lb_stream_schemas[suspect->stream].name);
	if (container) {
		lb_buffer_printf(out, " --container ");
		lb_put_shell_word(out, selector_of(diagnosis, container));
	}
	lb_buffer_printf(out, " --since ");
	put_time(out, evidence->input, suspect->range.since);
	lb_buffer_printf(out, " --until ");
	put_time(out, evidence->input, lb_range_widen(suspect->range, 0, LB_MILLISECOND - 1).until);
}

/* NULL without memory. */
static char *join_lines(const struct lb_buffer *lines)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer joined = {0};

	for (size_t i = 0; i + 1 < lines->size; i++) {
		char byte = lines->bytes[i];

		lb_buffer_printf(&joined, byte == '\n' ? "\\x%02x" : "%c", byte ? byte : '\n');
	}

	const char *text = lb_buffer_text(&joined);

	return joined.failed || lines->failed ? NULL : strdup(text);
}

static struct lb_error *add_finding(struct lb_explanation *explanation,
				    const struct lb_diagnosis *diagnosis,
				    struct lb_suspect *suspect)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer command = {0};
	struct lb_finding *finding = lb_vector_append(&explanation->findings);

	put_command(&command, diagnosis, suspect);
	if (!finding)
		return lb_error_no_memory();
	*finding = (struct lb_finding){
		suspect->kind,
		suspect->range,
		suspect->container,
		suspect->function,
		suspect->stream,
		strdup(lb_buffer_text(&suspect->summary)),
		join_lines(&suspect->detail),
		strdup(lb_buffer_text(&command)),
	};
	return finding->summary && finding->detail && finding->command && !command.failed
		       ? NULL
		       : lb_error_no_memory();
}

struct lb_error *lb_rank_suspects(struct lb_diagnosis *diagnosis,
				  struct lb_explanation *explanation)
{
	size_t count = diagnosis->suspects.count;
	LB_AUTOFREE struct entry *all = calloc(count + 1, sizeof(*all));
	LB_AUTOFREE bool *counted = malloc(count + 1);
	struct ranking ranking = {all, count};
	struct entry *next;

	if (!all || !counted)
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		all[i].suspect = &diagnosis->suspects.items[i];
		if (is_about_trigger(diagnosis, all[i].suspect))
			all[i].suspect->cost *= TRIGGER_WEIGHT;
	}
	for (size_t i = 0; i < count; i++)
		all[i].score = cost_with_symptoms(ranking, i, memset(counted, 0, count));
	while (explanation->findings.count < MOST_FINDINGS &&
	       (next = next_to_list(ranking, diagnosis->focus.even_start_up))) {
		const struct entry *cause = cause_of(ranking, next, true);

		if (cause)
			lb_end_line(&next->suspect->detail, "This is probably part of finding %zu.",
				    cause->place);
		LB_TRY(add_finding(explanation, diagnosis, next->suspect));
		next->place = explanation->findings.count;
	}
	return NULL;
}
