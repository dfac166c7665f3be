#include "perf/chain.h"

static size_t count_addresses(struct lb_chain entries)
{
	size_t count = 0;

	while (count < entries.length && lb_chain_at(entries, count) < PERF_CONTEXT_MAX)
		count++;
	return count;
}

void lb_chain_split(const struct lb_sample *sample, struct lb_chain *kernel, struct lb_chain *user)
{
	bool in_kernel = lb_sample_in_kernel(sample);
	uint64_t marker = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	struct lb_chain rest = {sample->chain, sample->chain_length};

	*kernel = *user = (struct lb_chain){rest.addresses, 0};
	for (;;) {
		struct lb_chain part = {rest.addresses, count_addresses(rest)};

		if (marker == PERF_CONTEXT_KERNEL)
			*kernel = part;
		else if (marker == PERF_CONTEXT_USER)
			*user = part;
		if (part.length == rest.length)
			break;
		marker = lb_chain_at(rest, part.length);
		rest = lb_chain_after(rest, part.length + 1);
	}
	if (sample->ip && in_kernel && !kernel->length)
		*kernel = (struct lb_chain){&sample->ip, 1};
	if (sample->ip && lb_sample_in_user_mode(sample) && !user->length)
		*user = (struct lb_chain){&sample->ip, 1};
}
