#include "explain/holdup.h"

#include "base/text.h"

#define FAR_SHORTER 5
#define SHORTEST_TIMEOUT (450 * LB_MILLISECOND)

static bool is_name_lookup(const struct lb_diagnosis *diagnosis, const struct lb_interval *wait)
{
	return lb_ends_with(lb_say_string(diagnosis, wait->target), ":53");
}

static void put_far_end(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			const struct lb_interval *wait)
{
	lb_id peer = lb_far_end(diagnosis->evidence, wait->peer, wait->target);

	if (is_name_lookup(diagnosis, wait))
		lb_buffer_printf(out, "a DNS answer from ");
	lb_buffer_printf(out, "%s",
			 lb_service_find(&diagnosis->evidence->services, peer)
				 ? lb_say_container(diagnosis, peer)
			 : wait->target ? lb_say_string(diagnosis, wait->target)
					: "something outside this recording");
}

/* As in "a lock". */
static const char *object_of(const struct lb_interval *wait)
{
	if (wait->activity == LB_ACTIVITY_GIL)
		return "the GIL";
	if (wait->activity == LB_ACTIVITY_GC)
		return "garbage collection";
	switch (wait->nature) {
	case LB_NATURE_PAUSED:
		return "its virtual machine";
	case LB_NATURE_MEMORY:
		return "memory";
	case LB_NATURE_DISK:
		return "a disk";
	case LB_NATURE_LOCK:
	case LB_NATURE_SEMAPHORE:
		return "a lock";
	case LB_NATURE_CONDITION:
		return "another thread";
	case LB_NATURE_CHILD:
		return "a child";
	default:
		return NULL;
	}
}

/* What the thread that ended a wait had kept from it; NULL if that is nothing to hold. */
static const char *held_in(const struct lb_interval *wait)
{
	if (!wait || wait->nature == LB_NATURE_CHILD)
		return NULL;
	/* Runtimes and databases build both on conditions. */
	return wait->nature == LB_NATURE_CONDITION ? "a lock or pool slot" : object_of(wait);
}

/* Appends "waited 2 s for a lock". */
static void put_wait(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		     const struct lb_interval *wait, bool several)
{
	const char *object = object_of(wait);

	lb_buffer_printf(out, "%s %s%s",
			 wait->nature == LB_NATURE_STOPPED	     ? "was stopped or frozen for"
			 : wait->nature == LB_NATURE_SLEEP	     ? "slept for"
			 : object || wait->nature == LB_NATURE_REPLY ? "waited"
								     : "stalled for",
			 several ? "up to " : "", lb_say_time(lb_range_length(wait->range)).text);
	if (object)
		lb_buffer_printf(out, " for %s", object);
	if (wait->nature == LB_NATURE_REPLY) {
		lb_buffer_printf(out, " for ");
		put_far_end(out, diagnosis, wait);
	}
}

void lb_tell_delay(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		   const struct lb_delay *delay)
{
	const struct lb_interval *wait = delay->longest;

	lb_buffer_printf(out, "%s ", lb_say_owner(diagnosis, wait->container, wait->task));
	put_wait(out, diagnosis, wait, delay->count > 1);
	if (!wait->in_loop && wait->nature > LB_NATURE_PAUSED)
		lb_put_function(out, diagnosis, lb_own_function(diagnosis->evidence, wait->stack));
	if (delay->count > 1)
		lb_buffer_printf(out, ", %s times and %s in all", lb_say_count(delay->count).text,
				 lb_say_time(delay->excess).text);
	if (wait->ongoing)
		lb_buffer_printf(out, ", and never went on");
	if (delay->typical)
		lb_buffer_printf(out, "; usually %s",
				 delay->typical < LB_MILLISECOND
					 ? "under 1 ms"
					 : lb_say_time(delay->typical).text);
	lb_buffer_printf(out, ".");
}

/* Whether other code waits through `function` too, unharmed or as a deadlock's mere victim. */
static bool is_helper(const struct lb_evidence *evidence, const struct lb_interval *wait,
		      lb_id function, lb_id caller, const struct lb_interval *rival)
{
	struct lb_row_list rows = lb_waits_of(evidence, wait->container);
	uint32_t last_place = wait->place;

	lb_vector_for_each(row, &rows) {
		const struct lb_interval *other = &evidence->waits.items[*row];

		if (other->place == last_place || other->nature != wait->nature ||
		    (rival ? other->place == rival->place
			   : lb_range_length(other->range) * FAR_SHORTER >
				     lb_range_length(wait->range)))
			continue;
		last_place = other->place;
		if (lb_stack_has_function(evidence->catalog, other->stack, function) &&
		    lb_own_caller(evidence, other->stack, function) != caller)
			return true;
	}
	return false;
}

/* `rival` is the other side of a deadlock, or NULL. */
static lb_id function_of(const struct lb_evidence *evidence, const struct lb_interval *wait,
			 const struct lb_interval *rival)
{
	lb_id function = lb_own_function(evidence, wait->stack);
	lb_id caller = lb_own_caller(evidence, wait->stack, function);

	return caller && is_helper(evidence, wait, function, caller, rival) ? caller : function;
}

static void put_place(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis, lb_id task,
		      lb_id stack)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_blame place = {
		.task = task,
		.frame = lb_frame_of_function(evidence->catalog, stack, cause->function),
		.caller = lb_own_caller(evidence, stack, cause->function)};

	lb_put_task_and_caller(&cause->detail, diagnosis, &place);
}

/* A lock's address or a pipe's number would tell a reader nothing. */
static void put_target(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		       const struct lb_interval *wait)
{
	const char *target = lb_say_string(diagnosis, wait->target);

	if (!wait->target)
		return;
	if (wait->target_kind == LB_TARGET_FILE)
		lb_end_line(out, "The file is %s.", target);
	else if (wait->target_kind == LB_TARGET_CHILD)
		lb_end_line(out, "The child is %s.", target);
	else if (wait->target_kind == LB_TARGET_MEMORY)
		lb_end_line(out, "The kernel held it for %s.", target);
}

static bool runs_event_loop(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_wait_list waits = lb_waits_of_thread(evidence, wait->tid, LB_ALL_TIME);

	lb_vector_for_each(other, &waits)
		if (other->in_loop && (other->connection == LB_CONNECTION_LISTENING ||
				       (other->connection == LB_CONNECTION_ACCEPTED &&
					lb_stack_has_source(evidence->catalog, wait->stack))))
			return true;
	return false;
}

static void put_holding(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
			const struct lb_interval *lock)
{
	lb_buffer_printf(&cause->summary, "held %s", held_in(lock));
	if (lock->container != cause->container)
		lb_buffer_printf(&cause->summary, " that %s needed",
				 lb_say_container(diagnosis, lock->container));
	put_target(&cause->detail, diagnosis, lock);
}

/* All that is known of the holder is where it let go. */
static void tell_holder(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
			const struct lb_trace *trace)
{
	lb_id stack = trace->wait->other == trace->task ? trace->wait->other_stack : 0;

	cause->function = lb_own_function(diagnosis->evidence, stack);
	put_holding(cause, diagnosis, trace->lock);
	lb_buffer_printf(&cause->summary, " for %s%s",
			 lb_say_time(lb_range_length(trace->range)).text,
			 cause->function ? ", and let go" : "");
	lb_put_function(&cause->summary, diagnosis, cause->function);
	if (!cause->function && trace->lock->container == cause->container) {
		cause->function = lb_own_function(diagnosis->evidence, trace->lock->stack);
		if (cause->function)
			lb_buffer_printf(&cause->summary, " that %s needed",
					 lb_say_string(diagnosis, cause->function));
	}
	put_place(cause, diagnosis, trace->task, stack);
	lb_end_line(&cause->detail, "What it did meanwhile was not recorded.");
}

static void tell_wait(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
		      const struct lb_trace *trace)
{
	const struct lb_interval *wait = trace->wait;

	if (trace->lock != wait && held_in(trace->lock)) {
		put_holding(cause, diagnosis, trace->lock);
		lb_buffer_printf(&cause->summary, trace->lock->container == cause->container
							  ? " while it "
							  : ", while it ");
	}
	put_wait(&cause->summary, diagnosis, wait, false);
	cause->function = wait->in_loop ? 0 : function_of(diagnosis->evidence, wait, NULL);
	lb_put_function(&cause->summary, diagnosis, cause->function);
	put_place(cause, diagnosis, wait->task, wait->stack);
	put_target(&cause->detail, diagnosis, wait);
	if (!wait->in_loop && wait->nature != LB_NATURE_STOPPED &&
	    runs_event_loop(diagnosis->evidence, wait))
		lb_end_line(&cause->detail, "Its event loop was blocked meanwhile.");
	if (trace->root == LB_ROOT_REMOTE)
		lb_end_line(&cause->detail, "The far end is not in this recording.");
	else if (cause->kind == LB_FINDING_DISK)
		lb_end_line(&cause->detail,
			    "No recorded container used the disk much more than usual.");
	else if (wait->nature == LB_NATURE_LOCK || wait->nature == LB_NATURE_SEMAPHORE)
		lb_end_line(&cause->detail, "Who held it could not be seen.");
}

static void tell_deadlock(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
			  const struct lb_trace *trace)
{
	const struct lb_interval *wait = trace->wait, *rival = trace->rival;
	lb_id function = function_of(diagnosis->evidence, rival, wait);
	lb_id callers[] = {lb_own_caller(diagnosis->evidence, wait->stack, function),
			   lb_own_caller(diagnosis->evidence, rival->stack, function)};

	cause->function = function_of(diagnosis->evidence, wait, rival);
	lb_buffer_printf(&cause->summary, "%s a deadlock",
			 !wait->ongoing ? "probably had"
			 : wait->holder ? "has"
					: "may have");
	lb_put_function(&cause->summary, diagnosis, cause->function);
	lb_buffer_printf(&cause->detail, "%s %s %s for a lock there, and %s for another",
			 lb_say_task(diagnosis, wait->task).text,
			 wait->ongoing ? "has waited" : "waited",
			 lb_say_time(lb_range_length(wait->range)).text,
			 lb_say_task(diagnosis, rival->task).text);
	lb_put_function(&cause->detail, diagnosis, function);
	lb_end_line(&cause->detail, ".");
	if (function == cause->function && callers[0] && callers[1] && callers[0] != callers[1])
		lb_end_line(&cause->detail, "They came by way of %s and %s.",
			    lb_say_string(diagnosis, callers[0]),
			    lb_say_string(diagnosis, callers[1]));
	if (!wait->ongoing)
		lb_end_line(&cause->detail, "It ended when one of them timed out.");
}

static void tell_shortage(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
			  const struct lb_trace *trace)
{
	bool outside = trace->rival && trace->rival->cause == LB_CAUSE_OUTSIDE;

	cause->kind = LB_FINDING_CONTENTION;
	cause->outside = true;
	cause->container = 0;
	lb_buffer_printf(&cause->summary, "was short of CPU%s",
			 outside ? " because of something outside this recording" : "");
	if (!outside)
		lb_end_line(&cause->detail, "No recorded container used much more than usual.");
}

/* A local reply comes during its sender's call, unless the network holds it. Timeouts are longer.
 */
static bool came_late(const struct lb_evidence *evidence, const struct lb_interval *wait)
{
	struct lb_row_list rows = lb_waits_of(evidence, wait->container);

	if (wait->cause != LB_CAUSE_INTERRUPT || wait->ongoing || !wait->peer ||
	    lb_range_length(wait->range) >= SHORTEST_TIMEOUT)
		return false;
	lb_vector_for_each(row, &rows)
		if (evidence->waits.items[*row].peer == wait->peer &&
		    evidence->waits.items[*row].cause == LB_CAUSE_TASK)
			return true;
	return false;
}

static enum lb_finding_kind kind_of(const struct lb_diagnosis *diagnosis,
				    const struct lb_trace *trace)
{
	switch (trace->root) {
	case LB_ROOT_UNSEEN:
	case LB_ROOT_REMOTE:
		return is_name_lookup(diagnosis, trace->wait) ||
				       came_late(diagnosis->evidence, trace->wait)
			       ? LB_FINDING_NETWORK
			       : LB_FINDING_WAIT;
	case LB_ROOT_DISK:
		return diagnosis->evidence->meta->streams & LB_STREAM_BIT(LB_STREAM_DISK)
			       ? LB_FINDING_DISK
			       : LB_FINDING_WAIT;
	case LB_ROOT_MEMORY:
		return LB_FINDING_MEMORY;
	case LB_ROOT_COLLECTING:
		return LB_FINDING_GC;
	case LB_ROOT_QUOTA:
		return LB_FINDING_THROTTLING;
	default:
		return LB_FINDING_WAIT;
	}
}

void lb_tell_root(struct lb_suspect *cause, const struct lb_diagnosis *diagnosis,
		  const struct lb_suspect *holdup)
{
	const struct lb_trace *trace = &holdup->trace;
	bool in_own_wait = trace->task == trace->wait->task;

	*cause = (struct lb_suspect){kind_of(diagnosis, trace), LB_STREAM_WAIT, holdup->range,
				     trace->container, .affected = trace->container};
	lb_buffer_printf(&cause->summary, "%s ",
			 lb_say_owner(diagnosis, trace->container, trace->task));
	if (trace->root == LB_ROOT_UNSEEN) {
		cause->affected = trace->wait->container;
		lb_buffer_printf(&cause->summary, "took %s to answer %s",
				 lb_say_time(lb_range_length(trace->wait->range)).text,
				 lb_say_container(diagnosis, cause->affected));
		lb_end_line(&cause->detail, "Its threads were mostly idle. %s",
			    cause->kind == LB_FINDING_NETWORK
				    ? "The network probably held or lost the packets."
				    : "A goroutine's or callback's wait, or a slow network, does "
				      "not show in them.");
	} else if (trace->root == LB_ROOT_DEADLOCK) {
		tell_deadlock(cause, diagnosis, trace);
	} else if (trace->root == LB_ROOT_QUOTA) {
		lb_buffer_printf(&cause->summary, "was held back by its CPU limit");
	} else if (trace->root == LB_ROOT_QUEUED ||
		   (trace->root == LB_ROOT_RUNNING && !trace->lock)) {
		tell_shortage(cause, diagnosis, trace);
	} else if (trace->root == LB_ROOT_COLLECTING && !in_own_wait) {
		lb_buffer_printf(&cause->summary, "was collecting garbage");
	} else if (!in_own_wait && held_in(trace->lock)) {
		tell_holder(cause, diagnosis, trace);
	} else if (!in_own_wait && trace->container != trace->wait->container) {
		lb_buffer_printf(&cause->summary, "kept %s waiting for %s",
				 lb_say_container(diagnosis, trace->wait->container),
				 lb_say_time(lb_range_length(trace->range)).text);
	} else {
		tell_wait(cause, diagnosis, trace);
	}
	lb_buffer_printf(&cause->summary, ".");
}
