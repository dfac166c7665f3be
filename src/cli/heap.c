#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define HUGE_PAGE (2 * LB_MIB)
/* Address space: only what is touched costs memory. */
#define HEAP_SIZE (128 * LB_MIB)
/* Larger blocks get mappings of their own, which grow without being copied. */
#define LARGEST_BLOCK (4 * LB_MIB)

static bool is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY;
}

void lb_heap_use_huge_pages(void)
{
	char *start = sbrk(0);

	if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
		return;
	mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_SIZE);
	mallopt(M_TOP_PAD, HEAP_SIZE);

	/* It makes malloc() extend the heap now, and by that much. */
	void *volatile block = malloc(HUGE_PAGE);
	char *end = sbrk(0);

	free(block);
	mallopt(M_TOP_PAD, HUGE_PAGE);
	start += -(uintptr_t)start % HUGE_PAGE;
	if (end > start)
		madvise(start, end - start, MADV_HUGEPAGE);
}
