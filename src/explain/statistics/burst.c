#include "explain/statistics/burst.h"

#include "analyze/significance.h"

#define SHORTEST_WINDOW (100 * LB_MILLISECOND)
#define LEAST_RATIO 2.0		/* to the mean elsewhere */
#define LEAST_RATIO_TO_PEAK 1.3 /* to the busiest window elsewhere */
#define FEW_PIECES 8		/* from which to estimate a variance */
#define MANY_PIECES 40
#define DWARFS 5 /* times the next busiest window */
#define PRIOR_CLUMPS 5
#define START_UP_PHASES 4
#define LEAST_BASELINE (3 * LB_SECOND) /* before a window that fills most of a life */
#define STRIDES 12		       /* across a wide window */
#define POINTS_IN_A_STRIDE 10
#define RISE_COMPARISONS 10
#define MOST_SCALES 64 /* each is half as wide again, so they outgrow 32 bits sooner */

struct search {
	const struct lb_tally *tally;
	const struct lb_burst_query *query;
	struct lb_slots life, focus;
	uint32_t shortest, longest;
	double total;
	double quantum; /* of all but the window */
};

struct window {
	struct lb_slots slots;
	double amount, surprise;
};

static uint32_t width(struct lb_slots slots)
{
	return slots.end - slots.first;
}

static bool meet(struct lb_slots a, struct lb_slots b)
{
	return a.first < b.end && b.first < a.end;
}

static uint32_t next_scale(uint32_t slots)
{
	return slots + (slots + 1) / 2;
}

static double usual_in(const struct search *search, const struct window *window)
{
	return (search->total - window->amount) * width(window->slots) /
	       (width(search->life) - width(window->slots));
}

static double quantum_in(const struct search *search, const struct window *window)
{
	const struct lb_tally *squares = search->tally->squares;

	return fmax(search->query->quantum,
		    squares ? lb_tally_sum(squares, window->slots) / window->amount : 0);
}

static double surprise_beside(const struct search *search, const struct window *window,
			      double amount, uint32_t slots)
{
	return lb_sampled_surprise((struct lb_sampled){window->amount, width(window->slots),
						       quantum_in(search, window)},
				   (struct lb_sampled){amount, slots, search->quantum});
}

/* What lasts matters at a lower rate. */
static double least_excess(const struct lb_burst_query *query, uint32_t slots)
{
	double length = (double)slots * query->grid->step;

	if (length > LB_BRIEF)
		length = fmax(sqrt(length * LB_BRIEF), LB_LASTING_RATE * length);
	return fmax(query->least_excess, query->least_rate * length);
}

static bool has_baseline(const struct search *search, struct lb_slots slots)
{
	return width(slots) <= width(search->life) * 2 / 3 ||
	       (slots.first - search->life.first) * search->query->grid->step >= LEAST_BASELINE;
}

/* Replaces `best` with a more surprising window whose effect is large enough to matter. */
static inline bool offer(const struct search *search, struct window window, struct window *best)
{
	const struct lb_burst_query *query = search->query;
	uint32_t slots = width(window.slots);
	double least = least_excess(query, slots);

	if (window.amount < least || !has_baseline(search, window.slots))
		return false;

	double usual = usual_in(search, &window);

	if (window.amount - usual < least || window.amount < LEAST_RATIO * usual)
		return false;
	window.surprise = surprise_beside(search, &window, search->total - window.amount,
					  width(search->life) - slots);
	if (window.surprise <= best->surprise)
		return false;
	*best = window;
	return true;
}

/* offer()'s conditions solved for the amount, less a margin for rounding. */
static double least_amount(const struct search *search, uint32_t slots)
{
	const struct lb_burst_query *query = search->query;
	double least = least_excess(query, slots);
	double share = (double)slots / width(search->life);
	double by_excess = search->total * share + least * (1 - share);
	double by_ratio = search->total * LEAST_RATIO * share / (1 + (LEAST_RATIO - 1) * share);

	return 0.999 * fmax(least, fmax(by_excess, by_ratio));
}

/* A best window can always be moved to begin at a point. Gives the most in any window. */
static double scan_scale(const struct search *search, uint32_t slots, struct window *best)
{
	const struct lb_tally_point *points = search->tally->points.items;
	size_t count = search->tally->points.count, last = 0;
	double most = 0, least = least_amount(search, slots);

	for (size_t i = 0; i < count && points[i].slot < search->life.end; i++) {
		struct window window = {{points[i].slot, points[i].slot + slots}};

		if (window.slots.first < search->life.first)
			continue;
		while (last + 1 < count && points[last + 1].slot < window.slots.end)
			last++;
		window.amount = points[last].amount - (i ? points[i - 1].amount : 0);
		if (window.slots.end > search->life.end) {
			window.slots =
				(struct lb_slots){search->life.end - slots, search->life.end};
			window.amount = lb_tally_sum(search->tally, window.slots);
		}
		most = LB_MAX(most, window.amount);
		if (window.amount >= least && meet(window.slots, search->focus))
			offer(search, window, best);
		if (window.slots.end == search->life.end)
			break;
	}
	return most;
}

static bool offer_slots(const struct search *search, int64_t first, int64_t end,
			struct window *best)
{
	struct lb_slots slots = {first, end};

	return first >= search->life.first && end <= search->life.end &&
	       end - first >= search->shortest && end - first <= search->longest &&
	       offer(search, (struct window){slots, lb_tally_sum(search->tally, slots)}, best);
}

/* The scales are coarse, so move each edge to where it fits best. */
static void fit_edges(const struct search *search, struct window *best)
{
	for (bool moved = true; moved;) {
		int64_t first = best->slots.first, end = best->slots.end;

		moved = false;
		for (int64_t by = 1; by <= end - first; by = next_scale(by)) {
			moved |= offer_slots(search, first - by, end, best);
			moved |= offer_slots(search, first + by, end, best);
			moved |= offer_slots(search, first, end - by, best);
			moved |= offer_slots(search, first, end + by, best);
		}
	}
}

/* Wide windows change little from one point to the next. Gives a bound on the most in any. */
static double stride_scale(const struct search *search, uint32_t slots, struct window *best)
{
	uint32_t stride = slots / STRIDES, last = search->life.end - slots;
	double most = 0, least = least_amount(search, slots);

	for (uint32_t first = search->life.first; first < last + stride; first += stride) {
		struct window window = {{LB_MIN(first, last), LB_MIN(first, last) + slots}};

		window.amount = lb_tally_sum(search->tally, window.slots);
		most = LB_MAX(most, window.amount);
		if (window.amount >= least && meet(window.slots, search->focus))
			offer(search, window, best);
	}
	return 2 * most;
}

static struct lb_burst_screen screen_tally(const struct search *search)
{
	struct lb_burst_screen screen = {0};
	double before = 0;

	lb_vector_for_each(point, &search->tally->points) {
		lb_burst_screen_add(&screen, search->query, point->slot, point->amount - before);
		if (screen.briefly)
			break;
		before = point->amount;
	}
	return screen;
}

/* The busiest window of each scale that was scanned, which bounds those of wider ones. */
struct peaks {
	size_t count;
	struct {
		uint32_t slots;
		double amount;
	} of[MOST_SCALES];
};

static bool may_reach(const struct peaks *peaks, uint32_t slots, double amount)
{
	for (size_t i = 0; i < peaks->count; i++) {
		uint32_t pieces = (slots + peaks->of[i].slots - 1) / peaks->of[i].slots;

		if (pieces * peaks->of[i].amount < amount)
			return false;
	}
	return true;
}

static struct window best_window(struct search *search)
{
	struct window best = {0};
	struct peaks peaks = {0};

	search->total = lb_tally_sum(search->tally, search->life);
	search->longest = LB_MAX(
		width(search->life) * 2 / 3,
		lb_sub_or_zero(width(search->life), LEAST_BASELINE / search->query->grid->step));
	if (search->total < search->query->least_excess)
		return best;

	struct lb_burst_screen screen = screen_tally(search);

	for (uint32_t slots = search->shortest; screen.passed && slots <= search->longest;
	     slots = next_scale(slots)) {
		bool is_brief = slots * search->query->grid->step <= LB_BRIEF;
		/* A stride costs two searches, which is about as much as so many points. */
		bool is_dense = slots >= STRIDES &&
				search->tally->points.count / STRIDES >
					(size_t)POINTS_IN_A_STRIDE * width(search->life) / slots;

		if ((is_brief && !screen.briefly) ||
		    !may_reach(&peaks, slots, least_amount(search, slots)))
			continue;
		peaks.of[peaks.count].slots = slots;
		peaks.of[peaks.count++].amount =
			(is_brief || !is_dense ? scan_scale : stride_scale)(search, slots, &best);
	}
	if (best.surprise > 0)
		fit_edges(search, &best);
	return best;
}

/* The busiest window as wide as `a` that meets neither `a` nor `b`. */
static struct window peak_beside(const struct search *search, struct lb_slots a, struct lb_slots b)
{
	struct window peak = {0};

	lb_vector_for_each(point, &search->tally->points) {
		struct lb_slots slots = {point->slot,
					 LB_MIN(point->slot + width(a), search->life.end)};

		if (slots.first < search->life.first || slots.first >= slots.end ||
		    meet(slots, a) || meet(slots, b))
			continue;

		double amount = lb_tally_sum(search->tally, slots);

		if (amount > peak.amount)
			peak = (struct window){slots, amount};
	}
	return peak;
}

/* How many times more the rest varies, at the scale of `a`, than sampling alone would make it. */
static double dispersion_beside(const struct search *search, struct lb_slots a, struct lb_slots b,
				uint32_t least_pieces)
{
	uint32_t rest = width(search->life) - width(a) - width(b);
	uint32_t piece = LB_MAX(LB_MIN(width(a), rest / least_pieces), 1);
	double count = 0, sum = 0, squares = 0;

	for (uint32_t first = search->life.first; first + piece <= search->life.end;
	     first += (piece + 1) / 2) {
		struct lb_slots slots = {first, first + piece};

		if (meet(slots, a) || meet(slots, b))
			continue;

		double amount = lb_tally_sum(search->tally, slots) / search->quantum;

		count++;
		sum += amount;
		squares += amount * amount;
	}
	if (count < 2 || sum <= 0)
		return 1;
	return fmax(1, (squares - sum * sum / count) / (count - 1) / (sum / count));
}

/*
 * Dividing by the dispersion is right for small rises only. Clumps have a longer tail, so take
 * Chernoff's bound for clumps of exponential size that come at random. Their mean size is known
 * only from those seen, which fattens the tail as it does Student's t.
 */
static void allow_for_clumps(const struct search *search, double dispersion, struct window *window)
{
	double quantum = search->quantum;
	double rise = sqrt(window->amount) - sqrt(fmax(usual_in(search, window), 0));
	double seen = (search->total - window->amount) / quantum / dispersion + PRIOR_CLUMPS;

	if (dispersion <= 1)
		return;

	double bound = 2 * rise * rise / quantum / (dispersion - 1);

	window->surprise = fmin(window->surprise / dispersion, seen * log1p(bound / seen));
}

static double comparisons(const struct search *search)
{
	double count = 0;

	for (uint32_t slots = search->shortest; slots <= search->longest; slots = next_scale(slots))
		count += LB_MIN(width(search->life), (double)width(search->focus) + slots);
	return count * search->query->family;
}

static struct lb_slots with_margin(const struct search *search, struct lb_slots slots)
{
	return (struct lb_slots){LB_MAX(slots.first, search->life.first + 1) - 1,
				 LB_MIN(slots.end + 1, search->life.end)};
}

/* When a program falls silent, all that it did before exceeds its mean; but none of it is new. */
static bool is_a_rise(const struct search *search, const struct window *window)
{
	struct lb_slots before = {search->life.first, window->slots.first};
	double amount = lb_tally_sum(search->tally, before);

	if (search->query->focus.even_start_up && width(before) < width(window->slots))
		return true;
	return window->amount * width(before) > amount * width(window->slots) &&
	       surprise_beside(search, window, amount, width(before)) >=
		       lb_surprise_needed(RISE_COMPARISONS);
}

static enum lb_burst_verdict judge(const struct search *search, struct window *window)
{
	double needed = lb_surprise_needed(comparisons(search));
	/* The slots at its edges hold a part of it. */
	struct lb_slots own = with_margin(search, window->slots), repeat = {0};

	if (search->query->rare && search->total - window->amount < search->query->quantum / 2)
		return LB_BURST_FOUND;
	if (window->surprise < needed || !is_a_rise(search, window))
		return LB_BURST_NONE;

	struct window peak = peak_beside(search, own, repeat);
	struct window third = peak_beside(search, own, with_margin(search, peak.slots));

	/* Twice is not yet a habit, so a lone repeat is no part of the baseline. */
	if (peak.amount > DWARFS * third.amount && width(own) * 4 <= width(search->life)) {
		repeat = with_margin(search, peak.slots);
		peak = third;
	}

	double dispersion = dispersion_beside(search, own, repeat, FEW_PIECES);

	/* A few pieces may agree by luck. Many make regular work look clumped, so they get no say
	 * against a window that dwarfs all others. */
	if (window->amount < DWARFS * peak.amount)
		dispersion = fmax(dispersion, dispersion_beside(search, own, repeat, MANY_PIECES));
	allow_for_clumps(search, dispersion, window);
	return window->surprise >= needed && window->amount >= LEAST_RATIO_TO_PEAK * peak.amount
		       ? LB_BURST_FOUND
		       : LB_BURST_HABIT;
}

/* Start-up is taken out of the life, so that it hides nothing that comes later. */
static struct window best_after_start_up(struct search *search)
{
	uint32_t grace = LB_START_UP / search->query->grid->step;

	for (int phase = 0; phase < START_UP_PHASES; phase++) {
		struct window best = best_window(search);

		uint32_t delay = best.slots.first - search->life.first;
		/* What fills most of a life from early on is what the program is for. */
		bool main_work = width(best.slots) * 2 > width(search->life) &&
				 delay * 5 < width(search->life) &&
				 delay * search->query->grid->step < LEAST_BASELINE;

		if (best.surprise <= 0 || (delay > grace && !main_work))
			return best;
		search->life.first = best.slots.end;
		grace = 1;
	}
	return (struct window){0};
}

static struct search search_for(const struct lb_burst_query *query)
{
	return (struct search){
		.query = query,
		.life = lb_grid_slots(query->grid, query->life),
		.focus = lb_grid_slots(query->grid, query->focus.range),
		.shortest = LB_MAX(SHORTEST_WINDOW / query->grid->step, 1),
	};
}

/* A sample surprises most in the shortest window, with none elsewhere: by the log of its odds. */
double lb_burst_fewest_samples(const struct lb_burst_query *query)
{
	struct search search = search_for(query);

	search.longest = width(search.life) * 2 / 3;
	if (query->rare || search.longest < search.shortest)
		return 0;
	return lb_surprise_needed(comparisons(&search)) /
	       log((double)width(search.life) / search.shortest);
}

struct lb_burst lb_find_burst(const struct lb_tally *tally, const struct lb_burst_query *query)
{
	const struct lb_grid *grid = query->grid;
	struct search search = search_for(query);

	search.tally = tally;
	search.quantum = fmax(query->quantum, fmax(query->heaviest, tally->heaviest));

	struct window best =
		query->focus.even_start_up ? best_window(&search) : best_after_start_up(&search);

	if (best.surprise <= 0 || !meet(best.slots, search.focus))
		return (struct lb_burst){0};

	enum lb_burst_verdict verdict = judge(&search, &best);

	return (struct lb_burst){verdict, lb_grid_range(grid, best.slots), best.amount,
				 usual_in(&search, &best), best.surprise};
}
