/* An incident in words: its cause, then those who suffered, from the nearest to the furthest. */
#include "explain/incident.h"

#include "base/text.h"
#include "explain/holdup.h"

#define MOST_VICTIMS 4
#define LEAST_PART 0.02		  /* of the harm, for a line of its own */
#define ROLL_OUT (10 * LB_SECOND) /* from a container's start to its taking the load */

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

/* A disk's or a connection's other users are part of the picture. */
static lb_id scope_of(const struct lb_diagnosis *diagnosis, const struct lb_suspect *suspect)
{
	lb_id container =
		suspect->stream == LB_STREAM_WAIT ? suspect->affected : suspect->container;

	if (!container || suspect->stream == LB_STREAM_DISK || suspect->stream == LB_STREAM_NETWORK)
		return 0;
	return lb_member_at(&diagnosis->evidence->services, container, suspect->range.until);
}

static void put_command(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			const struct lb_suspect *suspect)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	lb_id scope = scope_of(diagnosis, suspect);

	lb_buffer_printf(out, "lookback report");
	lb_input_put_operands(evidence->input, out);
	if (suspect->stream != LB_STREAM_CPU)
		lb_buffer_printf(out, " --stream %s", lb_stream_schemas[suspect->stream].name);
	if (scope) {
		lb_buffer_printf(out, " --container ");
		lb_put_shell_word(out, selector_of(diagnosis, scope));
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

/* Whether the finding's first sentence says all that a hold-up's own would. */
static bool is_told_by_root(const struct lb_incident *incident, const struct lb_suspect *suspect)
{
	const struct lb_trace *trace = &suspect->trace;
	const struct lb_interval *root = incident->cause->trace.wait;

	if (!root || !trace->wait || trace->task != trace->wait->task || trace->chain.count != 1 ||
	    trace->lock || trace->root == LB_ROOT_DEADLOCK)
		return false;
	/* All the threads of a process stop together. */
	if (trace->root == LB_ROOT_STOPPED)
		return trace->container == root->container &&
		       lb_range_length(suspect->range) < 2 * lb_range_length(root->range);
	return trace->wait == root &&
	       lb_range_length(suspect->range) == lb_range_length(root->range);
}

static bool is_victim(const struct lb_incident *incident, const struct lb_suspect *suspect)
{
	return lb_follows_from(suspect, incident->cause) && !suspect->is_aside &&
	       !is_told_by_root(incident, suspect) &&
	       (suspect->harm ||
		(suspect->trace.wait &&
		 (!incident->harm || suspect->affected != incident->cause->container))) &&
	       (suspect->harm + suspect->cost >= LEAST_PART * incident->harm ||
		suspect->kind == LB_FINDING_SPAN);
}

static struct lb_chain chain_of(const struct lb_suspect *victim, const struct lb_suspect *cause)
{
	struct lb_chain chain = victim->trace.chain;

	if (!chain.count && victim->kind != LB_FINDING_RDMA)
		lb_chain_extend(&chain, victim->affected);
	if (cause->outside || cause->kind == LB_FINDING_RDMA)
		return chain;
	if (cause->kind == LB_FINDING_CPU && !victim->trace.wait)
		lb_chain_extend(&chain, cause->affected);
	lb_chain_extend(&chain, cause->container);
	return chain;
}

static size_t distance_of(const struct lb_suspect *victim)
{
	return victim->kind == LB_FINDING_SPAN ? LB_LONGEST_CHAIN + 1 : victim->trace.chain.count ?: LB_LONGEST_CHAIN;
}

/* The worst that happened to a container that has no line yet. Its spans count apart. */
static const struct lb_suspect *next_victim(const struct lb_diagnosis *diagnosis,
					    const struct lb_incident *incident,
					    const struct lb_suspect **chosen, size_t count)
{
	const struct lb_suspect *worst = NULL;

	lb_vector_for_each(suspect, &diagnosis->suspects) {
		bool has_line = suspect == incident->cause && !suspect->trace.wait;

		for (size_t i = 0; i < count; i++)
			has_line |= chosen[i]->affected == suspect->affected &&
				    (chosen[i]->kind == LB_FINDING_SPAN) ==
					    (suspect->kind == LB_FINDING_SPAN);
		if (!has_line && is_victim(incident, suspect) &&
		    (!worst || suspect->harm + suspect->cost > worst->harm + worst->cost))
			worst = suspect;
	}
	return worst;
}

static struct lb_chain put_victims(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
				   const struct lb_incident *incident,
				   const struct lb_suspect *cause)
{
	const struct lb_suspect *chosen[MOST_VICTIMS];
	struct lb_chain longest = chain_of(incident->cause, cause);
	size_t count = 0;

	while (count < MOST_VICTIMS &&
	       (chosen[count] = next_victim(diagnosis, incident, chosen, count))) {
		struct lb_chain chain = chain_of(chosen[count++], cause);

		if (chain.count > longest.count)
			longest = chain;
	}
	for (size_t distance = 1; distance <= LB_LONGEST_CHAIN + 1; distance++)
		for (size_t i = 0; i < count; i++) {
			const struct lb_suspect *victim = chosen[i];

			if (distance_of(victim) != distance)
				continue;
			lb_buffer_put(out, victim->summary.bytes, victim->summary.size);
			lb_buffer_put(out, "", 1);
		}
	return longest;
}

static void put_replacement(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			    const struct lb_suspect *cause)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_service *service = lb_service_find(&evidence->services, cause->container);
	struct lb_range start = lb_range_widen(
		(struct lb_range){cause->range.since, cause->range.since}, ROLL_OUT, ROLL_OUT / 2);

	for (size_t i = 1;
	     service && cause->kind != LB_FINDING_PROCESS && i < service->members.count; i++) {
		const struct lb_lifetime *new = &service->members.items[i], *old = new - 1;
		lb_id image = lb_get_container(evidence->catalog, new->container)->image;
		lb_id old_image = lb_get_container(evidence->catalog, old->container)->image;

		if (!lb_range_holds(start, new->seen.since) ||
		    new->seen.since > cause->range.until ||
		    old->seen.until + ROLL_OUT < new->seen.since)
			continue;
		if (image && old_image && image != old_image)
			lb_buffer_printf(out, "It began when %s replaced %s",
					 lb_say_string(diagnosis, image),
					 lb_say_string(diagnosis, old_image));
		else
			lb_buffer_printf(out, "It began when %s was started anew",
					 lb_say_container(diagnosis, cause->container));
		lb_end_line(out, ", at %s.",
			    lb_format_time(evidence->meta, new->seen.since, 1).text);
		return;
	}
}

struct lb_error *lb_tell_incident(const struct lb_diagnosis *diagnosis,
				  const struct lb_incident *incident,
				  struct lb_explanation *explanation)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer command = {0}, detail = {0};
	LB_SUSPECT root = {0};
	struct lb_suspect *cause = incident->cause->trace.wait ? &root : incident->cause;
	struct lb_finding *finding = lb_vector_append(&explanation->findings);

	if (!finding)
		return lb_error_no_memory();
	if (cause == &root)
		lb_tell_root(&root, diagnosis, incident->cause);
	if (cause == &root || incident->repeats)
		cause->range = incident->range;
	lb_buffer_put(&detail, cause->detail.bytes, cause->detail.size);
	put_replacement(&detail, diagnosis, cause);

	struct lb_chain chain = put_victims(&detail, diagnosis, incident, cause);

	if (incident->repeats)
		lb_end_line(&detail, "It happened %s times; these figures are of the worst.",
			    lb_say_count(incident->repeats + 1).text);
	for (size_t i = 0; i < chain.count; i++)
		chain.containers[i] =
			lb_member_at(&evidence->services, chain.containers[i], cause->range.until);
	put_command(&command, diagnosis, cause);
	*finding = (struct lb_finding){
		cause->kind,
		cause->range,
		lb_member_at(&evidence->services, cause->container, cause->range.until),
		cause->function,
		cause->stream,
		strdup(lb_buffer_text(&cause->summary)),
		join_lines(&detail),
		strdup(lb_buffer_text(&command)),
		chain,
		incident->score,
		scope_of(diagnosis, cause),
	};
	return finding->summary && finding->detail && finding->command && !command.failed &&
			       !cause->summary.failed && !cause->detail.failed
		       ? NULL
		       : lb_error_no_memory();
}
