/* Each CPU's records come in order already, so merging those runs takes a pass or two. */
#include "perf/data/order.h"

typedef struct lb_waiting_record record;

static const record *end_of_run(const record *start, const record *end)
{
	const record *next = start + (start < end);

	while (next < end && next[-1].time <= next->time)
		next++;
	return next;
}

static void merge(const record *left, const record *middle, const record *end, record *out)
{
	const record *right = middle;

	while (left < middle && right < end)
		*out++ = right->time < left->time ? *right++ : *left++;
	memcpy(mempcpy(out, left, (middle - left) * sizeof(*out)), right,
	       (end - right) * sizeof(*out));
}

bool lb_sort_waiting_records(lb_waiting_records *records, lb_waiting_records *scratch)
{
	while (records->count > 1) {
		const record *first = records->items, *end = first + records->count;
		const record *start = first, *middle = end_of_run(first, end);

		if (middle == end)
			break;
		if (!lb_vector_reserve(scratch, records->count))
			return false;
		while (start < end) {
			const record *after = end_of_run(middle, end);

			merge(start, middle, after, scratch->items + (start - first));
			start = after;
			middle = end_of_run(start, end);
		}

		lb_waiting_records merged = {scratch->items, records->count, scratch->capacity};

		*scratch = *records;
		*records = merged;
	}
	return true;
}
