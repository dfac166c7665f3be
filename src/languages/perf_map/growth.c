#include "languages/perf_map/growth.h"

#include "base/clock.h"

#define MAX_SIZES 256

/* A date that contradicts the look before comes from a clock that was set, or another host's. */
static uint64_t written_by(uint64_t modified, uint64_t look_before)
{
	uint64_t age = lb_sub_or_zero(lb_read_clock(CLOCK_REALTIME), modified + LB_FILE_CLOCK_LAG);
	uint64_t now = lb_now();

	return age < now - look_before ? now - age : now;
}

bool lb_jit_growth_add(struct lb_jit_growth *growth, const struct statx *status, uint64_t asked)
{
	uint64_t modified = status->stx_mtime.tv_sec * LB_SECOND + status->stx_mtime.tv_nsec;
	size_t count = growth->sizes.count;
	struct lb_jit_size last = count ? growth->sizes.items[count - 1] : (struct lb_jit_size){0};
	bool same_file = count && status->stx_ino == growth->inode;

	if (same_file && status->stx_size == last.bytes && modified == growth->modified) {
		growth->sizes.items[count - 1].held.until = asked;
		return true;
	}

	uint64_t since = written_by(modified, last.held.until);

	if (count && (!same_file || status->stx_size < last.bytes)) {
		growth->rewritten = true;
		growth->sizes.count = 0;
	}
	growth->inode = status->stx_ino;
	growth->modified = modified;
	if (growth->sizes.count == MAX_SIZES)
		growth->sizes.count--;
	return lb_vector_push(&growth->sizes,
			      (struct lb_jit_size){status->stx_size, {since, asked}});
}

void lb_jit_growth_move(struct lb_jit_growth *to, struct lb_jit_growth *from)
{
	lb_vector_release(&to->sizes);
	*to = *from;
	*from = (struct lb_jit_growth){.inode = to->inode, .modified = to->modified};
	/* Without it, the next lines only get a longer time in which they may have come. */
	if (to->sizes.count)
		(void)lb_vector_push(&from->sizes, to->sizes.items[to->sizes.count - 1]);
}
