/*
 * Size is far from proportional to the number of events: with deep stacks most of a thinned file is
 * rows, and half the events still need most of them. So the cost is measured, for all depths in one
 * pass. Each event draws the depth down to which it would survive, and pays for each of its rows at
 * the depths that no event has paid for yet.
 *
 * Tenants share rows, and are thinned to very different depths. A row's record therefore counts
 * from the depth that a first guess gave to whoever paid, and the measure is best near that guess.
 * Stacks are most of the work, so those of events far shallower than the guess go unread.
 */
#include "store/thinning/plan.h"

#include <math.h>

/* Stored sizes in bytes, roughly. */
static const float row_sizes[LB_TABLE_COUNT] = {
	[LB_TABLE_STRING] = 1,	[LB_TABLE_MODULE] = 4,	   [LB_TABLE_FRAME] = 5,
	[LB_TABLE_STACK] = 2.3, [LB_TABLE_CONTAINER] = 10, [LB_TABLE_TASK] = 7,
};
#define BYTES_PER_LETTER 0.25
#define GUESSED_ROW_GROWTH 1.5	      /* for each event, from the inputs to the result */
#define ROWS_BEFORE_FORGETTING 850000 /* about what a writer remembers */
#define BYTES_PER_DEPTH 0.4	      /* sparser events have less in common with their neighbours */
#define SPARSEST_DEPTH 6
#define OVERHEAD (2 * LB_KIB) /* descriptions, labels and the index */
#define CPU_FAVOUR 3	      /* its samples spread over far more stacks than waits do */
#define PAID_SLOTS (1 << 20)
#define DEPTH_BITS 6

/* What a class gets of its tenant's space, beside the streams' shares of the history. */
static const unsigned rare_shares[] = {
	[LB_CLASS_AT_EDGE - LB_STREAM_COUNT] = 30,     [LB_CLASS_UNUSUAL - LB_STREAM_COUNT] = 80,
	[LB_CLASS_IN_STRETCH - LB_STREAM_COUNT] = 250, [LB_CLASS_FAILED - LB_STREAM_COUNT] = 500,
	[LB_CLASS_VITAL - LB_STREAM_COUNT] = 1000,
};

struct costing {
	struct lb_sink sink, row_sink;
	struct lb_survey *survey;
	/* By fingerprint: some of its bits, and the depth to which the row is paid for. */
	uint32_t *paid;
	uint64_t random;
	size_t rows_kept; /* at the depths of the guess, since the writer would have forgotten */

	/* Of the event in hand. Depths are counted from LB_DEPTHS above the guess. */
	double *bytes; /* at each depth, the change from the one before */
	unsigned first_depth, end_depth;
};

static double share_of(unsigned kind)
{
	if (kind >= LB_STREAM_COUNT)
		return rare_shares[kind - LB_STREAM_COUNT];
	return LB_MAX(lb_stream_schemas[kind].history_share, 1) *
	       (lb_stream_schemas[kind].weighs == LB_WEIGHS_CPU_TIME ? CPU_FAVOUR : 1);
}

static double demand_of(const struct lb_thin_tenant *tenant, double per_share)
{
	double sum = 0;

	for (unsigned kind = 0; kind < LB_CLASS_COUNT; kind++)
		sum += fmin(tenant->bytes[kind][0], per_share * share_of(kind));
	return sum;
}

static double one_in_for(const double *bytes, double room)
{
	unsigned depth = 0;

	while (depth + 1 < LB_DEPTHS && bytes[depth] > room)
		depth++;
	if (!depth || bytes[depth] > room || bytes[depth] <= 0)
		return exp2(depth);
	return exp2(depth - log(room / bytes[depth]) / log(bytes[depth - 1] / bytes[depth]));
}

/* Within a tenant too, a class that asks for less than its share loses nothing. */
static void divide(struct lb_thin_tenant *tenant, double room)
{
	double low = 0, high = room;

	while (high - low > high / 1000 && high > 1e-3) {
		double middle = (low + high) / 2;

		*(demand_of(tenant, middle) > room ? &high : &low) = middle;
	}
	for (unsigned kind = 0; kind < LB_CLASS_COUNT; kind++)
		tenant->one_in[kind] = one_in_for(tenant->bytes[kind], high * share_of(kind));
}

static struct lb_error *share_out(struct lb_survey *survey, uint64_t size, uint64_t *level)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares demands = {size};

	lb_vector_for_each(tenant, &survey->tenants)
		if (!lb_shares_take(&demands, (*tenant)->key, demand_of(*tenant, INFINITY)))
			return lb_error_no_memory();
	*level = lb_fair_level(&demands);
	lb_vector_for_each(tenant, &survey->tenants)
		divide(*tenant, *level);
	return NULL;
}

/* Stretches may take half of what their tenant gets. */
static struct lb_error *guess(struct lb_survey *survey, uint64_t size)
{
	uint64_t level;

	lb_vector_for_each(tenant, &survey->tenants)
		for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
			for (unsigned depth = 0; depth < LB_DEPTHS; depth++)
				(*tenant)->bytes[stream][depth] =
					(*tenant)->events[stream] / exp2(depth) *
					(survey->event_size[stream] +
					 lb_stream_has(stream, LB_COL_STACK) * GUESSED_ROW_GROWTH *
						 survey->row_size);
	LB_TRY(share_out(survey, size, &level));
	lb_vector_for_each(tenant, &survey->tenants) {
		double kept = fmin(level / fmax(demand_of(*tenant, INFINITY), 1), 1);

		lb_changes_choose(&(*tenant)->changes, kept / 2 * lb_range_length(survey->covered));
		memset((*tenant)->bytes, 0, sizeof((*tenant)->bytes));
	}
	return NULL;
}

static void pay(struct costing *costing, unsigned from_depth, double bytes)
{
	costing->bytes[LB_MAX(from_depth, costing->first_depth) - costing->first_depth] += bytes;
	costing->bytes[costing->end_depth - costing->first_depth] -= bytes;
}

/* Gives the depth up to which a row had been paid for. A full table forgets the shallowest. */
static unsigned note_payment(struct costing *costing, uint64_t fingerprint)
{
	uint32_t *slot = &costing->paid[fingerprint % PAID_SLOTS];
	uint32_t tag = fingerprint >> (32 + DEPTH_BITS), depth = *slot % (1 << DEPTH_BITS);
	unsigned before = *slot >> DEPTH_BITS == tag ? depth : 0;

	if (depth <= costing->end_depth)
		*slot = tag << DEPTH_BITS | costing->end_depth;
	return before;
}

/* Recursion is as deep as a stack. */
static void pay_for_row(struct costing *costing, enum lb_table table, lb_id id)
{
	struct lb_thin_inputs *inputs = costing->survey->inputs;
	const struct lb_table_schema *schema = &lb_table_schemas[table];
	unsigned depth = lb_row_memo(inputs, table, id)->depth;

	if (!id || depth >= costing->end_depth)
		return;

	unsigned recorded = note_payment(costing, lb_fingerprint(inputs, table, id));

	depth = LB_MAX(depth, recorded);
	lb_row_memo(inputs, table, id)->depth = LB_MAX(depth, costing->end_depth);
	if (depth >= costing->end_depth)
		return;
	costing->rows_kept += depth <= LB_DEPTHS && costing->end_depth > LB_DEPTHS;
	pay(costing, depth, row_sizes[table]);
	if (table == LB_TABLE_STRING) {
		pay(costing, depth, BYTES_PER_LETTER * strlen(lb_get_string(&inputs->catalog, id)));
		return;
	}
	for (size_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].is_reference)
			pay_for_row(costing, schema->fields[i].target,
				    lb_field_get(&schema->fields[i],
						 lb_rows_get(&inputs->catalog.tables[table], id)));
}

static unsigned whole_log2(double value)
{
	return value < 2 ? 0 : 63 - __builtin_clzll(LB_MIN(value, 1 << (LB_DEPTHS - 1)));
}

static struct lb_error *cost_rows(struct lb_sink *sink, const struct lb_event *event)
{
	struct costing *costing = LB_CONTAINER_OF(sink, struct costing, row_sink);
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];

	for (size_t i = 0; i < schema->column_count; i++) {
		enum lb_column column = schema->columns[i];

		if (lb_column_schemas[column].type == LB_TYPE_REFERENCE && event->at[column])
			pay_for_row(costing, lb_column_schemas[column].target, event->at[column]);
	}
	if (costing->rows_kept >= ROWS_BEFORE_FORGETTING) {
		costing->rows_kept = 0;
		memset(costing->paid, 0, PAID_SLOTS * sizeof(*costing->paid));
		lb_thin_inputs_forget(costing->survey->inputs);
	}
	return NULL;
}

static struct lb_error *cost_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct costing *costing = LB_CONTAINER_OF(sink, struct costing, sink);
	const struct lb_stream_schema *schema = &lb_stream_schemas[event->stream];
	struct lb_verdict verdict;

	LB_TRY(lb_survey_judge(costing->survey, event, &verdict));

	double worth = schema->thinning == LB_THIN_CENSUSES || !verdict.site->events
			       ? 1
			       : lb_thin_worth(verdict.site, event);
	unsigned depth =
		whole_log2(worth * 0x1p32 / ((lb_next_random(&costing->random) >> 32) + 1));

	costing->bytes = verdict.tenant->bytes[verdict.kind];
	costing->first_depth =
		LB_DEPTHS - whole_log2(M_SQRT2 * verdict.tenant->one_in[verdict.kind]);
	costing->end_depth = costing->first_depth + depth + 1;
	pay(costing, 0, costing->survey->event_size[event->stream]);
	for (unsigned sparser = 1; sparser <= LB_MIN(depth, SPARSEST_DEPTH); sparser++)
		pay(costing, costing->first_depth + sparser, BYTES_PER_DEPTH);
	if (costing->end_depth < LB_DEPTHS)
		return NULL;
	return lb_thin_inputs_put(costing->survey->inputs, event, &costing->row_sink);
}

static struct lb_error *cost_snapshot(void *context)
{
	struct costing *costing = context;

	return lb_thin_inputs_scan(costing->survey->inputs, LB_ALL_STREAMS, LB_ALL_TIME, false,
				   &costing->sink);
}

struct lb_error *lb_plan_thinning(struct lb_survey *survey, uint64_t size)
{
	LB_AUTOFREE uint32_t *paid = calloc(PAID_SLOTS, sizeof(*paid));
	struct costing costing = {{cost_event}, {cost_rows}, survey, paid};
	uint64_t level;

	if (!paid)
		return lb_error_no_memory();
	size -= LB_MIN(OVERHEAD, size / 2);
	LB_TRY(guess(survey, size));
	LB_TRY(lb_thin_inputs_walk(survey->inputs, NULL, cost_snapshot, &costing));
	lb_vector_for_each(tenant, &survey->tenants) {
		for (unsigned kind = 0; kind < LB_CLASS_COUNT; kind++) {
			double *bytes = (*tenant)->bytes[kind];

			for (unsigned depth = 1; depth < LB_DEPTHS; depth++)
				bytes[depth] += bytes[depth - 1];
		}
	}
	return share_out(survey, size, &level);
}
